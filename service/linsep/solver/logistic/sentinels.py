"""Solves a logistic problem in which a few rows have extreme values, such as 1e20 for a missing one.

Such a row dominates its column's scale and curvature. Once a tiny coefficient has made its loss negligible, Newton's
method predicts no further decrease, although the other rows may need a coefficient of ordinary size. Removing rows is a
relaxation, so an optimum of the other rows is one of all rows if the removed ones have no loss under it.
"""

from collections.abc import Iterator

import numpy as np

from linsep.numerics.arrays import Mask
from linsep.solver.context import SolveContext
from linsep.solver.logistic.likelihood import LogisticLoss
from linsep.solver.logistic.newton_cg import FINAL_TOLERANCE, solve_logistic
from linsep.solver.problem import Problem
from linsep.solver.solution import Solution

# A row is saturated if the other classes have less than this probability.
MAX_SATURATED_PROBABILITY = 1e-6
# A value is a sentinel if its distance from the values of the unsaturated rows is this many times their range.
MIN_SENTINEL_RATIO = 1e6


def solve_logistic_with_sentinels(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Solve `problem`, then again without each column's saturated sentinel rows, and return the best solution."""
    best = solve_logistic(problem, context, start)
    is_removed = np.zeros(len(problem.signs), bool)
    for is_sentinel in _iter_sentinel_rows(problem, best):
        if is_removed[is_sentinel].all():
            continue
        rows = np.flatnonzero(~(is_removed | is_sentinel))
        relaxed = solve_logistic(problem.take_rows(rows), context, None)
        removed_loss = _compute_loss(problem.take_rows(np.flatnonzero(is_removed | is_sentinel)), relaxed)
        if removed_loss <= FINAL_TOLERANCE * relaxed.objective and relaxed.objective <= best.objective:
            best = relaxed.expand_rows(rows, len(problem.signs))
            is_removed |= is_sentinel
    return best


def _iter_sentinel_rows(problem: Problem, solution: Solution) -> Iterator[Mask]:
    """Yield the rows with a sentinel, for each column whose regularization allows a coefficient of ordinary size."""
    is_saturated = solution.duals < MAX_SATURATED_PROBABILITY * problem.costs
    if is_saturated.all() or not is_saturated.any():
        return
    points = problem.points
    lows, highs = points.take_rows(np.flatnonzero(~is_saturated)).compute_ranges()
    overall_lows, overall_highs = points.compute_ranges()
    with np.errstate(all="ignore"):
        lower_limits = lows - MIN_SENTINEL_RATIO * (highs - lows)
        upper_limits = highs + MIN_SENTINEL_RATIO * (highs - lows)
        # This bounds the gradient of the unsaturated rows' loss, and with it the decrease that a ridge allows.
        max_gradients = problem.costs.sum() * (highs - lows if problem.intercept else np.maximum(highs, -lows))
        min_gradients = problem.regularizer.penalties + problem.regularizer.ridge_roots * np.sqrt(
            FINAL_TOLERANCE * solution.objective
        )
    has_sentinel = (lows < highs) & ((overall_lows < lower_limits) | (overall_highs > upper_limits))
    for column in np.flatnonzero(has_sentinel & (max_gradients > min_gradients)):
        values = points.take_columns(column[None]).to_array()[:, 0]
        yield (values < lower_limits[column]) | (values > upper_limits[column])


def _compute_loss(problem: Problem, solution: Solution) -> float:
    """Return the loss of `solution` on the rows of `problem`. It is NaN if a score overflows."""
    with np.errstate(all="ignore"):
        scores = [problem.points @ a - b for a, b in solution.class_hyperplanes or [solution.hyperplane]]
        return LogisticLoss(problem).evaluate_scores(np.array(scores))
