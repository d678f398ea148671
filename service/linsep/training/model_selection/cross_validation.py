"""Fits a model to the training rows of each fold, and scores its held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.model import AdditiveModel, Predictions
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.training.fitted import FittedModel
from linsep.training.model_selection.folds import Fold
from linsep.training.model_selection.metrics import Metrics, compute_log_losses
from linsep.training.rows.observations import count_repeats, get_weights

# One bin for each percent of probability.
BIN_COUNT = 100


@dataclass(frozen=True)
class FoldResult:
    """The scores of one fold's held-out rows. It holds no points, so that the fold's data can be freed."""

    repeat: int
    fold: int
    codes: Indices
    weights: Vector
    counts: Indices
    """The number of repeated rows that each row stands for."""
    class_count: int
    scores: Matrix
    """Shape (held-out rows, scores of `additive_model`)."""
    additive_model: AdditiveModel
    penalty: float | None
    selected_features: list[str] | None
    score_deviations: Vector | None
    """The mean absolute deviation of each score on the training rows. None if the scores are log odds."""

    @classmethod
    def from_fit(cls, fold: Fold, fitted: FittedModel) -> Self:
        held_out = fold.held_out
        additive_model = fitted.additive_model
        is_calibrated = additive_model.calibration is not None
        return cls(
            repeat=fold.repeat,
            fold=fold.number,
            codes=held_out.codes,
            weights=get_weights(held_out),
            counts=count_repeats(held_out),
            class_count=len(held_out.classes),
            scores=additive_model.compute_scores(held_out.points, imputed=held_out.imputed),
            additive_model=additive_model,
            penalty=fitted.penalty,
            selected_features=fitted.get_selected_features(fold.training),
            score_deviations=None if is_calibrated else compute_score_deviations(additive_model, fold.training),
        )

    def sum_log_loss(self) -> float:
        return float(self.weights @ self.compute_log_losses())

    def compute_log_losses(self) -> Vector:
        return compute_log_losses(self._classify_rows(), self.additive_model, self.codes)

    def compute_histogram(self) -> Indices:
        """Return the row counts by class and by probability, shape (2, BIN_COUNT), for a model of two classes.

        A threshold of k / BIN_COUNT predicts the positive class for the bins from k on.
        """
        probabilities = self._classify_rows().probabilities
        assert probabilities is not None
        bins = np.searchsorted(np.arange(1, BIN_COUNT) / BIN_COUNT, probabilities)
        counts = np.bincount(self.codes * BIN_COUNT + bins, self.counts, 2 * BIN_COUNT)
        return counts.astype(np.intp).reshape(2, BIN_COUNT)

    def compute_metrics(self) -> Metrics:
        return Metrics.from_predictions(
            self._classify_rows(), self.additive_model, self.codes, self.weights, self.class_count, self.counts
        )

    def _classify_rows(self) -> Predictions:
        return self.additive_model.classify_scores(self.scores)


def cross_validate(fit: Callable[[Dataset], FittedModel], folds: Iterable[Fold]) -> list[FoldResult]:
    return [FoldResult.from_fit(fold, fit(fold.training)) for fold in folds]


def compute_score_deviations(additive_model: AdditiveModel, data: Dataset) -> Vector:
    """Return the weighted mean absolute deviation of each score on `data`, or 1 where that is 0.

    Calibration divides by it, which makes the scores of different folds comparable.
    """
    scores = additive_model.compute_scores(data.points)
    # With one row subtracted, a constant score has a deviation of exactly 0.
    offsets = scores - scores[0]
    fractions = data.normalize_weights()
    deviations: Vector = fractions @ np.abs(offsets - fractions @ offsets)
    return np.where(deviations > 0, deviations, 1)
