"""The maximum-margin hyperplane in floating point, by constraint generation on a working set of rows.

On dense rows, the interior point method estimates the support vectors and Wolfe's algorithm finishes. Sparse rows are
solved by the augmented Lagrangian method, and are densified only if that fails.

`_solve_working_set` divides each column by its scale, so the functions that it calls minimize |a| itself. `pair` is one
row of each class, from which Wolfe's algorithm can always start. `wolfe.py` defines the `ActiveSet`.
"""

from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import EPSILON, MAX_FLOAT, merge_indices, round_up_to_power_of_two
from linsep.points import DensePoints
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.generation import solve_on_working_set
from linsep.solver.margin.augmented_lagrangian import MAX_PRODUCTS, Constraints, iter_augmented_lagrangian
from linsep.solver.margin.dual_active_set import find_active_rows, select_batch
from linsep.solver.margin.float_arithmetic import MARGIN_TOLERANCE, FloatArithmetic
from linsep.solver.margin.support_vectors import estimate_support_vectors
from linsep.solver.margin.wolfe import (
    ActiveSet,
    build_solution,
    compute_affine_minimizer,
    find_nearest_points,
    select_initial_pair,
)
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaler import SENTINEL_THRESHOLD
from linsep.solver.solution import ZERO_TOLERANCE, Solution, Status

# Up to this many features or rows, Wolfe's algorithm is faster without the interior point method.
MAX_COLD_START_DIMENSION = 5
# Up to this many features, the dual active set method estimates the support vectors faster than that method does.
MAX_ACTIVE_SET_FEATURES = 128
# Up to this many rows, and at most one more than there are features, Wolfe's algorithm starts with all rows active.
MAX_ALL_ACTIVE_ROWS = 100
# Each iteration adds up to BATCH_ROWS_PER_FEATURE * feature_count + BATCH_EXTRA_ROWS rows to the working set.
BATCH_ROWS_PER_FEATURE = 4
BATCH_EXTRA_ROWS = 200
# A margin is optimal if it is within this fraction of the dual bound.
OPTIMALITY_TOLERANCE = 3e-9
# Eigenvalues of the Gram matrix below this fraction of the largest are rounding error.
GRAM_TOLERANCE = 1e-13
# The target margin of an outlier row is raised by this multiple of |a| |x_i|, which exceeds its rounding error.
OUTLIER_MARGIN_INCREASE = 1e-13
# The augmented Lagrangian method stops at this product count if no iterate has separated the rows. Text takes 300.
MAX_PRODUCTS_TO_SEPARATE = 1500


def solve_max_margin(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Solve on the rows nearest to the hyperplane of `start`, and add violated rows until there are none."""
    row_count, feature_count = problem.points.shape
    batch_size = BATCH_ROWS_PER_FEATURE * feature_count + BATCH_EXTRA_ROWS
    initial_margins = np.zeros(row_count) if start is None else problem.compute_margins(start.hyperplane)
    # After an overflow, a margin may be infinite or NaN.
    np.fmin(initial_margins, MAX_FLOAT, out=initial_margins)
    pair = select_initial_pair(problem.signs, np.abs(initial_margins))
    initial_rows = None
    if start is not None and feature_count <= min(MAX_ACTIVE_SET_FEATURES, row_count):
        with context.try_step("dual-active-set"):
            initial_rows = np.sort(find_active_rows(problem, initial_margins, int(pair[0]), context))
            pair = initial_rows[select_initial_pair(problem.signs[initial_rows], initial_margins[initial_rows])]
    if initial_rows is None:
        initial_rows = merge_indices(select_batch(initial_margins, np.inf, 2 * batch_size), pair)

    def solve_subproblem(working_set: Indices) -> ActiveSet:
        return _solve_working_set(problem, working_set, pair, context, use_fallbacks=True)

    def find_violated_rows(active_set: ActiveSet, working_set: Indices) -> Indices | None:
        hyperplane = active_set.hyperplane
        if hyperplane is None or len(working_set) == row_count:
            return None
        ratios = problem.compute_margins(hyperplane) / problem.target_margins
        ratios[working_set] = np.inf
        # The last term covers the rounding error of b.
        threshold = 1 - MARGIN_TOLERANCE + 4 * EPSILON * abs(hyperplane.b) / problem.target_margins.min()
        return select_batch(ratios, threshold, batch_size) if ratios.min() < threshold else None

    with context.try_step("maximum-margin") as step:
        active_set = solve_on_working_set(initial_rows, solve_subproblem, find_violated_rows, context)
        solution = build_solution(problem, active_set)
        if solution.status is not Status.OPTIMAL:
            step.outcome = Outcome.NOT_SEPARATED if active_set.hyperplane is None else Outcome.ILL_CONDITIONED
        return solution
    return Solution.unsolved(problem)


def probe_max_margin(problem: Problem, context: SolveContext) -> Solution | None:
    """Solve on all rows without fallbacks, for wide data that is probably separable. Return None on failure."""
    with context.try_step("maximum-margin-probe") as step:
        pair = select_initial_pair(problem.signs, problem.signs)
        active_set = _solve_working_set(problem, np.arange(len(problem.signs)), pair, context, use_fallbacks=False)
        if active_set.hyperplane is not None:
            return build_solution(problem, active_set)
        step.outcome = Outcome.NOT_SEPARATED
    return None


def probe_separating_hyperplane(problem: Problem, context: SolveContext) -> Hyperplane | None:
    """Return the first separating iterate of the sparse method, scaled to meet the target margins, or None."""
    with context.try_step("separating-probe") as step:
        origin = problem.points.compute_center()
        scales = problem.points.column_scales
        scaled_problem = replace(problem, points=problem.points.rescale_columns(scales, origin))
        active_set = _solve_sparse(scaled_problem, context, stop_when_separated=True)
        if active_set is not None and active_set.hyperplane is not None:
            hyperplane = _unscale_hyperplane(active_set.hyperplane, scales, origin)
            min_ratio = (problem.compute_margins(hyperplane) / problem.target_margins).min()
            if min_ratio > 0:
                return hyperplane.scale_by(float(round_up_to_power_of_two(1 / min_ratio)))
        step.outcome = Outcome.NOT_SEPARATED
    return None


def _unscale_hyperplane(hyperplane: Hyperplane, scales: Vector, origin: Vector) -> Hyperplane:
    """Convert a hyperplane on (x - origin) / scales to one on x."""
    a = hyperplane.a / scales
    return Hyperplane(a, hyperplane.b + float(a @ origin))


def _solve_working_set(
    problem: Problem, working_set: Indices, pair: Indices, context: SolveContext, use_fallbacks: bool
) -> ActiveSet:
    """Solve on `working_set`, which is sorted and contains `pair`.

    The origin moves to the first row of `pair`. That row is near the hyperplane, which minimizes cancellation there.
    """
    subproblem = problem if len(working_set) == len(problem.signs) else problem.take_rows(working_set)
    columns, points = subproblem.points.drop_empty_columns()
    local_pair = np.searchsorted(working_set, pair)
    scales = problem.get_feature_scales()[columns]
    active_set = None
    if points.is_sparse:
        origin = points.compute_center(local_pair[0])
        scaled_problem = replace(subproblem, points=points.rescale_columns(scales, origin))
        active_set = _solve_sparse(scaled_problem, context, stop_when_separated=False)
        if active_set is None and not (use_fallbacks and points.can_densify):
            raise NumericalFailure(Outcome.NOT_SEPARATED)
    if active_set is None:
        origin = points.get_row(local_pair[0])
        values = points.to_array() - origin
        values /= scales
        active_set = _solve_dense(replace(subproblem, points=DensePoints(values)), local_pair, context, use_fallbacks)
    hyperplane = active_set.hyperplane
    if hyperplane is not None:
        hyperplane = _unscale_hyperplane(hyperplane, scales, origin)
        hyperplane = hyperplane.expand_columns(columns, problem.points.feature_count)
    return ActiveSet(working_set[active_set.rows], active_set.weights, hyperplane)


def _solve_sparse(problem: Problem, context: SolveContext, stop_when_separated: bool) -> ActiveSet | None:
    """Run the augmented Lagrangian method. Return None at the limit on matrix products.

    With `stop_when_separated`, return the first iterate that separates the rows, whatever its margin.
    """
    row_count = len(problem.signs)
    constraints = Constraints(problem.points, problem.signs, problem.target_margins, np.ones(row_count), row_count)
    with context.record_step("augmented-lagrangian") as step:
        max_products = MAX_PRODUCTS_TO_SEPARATE
        for iterate in iter_augmented_lagrangian(constraints, context):
            if iterate.margins.min() > 0:
                if iterate.has_converged or stop_when_separated:
                    rows = np.flatnonzero(iterate.multipliers)
                    return ActiveSet(rows, iterate.multipliers[rows], iterate.hyperplane)
                max_products = MAX_PRODUCTS
            if iterate.product_count > max_products:
                break
        step.outcome = Outcome.ITERATION_LIMIT
    return None


def _solve_dense(problem: Problem, pair: Indices, context: SolveContext, use_fallbacks: bool) -> ActiveSet:
    """Solve in the row space if the matrix is wide, else directly. Set coefficients that are rounding error to 0."""
    points = problem.points.to_array()
    if not np.isfinite(points).all():
        raise NumericalFailure(Outcome.OVERFLOW)
    row_count, feature_count = points.shape
    active_set = _solve_in_row_space(problem, pair, context) if feature_count > 2 * row_count else None
    if active_set is None:
        active_set = _solve_by_active_set(problem, pair, context, use_fallbacks)
    if active_set.hyperplane is None:
        return active_set
    a = active_set.hyperplane.a.copy()
    small = np.flatnonzero(np.abs(a) < ZERO_TOLERANCE * np.abs(a).max())
    max_terms = np.abs(a[small] * points[:, small]).max(axis=0)
    a[small[max_terms < ZERO_TOLERANCE * problem.target_margins.min()]] *= 0.0
    return replace(active_set, hyperplane=Hyperplane(a, active_set.hyperplane.b))


def _solve_in_row_space(problem: Problem, pair: Indices, context: SolveContext) -> ActiveSet | None:
    """Solve on m coordinates from the eigendecomposition of X X', since the optimal a is a combination of the m rows.

    X X' squares the condition number, so return None unless the result is optimal for the original problem.
    """
    points = problem.points.to_array()
    gram = points @ points.T
    if not np.isfinite(gram).all():
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    is_nonzero = eigenvalues > GRAM_TOLERANCE * eigenvalues[-1]
    if not is_nonzero.any():
        return None
    singular_values = np.sqrt(eigenvalues[is_nonzero])
    left_vectors = eigenvectors[:, is_nonzero]
    reduced_problem = replace(problem, points=DensePoints(left_vectors * singular_values))
    reduced = _solve_by_active_set(reduced_problem, pair, context, use_fallbacks=False)
    if reduced.hyperplane is None:
        return None
    a = (left_vectors @ (reduced.hyperplane.a / singular_values)) @ points
    active_set = replace(reduced, hyperplane=Hyperplane(a, reduced.hyperplane.b))
    return active_set if _is_optimal(problem, active_set) else None


def _is_optimal(problem: Problem, active_set: ActiveSet) -> bool:
    """Check feasibility and the duality gap.

    The weights u define a point in each class's convex hull. For their difference p, every feasible hyperplane has
    1 / |a| <= |p| / (u @ target_margins). With targets of 1, no margin exceeds half the distance between the points.
    """
    hyperplane = active_set.hyperplane
    if hyperplane is None:
        return False
    u = np.zeros(len(problem.signs))
    u[active_set.rows] = active_set.weights
    u /= np.where(problem.signs > 0, u @ (problem.signs > 0), u @ (problem.signs < 0))
    dual_bound = np.linalg.norm((u * problem.signs) @ problem.points) / (u @ problem.target_margins)
    min_ratio = (problem.compute_margins(hyperplane) / problem.target_margins).min()
    is_feasible = min_ratio >= 1 - 10 * MARGIN_TOLERANCE
    return bool(is_feasible and min_ratio / np.linalg.norm(hyperplane.a) >= (1 - OPTIMALITY_TOLERANCE) * dual_bound)


def _solve_by_active_set(problem: Problem, pair: Indices, context: SolveContext, use_fallbacks: bool) -> ActiveSet:
    """Estimate the support vectors, and run Wolfe's algorithm unless the estimate is already optimal.

    Without `use_fallbacks`, return no hyperplane if the interior point method does not converge.
    """
    row_count, feature_count = problem.points.shape
    initial_rows = pair
    if row_count <= feature_count + 1 and (
        row_count <= MAX_ALL_ACTIVE_ROWS or feature_count <= MAX_ACTIVE_SET_FEATURES
    ):
        # With no more rows than dimensions, most rows are support vectors.
        initial_rows = np.arange(row_count)
    elif min(row_count, feature_count) > MAX_COLD_START_DIMENSION:
        initial_rows, multipliers = estimate_support_vectors(problem, context)
        if multipliers is not None:
            estimate = _certify_estimate(problem, initial_rows, multipliers)
            if estimate is not None:
                return estimate
        elif not use_fallbacks:
            return ActiveSet(initial_rows, np.ones(len(initial_rows)), None)
    with context.record_step("wolfe"):
        active_set = find_nearest_points(FloatArithmetic(problem), initial_rows, pair, context)
        if active_set.hyperplane is None:
            return active_set
        margins = problem.compute_margins(active_set.hyperplane)
        if (margins >= problem.target_margins / 2)[active_set.rows].all():
            return active_set
        # Rounding error has consumed a support vector's margin.
        padded_problem = _pad_outlier_margins(problem, active_set.hyperplane)
        return find_nearest_points(FloatArithmetic(padded_problem), active_set.rows, pair, context)


def _certify_estimate(problem: Problem, support_vectors: Indices, multipliers: Vector) -> ActiveSet | None:
    """Return the hyperplane that `support_vectors` determine, if the interior point `multipliers` show it is optimal.

    In a degenerate problem an independent subset determines the hyperplane, but its own weights can be negative.
    """
    minimizer = compute_affine_minimizer(FloatArithmetic(problem), support_vectors)
    if minimizer is None:
        return None
    rows = np.flatnonzero(multipliers > EPSILON * multipliers.max())
    active_set = ActiveSet(rows, multipliers[rows], minimizer.hyperplane)
    return active_set if _is_optimal(problem, active_set) else None


def _pad_outlier_margins(problem: Problem, hyperplane: Hyperplane) -> Problem:
    """Raise the target margins of rows with huge values, such as 1e30 for "missing", above their rounding errors."""
    norms = np.linalg.norm(problem.points.to_array(), axis=1)
    is_outlier = norms > SENTINEL_THRESHOLD * np.median(norms)
    increases = np.where(is_outlier, OUTLIER_MARGIN_INCREASE * np.linalg.norm(hyperplane.a) * norms, 0.0)
    return replace(problem, target_margins=problem.target_margins + increases)
