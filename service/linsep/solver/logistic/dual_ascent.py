"""Approximate multinomial logistic regression on sparse rows, by stochastic dual coordinate ascent:

    minimize  sum_i costs_i loss_i  +  |w - w_0|^2 / (2 prior_variance)

The features are divided by their units, and then by one factor that makes the mean squared norm of a row 1. So
`prior_variance` is the prior variance of a typical row's score. `w_0` is the model that predicts the class frequencies.

An epoch costs about as much as one Hessian-vector product of Newton-CG, and a few epochs give all the accuracy that
held-out rows can detect. The last digits of the optimum would take hundreds.
"""

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.problem import Problem
from linsep.solver.scaling.normalized_rows import NormalizedRows
lazy from linsep.kernels.softmax_dual import run_dual_epoch

# A fit stops when the duality gap is below this fraction of the objective. The primal error is far smaller.
RELATIVE_GAP_TOLERANCE = 0.05
MAX_EPOCHS = 30
# The classes are padded to a multiple of this many, which fill one SIMD register.
SIMD_WIDTH = 8
# The intercept of a padding class, which gives it no probability.
PADDING_INTERCEPT = -1e4
# A class with no rows gets the frequency of this fraction of a row.
ABSENT_CLASS_ROWS = 1e-3


class DualAscent:
    """Fits a multinomial `problem` for a sequence of prior variances, each warm-started from the previous one."""

    def __init__(self, problem: Problem, sample_size: float, context: SolveContext) -> None:
        """`problem.costs` sums to 1, and represents `sample_size` rows. `problem.regularizer` is not used."""
        self._context = context
        self._codes = problem.get_class_indices()
        self._costs = problem.costs * sample_size
        self._class_count = problem.class_count
        self._random = np.random.default_rng(0)

        points = problem.points
        self._rows = NormalizedRows(points, problem.get_feature_scales(), problem.costs, problem.intercept)
        self.log_priors: Vector = np.zeros(problem.class_count)
        """The intercepts of `w_0`."""
        if problem.intercept:
            class_sizes = np.bincount(self._codes, self._costs, problem.class_count)
            self.log_priors = np.log(np.maximum(class_sizes, ABSENT_CLASS_ROWS))
            self.log_priors -= self.log_priors.mean()

        padded_count = -(-problem.class_count // SIMD_WIDTH) * SIMD_WIDTH
        self._offsets = np.full(padded_count, PADDING_INTERCEPT, np.float32)
        self._offsets[: problem.class_count] = self.log_priors
        self._weights = np.zeros((points.feature_count + 1, padded_count), np.float32)
        """w - w_0, with the intercept last."""
        self._residuals = np.zeros((len(points), padded_count), np.float32)
        self._prior_variance = 0.0

    def fit_hyperplanes(self, prior_variance: float) -> tuple[Matrix, Vector]:
        """Return a (classes, features) and b (classes,). `prior_variance` must not be below the previous one."""
        # The weights are proportional to prior_variance * residuals, so this keeps them.
        self._residuals *= self._prior_variance / prior_variance
        self._prior_variance = prior_variance
        with self._context.record_step("dual-coordinate-ascent") as step:
            if not self._run_epochs():
                step.outcome = Outcome.ITERATION_LIMIT
        a, b = self._rows.unscale_weights(self._weights[:, : self._class_count])
        return a, b - self.log_priors

    def _run_epochs(self) -> bool:
        """Return whether the duality gap reached the tolerance."""
        costs = (self._prior_variance * self._costs).astype(np.float32)
        workspace = np.empty((3, len(self._offsets)), np.float32)
        for _ in range(MAX_EPOCHS):
            self._context.count_iteration()
            order = self._random.permutation(len(costs))
            rows = (*self._rows.csr_arrays, order, self._codes, costs)
            loss, duality_gap = run_dual_epoch(*rows, self._offsets, self._weights, self._residuals, workspace)
            if duality_gap <= RELATIVE_GAP_TOLERANCE * (loss + np.vdot(self._weights, self._weights) / 2):
                return True
        return False
