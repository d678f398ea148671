"""The fast path for a typical prediction request: a few JSON rows, with each value spelled as in training."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, to_indices
from linsep.recipe.dictionary_column import to_numeric_array
from linsep.recipe.encoders.base import Point
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.notations import MAX_EXACT_INTEGER
from linsep.recipe.recipe import Recipe
from linsep.schemas.numbered import NumberedNames

_MAX_CELLS_FOR_HYPOT = 100
"""Up to this many cells, `math.hypot` takes less time than one NumPy call."""
_MAX_CELLS_FOR_SCALAR_ENCODING = 5000
"""Rows times features. Above this, NumPy's overhead for each column is less than Python's for each value."""


def are_all_exact(numbers: Matrix) -> bool:
    """Return True only if every number is finite and below 2^53 in magnitude.

    The test is one pass, on the sum of squares. It is conservative: False means that each value must be checked.
    """
    flat = numbers.ravel("K")
    return bool(np.vdot(flat, flat) < MAX_EXACT_INTEGER**2)


class RowEncoder:
    """Returns the same points as `Recipe.encode`, or None if a row needs the general reader. It raises no errors."""

    def __init__(self, recipe: Recipe, required_columns: Sequence[str], markers: MissingValueMarkers) -> None:
        """An object must have `required_columns`, and a list all columns."""
        self._recipe = recipe
        self._required_columns = required_columns
        self._markers = markers
        self._feature_count = len(recipe.features)
        self._column_count = len(recipe.columns)
        self._steps_by_row_type: dict[type, list[Any]] = {}

    def encode(self, rows: list[Any]) -> Matrix | None:
        row_type: type = type(rows[0])
        cells = self._flatten_rows(rows, row_type)
        if cells is None:
            return None
        markers = self._markers.numbers
        if markers and any(type(cell) in (int, float) and cell in markers for cell in cells):
            return None
        if not self._recipe.encoders:
            return self._encode_numbers(cells, len(rows))
        if self._recipe.texts and any(type(cell) is str and self._markers.is_missing(cell) for cell in cells):
            return None
        if len(rows) == 1 or len(rows) * self._feature_count <= _MAX_CELLS_FOR_SCALAR_ENCODING:
            return self._encode_each_value(cells, len(rows), row_type)
        return None

    @cached_property
    def _required_indices(self) -> Indices:
        if isinstance(self._required_columns, NumberedNames):
            return to_indices(self._required_columns.indices)
        return np.array([self._recipe.feature_indices[name][0] for name in self._required_columns], np.intp)

    def _flatten_rows(self, rows: list[Any], row_type: type) -> list[Any] | None:
        cells: list[Any] = []
        try:
            for row in rows:
                if row_type is list and type(row) is list and len(row) == self._column_count:
                    cells += row
                elif row_type is dict and type(row) is dict:
                    cells += map(row.__getitem__, self._required_columns)
                else:
                    return None
        except KeyError:
            return None
        return cells

    def _encode_numbers(self, cells: list[Any], row_count: int) -> Matrix | None:
        numbers = to_numeric_array(cells)
        if numbers is None:
            return None
        is_short = len(cells) <= _MAX_CELLS_FOR_HYPOT
        is_exact = math.hypot(*cells) < MAX_EXACT_INTEGER if is_short else are_all_exact(numbers)
        if not is_exact:
            return None
        if len(cells) == row_count * self._feature_count:
            return numbers.reshape(row_count, self._feature_count)
        points = np.zeros((row_count, self._feature_count))
        points[:, self._required_indices] = numbers.reshape(row_count, len(self._required_columns))
        return points

    def _encode_each_value(self, cells: list[Any], row_count: int, row_type: type) -> Matrix | None:
        recipe = self._recipe
        if row_type not in self._steps_by_row_type:
            columns = recipe.columns if row_type is list else self._required_columns
            self._steps_by_row_type[row_type] = [
                (recipe.get_encoder(name).encode_one, np.array(indices) if name in recipe.texts else indices)
                for name, indices in zip(columns, map(recipe.feature_indices.__getitem__, columns), strict=True)
            ]
        steps = self._steps_by_row_type[row_type]
        values = iter(cells)
        points = []
        for _ in range(row_count):
            point: Point = np.zeros(self._feature_count) if recipe.texts else [0.0] * self._feature_count
            for (encode_one, indices), value in zip(steps, values, strict=False):
                if not encode_one(value, point, indices):
                    return None
            points.append(point)
        return np.array(points, np.float64)
