"""The population stability index (PSI) of each column: sum_b (q_b - p_b) log(q_b / p_b) over its bins b.

p has the fractions of the training rows, and q those of the new rows. With no drift, the PSI times the *pooled size*
1 / (1 / training observations + 1 / new rows) is about chi-squared, with one degree of freedom fewer than bins.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from linsep.model.distributions import TrainingDistributions, find_value_feature
from linsep.numerics.arrays import Mask, Vector
from linsep.points import Points
from linsep.recipe import Recipe
from linsep.recipe.missing_values import ImputedValues
from linsep.schemas.distributions import ColumnDistribution

# Adjacent bins are merged until each has about this pooled size, which keeps the PSI of pure chance near 0.02.
POOLED_SIZE_PER_BIN = 40
# Two bins cannot show a change of spread.
MIN_BIN_COUNT = 3
# Each bin's fractions are increased by this over the pooled size, so that an empty bin has a finite term.
SMOOTHING_COUNT = 0.25


class Stability(NamedTuple):
    psi: float
    p_value: float
    """The probability of so large a PSI if the rows are from the training distribution."""


class _Bins(NamedTuple):
    """Fractions of the training rows in `expected`, and of the new rows in `actual`."""

    expected: Vector
    actual: Vector


class StabilityCalculator:
    def __init__(
        self, distributions: TrainingDistributions, recipe: Recipe, points: Points, imputed: ImputedValues | None
    ) -> None:
        """`points` has the training means in place of each unknown value, at the positions that `imputed` gives."""
        assert recipe.means is not None
        self._distributions = distributions
        self._recipe = recipe
        self._means = recipe.means
        self._points = points
        self._unknown_rows = {} if imputed is None else imputed.rows_by_feature
        self._pooled_size = 1 / (1 / distributions.sample_size + 1 / len(points))

    def compare_column(self, column: str) -> Stability | None:
        """Return None if the model has no summary of `column`."""
        features = self._recipe.feature_indices[column]
        is_unknown = self._unknown_rows.get(features[0], np.zeros(len(self._points), dtype=bool))
        if column in self._recipe.categories:
            bins = self._count_categories(column, is_unknown)
        elif column in self._distributions.summaries:
            bins = self._count_numbers(self._distributions.summaries[column], is_unknown)
        else:
            return None
        is_occupied = (bins.expected > 0) | (bins.actual > 0)
        smoothing = SMOOTHING_COUNT / self._pooled_size
        expected, actual = (fractions[is_occupied] + smoothing for fractions in bins)
        psi = float((actual - expected) @ np.log(actual / expected))
        return Stability(psi, float(chdtrc(max(len(expected) - 1, 1), psi * self._pooled_size)))

    def _count_categories(self, column: str, is_unknown: Mask) -> _Bins:
        """Unseen categories have a bin of their own."""
        features = np.array(self._recipe.feature_indices[column])
        expected = self._means[features].clip(0, 1)
        actual = (~is_unknown / len(is_unknown)) @ self._points.take_columns(features)
        order = np.argsort(-expected, kind="stable")
        merged = self._merge_bins(_Bins(expected[order], actual[order]))
        return _Bins(np.append(merged.expected, 0), np.append(merged.actual, is_unknown.mean()))

    def _count_numbers(self, summary: ColumnDistribution, is_unknown: Mask) -> _Bins:
        """Values that are out of range have a bin of their own, and so have missing values."""
        feature = find_value_feature(self._recipe, summary.column)
        assert feature is not None
        indicator = self._recipe.missing_indicators.get(feature)
        is_missing = is_unknown if indicator is None else self._get_values(indicator) != 0
        expected_missing = 0.0 if indicator is None else float(self._means[indicator].clip(0, 1))
        values = self._get_values(feature)[~is_missing]
        is_inside = (values >= summary.low) & (values <= summary.high)
        counts = np.bincount(np.searchsorted(summary.edges, values[is_inside]), minlength=len(summary.fractions))
        expected = np.array(summary.fractions).clip(0, 1) * (1 - expected_missing)
        merged = self._merge_bins(_Bins(expected, counts / len(is_missing)))
        return _Bins(
            np.append(merged.expected, [0, expected_missing]),
            np.append(merged.actual, [(~is_inside).sum() / len(is_missing), is_missing.mean()]),
        )

    def _merge_bins(self, bins: _Bins) -> _Bins:
        """Merge the small bins that are adjacent. A bin that is large by itself is merged with none."""
        max_count = max(int(self._pooled_size / POOLED_SIZE_PER_BIN), MIN_BIN_COUNT)
        if len(bins.expected) <= max_count:
            return bins
        widths = bins.expected * max_count
        is_large = widths >= 1
        is_first = np.diff(np.floor(widths.cumsum() - widths / 2), prepend=-1) > 0
        starts = np.flatnonzero(is_first | is_large | np.roll(is_large, 1))
        return _Bins(np.add.reduceat(bins.expected, starts), np.add.reduceat(bins.actual, starts))

    def _get_values(self, feature: int) -> Vector:
        values: Vector = self._points.take_columns(np.array([feature])).to_array()[:, 0]
        return values
