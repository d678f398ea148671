"""Reduces a hinge loss to the rows and features that it needs: by presolve, or by column generation."""

from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import find_smallest, round_up_to_power_of_two
from linsep.solver.context import SolveContext
from linsep.solver.generation import solve_on_working_set
from linsep.solver.hinge.collinearity import solve_scaled
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.hinge.heavy_tails import has_heavy_tails, solve_with_rescaling
from linsep.solver.hinge.pivoting import pivot_to_optimum
from linsep.solver.hinge.working_set import DUAL_RESIDUAL_TOLERANCE, solve_from_estimate
from linsep.solver.margin.max_margin import probe_separating_hyperplane
from linsep.solver.presolve import SingletonPresolve
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import StandardForm
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, Solution, Status

# The work on sparse columns is cubic in their number. A round adds this many, or half of those in use if that is more.
SPARSE_BATCH_SIZE = 500
# A sparse column with weight 0 is dropped if its dual constraint has a slack above this fraction of its penalty.
DROP_TOLERANCE = 0.1
# Removing constant columns copies the matrix, which pays if they exceed both this number and this fraction.
MIN_CONSTANT_COLUMNS = 8
MIN_CONSTANT_FRACTION = 0.1
# From this size on, HiGHS takes about as long as the rest of the fit, or longer, to find a hyperplane that presolve has
# already found. It is the only case in which HiGHS is not called.
MIN_SHORTCUT_NONZEROS = 70_000
MIN_SHORTCUT_FEATURES = 1000


def solve_hinge(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Minimize the hinge loss in floating point. Only column generation uses the warm start `start`."""
    points = problem.points
    if points.is_sparse and problem.regularizer.is_unconstrained:
        return _solve_sparse(problem, context)
    if points.feature_count <= len(points) and not (points.is_sparse and problem.regularizer.penalties.any()):
        return _solve_all_columns(problem, context)
    with context.record_step("column-generation"):
        return _ColumnGeneration(problem, context).solve(start)


def _solve_sparse(problem: Problem, context: SolveContext) -> Solution:
    """Presolve, and solve the core: the rows that remain, on the columns that they use."""
    row_count, feature_count = problem.points.shape
    with context.record_step("singleton-presolve"):
        presolve = SingletonPresolve.from_points(problem.points, problem.signs)
        core = problem.take_rows(presolve.core)
        columns = core.points.drop_empty_columns()[0]
    if (core.signs > 0).any() and (core.signs < 0).any():
        if not len(columns):
            # The intercept remains to be found.
            columns = np.zeros(1, dtype=np.intp)
        solution = _solve_core(core.take_columns(columns), context)
    else:
        direct_solution = _solve_fully_presolved(problem, context)
        if direct_solution is not None:
            return direct_solution
        with context.record_step("wide-sparse-shortcut"):
            # The core is empty or has one class, so the intercept alone gives its rows their margins.
            b = -float(max(core.signs * core.target_margins, key=abs, default=0))
            solution = Solution.with_zero_objective(Hyperplane(np.zeros(len(columns)), b), len(core.signs))
    core_hyperplane = solution.hyperplane.expand_columns(columns, feature_count)
    hyperplane = presolve.postsolve_hyperplane(core_hyperplane, problem.points, problem.signs, problem.target_margins)
    return replace(solution.expand_rows(presolve.core, row_count), hyperplane=hyperplane, is_unique=False)


def _solve_core(core: Problem, context: SolveContext) -> Solution:
    """Solve the rows that presolve left, from a separating hyperplane if the probe finds one.

    A wide core is usually separable, and then the augmented Lagrangian method gives an estimate with no Hessian.
    """
    if core.is_wide and not len(core.conflicting_rows):
        hyperplane = probe_separating_hyperplane(core, context)
        solution = None if hyperplane is None else _solve_separable(core, hyperplane, context)
        if solution is not None:
            return solution
    return _solve_all_columns(core, context)


def _solve_fully_presolved(problem: Problem, context: SolveContext) -> Solution | None:
    """Solve in HiGHS a problem that presolve has shown to be separable. Return None to use postsolve alone."""
    if problem.points.stored_count < MIN_SHORTCUT_NONZEROS:
        columns = problem.points.drop_empty_columns()[0]
        solution = _solve_separable(problem.take_columns(columns), None, context) if len(columns) else None
        return None if solution is None else solution.expand_columns(columns, problem.points.feature_count)
    if problem.points.feature_count < MIN_SHORTCUT_FEATURES:
        solution = _solve_all_columns(problem, context)
        return solution if solution.objective == 0 else None
    return None


def _solve_separable(problem: Problem, start: Hyperplane | None, context: SolveContext) -> Solution | None:
    """Solve in HiGHS from the separating hyperplane `start`, or whole. Return None unless the objective is 0."""
    form = StandardForm(problem, RobustScaler.fit(problem.points))
    estimate = None
    if start is not None:
        w = form.scale_hyperplane(start)
        estimate = Estimate(w, form.compute_slacks(w), np.zeros(len(form)))
    result = solve_from_estimate(form, estimate, context)
    if result.objective != 0:
        return None
    return Solution.with_zero_objective(form.unscale_hyperplane(result.w), form.training_count)


def _solve_all_columns(problem: Problem, context: SolveContext) -> Solution:
    """Choose a scaling and solve, without the constant columns if there are many: the intercept replaces them."""
    scaler = RobustScaler.fit(problem.points)
    bounds = problem.regularizer
    feature_count = problem.points.feature_count
    needed_columns = np.flatnonzero((bounds.lower > 0) | (bounds.upper < 0) | scaler.is_varying)
    if 0 < len(needed_columns) < feature_count - max(MIN_CONSTANT_COLUMNS, MIN_CONSTANT_FRACTION * feature_count):
        solution = _solve_all_columns(problem.take_columns(needed_columns), context)
        return solution.expand_columns(needed_columns, feature_count)
    form = StandardForm(problem, scaler)
    if has_heavy_tails(form):
        solution = solve_with_rescaling(problem, scaler, context)
    else:
        solution = solve_scaled(problem, form, context)
    return solution if solution.status is Status.OPTIMAL else pivot_to_optimum(problem, solution, context)


class _ColumnGeneration:
    """Solves on a subset of the features, and adds those whose dual constraint is violated, until none is.

    For the multipliers u and c_k = sum_i u_i s_i x_ik, the constraint of a feature with no bounds is
    |c_k| <= penalty_k. It is evaluated on centered columns that are scaled into [-1, 1].
    """

    def __init__(self, problem: Problem, context: SolveContext) -> None:
        self._problem = problem
        self._context = context
        origin = problem.points.compute_center()
        minima, maxima = problem.points.compute_ranges()
        # Halved, so that the differences cannot overflow.
        half_scales = round_up_to_power_of_two(np.maximum(maxima / 2 - origin / 2, origin / 2 - minima / 2))
        self._scaled_points = problem.points.rescale_columns(2 * half_scales, origin)
        self._scaled_bounds = replace(problem.regularizer, penalties=problem.regularizer.penalties / 2 / half_scales)
        self._is_sparse = self._scaled_points.is_sparse
        self._is_dropped = np.zeros(problem.points.feature_count, dtype=bool)
        """The working set only grows, so this marks the sparse columns in it that the restricted problem omits."""
        self._previous_objective = np.inf
        self._has_all_columns = False

    def solve(self, start: Solution | None) -> Solution:
        """Begin with the features that `start` uses, and those whose bounds exclude 0."""
        bounds = self._problem.regularizer
        is_initial = (bounds.lower > 0) | (bounds.upper < 0)
        if start is not None:
            is_initial |= start.hyperplane.a != 0
        columns = np.flatnonzero(is_initial)
        if not len(columns):
            columns = np.sort(self._select_most_violated(self._compute_violations(self._problem.costs), 0))
        return solve_on_working_set(columns, self._solve_restricted, self._price_columns, self._context)

    def _compute_violations(self, duals: Vector) -> Vector:
        """Return the negated reduced cost of each feature, shape (features,), given one dual for each row."""
        return self._scaled_bounds.compute_descent_rates((duals * self._problem.signs) @ self._scaled_points)

    def _select_most_violated(self, violations: Vector, active_count: int) -> Indices:
        row_count = len(self._problem.signs)
        batch_size = max(SPARSE_BATCH_SIZE, active_count // 2) if self._is_sparse else row_count // 2 + 1
        return find_smallest(-violations, batch_size)

    def _solve_restricted(self, columns: Indices) -> Solution:
        problem = self._problem
        columns = columns[~self._is_dropped[columns]]
        # Once a Hessian has more entries than the sparse matrix, HiGHS solves the whole program faster.
        if self._is_sparse and len(columns) ** 2 > max(self._scaled_points.stored_count, SPARSE_BATCH_SIZE**2):
            self._has_all_columns = True
            return _solve_all_columns(problem, self._context)
        solution = _solve_all_columns(problem.take_columns(columns), self._context)
        return replace(solution.expand_columns(columns, problem.points.feature_count), is_unique=False)

    def _price_columns(self, solution: Solution, columns: Indices) -> Indices | None:
        """Return the columns to add, or None to stop."""
        if self._has_all_columns or solution.status is Status.NOT_CONVERGED or solution.objective == 0:
            return None
        active_columns = columns[~self._is_dropped[columns]]
        violations = self._compute_violations(solution.duals)
        tolerance = DUAL_RESIDUAL_TOLERANCE / 10 * solution.duals.sum()
        allowed_slacks = DROP_TOLERANCE * self._scaled_bounds.penalties if self._is_sparse else 0.0
        # Sparse columns whose constraint is nearly violated may also enter, and are not dropped.
        is_candidate = violations > tolerance - allowed_slacks
        violations[active_columns] = -np.inf
        if not violations.max() > tolerance:
            return None
        # Columns are dropped only while the objective decreases, which rules out cycling.
        if self._is_sparse and solution.objective < (1 - DUALITY_GAP_TOLERANCE) * self._previous_objective:
            has_zero_weight = solution.hyperplane.a[active_columns] == 0
            self._is_dropped[active_columns] = ~is_candidate[active_columns] & has_zero_weight
        self._previous_objective = solution.objective
        best_columns = self._select_most_violated(violations, len(active_columns))
        entering_columns: Indices = best_columns[is_candidate[best_columns] & (violations[best_columns] > -np.inf)]
        self._is_dropped[entering_columns] = False
        return entering_columns
