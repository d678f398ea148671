"""The weighted Gram matrix of standardized rows, at a cost that follows the nonzero values of sparse columns."""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.runtime.parallel import map_blocks
from linsep.solver.newton import SINGLE_PRECISION_RIDGE
from linsep.solver.scaling.scaled_points import ScaledPoints
from linsep.solver.scaling.scaler import RobustScaler
lazy from linsep.kernels.split_matrix import SplitMatrix, compute_gram

# This many products of the Gram matrix take as long as reading one value.
PRODUCTS_PER_READ = 16


class GramEstimator:
    """Estimates  sum_i weights_i (z_i, 1) (z_i, 1)'  over some rows, for z = (x - centers) / scales.

    Centering would fill in the sparse block. So its columns are only scaled, and the sum is centered afterwards.
    """

    def __init__(self, points: Points, centers: Vector, scales: Vector, rows: Indices) -> None:
        dense_columns = points.blocks.dense_columns
        dense_centers = np.zeros(len(centers))
        dense_centers[dense_columns] = centers[dense_columns]
        self._points = ScaledPoints(points, RobustScaler(dense_centers, scales))
        self._offsets = np.append((centers - dense_centers) / scales, 0)
        self._values_per_row = 1 + points.stored_count // len(points)
        self._rows = rows
        self._gathered_blocks: dict[int, SplitMatrix] = {}
        """The scaled rows of each block of `rows`, by the index at which the block starts."""

    def estimate_gram(self, weights: Vector, subset: Indices | None = None) -> Matrix:
        """Return the upper triangle, to about six digits, with a ridge that covers the rounding errors.

        `weights` has one value for each of `rows`. `subset` selects the ones to sum, and by default all.
        """
        rows = self._rows if subset is None else self._rows[subset]
        weights = weights if subset is None else weights[subset]
        gathered_blocks = self._gathered_blocks if subset is None else {}
        dimension = len(self._offsets)

        def compute_block_gram(block: slice) -> Matrix:
            if block.start not in gathered_blocks:
                gathered_blocks[block.start] = self._points.gather_rows(rows[block], np.ones(len(rows[block])))
            block_gram = np.empty((dimension, dimension))
            compute_gram(gathered_blocks[block.start], weights[block], True, block_gram)
            return block_gram

        cost_in_reads = len(rows) * self._values_per_row * (1 + self._values_per_row // PRODUCTS_PER_READ)
        gram, *other_grams = map_blocks(compute_block_gram, len(rows), cost_in_reads)
        for other_gram in other_grams:
            gram += other_gram
        diagonal = np.einsum("ii->i", gram)
        diagonal += SINGLE_PRECISION_RIDGE * (diagonal + SINGLE_PRECISION_RIDGE * diagonal[-1])
        diagonal += np.finfo(np.float32).tiny
        if self._offsets.any():
            # With offsets m and the intercept's column h, centering subtracts  m h' + h m' - h_last m m'.
            correction = np.outer(self._offsets, gram[:, -1] - gram[-1, -1] / 2 * self._offsets)
            gram -= correction
            gram -= correction.T
        return gram
