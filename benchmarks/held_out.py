"""Metrics of linsep and of a peer on held-out rows."""

import statistics
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial

import httpx
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.formats import require_success
from benchmarks.runner import Peer, run_in_subprocess, select_fastest
from benchmarks.timing import time_call
from tests.inputs import Input

WARM_UP_INPUT = Input("", pd.DataFrame({"x": np.arange(40.0)}), np.arange(40) % 2)
"""Fitted before timing starts, so that no fold includes lazy imports or worker startup."""


@dataclass(frozen=True)
class Subset:
    """Rows of a table, in the forms that linsep and the peers take."""

    file: tuple[str, bytes]
    """The name and content of the file for linsep."""
    parsed: Input


@dataclass(frozen=True)
class Fold:
    training: Subset
    held_out: Subset
    classes: Sequence[object]
    """The label in the file for each class index."""


@dataclass(frozen=True)
class Metrics:
    """The metrics of one fold, or their means. A metric that the classifier does not provide is NaN."""

    auc: float = np.nan
    log_loss: float = np.nan
    accuracy: float = np.nan
    seconds: float = np.nan
    estimated_auc: float = np.nan
    estimated_accuracy: float = np.nan
    remark: str = ""
    """The peer's fastest configuration, or the reason why there are no metrics."""


def average_metrics(samples: Sequence[Metrics]) -> Metrics:
    names = [field.name for field in fields(Metrics) if field.name != "remark"]
    return Metrics(**{name: statistics.fmean(getattr(sample, name) for sample in samples) for name in names})


def evaluate_linsep(http: httpx.Client, query: str, folds: Sequence[Fold]) -> Metrics:
    """Return the mean metrics. `seconds` covers the whole /fit request, with its upload, parsing and storage."""
    return average_metrics([_evaluate_linsep_on_fold(http, query, fold) for fold in folds])


def _evaluate_linsep_on_fold(http: httpx.Client, query: str, fold: Fold) -> Metrics:
    response, seconds = time_call(partial(http.post, f"/fit?{query}", files={"file": fold.training.file}))
    model = require_success(response).json()
    route = f"/predict?model_id={model['model_id']}&unknown=average"
    prediction = require_success(http.post(route, files={"file": fold.held_out.file})).json()

    index_by_label = {normalize_label(label): index for index, label in enumerate(fold.classes)}
    has_probabilities = bool(prediction.get("probabilities"))
    scores = np.array(prediction["probabilities" if has_probabilities else "scores"])
    if scores.ndim == 1:
        positive_index = index_by_label[normalize_label(model["positive"])]
        class_indices = [1 - positive_index, positive_index]
        scores = np.column_stack([1 - scores, scores])
    else:
        class_indices = [index_by_label[normalize_label(label)] for label in model["classes"]]
    predicted = np.array([index_by_label[normalize_label(label)] for label in prediction["labels"]])
    metrics = compute_metrics(fold, predicted, class_indices, scores, are_probabilities=has_probabilities)

    estimates = model.get("cross_validation") or {}
    # The conversion turns None into NaN.
    auc, accuracy = np.array([estimates.get("auc"), estimates.get("accuracy")], dtype=float)
    return replace(metrics, seconds=seconds, estimated_auc=auc, estimated_accuracy=accuracy)


def evaluate_peer(peer: Peer, folds: Sequence[Fold]) -> Metrics:
    """Return the mean metrics of the configuration that is fastest on the first fold. `seconds` covers only `fit`."""
    configuration = peer[0] if len(peer) == 1 else select_fastest(peer, folds[0].training.parsed).configuration

    def evaluate_fold(fold: Fold) -> Metrics:
        model, seconds = time_call(partial(configuration.run, fold.training.parsed))
        probabilities = model.predict_proba(fold.held_out.parsed.points)
        predicted = model.classes_[probabilities.argmax(axis=1)]
        metrics = compute_metrics(fold, predicted, model.classes_, probabilities, are_probabilities=True)
        return replace(metrics, seconds=seconds)

    def evaluate_folds() -> list[tuple[Metrics, float]]:
        configuration.run(WARM_UP_INPUT)
        return [(average_metrics([evaluate_fold(fold) for fold in folds]), 0)]

    measurement = run_in_subprocess(configuration, evaluate_folds)
    if measurement.status == "crashed":
        return Metrics(remark=f"crashed: {measurement.result}")
    return replace(measurement.result, remark=str(configuration))


def compute_metrics(
    fold: Fold, predicted: np.ndarray, class_indices: Sequence[int], scores: np.ndarray, *, are_probabilities: bool
) -> Metrics:
    """Compute the macro-averaged one-vs-rest AUC, the log loss and the accuracy on the fold's held-out rows.

    `predicted` has shape (rows,), and `scores` has shape (rows, len(class_indices)).
    """
    actual = fold.held_out.parsed.labels
    # A rare class that is absent from the training rows gets a score of 0.
    all_scores = np.zeros((len(actual), len(fold.classes)))
    all_scores[:, class_indices] = scores
    auc = statistics.fmean(roc_auc_score(actual == label, all_scores[:, label]) for label in np.unique(actual))
    loss = log_loss(actual, all_scores, labels=range(len(fold.classes))) if are_probabilities else np.nan
    return Metrics(auc, loss, float(np.mean(predicted == actual)))


def normalize_label(label: object) -> object:
    """Return a key that is equal for a label as pandas parses it and as linsep does."""
    with suppress(ValueError):
        return float(str(label))
    return str(label).strip().casefold()
