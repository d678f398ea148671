"""Platt scaling: probabilities for a linear program, from a logistic fit to its held-out scores (Platt 1999).

If the classes are nearly separable, a few rows can change a hyperplane's norm many times over from fold to fold. So
each score is first divided by its mean absolute deviation on its own training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from linsep.model import AdditiveModel
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import DensePoints
from linsep.recipe.dataset import Dataset
from linsep.solver import Loss, Problem, Regularizer, SolveContext, solve
from linsep.training.fitted import FittedModel
from linsep.training.model_selection.cross_validation import FoldResult, compute_score_deviations
from linsep.training.rows.observations import find_observations, get_weights

# The standard deviation of a normal prior on the slope. It keeps the slope finite if the held-out scores separate.
SLOPE_PRIOR_DEVIATION = 8.0
# Newton's method for the slope of a softmax changes it by at most this factor in a step, and stops at this change.
MAX_SLOPE_FACTOR = 2.0
SLOPE_TOLERANCE = 0.03
MAX_SLOPE_STEPS = 10


@dataclass(frozen=True)
class Calibrator:
    parameters: Matrix
    """Shape (pairs, 2): the slope and the offset that map each pair's normalized score to log odds."""

    @classmethod
    def fit(cls, results: Sequence[FoldResult], data: Dataset, context: SolveContext) -> Self:
        """`results` are folds of `data`, whose effective sample size sets the strength of the prior."""
        additive_model = results[0].additive_model
        class_pairs = zip(additive_model.positive, additive_model.negative or (), strict=True)
        class_sizes = find_observations(data).compute_effective_sizes(get_weights(data), data.codes)
        codes = np.concatenate([result.codes for result in results])
        weights = np.concatenate([result.weights for result in results])
        scores = np.vstack([result.scores / _get_score_deviations(result) for result in results])
        parameters = []
        for column, (positive, negative) in enumerate(class_pairs):
            rows = np.flatnonzero((codes == positive) | (codes == negative))
            signs = np.where(codes[rows] == positive, 1.0, -1.0)
            sample_size = max(class_sizes[positive] + class_sizes[negative], 1)
            parameters.append(_fit_sigmoid(scores[rows, column], signs, weights[rows], sample_size, context))
        return cls(np.array(parameters))

    def calibrate_model(self, fitted: FittedModel, training: Dataset) -> FittedModel:
        deviations = compute_score_deviations(fitted.additive_model, training)
        return replace(fitted, additive_model=self._add_calibration(fitted.additive_model, deviations))

    def calibrate_fold(self, result: FoldResult) -> FoldResult:
        deviations = _get_score_deviations(result)
        return replace(result, additive_model=self._add_calibration(result.additive_model, deviations))

    def _add_calibration(self, additive_model: AdditiveModel, score_deviations: Vector) -> AdditiveModel:
        slopes, offsets = self.parameters.T
        return replace(additive_model, calibration=np.column_stack([slopes / score_deviations, offsets]))


def _fit_sigmoid(
    scores: Vector, signs: Vector, weights: Vector, sample_size: float, context: SolveContext
) -> tuple[float, float]:
    """Return the maximum a posteriori slope >= 0 and offset in  P(sign = 1) = sigmoid(slope * score + offset)."""
    costs = weights / weights.max()
    ridge_roots = np.array([1 / (SLOPE_PRIOR_DEVIATION * np.sqrt(2 * sample_size))])
    regularizer = replace(Regularizer.unconstrained(1), lower=np.zeros(1), ridge_roots=ridge_roots)
    points = DensePoints(scores[:, None])
    problem = Problem(points, signs, costs / costs.sum(), np.ones(len(signs)), regularizer, Loss.LOGISTIC)
    hyperplane = solve(problem, context).hyperplane
    return hyperplane.a[0], -hyperplane.b


def fit_softmax_slope(scores: Matrix, offsets: Vector, codes: Indices, weights: Vector, sample_size: float) -> float:
    """Return the maximum a posteriori slope > 0 in  P(class) = softmax(slope * scores + offsets).

    `scores` has shape (rows, classes), and the `weights` of its rows represent `sample_size` observations.
    """
    costs = weights / weights.max()
    costs *= sample_size / costs.sum()
    # Single precision is ample, and halves the time.
    differences = (scores - scores[np.arange(len(codes)), codes, None]).T.astype(np.float32, order="C")
    class_offsets = offsets.astype(np.float32)[:, None]
    slope = 1.0
    for _ in range(MAX_SLOPE_STEPS):
        logits = slope * differences + class_offsets
        logits -= logits.max(axis=0)
        exponentials = np.exp(logits, out=logits)
        totals = exponentials.sum(axis=0)
        exponentials *= differences
        means = exponentials.sum(axis=0) / totals
        variances = np.maximum(np.einsum("ki,ki->i", exponentials, differences) / totals - means**2, 0)
        gradient = costs @ means + slope / SLOPE_PRIOR_DEVIATION**2
        curvature = costs @ variances + 1 / SLOPE_PRIOR_DEVIATION**2
        factor = float(np.clip(1 - gradient / curvature / slope, 1 / MAX_SLOPE_FACTOR, MAX_SLOPE_FACTOR))
        slope *= factor
        if abs(factor - 1) < SLOPE_TOLERANCE:
            break
    return slope


def _get_score_deviations(result: FoldResult) -> Vector:
    assert result.score_deviations is not None
    return result.score_deviations
