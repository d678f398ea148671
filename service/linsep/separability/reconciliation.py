"""Makes a floating-point optimum consistent with a proved verdict."""

from dataclasses import replace

import numpy as np

from linsep.numerics.floats import round_up_to_power_of_two
from linsep.separability.hyperplanes import is_proved_separating
from linsep.separability.redundancy import ReducedProblem
from linsep.separability.verdict import Verdict
from linsep.solver import Hyperplane, Loss, Problem, Solution, SolveContext, Status, confirm_optimum, solve


def reconcile_optimum(problem: Problem, context: SolveContext, solution: Solution, verdict: Verdict) -> Solution:
    """Return `solution`, an optimum of `problem`, or a replacement for it where `verdict` contradicts it."""
    if problem.loss is Loss.GAP and verdict.hyperplane:
        return _reconcile_gap_optimum(problem, context, solution, verdict.hyperplane)
    if not problem.regularizer.is_unconstrained:
        return confirm_optimum(problem, context, solution)
    if verdict.hyperplane:
        return Solution.with_zero_objective(verdict.hyperplane, len(problem.signs))
    if verdict.undecided == "thin-gap":
        hyperplane = min(verdict.nearest or solution.hyperplane, solution.hyperplane, key=problem.compute_objective)
        objective = problem.compute_objective(hyperplane)
        return Solution(Status.NOT_CONVERGED, hyperplane, objective, 0.0, np.zeros(len(problem.signs)))
    if len(verdict.redundant_here):
        # Rational arithmetic would find a hyperplane that does not separate in floating point.
        return solution
    if verdict.witness and solution.objective <= _compute_inseparable_bound(problem):
        # The hulls of the decimals can intersect although those of the doubles do not.
        solution = replace(solution, status=Status.NOT_CONVERGED, support=None)
    return confirm_optimum(problem, context, solution)


def reconcile_reduced_optimum(
    reduced: ReducedProblem, context: SolveContext, solution: Solution, verdict: Verdict
) -> Solution:
    """Like `reconcile_optimum`, for a `solution` of `reduced.problem`. `verdict` and the result are on all columns."""
    if verdict.hyperplane or verdict.undecided == "thin-gap":
        solution = replace(solution, hyperplane=reduced.expand_hyperplane(solution.hyperplane))
        return reconcile_optimum(reduced.original, context, solution, verdict)
    solution = reconcile_optimum(reduced.problem, context, solution, verdict)
    return replace(solution, hyperplane=reduced.expand_hyperplane(solution.hyperplane))


def _compute_inseparable_bound(problem: Problem) -> float:
    """Return a lower bound on the optimum of inseparable classes: half of the least loss of one misclassified row."""
    if problem.loss is not Loss.HINGE:
        return 0.0
    return float((problem.costs * problem.target_margins).min()) / 2


def _reconcile_gap_optimum(problem: Problem, context: SolveContext, solution: Solution, proved: Hyperplane) -> Solution:
    """Return a separating solution. If the margin is below HiGHS's tolerance, that is `proved` scaled to the bounds."""
    if is_proved_separating(problem, solution.hyperplane):
        return solution
    solution = solve(problem, context, replace(solution, hyperplane=proved))
    if is_proved_separating(problem, solution.hyperplane):
        return solution
    # Scaling by a power of two is exact, so the proof still holds.
    bound_ratio = np.abs(proved.a / problem.regularizer.upper).max()
    hyperplane = proved.scale_by(float(1 / round_up_to_power_of_two(bound_ratio)))
    objective = problem.compute_objective(hyperplane)
    status = Status.from_duality_gap(objective, solution.lower_bound)
    return replace(solution, status=status, hyperplane=hyperplane, objective=objective)
