"""The term of piecewise linear curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from linsep.model.terms.base import ColumnEffect, ContributionStatistics, ExplainedRows, Term, find_imputed_cells
from linsep.model.terms.ramps import Ramps
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import Points
from linsep.recipe import NumericEncoder, Recipe, sql
from linsep.recipe.missing_values import ImputedValues
from linsep.schemas.effects import Effect, EffectCurve

# Ramps are evaluated in blocks of about this many values, which fit in the CPU cache.
_RAMP_BLOCK_SIZE = 1 << 15


@dataclass(frozen=True)
class Curve:
    """One feature's contribution to each of k scores: linear between the knots, and constant outside them."""

    feature: int
    knots: Vector
    """(m,), increasing, with m >= 2."""
    heights: Matrix
    """(k, m): the contribution at each knot."""
    means: Vector | None = None
    """(k,): the mean contribution over the training rows. None until `CurveTerm.measure` has computed it."""

    def evaluate(self, values: Vector) -> Matrix:
        """Return the contributions (n, k) at `values` (n,)."""
        return np.array([np.interp(values, self.knots, heights) for heights in self.heights]).T

    def to_document(self, score_index: int) -> EffectCurve:
        assert self.means is not None
        return EffectCurve(
            knots=self.knots.tolist(), values=self.heights[score_index].tolist(), mean=self.means.item(score_index)
        )


class CurveTerm(Term):
    """The sum of all of a model's curves, as one matrix product: first heights + ramps(x) @ rises.T.

    An imputed value contributes the curve's mean, which differs from the curve's height at the feature's mean.
    """

    def __init__(self, curves: Sequence[Curve], feature_count: int) -> None:
        """`curves` is not empty, and has at most one curve for each feature."""
        self.curves = curves
        self._curves_by_feature = {curve.feature: curve for curve in curves}
        self._ramps = Ramps(feature_count, {curve.feature: curve.knots for curve in curves})
        self._features = self._ramps.curve_features
        self._rises = np.hstack([np.diff(curve.heights) for curve in curves])
        self._first_ramps = self._ramps.curve_indices.searchsorted(np.arange(len(curves)))
        self._first_height_sums = sum(curve.heights[:, 0] for curve in curves)
        # (k, curve count): each curve's mean minus its first height.
        self._mean_rises = np.zeros((len(self._rises), len(curves)))
        for index, curve in enumerate(curves):
            if curve.means is not None:
                self._mean_rises[:, index] = curve.means - curve.heights[:, 0]

    @classmethod
    def from_rises(cls, ramps: Ramps, rises: Mapping[int, Matrix]) -> Self | None:
        """Build curves that start at 0 from the output of `ramps.split_coefficients`. Return None if all are 0."""
        curves = []
        for feature, curve_rises in rises.items():
            if curve_rises.any():
                # A cumulative sum keeps a monotone curve monotone after rounding. Adding 0 normalizes -0.
                heights = np.cumsum(np.pad(curve_rises, ((0, 0), (1, 0))), axis=1) + 0.0
                curves.append(Curve(feature, ramps.knots[feature], heights))
        return cls(curves, ramps.feature_count) if curves else None

    @property
    def coefficients(self) -> Matrix:
        return self._rises

    @property
    def derived_feature_count(self) -> int:
        return int(self._rises.shape[1])

    def count_parameters(self) -> int:
        return self.derived_feature_count

    def find_used_features(self) -> Mask:
        is_used = np.zeros((len(self._rises), self._ramps.feature_count), bool)
        for curve in self.curves:
            is_used[:, curve.feature] = curve.heights.any(axis=1)
        return is_used

    def compute_scores(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        values = points.take_columns(self._features).to_array()
        is_imputed = find_imputed_cells(imputed, self._features, len(values))
        score_count, ramp_count = self._rises.shape
        block_size = max(_RAMP_BLOCK_SIZE // ramp_count, score_count)
        scores = np.empty((len(values), score_count))
        for start in range(0, len(values), block_size):
            rows = slice(start, start + block_size)
            scores[rows] = self._sum_curves(values[rows], None if is_imputed is None else is_imputed[rows])
        return scores

    def score_row(self, point: Matrix, imputed: ImputedValues | None) -> float:
        is_imputed = find_imputed_cells(imputed, self._features, 1)
        score: float = self._sum_curves(point.take(self._features, axis=1), is_imputed).item()
        return score

    def _sum_curves(self, values: Matrix, is_imputed: Mask | None) -> Matrix:
        """Return the scores (n, k) for `values` (n, curve count)."""
        ramps = self._ramps.evaluate(values)
        if is_imputed is not None:
            ramps[is_imputed[:, self._ramps.curve_indices]] = 0.0
        scores: Matrix = ramps.dot(self._rises.T) + self._first_height_sums
        if is_imputed is not None:
            scores += is_imputed @ self._mean_rises.T
        return scores

    def mark_reason_candidates(
        self, is_candidate: Mask, means: Vector | None, score_indices: Indices, reason_count: int
    ) -> None:
        is_candidate[self._features] = True

    def write_contributions(self, contributions: Matrix, rows: ExplainedRows) -> None:
        columns = self._features if rows.features is None else rows.features.searchsorted(self._features)
        ramps = self._ramps.evaluate(rows.values.take(columns, axis=1))
        rises = np.add.reduceat(ramps * self._rises[rows.score_indices], self._first_ramps, axis=1)
        deviations = rises - self._mean_rises[rows.score_indices]
        is_imputed = find_imputed_cells(rows.imputed, self._features, len(deviations))
        if is_imputed is not None:
            deviations[is_imputed] = 0.0
        contributions[:, columns] = deviations

    def measure(self, statistics: ContributionStatistics) -> Self:
        """On a segment a curve is low + rise * t, so its mean and variance follow from the moments of t."""
        data = statistics.data
        row_weights = data.normalize_weights()
        curves = []
        for curve in self.curves:
            values = data.points.take_columns(np.array([curve.feature])).to_array()[:, 0]
            mass, first_moments, second_moments = _compute_segment_moments(curve.knots, values, row_weights)
            means = curve.heights[:, :-1] @ mass + np.diff(curve.heights) @ first_moments
            curves.append(replace(curve, means=means))

            centered = statistics.center_scores(curve.heights - means[:, None])
            lows = centered[:, :-1]
            rises = np.diff(centered)
            statistics.variances[:, curve.feature] = (
                lows**2 @ mass + 2 * lows * rises @ first_moments + rises**2 @ second_moments
            )
            fill = data.recipe.numeric_fills.get(curve.feature)
            if fill is not None:
                statistics.fill_deviations[curve.feature] = replace(curve, heights=centered).evaluate(np.array([fill]))[
                    0
                ]
        return type(self)(curves, self._ramps.feature_count)

    def write_effects(self, effects: Sequence[ColumnEffect], recipe: Recipe, score_index: int) -> None:
        for effect in effects:
            curve = self._curves_by_feature.get(effect.features[0])
            if curve is None:
                continue
            del effect.fields["weight"]
            effect.fields["curve"] = curve.to_document(score_index)
            fill = recipe.numeric_fills.get(curve.feature)
            if fill is not None:
                effect.fields["missing"] += float(np.interp(fill, curve.knots, curve.heights[score_index]))

    def render_sql(
        self, effect: ColumnEffect, recipe: Recipe, context: sql.Context, means: Vector | None
    ) -> sql.Expression | None:
        if effect.features[0] not in self._curves_by_feature:
            return None
        encoder = recipe.get_encoder(effect.column)
        assert isinstance(encoder, NumericEncoder)
        curve: EffectCurve = effect.fields["curve"]
        weights = encoder.extract_weights(Effect(**effect.fields, column=effect.column, importance=None))
        missing_score = effect.fields.get("missing")
        if missing_score is None and means is not None:
            missing_score = curve.mean + float(means[effect.features] @ weights)

        def render_curve(value: sql.Expression) -> sql.Expression:
            return sql.render_case(_render_segment_branches(curve, value), sql.format_number(None))

        contribution = encoder.render_contribution(render_curve, weights, context)
        return sql.render_case(encoder.render_missing_branches(context, missing_score), contribution)


def _compute_segment_moments(knots: Vector, values: Vector, weights: Vector) -> Matrix:
    """Return (3, segment count): the weighted sums of 1, t and t^2 over the `values` in each segment.

    t runs from 0 to 1 across a segment. A value outside the knots counts as the nearest knot.
    """
    segment_count = len(knots) - 1
    segments = knots[1:-1].searchsorted(values, "right")
    lower_knots = knots[segments]
    t = (np.clip(values, knots[0], knots[-1]) - lower_knots) / (knots[segments + 1] - lower_knots)
    return np.array([np.bincount(segments, terms, segment_count) for terms in (weights, weights * t, weights * t * t)])


def _render_segment_branches(curve: EffectCurve, value: sql.Expression) -> list[sql.Branch]:
    """Return the CASE branches that interpolate `curve` at `value`."""
    is_before = sql.fill_template(":value <= :knot", value=value, knot=curve.knots[0])
    branches = [(is_before, sql.format_number(curve.values[0]))]
    for (left, right), (low, high) in zip(pairwise(curve.knots), pairwise(curve.values), strict=True):
        fraction = sql.fill_template("(:value - :left) / :width", value=value, left=left, width=right - left)
        height = sql.fill_template(":low + :rise * :fraction", low=low, rise=high - low, fraction=fraction)
        branches.append((sql.fill_template(":value <= :knot", value=value, knot=right), height))
    is_after = sql.fill_template(":value > :knot", value=value, knot=curve.knots[-1])
    return [*branches, (is_after, sql.format_number(curve.values[-1]))]
