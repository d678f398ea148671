"""Solves one linear program, and then asks `separability` for a verdict if the caller needs one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from linsep.points import Points
from linsep.separability import (
    ReducedProblem,
    Verdict,
    decide_batch,
    find_certificate,
    reconcile_optimum,
    reconcile_reduced_optimum,
)
from linsep.solver import Hyperplane, Loss, Problem, Solution, SolveContext, confirm_optimum, solve, solve_batch
from linsep.training.methods.programs.pairs import ClassPair

type PairSolution = tuple[Solution, Verdict | None]


def solve_pairs_together(
    points: Points, pairs: Sequence[ClassPair], context: SolveContext, prove: bool
) -> Iterator[PairSolution | None]:
    """Yield None for each of `pairs` that must be solved on its own. Their rows are those of `points`."""
    arguments = (points, [pair.rows for pair in pairs], [pair.problem for pair in pairs], context)
    if prove:
        return decide_batch(*arguments)
    return (result and (result.solution, None) for result in solve_batch(*arguments))


def find_optimum(problem: Problem, context: SolveContext) -> Solution:
    """Return the optimum of `problem` without a verdict, which is all that a cross-validation fold needs."""
    if not _can_drop_redundant_features(problem):
        return confirm_optimum(problem, context, solve(problem, context))
    reduced = ReducedProblem.from_problem(problem, context)
    solution = confirm_optimum(reduced.problem, context, solve(reduced.problem, context))
    return replace(solution, hyperplane=reduced.expand_hyperplane(solution.hyperplane))


def solve_and_decide(problem: Problem, context: SolveContext) -> tuple[Solution, Verdict]:
    """Return the optimum of `problem` and a proved verdict that is consistent with it."""
    reduced = ReducedProblem.from_problem(problem, context)
    if _can_drop_redundant_features(problem):
        solution = solve(reduced.problem, context)
        verdict = find_certificate(reduced, context, solution)
        return reconcile_reduced_optimum(reduced, context, solution, verdict), verdict

    # The optimum needs all features, but the verdict omits the redundant ones, and so must its candidate.
    solution = solve(problem, context)
    candidate = solution
    if len(reduced.redundant):
        reduced_hyperplane = Hyperplane(solution.hyperplane.a[reduced.kept], solution.hyperplane.b)
        candidate = replace(solution, hyperplane=reduced_hyperplane, support=None)
    verdict = find_certificate(reduced, context, candidate)
    solution = reconcile_optimum(problem, context, solution, verdict)
    # The reconciled optimum of `gap` replaces the separating hyperplane that the verdict found.
    if problem.loss is Loss.GAP and verdict.hyperplane:
        verdict = replace(verdict, hyperplane=solution.hyperplane)
    return solution, verdict


def _can_drop_redundant_features(problem: Problem) -> bool:
    """Whether the optimum is the same without the features that are linear combinations of others.

    Under a penalty or a bound it is not: a coefficient on a sum costs less than one on each of its terms.
    """
    return problem.regularizer.is_unconstrained and problem.loss in (Loss.HINGE, Loss.MINIMAX)
