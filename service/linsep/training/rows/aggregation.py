"""The canonical form of a data set: rows sorted by their contents, and duplicate rows aggregated into weights.

A permutation of the rows, or integer weights in place of repeated rows, gives the same canonical form. Folds, samples
and tie-breaks that are computed from it are therefore invariant too.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import find_first_indices
from linsep.points import SparsePoints
from linsep.recipe.dataset import Dataset
from linsep.training.rows.observations import MAX_COUNT, get_weights
from linsep.training.rows.ordering import rank_points, refine_ranks


@dataclass(frozen=True)
class Aggregation:
    source: Dataset
    canonical: Dataset
    canonical_rows: Indices
    """For each row of `source`, the row of `canonical` that contains it."""


def aggregate_rows(data: Dataset) -> Aggregation:
    """Sort the rows, and merge those with equal point, label, margin, fold and group into one of their total weight.

    Rows with non-integer weights are sorted but not merged: each is an observation, and their sum would round.
    """
    weights = get_weights(data)
    is_count = None if data.weights is None else (weights == np.floor(weights)) & (weights <= MAX_COUNT)
    non_counts = None if is_count is None or is_count.all() else np.where(is_count, 0, weights)
    # Rows of equal rank are merged. Each refinement splits the ties by one more key.
    ranks = rank_points(data.points)
    if ranks.max() + 1 < len(ranks):
        for keys in (data.codes, data.margins, data.folds, non_counts):
            if keys is not None:
                ranks = refine_ranks(ranks, keys)
    groups = None
    if data.groups is not None:
        groups = _rank_groups(data.groups, ranks, weights if non_counts is None else np.where(non_counts, 1, weights))
        ranks = refine_ranks(ranks, groups)
    if non_counts is not None:
        # A row whose weight is not a count gets a rank of its own.
        ranks = refine_ranks(ranks, np.where(non_counts, np.arange(len(ranks)), 0))
    totals = np.bincount(ranks, weights)
    first_rows = find_first_indices(ranks, len(totals))
    canonical = replace(
        data.take_rows(first_rows),
        weights=None if (totals == 1).all() else totals,
        groups=None if groups is None else groups[first_rows],
        folds=None if data.folds is None else data.folds[first_rows],
    )
    return Aggregation(data, canonical, ranks)


def _rank_groups(groups: Indices, row_ranks: Indices, counts: Vector) -> Indices:
    """Renumber `groups` by the multiset of rows in each. Groups with equal contents are interchangeable."""
    group_indices = np.unique(groups, return_inverse=True)[1]
    contents = SparsePoints(sparse.coo_array((counts, (group_indices, row_ranks))))
    return refine_ranks(rank_points(contents), np.arange(len(contents)))[group_indices]
