"""The matrix on which Newton's methods iterate: a dense block beside a sparse one, as in tabmat's SplitMatrix.

G has shape (d, m). Its column G_i belongs to row i of the data, and so is called a row here.
"""

from typing import Any, NamedTuple

import numpy as np

from linsep.kernels.arrays import OutputIndices, OutputMatrix, OutputUnsigned32, OutputVector, Vector
from linsep.kernels.blas import add_outer_products, multiply_dense
from linsep.kernels.compilation import compile_kernel, compile_subroutine
from linsep.kernels.simd import LANE_COUNT, add_scaled_lanes

# The dense block is weighted and passed to BLAS in chunks of this many rows, which stay in the CPU cache.
CHUNK_ROWS = 256
# This many rows are transposed at a time. They stay in the CPU cache, and their cache misses overlap.
TILE_ROWS = 32
# BLAS is up to twice as fast if the number of coordinates is a multiple of these.
SINGLE_PRECISION_PADDING = 8
DOUBLE_PRECISION_PADDING = 4
# In single precision, a weight below this fraction of the largest counts as 0, so that no product is subnormal.
MIN_SINGLE_PRECISION_WEIGHT = 1e-24
# A row of the sparse block is densified for BLAS if its nonzeros exceed both this number and this fraction of d.
MIN_LONG_ROW_LENGTH = 48
MIN_LONG_ROW_FRACTION = 0.2
LONG_ROW_BATCH_SIZE = 32


class SplitMatrix(NamedTuple):
    """G, as the sum of two blocks that have no nonzero cell in common. `G @ u` and `w @ G` take vectors."""

    dense: OutputMatrix
    """Shape (k, m), with k >= 1."""
    dense_coordinates: OutputIndices
    """Shape (k,): the coordinate of G, below d, that each of `dense[j]` holds."""
    indptr: OutputUnsigned32
    indices: OutputUnsigned32
    values: OutputVector
    """With `indptr` and `indices`, the sparse block of G' in CSR format. The indices of a row are sorted."""
    dimension: int

    @classmethod
    def from_array(cls, G: OutputMatrix) -> SplitMatrix:
        """Wrap a dense array. It is copied unless it is C-contiguous and writable."""
        dimension, row_count = G.shape
        indptr = np.zeros(row_count + 1, np.uint32)
        return cls(np.require(G, float, ["C", "W"]), np.arange(dimension), indptr, indptr[:0], np.empty(0), dimension)

    @property
    def shape(self) -> tuple[int, int]:
        return self.dimension, self.dense.shape[1]

    @property
    def stored_count(self) -> int:
        return self.dense.size + len(self.values)

    def __matmul__(self, u: Vector) -> Vector:
        total = np.empty(self.dimension)
        combine_rows(self, u, total)
        return total

    def __rmatmul__(self, w: Vector) -> Vector:
        scores = np.empty(self.dense.shape[1])
        compute_scores(self, w, scores)
        return scores

    def to_array(self) -> OutputMatrix:
        G = np.zeros(self.shape)
        G[self.dense_coordinates] = self.dense
        _write_sparse_block(self, G)
        return G


# Makes NumPy delegate `w @ G` to `__rmatmul__`.
SplitMatrix.__array_ufunc__ = None  # type: ignore[attr-defined]


@compile_kernel()
def _write_sparse_block(G: SplitMatrix, array: OutputMatrix) -> None:
    for row in range(array.shape[1]):
        for entry in range(G.indptr[row], G.indptr[row + 1]):
            array[G.indices[entry], row] = G.values[entry]


@compile_subroutine()
def find_first_sparse_row(indptr: OutputUnsigned32) -> int:
    """Return the number of leading rows that are empty in the sparse block. In a dense table, that is nearly all."""
    low = 0
    high = len(indptr) - 1
    while low < high:
        middle = (low + high + 1) // 2
        if indptr[middle] == 0:
            low = middle
        else:
            high = middle - 1
    return low


@compile_kernel()
def compute_scores(G: SplitMatrix, w: Vector, scores: OutputVector) -> None:
    """Set `scores` to w G."""
    if not len(scores):
        return
    dense_weights = np.empty(len(G.dense))
    for index in range(len(dense_weights)):
        dense_weights[index] = w[G.dense_coordinates[index]]
    multiply_dense(G.dense, dense_weights, True, scores)
    for row in range(find_first_sparse_row(G.indptr), len(scores)):
        total = 0.0
        for entry in range(G.indptr[row], G.indptr[row + 1]):
            total += G.values[entry] * w[G.indices[entry]]
        scores[row] += total


@compile_kernel()
def combine_rows(G: SplitMatrix, u: Vector, total: OutputVector) -> None:
    """Set `total` to G u."""
    total.fill(0)
    if not len(u):
        return
    dense_total = np.empty(len(G.dense))
    multiply_dense(G.dense, u, False, dense_total)
    for index in range(len(dense_total)):
        total[G.dense_coordinates[index]] = dense_total[index]
    for row in range(find_first_sparse_row(G.indptr), len(u)):
        multiplier = u[row]
        for entry in range(G.indptr[row], G.indptr[row + 1]):
            total[G.indices[entry]] += G.values[entry] * multiplier


@compile_subroutine(fastmath=True)
def _add_dense_gram(G: SplitMatrix, weights: Vector, chunk: Any, chunk_total: Any, gram: OutputMatrix) -> None:
    """Add the products within the dense block. `chunk` and `chunk_total` are zeroed buffers in the precision to use."""
    max_weight = 0.0
    for row in range(len(weights)):
        max_weight = max(max_weight, weights[row])
    if max_weight == 0:
        return
    min_weight = MIN_SINGLE_PRECISION_WEIGHT * max_weight if chunk.itemsize == 4 else 0.0
    roots = np.empty(CHUNK_ROWS)
    for start in range(0, len(weights), CHUNK_ROWS):
        chunk_weights = weights[start : start + CHUNK_ROWS]
        for row in range(len(chunk_weights)):
            roots[row] = np.sqrt(chunk_weights[row] / max_weight if chunk_weights[row] > min_weight else 0.0)
        for index in range(len(G.dense)):
            values = G.dense[index, start:]
            for row in range(len(chunk_weights)):
                chunk[index, row] = values[row] * roots[row]
        add_outer_products(chunk, len(chunk_weights), True, chunk_total)
    for first in range(len(G.dense)):
        for second in range(first, len(G.dense)):
            i = G.dense_coordinates[first]
            j = G.dense_coordinates[second]
            gram[min(i, j), max(i, j)] += max_weight * chunk_total[first, second]


@compile_subroutine(fastmath=True)
def _add_mixed_gram(G: SplitMatrix, weights: Vector, gram: OutputMatrix) -> None:
    """Add the products of the dense block with the sparse one."""
    width = len(G.dense) + -len(G.dense) % LANE_COUNT
    tile = np.zeros((TILE_ROWS, width))
    totals = np.zeros((G.dimension, width))
    for start in range(find_first_sparse_row(G.indptr), len(weights), TILE_ROWS):
        tile_weights = weights[start : start + TILE_ROWS]
        for index in range(len(G.dense)):
            values = G.dense[index, start:]
            for row in range(len(tile_weights)):
                tile[row, index] = values[row]
        indptr = G.indptr[start:]
        for row in range(len(tile_weights)):
            for entry in range(indptr[row], indptr[row + 1]):
                factor = tile_weights[row] * G.values[entry]
                coordinate = G.indices[entry]
                for group in range(width // LANE_COUNT):
                    add_scaled_lanes(totals, coordinate, tile, row, group * LANE_COUNT, factor)
    for j in range(G.dimension):
        for index in range(len(G.dense)):
            i = G.dense_coordinates[index]
            gram[min(i, j), max(i, j)] += totals[j, index]


@compile_subroutine(fastmath=True)
def _add_sparse_gram(G: SplitMatrix, weights: Vector, gram: OutputMatrix) -> None:
    """Add the products within the sparse block."""
    max_length = max(MIN_LONG_ROW_LENGTH, MIN_LONG_ROW_FRACTION * G.dimension)
    long_rows = np.empty((LONG_ROW_BATCH_SIZE, G.dimension))
    long_row_count = 0
    for row in range(find_first_sparse_row(G.indptr), len(weights)):
        start = G.indptr[row]
        stop = G.indptr[row + 1]
        weight = weights[row]
        if stop - start <= max_length:
            for entry in range(start, stop):
                weighted_value = weight * G.values[entry]
                coordinate = G.indices[entry]
                for other in range(entry, stop):
                    gram[coordinate, G.indices[other]] += weighted_value * G.values[other]
            continue
        root = np.sqrt(weight)
        long_rows[long_row_count].fill(0)
        for entry in range(start, stop):
            long_rows[long_row_count, G.indices[entry]] = root * G.values[entry]
        long_row_count += 1
        if long_row_count == LONG_ROW_BATCH_SIZE:
            add_outer_products(long_rows, long_row_count, False, gram)
            long_row_count = 0
    if long_row_count:
        add_outer_products(long_rows, long_row_count, False, gram)


@compile_kernel()
def compute_gram(G: SplitMatrix, weights: Vector, single_precision: bool, gram: OutputMatrix) -> None:
    """Set the upper triangle of `gram` to that of G diag(weights) G', and the rest to 0. `weights` is nonnegative.

    With `single_precision`, the products within the dense block take half the time and have about six digits.
    """
    gram.fill(0)
    if single_precision:
        size = len(G.dense) + -len(G.dense) % SINGLE_PRECISION_PADDING
        _add_dense_gram(G, weights, np.zeros((size, CHUNK_ROWS), np.float32), np.zeros((size, size), np.float32), gram)
    else:
        size = len(G.dense) + -len(G.dense) % DOUBLE_PRECISION_PADDING
        _add_dense_gram(G, weights, np.zeros((size, CHUNK_ROWS)), np.zeros((size, size)), gram)
    if len(G.values):
        _add_mixed_gram(G, weights, gram)
        _add_sparse_gram(G, weights, gram)
