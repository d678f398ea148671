"""Proves the verdicts of the problems that `solve_batch` solves together."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linsep import proof
from linsep.numerics.arrays import Indices
from linsep.points import Points
from linsep.separability.hyperplanes import certify_hyperplane
from linsep.separability.stages import certify_conflicting_rows
from linsep.separability.verdict import Verdict, Witness
from linsep.solver import BatchSolution, Problem, Solution, SolveContext, solve_batch


class DecidedProblem(NamedTuple):
    optimum: Solution
    verdict: Verdict


def decide_batch(
    points: Points, row_sets: Sequence[Indices], problems: Sequence[Problem], context: SolveContext
) -> Iterator[DecidedProblem | None]:
    """Yield the optimum and the proved verdict of each of `problems`, or None if it needs the general search."""
    for problem, result in zip(problems, solve_batch(points, row_sets, problems, context), strict=True):
        yield result and _certify_result(problem, result)


def _certify_result(problem: Problem, result: BatchSolution) -> DecidedProblem | None:
    rows = result.witness_rows
    if rows is None:
        hyperplane = certify_hyperplane(problem, result.solution.hyperplane)
        if hyperplane is None:
            return None
        optimum = Solution.with_zero_objective(hyperplane, len(problem.signs))
        return DecidedProblem(optimum, Verdict(hyperplane, is_max_margin=True))
    if verdict := certify_conflicting_rows(problem):
        return DecidedProblem(result.solution, verdict)
    weights = proof.find_common_point_weights(problem.points.take_rows(rows), problem.signs[rows])
    if weights is None:
        return None
    return DecidedProblem(result.solution, Verdict(witness=Witness(rows[weights > 0], weights[weights > 0])))
