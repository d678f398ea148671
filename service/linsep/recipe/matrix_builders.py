"""Feature matrices that start as zeros and that the encoders fill in. Each cell is written at most once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import DensePoints, PatchedPoints, Points, SparsePoints


class DenseMatrixBuilder:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._array = np.zeros(shape, order="F")

    def copy_columns(self, numbers: Matrix | sparse.sparray, sources: Indices, targets: Indices) -> None:
        """Copy the columns `sources` of `numbers` to the columns `targets`."""
        array = numbers if isinstance(numbers, np.ndarray) else numbers.toarray()
        for source, target in _find_contiguous_runs(sources, targets):
            self._array[:, target] = array[:, source]

    def set_column(self, column: int, values: Vector | Mask) -> None:
        self._array[:, column] = values

    def set_ones(self, rows: Indices, columns: Indices) -> None:
        """Set the cells (rows[i], columns[i]) to 1."""
        self._array[rows, columns] = 1

    def set_entries(self, rows: Indices, columns: Indices, values: Vector) -> None:
        self._array[rows, columns] = values

    def fill_rows(self, rows: Indices, columns: Sequence[int], values: Vector) -> None:
        """Set `columns` to `values` in each of `rows`."""
        self._array[rows[:, None], columns] = values

    def build_points(self) -> Points:
        return DensePoints(self._array)


class SparseMatrixBuilder:
    """Has the methods of `DenseMatrixBuilder`. The values of `fill_rows` are stored once, not once for each row."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._entries = _CooEntries()
        self._patch_rows = _CooEntries()
        self._patch_values = _CooEntries()

    def copy_columns(self, numbers: Matrix | sparse.sparray, sources: Indices, targets: Indices) -> None:
        selected = sparse.coo_array(numbers[:, sources])
        self._entries.add_block(selected.row, targets[selected.col], selected.data)

    def set_column(self, column: int, values: Vector | Mask) -> None:
        rows = np.flatnonzero(values)
        self._entries.add_block(rows, column, values[rows])

    def set_ones(self, rows: Indices, columns: Indices) -> None:
        self._entries.add_block(rows, columns, 1.0)

    def set_entries(self, rows: Indices, columns: Indices, values: Vector) -> None:
        self._entries.add_block(rows, columns, values)

    def fill_rows(self, rows: Indices, columns: Sequence[int], values: Vector) -> None:
        patch_index = len(self._patch_values)
        self._patch_rows.add_block(rows, patch_index, 1.0)
        self._patch_values.add_block(patch_index, np.array(columns), values)

    def build_points(self) -> Points:
        matrix = self._entries.to_csr(self._shape)
        patch_count = len(self._patch_values)
        if not patch_count:
            return SparsePoints(matrix)
        row_count, feature_count = self._shape
        patch_rows = self._patch_rows.to_csr((row_count, patch_count))
        patch_values = self._patch_values.to_csr((patch_count, feature_count))
        return PatchedPoints(matrix, (patch_rows, patch_values))


type MatrixBuilder = DenseMatrixBuilder | SparseMatrixBuilder


class _CooEntries(list[Sequence[Vector]]):
    """Blocks of (rows, columns, values) in coordinate format."""

    def add_block(self, rows: Indices | int, columns: Indices | int, values: Vector | Mask | float) -> None:
        self.append(np.broadcast_arrays(rows, columns, values))

    def to_csr(self, shape: tuple[int, int]) -> sparse.csr_array:
        rows, columns, values = zip(*self, strict=True)
        index_dtype = sparse.get_index_dtype(maxval=max(shape))
        coordinates = (np.concatenate(rows, dtype=index_dtype), np.concatenate(columns, dtype=index_dtype))
        return sparse.csr_array((np.concatenate(values, dtype=np.float64), coordinates), shape=shape)


def _find_contiguous_runs(sources: Indices, targets: Indices) -> Iterator[tuple[slice, slice]]:
    """Yield the maximal runs in which both `sources` and `targets` are consecutive, as a pair of slices."""
    if not len(sources):
        return
    breaks = np.flatnonzero((np.diff(sources) != 1) | (np.diff(targets) != 1)) + 1
    for start, end in pairwise([0, *breaks.tolist(), len(sources)]):
        yield slice(sources[start], sources[end - 1] + 1), slice(targets[start], targets[end - 1] + 1)
