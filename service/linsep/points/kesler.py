"""Kesler's construction, which turns linear scores for k classes into one hyperplane through the origin.

The score of a row's own class exceeds that of a *rival* class exactly if the concatenated coefficients have a positive
product with one long row: x in the block of its own class, -x in the block of the rival, and 0 elsewhere.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Matrix
from linsep.points.choice import make_points, should_store_sparse
from linsep.points.dense import DensePoints
from linsep.points.exact import ExactValues, IntegerColumn
from linsep.points.interface import Points


@dataclass(frozen=True)
class KeslerRows:
    """One row for each of `points`. A block has the features and then, with an `intercept`, the constant 1."""

    points: Points
    codes: Indices
    rivals: Indices
    intercept: bool
    block_codes: Indices
    """The class of each block. Any other class has a score of 0."""

    @classmethod
    def with_reference_class(cls, points: Points, codes: Indices, rivals: Indices, intercept: bool) -> Self:
        """Only differences of scores matter, so the last of the classes that occur needs no block."""
        return cls(points, codes, rivals, intercept, np.union1d(codes, rivals)[:-1])

    @property
    def block_width(self) -> int:
        return self.points.feature_count + 1 if self.intercept else self.points.feature_count

    def to_points(self) -> Points:
        shape = (len(self.points), len(self.block_codes) * self.block_width)
        points = self.points.append_columns(np.ones((shape[0], 1))) if self.intercept else self.points
        if self.points.exact is not None or not should_store_sparse(shape, 2 * points.stored_count):
            exact = self.points.exact and ExactValues.from_source(self, shape)
            # Adding 0.0 converts -0.0 to 0.0.
            return DensePoints((self._contrasts[:, :, None] * points.to_array()[:, None]).reshape(shape) + 0.0, exact)
        rows, blocks = np.nonzero(self._contrasts)
        entries = points.to_sparse()[rows].tocoo()
        values = entries.data * self._contrasts[rows, blocks][entries.row]
        columns = blocks[entries.row] * self.block_width + entries.col
        return make_points(sparse.csr_array((values, (rows[entries.row], columns)), shape=shape))

    def scale_to_integers(self, rows: Indices, columns: Indices) -> list[IntegerColumn]:
        """Implements `ExactSource`."""
        constant = rationals.to_integers(np.ones(len(rows)))
        source_columns = [*self.points.take_rows(rows).scale_to_integers(), (constant, 1)]
        integer_columns = []
        for block, feature in zip(*np.divmod(columns, self.block_width), strict=True):
            integers, denominator = source_columns[feature]
            signs = rationals.to_integers(self._contrasts[rows, block])
            integer_columns.append((rationals.to_integers(integers) * signs, denominator))
        return integer_columns

    def compute_error_bounds(self, rows: Indices, columns: Indices) -> Matrix:
        """Implements `ExactSource`."""
        blocks, features = np.divmod(columns, self.block_width)
        source_bounds = np.column_stack([self.points.take_rows(rows).compute_error_bounds(), np.zeros(len(rows))])
        bounds: Matrix = source_bounds[:, features] * np.abs(self._contrasts[np.ix_(rows, blocks)])
        return bounds

    @cached_property
    def _contrasts(self) -> Matrix:
        """Shape (rows, blocks): 1 for the row's own class, -1 for its rival, and otherwise 0."""
        contrasts: Matrix = (self.codes[:, None] == self.block_codes).astype(float)
        contrasts -= self.rivals[:, None] == self.block_codes
        return contrasts
