"""Of the hyperplanes that classify the same rows correctly, finds the one with the maximum margin on them.

This follows the search of `method=fewest-errors`, whose hyperplane is an arbitrary one of those.
"""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.errors import TimeLimit
from linsep.numerics.arrays import Mask
from linsep.separability import snap_coefficients
from linsep.solver import Hyperplane, Problem, SolveContext
from linsep.training.methods.programs.solving import solve_and_decide


def maximize_margin(
    problem: Problem, hyperplane: Hyperplane, bounds: proof.ErrorBounds, context: SolveContext, timeout: float
) -> tuple[Hyperplane, bool]:
    """Alternate margin maximization with `optimize_intercept` while the errors fall.

    Also return whether the result has the maximum margin, which a timeout or rounding can prevent. `bounds` only
    sums the weights of rows exactly. `timeout` is in seconds.
    """

    def count_errors(candidate: Hyperplane) -> Fraction:
        return bounds.sum_weights(~find_correct_rows(problem, candidate))

    hyperplane = min(optimize_intercept(problem, hyperplane), hyperplane, key=count_errors)
    with suppress(TimeLimit), context.limit_time(timeout):
        while True:
            correct_rows = np.flatnonzero(find_correct_rows(problem, hyperplane))
            solution = _solve_hard_margin(problem.take_rows(correct_rows), context)
            if solution is None:
                break
            separating, has_max_margin = solution
            shifted = min(separating, optimize_intercept(problem, separating), key=count_errors)
            if count_errors(shifted) >= count_errors(hyperplane):
                return separating, has_max_margin
            hyperplane = shifted
    return hyperplane, False


def _solve_hard_margin(problem: Problem, context: SolveContext) -> tuple[Hyperplane, bool] | None:
    """Return a hyperplane proved to separate the rows, and whether its margin is the maximum. None if there is none."""
    if np.ptp(problem.signs) == 0:
        return build_constant_classifier(problem, problem.signs[0]), True
    context.deadline.check_expired()
    # On separable rows the hinge loss is 0 for any costs, and the solver breaks the tie by the maximum margin.
    problem = replace(problem, costs=np.ones(len(problem.signs)))
    solution, verdict = solve_and_decide(problem, context)
    hyperplane = solution.hyperplane
    if hyperplane is not verdict.hyperplane:
        # It is not yet proved, so its coefficients may still be rounded to nearby short decimals.
        hyperplane = snap_coefficients(problem, hyperplane)
    if proof.find_misclassified_row(problem.points, problem.signs, *hyperplane) is not None:
        return None
    # The verdict ignores sign constraints. Under them, the solver's least-norm optimum has the maximum margin.
    return hyperplane, verdict.is_max_margin or not problem.regularizer.is_unconstrained


def find_correct_rows(problem: Problem, hyperplane: Hyperplane) -> Mask:
    """Return the rows whose margin exceeds the rounding error of their score."""
    rounding_errors = proof.compute_rounding_bound(problem.points, hyperplane.a, hyperplane.b)
    return problem.compute_margins(hyperplane) > rounding_errors


def optimize_intercept(problem: Problem, hyperplane: Hyperplane) -> Hyperplane:
    """Return the parallel hyperplane with the fewest errors, midway between two rows, or a better constant one."""
    scores = problem.points @ hyperplane.a
    order = np.argsort(scores)
    scores = scores[order]
    rounding_errors = proof.compute_rounding_bound(problem.points, hyperplane.a, hyperplane.b)[order]
    # The errors of predicting negative up to each row, minus those of predicting positive for all rows.
    relative_errors = np.cumsum((problem.signs * problem.costs / problem.costs.max())[order])
    # Split j lies between the sorted rows j and j + 1. It needs a gap that exceeds the rounding errors of both.
    is_resolvable = np.diff(scores) > 2 * np.maximum(rounding_errors[:-1], rounding_errors[1:])
    split_errors = np.where(is_resolvable, relative_errors[:-1], np.inf)
    best = split_errors.argmin()
    # Predicting negative for all rows has relative_errors[-1], and predicting positive has 0.
    if split_errors[best] > min(relative_errors[-1], 0):
        return build_constant_classifier(problem, 1 if relative_errors[-1] > 0 else -1)
    return Hyperplane(hyperplane.a, float(scores[best] / 2 + scores[best + 1] / 2))


def build_constant_classifier(problem: Problem, sign: float) -> Hyperplane:
    """Return the hyperplane with a = 0 that predicts the class `sign`, +1 or -1, for every point."""
    return Hyperplane(np.zeros(problem.points.feature_count), -float(sign))
