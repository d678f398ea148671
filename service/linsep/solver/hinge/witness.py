"""Finds candidates for a witness of inseparability among the support vectors of a hinge loss.

A witness is a set of rows whose two classes have intersecting convex hulls: the support of a solution of

    sum_i u_i G_i = 0,   sum_i u_i = 1,   u >= 0.

A basic solution has at most features + 2 rows (Caratheodory's theorem). The notation is that of
`scaling/standard_form.py`. Candidates are computed in floating point, and `linsep.proof` checks them.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.caratheodory import reduce_support
from linsep.numerics.floats import find_smallest, round_up_to_power_of_two
from linsep.numerics.matrices import AnyMatrix, stack_columns, to_dense
from linsep.numerics.polyhedra import find_infeasible_subsystem
from linsep.numerics.residuals import compute_exact_residuals, whiten_equations
from linsep.numerics.spans import find_independent_columns, find_near_null_directions
from linsep.solver import highs
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.hinge.pivoting import can_pivot, fit_range_scaler, run_dual_simplex
from linsep.solver.newton import compute_hessian, solve_newton_system
from linsep.solver.problem import Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import Block, StandardForm
from linsep.solver.solution import Solution

# The size of the first sample. The convex hull of 2d symmetric random points in d dimensions contains the origin with
# probability 1/2 (Wendel 1962), and that probability rises quickly with more points.
SAMPLE_ROWS_PER_FEATURE = 2.6
EXTRA_SAMPLE_ROWS = 16
# After an infeasible sample, the next is this many times as large.
SAMPLE_GROWTH_FACTOR = 3
# The search among frequent categories ranks at most this many rows. It needs this many for each remaining feature, and
# is skipped unless at most this fraction of the features remain.
MAX_RANKED_ROWS = 4000
FREQUENT_ROWS_PER_FEATURE = 6
MAX_FREQUENT_FRACTION = 0.6
# A multiplier or a residual below this fraction of the sum of the multipliers is rounding error.
RESIDUAL_TOLERANCE = 1e-13
# From this dimension on, Newton's method and Caratheodory reduction find a basis faster than the simplex method.
MIN_CARATHEODORY_DIMENSION = 60
# Newton's method converges in about five steps.
MAX_NEWTON_STEPS = 25
# A multiplier that falls below this fraction of its initial value is set to 0.
MIN_MULTIPLIER_RATIO = 1e-6
# A smaller singular value is an exact linear dependence.
RANK_TOLERANCE = 1e-13
# The upper bound on a multiplier, relative to that of the row whose multiplier was the largest.
MAX_MULTIPLIER_RATIO = 1e9


def iter_witness_candidates(
    problem: Problem, solution: Solution, context: SolveContext, exhaustive: bool = True
) -> Iterator[Indices]:
    """Yield sets of rows that may be witnesses, cheapest first.

    Unless `exhaustive` is set, only two small samples are tried. That suits a regularized `solution`, whose support
    vectors may be separable.
    """
    problem = problem.drop_regularizer()
    duals = solution.duals
    support_vectors = np.flatnonzero(duals > 0)
    if not len(support_vectors):
        return
    yield from _search_frequent_categories(problem, duals, support_vectors, context)
    if problem.points.is_sparse:
        used_columns, _ = problem.points.take_rows(support_vectors).drop_empty_columns()
        if len(used_columns):
            problem = problem.take_columns(used_columns)
    if not exhaustive:
        max_size = SAMPLE_GROWTH_FACTOR * _compute_sample_size(problem)
        yield from _search_samples(problem, duals, support_vectors, context, max_size)
        return
    for search in (_search_without_sentinels, _search_samples, _search_central_rows, _search_by_pivoting):
        yield from search(problem, duals, support_vectors, context)


def _compute_sample_size(problem: Problem) -> int:
    return int(SAMPLE_ROWS_PER_FEATURE * problem.points.feature_count) + EXTRA_SAMPLE_ROWS


def _search_frequent_categories(
    problem: Problem, duals: Vector, rows: Indices, context: SolveContext
) -> Iterator[Indices]:
    """Search the rows whose sparse columns are all among the most frequent. They span far fewer dimensions."""
    if problem.points.feature_count < MIN_CARATHEODORY_DIMENSION:
        return
    _, dense_columns, matrix = problem.points.blocks
    if matrix is None:
        return
    rows = rows[:: 1 + len(rows) // MAX_RANKED_ROWS]
    matrix = matrix[rows]
    columns = np.argsort(-np.bincount(matrix.indices, minlength=matrix.shape[1]), kind="stable")
    ranks = np.empty(len(columns), dtype=np.intp)
    ranks[columns] = np.arange(1, len(columns) + 1)
    # For each row, the number of the most frequent columns that it needs.
    column_counts = np.zeros(len(rows), dtype=np.intp)
    np.maximum.at(column_counts, np.repeat(np.arange(len(rows)), np.diff(matrix.indptr)), ranks[matrix.indices])
    row_counts = np.bincount(column_counts).cumsum()
    dimensions = len(dense_columns) + np.arange(len(row_counts))
    is_enough = (row_counts >= FREQUENT_ROWS_PER_FEATURE * dimensions + EXTRA_SAMPLE_ROWS) & (dimensions > 0)
    column_count = int(is_enough.argmax())
    if not is_enough.any() or dimensions[column_count] > MAX_FREQUENT_FRACTION * problem.points.feature_count:
        return
    rows = rows[column_counts <= column_count]
    rows = rows[:: 1 + len(rows) // (4 * FREQUENT_ROWS_PER_FEATURE * dimensions[column_count])]
    reduced = problem.take_rows(rows).take_columns(np.sort(np.append(dense_columns, columns[:column_count])))
    # Only the cheapest method is tried, since the following searches have all the others.
    support = None
    with context.try_step("witness-basis"):
        support = next(_iter_methods(reduced, None, context))()
    if support is not None:
        yield rows[support]


def _search_without_sentinels(
    problem: Problem, duals: Vector, rows: Indices, context: SolveContext
) -> Iterator[Indices]:
    """If sentinels are frequent, search the rows with none. A sentinel absorbs the other values in any sum."""
    sample = problem.points.take_rows(rows[:: 1 + len(rows) // (SAMPLE_GROWTH_FACTOR * _compute_sample_size(problem))])
    sentinel_columns, _ = RobustScaler.fit(sample).find_sentinels(sample)
    if len(sentinel_columns):
        _, is_sentinel = RobustScaler.fit(problem.points).find_sentinels(problem.points.take_rows(rows))
        yield from _search_samples(problem, duals, rows[~is_sentinel.any(axis=1)], context)


def _search_central_rows(problem: Problem, duals: Vector, rows: Indices, context: SolveContext) -> Iterator[Indices]:
    """Search the rows nearest to the median. On a smooth manifold, outlying rows add ill-conditioned directions."""
    size = 2 * _compute_sample_size(problem)
    if len(rows) > size:
        scaler = RobustScaler.fit(problem.points)
        deviations = problem.points.take_rows(rows).rescale_columns(scaler.scale, scaler.center).to_absolute()
        distances = deviations @ np.ones(len(scaler.scale))
        yield from _search_samples(problem, duals, rows[find_smallest(distances, size)], context)


def _search_by_pivoting(problem: Problem, duals: Vector, rows: Indices, context: SolveContext) -> Iterator[Indices]:
    """Use the simplex method of `pivoting`. Heavy-tailed data needs multipliers below the tolerances of HiGHS."""
    rows = rows[np.argsort(-duals[rows], kind="stable")]
    subproblem = problem.take_rows(rows)
    if not can_pivot(subproblem):
        return
    support = None
    with context.try_step("witness-by-pivoting"):
        G = to_dense(StandardForm(subproblem, fit_range_scaler(subproblem.points)).training_block.G)
        # Fix u_0 = 1, and minimize the sum of the other multipliers subject to G u = 0.
        is_first = np.arange(len(rows)) == 0
        block = Block(
            G,
            target=np.where(is_first, 0.0, -1.0),
            lower=np.where(is_first, 1.0, 0.0),
            upper=np.where(is_first, 1.0, MAX_MULTIPLIER_RATIO),
        )
        _, u, _ = run_dual_simplex(block, np.zeros(len(G)), context)
        support = np.flatnonzero(u)
    if support is not None:
        yield np.sort(rows[support])


def _search_samples(
    problem: Problem, duals: Vector, rows: Indices, context: SolveContext, max_size: float = np.inf
) -> Iterator[Indices]:
    """Yield the candidates of growing random samples of `rows`, until one sample is feasible for every method."""
    # The smallest keys are a sample in proportion to the multipliers, so its expected sum of G_i is about 0.
    keys = np.random.default_rng(0).exponential(size=len(rows)) / duals[rows]
    size = _compute_sample_size(problem)
    while len(rows) and size <= max_size:
        sample = np.sort(rows[find_smallest(keys, size)])
        has_all_rows = size >= len(rows)
        is_feasible = True
        for find_basis in _iter_methods(problem.take_rows(sample), duals[sample] if has_all_rows else None, context):
            support = None
            with context.try_step("witness-basis"):
                support = find_basis()
            if support is None:
                is_feasible = False
                break
            yield sample[support]
        if is_feasible or has_all_rows:
            return
        size *= SAMPLE_GROWTH_FACTOR


def _iter_methods(problem: Problem, duals: Vector | None, context: SolveContext) -> Iterator[Callable[[], Indices]]:
    """Yield functions that return the support of a basic solution, or raise NumericalFailure. The cheapest is first.

    `duals` is an approximate solution, if one is known.
    """
    scaler = RobustScaler.fit(problem.points)
    block = StandardForm(problem, scaler).training_block
    if not problem.points.can_densify:
        yield partial(_find_basis_by_simplex, block.build_equilibrated_matrix(), context)
        return
    G = to_dense(block.build_equilibrated_matrix())
    row_scales = block.compute_row_scales()
    dimension, row_count = G.shape
    is_large = MIN_CARATHEODORY_DIMENSION <= dimension < row_count
    if not is_large:
        yield partial(_find_basis_by_active_set, G, context)
        yield partial(_find_basis_by_simplex, G, context)
    directions, singular_values = find_near_null_directions(G)
    if is_large:
        independent = _drop_dependent_equations(G, directions, singular_values)
        initial_u = np.ones(row_count) if duals is None else duals * row_scales
        yield partial(_find_basis_by_caratheodory, independent, initial_u, context)
    if directions.size:
        # In exact arithmetic, the rounding error of a derived column is one more dimension in which the hulls must
        # intersect. So each nearly dependent equation is replaced by its exact residual.
        replaced = find_independent_columns(directions.T)
        values = problem.points.to_array()
        residuals = compute_exact_residuals(values, scaler.center, scaler.scale, directions[:, : len(replaced)])
        residuals *= problem.signs / row_scales
        G[replaced] = residuals / round_up_to_power_of_two(np.abs(residuals).max(axis=1))[:, None]
        if dimension < row_count:
            G = whiten_equations(G)
        if is_large:
            yield partial(_find_basis_by_caratheodory, G, np.ones(row_count), context)
    if is_large or directions.size:
        yield partial(_find_basis_by_simplex, G, context)


def _find_basis_by_active_set(G: Matrix, context: SolveContext) -> Indices:
    """Return the rows with which the dual active set method shows that  w G >= 1  is infeasible."""
    subsystem = find_infeasible_subsystem(G.T, context.count_iteration)
    if subsystem is None:
        # The tolerances of the simplex method decide.
        return _find_basis_by_simplex(G, context)
    rows, u = subsystem
    return np.sort(rows[u > RESIDUAL_TOLERANCE * u.sum()])


def _find_basis_by_simplex(G: AnyMatrix, context: SolveContext) -> Indices:
    """Solve  G u = 0,  sum u = 1,  u >= 0  in HiGHS, and return the support of u."""
    dimension, row_count = G.shape
    right_sides = np.append(np.zeros(dimension), 1)
    program = highs.LinearProgram(
        costs=np.zeros(row_count),
        lower=np.zeros(row_count),
        upper=np.ones(row_count),
        columns=stack_columns(G.T, np.ones((row_count, 1))),
        row_lower=right_sides,
        row_upper=right_sides,
    )
    return np.flatnonzero(highs.solve_lp(program, context.deadline).x > RESIDUAL_TOLERANCE)


def _find_basis_by_caratheodory(G: Matrix, initial_u: Vector, context: SolveContext) -> Indices:
    """Find any solution of  G u = 0,  u >= 0,  and reduce its support to a basis.

    The result is nondegenerate in general, so no multiplier is so small that the proof needs rational arithmetic.
    """
    support, u = _find_nonnegative_null_vector(G, initial_u, context)
    if len(support) < G.shape[1]:
        G = _drop_dependent_equations(G[:, support], *find_near_null_directions(G[:, support]))
    return support[reduce_support(G, u, context.count_iteration)]


def _drop_dependent_equations(G: Matrix, directions: Matrix, singular_values: Vector) -> Matrix:
    """Remove one row of `G` for each of its left singular vectors `directions` whose singular value is 0."""
    return np.delete(G, find_independent_columns(directions[:, singular_values < RANK_TOLERANCE].T), axis=0)


def _find_nonnegative_null_vector(G: Matrix, initial_u: Vector, context: SolveContext) -> tuple[Indices, Vector]:
    """Return the support of a solution of  G u = 0,  u >= 0,  and its positive entries.

    Newton's method minimizes the squared hinge loss  sum_i initial_u_i max(0, t_i)^2  with t = 1 - w G. Its gradient is
    a multiple of G u with u_i = initial_u_i max(0, t_i), so u solves the system at the minimum, unless it is 0.
    """
    t = np.ones(len(initial_u))
    for _ in range(MAX_NEWTON_STEPS):
        context.count_iteration()
        u = np.where(t > MIN_MULTIPLIER_RATIO, initial_u * t, 0)
        if not u.any():
            raise NumericalFailure(Outcome.INFEASIBLE)
        residual = G @ u
        tolerance = RESIDUAL_TOLERANCE * u.sum()
        if np.abs(residual).max() < tolerance:
            return np.flatnonzero(u), u[u > 0]
        hessian = compute_hessian(G[:, u > 0], initial_u[u > 0], np.full(len(G), tolerance))
        t -= solve_newton_system(hessian, residual) @ G
    raise NumericalFailure(Outcome.ITERATION_LIMIT)
