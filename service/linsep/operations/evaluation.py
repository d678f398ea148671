"""POST /evaluate."""

import math

import numpy as np

from linsep.errors import InvalidData
from linsep.model import AdditiveModel
from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.reporting.evaluation import build_evaluation_document
from linsep.schemas.answers import Evaluation
from linsep.schemas.base import Label
from linsep.schemas.model import Hyperplane
from linsep.training.methods.programs.formulations import BinaryData, formulate_robust
from linsep.training.methods.programs.pairs import compute_signs, list_class_pairs
from linsep.training.model_selection.comparison import PredictedRows
from linsep.training.model_selection.metrics import Metrics


def parse_hyperplane(data: Dataset, hyperplane: Hyperplane, positive: Label | None) -> AdditiveModel:
    """Return the option `hyperplane` as a model. Raise InvalidData if it does not match `data`."""
    if len(data.classes) != 2:
        raise InvalidData(f"hyperplane requires two classes; the data has {len(data.classes)}.")
    if len(hyperplane.a) != len(data.features):
        raise InvalidData(
            f"hyperplane.a has {len(hyperplane.a)} weights; expected {len(data.features)}, one for each feature."
        )
    [(positive_index, negative_index)] = list_class_pairs(data.classes, positive)
    a = np.array([hyperplane.a])
    b = np.array([hyperplane.b])
    return AdditiveModel.from_hyperplanes(a, b, [positive_index], [negative_index])


def evaluate_model(data: Dataset, additive_model: AdditiveModel, with_scores: bool = False) -> Evaluation:
    """Return the metrics of `additive_model` on `data` and, `with_scores`, each row's label and score."""
    return evaluate_predictions(predict_dataset(data, additive_model, None), with_scores)


def predict_dataset(data: Dataset, additive_model: AdditiveModel, threshold: float | None) -> PredictedRows:
    return PredictedRows(data, additive_model, additive_model.predict(data.points, threshold, imputed=data.imputed))


def evaluate_predictions(rows: PredictedRows, with_scores: bool) -> Evaluation:
    data, additive_model, predictions = rows
    metrics = Metrics.from_predictions(predictions, additive_model, data.codes, data.weights, len(data.classes))
    objective = _compute_robust_objective(data, additive_model, predictions.scores) if len(data.classes) == 2 else None
    return build_evaluation_document(data, metrics, objective, predictions.scores if with_scores else None)


def _compute_robust_objective(data: Dataset, additive_model: AdditiveModel, scores: Vector) -> float:
    """Return the sum over both classes of the weighted mean hinge loss of `scores`, shape (rows,)."""
    signs = compute_signs(data.codes, additive_model.positive[0])
    problem = formulate_robust(BinaryData(data.points, signs, data.weights))
    with np.errstate(over="ignore"):
        objective = problem.compute_objective_from_margins(additive_model.a[0], signs * scores)
    if math.isinf(objective):
        raise InvalidData("objective overflows: the hinge loss of the misclassified rows exceeds the largest double.")
    return objective
