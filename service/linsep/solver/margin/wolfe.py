"""Wolfe's nearest-point algorithm for two convex hulls, generic over floating-point and rational arithmetic.

P. Wolfe, "Finding the nearest point in a polytope" (1976). It solves the dual of the maximum-margin problem:

    minimize |p|,  p = sum_i u_i signs_i x_i,   subject to   u >= 0,   u @ signs = 0,   u @ target_margins = 1

If p = 0 the hulls intersect, and the rows with u_i > 0 are a witness. Otherwise those rows are the support vectors, and
a = p / |p|^2 is the normal of the maximum-margin hyperplane. The active set is what Wolfe calls a corral: affinely
independent rows whose affine minimizer, the optimum without the constraint u >= 0, has positive weights.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linsep.numerics.arrays import Indices, Mask, ObjectArray, Vector
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.solution import Solution, Status


class Arithmetic(Protocol):
    """The operations that depend on the number type."""

    def get_rows(self, rows: Indices) -> tuple[ObjectArray, ObjectArray, ObjectArray]:
        """Return the points, of shape (k, n), the signs and the target margins of k rows."""

    def project_origin(self, base_point: ObjectArray, edges: ObjectArray) -> tuple[ObjectArray, ObjectArray | None]:
        """Minimize |p| for p = base_point + y @ edges. Return y, and p / |p|^2 or None if p = 0.

        `edges` has shape (k, n). An edge that is linearly dependent on the others gets y_j = 0.
        """

    def find_violated_row(self, hyperplane: Hyperplane) -> int | None:
        """Return a row with g_i < target_margins_i, preferably the most violated one, or None if there is none."""


@dataclass(frozen=True)
class ActiveSet:
    rows: Indices
    weights: ObjectArray
    """The dual weight u_i of each of `rows`."""
    hyperplane: Hyperplane | None
    """None if the convex hulls of `rows` intersect."""


def build_solution(problem: Problem, active_set: ActiveSet) -> Solution:
    """Convert a final floating-point active set. The status is NOT_CONVERGED if a row is misclassified."""
    duals = np.zeros(len(problem.signs))
    np.add.at(duals, active_set.rows, active_set.weights)
    hyperplane = active_set.hyperplane
    if hyperplane is None:
        return Solution(Status.INFEASIBLE, Hyperplane.zero(problem.points.feature_count), np.inf, np.inf, duals)
    norm = float(np.linalg.norm(hyperplane.a * problem.get_feature_scales()))
    if (problem.compute_margins(hyperplane) > 0).all():
        return Solution(Status.OPTIMAL, hyperplane, norm, norm, duals)
    return Solution(Status.NOT_CONVERGED, hyperplane, norm, 0.0, duals)


def select_initial_pair(signs: Vector, distances: Vector) -> Indices:
    """Return the positive row and the negative row with the smallest `distances`."""
    class_rows = (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0))
    return np.array([rows[np.argmin(distances[rows])] for rows in class_rows])


def find_nearest_points(
    arithmetic: Arithmetic, initial_rows: Indices, initial_pair: Indices, context: SolveContext
) -> ActiveSet:
    """Run Wolfe's major cycles: add a violated row and restore positive weights, until no row is violated.

    `initial_rows` estimates the support vectors, likeliest first. If it contains no valid active set, the algorithm
    starts from `initial_pair`, one row of each class.
    """
    active_set = _warm_start(arithmetic, initial_rows, context) or _require_affine_minimizer(arithmetic, initial_pair)
    visited: set[frozenset[int]] = set()
    while active_set.hyperplane is not None:
        entering_row = arithmetic.find_violated_row(active_set.hyperplane)
        if entering_row is None:
            break
        # In exact arithmetic |p| decreases in every major cycle, so only rounding errors can cause cycling.
        active_rows = frozenset(active_set.rows.tolist())
        if active_rows in visited or entering_row in active_rows:
            break
        visited.add(active_rows)
        active_set = _run_minor_cycles(arithmetic, active_set, entering_row, context)
    return active_set


def compute_affine_minimizer(arithmetic: Arithmetic, rows: Indices) -> ActiveSet | None:
    """Minimize |p| on `rows` with weights of any sign. Return None unless `rows` contains both classes.

    The first row of each class is its reference row. Every other row gives an edge from its reference row, along which
    both equality constraints hold. Only differences of points occur, so an offset in the data causes no cancellation.
    """
    if len(rows) < 2:
        return None
    points, signs, margins = arithmetic.get_rows(rows)
    is_positive: Mask = signs > 0
    if is_positive.all() or not is_positive.any():
        return None
    positive = int(is_positive.argmax())
    negative = int(is_positive.argmin())
    others: Indices = np.delete(np.arange(len(rows)), [positive, negative])
    references: Indices = np.where(is_positive[others], positive, negative)
    margin_sum = margins[positive] + margins[negative]
    base_point = (points[positive] - points[negative]) / margin_sum
    margin_differences = margins[others] - margins[references]
    edges = signs[others, None] * (points[others] - points[references])
    if margin_differences.any():
        edges -= np.outer(margin_differences, base_point)

    y, a = arithmetic.project_origin(base_point, edges)
    class_weight = (1 - (y * margin_differences).sum()) / margin_sum
    weights = np.empty(len(rows), dtype=points.dtype)
    weights[others] = y
    weights[positive] = class_weight - y[references == positive].sum()
    weights[negative] = class_weight - y[references == negative].sum()
    hyperplane = None if a is None else Hyperplane(a, a @ points[positive] - margins[positive])
    return ActiveSet(rows, weights, hyperplane)


def _run_minor_cycles(
    arithmetic: Arithmetic, active_set: ActiveSet, entering_row: int, context: SolveContext
) -> ActiveSet:
    """Add `entering_row`, then remove rows until the affine minimizer has positive weights."""
    # The rows of largest weight come first, so that they are the reference rows.
    order = np.argsort(-active_set.weights, kind="stable")
    rows = np.append(active_set.rows[order], entering_row)
    # The product is a zero of the weights' number type.
    weights = np.append(active_set.weights[order], 0 * active_set.weights[:1])
    while True:
        context.count_iteration()
        minimizer = _require_affine_minimizer(arithmetic, rows)
        is_positive = minimizer.weights > 0
        if is_positive.all():
            return minimizer
        # Ratio test: move toward the minimizer until the first weight reaches 0. That row leaves.
        blocking = np.flatnonzero(~is_positive)
        step_lengths = [
            weight / (weight - target) if weight > 0 else weight
            for weight, target in zip(weights[blocking], minimizer.weights[blocking], strict=True)
        ]
        shortest = int(np.argmin(np.array(step_lengths)))
        weights = np.delete(weights + (minimizer.weights - weights) * step_lengths[shortest], blocking[shortest])
        rows = np.delete(rows, blocking[shortest])


def _warm_start(arithmetic: Arithmetic, rows: Indices, context: SolveContext) -> ActiveSet | None:
    """Remove rows with nonpositive weights until none is left. Return None if that removes a whole class."""
    while minimizer := compute_affine_minimizer(arithmetic, rows):
        context.count_iteration()
        if (minimizer.weights > 0).all():
            return minimizer
        rows = rows[minimizer.weights > 0]
    return None


def _require_affine_minimizer(arithmetic: Arithmetic, rows: Indices) -> ActiveSet:
    minimizer = compute_affine_minimizer(arithmetic, rows)
    if minimizer is None:
        raise NumericalFailure(Outcome.ILL_CONDITIONED)
    return minimizer
