"""Decides which repeated rows are independent observations, and which are duplicates of one observation.

A row of weight w is floor(w) repeated rows, and at least one. In a table of counts or of a few indicators, new rows
will equal training rows, so repeated rows are independent, and folds divide them. Elsewhere they are duplicates: they
stay in one fold, and add nothing to the sample size. The decision depends only on the multiset of rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import merge_indices
from linsep.points import Points
from linsep.recipe.dataset import Dataset

# The largest count of one row. Sums of counts then stay exact in int64.
MAX_COUNT = 2**32
# Duplicates share their label. So a data set is a table of counts if repeated points with several labels have at
# least this fraction of the rows outside the largest class.
MIN_MIXED_FRACTION = 0.25
# A point repeats by chance if independent columns would give it at least this expected number of rows.
MIN_EXPECTED_ROWS = 0.5
# That expectation assumes at most this many rows for each distinct point, so that large weights do not inflate it.
MAX_ROWS_PER_POINT = 10
# In a column with more distinct values than this, a value that only one point has does not recur by chance.
MAX_DISCRETE_LEVELS = 20
# With more features than this, no point repeats by chance.
MAX_CHANCE_FEATURES = 500
# A weight is an outlier if its square exceeds this fraction of the sum of the squares of the weights up to it.
MAX_SQUARED_WEIGHT_FRACTION = 0.1


@dataclass(frozen=True)
class Observations:
    units: Indices
    """Shape (rows,). Rows with the same value are one observation."""
    counts: Indices
    """Shape (rows,). The number of independent observations in each row. It is 1 wherever rows share a unit."""

    def select_rows(self, rows: Indices) -> Observations:
        return Observations(self.units[rows], self.counts[rows])

    def merge_groups(self, groups: Indices | None) -> Observations:
        """Make each group one observation, together with every group that has a duplicate of one of its rows."""
        if groups is None:
            return self
        group_nodes = self.units.max() + 1 + groups
        node_count = group_nodes.max() + 1
        edges = coo_array((np.ones(len(groups)), (self.units, group_nodes)), (node_count, node_count))
        components = connected_components(edges, directed=False)[1]
        return Observations(components[self.units].astype(np.intp), np.ones_like(self.counts))

    def count_independent(self, mask: Mask) -> int:
        """Return the number of observations that have a row in `mask`."""
        return len(merge_indices(self.units[mask])) + int((self.counts[mask] - 1).sum())

    def compute_effective_sizes(self, weights: Vector, strata: Indices) -> Vector:
        """Return Kish's effective sample size, (sum w)^2 / sum w^2 over observations, for each value in `strata`.

        Outlying weights are winsorized. Otherwise one row with hundreds of duplicates, such as a row of zeros, would
        reduce the size of a large table to a few rows, although it only determines the score at a single point.
        """
        weights = weights / weights.max()
        observation_weights = np.bincount(self.units, weights)[self.units] / self.counts
        squares = weights * observation_weights
        if observation_weights.max() ** 2 > MAX_SQUARED_WEIGHT_FRACTION * squares.sum():
            max_weight = _find_max_typical_weight(observation_weights, squares)
            weights = weights * (max_weight / np.maximum(observation_weights, max_weight))
            observation_weights = np.minimum(observation_weights, max_weight)
        return _compute_kish_sizes(weights, observation_weights, strata)

    def compute_effective_size(self, weights: Vector) -> float:
        return float(self.compute_effective_sizes(weights, np.zeros_like(self.units))[0])


def _compute_kish_sizes(weights: Vector, observation_weights: Vector, strata: Indices) -> Vector:
    """`observation_weights` has, for each row, the weight of the observation that it belongs to."""
    squares = np.bincount(strata, weights * observation_weights)
    sizes: Vector = np.bincount(strata, weights) ** 2 / np.maximum(squares, np.finfo(float).tiny)
    return sizes


def _find_max_typical_weight(observation_weights: Vector, squares: Vector) -> float:
    """Return the largest of `observation_weights` that is no outlier, or the largest if they all are.

    `squares` has each row's part of the sum of the squared weights of the observations.
    """
    order = np.argsort(observation_weights, kind="stable")
    sorted_weights = observation_weights[order]
    is_typical = sorted_weights**2 < MAX_SQUARED_WEIGHT_FRACTION * np.cumsum(squares[order])
    return float(sorted_weights[is_typical][-1] if is_typical.any() else sorted_weights[-1])


def get_weights(data: Dataset) -> Vector:
    return np.ones(len(data.codes)) if data.weights is None else data.weights


def count_repeats(data: Dataset) -> Indices:
    """Return the number of repeated rows that each row stands for, shape (rows,)."""
    return get_weights(data).clip(1, MAX_COUNT).astype(np.intp)


def compute_effective_size(data: Dataset) -> float:
    """Return the number of equally weighted, independent rows that are as informative as `data`."""
    return find_observations(data).compute_effective_size(get_weights(data))


def compute_min_class_sizes(data: Dataset) -> Vector:
    """Return a lower bound on each class's effective size, which takes all repeated rows for duplicates."""
    first_occurrences = data.points.first_occurrences
    if first_occurrences is None and data.weights is None:
        return data.class_sizes.astype(float)
    weights = data.normalize_weights()
    unit_weights = weights if first_occurrences is None else np.bincount(first_occurrences, weights)[first_occurrences]
    return _compute_kish_sizes(weights, unit_weights, data.codes)


def find_observations(data: Dataset) -> Observations:
    rows = np.arange(len(data.codes))
    repeats = count_repeats(data)
    if data.points.first_occurrences is None and repeats.max() == 1:
        return Observations(rows, repeats)
    first_occurrences = rows if data.points.first_occurrences is None else data.points.first_occurrences
    is_independent = _find_independent_points(data, first_occurrences, repeats)[first_occurrences]
    return Observations(np.where(is_independent, rows, first_occurrences), np.where(is_independent, repeats, 1))


def _find_independent_points(data: Dataset, first_occurrences: Indices, repeats: Indices) -> Mask:
    """Return a mask of shape (rows,), set at the first row of each point whose repeats are independent."""
    row_count = len(repeats)
    labelled_points = merge_indices(first_occurrences * len(data.classes) + data.codes)
    label_counts = np.bincount(labelled_points // len(data.classes), minlength=row_count)
    # One row for each label is a soft label or a set of proportions. Dividing it would anticorrelate the folds.
    is_repeated: Mask = np.bincount(first_occurrences, repeats, row_count) > label_counts
    is_mixed = (is_repeated & (label_counts > 1))[first_occurrences]
    is_minority = data.codes != np.bincount(data.codes, repeats).argmax()
    mixed_count = repeats[is_minority & is_mixed].sum()
    if mixed_count > 0 and mixed_count >= MIN_MIXED_FRACTION * repeats[is_minority].sum():
        return is_repeated
    return _find_chance_repeats(data.points, np.flatnonzero(label_counts), is_repeated, int(repeats.sum()))


def _find_chance_repeats(points: Points, distinct_rows: Indices, is_repeated: Mask, total_count: int) -> Mask:
    """Return the subset of `is_repeated` whose values, drawn independently for each column, would recur anyway."""
    expected_rows = np.zeros(len(points))
    if points.feature_count <= MAX_CHANCE_FEATURES:
        expected_rows[is_repeated] = min(total_count, MAX_ROWS_PER_POINT * len(distinct_rows))
    candidates = np.flatnonzero(expected_rows)
    for feature in range(points.feature_count):
        if not len(candidates):
            break
        values = points.take_columns(np.array([feature])).to_array()[:, 0]
        levels, level_counts = np.unique(values[distinct_rows], return_counts=True)
        if len(levels) > MAX_DISCRETE_LEVELS:
            level_counts -= 1
        expected_rows[candidates] *= level_counts[levels.searchsorted(values[candidates])] / len(distinct_rows)
        candidates = candidates[expected_rows[candidates] >= MIN_EXPECTED_ROWS]
    return expected_rows >= MIN_EXPECTED_ROWS
