"""Compares candidate models by their log loss on the same held-out rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.training.fitted import FittedModel
from linsep.training.model_selection.cross_validation import FoldResult
from linsep.training.model_selection.folds import DEFAULT_FOLD_COUNT, Fold, generate_folds
from linsep.training.rows.observations import find_observations, get_weights

# Only as many folds are fitted as hold out this many rows, and this many outside the largest class. The standard error
# of an accuracy is then below 0.01.
TARGET_HELD_OUT_ROWS = 3000
TARGET_HELD_OUT_MINORITY_ROWS = 500
# The 95th percentile of the standard normal distribution.
CRITICAL_Z_SCORE = 1.645
# An increase of the mean log loss by this much is negligible: it typically costs under 0.002 of AUC.
NON_INFERIORITY_MARGIN = 0.001


@dataclass(frozen=True)
class Candidate:
    """One way to fit a model, with its results on the selection folds."""

    fit: Callable[[Dataset], FittedModel]
    """Refits it, on all the rows if it is selected."""
    results: Sequence[FoldResult]
    fold_losses: Vector
    """The weighted sum of the log loss in each fold."""

    @classmethod
    def from_results(cls, fit: Callable[[Dataset], FittedModel], results: Sequence[FoldResult]) -> Self:
        return cls(fit, results, np.array([result.sum_log_loss() for result in results]))

    @property
    def total_loss(self) -> float:
        return float(self.fold_losses.sum())

    def is_significantly_better(self, others: Sequence[Candidate]) -> bool:
        """Whether its loss is lower than the best of `others` by more than two standard errors, paired by fold."""
        differences = min(others, key=lambda other: other.total_loss).fold_losses - self.fold_losses
        standard_error = differences.std() / math.sqrt(max(len(differences) - 1, 1))
        return bool(differences.mean() > 2 * standard_error)

    def is_non_inferior(self, other: Candidate) -> bool:
        """Whether its loss is below that of `other` plus a small margin, in a one-sided test that pairs the rows."""
        pairs = zip(other.results, self.results, strict=True)
        differences = np.concatenate(
            [first.compute_log_losses() - second.compute_log_losses() for first, second in pairs]
        )
        weights = np.concatenate([result.weights for result in self.results])
        weights = weights / weights.max()
        counts = np.concatenate([result.counts for result in self.results])
        deviations = differences - np.average(differences, weights=weights)
        standard_error = np.linalg.norm(weights * deviations / np.sqrt(counts))
        margin = NON_INFERIORITY_MARGIN * weights.sum()
        return bool(weights @ differences + margin > CRITICAL_Z_SCORE * standard_error)


def generate_selection_folds(data: Dataset, seed: int) -> list[Fold]:
    """Return as many of DEFAULT_FOLD_COUNT folds as are needed to hold out the target numbers of rows."""
    class_sizes = find_observations(data).compute_effective_sizes(get_weights(data), data.codes)
    minority_size = max(class_sizes.sum() - class_sizes.max(), 1)
    fraction = max(TARGET_HELD_OUT_ROWS / class_sizes.sum(), TARGET_HELD_OUT_MINORITY_ROWS / minority_size)
    folds = generate_folds(data, DEFAULT_FOLD_COUNT, 1, seed)
    return list(islice(folds, math.ceil(DEFAULT_FOLD_COUNT * fraction)))


def select_candidate(candidates: Sequence[Candidate]) -> tuple[Candidate, list[FoldResult]]:
    """Return the candidate of least loss, and each fold's result for the candidate that the other folds select.

    The best candidate's own results would be optimistic, because the same rows selected it.
    """
    losses = np.array([candidate.fold_losses for candidate in candidates])
    totals = losses.sum(axis=1, keepdims=True)
    other_fold_losses = totals - losses if losses.shape[1] > 1 else totals
    results = [candidates[index].results[fold] for fold, index in enumerate(other_fold_losses.argmin(axis=0))]
    return candidates[int(totals.argmin())], results
