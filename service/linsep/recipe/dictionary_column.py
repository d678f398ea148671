"""Converts lists of Python values to arrays: a dictionary-encoded column of any type, or a vector of numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import count_codes

_NUMBER_TYPES = {int, float}


@dataclass(slots=True)
class DictionaryColumn:
    """The distinct `values`, and each row's index in them, so that each distinct value is processed once."""

    values: Sequence[Any]
    codes: Indices

    @classmethod
    def from_values(cls, cells: Sequence[Any]) -> Self:
        # As dict keys, True, 1 and 1.0 are equal, and a list is unhashable.
        has_one_type = set(map(type, cells)) in ({str}, {int}, {bool})
        keys = cells if has_one_type else list(map(repr, cells))
        distinct = dict(zip(keys, cells, strict=True))
        indices = {key: index for index, key in enumerate(distinct)}
        return cls(list(distinct.values()), np.fromiter(map(indices.__getitem__, keys), np.intp, len(cells)))

    @classmethod
    def from_vector(cls, numbers: Vector) -> Self:
        values, codes = np.unique(numbers, return_inverse=True)
        return cls(values.tolist(), codes)

    def match_rows(self, predicate: Callable[[Any], bool]) -> Mask:
        return np.fromiter(map(predicate, self.values), bool, len(self.values))[self.codes]

    def find_first(self, predicate: Callable[[Any], bool]) -> tuple[int, Any]:
        """Return the first row whose value satisfies `predicate`, and that value."""
        row = int(self.match_rows(predicate).argmax())
        return row, self.values[self.codes[row]]

    def count_values(self) -> list[tuple[Any, int]]:
        """Return each value that occurs with its row count, in the order of `values`."""
        counts = count_codes(self.codes, len(self.values)).tolist()
        return [(value, count) for value, count in zip(self.values, counts, strict=True) if count]

    def sum_weights(self, weights: Vector | None) -> Sequence[tuple[Any, float]]:
        """Return each value that has a positive total weight, with that total. With None, every row weighs 1."""
        if weights is None:
            return self.count_values()
        # Summing in ascending order makes the rounding independent of the row order.
        order = weights.argsort()
        totals = np.bincount(self.codes[order], weights[order], minlength=len(self.values)).tolist()
        return [(value, total) for value, total in zip(self.values, totals, strict=True) if total]

    def take_rows(self, rows: Indices) -> Self:
        return type(self)(self.values, self.codes[rows])


def to_numeric_array(values: list[Any]) -> Vector | None:
    """Return `values` as float64, or None unless all are numbers. NumPy alone would convert `true` and `"1.5"`."""
    if not _NUMBER_TYPES.issuperset(map(type, values)):
        return None
    try:
        return np.fromiter(values, np.float64, len(values))
    except OverflowError:
        return None
