"""The basis of piecewise linear curves, for both training and scoring.

The ramp of a segment [low, high] is clip((x - low) / (high - low), 0, 1). Its coefficient is the curve's rise over that
segment. So the L1 norm of the coefficients is the curve's total variation, and coefficients of one sign make it
monotone. A hyperplane in this basis is a generalized linear discriminant (Duda and Hart).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points


@dataclass(frozen=True)
class Ramps:
    """A basis expansion. The expanded features are the linear features, followed by the ramps of each curve."""

    feature_count: int
    knots: Mapping[int, Vector]
    """The increasing knots of each feature that has a curve."""
    with_trend: bool = False
    """Whether each curve starts with an extra ramp over its whole range, so that a ridge can shrink it to a line."""
    selected_features: Indices | None = None
    """The increasing features that the basis covers, or None for all. The others get a weight of 0."""

    @property
    def is_identity(self) -> bool:
        return not self.knots and self.selected_features is None

    @cached_property
    def curve_features(self) -> Indices:
        return np.array(list(self.knots), np.intp)

    @cached_property
    def linear_features(self) -> Indices:
        """The selected features that have no curve."""
        if self.selected_features is None:
            return np.delete(np.arange(self.feature_count), self.curve_features)
        return np.setdiff1d(self.selected_features, self.curve_features)

    @cached_property
    def spans(self) -> list[tuple[int, Vector, Vector]]:
        """For each curve: its feature, and the lower and upper ends of its ramps."""
        spans = []
        for feature, knots in self.knots.items():
            if self.with_trend:
                spans.append((feature, np.append(knots[0], knots[:-1]), np.append(knots[-1], knots[1:])))
            else:
                spans.append((feature, knots[:-1], knots[1:]))
        return spans

    @cached_property
    def curve_indices(self) -> Indices:
        """For each ramp, the index of its curve."""
        ramp_counts = [len(lows) for _, lows, _ in self.spans]
        return np.repeat(np.arange(len(ramp_counts)), ramp_counts)

    @cached_property
    def sources(self) -> Indices:
        """For each expanded feature, the original feature that it is a function of."""
        return np.concatenate([self.linear_features, self.curve_features[self.curve_indices]])

    @cached_property
    def _segments(self) -> _Segments:
        lows = np.array([*lows for _, lows, _ in self.spans], float)
        highs = np.array([*highs for _, _, highs in self.spans], float)
        return _Segments(lows, highs)

    def evaluate(self, values: Matrix) -> Matrix:
        """Return the ramps (n, ramp count) at `values` (n, curve count)."""
        return self._segments.normalize_in_place(values.take(self.curve_indices, axis=1))

    def expand(self, points: Points) -> Points:
        """Return `points` in the expanded features."""
        if not self.knots:
            return points if self.is_identity else points.take_columns(self.linear_features)
        values = points.take_columns(self.curve_features).to_array()
        # Column-major, so that each ramp is contiguous.
        repeated = values.T.take(self.curve_indices, axis=0).T
        return points.take_columns(self.linear_features).append_columns(self._segments.normalize_in_place(repeated))

    def split_coefficients(self, coefficients: Matrix) -> tuple[Matrix, dict[int, Matrix]]:
        """Convert `coefficients` (k, expanded feature count) to the original features.

        Return the linear weights (k, `feature_count`), and by feature the curve's rises (k, segment count).
        """
        if self.is_identity:
            return coefficients, {}
        start = len(self.linear_features)
        weights = np.zeros((len(coefficients), self.feature_count))
        weights[:, self.linear_features] = coefficients[:, :start]
        rises = {}
        for feature, lows, highs in self.spans:
            repeated_knots = np.tile(self.knots[feature], (len(lows), 1)).T
            ramps_at_knots = _Segments(lows, highs).normalize_in_place(repeated_knots)
            rises[feature] = coefficients[:, start : start + len(lows)] @ np.diff(ramps_at_knots.T)
            start += len(lows)
        return weights, rises


class _Segments:
    """The intervals [lows[j], highs[j]] of p ramps."""

    def __init__(self, lows: Vector, highs: Vector) -> None:
        with np.errstate(over="ignore"):
            overflows = np.isinf(highs - lows)
        # Halving is exact there, and keeps the differences finite.
        self._scales = np.where(overflows, 0.5, 1.0) if overflows.any() else None
        self._lows = lows if self._scales is None else lows * self._scales
        self._highs = highs if self._scales is None else highs * self._scales
        self._widths = self._highs - self._lows

    def normalize_in_place(self, values: Matrix) -> Matrix:
        """Replace each values[i, j] of `values` (n, p) with ramp j at that value, and return `values`."""
        if self._scales is not None:
            values *= self._scales
        np.maximum(values, self._lows, out=values)
        np.minimum(values, self._highs, out=values)
        values -= self._lows
        values /= self._widths
        return values
