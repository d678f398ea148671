"""The documents that hold metrics: an evaluation, and a model's `cross_validation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.answers import Evaluation, ScoredRows
from linsep.schemas.model import CrossValidation, Fold, Performance
from linsep.schemas.options import FitOptions
from linsep.training.model_selection.cross_validation import FoldResult
from linsep.training.model_selection.metrics import Metrics


def build_evaluation_document(
    data: Dataset, metrics: Metrics, objective: float | None, scores: Vector | Matrix | None
) -> Evaluation:
    """With `scores`, the document has every row, in arrays that only `export.evaluation` can serialize."""
    scored = None
    if scores is not None:
        arrays: dict[str, Any] = {
            "rows": data.get_input_rows(np.arange(len(scores))),
            "labels": np.array(data.classes, object)[data.codes],
            "scores": scores,
        }
        scored = ScoredRows.model_construct(**arrays)
    return Evaluation(
        rows=len(data.codes),
        objective=objective,
        **_build_performance_fields(metrics),
        classes=list(data.classes),
        confusion=metrics.confusion.tolist(),
        scored=scored,
        notes=list(data.notes),
    )


def build_cross_validation(results: Sequence[FoldResult], options: FitOptions) -> CrossValidation:
    fold_metrics = [result.compute_metrics() for result in results]
    folds = [
        Fold(
            repeat=result.repeat,
            fold=result.fold,
            rows=int(result.counts.sum()),
            penalty=result.penalty if options.penalty == "auto" else None,
            selected=result.selected_features,
            **_build_performance_fields(metrics),
        )
        for result, metrics in zip(results, fold_metrics, strict=True)
    ]
    pooled = Metrics.from_folds(fold_metrics)
    histogram = None
    if results[0].class_count == 2 and pooled.log_loss is not None:
        histogram = np.sum([result.compute_histogram() for result in results], axis=0).tolist()
    return CrossValidation(
        folds=folds, confusion=pooled.confusion.tolist(), histogram=histogram, **_build_performance_fields(pooled)
    )


def _build_performance_fields(metrics: Metrics) -> dict[str, Any]:
    return {name: getattr(metrics, name) for name in Performance.model_fields}
