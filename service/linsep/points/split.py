"""`Points` stored as a dense block beside a sparse one, so that categories and words cost only their nonzero values."""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points.blocks import Blocks
from linsep.points.dense import DensePoints
from linsep.points.interface import Points
from linsep.points.sparse import SparsePoints

# A selection with up to this many cells is returned dense, since SciPy's call overhead would dominate its cost.
MAX_DENSE_SELECTION_CELLS = 1 << 16


def split_points(points: Points) -> Points:
    """Return a dense matrix stored as its `blocks`, if it has sparse columns. Otherwise return `points` itself."""
    if not isinstance(points, DensePoints) or points.exact is not None:
        return points
    blocks = points.blocks
    if blocks.sparse is None:
        return points
    return _join_blocks(DensePoints(blocks.dense), blocks.dense_columns, SparsePoints(blocks.sparse))


def _join_blocks(dense: DensePoints, dense_columns: Indices, sparse_block: SparsePoints) -> Points:
    return SplitPoints(dense, dense_columns, sparse_block) if len(dense_columns) else sparse_block


class SplitPoints(Points):
    def __init__(self, dense: DensePoints, dense_columns: Indices, sparse_block: SparsePoints) -> None:
        """`dense` holds the `dense_columns`, at least one. `sparse_block` has the whole shape, and is 0 in those."""
        self._dense = dense
        self._dense_columns = dense_columns
        self._sparse = sparse_block
        self.shape = sparse_block.shape

    @property
    def stored_count(self) -> int:
        return self._dense.stored_count + self._sparse.stored_count

    def __matmul__(self, a: Matrix) -> Matrix:
        product = self._dense @ a[self._dense_columns]
        product += self._sparse @ a
        return product

    def __rmatmul__(self, u: Matrix) -> Matrix:
        return self._merge_columns(lambda block: u @ block)

    def take_rows(self, rows: Indices) -> Points:
        dense = self._dense.take_rows(rows)
        if len(rows) * self.feature_count > MAX_DENSE_SELECTION_CELLS:
            return SplitPoints(dense, self._dense_columns, self._sparse.take_rows(rows))
        array = self._sparse.densify_rows(rows)
        array[:, self._dense_columns] = dense.to_array()
        return DensePoints(array)

    def take_columns(self, columns: Indices) -> Points:
        positions = np.full(self.feature_count, -1)
        positions[self._dense_columns] = np.arange(len(self._dense_columns))
        positions = positions[columns]
        dense_columns = np.flatnonzero(positions >= 0)
        dense = self._dense.take_columns(positions[dense_columns])
        if len(dense_columns) == len(columns):
            return dense
        return _join_blocks(dense, dense_columns, self._sparse.take_columns(columns))

    def drop_empty_columns(self) -> tuple[Indices, Points]:
        columns = np.union1d(self._dense_columns, self._sparse.drop_empty_columns()[0])
        return columns, self if len(columns) == self.feature_count else self.take_columns(columns)

    def to_array(self) -> Matrix:
        array = self._sparse.to_array()
        array[:, self._dense_columns] = self._dense.to_array()
        return array

    def to_sparse(self) -> sparse.csr_array:
        order = np.argsort(self._dense_columns)
        values = self._dense.to_array()[:, order].ravel()
        indices = np.tile(self._dense_columns[order], len(self))
        dense_block = sparse.csr_array((values, indices, len(order) * np.arange(len(self) + 1)), shape=self.shape)
        # The sum omits the zeros of the dense block.
        return self._sparse.to_sparse() + dense_block

    def to_absolute(self) -> Self:
        return type(self)(self._dense.to_absolute(), self._dense_columns, self._sparse.to_absolute())

    def compute_center(self, row: int = 0) -> Vector:
        center = self._sparse.compute_center(row)
        dense = self._dense.to_array()
        # `to_sparse` of the centered points must stay sparse too.
        center[self._dense_columns] = np.where(2 * np.count_nonzero(dense, axis=0) > len(self), dense[row], 0.0)
        return center

    def rescale_columns(self, scale: Vector, center: Vector | None = None) -> Self:
        columns = self._dense_columns
        dense = self._dense.rescale_columns(scale[columns], None if center is None else center[columns])
        sparse_center = None if center is None else self._zero_dense_columns(center)
        return type(self)(dense, columns, self._sparse.rescale_columns(scale, sparse_center))

    def replace_columns(self, columns: Indices, values: Matrix) -> Self:
        is_kept = ~np.isin(self._dense_columns, columns)
        dense = DensePoints(np.column_stack([self._dense.to_array()[:, is_kept], values]))
        sparse_block = self._sparse.replace_columns(columns, np.zeros_like(values))
        return type(self)(dense, np.append(self._dense_columns[is_kept], columns), sparse_block)

    def append_columns(self, values: Matrix) -> Self:
        columns = np.append(self._dense_columns, self.feature_count + np.arange(values.shape[1]))
        matrix = self._sparse.to_sparse()
        shape = (len(self), self.feature_count + values.shape[1])
        widened = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape)
        return type(self)(self._dense.append_columns(values), columns, SparsePoints(widened))

    def to_signed_with_origin(self, signs: Vector) -> Self:
        dense = self._dense.to_signed_with_origin(signs)
        return type(self)(dense, self._dense_columns, self._sparse.to_signed_with_origin(signs))

    def compute_ranges(self) -> tuple[Vector, Vector]:
        minima, maxima = self._merge_columns(lambda block: np.array(block.compute_ranges()))
        return minima, maxima

    def compute_squared_norms(self) -> Vector:
        return self._dense.compute_squared_norms() + self._sparse.compute_squared_norms()

    def compute_squared_distances(self, center: Vector, scale: Vector) -> Vector:
        distances = self._dense.compute_squared_distances(center[self._dense_columns], scale[self._dense_columns])
        distances += self._sparse.compute_squared_distances(self._zero_dense_columns(center), scale)
        return distances

    def compute_max_abs(self) -> float:
        return max(self._dense.compute_max_abs(), self._sparse.compute_max_abs())

    def get_stored_blocks(self) -> Blocks:
        return self.blocks

    def _build_blocks(self) -> Blocks:
        return Blocks(self._dense.to_array(), self._dense_columns, self._sparse.to_sparse())

    def _merge_columns(self, compute: Callable[[Points], Matrix]) -> Matrix:
        """Return the results of `compute` for both blocks as one array. Its last axis has one entry for each column."""
        merged = compute(self._sparse)
        merged[..., self._dense_columns] = compute(self._dense)
        return merged

    def _zero_dense_columns(self, vector: Vector) -> Vector:
        result = vector.copy()
        result[self._dense_columns] = 0
        return result
