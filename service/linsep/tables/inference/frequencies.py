"""Row counts for type inference that are the same for a row of weight k as for k copies of that row."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linsep.numerics.arrays import Indices, Vector
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.content_types import KEY_FRACTION
from linsep.tables.inference.roles import ColumnRoles

_PROBE_ROWS_PER_VALUE = 8


class RowFrequencies:
    def __init__(self, cells: CellReader, roles: ColumnRoles, labels: DictionaryColumn, weights: Vector | None) -> None:
        self._cells = cells
        self._columns = roles.columns
        self._labels = labels
        self._min_distinct_count = 0
        self._is_count_exact = False
        self.weights: Vector | None = None
        """(n,) frequencies, or None if all are 1. A positive weight below 1 counts as one row."""
        if weights is not None and (weights > 0).any():
            self.weights = np.where(weights > 0, np.maximum(weights, 1), 0)

    def to_array(self) -> Vector:
        return np.ones(self._cells.row_count) if self.weights is None else self.weights

    def is_key(self, column: int, value_count: int, has_identifier_name: bool) -> bool:
        """Whether the `value_count` values of `column` identify nearly all of the distinct rows.

        In a contingency table a category may do so too. So unless its name marks `column` as an identifier, the other
        features must also distinguish those rows, as they do where each row is an individual.
        """
        if self._min_distinct_count > value_count / KEY_FRACTION:
            return False
        rows = np.flatnonzero(self.to_array())
        if self._count_distinct_rows(rows, column, value_count) > value_count / KEY_FRACTION:
            return False
        if has_identifier_name:
            return True
        others = self._iterate_vectors(other for other in self._columns if other != column)
        return _count_distinct(others, rows, KEY_FRACTION * value_count) > KEY_FRACTION * value_count

    def spans_distinct_rows(self, keys: DictionaryColumn) -> bool:
        """Whether some value of `keys`, other than None, is in two rows that differ in a feature or in the label."""
        rows = np.flatnonzero((self.to_array() > 0) & keys.match_rows(lambda value: value is not None))
        key_count = len(np.unique(keys.codes[rows]))
        vectors = chain([keys.codes, self._labels.codes], self._iterate_vectors(self._columns))
        return _count_distinct(vectors, rows, key_count) > key_count

    def _count_distinct_rows(self, rows: Indices, column: int, value_count: int) -> int:
        """Return the number of distinct `rows`, or a lower bound that rules out `column` as their key."""
        if self._is_count_exact:
            return self._min_distinct_count
        limit = value_count / KEY_FRACTION
        # A prefix of the rows gives a lower bound, which settles almost every column.
        for subset in (rows[: _PROBE_ROWS_PER_VALUE * value_count], rows):
            vectors = chain([self._labels.codes], self._iterate_vectors([column]), self._iterate_vectors(self._columns))
            self._min_distinct_count = _count_distinct(vectors, subset, limit)
            if self._min_distinct_count > limit:
                break
        self._is_count_exact = self._min_distinct_count <= limit
        return self._min_distinct_count

    def _iterate_vectors(self, columns: Iterable[int]) -> Iterator[NDArray[Any]]:
        for column in columns:
            raw_column = self._cells.raw_columns.get(column)
            yield self._cells.get_vector(column) if raw_column is None else raw_column.codes


def _count_distinct(vectors: Iterable[NDArray[Any]], rows: Indices, limit: float) -> int:
    """Count the distinct `rows` of the matrix whose columns are `vectors`. Stop once the count exceeds `limit`."""
    groups = np.zeros(len(rows), np.intp)
    group_count = 1
    for vector in vectors:
        values, codes = np.unique(vector[rows], return_inverse=True)
        keys, groups = np.unique(groups * len(values) + codes, return_inverse=True)
        group_count = len(keys)
        if group_count > limit:
            break
    return group_count
