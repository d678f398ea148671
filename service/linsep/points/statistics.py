"""Each column's mean, standard deviation and range, from one compiled pass over the blocks of a matrix."""

from typing import NamedTuple, Self

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.points.blocks import Blocks
from linsep.runtime.parallel import map_blocks
lazy from linsep.kernels.moments import add_dense_moments, add_sparse_moments

_EMPTY_TOTALS = np.array([[0], [0], [np.inf], [-np.inf]])
_UNIT_WEIGHTS = np.empty(0)


class ColumnStatistics(NamedTuple):
    means: Vector
    deviations: Vector
    """The standard deviations, with ddof=0."""
    minima: Vector
    maxima: Vector

    @classmethod
    def from_blocks(cls, blocks: Blocks, weights: Vector | None) -> Self:
        """`weights` sum to 1. A sum of squares may overflow or underflow.

        This is the shifted-data algorithm, with the row of largest weight as the shift. That row is within sqrt(m)
        standard deviations of the mean, which bounds the cancellation.
        """
        shift_row = 0 if weights is None else int(weights.argmax())
        total_weight = len(blocks.dense) if weights is None else 1
        weights = _UNIT_WEIGHTS if weights is None else np.ascontiguousarray(weights)
        dense, _, indptr, indices, values = blocks.to_arrays()
        shift = dense[shift_row].copy()
        totals = _sum_dense_block(dense, weights, shift)
        if blocks.sparse is not None:
            dense_shift = shift
            dense_totals = totals
            shift = np.zeros(blocks.sparse.shape[1])
            totals = _EMPTY_TOTALS.repeat(len(shift), axis=1)
            add_sparse_moments(indptr, indices, values, weights, shift_row, shift, totals)
            shift[blocks.dense_columns] = dense_shift
            totals[:, blocks.dense_columns] = dense_totals
        with np.errstate(all="ignore"):
            offsets = totals[0] / total_weight
            deviations = np.sqrt(np.maximum(totals[1] / total_weight - offsets * offsets, 0))
            return cls(shift + offsets, deviations, totals[2], totals[3])


def _sum_dense_block(array: Matrix, weights: Vector, shift: Vector) -> Matrix:
    """Return the `totals` of `kernels.moments`."""

    def sum_rows(rows: slice) -> Matrix:
        block_totals = _EMPTY_TOTALS.repeat(len(shift), axis=1)
        add_dense_moments(array[rows], weights[rows], shift, block_totals)
        return block_totals

    totals, *other_totals = map_blocks(sum_rows, len(array), array.size)
    for other in other_totals:
        totals[:2] += other[:2]
        np.minimum(totals[2], other[2], out=totals[2])
        np.maximum(totals[3], other[3], out=totals[3])
    return totals
