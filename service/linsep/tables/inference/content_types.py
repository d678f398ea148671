"""Infers the content type of one column from its name and its distinct values."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.recipe.date_syntax import is_month, parse_date
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.notations import MAX_EXACT_INTEGER, parse_boolean
from linsep.recipe.number_syntax import is_currency, normalize_unit, split_amount
from linsep.recipe.vocabulary import format_category, is_zero_padded
from linsep.tables import cell_syntax
from linsep.tables.inference.column_names import KeyName, classify_key_name, is_personal_name
from linsep.tables.inference.free_text import is_free_text

type ContentType = Literal[
    "empty", "identifiers", "codes", "dates", "months", "booleans", "numbers", "categories", "text", "repeated text"
]
"""`codes` are categories that could be taken for numbers, and `text` is free text that differs in most rows."""
type KeyTest = Callable[[int, bool], bool]
"""`RowFrequencies.is_key`, bound to one column."""

LOW_CARDINALITY = 10
"""Up to this many distinct values are plausible as categories or classes, for any row count."""
KEY_FRACTION = 0.8
"""A column is a key if its distinct values number more than this fraction of the rows."""
MAX_TYPO_FRACTION = 0.1
"""A column is numeric if at most this fraction of its rows hold words, however many distinct words there are."""
_MIN_IDENTIFIER_COUNT = 4
_MIN_SUBJECT_COUNT = 5
"""Fewer subjects than this cannot fill the folds of a cross-validation."""
_MAX_UNIQUE_CODE_COUNT = 100
"""Postcodes that rarely repeat are identifiers, if there are more than this."""
_MIN_KEY_DIGITS = 5
_MIN_CODE_COUNT = 3
_MIN_CODE_FRACTION = 0.1
"""Among integers, alphanumeric codes such as `PC 17599` are not typos if they reach both of these minimums."""
_SAMPLE_SIZE = 100

_UNITS = (
    "mg g kg lb oz ton mm cm m km in ft mi ml l gal ms s sec min h hr hour day week month yr year KB MB GB TB °C °F"
)
_KNOWN_UNITS = frozenset(map(normalize_unit, [*_UNITS.split(), "mph", "km/h", "kW", "kWh", "hp", "k", "K", "M"]))
_BOUND_OR_DOTTED = re.compile(r"[<>].*|\d+(?:\.\d+){2,}")
"""`<30` or `10.0.0.1`: detection limits or typos in a column with numbers, and otherwise categories."""
_ALPHANUMERIC_CODE = re.compile(r"[A-Za-z].*\d")
_KEY_TEXT = re.compile(r"[A-Za-z]\S*\d\S*|\d{5,}")
_TIME_OF_DAY = re.compile(r"(?:[01]\d|2[0-4])[0-5]\d")


@dataclass(frozen=True)
class ValueSummary:
    """The values of a raw column that are not missing: their numbers, and a sample of the distinct ones."""

    value_count: int
    row_count: float
    values: Sequence[Any]
    """About `_SAMPLE_SIZE` values, which are chosen by their checksum so as not to depend on the row order."""
    counts: Sequence[float]
    """The frequency of each of `values`."""

    @classmethod
    def from_column(cls, column: DictionaryColumn, weights: Vector | None, markers: MissingValueMarkers) -> Self:
        frequencies = np.bincount(column.codes, weights, len(column.values))
        # Outside the sample only the usual spellings of a missing value are recognized, which is several times faster.
        is_marker = (
            value is None or (type(value) is str and value in markers.in_numeric_columns) for value in column.values
        )
        frequencies[np.fromiter(is_marker, bool, len(frequencies))] = 0
        codes = np.flatnonzero(frequencies)
        if len(codes) > 2 * _SAMPLE_SIZE:
            checksums = np.fromiter(map(zlib.crc32, map(str.encode, map(ascii, column.values))), np.int64)
            codes = codes[np.argsort(checksums[codes], kind="stable")[:_SAMPLE_SIZE]]
        is_missing = np.array([markers.is_missing_number(column.values[code]) for code in codes.tolist()], bool)
        frequencies[codes[is_missing]] = 0
        codes = codes[~is_missing]
        values = [column.values[code] for code in codes.tolist()]
        return cls(int(np.count_nonzero(frequencies)), float(frequencies.sum()), values, frequencies[codes].tolist())

    @cached_property
    def texts(self) -> list[str]:
        return list(map(format_category, self.values))


@dataclass(frozen=True)
class KeyStatistics:
    """The evidence on whether a column's values are keys. Missing values are not counted."""

    value_count: int
    row_count: float
    has_key_shape: bool
    """Whether the values are long numbers of about one length, or codes with letters and digits."""

    @classmethod
    def from_numbers(cls, numbers: Vector, frequencies: Vector) -> Self | None:
        """`numbers` and `frequencies` have shape (n,). Return None unless the numbers are integers."""
        is_present = ~np.isnan(numbers) & (frequencies > 0)
        present = numbers[is_present]
        if not len(present) or not np.isfinite(present).all() or (present != np.round(present)).any():
            return None
        row_count = float(frequencies[is_present].sum())
        if np.abs(present).min() >= MAX_EXACT_INTEGER:
            # Rounding to float64 may have merged distinct values, but only identifiers are this large.
            return cls(math.ceil(row_count), row_count, has_key_shape=True)
        digit_count = len(str(int(present.max())))
        has_key_shape = digit_count >= _MIN_KEY_DIGITS and bool(present.min() >= 10 ** (digit_count - 1))
        return cls(len(np.unique(present)), row_count, has_key_shape)

    @classmethod
    def from_summary(cls, summary: ValueSummary) -> Self:
        return cls(summary.value_count, summary.row_count, all(map(_KEY_TEXT.fullmatch, summary.texts)))

    def is_nearly_unique(self, is_key: KeyTest, *, has_key_name: bool) -> bool:
        """Whether most rows have a distinct value, or would have after removing duplicate rows.

        In a very small table that also holds for categories, so the thresholds are higher at low cardinality.
        """
        value_count = self.value_count
        if value_count > LOW_CARDINALITY:
            return 2 * value_count > self.row_count or is_key(value_count, has_key_name)
        if value_count < (2 if has_key_name else _MIN_IDENTIFIER_COUNT):
            return False
        return value_count > KEY_FRACTION * self.row_count or (has_key_name and is_key(value_count, has_key_name))


def infer_key_type(key_name: KeyName, statistics: KeyStatistics, is_key: KeyTest) -> ContentType | None:
    """Return `identifiers` or `codes` for a column of integers or words, or None if its name has misled."""
    value_count = statistics.value_count
    if key_name is KeyName.POSSIBLE and not statistics.has_key_shape:
        return None
    if key_name is KeyName.CODE:
        is_unique = value_count > _MAX_UNIQUE_CODE_COUNT and statistics.is_nearly_unique(is_key, has_key_name=True)
        return "identifiers" if is_unique else "codes"
    if statistics.is_nearly_unique(is_key, has_key_name=True):
        return "identifiers"
    if key_name is KeyName.SUBJECT and value_count >= _MIN_SUBJECT_COUNT:
        return "identifiers"
    may_be_count = key_name is KeyName.NUMBER and not statistics.has_key_shape
    if key_name is KeyName.ROW or may_be_count or value_count <= LOW_CARDINALITY:
        return None
    # With more rows for each value than there are values, it is the key of a lookup table.
    return "codes" if value_count**2 <= statistics.row_count else "identifiers"


def are_padded_codes(texts: Sequence[str]) -> bool:
    """Whether `texts` are digits of one length, some with a leading zero, and not times of day such as 0915."""
    if not any(map(is_zero_padded, texts)):
        return False
    has_one_length = len(set(map(len, texts))) == 1
    return has_one_length and all(map(str.isdecimal, texts)) and not all(map(_TIME_OF_DAY.fullmatch, texts))


def infer_content_type(name: str, summary: ValueSummary, is_key: KeyTest) -> ContentType:
    """Return the content type of the column `name`."""
    if not summary.values:
        return "empty"
    if all(parse_boolean(value) is not None for value in summary.values):
        return "booleans"
    texts = summary.texts
    has_digits = 2 * sum(not text.isalpha() for text in texts) > len(texts)
    if has_digits and 2 * sum(map(cell_syntax.is_date, summary.values)) > len(texts):
        return "dates"
    if has_digits and _are_months(texts):
        return "months"

    counts = summary.counts
    is_numeric = _is_mostly_numeric(texts, counts)
    is_integral = all(text.isdecimal() for text in texts if cell_syntax.is_number(text))
    statistics = KeyStatistics.from_summary(summary)
    key_name = classify_key_name(name)
    if key_name is not None and is_integral and (key_type := infer_key_type(key_name, statistics, is_key)):
        return "categories" if key_type == "codes" and not is_numeric else key_type
    is_unique = statistics.is_nearly_unique(is_key, has_key_name=False)
    if _are_amounts(texts, is_varied=is_unique or summary.value_count > LOW_CARDINALITY, is_unique=is_unique):
        return "numbers"
    if not is_numeric:
        if is_free_text(texts, summary.value_count, is_unique=is_unique) and not is_personal_name(name):
            return "text" if is_unique else "repeated text"
        return "identifiers" if is_unique else "categories"
    code_count = sum(bool(_ALPHANUMERIC_CODE.match(text)) for text in texts)
    has_codes = code_count >= max(_MIN_CODE_COUNT, _MIN_CODE_FRACTION * len(texts))
    if is_integral and (are_padded_codes(texts) or (is_unique and has_codes)):
        return "identifiers" if is_unique else "codes"
    return "codes" if is_integral and not is_unique and _has_word_levels(summary) else "numbers"


def _are_months(texts: Sequence[str]) -> bool:
    """Whether most of `texts` are like `2023-01`. Seasons, which may look the same, include ones such as `2019-20`."""
    months = [text for text in texts if is_month(text)]
    invalid_count = sum(parse_date(text) is None for text in months)
    return 2 * len(months) > len(texts) and invalid_count <= MAX_TYPO_FRACTION * len(months)


def _is_mostly_numeric(texts: Sequence[str], counts: Sequence[float]) -> bool:
    """Whether the distinct `texts`, with frequencies `counts`, are numbers apart from typos or formatting."""
    has_numbers = any(map(cell_syntax.is_number, texts))
    numeric_counts = [
        count
        for text, count in zip(texts, counts, strict=True)
        if cell_syntax.is_number_like(text) and (has_numbers or not _BOUND_OR_DOTTED.fullmatch(text))
    ]
    if 2 * len(numeric_counts) >= len(texts):
        return True
    return len(numeric_counts) > 1 and sum(numeric_counts) >= (1 - MAX_TYPO_FRACTION) * sum(counts)


def _has_word_levels(summary: ValueSummary) -> bool:
    """Whether a few levels include words that recur, as in `2, 3, 4, 5more`. A word in one row of many is a typo."""
    if not summary.value_count <= min(LOW_CARDINALITY, summary.row_count - 1):
        return False
    word_counts = [
        count
        for value, text, count in zip(summary.values, summary.texts, summary.counts, strict=True)
        if isinstance(value, str) and (split_amount(text) is None or text[-1].isalpha())
    ]
    return bool(word_counts) and (min(word_counts) > 1 or sum(word_counts) > MAX_TYPO_FRACTION * summary.row_count)


def _are_amounts(texts: Sequence[str], *, is_varied: bool, is_unique: bool) -> bool:
    """Whether most of `texts` are numbers with a currency, a percent sign or a unit of measure.

    A few values such as `36 months` stay categories, and so do repeated ones among which is `10+ years`.
    """
    amounts = [(text, amount) for text in texts if (amount := split_amount(text))]
    symbol_count = sum(amount.unit == "%" or is_currency(amount.unit) for _, amount in amounts)
    if 2 * symbol_count > len(texts):
        return is_varied or len(amounts) >= len(texts) - 1
    if not is_varied or not (is_unique or len(amounts) == len(texts)):
        return False
    units = [(normalize_unit(amount.unit), f" {amount.unit}" in text) for text, amount in amounts if amount.unit]
    known_count = sum(unit in _KNOWN_UNITS for unit, _ in units)
    # Any word is a unit if it is common to the values, and is set off as the suffix of a code would not be.
    common_count = max(Counter(unit for unit, is_spaced in units if is_spaced).values(), default=0)
    return 2 * max(known_count, common_count) > len(texts)
