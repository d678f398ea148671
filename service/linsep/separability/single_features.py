"""Finds the features that alone separate classes, completely or quasi-completely. It only compares, so it is exact."""

from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import count_codes
from linsep.points import Points
lazy from linsep.kernels.class_ranges import compute_class_ranges


class ClassRanges:
    """The range of each feature in each class, shape (features, classes). It is complete for features with a cut."""

    def __init__(self, points: Points, codes: Indices, class_count: int) -> None:
        self.class_sizes = count_codes(codes, class_count)
        ranges = np.empty((points.feature_count * class_count, 4))
        arrays = points.get_stored_blocks().to_arrays()
        compute_class_ranges(*arrays, np.ascontiguousarray(codes, np.intp), self.class_sizes, ranges)
        fields = ranges.T.reshape(4, points.feature_count, class_count)
        self.minima: Matrix = fields[0]
        self.maxima: Matrix = fields[1]
        self._counts_at_minima = fields[2]
        self._counts_at_maxima = fields[3]

    def count_unequal_rows(self, features: Indices, values: Vector) -> Indices:
        """Return, at [j, k], the number of rows of class k in which `features[j]` differs from `values[j]`.

        No value may lie strictly inside a class's range.
        """
        counts_at_maxima = np.where(self.maxima[features] == values[:, None], self._counts_at_maxima[features], 0)
        counts = np.where(self.minima[features] == values[:, None], self._counts_at_minima[features], counts_at_maxima)
        unequal_counts: Indices = self.class_sizes - counts.astype(np.intp)
        return unequal_counts


@dataclass(frozen=True)
class Cuts:
    """Thresholds on single features. No class has rows on both sides of one, and not all rows are on it."""

    features: Indices
    values: Vector
    """Halfway between the classes below and those above. If their ranges touch, rows of both equal the threshold."""
    above: Mask
    """Shape (cuts, classes): whether the class is above the cut."""
    ranges: ClassRanges


def find_separating_cuts(points: Points, codes: Indices, class_count: int, intercept: bool) -> Cuts:
    """With no intercept, a cut is at 0. A class that has no rows counts as below every cut."""
    ranges = ClassRanges(points, codes, class_count)
    features = (ranges.maxima.min(axis=1) <= ranges.minima.max(axis=1)).nonzero()[0]
    if not len(features):
        return Cuts(features, np.empty(0), np.empty((0, class_count), dtype=bool), ranges)
    minima = ranges.minima[features]
    maxima = ranges.maxima[features]
    least = minima.min(axis=1, keepdims=True)
    largest = maxima.max(axis=1, keepdims=True)
    minima[:, ranges.class_sizes == 0] = -np.inf

    # With the classes in order along a feature, interval j runs from the maximum of the first j + 1 classes to the
    # minimum of the next. It is empty if those classes overlap.
    order = np.lexsort((maxima, minima))
    positions = np.arange(len(features))[:, None]
    lower = np.maximum.accumulate(maxima[positions, order[:, :-1]], axis=1)
    upper = minima[positions, order[:, 1:]]
    is_cut = (lower <= upper) & np.isfinite(lower)
    if intercept:
        is_cut &= least < largest
    else:
        is_cut &= (lower <= 0) & (upper >= 0) & ((least < 0) | (largest > 0))
    # A class that lies on a cut could be counted on either side, which would repeat the cut. It counts as below.
    is_repeated = lower[:, :-1] == upper[:, 1:] if intercept else True
    is_cut[:, :-1] &= ~(is_cut[:, 1:] & is_repeated)
    columns, intervals = is_cut.nonzero()
    above = intervals[:, None] < order[columns].argsort(axis=1)
    if not intercept:
        return Cuts(features[columns], np.zeros(len(columns)), above, ranges)
    lower = lower[columns, intervals]
    upper = upper[columns, intervals]
    # Adding 0 turns -0 into 0.
    return Cuts(features[columns], np.clip(lower / 2 + upper / 2, lower, upper) + 0.0, above, ranges)
