"""Decides when two spellings are the same value. All categories and labels are merged and matched here."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from linsep.schemas.cell_text import clean_text
from linsep.schemas.reading import Spelling

type MatchRule = Spelling | Literal["numeric"]
"""`numeric` is what `exact` means in formats 1 and 2: two texts also match if they spell the same number."""

_INTEGRAL_DECIMAL = re.compile(r"(-?[0-9]+)\.0+")
# Excludes 007, which is an identifier, and 1,234, which is ambiguous.
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]*|,(?![0-9]{3}$)[0-9]+)?(?:[eE][+-]?[0-9]{1,3})?")
_ZERO_PADDED = re.compile(r"0[0-9]{3,}")
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
_INVISIBLE_CATEGORIES = ("Cf", "Cc")
"""The Unicode general categories of format and control characters, such as a zero-width space or a soft hyphen."""


def format_category(value: object) -> str:
    """Return the canonical text of `value` in any file format: 3, 3.0 and "3.0" are all "3"."""
    text = str(parse_number(value) if isinstance(value, float) else value)
    while (cleaned := " ".join(clean_text(text).split())) != text:
        text = cleaned
    if match := _INTEGRAL_DECIMAL.fullmatch(text):
        return match[1]
    return text.lower() if text.lower() in ("true", "false") else text


def normalize_category(value: object) -> str:
    """Return a key that ignores case, Unicode normalization form, invisible characters and a trailing period."""
    text = format_category(value)
    if not (text.isascii() and text.isprintable()):
        visible = (character for character in text if unicodedata.category(character) not in _INVISIBLE_CATEGORIES)
        text = unicodedata.normalize("NFKC", "".join(visible)).strip()
    text = text.removesuffix(".").rstrip() or text
    # Single letters are codes, in which `a` and `A` often mean different things.
    return text.casefold() if len(text) > 1 else text


def parse_number(value: object) -> int | float | None:
    """Return the number that `value` is or spells, or None. `+1`, `1.0` and `1e+00` are equal."""
    if isinstance(value, str) and _NUMBER.fullmatch(text := clean_text(value)):
        value = int(text) if text.lstrip("+-").isdecimal() else float(text.replace(",", "."))
    if isinstance(value, float):
        # A float32 that was saved as 0.1 arrives as 0.10000000149011612.
        is_float32 = abs(value) < _MAX_FLOAT32 and float(np.float32(value)) == value
        return float(str(np.float32(value))) if is_float32 and not value.is_integer() else float(value)
    return value if type(value) is int else None


def is_zero_padded(text: str) -> bool:
    """Whether `text` is a code such as the postcode 01234, whose leading zeros a spreadsheet would drop."""
    return bool(_ZERO_PADDED.fullmatch(text))


def merge_spellings(weighted_texts: Iterable[tuple[str, float]], spelling: Spelling) -> dict[str, str]:
    """Map each text to the equivalent spelling with the largest total weight. Ties do not depend on the row order."""
    groups: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for text, weight in sorted(weighted_texts):
        groups[normalize_category(text) if spelling == "loose" else text][text] += weight
    canonical = {}
    for totals in groups.values():
        *_, most_frequent = min((-total, text != clean_text(text), len(text), text) for text, total in totals.items())
        canonical.update(dict.fromkeys(totals, most_frequent))
    return canonical


class Vocabulary:
    """Looks up a value in `known`: exactly, or else by increasingly loose keys that match exactly one known value."""

    def __init__(self, known: Sequence[object], rule: MatchRule) -> None:
        self._known = known
        self.rule = rule
        self.exact_indices = {value: index for index, value in enumerate(known) if isinstance(value, str)}

    @cached_property
    def _lookups(self) -> list[tuple[Callable[[object], Hashable], dict[Hashable, int | None]]]:
        key_functions = (
            (format_category, normalize_category, parse_number)
            if self.rule == "loose"
            else (format_category, parse_number)
        )
        return [(compute_key, _index_unique_keys(map(compute_key, self._known))) for compute_key in key_functions]

    def find_index(self, value: object) -> int | None:
        if isinstance(value, str) and value in self.exact_indices:
            return self.exact_indices[value]
        for compute_key, indices in self._lookups:
            index = indices.get(compute_key(value))
            if index is None:
                continue
            if compute_key is not parse_number or self._may_match_as_numbers(value, self._known[index]):
                return index
        return self._unpadded_indices.get(format_category(value)) if self._unpadded_indices else None

    @cached_property
    def _unpadded_indices(self) -> dict[str, int]:
        """With `loose`, 1234 matches the code 01234."""
        if self.rule != "loose":
            return {}
        return {text.lstrip("0") or "0": index for text, index in self.exact_indices.items() if is_zero_padded(text)}

    def _may_match_as_numbers(self, value: object, known: object) -> bool:
        """With `exact`, the texts `1.1` and `1.10` differ. A typed number has no spelling, so it may match either."""
        return self.rule != "exact" or not (isinstance(value, str) and isinstance(known, str))


def _index_unique_keys(keys: Iterable[Hashable]) -> dict[Hashable, int | None]:
    """Map each of `keys` to its index, or to None if it occurs more than once."""
    indices: dict[Hashable, int | None] = {None: None}
    for index, key in enumerate(keys):
        indices[key] = None if key in indices else index
    return indices
