"""The hyperplanes that pass exactly through some rows, and the other rows' coordinates in that quotient space."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from flint import fmpq

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, ObjectArray, Vector
from linsep.points import Points

# Below this, sums of integers are exact in double precision.
MAX_EXACT_SUM = 2.0**52


@dataclass(frozen=True)
class Quotient:
    basis: ObjectArray
    """Integer vectors (-b, a) that span those hyperplanes, shape (features + 1, basis vectors)."""
    rows: Indices
    """The rows that are off at least one of them."""
    margins: ObjectArray
    """Those rows' exact g under each basis vector, times `denominator`. Shape (len(rows), basis vectors)."""
    denominator: int

    @classmethod
    def from_rows(cls, points: Points, signs: Vector, boundary: Indices) -> tuple[Self, Indices]:
        """Return the quotient by the rows `boundary`, and their pivot columns among the coordinates of (1, x)."""
        homogeneous = np.column_stack([np.ones(len(boundary), object), points.take_rows(boundary).to_fractions()])
        basis, pivots = rationals.compute_null_space(homogeneous)
        return cls.from_basis(basis, points, signs), pivots

    @classmethod
    def from_basis(cls, basis: ObjectArray, points: Points, signs: Vector) -> Self:
        used = np.flatnonzero((basis[1:] != 0).any(axis=1))
        scaled = [(np.ones(len(points)), 1), *points.take_columns(used).scale_to_integers()]
        columns = [column for column, _ in scaled]
        factors = [factor for _, factor in scaled]
        denominator = int(np.lcm.reduce(rationals.to_object_array(factors)))
        multiples = rationals.to_object_array([denominator // factor for factor in factors])
        weights = basis[np.append(0, used + 1)] * multiples[:, None]

        column_bounds = rationals.to_object_array([int(np.abs(column).max()) + 1 for column in columns])
        max_sum = (column_bounds @ np.abs(weights)).max(initial=0)
        if all(column.dtype != object for column in columns) and max_sum < MAX_EXACT_SUM:
            scores = np.array(columns).T @ weights.astype(float)
        else:
            scores = _multiply_exactly(np.column_stack([rationals.to_integers(column) for column in columns]), weights)
        rows = np.flatnonzero((scores != 0).any(axis=1))
        margins = rationals.to_integers(scores[rows]) * rationals.to_integers(signs[rows])[:, None]
        return cls(basis, rows, margins, denominator)

    def restrict_to_rows(self, indices: Indices) -> Quotient:
        """Keep the hyperplanes that also pass through `rows[indices]`."""
        null_space, _ = rationals.compute_null_space(self.margins[indices])
        basis = _multiply_exactly(self.basis, null_space)
        margins = _multiply_exactly(self.margins, null_space)
        is_off = (margins != 0).any(axis=1)
        return Quotient(basis, self.rows[is_off], margins[is_off], self.denominator)

    def normalize_basis(self) -> tuple[ObjectArray, ObjectArray]:
        """Return `basis` and the rows' g as fractions, with each basis vector scaled so that its maximum |g| is 1."""
        max_margins = np.abs(self.margins).max(axis=0)
        # A hyperplane through all rows is scaled by its largest coefficient instead.
        norms = np.where(max_margins != 0, max_margins, np.abs(self.basis[1:]).max(axis=0) * self.denominator)
        scales = rationals.to_object_array([fmpq(1, norm) for norm in norms])
        return self.basis * (scales * self.denominator), self.margins * scales


def _multiply_exactly(left: ObjectArray, right: ObjectArray) -> ObjectArray:
    """Return the product of two integer matrices."""
    return rationals.get_entries(rationals.to_integer_matrix(left) * rationals.to_integer_matrix(right))
