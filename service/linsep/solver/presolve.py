"""Presolve for sparse data: removes the rows that a dominated column classifies at no cost.

A column is dominated if s_i x_ik has the same sign in all its nonzero rows, as for a singleton column or a word that
only one class uses. A large enough weight on it gives those rows their margins and affects no other row. Removing them
makes more columns dominated, so this is repeated. Without penalties or bounds, the rows that remain determine the
optimum and the verdict. Only signs are compared, so the reduction is exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Vector
from linsep.points import Points
from linsep.solver.problem import Hyperplane

# The weights of each pass must outweigh those of the next, so they grow geometrically. Text takes about ten passes.
MAX_PASSES = 30
# A removed row exceeds its target margin by this fraction of the magnitude of its score, to cover rounding errors.
SAFETY_MARGIN = 1e-6


@dataclass(frozen=True)
class SingletonPresolve:
    core: Indices
    """The rows that remain."""
    passes: Sequence[tuple[Indices, Indices]]
    """For each pass, the rows that it removed and its dominated columns."""

    @classmethod
    def from_points(cls, points: Points, signs: Vector) -> Self:
        matrix = points.to_sparse()
        # An entry of `pattern` is true where s_i x_ik > 0.
        is_positive = (matrix.data > 0) == np.repeat(signs > 0, np.diff(matrix.indptr))
        pattern = sparse.csr_array((is_positive, matrix.indices, matrix.indptr), shape=matrix.shape)
        remaining_rows = np.arange(len(points))
        passes: list[tuple[Indices, Indices]] = []
        while len(remaining_rows) and len(passes) < MAX_PASSES:
            has_positive = np.bincount(pattern.indices[pattern.data], minlength=points.feature_count) > 0
            has_negative = np.bincount(pattern.indices[~pattern.data], minlength=points.feature_count) > 0
            is_dominated = has_positive != has_negative
            cumulative_counts = np.append(0, np.cumsum(is_dominated[pattern.indices]))
            is_removed = np.diff(cumulative_counts[pattern.indptr]) > 0
            if not is_removed.any():
                break
            passes.append((remaining_rows[is_removed], np.flatnonzero(is_dominated)))
            remaining_rows = remaining_rows[~is_removed]
            pattern = pattern[~is_removed]
        return cls(remaining_rows, passes)

    def postsolve_hyperplane(
        self, hyperplane: Hyperplane, points: Points, signs: Vector, target_margins: Vector
    ) -> Hyperplane:
        """Set the weights of the dominated columns, which are 0 in `hyperplane`, so that no removed row has a loss."""
        a = hyperplane.a.copy()
        b = hyperplane.b
        for rows, columns in reversed(self.passes):
            removed = points.take_rows(rows)
            magnitudes = removed.to_absolute() @ np.abs(a) + abs(b) + target_margins[rows]
            slacks = target_margins[rows] - signs[rows] * (removed @ a - b)
            deficits = np.maximum(slacks + SAFETY_MARGIN * magnitudes, 0)
            # Each row requires one weight of all its dominated columns. A column takes the maximum over its rows.
            dominated = removed.take_columns(columns).to_absolute()
            required_weights = deficits / (dominated @ np.ones(len(columns)))
            matrix = dominated.to_sparse()
            weights = np.zeros(len(columns))
            np.maximum.at(weights, matrix.indices, np.repeat(required_weights, np.diff(matrix.indptr)))
            a[columns] = weights * np.sign(signs[rows] @ removed)[columns]
        return Hyperplane(a, b)
