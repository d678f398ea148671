"""Classification metrics, weighted by the rows' weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.model import AdditiveModel, Predictions
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector

# Probabilities are clipped to at least this, so that one row cannot make the log loss infinite.
MIN_PROBABILITY = 1e-15
# Weights are rescaled to at most this, so that their sums cannot overflow.
MAX_WEIGHT = 1e290


@dataclass(frozen=True)
class Metrics:
    confusion: Indices
    """Shape (classes, classes): the number of rows of class i that were predicted as class j."""
    weighted_confusion: Matrix
    auc: float | None
    """With three or more classes, the one-versus-rest macro average. None if only one class has rows."""
    log_loss: float | None
    """None if the model has no probabilities."""

    @classmethod
    def from_predictions(
        cls,
        predictions: Predictions,
        additive_model: AdditiveModel,
        codes: Indices,
        weights: Vector | None,
        class_count: int,
        counts: Indices | None = None,
    ) -> Self:
        """`counts` is the number of rows that each row adds to `confusion`: by default 1."""
        weights = np.ones(len(codes)) if weights is None else weights / max(1.0, weights.max() / MAX_WEIGHT)
        log_loss = None
        if predictions.probabilities is not None:
            log_loss = float(np.average(compute_log_losses(predictions, additive_model, codes), weights=weights))
        cells = codes * class_count + predictions.class_indices
        shape = (class_count, class_count)
        return cls(
            confusion=np.bincount(cells, counts, class_count**2).astype(np.intp).reshape(shape),
            weighted_confusion=np.bincount(cells, weights, class_count**2).astype(float).reshape(shape),
            auc=_compute_auc(predictions, additive_model, codes, weights),
            log_loss=log_loss,
        )

    @classmethod
    def from_folds(cls, folds: Sequence[Self]) -> Self:
        """Pool the folds. The AUC is their weighted mean, since the scores of different models are not comparable."""
        weights = [fold.total_weight for fold in folds]
        return cls(
            confusion=np.sum([fold.confusion for fold in folds], axis=0),
            weighted_confusion=np.sum([fold.weighted_confusion for fold in folds], axis=0),
            auc=_compute_weighted_mean([fold.auc for fold in folds], weights),
            log_loss=_compute_weighted_mean([fold.log_loss for fold in folds], weights),
        )

    @property
    def total_weight(self) -> float:
        return float(self.weighted_confusion.sum())

    @property
    def accuracy(self) -> float:
        return float(self.weighted_confusion.trace() / self.total_weight)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that have rows."""
        class_weights = self.weighted_confusion.sum(axis=1)
        has_rows = class_weights > 0
        return float(np.mean(self.weighted_confusion.diagonal()[has_rows] / class_weights[has_rows]))


def compute_log_losses(predictions: Predictions, additive_model: AdditiveModel, codes: Indices) -> Vector:
    """Return -log of the predicted probability of each row's class, shape (rows,)."""
    probabilities = predictions.probabilities
    assert probabilities is not None
    if probabilities.ndim == 1:
        likelihoods = np.where(codes == additive_model.positive[0], probabilities, 1 - probabilities)
    else:
        likelihoods = probabilities[np.arange(len(codes)), codes]
    losses: Vector = -np.log(np.maximum(likelihoods, MIN_PROBABILITY))
    return losses


def _compute_weighted_mean(values: Sequence[float | None], weights: Sequence[float]) -> float | None:
    """Ignore the values that are None. Return None if all are."""
    defined = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None]
    if not defined:
        return None
    return sum(value * weight for value, weight in defined) / sum(weight for _, weight in defined)


def iter_rankings(
    predictions: Predictions, additive_model: AdditiveModel, codes: Indices
) -> Iterator[tuple[Vector, Mask]]:
    """Yield the scores and the positive rows of each area that the AUC averages. One class alone has none."""
    present_codes = np.flatnonzero(np.bincount(codes))
    if len(present_codes) < 2:
        return
    if predictions.scores.ndim == 1:
        yield predictions.scores, codes == additive_model.positive[0]
        return
    scores = predictions.scores if predictions.probabilities is None else predictions.probabilities
    for code in present_codes:
        yield scores[:, code], codes == code


def compute_placements(scores: Vector, is_positive: Mask, weights: Vector) -> Vector:
    """Return the fraction of the other class that each row is ranked correctly against. A tie counts as 1/2."""
    order, tie_starts, positives, negatives = _group_ties(scores, is_positive, weights)
    tie_sizes = np.diff(tie_starts, append=len(scores))
    below = np.repeat(np.cumsum(negatives) - negatives / 2, tie_sizes)
    above = np.repeat(1 - np.cumsum(positives) + positives / 2, tie_sizes)
    placements = np.empty(len(scores))
    placements[order] = np.where(is_positive[order], below, above)
    return placements


def _compute_auc(
    predictions: Predictions, additive_model: AdditiveModel, codes: Indices, weights: Vector
) -> float | None:
    areas = [_compute_binary_auc(*ranking, weights) for ranking in iter_rankings(predictions, additive_model, codes)]
    return float(np.mean(areas)) if areas else None


def _compute_binary_auc(scores: Vector, is_positive: Mask, weights: Vector) -> float:
    """Return the probability that a positive row has a higher score than a negative row. A tie counts as 1/2."""
    _, _, positives, negatives = _group_ties(scores, is_positive, weights)
    return min(float(positives @ (np.cumsum(negatives) - negatives / 2)), 1.0)


def _group_ties(scores: Vector, is_positive: Mask, weights: Vector) -> tuple[Indices, Indices, Vector, Vector]:
    """Return the order of `scores`, the start of each distinct score in it, and each class's mass on those."""
    order = np.argsort(scores)
    tie_starts = np.flatnonzero(np.append(True, np.diff(scores[order]) != 0))

    def compute_distribution(in_class: Mask) -> Vector:
        totals: Vector = np.add.reduceat((weights * in_class)[order], tie_starts)
        return totals / float(totals.sum())

    return order, tie_starts, compute_distribution(is_positive), compute_distribution(~is_positive)
