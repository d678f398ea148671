"""`Points` stored as a NumPy array. Long passes run in parallel blocks, and in chunks that fit in the CPU cache."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points.blocks import Blocks
from linsep.points.exact import ExactValues
from linsep.points.interface import Points
from linsep.runtime.parallel import VALUES_PER_BLOCK, map_blocks
lazy from linsep.kernels.distances import compute_squared_distances

# A chunk of about this many values fits in the CPU cache.
_CHUNK_VALUES = 1 << 17
# With fewer rows in a chunk, NumPy's call overhead is significant.
_MIN_CHUNK_ROWS = 256
# NumPy has an overhead for each inner loop, so short rows are packed side by side into rows of about this length.
_PACKED_ROW_LENGTH = 1024
# Changing the memory layout pays from this many rows on.
_MIN_TALL_ROWS = 2048
# A pass over a tall matrix with at most this many columns is several times faster in column-major order.
_MAX_NARROW_COLUMNS = 12


class DensePoints(Points):
    def __init__(self, array: Matrix, exact: ExactValues | None = None) -> None:
        """`array` is C- or Fortran-contiguous. It is copied only if it is tall, narrow and C-contiguous."""
        row_count, feature_count = array.shape
        self.shape = (row_count, feature_count)
        self.exact = exact
        is_tall_and_narrow = row_count >= _MIN_TALL_ROWS and feature_count <= _MAX_NARROW_COLUMNS
        self._array: Matrix = np.asfortranarray(array) if is_tall_and_narrow and array.flags.c_contiguous else array

    @property
    def stored_count(self) -> int:
        return self._array.size

    def __matmul__(self, a: Matrix) -> Matrix:
        # The transposes make the result column-major, which is the order in which callers read it.
        if self.stored_count < VALUES_PER_BLOCK:
            product: Matrix = a.T @ self._array.T
            return product.T
        scores: Matrix = np.empty((*a.shape[1:], len(self)))

        def multiply_block(rows: slice) -> None:
            np.matmul(a.T, self._array[rows].T, out=scores[..., rows])

        map_blocks(multiply_block, len(self), self.stored_count)
        return scores.T

    def __rmatmul__(self, u: Matrix) -> Matrix:
        def multiply_block(rows: slice) -> Matrix:
            product: Matrix = u[..., rows] @ self._array[rows]
            return product

        first_block, *other_blocks = map_blocks(multiply_block, len(self), self.stored_count)
        total: Matrix = sum(other_blocks, first_block)
        return total

    def take_rows(self, rows: Indices) -> Self:
        return type(self)(_take_rows(self._array, rows), self.exact and self.exact.take_rows(rows))

    def slice_rows(self, rows: slice) -> Self:
        return type(self)(self._array[rows], self.exact and self.exact.take_rows(rows))

    def take_columns(self, columns: Indices) -> Self:
        return type(self)(_take_rows(self._array.T, columns).T, self.exact and self.exact.take_columns(columns))

    def drop_empty_columns(self) -> tuple[Indices, Self]:
        return np.arange(self.feature_count), self

    def to_array(self) -> Matrix:
        return self._array

    def to_sparse(self) -> sparse.csr_array:
        return sparse.csr_array(self._array)

    def to_absolute(self) -> Self:
        return type(self)(np.abs(self._array))

    def compute_center(self, row: int = 0) -> Vector:
        return self.get_row(row)

    def rescale_columns(self, scale: Vector, center: Vector | None = None) -> Self:
        array = self._array / scale
        if center is not None:
            array -= center / scale
        return type(self)(array)

    def replace_columns(self, columns: Indices, values: Matrix) -> Self:
        array = self._array.copy()
        array[:, columns] = values
        return type(self)(array)

    def append_columns(self, values: Matrix) -> Self:
        return type(self)(np.vstack([self._array.T, values.T]).T)

    def to_signed_with_origin(self, signs: Vector) -> Self:
        array = np.zeros((len(self) + 1, self.feature_count))
        np.multiply(self._array, signs[:, None], out=array[:-1])
        return type(self)(array, self.exact and self.exact.to_signed_with_origin(signs))

    def compute_ranges(self) -> tuple[Vector, Vector]:
        if len(self) < _MIN_TALL_ROWS:
            return self._array.min(axis=0), self._array.max(axis=0)

        def compute_block_extrema(rows: slice) -> Matrix:
            extrema = [reduce(axis=0) for chunk in self._iter_chunks(rows) for reduce in (chunk.min, chunk.max)]
            return np.concatenate(extrema).reshape(-1, self.feature_count)

        candidates = np.vstack(map_blocks(compute_block_extrema, len(self), 2 * self.stored_count))
        return candidates.min(axis=0), candidates.max(axis=0)

    def compute_squared_norms(self) -> Vector:
        squared_norms: Vector = np.einsum("ij,ij->i", self._array, self._array)
        return squared_norms

    def compute_squared_distances(self, center: Vector, scale: Vector) -> Vector:
        squared_distances = np.empty(len(self))
        weights = scale**-2.0
        center = np.ascontiguousarray(center)
        is_transposed = not self._array.flags.c_contiguous
        matrix = np.require(self._array.T if is_transposed else self._array, requirements=["A", "C"])

        def compute_block_distances(rows: slice) -> None:
            compute_squared_distances(matrix, is_transposed, rows.start, center, weights, squared_distances[rows])

        map_blocks(compute_block_distances, len(self), self.stored_count)
        return squared_distances

    def compute_max_abs(self) -> float:
        return float(max(self._array.max(), -self._array.min()))

    def _iter_chunks(self, rows: slice) -> Iterator[Matrix]:
        """Yield cache-sized views of `rows`. A view may be reshaped to k * n columns."""
        array = self._array[rows]
        should_pack = len(array) >= _MIN_TALL_ROWS and array.flags.c_contiguous
        pack_size = max(_PACKED_ROW_LENGTH // self.feature_count, 1) if should_pack else 1
        packed_row_count = len(array) // pack_size * pack_size
        packed = array[:packed_row_count].reshape(-1, pack_size * self.feature_count) if pack_size > 1 else array
        chunk_size = max(_CHUNK_VALUES // self.feature_count, _MIN_CHUNK_ROWS) // pack_size
        for start in range(0, len(packed), chunk_size):
            yield packed[start : start + chunk_size]
        if packed_row_count < len(array):
            yield array[packed_row_count:]

    def get_stored_blocks(self) -> Blocks:
        return Blocks(self._array, np.arange(self.feature_count), None)

    def _build_blocks(self) -> Blocks:
        return Blocks.from_array(self._array)


def _take_rows(array: Matrix, rows: Indices) -> Matrix:
    """Return `array[rows]`, reading memory sequentially for either layout."""
    return array.T.take(rows, axis=1).T if array.flags.f_contiguous else array.take(rows, axis=0)
