"""Firth's penalized log-likelihood, and a batch of searches on it that run in lockstep.

`kernels/firth_likelihood.py` defines the function, and `kernels/firth_steps.py` the steps.
"""

from typing import NamedTuple

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.numerics.matrices import compute_weighted_gram
from linsep.solver.context import SolveContext
lazy from linsep.kernels.firth_likelihood import Evaluations, evaluate_points
lazy from linsep.kernels.firth_steps import Goals, Searches, advance_searches

# A search on ordinary data takes 2 to 7 evaluations, and one on a small, separated sample up to about 70.
MAX_SEARCH_ITERATIONS = 300
# The number of past steps that update the Hessian.
HISTORY_LENGTH = 6
# The relative rounding error of the log-likelihood.
VALUE_ROUNDING = 1e-14
# The deadline is checked after about this many multiplications.
WORK_PER_CALL = 1 << 28


class SearchResults(NamedTuple):
    w: Matrix
    values: Vector
    has_converged: Mask


class PenalizedLikelihood:
    def __init__(self, G: Matrix, counts: Vector, context: SolveContext) -> None:
        """`G` has shape (dimension, rows) and full row rank. The margins of the rows are w @ G."""
        self._G = G
        self._counts = np.ascontiguousarray(counts, dtype=float)
        self._context = context
        self._rows = np.empty((3, len(counts)))
        """The probabilities, the variances and the leverages at the last evaluated point."""
        self.dimension = len(G)

    def evaluate_point(self, w: Vector) -> Evaluations:
        """Return a batch of one point."""
        dimension = self.dimension
        point = Evaluations(
            w[None, :].copy(), np.empty(1), *np.zeros((2, 1, dimension)), *np.zeros((2, 1, dimension, dimension))
        )
        self._evaluate_points(point, np.arange(1))
        return point

    def compute_covariance(self, w: Vector) -> Matrix:
        """Return the inverse information of the data in which each row's count is increased by its leverage.

        Firth's estimate is the maximum-likelihood estimate of those data, if each class gets half of the increase.
        """
        self.evaluate_point(w)
        _, variances, leverages = self._rows
        covariance: Matrix = np.linalg.inv(compute_weighted_gram(self._G, variances * (1 + leverages / self._counts)))
        return covariance

    def run_searches(self, start: Evaluations, contrasts: Matrix, roots: Vector, tolerance: float) -> SearchResults:
        """Run a search from `start` for each of `contrasts`. `Goals` explains the parameters."""
        count = len(roots)
        value = start.values.item()
        rounding = VALUE_ROUNDING * (1 + abs(value)) + EPSILON * len(self._counts)
        goals = Goals(contrasts, roots, contrasts @ start.w[0], value, rounding, tolerance)
        current = Evaluations(*(array.repeat(count, axis=0) for array in start))
        trial = Evaluations(*map(np.zeros_like, current))
        history_shape = (count, HISTORY_LENGTH, self.dimension)
        searches = Searches(
            steps=np.zeros((count, self.dimension)),
            step_sizes=np.zeros(count),
            lengths=np.zeros(count),
            predicted_changes=np.zeros(count),
            required_changes=np.zeros(count),
            penalty_errors=np.zeros(count),
            has_converged=np.zeros(count, dtype=bool),
            step_counts=np.zeros(count, dtype=np.intp),
            past_steps=np.zeros(history_shape),
            past_changes=np.zeros(history_shape),
        )
        advance_searches(goals, current, trial, searches, np.arange(count), True)
        for _ in range(MAX_SEARCH_ITERATIONS):
            unfinished = np.flatnonzero(~searches.has_converged)
            if not len(unfinished):
                break
            self._context.count_iteration()
            self._evaluate_points(trial, unfinished)
            advance_searches(goals, current, trial, searches, unfinished, False)
        # The last step is too short to need an evaluation.
        has_converged = searches.has_converged
        w = np.where(has_converged[:, None], trial.w, current.w)
        return SearchResults(w, current.values + np.where(has_converged, searches.predicted_changes, 0), has_converged)

    def _evaluate_points(self, points: Evaluations, indices: Indices) -> None:
        block_size = 1 + WORK_PER_CALL // max(self._G.size * self.dimension, 1)
        for start in range(0, len(indices), block_size):
            self._context.deadline.check_expired()
            evaluate_points(self._G, self._counts, points, indices[start : start + block_size], self._rows)
