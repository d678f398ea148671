"""The SQL lookup of a category. A cell is matched exactly first, and then after normalization."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from linsep.recipe import sql
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.vocabulary import MatchRule, Vocabulary, format_category, parse_number

_TRIMMED_CHARACTERS = " '\""
_MARKER_PADDING = _TRIMMED_CHARACTERS + "\t\r\n\N{NO-BREAK SPACE}"
_REPLACED_WHITESPACE = ("\t", "\n", "  ")
# SQLite's LOWER changes only ASCII letters.
_LOWER_ASCII = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SQLITE_BOOLEANS = {"true": "1", "false": "0"}
_TYPED_VALUE = re.compile(r"-?[0-9]+\.0+|True|TRUE|False|FALSE")


def is_irregular_spelling(text: str) -> bool:
    """Return whether to store `text`, which differs from its category. A lookup finds `3.0` and ASCII case anyway."""
    if _TYPED_VALUE.fullmatch(text):
        return False
    is_plain = text.isascii() and text.isprintable() and not text.endswith(".")
    return not (is_plain and text == format_category(text))


def render_category_lookup(
    column: str,
    scores: Mapping[str, float],
    vocabulary: Vocabulary,
    variants: Iterable[str],
    markers: MissingValueMarkers,
    missing_score: float | None,
    unknown_score: float | None,
) -> sql.Expression:
    """Return the CASE expression that maps a cell of `column` to its category's entry in `scores`."""
    rule = vocabulary.rule
    categories = _map_spellings(list(scores), vocabulary, variants)
    matches = defaultdict(set)
    for text, category in categories.items():
        if _has_regular_whitespace(text):
            matches[_normalize_text(text, rule)].add(category)
    # Single letters are case-sensitive.
    normalized_scores = {key: scores[min(found)] for key, found in matches.items() if len(found) == 1 and len(key) > 1}
    exact_scores: dict[str, float | None] = {
        text: scores[category]
        for text, category in categories.items()
        if _normalize_text(text, rule) not in normalized_scores
        or not (text.isascii() and _has_regular_whitespace(text))
    }
    decimal_scores: dict[str, float | None] = {
        _format_decimal(number): score
        for index, (category, score) in enumerate(scores.items())
        if (number := parse_number(category)) is not None and vocabulary.find_index(number) == index
    }

    missing_texts = [*markers.in_text_columns, *(text for number in markers.numbers for text in _spell_number(number))]
    missing_scores = dict.fromkeys(sorted(text for text in missing_texts if "\0" not in text), missing_score)
    exact_scores |= {
        text: missing_score
        for text in missing_scores
        if text in exact_scores or _normalize_text(text, rule) in normalized_scores
    }

    cell = sql.render_cell_text(column)
    lookup = sql.format_number(unknown_score)
    if missing_score != unknown_score:
        decimal_scores |= dict.fromkeys(map(_format_decimal, sorted(markers.numbers)), missing_score)
        lookup = _render_lookup(_render_trim(cell, _MARKER_PADDING), missing_scores, lookup)
    # A column of the type NUMERIC(5,2) has 2 as `2.00`.
    decimal = sql.fill_template("CASE WHEN :cell LIKE '%.%0' THEN RTRIM(RTRIM(:cell, '0'), '.') END", cell=cell)
    lookup = _render_lookup(decimal, decimal_scores, lookup)
    normalized_cell = _render_normalization(cell, rule, has_spaces=any(" " in key for key in normalized_scores))
    lookup = _render_lookup(normalized_cell, normalized_scores, lookup)
    return _render_lookup(cell, exact_scores, lookup)


def _render_lookup(
    operand: sql.Expression, scores: Mapping[str, float | None], default: sql.Expression
) -> sql.Expression:
    branches = ((sql.quote_text(text), sql.format_number(score)) for text, score in scores.items())
    return sql.render_case(branches, default, operand)


def _map_spellings(categories: list[str], vocabulary: Vocabulary, variants: Iterable[str]) -> dict[str, str]:
    """Map each text that the lookup should recognize to its element of `categories`."""
    spellings = {text: category for category in categories for text in _list_spellings(vocabulary, category)}
    spellings |= {text: categories[index] for text in variants if (index := vocabulary.find_index(text)) is not None}
    for category, text in _SQLITE_BOOLEANS.items():
        if category in vocabulary.exact_indices:
            spellings.setdefault(text, category)
    # PostgreSQL's text cannot hold a NUL, and SQL has no literal for one.
    return {text: category for text, category in spellings.items() if "\0" not in text}


def _list_spellings(vocabulary: Vocabulary, category: str) -> Iterator[str]:
    """Yield the texts that a database is likely to hold for `category`, among those that /predict matches to it."""
    candidates = [
        category.lstrip("0"),
        category.upper(),
        category.lower(),
        category.title(),
        category.capitalize(),
        unicodedata.normalize("NFD", category),
    ]
    yield category
    index = vocabulary.find_index(category)
    yield from (text for text in candidates if vocabulary.find_index(text) == index)
    number = parse_number(category)
    if number is not None and vocabulary.find_index(number) == index:
        # With `spelling=exact`, one of these texts may be another category.
        yield from (text for text in _spell_number(number) if vocabulary.find_index(text) in (index, None))


def _spell_number(number: float) -> list[str]:
    """Return the texts of `number` in an integer column and in the floating-point columns of the dialects."""
    decimal = _format_decimal(number)
    texts = [decimal] if "." in decimal else [decimal, f"{decimal}.0"]
    if number and not 1e-4 <= abs(number) < 1e15 and float(number) == number:
        texts += [np.format_float_scientific(float(number), trim=trim) for trim in ("-", "0")]
    return texts


def _format_decimal(number: float) -> str:
    """Return the shortest text of `number` that has no exponent."""
    return str(number) if isinstance(number, int) else np.format_float_positional(number, trim="-")


def _has_regular_whitespace(text: str) -> bool:
    return text == " ".join(text.split())


def _render_trim(text: sql.Expression, characters: str) -> sql.Expression:
    return sql.fill_template("TRIM(:text, :characters)", text=text, characters=sql.quote_text(characters))


def _render_normalization(cell: sql.Expression, rule: MatchRule, has_spaces: bool) -> sql.Expression:
    """Return the SQL equivalent of `_normalize_text`."""
    if has_spaces:
        for whitespace in _REPLACED_WHITESPACE:
            cell = sql.fill_template(
                "REPLACE(:cell, :whitespace, ' ')", cell=cell, whitespace=sql.quote_text(whitespace)
            )
    cell = _render_trim(cell, _TRIMMED_CHARACTERS)
    return sql.fill_template("LOWER(RTRIM(:cell, '.'))", cell=cell) if rule == "loose" else cell


def _normalize_text(text: str, rule: MatchRule) -> str:
    """Trim and lowercase `text`, whose whitespace is regular."""
    text = text.strip(_TRIMMED_CHARACTERS)
    return text.rstrip(".").translate(_LOWER_ASCII) if rule == "loose" else text
