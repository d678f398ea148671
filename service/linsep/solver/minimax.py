"""Linear programs with few variables and one constraint for each row, solved in HiGHS by constraint generation."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import find_smallest, round_up_to_power_of_two
from linsep.numerics.matrices import AnyMatrix, compute_column_max_abs, scale_columns, stack_columns
from linsep.solver import highs
from linsep.solver.context import SolveContext
from linsep.solver.generation import solve_on_working_set
from linsep.solver.hinge.columns import solve_hinge
from linsep.solver.margin.max_margin import probe_max_margin
from linsep.solver.problem import Hyperplane, Loss, Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import StandardForm
from linsep.solver.solution import Solution, Status

# Each round adds one constraint for each variable to the working set, and this many more.
EXTRA_CONSTRAINTS = 100


def solve_minimax(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Minimize t  subject to  g_i + t >= target_margins_i  and  t >= 0.  This is the `artificial` method.

    Its optimum is 0 exactly when that of the hinge loss is, and then the two have the same solutions.
    """
    row_count, feature_count = problem.points.shape

    @cache
    def solve_as_hinge() -> Solution:
        return solve_hinge(replace(problem, loss=Loss.HINGE), context, start)

    # On sparse or wide data, the hinge solver finds a separating hyperplane much faster.
    if (problem.points.is_sparse or problem.is_likely_separable) and solve_as_hinge().objective == 0:
        return solve_as_hinge()
    solution = Solution.unsolved(problem)
    with context.try_step("highs-minimax"):
        samples = [_sample_evenly(rows, feature_count + EXTRA_CONSTRAINTS) for rows in _split_by_class(problem)]
        hyperplane, lower_bound, duals = _minimize_max_violation(
            problem,
            targets=problem.target_margins,
            min_t=0.0,
            unit=float(problem.target_margins.mean()),
            initial_rows=np.concatenate(samples),
            context=context,
        )
        # The least fraction of its target margin that any row reaches. If it is positive, scaling gives objective 0.
        min_ratio = (problem.compute_margins(hyperplane) / problem.target_margins).min()
        if problem.regularizer.is_unconstrained and min_ratio > 0:
            scaled = hyperplane.scale_by(float(round_up_to_power_of_two(1 / min_ratio)))
            return Solution.with_zero_objective(scaled, row_count)
        objective = problem.compute_objective(hyperplane)
        solution = Solution(Status.from_duality_gap(objective, lower_bound), hyperplane, objective, lower_bound, duals)
    # HiGHS misses a margin below its tolerances. The hinge solver detects much smaller ones.
    return solve_as_hinge() if solve_as_hinge().objective == 0 else solution


def solve_gap(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Minimize 2t  subject to  g_i + t >= 0  and the bounds on a.  This is the `gap` method.

    At the optimum, both classes have the least margin -t, so 2t is the loss `GAP`.
    A separating hyperplane is found first. It gives the scale of the optimum, and the initial working set.
    """
    row_count, feature_count = problem.points.shape
    start = start or _solve_unregularized(problem, context)
    g = problem.compute_margins(start.hyperplane)
    if not g.min() > 0:
        # No hyperplane separates the classes, so none has a negative objective, and a = 0 is optimal.
        return Solution(start.status, Hyperplane.zero(feature_count), 0.0, 0.0, start.duals)
    max_weights = np.maximum(-problem.regularizer.lower, problem.regularizer.upper)
    start_norm = float(np.abs(start.hyperplane.a / max_weights).max())
    # The candidates for a. This one, scaled to reach the bounds, is the fallback if HiGHS fails.
    normals = [start.hyperplane.a / start_norm]
    lower_bound = -np.inf
    duals = np.zeros(row_count)
    with context.try_step("highs-gap"):
        rows_per_class = feature_count + EXTRA_CONSTRAINTS // 2
        nearest_rows = [rows[find_smallest(g[rows], rows_per_class)] for rows in _split_by_class(problem)]
        hyperplane, t, row_duals = _minimize_max_violation(
            problem,
            targets=np.zeros(row_count),
            min_t=-np.inf,
            unit=float(g.min() / start_norm),
            initial_rows=np.concatenate(nearest_rows),
            context=context,
        )
        normals.insert(0, hyperplane.a)
        lower_bound = 2 * t
        duals = 2 * row_duals
    hyperplane = min((_center_between_classes(problem, a) for a in normals), key=problem.compute_objective)
    objective = problem.compute_objective(hyperplane)
    return Solution(Status.from_duality_gap(objective, lower_bound), hyperplane, objective, lower_bound, duals)


def minimize_one_norm(constraints: Matrix, transform: Matrix, context: SolveContext) -> Vector:
    """Return the y that minimizes the 1-norm of `transform @ y`, subject to `constraints @ y >= 1`.

    `constraints` has shape (rows, len(y)), and `transform` (terms, len(y)). This is the step `least-one-norm`.
    """
    transform = transform[(transform != 0).any(axis=1)]
    transform = transform / np.abs(transform).max()
    term_count, dimension = transform.shape
    # The variables are y, then the positive part of transform @ y, then its negative part.
    program = highs.LinearProgram(
        costs=np.append(np.zeros(dimension), np.ones(2 * term_count)),
        lower=np.append(np.full(dimension, -np.inf), np.zeros(2 * term_count)),
        upper=np.full(dimension + 2 * term_count, np.inf),
        columns=np.vstack([transform.T, -np.eye(term_count), np.eye(term_count)]),
        row_lower=np.zeros(term_count),
        row_upper=np.zeros(term_count),
    )
    x, _ = _solve_with_lazy_constraints(
        program,
        build_constraints=lambda rows: constraints[rows].T,
        compute_activities=lambda x: constraints @ x[:dimension],
        right_sides=np.ones(len(constraints)),
        initial_rows=_sample_evenly(np.arange(len(constraints)), 4 * dimension + 2 * EXTRA_CONSTRAINTS),
        context=context,
    )
    return x[:dimension]


def _solve_unregularized(problem: Problem, context: SolveContext) -> Solution:
    """Return a solution whose hyperplane separates the classes, if they are separable."""
    hinge = replace(problem.drop_regularizer(), loss=Loss.HINGE)
    max_margin = probe_max_margin(hinge, context) if problem.is_likely_separable else None
    return max_margin or solve_hinge(hinge, context, None)


def _split_by_class(problem: Problem) -> tuple[Indices, Indices]:
    """Return the positive rows and the negative rows."""
    return np.flatnonzero(problem.signs > 0), np.flatnonzero(problem.signs < 0)


def _sample_evenly(rows: Indices, max_count: int) -> Indices:
    return rows[:: 1 + len(rows) // max_count]


def _center_between_classes(problem: Problem, a: Vector) -> Hyperplane:
    """Return the hyperplane with normal `a` that is equidistant from the two classes."""
    scores = problem.points @ a
    positive_rows, negative_rows = _split_by_class(problem)
    # Adding 0.0 turns -0.0 into 0.0.
    return Hyperplane(a + 0.0, float(scores[positive_rows].min() / 2 + scores[negative_rows].max() / 2))


def _minimize_max_violation(
    problem: Problem, targets: Vector, min_t: float, unit: float, initial_rows: Indices, context: SolveContext
) -> tuple[Hyperplane, float, Vector]:
    """Minimize t  subject to  g_i + t >= targets_i  and  t >= min_t.  Return the hyperplane, t and the row duals.

    HiGHS gets g and t divided by `unit`, so that its absolute tolerances are relative to `unit`.
    """
    bounds = problem.regularizer
    scaler = RobustScaler.fit(problem.points)
    form = StandardForm(problem.drop_regularizer(), scaler)
    # The variables are the scaled weights, the scaled intercept, and t.
    program = highs.LinearProgram(
        costs=np.append(np.zeros(form.dimension), 1),
        lower=np.append(bounds.lower * scaler.scale / unit, [-np.inf, min_t / unit]),
        upper=np.append(bounds.upper * scaler.scale / unit, [np.inf, np.inf]),
        columns=np.empty((form.dimension + 1, 0)),
        row_lower=np.empty(0),
        row_upper=np.empty(0),
    )
    x, duals = _solve_with_lazy_constraints(
        program,
        build_constraints=lambda rows: stack_columns(form.build_block(rows).G.T, np.ones((len(rows), 1))).T,
        compute_activities=lambda x: form.compute_margins(x[:-1]) + x[-1],
        right_sides=targets / unit,
        initial_rows=np.sort(initial_rows),
        context=context,
    )
    a, b = form.unscale_hyperplane(x[:-1] * unit)
    return Hyperplane(np.clip(a, bounds.lower, bounds.upper), b), float(x[-1] * unit), duals


def _solve_with_lazy_constraints(
    program: highs.LinearProgram,
    build_constraints: Callable[[Indices], AnyMatrix],
    compute_activities: Callable[[Vector], Vector],
    right_sides: Vector,
    initial_rows: Indices,
    context: SolveContext,
) -> tuple[Vector, Vector]:
    """Solve `program` with the extra constraints  C x >= right_sides.  Return x and the duals of those constraints.

    Only a working set of the rows of C is passed to HiGHS. `compute_activities(x)` returns C x, and
    `build_constraints(rows)` returns C[rows] transposed. It may omit trailing variables whose coefficients are 0.
    """
    variable_count = len(program.costs)

    def solve_restricted(rows: Indices) -> tuple[Vector, Vector]:
        G = build_constraints(rows)
        row_scales = round_up_to_power_of_two(compute_column_max_abs(G))
        padding = np.zeros((len(rows), variable_count - G.shape[0]))
        constraints = stack_columns(scale_columns(G, 1 / row_scales).T, padding).T
        restricted = replace(
            program,
            columns=stack_columns(program.columns, constraints),
            row_lower=np.append(program.row_lower, right_sides[rows] / row_scales),
            row_upper=np.append(program.row_upper, np.full(len(rows), np.inf)),
        )
        vertex = highs.solve_lp(restricted, context.deadline)
        duals = np.zeros(len(right_sides))
        duals[rows] = np.maximum(vertex.duals[len(program.row_lower) :], 0) / row_scales
        return vertex.x, duals

    def find_violated_rows(result: tuple[Vector, Vector], rows: Indices) -> Indices | None:
        x, _ = result
        surplus = compute_activities(x) - right_sides
        surplus[rows] = np.inf
        if surplus.min() < -highs.FEASIBILITY_TOLERANCE:
            return find_smallest(surplus, variable_count + EXTRA_CONSTRAINTS)
        return None

    return solve_on_working_set(initial_rows, solve_restricted, find_violated_rows, context)
