"""The verdict, the optimum and the kind of separation of two classes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from linsep.errors import TimeLimit
from linsep.separability.batch import DecidedProblem
from linsep.separability.quasi_complete import QuasiSeparation, find_quasi_separation
from linsep.separability.reconciliation import reconcile_reduced_optimum
from linsep.separability.redundancy import ReducedProblem
from linsep.separability.stages import certify_conflicting_rows, find_certificate
from linsep.separability.verdict import Verdict, Witness
from linsep.solver import Hyperplane, NumericalFailure, Problem, Solution, SolveContext, solve

type SeparationKind = Literal["complete", "quasi-complete", "overlap"]


@dataclass(frozen=True)
class SeparationAnalysis:
    verdict: Verdict
    optimum: Solution | None
    kind: SeparationKind | None = None
    quasi: QuasiSeparation | None = None
    timed_out: bool = False
    """Whether the deadline expired after the verdict was proved."""


def analyze_separation(
    problem: Problem, context: SolveContext, decided: DecidedProblem | None = None
) -> SeparationAnalysis:
    """`problem` has the unregularized hinge loss. After a timeout or a numerical failure, return what is proved.

    `decided` is its result from `decide_batch`, if it has one.
    """
    verdict = certify_conflicting_rows(problem)
    optimum = None
    try:
        if decided is None:
            reduced = ReducedProblem.from_problem(problem, context)
            solution = solve(reduced.problem, context)
            verdict = find_certificate(reduced, context, solution)
            optimum = reconcile_reduced_optimum(reduced, context, solution, verdict)
        else:
            optimum, verdict = decided
            # The columns are well conditioned, so a witness that spans all dimensions leaves no near tie to examine.
            if verdict.witness and len(verdict.witness.rows) == problem.points.feature_count + 2:
                return SeparationAnalysis(verdict, optimum, "overlap")
        if verdict.witness is None:
            return SeparationAnalysis(verdict, optimum, "complete" if verdict.separable else None)
        is_exact = not len(verdict.redundant_here)
        if problem.intercept:
            quasi = find_quasi_separation(problem, context, verdict.witness, optimum.duals, is_exact)
        else:
            quasi = _find_quasi_separation_through_origin(problem, context, verdict.witness, optimum, is_exact)
    except NumericalFailure:
        if verdict is None or optimum is None:
            raise
        return SeparationAnalysis(verdict, optimum)
    except TimeLimit:
        if verdict is None or verdict.undecided:
            raise
        return SeparationAnalysis(verdict, optimum, timed_out=True)
    return SeparationAnalysis(verdict, optimum, "quasi-complete" if quasi else "overlap", quasi)


def _find_quasi_separation_through_origin(
    problem: Problem, context: SolveContext, witness: Witness, optimum: Solution, is_exact: bool
) -> QuasiSeparation | None:
    # The origin is in every witness of `with_origin_row`, so every weakly separating hyperplane passes through it.
    witness = Witness(np.append(witness.rows, len(problem.signs)), np.append(witness.weights, 1))
    duals = optimum.add_origin_row(problem).duals
    quasi = find_quasi_separation(problem.with_origin_row, context, witness, duals, is_exact)
    if quasi is None:
        return None
    return QuasiSeparation(quasi.on_boundary[:-1], Hyperplane(quasi.direction.a, 0.0))
