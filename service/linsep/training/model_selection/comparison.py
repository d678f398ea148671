"""The differences between two models' metrics on the same rows, with paired 95% intervals.

Each metric is, to first order, a sum of one *influence* for each row, and those sum to 0. The variance of a difference
is then the sum of the squared differences of the influences. For the AUC of two classes, that is the estimator of
DeLong, DeLong and Clarke-Pearson (1988). A row with an integer weight counts as that many independent observations.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from linsep.model import AdditiveModel, Predictions
from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.training.model_selection.metrics import compute_log_losses, compute_placements, iter_rankings
from linsep.training.rows.observations import count_repeats

CRITICAL_VALUE = float(ndtri(0.975))


class PredictedRows(NamedTuple):
    data: Dataset
    model: AdditiveModel
    predictions: Predictions


class PairedDifference(NamedTuple):
    estimate: float
    low: float | None
    """None if there are too few observations to estimate a variance."""
    high: float | None


class _Linearization(NamedTuple):
    value: float
    influences: Vector


def compare_models(first: PredictedRows, second: PredictedRows) -> dict[str, PairedDifference]:
    """Return the first model's metrics less the second's, for those of auc, accuracy and log_loss that both have."""
    data = first.data
    repeats = count_repeats(data)
    first_metrics = _linearize_metrics(first)
    second_metrics = _linearize_metrics(second)
    differences = {}
    for name in first_metrics.keys() & second_metrics.keys():
        estimate = first_metrics[name].value - second_metrics[name].value
        influences = first_metrics[name].influences - second_metrics[name].influences
        # The AUC is conditional on the sizes of the classes.
        strata = data.codes if name == "auc" else np.zeros_like(data.codes)
        sizes = np.bincount(strata, repeats)[strata]
        if sizes.min() < 2:
            differences[name] = PairedDifference(estimate, None, None)
            continue
        half_width = CRITICAL_VALUE * float(np.sqrt((influences**2 / repeats) @ (sizes / (sizes - 1))))
        bound = np.inf if name == "log_loss" else 1.0
        low, high = np.clip([estimate - half_width, estimate + half_width], -bound, bound).tolist()
        differences[name] = PairedDifference(estimate, low, high)
    return differences


def _linearize_metrics(rows: PredictedRows) -> dict[str, _Linearization]:
    data, model, predictions = rows
    codes = data.codes
    weights = data.normalize_weights()
    metrics = {"accuracy": _linearize_mean((predictions.class_indices == codes).astype(float), weights)}
    if predictions.probabilities is not None:
        metrics["log_loss"] = _linearize_mean(compute_log_losses(predictions, model, codes), weights)
    areas = []
    for scores, is_positive in iter_rankings(predictions, model, codes):
        placements = compute_placements(scores, is_positive, weights)
        positives = _linearize_mean(placements, weights * is_positive)
        negatives = _linearize_mean(placements, weights * ~is_positive)
        areas.append(_Linearization(positives.value, positives.influences + negatives.influences))
    if areas:
        values, influences = zip(*areas, strict=True)
        metrics["auc"] = _Linearization(float(np.mean(values)), np.mean(influences, axis=0))
    return metrics


def _linearize_mean(values: Vector, weights: Vector) -> _Linearization:
    fractions = weights / weights.sum()
    mean = float(fractions @ values)
    return _Linearization(mean, fractions * (values - mean))
