"""Operations with one interface for NumPy arrays and SciPy sparse arrays.

G has shape (d, m). A dense G may have a leading batch axis.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from linsep.numerics.arrays import Matrix, ObjectArray, Vector
from linsep.runtime.parallel import map_blocks

type AnyMatrix = ObjectArray | sparse.sparray

# BLAS multiplies a column faster than a sparse product does if more than this fraction of it is nonzero.
DENSE_COLUMN_FRACTION = 0.1
# BLAS does this many multiplications in the time of one memory read.
MULTIPLICATIONS_PER_READ = 24


def to_dense(G: AnyMatrix) -> Matrix:
    array: Matrix = G if isinstance(G, np.ndarray) else G.toarray()
    return array


def compute_column_max_abs(G: AnyMatrix) -> Vector:
    """Return the largest absolute value of each column."""
    return to_dense(abs(G).max(axis=0))


def scale_columns(G: AnyMatrix, factors: Vector) -> AnyMatrix:
    """Return G diag(factors)."""
    if isinstance(G, np.ndarray):
        return G * factors[..., None, :]
    G = G.tocsc()
    return sparse.csc_array((G.data * np.repeat(factors, np.diff(G.indptr)), G.indices, G.indptr), G.shape)


def stack_columns(*blocks: AnyMatrix) -> AnyMatrix:
    """Concatenate `blocks` horizontally. The result is sparse if any block is."""
    if all(isinstance(block, np.ndarray) for block in blocks):
        return np.hstack(blocks)
    return sparse.hstack([sparse.csc_array(block) for block in blocks], format="csc")


def compute_weighted_gram(G: AnyMatrix, weights: Vector, precision: DTypeLike = float) -> Matrix:
    """Return G diag(weights) G' as float64, of shape (d, d), computed in `precision`. `weights` is nonnegative."""
    roots = np.sqrt(weights, dtype=precision)
    if not isinstance(G, np.ndarray) or G.ndim > 2:
        return compute_gram(scale_columns(G, roots))

    def compute_block_gram(columns: slice) -> Matrix:
        scaled = np.multiply(G[:, columns], roots[columns], dtype=precision)
        block_gram: Matrix = scaled @ scaled.T
        return block_gram

    cost_in_reads = G.size * (1 + len(G) // MULTIPLICATIONS_PER_READ)
    gram, *other_blocks = map_blocks(compute_block_gram, len(roots), cost_in_reads)
    for block in other_blocks:
        gram += block
    return np.asarray(gram, dtype=float)


def compute_gram(G: AnyMatrix) -> Matrix:
    """Return G G' as a dense float64 matrix of shape (d, d)."""
    if isinstance(G, np.ndarray):
        return np.asarray(G @ G.swapaxes(-1, -2), dtype=float)
    is_dense = np.diff(G.tocsc().indptr) > DENSE_COLUMN_FRACTION * G.shape[0]
    sparse_columns = G[:, ~is_dense] if is_dense.any() else G
    gram: Matrix = (sparse_columns.tocsr() @ sparse_columns.T).toarray()
    if is_dense.any():
        gram += compute_gram(G[:, is_dense].toarray())
    return gram
