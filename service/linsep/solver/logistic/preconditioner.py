"""The preconditioner of Newton-CG. It affects the convergence rate of conjugate gradients, not their solution."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import Points
from linsep.solver.logistic.gram import GramEstimator
from linsep.solver.newton import SINGLE_PRECISION_RIDGE
from linsep.solver.scaling.scaler import RobustScaler

# If the blocks would have more entries than this in total, the preconditioner stays diagonal.
MAX_BLOCK_ENTRIES = 4_000_000
# The blocks are computed on a random sample of rows with at most this many stored values.
MAX_SAMPLE_VALUES = 20_000_000
# Computing the blocks takes as long as one Hessian-vector product for about every this many dimensions.
DIMENSIONS_PER_PRODUCT = 30
# Rows below this fraction of the mean curvature are omitted from a block, if they are the majority.
MIN_RELATIVE_CURVATURE = 0.02
# After a failed Cholesky factorization, the relative ridge grows by this factor.
RIDGE_GROWTH = 10


class BlockPreconditioner:
    """A block-diagonal (block Jacobi) approximation of the Hessian, with one (d, d) block for each of k hyperplanes.

    It starts as a diagonal. The blocks are computed, and later recomputed, whenever conjugate gradients have spent as
    much time on Hessian-vector products as that takes. The whole approximation is P. There are m rows, and
    d counts the columns and the intercept. A coefficient is *free* unless Newton-CG has fixed it at 0 or at a bound.
    """

    def __init__(self, points: Points, scaler: RobustScaler, shape: tuple[int, int]) -> None:
        """`scaler` standardizes `points`. `shape` is (k, d), the shape of the coefficients."""
        hyperplane_count, self._dimension = shape
        self._points = points
        self._scaler = scaler
        self._can_store_blocks = hyperplane_count * self._dimension**2 <= MAX_BLOCK_ENTRIES
        self._blocks: list[Matrix] = []
        self._factors: list[tuple[Mask, Matrix]] = []
        """For each block: its free coordinates, and the lower Cholesky factor on them."""
        self._diagonal = np.ones(shape)
        self.product_count = 0
        """The number of Hessian-vector products since the blocks were computed. The caller increments it."""

    def update(self, curvatures: Matrix, ridges: Vector, is_free: Mask, force_recompute: bool = False) -> None:
        """Factorize each block plus diag(ridges), on the coordinates where `is_free`.

        `curvatures`, shape (k, m), is the loss's second derivative by each score. `ridges`, shape (d,), is what the
        regularization adds to the Hessian's diagonal. `is_free` has shape (k, d).
        """
        cost_in_products = self._dimension * (1 + self._dimension / len(self._points)) / DIMENSIONS_PER_PRODUCT
        if force_recompute or (self._can_store_blocks and self.product_count + 1 >= cost_in_products):
            self._blocks = [self._compute_block(class_curvatures) for class_curvatures in curvatures]
            self.product_count = 0
        # The columns are standardized, so the sum of the curvatures approximates every diagonal entry.
        self._diagonal = curvatures.sum(axis=1, keepdims=True) + ridges + np.finfo(float).tiny
        # There are no factors until the blocks have been computed.
        self._factors = [
            (mask, factorize_block(block, ridges, mask)) for block, mask in zip(self._blocks, is_free, strict=False)
        ]

    def solve(self, right_hand_side: Matrix) -> Matrix:
        """Return P^-1 right_hand_side, of shape (k, d). Both are 0 in the coordinates that are not free."""
        solution = right_hand_side / self._diagonal
        for index, (is_free, factor) in enumerate(self._factors):
            if len(factor):
                solution[index][is_free] = lapack.dpotrs(factor, right_hand_side[index][is_free], lower=True)[0]
        return solution

    def compute_inverse_diagonal(self) -> Matrix:
        """Return the diagonal of P^-1, of shape (k, d), with 0 where not free. The blocks must have been computed."""
        inverse_diagonal = np.zeros(self._diagonal.shape)
        for row, (is_free, factor) in zip(inverse_diagonal, self._factors, strict=True):
            inverse_factor = invert_factor(factor)
            row[is_free] = np.einsum("ij,ij->j", inverse_factor, inverse_factor)
        return inverse_diagonal

    @cached_property
    def _sample(self) -> Indices:
        """The indices of the rows from which the blocks are estimated."""
        row_count = len(self._points)
        sample_size = MAX_SAMPLE_VALUES * row_count // (self._points.stored_count + row_count)
        if sample_size >= row_count:
            return np.arange(row_count)
        return np.sort(np.random.default_rng(0).choice(row_count, sample_size, replace=False))

    @cached_property
    def _gram_estimator(self) -> GramEstimator:
        return GramEstimator(self._points, self._scaler.center, self._scaler.scale, self._sample)

    def _compute_block(self, curvatures: Vector) -> Matrix:
        """Estimate the upper triangle of  sum_i curvatures_i (z_i, 1) (z_i, 1)',  for the standardized rows z_i."""
        weights = curvatures[self._sample] * (len(curvatures) / len(self._sample))
        significant = np.flatnonzero(weights > MIN_RELATIVE_CURVATURE * weights.mean())
        return self._gram_estimator.estimate_gram(weights, significant if 2 * len(significant) < len(weights) else None)


def invert_factor(factor: Matrix) -> Matrix:
    """Return the inverse of a lower triangular matrix, which may be empty."""
    return np.asarray(lapack.dtrtri(factor, lower=True)[0]) if len(factor) else factor


def factorize_block(block: Matrix, ridges: Vector, is_free: Mask) -> Matrix:
    """Return the lower Cholesky factor of block + diag(ridges), restricted to the free coordinates.

    Only the upper triangle of `block` is read.
    """
    matrix = block.copy() if is_free.all() else block[np.ix_(is_free, is_free)]
    diagonal = np.einsum("ii->i", matrix)
    diagonal += ridges[is_free]
    relative_ridge = SINGLE_PRECISION_RIDGE
    while True:
        factor, info = lapack.dpotrf(matrix.T, lower=True)
        if info == 0 or not np.isfinite(matrix).all():
            return np.asarray(factor)
        # Single-precision rounding has made the matrix indefinite.
        relative_ridge *= RIDGE_GROWTH
        diagonal *= 1 + relative_ridge
