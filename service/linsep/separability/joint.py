"""Decides whether three or more classes are *jointly separable*: by one linear score for each class.

That implies that each pair of classes is separable, and does not follow from it (Bennett and Mangasarian 1994). A
*constraint* is a row and a rival class, whose score the row's own must exceed. Fast methods propose scores or a
witness. If `proof` accepts neither, the two-class search decides on a growing working set of constraints.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse.csgraph import connected_components

from linsep import proof
from linsep.errors import TimeLimit
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import find_smallest
from linsep.points import DensePoints, KeslerRows, Points
from linsep.separability.decision import build_robust_problem, decide_separability
from linsep.solver import (
    ClassScores,
    MulticlassProblem,
    NumericalFailure,
    Outcome,
    Problem,
    Regularizer,
    Solution,
    SolveContext,
    SquaredHingeSolution,
    iter_witness_candidates,
    minimize_squared_hinge,
    run_perceptron,
)

# Above this many coefficients the perceptron comes first, since a Newton step takes as long as its whole search.
MIN_PERCEPTRON_DIMENSION = 1500
# Above this many, neither Newton's method nor the exact check of a witness ends within seconds.
MAX_JOINT_DIMENSION = 3000
# A slack below this is rounding error, and no multiplier.
MIN_MULTIPLIER = 1e-9
# The working set grows by this many constraints for each coefficient.
CONSTRAINTS_PER_COEFFICIENT = 3


@dataclass(frozen=True)
class JointWitness:
    """Constraints that no scores satisfy together, and the weights under which they balance."""

    rows: Indices
    rivals: Indices
    weights: Vector


@dataclass(frozen=True)
class JointVerdict:
    """Exactly one field is set."""

    scores: ClassScores | None = None
    """Proved to rank every row's own class strictly first."""
    witness: JointWitness | None = None
    undecided: Literal["thin-gap", "time-limit", "size-limit"] | None = None

    @property
    def separable(self) -> bool | None:
        return None if self.undecided else self.scores is not None


def certify_scores(problem: MulticlassProblem, scores: ClassScores) -> JointVerdict | None:
    """Return the verdict if `scores` are proved to separate the classes."""
    if proof.find_outscored_row(problem.points, problem.codes, scores.a, scores.b) is not None:
        return None
    return JointVerdict(scores)


def decide_joint_separability(
    problem: MulticlassProblem, context: SolveContext, start: ClassScores | None = None
) -> JointVerdict:
    """Return a proved verdict, or the reason why there is none. `start` are scores that classify most rows."""
    try:
        with context.record_step("joint-separability") as step:
            verdict = _search_certificate(problem, context, start)
            step.outcome = Outcome.NO_PROOF if verdict.undecided else Outcome.DONE
            return verdict
    except TimeLimit:
        return JointVerdict(undecided="time-limit")
    except NumericalFailure:
        return JointVerdict(undecided="thin-gap")


def _search_certificate(problem: MulticlassProblem, context: SolveContext, start: ClassScores | None) -> JointVerdict:
    scores = start or _create_zero_scores(problem)
    if start and (verdict := certify_scores(problem, start)):
        return verdict
    if problem.dimension > MIN_PERCEPTRON_DIMENSION:
        scores = run_perceptron(problem, scores, context)
        if verdict := certify_scores(problem, scores):
            return verdict
    if problem.dimension > MAX_JOINT_DIMENSION or not problem.points.can_densify:
        return _certify_one_vs_rest(problem, context) or JointVerdict(undecided="size-limit")
    with suppress(NumericalFailure, np.linalg.LinAlgError):
        solution = minimize_squared_hinge(problem, context)
        scores = solution.scores
        if solution.is_separating:
            verdict = certify_scores(problem, scores)
        else:
            verdict = _certify_multipliers(problem, solution, context)
        if verdict:
            return verdict
    return _decide_on_working_set(problem, scores, context)


def _create_zero_scores(problem: MulticlassProblem) -> ClassScores:
    return ClassScores(np.zeros((problem.class_count, problem.points.feature_count)), np.zeros(problem.class_count))


def _certify_one_vs_rest(problem: MulticlassProblem, context: SolveContext) -> JointVerdict | None:
    """If each class is separable from all the others, those hyperplanes are separating scores."""
    scores = _create_zero_scores(problem)
    for code in range(problem.class_count):
        one_vs_rest = build_robust_problem(problem.points, problem.codes == code, problem.intercept)
        hyperplane = decide_separability(one_vs_rest, context).hyperplane
        if hyperplane is None:
            return None
        scores.a[code] = hyperplane.a
        scores.b[code] = hyperplane.b
    return certify_scores(problem, scores)


def _build_origin_problem(points: Points) -> Problem:
    """Return the hinge loss of a hyperplane through the origin that is to have all `points` on its positive side."""
    ones = np.ones(len(points))
    return Problem(
        points, ones, ones / len(ones), ones, Regularizer.unconstrained(points.feature_count), intercept=False
    )


def _certify_multipliers(
    problem: MulticlassProblem, solution: SquaredHingeSolution, context: SolveContext
) -> JointVerdict | None:
    """Reduce the constraints with a positive slack to a basic solution in the scaled rows, and check it."""
    rows, rivals = np.nonzero(solution.slacks > MIN_MULTIPLIER)
    multipliers = solution.slacks[rows, rivals]
    is_selected = _find_connected_constraints(problem.codes[rows], rivals, int(multipliers.argmax()))
    rows = rows[is_selected]
    rivals = rivals[is_selected]
    multipliers = multipliers[is_selected]

    scaled_rows = KeslerRows.with_reference_class(DensePoints(solution.z[rows]), problem.codes[rows], rivals, False)
    scaled_problem = _build_origin_problem(scaled_rows.to_points()).with_origin_row
    optimum = replace(Solution.unsolved(scaled_problem), duals=np.append(multipliers, multipliers.sum()))
    for candidate in iter_witness_candidates(scaled_problem, optimum, context):
        constraints = candidate[candidate < len(rows)]
        if verdict := _certify_witness(problem, rows[constraints], rivals[constraints]):
            return verdict
    return None


def _find_connected_constraints(codes: Indices, rivals: Indices, index: int) -> Mask:
    """Return the constraints that are linked to constraint `index` by shared classes. They balance by themselves."""
    class_count = max(codes.max(), rivals.max()) + 1
    is_linked = np.zeros((class_count, class_count), dtype=bool)
    is_linked[codes, rivals] = True
    _, components = connected_components(is_linked, directed=False)
    is_connected: Mask = components[codes] == components[codes[index]]
    return is_connected


def _certify_witness(problem: MulticlassProblem, rows: Indices, rivals: Indices) -> JointVerdict | None:
    if not len(rows):
        return None
    weights = proof.find_balancing_weights(
        problem.points.take_rows(rows), problem.codes[rows], rivals, problem.intercept
    )
    if weights is None:
        return None
    return JointVerdict(witness=JointWitness(rows[weights > 0], rivals[weights > 0], weights[weights > 0]))


def _decide_on_working_set(problem: MulticlassProblem, scores: ClassScores, context: SolveContext) -> JointVerdict:
    """Add the constraints of least margin under `scores`, decide on those exactly, and repeat with the new scores."""
    is_included = np.zeros((len(problem.codes), problem.class_count), dtype=bool)
    is_rival = problem.codes[:, None] != np.arange(problem.class_count)
    while len(candidates := np.flatnonzero(is_rival & ~is_included)):
        context.count_iteration()
        margins = np.nan_to_num(problem.compute_margins(scores).ravel()[candidates], nan=-np.inf)
        batch_size = max(CONSTRAINTS_PER_COEFFICIENT * problem.dimension, int(is_included.sum()) // 2)
        is_included.ravel()[candidates[find_smallest(margins, batch_size)]] = True

        rows, rivals = np.nonzero(is_included)
        points = problem.points.take_rows(rows)
        block_codes = np.arange(problem.class_count - 1)
        kesler_rows = KeslerRows(points, problem.codes[rows], rivals, problem.intercept, block_codes)
        verdict = decide_separability(_build_origin_problem(kesler_rows.to_points()), context)
        if verdict.hyperplane is None:
            context.deadline.check_expired()
            support = verdict.witness.rows if verdict.witness else rows[:0]
            # A witness that holds only within a rounding fails this exact check.
            return _certify_witness(problem, rows[support], rivals[support]) or JointVerdict(undecided="thin-gap")
        scores = _split_blocks(problem, verdict.hyperplane.a.reshape(len(block_codes), -1))
        if joint_verdict := certify_scores(problem, scores):
            return joint_verdict
    return JointVerdict(undecided="thin-gap")


def _split_blocks(problem: MulticlassProblem, blocks: Matrix) -> ClassScores:
    """Return the scores for a hyperplane of Kesler's construction, whose `blocks` omit the last class."""
    scores = _create_zero_scores(problem)
    scores.a[:-1] = blocks[:, : problem.points.feature_count]
    if problem.intercept:
        scores.b[:-1] -= blocks[:, -1]
    return scores
