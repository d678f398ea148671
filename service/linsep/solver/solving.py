"""The entry points: dispatch on the loss, break ties among optima, and confirm an optimum in rational arithmetic."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from linsep.errors import TimeLimit
from linsep.numerics.rationals import scale_to_integers
from linsep.solver.context import SolveContext
from linsep.solver.exact.simplex import solve_hinge_exactly
from linsep.solver.exact.wolfe import solve_max_margin_exactly
from linsep.solver.hinge.columns import solve_hinge
from linsep.solver.hinge.least_norm import find_least_norm
from linsep.solver.logistic.sentinels import solve_logistic_with_sentinels
from linsep.solver.margin.max_margin import solve_max_margin
from linsep.solver.minimax import solve_gap, solve_minimax
from linsep.solver.problem import Hyperplane, Loss, Problem
from linsep.solver.solution import Solution, Status

# The rational simplex method takes about a second at this value of rows * features^2.
MAX_CONFIRMATION_WORK = 1_500_000
# It takes this many times as long on values that have all 17 digits.
FULL_PRECISION_WORK_FACTOR = 8
# It gets this fraction of the remaining time, if there is a hyperplane to fall back on.
CONFIRMATION_TIME_FRACTION = 0.5

_FLOATING_POINT_METHODS = {
    Loss.HINGE: solve_hinge,
    Loss.MINIMAX: solve_minimax,
    Loss.GAP: solve_gap,
    Loss.NORM: solve_max_margin,
    Loss.LOGISTIC: solve_logistic_with_sentinels,
}
_RATIONAL_METHODS = {Loss.HINGE: solve_hinge_exactly, Loss.NORM: solve_max_margin_exactly}


def solve(
    problem: Problem, context: SolveContext, start: Solution | None = None, *, in_fractions: bool = False
) -> Solution:
    """Solve `problem`, in rational arithmetic if `in_fractions` is set.

    `start` is a warm start: a solution of a related problem on the same points. It affects only the running time.
    """
    # Only the logistic solver can fix the intercept itself.
    if not problem.intercept and problem.loss is not Loss.LOGISTIC:
        if start is not None:
            start = start.add_origin_row(problem)
        return solve(problem.with_origin_row, context, start, in_fractions=in_fractions).remove_origin_row(problem)
    with context.record_trace() as trace:
        with context.record_step("deduplicate-rows"):
            deduplicated, kept_rows = problem.deduplicated or (problem, None)
        if kept_rows is not None and start is not None:
            start = start.take_rows(kept_rows)
        if in_fractions:
            solution = _RATIONAL_METHODS[problem.loss](deduplicated, context, start)
        else:
            solution = _FLOATING_POINT_METHODS[problem.loss](deduplicated, context, start)
        # `solution` is already optimal, so it is kept if tie-breaking times out.
        with suppress(TimeLimit):
            if not in_fractions and _needs_max_margin(deduplicated, solution):
                solution = _maximize_margin(deduplicated, solution, context)
            elif _needs_least_norm(deduplicated, solution):
                solution = find_least_norm(deduplicated, solution, context)
    if kept_rows is not None:
        solution = solution.expand_rows(kept_rows, len(problem.signs))
    return replace(solution, trace=trace.get_steps())


def _needs_max_margin(problem: Problem, solution: Solution) -> bool:
    """Return whether every separating hyperplane, once scaled, is optimal, and the tie is to be broken."""
    if problem.scale is None or problem.loss in (Loss.NORM, Loss.LOGISTIC):
        return False
    return problem.regularizer.is_unconstrained and solution.objective == 0


def _maximize_margin(problem: Problem, solution: Solution, context: SolveContext) -> Solution:
    """Return the solution with the maximum-margin hyperplane, or `solution` if that cannot be computed."""
    if np.ptp(problem.signs) == 0:
        # A cross-validation fold can lack a class. The least norm is then 0, and the intercept gives the margins.
        b = -float(problem.signs[0] * problem.target_margins.max())
        row_count, feature_count = problem.points.shape
        return Solution.with_zero_objective(Hyperplane(np.zeros(feature_count), b), row_count, np.zeros(row_count))
    max_margin = solve_max_margin(problem, context, solution)
    if max_margin.status is not Status.OPTIMAL:
        return solution
    return Solution.with_zero_objective(max_margin.hyperplane, len(problem.signs), support=max_margin.duals)


def _needs_least_norm(problem: Problem, solution: Solution) -> bool:
    """Return whether a hinge loss may have other optima, in the cases that `_needs_max_margin` does not cover."""
    if problem.loss is not Loss.HINGE or problem.scale is None or solution.status is Status.NOT_CONVERGED:
        return False
    return not solution.is_unique and (solution.objective > 0 or not problem.regularizer.is_unconstrained)


def confirm_optimum(problem: Problem, context: SolveContext, solution: Solution) -> Solution:
    """Solve a hinge loss again in rational arithmetic, if `solution` did not converge or is cheap to confirm.

    On a timeout, return `solution`, unless it is no better than the zero hyperplane: then raise TimeLimit.
    """
    if problem.loss is not Loss.HINGE or solution.support is not None or not problem.points.can_densify:
        return solution
    has_converged = solution.status is not Status.NOT_CONVERGED
    if not has_converged or _should_confirm(problem, solution):
        objective_at_zero = problem.costs @ problem.target_margins
        has_fallback = has_converged or problem.compute_objective(solution.hyperplane) < objective_at_zero
        time_fraction = CONFIRMATION_TIME_FRACTION if has_fallback else 1
        with suppress(TimeLimit), context.limit_time(time_fraction * context.deadline.remaining):
            exact = solve(problem, context, solution, in_fractions=True)
            # Rounding the exact hyperplane to doubles can make it worse than the floating-point one.
            return replace(exact, hyperplane=min(exact.hyperplane, solution.hyperplane, key=problem.compute_objective))
        if not has_fallback:
            raise context.deadline.make_error()
    if solution.status is Status.OPTIMAL:
        return solution
    return replace(solution, objective=problem.compute_objective(solution.hyperplane))


def _should_confirm(problem: Problem, solution: Solution) -> bool:
    """Return whether rounding errors may affect the optimum, and the rational simplex method takes under a second."""
    deduplicated, _ = problem.deduplicated or (problem, None)
    row_count, feature_count = deduplicated.points.shape
    work = row_count * feature_count**2
    if work > MAX_CONFIRMATION_WORK:
        return False
    if work * FULL_PRECISION_WORK_FACTOR > MAX_CONFIRMATION_WORK:
        integers, _ = scale_to_integers(problem.points.get_row(0))
        if integers.dtype == object:
            return False
    # With large weights, the optimum for the doubles may differ from that for the decimals that they represent.
    return solution.status is Status.ILL_CONDITIONED or solution.is_ill_conditioned(problem)
