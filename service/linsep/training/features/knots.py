"""Chooses the knots of a column's curve: the breakpoints of a piecewise linear function of that column.

Most knots are quantiles. A *step* is an abrupt change in the class frequencies between two consecutive values of the
column. Both values become knots, so that the curve can jump there.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.training.rows.observations import compute_effective_size

# This fraction of the rows lies outside each outer knot, so that outliers and sentinel values have no leverage.
TAIL_FRACTION = 0.005
# Steps are searched at the edges of at most this many quantile bins.
MAX_BINS = 256
# A step must raise the log-likelihood by this multiple of the BIC penalty for its coefficients.
STEP_PENALTY_FACTOR = 2.0
# Each round looks for one more step within each segment.
STEP_ROUNDS = 6
# Capping a frequent value's count lowers the total, and so the cap. It is repeated this often.
CAPPING_ROUNDS = 4
# A cumulative weight within this fraction of a quantile reaches it, whatever the order of summation.
QUANTILE_TOLERANCE = 1e-10


def choose_feature_knots(data: Dataset, features: Indices, segment_count: int) -> dict[int, Vector]:
    """Return the knots of each of `features`, from the rows in which its value is not missing.

    Imputed rows all lie at one value, and their missing-value indicator has its own coefficient. Counting them would
    move the quantiles to that value, and make their class frequencies look like a step.
    """
    # The weights sum to the effective sample size, so that a likelihood can treat them as row counts.
    weights = data.normalize_weights() * compute_effective_size(data)
    indicator_features = data.recipe.missing_indicators
    knots = {}
    for feature, values in zip(features.tolist(), data.points.take_columns(features).to_array().T, strict=True):
        rows: Mask | slice = slice(None)
        if feature in indicator_features:
            rows = data.points.take_columns(np.array([indicator_features[feature]])).to_array()[:, 0] == 0
        knots[feature] = choose_knots(values[rows], data.codes[rows], weights[rows], segment_count)
    return knots


def choose_knots(values: Vector, codes: Indices, weights: Vector, segment_count: int) -> Vector:
    """Return weighted quantiles of `values`, and the two values around each step in the class frequencies.

    A weight is a row count. The result depends only on each class's total weight at each value.
    """
    distinct, value_indices = np.unique(values, return_inverse=True)
    if len(distinct) <= segment_count + 1:
        return distinct
    counts = np.bincount(value_indices, weights).astype(float)
    knot_levels = np.linspace(TAIL_FRACTION, 1 - TAIL_FRACTION, segment_count + 1)
    # `knot_indices`, `edges` and `step_indices` are indices in `distinct`.
    knot_indices = _find_quantiles(counts, knot_levels, segment_count)

    # Sum each class's weight in fine bins, which begin at `edges`. Every knot is an edge.
    edges = np.union1d(np.append(knot_indices, 0), _find_quantiles(counts, np.linspace(0, 1, MAX_BINS), MAX_BINS))
    value_bins = np.repeat(np.arange(len(edges)), np.diff(edges, append=len(distinct)))
    class_count = int(codes.max()) + 1
    table = np.bincount(value_bins[value_indices] * class_count + codes, weights, len(edges) * class_count)
    bin_weights = table.astype(float).reshape(-1, class_count)

    # A step adds class_count - 1 parameters, and BIC charges log(sample size) / 2 for each.
    min_gain = STEP_PENALTY_FACTOR * (class_count - 1) * np.log(max(counts.sum(), len(edges))) / 2
    knot_bins = np.searchsorted(edges, knot_indices)
    step_indices = edges[_find_steps(bin_weights, knot_bins, min_gain, max_count=2 * segment_count)]
    chosen: Vector = distinct[np.unique(np.concatenate([knot_indices, step_indices - 1, step_indices]))]
    return chosen


def _find_quantiles(counts: Vector, levels: Vector, part_count: int) -> Indices:
    """Return the distinct indices in `counts`, the weight of each sorted value, of the quantiles at `levels`.

    Each count is first capped at about 1 / `part_count` of the total, so that a frequent value, such as 0, does not
    take most of the quantiles.
    """
    capped = counts
    for _ in range(CAPPING_ROUNDS):
        capped = np.minimum(capped, max(capped.sum() / part_count, counts.min()))
    totals = np.cumsum(capped)
    return np.unique(np.searchsorted(totals, levels * totals[-1] * (1 - QUANTILE_TOLERANCE)))


def _find_steps(table: Matrix, cuts: Indices, min_gain: float, max_count: int) -> Indices:
    """Return up to `max_count` bins at which the class frequencies change, by binary segmentation.

    `table` (bins, classes) holds the weights, and `cuts` are the first bins of the initial segments. A split must raise
    the multinomial log-likelihood by more than `min_gain`.
    """
    cumulative = np.vstack([np.zeros(table.shape[1]), np.cumsum(table, axis=0)])
    bins = np.arange(len(table))
    steps = cuts[:0]
    for _ in range(STEP_ROUNDS):
        bounds = np.union1d(np.concatenate([cuts, steps]), [0, len(table)])
        segments = np.searchsorted(bounds, bins, side="right") - 1
        # Shape (bins, classes): the weights on each side, if a bin's segment is split just before that bin.
        left = cumulative[:-1] - cumulative[bounds[segments]]
        right = cumulative[bounds[segments + 1]] - cumulative[:-1]
        unsplit = _compute_log_likelihood(np.diff(cumulative[bounds], axis=0))
        gains = _compute_log_likelihood(left) + _compute_log_likelihood(right) - unsplit[segments]
        max_gain_in_segment = np.maximum.reduceat(gains, bounds[:-1])[segments]
        best = np.flatnonzero((gains > min_gain) & (gains == max_gain_in_segment))
        if not len(best) or len(steps) == max_count:
            break
        steps = np.append(steps, best[np.argsort(-gains[best])][: max_count - len(steps)])
    return steps


def _compute_log_likelihood(table: Matrix) -> Vector:
    """Return sum_c n_c log(n_c / n) for each row of `table` (rows, classes): its maximum multinomial log-likelihood."""
    tiny = np.finfo(float).tiny
    table = np.maximum(table, tiny)
    likelihoods: Vector = (table * np.log(table / table.sum(axis=1, keepdims=True))).sum(axis=1)
    return likelihoods
