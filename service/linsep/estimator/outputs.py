"""Arranges a model's scores and weights as scikit-learn expects: by `classes_`, and by the columns of X."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import logit

from linsep.model import AdditiveModel
from linsep.model.feature_groups import FeatureGroups
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON, MAX_FLOAT
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset
from linsep.reporting.importance import measure_importances
from linsep.tables.table import Table


@dataclass(frozen=True)
class ClassLayout:
    """Maps the model's classes to `classes_`, which is sorted and also has the classes of excluded rows."""

    model: AdditiveModel
    indices: Indices
    """The index in `classes_` of each of the model's classes."""
    class_count: int

    def arrange_scores(self, scores: Vector | Matrix, offset_factor: float = 1.0) -> Vector | Matrix:
        """Return the values of `decision_function`. With `offset_factor=0`, return only their linear part."""
        absent_score = -MAX_FLOAT * offset_factor
        if scores.ndim == 2:
            return self._spread_columns(scores, absent_score)
        slope, offset = self._compute_decision_map()
        positive_scores = slope * scores + offset_factor * offset
        columns = self._spread_columns(self._pair_columns(positive_scores, -positive_scores), absent_score)
        return columns[:, 1] if self.class_count == 2 else columns

    def arrange_probabilities(self, probabilities: Vector | Matrix) -> Matrix:
        if probabilities.ndim == 1:
            probabilities = self._pair_columns(probabilities, 1 - probabilities)
        return self._spread_columns(probabilities, 0.0)

    def arrange_hyperplanes(self) -> tuple[Matrix, Vector]:
        """Return the weights (scores, features) and the intercepts. A model that votes has a score for each pair."""
        model = self.model
        if model.one_vs_one is not None:
            assert model.negative is not None
            pairs = self.indices[np.array([model.positive, model.negative])]
            order = np.lexsort((pairs.max(axis=0), pairs.min(axis=0)))
            signs = np.where(pairs[0] < pairs[1], 1.0, -1.0)[order]
            return signs[:, None] * model.a[order], signs * model.intercepts[order]
        weights, intercepts = (
            (model.a[0], model.intercepts) if model.score_count == 1 else (model.a.T, model.intercepts[None])
        )
        return np.atleast_2d(self.arrange_scores(weights, 0.0).T), self.arrange_scores(intercepts).ravel()

    def _compute_decision_map(self) -> tuple[float, float]:
        """Return the slope and the offset that make a score positive where the positive class is predicted."""
        model = self.model
        if model.calibration is None or model.threshold in (None, model.zero_score_probability):
            return 1.0, 0.0
        slope, offset = model.calibration[0].tolist()
        offset -= float(logit(np.clip(model.threshold, 1 / MAX_FLOAT, 1 - EPSILON)))
        return (1.0, offset / slope) if slope > 0 else (slope, offset)

    def _pair_columns(self, positive: Vector, negative: Vector) -> Matrix:
        return np.column_stack([negative, positive] if self.model.positive[0] == 1 else [positive, negative])

    def _spread_columns(self, values: Matrix, absent_value: float) -> Matrix:
        columns = np.full((len(values), self.class_count), absent_value)
        columns[:, self.indices] = values
        return columns


@dataclass(frozen=True)
class ColumnLayout:
    """Maps the columns of the model's recipe to those of X, which also has the skipped ones."""

    recipe: Recipe
    table_columns: Sequence[int]
    """The table's index of each of the recipe's columns."""
    table_width: int
    list_columns: Mapping[str, Sequence[int]]
    """The table's columns into which a column of lists was expanded."""

    @classmethod
    def from_dataset(cls, data: Dataset, table: Table) -> Self:
        return cls(data.recipe, data.column_indices or range(len(data.recipe.columns)), table.width, table.list_columns)

    @property
    def has_plain_features(self) -> bool:
        """Whether each feature is the value of one column of X."""
        return not self.list_columns and all(
            encoder.features == [name] for name, encoder in self.recipe.encoders.items()
        )

    def spread_columns(self, values: Matrix) -> Matrix:
        """Convert `values` (k, the recipe's columns) to the columns of X. The items of a list column are summed."""
        spread = np.zeros((len(values), self.table_width))
        spread[:, self.table_columns] = values
        later_items = [column for members in self.list_columns.values() for column in members[1:]]
        return np.add.reduceat(spread, np.delete(np.arange(self.table_width), later_items), axis=1)

    def distribute_importances(self, effects: Sequence[Mapping[str, Any]]) -> Vector:
        """Return the importance of each of the recipe's columns. A joint effect's is divided among its columns."""
        importances = dict.fromkeys(self.recipe.columns, 0.0)
        for effect in effects:
            columns = effect.get("columns") or [effect["column"]]
            for column in columns:
                importances[column] += effect["importance"] / len(columns)
        return np.array(list(importances.values()))


def measure_column_importances(model: AdditiveModel, data: Dataset) -> Vector:
    """Return the importance of every one of the recipe's columns, for a model too wide to list all its effects."""
    with np.errstate(all="ignore"):
        _, importances = measure_importances(model, data, FeatureGroups(data.recipe))
    root_sum_squares: Vector = np.hypot.reduce(importances[:, : len(data.recipe.columns)], axis=0, initial=0.0)
    return root_sum_squares
