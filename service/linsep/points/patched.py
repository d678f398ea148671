"""`Points` stored as a sparse matrix plus a low-rank term.

Imputation gives every row with a missing category the same long vector of column means. That patch is stored once.
"""

from functools import cached_property
from typing import Self

from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix
from linsep.points.sparse import SparsePoints


class PatchedPoints(SparsePoints):
    """X = base + indicators @ patches. Products and indexing keep this form. Other operations compute the sum."""

    def __init__(self, base: sparse.sparray, factors: tuple[sparse.csr_array, sparse.csr_array] | None = None) -> None:
        """`factors` is `indicators`, of shape (m, k), and `patches`, of shape (k, n)."""
        self._base = SparsePoints(base)
        self.shape = self._base.shape
        if factors is None:
            factors = (sparse.csr_array((len(self), 0)), sparse.csr_array((0, self.feature_count)))
        self._indicators, self._patches = factors

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return SparsePoints(self._base.to_sparse() + self._indicators @ self._patches).to_sparse()

    @property
    def stored_count(self) -> int:
        return self._base.stored_count + int(self._indicators.nnz + self._patches.nnz)

    def __matmul__(self, a: Matrix) -> Matrix:
        product = self._base @ a
        product += self._indicators @ (self._patches @ a)
        return product

    def __rmatmul__(self, u: Matrix) -> Matrix:
        product = u @ self._base
        product += (u @ self._indicators) @ self._patches
        return product

    def take_rows(self, rows: Indices) -> Self:
        return type(self)(self._base.to_sparse()[rows], (self._indicators[rows], self._patches))

    def take_columns(self, columns: Indices) -> Self:
        return type(self)(self._base.to_sparse()[:, columns], (self._indicators, self._patches[:, columns]))
