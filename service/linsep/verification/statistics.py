"""Checks the statistics of the training rows that a document holds: means, and each column's importance."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linsep.errors.messages import format_value
from linsep.model import Scorer
from linsep.model.documents import list_score_documents
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import replace_non_finite
from linsep.points import make_points
from linsep.proof.numbers import UNDERFLOW
from linsep.recipe.dataset import Dataset
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH
from linsep.schemas.effects import Effect
from linsep.schemas.model import Model
from linsep.verification.claims import Document, prefix_rejection
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.moments import compute_standard_deviations
from linsep.verification.report import require
from linsep.verification.scores import TrainingScores

# A variance that is summed from covariances can cancel, which leaves its square root with half of the digits.
_DEVIATION_TOLERANCE = 1e-6
# The variance of a smaller standard deviation may underflow.
_MIN_DEVIATION = 1e-150


def check_means(document: Document, data: Dataset, coverage: FieldCoverage) -> Iterator[str]:
    if document.recipe is None or document.recipe.means is None:
        return
    actual = np.array(document.recipe.means)
    expected = replace_non_finite(data.normalize_weights() @ data.points)
    tolerances = RELATIVE_TOLERANCE * data.points.compute_column_max_abs() + len(data.points) * UNDERFLOW
    is_different = np.abs(actual - expected) > tolerances
    if len(actual) > MAX_UNABRIDGED_LENGTH:
        # A very wide document has 0 for the features that no score uses.
        is_different &= (actual != 0) | _find_used_features(document)
    index = int(is_different.argmax())
    require(
        not is_different.any(),
        f"recipe.means has {actual.item(index)!r} for {format_value(data.features[index])}; "
        f"the data gives {expected.item(index)!r}.",
    )
    coverage.mark(document.recipe, "means")
    yield "recipe.means are the features' means, up to rounding."


def _find_used_features(document: Document) -> Mask:
    if not isinstance(document, Model):
        return np.zeros(len(document.features), bool)
    is_used: Mask = Scorer.from_document(document).additive_model.find_used_features().any(axis=0)
    return is_used


def check_effects(model: Model, scores: TrainingScores, coverage: FieldCoverage) -> Iterator[str]:
    if model.effects is None:
        return
    statistics = _ColumnStatistics(scores)
    _check_effect_count(model, model.effects, scores, coverage)
    _check_importances(model.effects, statistics, slice(None), coverage)
    for index, part in enumerate(list_score_documents(model)):
        if part is not model:
            _check_importances(part.effects or (), statistics, slice(index, index + 1), coverage)
        for effect in part.effects or ():
            if effect.curve is not None:
                heights = np.abs(effect.curve.values).max()
                mean = statistics.compute_curve_means(effect.column)[index]
                with prefix_rejection(f"The effect of {format_value(effect.column)}"):
                    coverage.check_number(effect.curve, "curve.mean", mean, RELATIVE_TOLERANCE * heights, heights)
            if effect.mean is not None:
                joint = statistics.joint_moments[tuple(effect.columns or ())]
                tolerance = RELATIVE_TOLERANCE * joint.magnitude
                with prefix_rejection(f"The effect of {format_value(effect.column)}"):
                    coverage.check_number(effect, "mean", joint.means[index], tolerance, joint.magnitude or 1)
    yield "Each effect's importance is the standard deviation of its contribution to the score, up to rounding."


def _check_effect_count(
    model: Model, effects: Sequence[Effect], scores: TrainingScores, coverage: FieldCoverage
) -> None:
    used_columns = scores.data.recipe.find_source_columns(scores.additive_model.find_used_features().any(axis=0))
    omitted_count = len(set(used_columns).difference(effect.column for effect in effects if not effect.columns))
    require(
        (model.effects_left_out or 0) == omitted_count,
        f"effects_left_out is {format_value(model.effects_left_out)}, but effects omits {omitted_count:,} columns.",
    )
    coverage.mark(model, "effects_left_out")


def _check_importances(
    effects: Sequence[Effect], statistics: _ColumnStatistics, hyperplanes: slice, coverage: FieldCoverage
) -> None:
    """An importance is the root mean square of the column's standard deviations in the scores of `hyperplanes`."""
    for effect in effects:
        coverage.mark(effect, "column", "columns")
        if effect.importance is None:
            continue
        deviations, tolerances = statistics.compute_deviations(effect)
        scaled = deviations[hyperplanes] / np.sqrt(len(deviations[hyperplanes]))
        expected = float(np.hypot.reduce(scaled, initial=0.0))
        with prefix_rejection(f"The effect of {format_value(effect.column)}"):
            tolerance = tolerances[hyperplanes].max() + _MIN_DEVIATION
            coverage.check_number(effect, "importance", expected, tolerance, max(expected, 1))
    importances = [effect.importance for effect in effects if effect.importance is not None]
    require(all(first >= second for first, second in pairwise(importances)), "effects is not sorted by importance.")


class _Moments(NamedTuple):
    means: Vector
    deviations: Vector
    magnitude: float
    """The largest absolute contribution."""


class _ColumnStatistics:
    """The weighted moments, over the training rows, of each column's contribution to each score."""

    def __init__(self, scores: TrainingScores) -> None:
        self._data = scores.data
        self._additive_model = scores.additive_model
        self._weights = scores.data.normalize_weights()
        self._feature_deviations = compute_standard_deviations(scores.data.points, self._weights)
        self._curves = {curve.feature: curve for curve in scores.additive_model.curves}
        self._cache: dict[str, tuple[Vector, Vector]] = {}

    def compute_curve_means(self, column: str) -> Vector:
        """Return shape (hyperplanes,)."""
        means: Vector = self._weights @ self._evaluate_curve(self._data.recipe.feature_indices[column][0])
        return means

    @cached_property
    def joint_moments(self) -> dict[tuple[str, ...], _Moments]:
        """By the columns of each joint effect."""
        moments = {}
        points = self._data.points
        for term in self._additive_model.joint_terms:
            means = np.zeros(term.means.T.shape)
            magnitudes = np.zeros(len(means))
            for rows, contributions in term.iter_contributions(points, None):
                means += np.tensordot(self._weights[rows], contributions, 1)
                magnitudes = np.maximum(magnitudes, np.abs(contributions).max(axis=(0, 2)))
            variances = np.zeros(means.shape)
            for rows, contributions in term.iter_contributions(points, None):
                variances += np.tensordot(self._weights[rows], self._center_scores(contributions - means) ** 2, 1)
            for index, columns in enumerate(term.effect_columns):
                moments[columns] = _Moments(means[index], np.sqrt(variances[index]), magnitudes[index])
        return moments

    def compute_deviations(self, effect: Effect) -> tuple[Vector, Vector]:
        """Return the standard deviations and their tolerances, each of shape (hyperplanes,)."""
        if effect.columns is not None:
            joint = self.joint_moments.get(tuple(effect.columns))
            require(joint is not None, f"effects ranks {format_value(effect.column)}, which no score has.")
            assert joint is not None
            return joint.deviations, np.full(len(joint.deviations), _DEVIATION_TOLERANCE * joint.magnitude)
        column = effect.column
        if column not in self._cache:
            self._cache[column] = self._compute_deviations(np.array(self._data.recipe.feature_indices[column]))
        return self._cache[column]

    def _compute_deviations(self, features: Indices) -> tuple[Vector, Vector]:
        coefficients = self._additive_model.a[:, features].T
        magnitudes = self._feature_deviations[features] @ (
            np.abs(coefficients) + np.abs(self._center_scores(coefficients))
        )
        has_curve = features[0] in self._curves
        if len(features) == 1 and not has_curve:
            deviations = np.abs(self._center_scores(coefficients)[0]) * self._feature_deviations[features[0]]
            return deviations, _DEVIATION_TOLERANCE * magnitudes
        contributions = self._data.points.take_columns(features) @ coefficients
        if has_curve:
            contributions += self._evaluate_curve(features[0])
            magnitudes += np.abs(self._curves[features[0]].heights).max()
        rounding = RELATIVE_TOLERANCE * np.abs(contributions).max()
        deviations = compute_standard_deviations(make_points(self._center_scores(contributions)), self._weights)
        return deviations, _DEVIATION_TOLERANCE * magnitudes + rounding

    def _center_scores(self, values: Matrix) -> Matrix:
        """The last axis of `values` is the hyperplane. Multinomial scores are defined only up to a common shift."""
        if self._additive_model.negative is None:
            return values - values.mean(axis=-1, keepdims=True)
        return values

    def _evaluate_curve(self, feature: int) -> Matrix:
        """Return shape (rows, hyperplanes)."""
        return self._curves[feature].evaluate(self._data.points.take_columns(np.array([feature])).to_array()[:, 0])
