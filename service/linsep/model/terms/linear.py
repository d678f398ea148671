"""The linear term."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.model.terms.base import ColumnEffect, ContributionStatistics, ExplainedRows, Term
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import Points
from linsep.recipe import Recipe, sql
from linsep.recipe.missing_values import ImputedValues

# One row that is mostly zeros, such as a text, is scored from only the weights of its nonzero features.
_MIN_WEIGHTS_FOR_GATHER = 50_000
_MAX_GATHERED_FRACTION = 0.05


@dataclass(frozen=True)
class LinearTerm(Term):
    """weights @ x, over all features at once. An imputed mean needs no special case, since E[w x] = w E[x]."""

    weights: Matrix
    """(k, d). A feature that another term holds has a weight of 0."""

    @property
    def coefficients(self) -> Matrix:
        return self.weights

    @property
    def derived_feature_count(self) -> int:
        return 0

    def count_parameters(self) -> int:
        return int(np.count_nonzero(self.weights, axis=1).max())

    def find_used_features(self) -> Mask:
        is_used: Mask = self.weights != 0
        return is_used

    def compute_scores(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        if len(self.weights) == 1:
            column: Matrix = (points @ self.weights[0])[:, None]
            return column
        if len(points) == 1 and self.weights.size > _MIN_WEIGHTS_FOR_GATHER:
            point = points.to_array()[0]
            features = np.flatnonzero(point != 0)
            if len(features) < _MAX_GATHERED_FRACTION * len(point):
                scores: Matrix = (self.weights.take(features, axis=1) @ point[features])[None]
                return scores
        all_scores: Matrix = points @ self.weights.T
        return all_scores

    def score_row(self, point: Matrix, imputed: ImputedValues | None) -> float:
        score: float = np.vdot(point, self.weights).item()
        return score

    def mark_reason_candidates(
        self, is_candidate: Mask, means: Vector | None, score_indices: Indices, reason_count: int
    ) -> None:
        """A feature that is 0 contributes -weight * mean, so mark the `reason_count` largest of those in each score."""
        absent = np.flatnonzero(~is_candidate)
        for score_index in score_indices:
            with np.errstate(over="ignore"):
                sizes = np.zeros(len(absent)) if means is None else np.abs(means * self.weights[score_index])[absent]
            cutoff = np.partition(sizes, -reason_count)[-reason_count] if len(absent) > reason_count else -1
            is_candidate[absent[sizes > cutoff]] = True
            # Ties go to the lowest indices, as in a dense row.
            is_candidate[absent[sizes == cutoff][:reason_count]] = True

    def write_contributions(self, contributions: Matrix, rows: ExplainedRows) -> None:
        features = slice(None) if rows.features is None else rows.features
        weights = self.weights[:, features][rows.score_indices]
        np.multiply(rows.values, weights, out=contributions)
        if rows.means is not None:
            contributions -= rows.means[features] * weights

    def measure(self, statistics: ContributionStatistics) -> Self:
        data = statistics.data
        weights = statistics.center_scores(self.weights)
        statistics.variances[:] = (weights * data.compute_standard_deviations(data.points)) ** 2
        for feature, fill in data.recipe.numeric_fills.items():
            statistics.fill_deviations[feature] = weights[:, feature] * (fill - statistics.means[feature])
        return self

    def write_effects(self, effects: Sequence[ColumnEffect], recipe: Recipe, score_index: int) -> None:
        weights = self.weights[score_index]
        for effect in effects:
            encoder = recipe.encoders.get(effect.column)
            if encoder is None:
                # A plain numeric column. Creating an encoder for each would double the time on a wide table.
                effect.fields["weight"] = weights.item(effect.features[0])
            else:
                effect.fields |= encoder.build_effect(weights[effect.features].tolist())

    def render_sql(
        self, effect: ColumnEffect, recipe: Recipe, context: sql.Context, means: Vector | None
    ) -> sql.Expression:
        weights = self.weights[0, effect.features]
        unknown_score = None if means is None else float(weights @ means[effect.features])
        missing_score = effect.fields.get("missing", unknown_score)
        return recipe.get_encoder(effect.column).render_sql(weights.tolist(), context, missing_score, unknown_score)
