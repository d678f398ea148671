"""Writes the fields of a model document that describe its scores. `model.documents` is the inverse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from linsep.model import AdditiveModel, LinearTerm, PolynomialTerm
from linsep.model.feature_groups import FeatureGroups
from linsep.model.terms import ColumnEffect
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset
from linsep.recipe.expanded_dataset import ExpandedDataset
from linsep.reporting.importance import measure_importances
from linsep.schemas.base import Label
from linsep.schemas.effects import Calibration, Effect
from linsep.schemas.model import ClassScore, Hyperplane

MAX_LISTED_EFFECTS = 1000
"""A longer list is truncated. On a table of few rows, writing it would take longer than the fit."""
TRUNCATED_EFFECT_COUNT = 100
# Validating a whole list takes a third of the time of constructing its items one by one.
_EFFECT_LIST = TypeAdapter(list[Effect])


@dataclass(frozen=True)
class ScoreFields:
    model: dict[str, Any]
    """`hyperplane`, `baseline`, `effects`, `effects_left_out`, `calibration`, `threshold` and `class_scores`."""
    pairs: list[dict[str, Any]]
    """For each pair of classes, in the order of the scores: `hyperplane`, and those of the above that it has."""


def write_score_fields(model: AdditiveModel, data: Dataset) -> ScoreFields:
    """Describe `model`, with the importances of the columns in its training set `data`."""
    if isinstance(data, ExpandedDataset):
        # Training took each product for a feature. The document has it as a term.
        linear_weights, product_weights = np.hsplit(model.a, [-len(data.monomials.products)])
        polynomial = PolynomialTerm(data.monomials, product_weights)
        model = replace(model, terms=[LinearTerm(linear_weights)], joint_terms=[polynomial])
        data = data.drop_products()
    groups = FeatureGroups(data.recipe)
    with np.errstate(all="ignore"):
        model, importances = measure_importances(model, data, groups)
    return _ScoreWriter(model, data.recipe, groups, importances).write_fields(data.classes)


def write_unmeasured_score_fields(model: AdditiveModel, recipe: Recipe, classes: Sequence[Label]) -> ScoreFields:
    """Describe a `model` whose training rows are not available. The effects are in the order of the columns."""
    return _ScoreWriter(model, recipe, FeatureGroups(recipe), None).write_fields(classes)


class _ScoreWriter:
    """Here an index of a column may exceed the recipe's columns, and then denotes one of the joint effects."""

    def __init__(self, model: AdditiveModel, recipe: Recipe, groups: FeatureGroups, importances: Matrix | None) -> None:
        self._model = model
        self._recipe = recipe
        self._groups = groups
        self._importances = importances
        is_column_used = groups.sum_by_column(model.find_used_features().astype(float)) > 0
        self._joint_effects = dict(enumerate(model.joint_effects, start=is_column_used.shape[1]))
        is_joint_used = np.ones((model.score_count, len(self._joint_effects)), bool)
        self._is_column_used: Mask = np.hstack([is_column_used, is_joint_used])

    def write_fields(self, classes: Sequence[Label]) -> ScoreFields:
        model = self._model
        importances = None if self._importances is None else _compute_root_mean_square(self._importances)
        columns, omitted_count = self._choose_top_level_columns(importances)
        threshold = model.zero_score_probability if model.threshold is None else model.threshold
        fields: dict[str, Any] = {"hyperplane": None, "effects_left_out": omitted_count or None, "threshold": threshold}
        empty_pairs = [{"hyperplane": None}] * math.comb(len(classes), 2)
        if len(classes) == 2:
            return ScoreFields(fields | self._write_score(0, columns), empty_pairs)

        fields["effects"] = [
            Effect(**self._identify_effect(column), importance=importance)
            for column, importance in _zip_importances(columns, importances)
        ]
        scores = [self._write_score(index, self._choose_score_columns(index)) for index in range(model.score_count)]
        if model.negative is not None:
            return ScoreFields(fields, scores)
        fields["class_scores"] = [
            ClassScore(label=label, **score) for label, score in zip(classes, scores, strict=True)
        ]
        return ScoreFields(fields, empty_pairs)

    def _choose_top_level_columns(self, importances: Vector | None) -> tuple[Indices, int]:
        """Return the columns of the model's own `effects`, and the number of used columns that are omitted."""
        is_used = self._is_column_used.any(axis=0)
        columns = np.arange(len(is_used)) if len(is_used) <= MAX_LISTED_EFFECTS else np.flatnonzero(is_used)
        effects_define_score = self._model.score_count == 1 and not self._model.is_linear
        count = len(columns) if len(columns) <= MAX_LISTED_EFFECTS or effects_define_score else TRUNCATED_EFFECT_COUNT
        return _rank_columns(columns, importances, count), len(columns) - count

    def _choose_score_columns(self, score_index: int) -> Indices | None:
        """Return the columns of the `effects` of one of several scores, or None if a hyperplane describes it."""
        if self._model.is_linear:
            return None
        columns = np.flatnonzero(self._is_column_used[score_index])
        return _rank_columns(columns, self._get_importances(score_index), len(columns))

    def _get_importances(self, score_index: int) -> Vector | None:
        return None if self._importances is None else self._importances[score_index]

    def _write_score(self, score_index: int, columns: Indices | None) -> dict[str, Any]:
        model = self._model
        fields: dict[str, Any] = {"hyperplane": None}
        if model.is_linear:
            fields["hyperplane"] = Hyperplane(a=model.a[score_index].tolist(), b=float(model.b[score_index]))
        if columns is not None:
            fields["baseline"] = float(model.intercepts[score_index]) + 0.0  # Adding 0 normalizes -0.
            fields["effects"] = self._write_effects(score_index, columns)
        if model.calibration is not None:
            slope, offset = model.calibration[score_index].tolist()
            fields["calibration"] = Calibration(slope=slope, offset=offset)
        return fields

    def _write_effects(self, score_index: int, columns: Indices) -> list[Effect]:
        effects = []
        column_effects = []
        for column, importance in _zip_importances(columns, self._get_importances(score_index)):
            fields = self._identify_effect(column)
            fields["importance"] = importance
            effects.append(fields)
            if column in self._joint_effects:
                fields |= self._joint_effects[column].build_fields(score_index)
            else:
                column_effects.append(ColumnEffect(fields["column"], self._groups.get_features(column), fields))
        self._model.write_effects(column_effects, self._recipe, score_index)
        return _EFFECT_LIST.validate_python(effects)

    def _identify_effect(self, column: int) -> dict[str, Any]:
        joint_effect = self._joint_effects.get(column)
        if joint_effect is None:
            return {"column": self._recipe.columns[column]}
        return {"column": joint_effect.name, "columns": list(joint_effect.columns)}


def _compute_root_mean_square(importances: Matrix) -> Vector:
    """Reduce `importances` (score count, column count) over the scores, without overflow."""
    if len(importances) == 1:
        return importances.ravel()
    return np.asarray(np.hypot.reduce(importances / math.sqrt(len(importances)), axis=0))


def _rank_columns(columns: Indices, importances: Vector | None, count: int) -> Indices:
    """Return the `count` most important of `columns`, in descending order. Ties keep the order of the columns."""
    if importances is None:
        return columns[:count]
    if count < len(columns):
        columns = np.sort(columns[np.argpartition(-importances[columns], count)[:count]])
    return columns[np.argsort(-importances[columns], kind="stable")]


def _zip_importances(columns: Indices, importances: Vector | None) -> list[tuple[int, float | None]]:
    values = [None] * len(columns) if importances is None else importances[columns].tolist()
    return list(zip(columns.tolist(), values, strict=True))
