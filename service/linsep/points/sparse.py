"""`Points` stored as a compressed sparse row (CSR) matrix. Time and memory are O(nonzero values + rows + columns)."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points.blocks import Blocks
from linsep.points.interface import Points

# Gathering a row of a matrix by index takes this many times as long as copying it.
_GATHER_COST_RATIO = 4


class SparsePoints(Points):
    _matrix: sparse.csr_array

    def __init__(self, matrix: sparse.sparray | Matrix) -> None:
        """A float64 CSR `matrix` is copied only if it has explicit zeros, or unsorted or duplicate indices."""
        matrix = sparse.csr_array(matrix, dtype=np.float64)
        if not (matrix.has_canonical_format and matrix.data.all()):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        self._matrix = matrix
        self.shape = (int(matrix.shape[0]), int(matrix.shape[1]))

    @property
    def stored_count(self) -> int:
        return int(self._matrix.nnz)

    def __matmul__(self, a: Matrix) -> Matrix:
        matrix = self._matrix
        if a.size > self.feature_count > _GATHER_COST_RATIO * matrix.nnz:
            # SciPy would copy all of `a` into row-major order. Gather only the rows of `a` that the product reads.
            a = a[matrix.indices]
            shape = (len(self), matrix.nnz)
            matrix = sparse.csr_array((matrix.data, np.arange(matrix.nnz), matrix.indptr), shape=shape)
        # Callers read the result in column-major order.
        return np.asfortranarray(matrix @ a)

    def __rmatmul__(self, u: Matrix) -> Matrix:
        return np.ascontiguousarray((self._transposed @ u.T).T)

    def take_rows(self, rows: Indices) -> Self:
        return type(self)(self._matrix[rows])

    def take_columns(self, columns: Indices) -> Self:
        return type(self)(self._matrix[:, columns])

    def drop_empty_columns(self) -> tuple[Indices, Self]:
        matrix = self._matrix
        columns = np.flatnonzero(self._nonzero_counts)
        new_indices = np.empty(self.feature_count, dtype=matrix.indices.dtype)
        new_indices[columns] = np.arange(len(columns))
        shape = (len(self), len(columns))
        compacted = sparse.csr_array((matrix.data, new_indices[matrix.indices], matrix.indptr), shape=shape)
        return columns, type(self)(compacted)

    def to_array(self) -> Matrix:
        array: Matrix = self._matrix.toarray()
        return array

    def densify_rows(self, rows: Indices) -> Matrix:
        """Return `take_rows(rows).to_array()`, without the call overhead of SciPy."""
        matrix = self._matrix
        stops = matrix.indptr[1:][rows]
        lengths = stops - matrix.indptr[:-1][rows]
        entries = np.repeat(stops - lengths.cumsum(), lengths)
        entries += np.arange(len(entries))
        array = np.zeros((len(rows), self.feature_count))
        array[np.repeat(np.arange(len(rows)), lengths), matrix.indices[entries]] = matrix.data[entries]
        return array

    def to_sparse(self) -> sparse.csr_array:
        return self._matrix

    def to_absolute(self) -> Self:
        return type(self)(self._with_values(np.abs(self._matrix.data)))

    def compute_center(self, row: int = 0) -> Vector:
        return np.where(2 * self._nonzero_counts > len(self), self.get_row(row), 0.0)

    def rescale_columns(self, scale: Vector, center: Vector | None = None) -> Self:
        scaled = type(self)(self._with_values(self._matrix.data / scale[self._matrix.indices]))
        if center is None or not center.any():
            return scaled
        columns = np.flatnonzero(center)
        centered_values = scaled.take_columns(columns).to_array() - center[columns] / scale[columns]
        return scaled.replace_columns(columns, centered_values)

    def replace_columns(self, columns: Indices, values: Matrix) -> Self:
        is_kept = np.ones(self.feature_count, dtype=bool)
        is_kept[columns] = False
        kept = self._with_values(np.where(is_kept[self._matrix.indices], self._matrix.data, 0.0))
        compact = sparse.csr_array(values)
        replacement = sparse.csr_array((compact.data, columns[compact.indices], compact.indptr), shape=self.shape)
        return type(self)(kept + replacement)

    def append_columns(self, values: Matrix) -> Self:
        return type(self)(sparse.hstack([self._matrix, sparse.csr_array(values)], format="csr"))

    def to_signed_with_origin(self, signs: Vector) -> Self:
        matrix = self._matrix
        values = matrix.data * np.repeat(signs, np.diff(matrix.indptr))
        indptr = np.append(matrix.indptr, matrix.indptr[-1:])
        return type(self)(sparse.csr_array((values, matrix.indices, indptr), shape=(len(self) + 1, self.feature_count)))

    def compute_ranges(self) -> tuple[Vector, Vector]:
        has_zero = self._nonzero_counts < len(self)
        minima = np.where(has_zero, 0.0, np.inf)
        maxima = np.where(has_zero, 0.0, -np.inf)
        np.minimum.at(minima, self._matrix.indices, self._matrix.data)
        np.maximum.at(maxima, self._matrix.indices, self._matrix.data)
        return minima, maxima

    @np.errstate(over="ignore")
    def compute_squared_norms(self) -> Vector:
        squared_norms: Vector = self._with_values(np.square(self._matrix.data)) @ np.ones(self.feature_count)
        return squared_norms

    def compute_max_abs(self) -> float:
        return float(max(self._matrix.data.max(initial=0), -self._matrix.data.min(initial=0)))

    def get_stored_blocks(self) -> Blocks:
        return Blocks(np.empty((len(self), 0)), np.empty(0, dtype=np.intp), self._matrix)

    def _build_blocks(self) -> Blocks:
        return Blocks.from_sparse(self._matrix, self._nonzero_counts)

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        """A view, cached because creating it takes as long as a small product."""
        return self._matrix.T

    @cached_property
    def _nonzero_counts(self) -> Indices:
        """The number of nonzero values in each column."""
        return np.bincount(self._matrix.indices, minlength=self.feature_count)

    def _with_values(self, values: Vector) -> sparse.csr_array:
        """Return a matrix with the same sparsity pattern and the given `values`."""
        return sparse.csr_array((values, self._matrix.indices, self._matrix.indptr), shape=self.shape)
