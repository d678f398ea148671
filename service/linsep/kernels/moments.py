"""The sums behind each column's mean and variance, and its range, in one pass.

`totals` has shape (4, columns): the weighted sums of x - shift and of its square, the minima and the maxima. The caller
initializes it. An empty `weights` means weights of 1. No sum is reordered, so the results are reproducible.
"""

import numpy as np

from linsep.kernels.arrays import Indices32, OutputMatrix, OutputVector, StridedMatrix, Vector
from linsep.kernels.compilation import compile_kernel

_TILE_VALUES = 1 << 12
_MIN_TILE_ROWS = 32


@compile_kernel()
def add_dense_moments(matrix: StridedMatrix, weights: Vector, shift: Vector, totals: OutputMatrix) -> None:
    """The rows are read in tiles that stay in the CPU cache, so either memory layout is fast."""
    tile_rows = max(_TILE_VALUES // max(len(shift), 1), _MIN_TILE_ROWS)
    for start in range(0, len(matrix), tile_rows):
        tile_weights = weights[start : start + tile_rows]
        for column in range(len(shift)):
            values = matrix[start : start + tile_rows, column]
            center = shift[column]
            total = 0.0
            square_total = 0.0
            minimum = totals[2, column]
            maximum = totals[3, column]
            for row in range(len(values)):
                value = values[row]
                weighted = tile_weights[row] * (value - center) if len(weights) else value - center
                total += weighted
                square_total += weighted * (value - center)
                minimum = min(minimum, value)
                maximum = max(maximum, value)
            totals[0, column] += total
            totals[1, column] += square_total
            totals[2, column] = minimum
            totals[3, column] = maximum


@compile_kernel()
def add_sparse_moments(
    indptr: Indices32,
    indices: Indices32,
    values: Vector,
    weights: Vector,
    shift_row: int,
    shift: OutputVector,
    totals: OutputMatrix,
) -> None:
    """Write the row `shift_row` of a CSR matrix to `shift`, which is zeroed, and add all rows.

    A column's implicit zeros are added as one term.
    """
    for entry in range(indptr[shift_row], indptr[shift_row + 1]):
        shift[indices[entry]] = values[entry]
    row_count = len(indptr) - 1
    nonzero_counts = np.zeros(len(shift))
    nonzero_weights = np.zeros(len(shift))
    total_weight = 0.0
    for row in range(row_count):
        weight = weights[row] if len(weights) else 1.0
        total_weight += weight
        for entry in range(np.uint32(indptr[row]), np.uint32(indptr[row + 1])):
            column = np.uint32(indices[entry])
            difference = values[entry] - shift[column]
            totals[0, column] += weight * difference
            totals[1, column] += weight * difference * difference
            totals[2, column] = min(totals[2, column], values[entry])
            totals[3, column] = max(totals[3, column], values[entry])
            nonzero_counts[column] += 1
            nonzero_weights[column] += weight
    for index in range(len(shift)):
        if nonzero_counts[index] < row_count:
            zero_weight = max(total_weight - nonzero_weights[index], 0.0)
            totals[0, index] -= zero_weight * shift[index]
            totals[1, index] += zero_weight * shift[index] * shift[index]
            totals[2, index] = min(totals[2, index], 0.0)
            totals[3, index] = max(totals[3, index], 0.0)
