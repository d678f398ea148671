"""Wolfe's nearest-point algorithm in rational arithmetic.

It terminates on every input, with either the maximum-margin hyperplane or a common point of the two convex hulls.
`margin/wolfe.py` has the algorithm and its notation. This module supplies the arithmetic, on arrays of `fmpq`.
"""

import numpy as np
from flint import fmpq

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, ObjectArray, Vector
from linsep.numerics.floats import EPSILON, round_up_to_power_of_two
from linsep.solver.context import SolveContext
from linsep.solver.margin.wolfe import ActiveSet, build_solution, find_nearest_points, select_initial_pair
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.solution import Solution

# Inverse feature scales are rounded to this many bits. That keeps fractions short, and costs about 1e-9 of the margin.
SCALE_BITS = 30
# Candidate rows are evaluated exactly in batches of doubling size, from 2 * feature_count + BATCH_EXTRA_ROWS.
BATCH_EXTRA_ROWS = 30
# An absolute term in the rounding error bound, which covers underflow.
UNDERFLOW_ERROR = 1e-300
MIN_NORMAL_FLOAT = np.finfo(float).tiny


def solve_max_margin_exactly(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Solve exactly, warm-started from the rows with the largest duals in `start`. Only the result is rounded."""
    duals = np.zeros(0) if start is None else start.duals
    initial_count = min(np.count_nonzero(duals > 0), problem.points.feature_count + 2)
    initial_rows = np.argsort(-duals, kind="stable")[:initial_count]
    with context.record_step("rational-wolfe"):
        arithmetic = _RationalArithmetic(problem)
        # The distances are equal within each class, so this is the first row of each.
        pair = select_initial_pair(problem.signs, distances=problem.signs)
        active_set = find_nearest_points(arithmetic, initial_rows, pair, context)
    rows = np.array(arithmetic.get_source_rows(active_set.rows))
    hyperplane = active_set.hyperplane
    if hyperplane is not None:
        hyperplane = Hyperplane.from_fractions(hyperplane.a * arithmetic.inverse_scales, hyperplane.b)
    # A weight that underflows must stay positive, because its row is part of the witness.
    weights = np.maximum(rationals.round_to_floats(active_set.weights), MIN_NORMAL_FLOAT)
    return build_solution(problem, ActiveSet(rows, weights, hyperplane))


class _RationalArithmetic:
    """The exact implementation of `wolfe.Arithmetic`, on the points x_i * inverse_scales.

    With a relative uncertainty r in the problem, each row stands for the box x_i +- r |x_i|, and the hyperplane must
    separate the boxes. Their vertices are generated as they are violated, and are indexed after the problem's rows.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._uncertainty = problem.relative_uncertainty
        mantissas, exponents = np.frexp(problem.get_feature_scales())
        self.inverse_scales = rationals.to_object_array(
            [
                round(2**SCALE_BITS / mantissa) * fmpq(2) ** -(exponent + SCALE_BITS)
                for mantissa, exponent in zip(mantissas.tolist(), exponents.tolist(), strict=True)
            ]
        )
        # The floating-point filter uses columns scaled into [-1, 1], so that its products cannot overflow.
        column_bounds = round_up_to_power_of_two(problem.points.compute_column_max_abs())
        self._float_points = problem.points.rescale_columns(column_bounds)
        self._absolute_float_points = self._float_points.to_absolute()
        self._feature_errors = problem.points.exact and problem.points.compute_error_bounds() / column_bounds
        """The error bounds of `_float_points`, if they are computed features."""
        self._float_coefficient_factors = self.inverse_scales * rationals.to_binary_fractions(column_bounds)
        """Converts a hyperplane's `a` on the exact points to its `a` on `_float_points`."""
        self._exact_points: dict[int, ObjectArray] = {}
        """By index: the scaled point of each row that has been converted, and each box vertex."""
        self._vertex_source_rows: dict[int, int] = {}

    def get_source_rows(self, rows: Indices) -> list[int]:
        """Return `rows` with each box vertex replaced by the problem's row that it belongs to."""
        return [self._vertex_source_rows.get(row, row) for row in rows.tolist()]

    def get_rows(self, rows: Indices) -> tuple[ObjectArray, ObjectArray, ObjectArray]:
        """Return the exact scaled points, shape (len(rows), features), the signs and the target margins."""
        uncached = [row for row in rows.tolist() if row not in self._exact_points]
        if uncached:
            scaled_points = self._convert_rows(np.array(uncached)) * self.inverse_scales
            self._exact_points.update(zip(uncached, scaled_points, strict=True))
        source_rows = self.get_source_rows(rows)
        points = np.array([self._exact_points[row] for row in rows.tolist()])
        signs = rationals.to_binary_fractions(self._problem.signs[source_rows])
        target_margins = rationals.to_binary_fractions(self._problem.target_margins[source_rows])
        return points, signs, target_margins

    def project_origin(self, base_point: ObjectArray, edges: ObjectArray) -> tuple[ObjectArray, ObjectArray | None]:
        """Minimize |p| for p = base_point + y @ edges. Return y, and p / |p|^2 or None if p = 0.

        With E = `edges`, of shape (k, features), it solves the normal equations (E E') y = -E base_point by
        Gauss-Jordan elimination.
        """
        y = np.full(len(edges), fmpq(0), dtype=object)
        p = base_point
        if len(edges) >= len(base_point):
            # Try E' y = -base_point first. If it is consistent, that avoids E E', whose entries are twice as long.
            reduced, pivots = rationals.compute_rref(np.column_stack([edges.T, -base_point]))
            # A pivot in the last column, the right-hand side, means that the system is inconsistent.
            if len(edges) not in pivots:
                y[pivots] = reduced[:, -1]
                return y, None
        if len(edges):
            E = rationals.to_rational_matrix(edges)
            augmented = rationals.to_rational_matrix(np.vstack([edges, -base_point]))
            reduced, pivots = rationals.compute_rref(rationals.get_entries(E * augmented.transpose()))
            y[pivots] = reduced[:, -1]
            p = base_point + rationals.get_entries(rationals.to_rational_matrix(y[None, :]) * E)[0]
        squared_norm = p @ p
        return y, None if squared_norm == 0 else p / squared_norm

    def find_violated_row(self, hyperplane: Hyperplane) -> int | None:
        """Return the index of a row, or of a new box vertex, with g_i < target_margins_i. None if there is none.

        A floating-point filter excludes most rows. The rest are evaluated exactly, most violated first.
        """
        a, b = hyperplane
        estimates, error_bounds = self._estimate_violations(hyperplane)
        candidates = np.flatnonzero(estimates > -error_bounds)
        candidates = candidates[np.argsort(-estimates[candidates])]
        is_first_violated = len(candidates) > 0 and estimates[candidates[0]] > error_bounds[candidates[0]]
        batch_size = 1 if is_first_violated else 2 * len(a) + BATCH_EXTRA_ROWS
        a_column = rationals.to_rational_matrix(a[:, None])
        while len(candidates):
            rows = candidates[:batch_size]
            candidates = candidates[batch_size:]
            batch_size *= 2
            points, signs, target_margins = self.get_rows(rows)
            if self._uncertainty:
                points = self._compute_worst_vertices(points, signs, a)
            scores = rationals.get_entries(rationals.to_rational_matrix(points) * a_column)[:, 0] - b
            violations = target_margins - signs * scores
            index = int(np.argmax(violations))
            if violations[index] > 0:
                row = int(rows[index])
                return self._add_vertex(row, points[index]) if self._uncertainty else row
        return None

    def _convert_rows(self, rows: Indices) -> ObjectArray:
        if self._problem.fractions is None:
            return self._problem.points.take_rows(rows).to_fractions()
        return self._problem.fractions[rows]

    def _estimate_violations(self, hyperplane: Hyperplane) -> tuple[Vector, Vector]:
        """Return target_margins - g in floating point and a bound on its error, both times one power of two."""
        # (a, b, 1) is scaled into the range of doubles. Its last entry then holds the factor for the target margins.
        exact_w = np.append(
            hyperplane.a * self._float_coefficient_factors, rationals.to_object_array([hyperplane.b, fmpq(1)])
        )
        w = rationals.round_to_floats(exact_w, -max(rationals.estimate_exponent(value) for value in exact_w))
        a = w[:-2]
        b = w[-2]
        target_margins = self._problem.target_margins * w[-1]
        term_magnitudes = self._absolute_float_points @ np.abs(a)
        margins = self._problem.signs * (self._float_points @ a - b)
        violations = target_margins + self._uncertainty * term_magnitudes - margins
        error_bounds = (len(w) + 4) * EPSILON * (term_magnitudes + abs(b) + target_margins) + UNDERFLOW_ERROR
        if self._feature_errors is not None:
            error_bounds += 2 * (self._feature_errors @ np.abs(a))
        return violations, error_bounds

    def _compute_worst_vertices(self, points: ObjectArray, signs: ObjectArray, a: ObjectArray) -> ObjectArray:
        """Return the vertex of each point's box that has the smallest margin under the coefficients `a`."""
        uncertainty = fmpq(*self._uncertainty.as_integer_ratio())
        vertices: ObjectArray = points - np.outer(signs, uncertainty * np.sign(a)) * np.abs(points)
        return vertices

    def _add_vertex(self, source_row: int, vertex: ObjectArray) -> int:
        """Store `vertex` of the box of `source_row`, and return its new row index."""
        row = len(self._problem.signs) + len(self._vertex_source_rows)
        self._vertex_source_rows[row] = source_row
        self._exact_points[row] = vertex
        return row
