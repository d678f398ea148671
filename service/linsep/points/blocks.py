"""Divides the columns of a matrix between a dense block and a sparse one, so that a Newton step on it costs least."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, safely_cast_index_arrays

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import sample_row_indices
lazy from linsep.kernels.blocks import split_array

# Splitting a dense array saves less than it costs below this many cells or columns.
MIN_SPLIT_CELLS = 1 << 16
MIN_SPLIT_COLUMNS = 24
# The density of each column of a dense array is estimated from this many rows.
SAMPLE_SIZE = 256
# The sparse block is first allocated for this multiple of its estimated size.
CAPACITY_FACTOR = 1.25
# SciPy's 32-bit indices address at most this many values.
MAX_NONZERO_COUNT = 2**31 - 1
# A column that is nonzero in more than this fraction of the rows is always dense.
MAX_SPARSE_DENSITY = 0.35

# The time of a Newton step for one row, in nanoseconds: for each value, for each product of two values in the Gram
# matrix, and for having a sparse block at all. Only their ratios matter.
DENSE_VALUE_COST = 1.3
SPARSE_VALUE_COST = 5.0
DENSE_PRODUCT_COST = 0.025
MIXED_PRODUCT_COST = 0.1
SPARSE_PRODUCT_COST = 0.7
SPARSE_ROW_COST = 20.0
# With a sparse block, each dense value is also transposed.
TRANSPOSITION_COST = 0.7

_NO_INDICES = np.empty(0, dtype=np.int32)
_NO_VALUES = np.empty(0)

type BlockArrays = tuple[Matrix, Indices, NDArray[np.int32], NDArray[np.int32], Vector]


class Blocks(NamedTuple):
    """The matrix X, of shape (m, n), as the kernels read it."""

    dense: Matrix
    """X[:, dense_columns], with any strides."""
    dense_columns: Indices
    sparse: csr_array | None
    """X with zeros in `dense_columns`. None if all columns are dense."""

    @classmethod
    def from_array(cls, array: Matrix) -> Self:
        row_count, column_count = array.shape
        unsplit = cls(array, np.arange(column_count), None)
        if array.size < MIN_SPLIT_CELLS or column_count < MIN_SPLIT_COLUMNS:
            return unsplit
        sample = array if row_count <= SAMPLE_SIZE else array[sample_row_indices(row_count, SAMPLE_SIZE)]
        densities = (sample != 0).mean(axis=0)
        is_dense = _select_dense_columns(densities)
        if is_dense.all():
            return unsplit
        array = np.require(array, requirements="A")
        dense_columns = np.flatnonzero(is_dense)
        sparse_columns = np.flatnonzero(~is_dense).astype(np.int32)
        dense = np.empty((len(dense_columns), row_count))
        indptr = np.zeros(row_count + 1, np.int32)
        capacity = int(CAPACITY_FACTOR * row_count * densities[sparse_columns].sum()) + column_count
        capacity = min(capacity, MAX_NONZERO_COUNT)
        indices = np.empty(capacity, np.int32)
        values = np.empty(capacity)
        row = 0
        while True:
            row = split_array(array, row, dense_columns, sparse_columns, dense, indptr, indices, values)
            if row == row_count:
                break
            if 2 * len(values) > MAX_NONZERO_COUNT:
                return unsplit
            indices = np.resize(indices, 2 * len(indices))
            values = np.resize(values, 2 * len(values))
        matrix = csr_array((values[: indptr[-1]], indices[: indptr[-1]], indptr), shape=array.shape)
        matrix.has_canonical_format = True
        return cls(dense.T, dense_columns, matrix)

    @classmethod
    def from_sparse(cls, matrix: csr_array, nonzero_counts: Indices) -> Self:
        """`nonzero_counts` has the number of nonzero values in each column."""
        row_count = matrix.shape[0]
        all_sparse = cls(np.empty((row_count, 0)), np.empty(0, dtype=np.intp), matrix)
        return all_sparse.densify_columns(_select_dense_columns(nonzero_counts / max(row_count, 1)))

    def to_arrays(self) -> BlockArrays:
        """Return `dense`, `dense_columns`, and the CSR arrays indptr, indices and data, which may be empty."""
        dense = self.dense if self.dense.flags.aligned else self.dense.copy()
        if self.sparse is None:
            return dense, self.dense_columns, _NO_INDICES, _NO_INDICES, _NO_VALUES
        indices, indptr = safely_cast_index_arrays(self.sparse, np.int32)
        values = np.require(self.sparse.data, requirements=["A", "C"])
        return dense, self.dense_columns, indptr, np.ascontiguousarray(indices), values

    def densify_columns(self, is_selected: Mask) -> Self:
        """Return the same matrix with the selected columns in the dense block."""
        is_moved = is_selected.copy()
        is_moved[self.dense_columns] = False
        if self.sparse is None or not is_moved.any():
            return self
        columns = np.flatnonzero(is_moved)
        remainder = self.sparse.copy()
        remainder.data[is_moved[remainder.indices]] = 0
        remainder.eliminate_zeros()
        dense = np.vstack([self.dense.T, self.sparse[:, columns].T.toarray(order="C")]).T
        return type(self)(dense, np.append(self.dense_columns, columns), remainder)


def _select_dense_columns(densities: Vector) -> Mask:
    """Return the k densest columns, for the k that minimizes the estimated time of a Newton step."""
    order = np.argsort(densities, kind="stable")
    # Entry j of these is for a sparse block of the j sparsest columns.
    nonzeros = np.append(0, np.cumsum(densities[order]))
    dense_counts = np.arange(len(densities), -1, -1) + 1
    costs = dense_counts * (DENSE_VALUE_COST + DENSE_PRODUCT_COST * dense_counts / 2 + MIXED_PRODUCT_COST * nonzeros)
    costs += nonzeros * (SPARSE_VALUE_COST + SPARSE_PRODUCT_COST * nonzeros / 2)
    costs[1:] += SPARSE_ROW_COST + TRANSPOSITION_COST * dense_counts[1:]
    max_sparse_count = np.count_nonzero(densities <= MAX_SPARSE_DENSITY)
    is_dense = np.ones(len(densities), dtype=bool)
    is_dense[order[: costs[: max_sparse_count + 1].argmin()]] = False
    return is_dense
