"""Writes a model's `distributions`. Apart from the columns' ranges, they come from a bounded sample of the rows."""

from collections.abc import Sequence

import numpy as np

from linsep.model.distributions import find_value_feature
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import sample_row_indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.distributions import MAX_SAMPLE_SIZE, Distributions
from linsep.schemas.effects import Effect
from linsep.training.rows.observations import count_repeats
lazy from linsep.kernels.histograms import ABSENT, compute_histograms

# Only the most important columns are summarized, so that a wide model stays small.
MAX_SUMMARIZED_COLUMNS = 256
# The edges are quantiles of this many of the sampled rows.
EDGE_SAMPLE_SIZE = 128
BIN_COUNT = 10
# A value is out of range if it is beyond the training range by about the width of that range. The range of a few rows
# says little, so below this many the distance grows in inverse proportion to their number.
MIN_REPRESENTATIVE_ROWS = 20


def summarize_distributions(data: Dataset, effects: Sequence[Effect], is_used: Mask) -> Distributions:
    """`effects` ranks the columns, and `is_used` marks the features that a score depends on."""
    columns, features = _select_numeric_columns(data, effects, is_used)
    row_count = len(data.codes)
    rows = None if row_count <= MAX_SAMPLE_SIZE else np.sort(sample_row_indices(row_count, MAX_SAMPLE_SIZE))
    sizes, sample_size = _compute_row_sizes(data, rows)
    if not columns:
        return Distributions(sample_size=sample_size, columns=[])

    sample, ranges = _sample_features(data, features, rows)
    edge_rows = np.arange(0, len(sizes), -(-len(sizes) // EDGE_SAMPLE_SIZE))
    ordered = sample.take(edge_rows, axis=1)
    ordered.sort()
    padding = max(MIN_REPRESENTATIVE_ROWS / row_count, 1.0)
    limits = np.empty((len(columns), 2))
    edges = np.empty((len(columns), BIN_COUNT - 1))
    fractions = np.empty((len(columns), BIN_COUNT))
    edge_counts = np.empty(len(columns), dtype=np.intp)
    compute_histograms(sample, sizes, ordered, ranges, padding, limits, edges, fractions, edge_counts)

    histograms = zip(columns, limits.tolist(), edges.tolist(), fractions.tolist(), edge_counts.tolist(), strict=True)
    summaries = [
        {"column": column, "low": low, "high": high, "edges": all_edges[:count], "fractions": bins[: count + 1]}
        for column, (low, high), all_edges, bins, count in histograms
    ]
    return Distributions.model_validate({"sample_size": sample_size, "columns": summaries})


def _select_numeric_columns(data: Dataset, effects: Sequence[Effect], is_used: Mask) -> tuple[list[str], Indices]:
    """Return the names of the columns to summarize, and the feature that holds the value of each."""
    columns = []
    features = []
    for effect in effects:
        feature = None if effect.columns else find_value_feature(data.recipe, effect.column)
        if feature is not None and is_used[feature]:
            columns.append(effect.column)
            features.append(feature)
            if len(columns) == MAX_SUMMARIZED_COLUMNS:
                break
    return columns, np.array(features, dtype=np.intp)


def _compute_row_sizes(data: Dataset, rows: Indices | None) -> tuple[Vector, int]:
    """Return the weights of `rows`, scaled to sum to their effective number of observations, and that number."""
    if data.weights is None:
        row_count = len(data.codes if rows is None else rows)
        return np.ones(row_count), row_count
    weights = data.weights if rows is None else data.weights[rows]
    weights = weights / weights.max()
    # The repeats of a sampled row say nothing about the rows that were not sampled.
    repeats = count_repeats(data) if rows is None else 1
    sample_size = round(weights.sum() ** 2 / (weights**2 / repeats).sum())
    return weights * (sample_size / weights.sum()), sample_size


def _sample_features(data: Dataset, features: Indices, rows: Indices | None) -> tuple[Matrix, Matrix]:
    """Return the values, of shape (features, rows) with ABSENT for a missing one, and the ranges (2, features)."""
    points = data.points if rows is None else data.points.take_rows(rows)
    sample = np.ascontiguousarray(points.take_columns(features).to_array().T)
    indicators = data.recipe.missing_indicators
    for index, feature in enumerate(features.tolist() if indicators else ()):
        if feature in indicators:
            is_missing = points.take_columns(np.array([indicators[feature]])).to_array()[:, 0] != 0
            sample[index, is_missing] = ABSENT
    statistics = data.points.statistics
    return sample, np.array([statistics.minima[features], statistics.maxima[features]])
