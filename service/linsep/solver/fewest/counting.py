"""The objective: the total weight of the rows that a hyperplane misclassifies, in exact integers."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Mask, Matrix, ObjectArray, Vector
from linsep.numerics.floats import EPSILON
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaler import RobustScaler

# A row counts as correct if its margin exceeds this many rounding errors for each term of its score.
ROUNDING_ERRORS_PER_TERM = 8
# Integer weights with a larger sum are held as Python integers, which cannot overflow.
MAX_INT64_WEIGHT_SUM = 2.0**52


class ErrorCounter:
    """The problem with its duplicate rows aggregated, and with integer weights.

    Duplicates get one prediction, so the lighter of their two labels is misclassified by every hyperplane. `problem`
    has one row for each distinct point, whose weight is that of its heavier label minus that of the lighter one.
    Error counts in this package refer to that problem, in multiples of `unit`.
    """

    def __init__(self, original: Problem) -> None:
        integer_weights, denominator = rationals.scale_to_integers(original.costs)
        if integer_weights.dtype != object and integer_weights.sum() < MAX_INT64_WEIGHT_SUM:
            integer_weights = integer_weights.astype(np.int64)
        else:
            integer_weights = rationals.to_integers(integer_weights)
        first_duplicates = original.points.first_occurrences
        rows, net_weights = _aggregate_duplicates(integer_weights * original.signs.astype(int), first_duplicates)
        divisor = math.gcd(*net_weights.tolist()) or 1
        aggregated = original if first_duplicates is None else original.take_rows(rows)

        self.rows: Indices = rows
        """For each row of `problem`, its index in `original`."""
        self.original_row_count = len(original.signs)
        self.weights: ObjectArray = np.abs(net_weights) // divisor
        self.unit = Fraction(divisor, denominator)
        """The user's weight that corresponds to an integer weight of 1."""
        self.problem = replace(aggregated, costs=(self.weights / self.weights.max(initial=1)).astype(float))
        self.columns = aggregated.points.find_varying_columns() if len(rows) else rows
        """The features that are not constant."""
        self.directions = original.regularizer.directions
        """The required sign of each feature's weight, or 0 if it is free."""
        self._scaler = RobustScaler.fit(original.points)
        self._column_magnitudes = original.points.compute_column_max_abs()

    def find_misclassified(self, hyperplane: Hyperplane) -> Mask:
        """Return the rows whose margin does not exceed its rounding error, which could hide a misclassification."""
        margins = self.problem.compute_margins(hyperplane)
        relative_error = ROUNDING_ERRORS_PER_TERM * (np.count_nonzero(hyperplane.a) + 2) * EPSILON
        max_error = relative_error * (self._column_magnitudes @ np.abs(hyperplane.a) + abs(hyperplane.b))
        misclassified: Mask = ~((margins > max_error) & (margins < np.inf))
        # The error bound for all rows at once is loose, so the borderline rows get their own.
        borderline = np.flatnonzero(misclassified & (margins > 0))
        if len(borderline):
            absolute_points = self.problem.points.take_rows(borderline).to_absolute()
            magnitudes = absolute_points @ np.abs(hyperplane.a) + abs(hyperplane.b)
            misclassified[borderline] = ~(margins[borderline] > relative_error * magnitudes)
        return misclassified

    def build_constraints(self, rows: Indices, columns: Indices) -> Matrix:
        """Return G, (rows, columns + 1), with G_i = s_i (z_i, 1) for scaled points z. Row i is correct if G_i.w > 0."""
        points = self.problem.points.take_rows(rows).take_columns(columns)
        z = points.rescale_columns(self._scaler.scale[columns], self._scaler.center[columns]).to_array()
        G: Matrix = np.column_stack([z, np.ones(len(rows))]) * self.problem.signs[rows, None]
        return G

    def unscale_hyperplane(self, w: Vector, columns: Indices) -> Hyperplane:
        """Convert w, (columns + 1,), to the user's units and to all features."""
        a = w[:-1] / self._scaler.scale[columns]
        b = float(a @ self._scaler.center[columns] - w[-1])
        return Hyperplane(a, b).expand_columns(columns, len(self.directions))

    def scale_hyperplane(self, hyperplane: Hyperplane, columns: Indices) -> Vector:
        """Invert `unscale_hyperplane`."""
        a = hyperplane.a[columns]
        return np.append(a * self._scaler.scale[columns], a @ self._scaler.center[columns] - hyperplane.b)


def _aggregate_duplicates(signed_weights: ObjectArray, first_duplicates: Indices | None) -> tuple[Indices, ObjectArray]:
    """Return each point's first row with its heavier label, and its net signed weight. Omit points where that is 0."""
    if first_duplicates is None:
        return np.arange(len(signed_weights)), signed_weights
    net_weights = np.zeros(len(first_duplicates), dtype=signed_weights.dtype)
    np.add.at(net_weights, first_duplicates, signed_weights)
    heavier_rows = np.flatnonzero(net_weights[first_duplicates] * signed_weights > 0)
    _, first_indices = np.unique(first_duplicates[heavier_rows], return_index=True)
    rows = np.sort(heavier_rows[first_indices])
    return rows, net_weights[first_duplicates[rows]]


def normalize_rows(G: Matrix) -> Matrix:
    """Scale each row to unit length. That keeps the sign of its margin, and stops outliers from dominating."""
    G = np.nan_to_num(G)
    G /= np.abs(G).max(axis=1, keepdims=True)
    G /= np.linalg.norm(G, axis=1, keepdims=True)
    return G
