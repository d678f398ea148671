"""The lexicographic order of points. It depends neither on the storage format nor on the columns' units or offsets.

`aggregation.py` sorts the rows in this order before training, so that folds and samples do not depend on their order
in the input. All ranks are *dense*: equal items share a rank, and the ranks are 0, 1, 2, ... with no gaps.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.points import Blocks, Points
lazy from linsep.kernels.row_comparison import rank_rows

# Integers below this multiple of their count are ranked by counting, not by sorting.
MAX_COUNTING_RANGE = 8


def rank_points(points: Points) -> Indices:
    """Return each row's index among the distinct points in lexicographic order, shape (rows,)."""
    row_count = len(points)
    blocks = points.get_stored_blocks()
    if blocks.sparse is not None and (np.diff(blocks.dense_columns) < 0).any():
        ascending = blocks.dense_columns.argsort()
        blocks = Blocks(blocks.dense[:, ascending], blocks.dense_columns[ascending], blocks.sparse)
    prefixes = blocks.dense[:, 0] if 0 in blocks.dense_columns[:1] else np.zeros(row_count)
    order = prefixes.argsort()
    ranks = np.empty(row_count, np.intp)
    rank_rows(*blocks.to_arrays(), prefixes[order], order, np.empty(row_count, np.intp), ranks)
    return ranks


def refine_ranks(ranks: Indices, keys: Vector | Indices) -> Indices:
    """Return the dense ranks of the pairs (ranks[i], keys[i]): `keys` breaks the ties in `ranks`."""
    key_ranks = _rank_values(keys)
    return _rank_values(ranks * (key_ranks.max() + 1) + key_ranks)


def _rank_values(values: Vector | Indices) -> Indices:
    if values.dtype.kind != "i" or values.min() < 0 or (largest := values.max()) >= MAX_COUNTING_RANGE * len(values):
        return np.unique(values, return_inverse=True)[1]
    is_present = np.zeros(int(largest) + 1, bool)
    integers = values.astype(np.intp, copy=False)
    is_present[integers] = True
    ranks: Indices = (is_present.cumsum() - 1)[integers]
    return ranks
