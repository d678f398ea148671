"""Column scaling by the median and the median absolute deviation, so that the solver is independent of units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import round_up_to_power_of_two, sample_row_indices
from linsep.points import Points
lazy from linsep.kernels.medians import compute_median_deviations

# This many rows suffice to estimate the median and the order of magnitude of a column.
SAMPLE_SIZE = 96
# A value that is this many scales from the center of its column is a sentinel, such as 1e30 for a missing value.
SENTINEL_THRESHOLD = 1e6


@dataclass(frozen=True)
class RobustScaler:
    """The map z = (x - center) / scale.

    The center is a median, which ignores outliers and keeps 0/1 columns sparse. The scale is a power of two, so that
    division is exact. Values are halved before they are subtracted, so that no difference overflows.
    """

    center: Vector
    scale: Vector
    is_varying: Mask | bool = True
    """False for the columns that are known to be constant."""

    @classmethod
    def fit(cls, points: Points) -> Self:
        """Estimate from a sample. The scale is half the median of the nonzero absolute deviations, rounded up."""
        sample = points
        if len(points) > SAMPLE_SIZE:
            sample = points.take_rows(sample_row_indices(len(points), SAMPLE_SIZE))
        columns, sample = sample.drop_empty_columns()
        statistics = np.empty((2, len(columns)))
        compute_median_deviations(np.require(sample.to_array(), requirements="A"), *statistics)
        center = np.zeros(points.feature_count)
        spread = np.zeros(points.feature_count)
        center[columns], spread[columns] = statistics
        is_varying = spread > 0
        # A column that is constant in the sample is scaled by its range in all rows.
        constant_columns = np.flatnonzero(~is_varying)
        if len(constant_columns):
            minima, maxima = points.take_columns(constant_columns).compute_ranges()
            half_center = center[constant_columns] / 2
            spread[constant_columns] = np.maximum(maxima / 2 - half_center, half_center - minima / 2)
            is_varying[constant_columns] = minima < maxima
        # A constant column is scaled by its value, so that its center does not count as a large offset.
        return cls(center, round_up_to_power_of_two(np.where(spread > 0, spread, np.abs(center))), is_varying)

    def find_sentinels(self, points: Points) -> tuple[Indices, Mask]:
        """Return the columns that contain sentinels, and a mask of shape (rows, those columns) that locates them."""
        columns = np.flatnonzero(self._is_sentinel(np.array(points.compute_ranges()), slice(None)).any(axis=0))
        return columns, self._is_sentinel(points.take_columns(columns).to_array(), columns)

    def _is_sentinel(self, values: Vector, columns: Indices | slice) -> Mask:
        return np.abs(values / 2 - self.center[columns] / 2) / SENTINEL_THRESHOLD > self.scale[columns]
