"""Numerical rank: linearly independent columns, and the near-null space of a set of vectors."""

import numpy as np
from scipy.linalg import lapack

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.matrices import AnyMatrix, compute_gram

# A column is linearly dependent if less than this fraction of its norm is orthogonal to the preceding columns.
RANK_TOLERANCE = 1e-6
# A singular value below this makes a program too ill-conditioned for HiGHS, whose tolerances are 1e-9.
NEAR_NULL_TOLERANCE = 1e-5
# Pivoted Cholesky can overestimate the smallest singular value, so it uses a tolerance larger by this factor.
CHOLESKY_SAFETY_FACTOR = 30
# The number of passes, and of refinement steps in each, that restore the digits lost in the Gram matrix.
REFINEMENT_STEPS = 2
# LAPACK's blocked factorizations process this many columns at a time, given a workspace for them.
LAPACK_BLOCK_SIZE = 32


def find_independent_columns(matrix: Matrix) -> Indices:
    """Return the indices of linearly independent columns, in the order of QR with column pivoting."""
    if not matrix.size:
        return np.empty(0, dtype=np.intp)
    R, one_based_pivots, *_ = lapack.dgeqp3(matrix, lwork=(LAPACK_BLOCK_SIZE + 2) * (matrix.shape[1] + 1))
    pivots = one_based_pivots[: min(matrix.shape)].astype(np.intp) - 1
    independent: Indices = pivots[np.abs(R.diagonal()) > RANK_TOLERANCE * np.linalg.norm(matrix[:, pivots], axis=0)]
    return independent


def find_near_null_directions(G: AnyMatrix, rounding_error: float = 0.0) -> tuple[Matrix, Vector]:
    """Return the left singular vectors of G / sqrt(m) with singular values below NEAR_NULL_TOLERANCE, and those values.

    `G` has shape (d, m), with columns of norm about 1. The vectors are the columns of a (d, k) matrix, and k <= m.
    If all those values are below `rounding_error`, the result may be empty, which takes half the time.
    """
    dimension, vector_count = G.shape
    gram = compute_gram(G) / vector_count
    if not np.isfinite(gram).all() or is_well_conditioned(gram):
        return np.empty((dimension, 0)), np.empty(0)

    # 1. Pivoted Cholesky splits the coordinates into well-conditioned ones and candidates.
    tolerance = (CHOLESKY_SAFETY_FACTOR * NEAR_NULL_TOLERANCE) ** 2
    factor, one_based_pivots, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, overwrite_a=True)
    pivots = one_based_pivots - 1
    independent = pivots[:rank]
    factor = np.asfortranarray(factor[:rank, :rank])
    candidates = np.zeros((dimension, dimension - rank))
    candidates[pivots[rank:], np.arange(dimension - rank)] = 1

    # 2. Subtract from each candidate its least-squares fit on the well-conditioned coordinates. The Gram matrix has
    # lost half of the digits, so this is iterative refinement, with residuals computed from G.
    for pass_index in range(REFINEMENT_STEPS):
        if pass_index:
            candidates = np.linalg.qr(candidates)[0]
        for _ in range(REFINEMENT_STEPS if 0 < rank < dimension else 0):
            residuals = (G @ (G.T @ candidates))[independent] / vector_count
            candidates[independent] -= lapack.dpotrs(factor, residuals)[0]
        # No combination of the candidates is shorter than its coefficients, so this bounds their singular values.
        if rounding_error and np.linalg.norm(G.T @ candidates) < rounding_error * np.sqrt(vector_count):
            return np.empty((dimension, 0)), np.empty(0)

    # 3. Compute the singular value decomposition of G within the candidates' span.
    R = np.linalg.qr(G.T @ candidates / np.sqrt(vector_count), mode="r")
    _, singular_values, rotation = np.linalg.svd(R, full_matrices=False)
    is_near_null = singular_values < NEAR_NULL_TOLERANCE
    return candidates @ rotation[is_near_null].T, singular_values[is_near_null]


def is_well_conditioned(gram: Matrix) -> bool:
    """Return whether every eigenvalue of `gram` exceeds NEAR_NULL_TOLERANCE^2, by a shifted Cholesky factorization."""
    shifted = gram - NEAR_NULL_TOLERANCE**2 * np.eye(len(gram))
    _, info = lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)
    return bool(info == 0)
