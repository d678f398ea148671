"""The rules for missing values: which cells are missing, what is imputed for them, and which values were imputed.

- A cell is missing if `MissingValueMarkers` says so.
- A numeric column with missing values in training gets its lower median there, and an indicator feature.
- A categorical column with missing values in training gets one more category.
- In any other column a missing value is unknown, like an unseen category. It is encoded as the training mean, and
  `ImputedValues` records where.
"""

import math
import string
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.recipe.vocabulary import normalize_category, parse_number
from linsep.schemas.cell_text import MISSING_MARKERS, clean_text
from linsep.schemas.reading import MissingValues

MISSING = "missing"
"""The category of a missing value, and the suffix of a numeric column's indicator feature."""
DOT_MARKERS = frozenset({".", "._", *(f".{letter}" for letter in string.ascii_letters)})
"""The missing values of SAS and Stata."""
NUMERIC_MISSING_MARKERS = MISSING_MARKERS | DOT_MARKERS | {"N/A", "n/a", "NULL", "null", "None"}
"""The default markers in a numeric column. In a text column the additional ones may be categories."""
_TIE_TOLERANCE = 1e-10
"""Relative. A cumulative weight that is exactly half of the total must not fall short of it by rounding."""


class MissingValueMarkers:
    """The cell values that denote a missing value. `given` is the option `missing_values`, or None for the defaults."""

    def __init__(self, given: MissingValues | None) -> None:
        self.given = given
        texts = frozenset({"", *(clean_text(str(marker)) for marker in given or ())})
        self.in_text_columns = MISSING_MARKERS if given is None else texts
        self.in_numeric_columns = NUMERIC_MISSING_MARKERS if given is None else texts
        self.numbers = parse_numeric_markers(given)

    def is_missing(self, value: object) -> bool:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return True
        if isinstance(value, str) and clean_text(value) in self.in_text_columns:
            return True
        return bool(self.numbers) and parse_number(value) in self.numbers

    def is_missing_number(self, value: object) -> bool:
        """Like `is_missing` for a cell of a numeric column, in which words such as `None` are missing too."""
        if isinstance(value, str):
            text = clean_text(value)
            if text in self.in_numeric_columns or (self.given is None and text.lower() in ("nan", "-nan")):
                return True
        return self.is_missing(value)


def parse_numeric_markers(missing_values: MissingValues | None) -> set[float]:
    """Return the markers that are numbers, and for each non-integer also its float32 rounding."""
    numbers = (parse_number(marker) for marker in missing_values or ())
    markers = {float(number) for number in numbers if number is not None and abs(number) <= sys.float_info.max}
    return markers | {float(np.float32(marker)) for marker in markers if not marker.is_integer()}


def choose_numeric_fill(values: Vector, weights: Vector | None) -> float | None:
    """Return the value to impute for the NaNs in `values` (n,), or None if there are none.

    The lower median is one of the column's own values, so it adds no digits and hardly changes the variance.
    """
    is_present = ~np.isnan(values)
    if is_present.all():
        return None
    if not is_present.any():
        return 0.0
    median = compute_lower_median(values[is_present], None if weights is None else weights[is_present])
    return median + 0.0  # Adding 0 normalizes -0.


def choose_categorical_fill(categories: Iterable[str]) -> str:
    """Return a category for missing values that matches none of `categories`."""
    existing = set(map(normalize_category, categories))
    fill = MISSING
    while fill in existing:
        fill = f"({fill})"
    return fill


def compute_lower_median(values: Vector, weights: Vector | None) -> float:
    """Return the smallest of `values` (n,) at which the cumulative sum of `weights` (n,) reaches half of its total."""
    if weights is None:
        middle = (len(values) - 1) // 2
        return float(np.partition(values, middle)[middle])
    order = np.lexsort((weights, values))
    cumulative = np.cumsum(weights[order] / weights.max())
    half = cumulative[-1] / 2 * (1 - _TIE_TOLERANCE)
    return float(values[order[cumulative.searchsorted(half)]])


@dataclass(frozen=True)
class ImputedValues:
    """Where points hold a feature's training mean instead of an unknown value.

    A nonlinear term needs this, because its mean contribution is not its contribution at the mean.
    """

    rows_by_feature: Mapping[int, Mask]
    """By the index of a column's first feature."""

    def take_rows(self, rows: Indices | slice) -> Self:
        return type(self)({feature: mask[rows] for feature, mask in self.rows_by_feature.items()})
