"""The abstract data matrix X, of shape (m, n): m points with n features."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self

import numpy as np
from flint import fmpq
from scipy import sparse

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Matrix, ObjectArray, Vector
from linsep.numerics.floats import round_up_to_power_of_two
from linsep.points.blocks import Blocks
from linsep.points.exact import ExactValues, IntegerColumn
from linsep.points.statistics import ColumnStatistics
lazy from linsep.kernels.row_comparison import find_first_occurrences

# The square of a value outside this range can overflow, or lose digits to underflow.
_MIN_SAFE_DEVIATION = 1e-140
_MAX_SAFE_DEVIATION = 1e140
# A few continuous columns distinguish the rows, so only this many are hashed, unless this fraction of the rows collide.
_FEW_HASHED_COLUMNS = 8
_MAX_COLLISION_FRACTION = 1 / 32
# Dense algorithms are faster up to this many cells in total, or this many for each stored value.
_FEW_CELLS = 1 << 19
_CELLS_PER_VALUE = 30
# A fallback may densify a sparse matrix of up to this many cells, which is 200 MB.
_MAX_DENSIFIED_CELLS = 25_000_000


class Points(ABC):
    """An immutable matrix of finite float64 values. Derived statistics are cached."""

    # Makes NumPy delegate `u @ points` to `__rmatmul__`.
    __array_ufunc__ = None

    shape: tuple[int, int]
    exact: ExactValues | None = None
    """Set if the doubles are rounded results. Otherwise each represents its shortest decimal.

    Selecting rows or columns keeps it, and so does `to_signed_with_origin`. The other transformations drop it.
    """

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def feature_count(self) -> int:
        return self.shape[1]

    @property
    @abstractmethod
    def stored_count(self) -> int:
        """The number of stored values, which is the cost of one pass over the matrix."""

    @property
    def is_sparse(self) -> bool:
        """Whether a dense copy would take far more memory and time than the stored values do."""
        return len(self) * self.feature_count > max(_FEW_CELLS, _CELLS_PER_VALUE * self.stored_count)

    @property
    def can_densify(self) -> bool:
        """Whether a fallback may call `to_array` on the whole matrix."""
        return not self.is_sparse or len(self) * self.feature_count <= _MAX_DENSIFIED_CELLS

    @abstractmethod
    def __matmul__(self, a: Matrix) -> Matrix:
        """Return X a, for `a` of shape (n,) or (n, k)."""

    @abstractmethod
    def __rmatmul__(self, u: Matrix) -> Matrix:
        """Return u X, for `u` of shape (m,) or (k, m)."""

    @abstractmethod
    def take_rows(self, rows: Indices) -> Points: ...

    @abstractmethod
    def take_columns(self, columns: Indices) -> Points: ...

    @abstractmethod
    def drop_empty_columns(self) -> tuple[Indices, Points]:
        """Return the indices of the columns that have stored values, and those columns. The others are all 0."""

    @abstractmethod
    def to_array(self) -> Matrix:
        """Return a dense array, which must not be modified. Select rows or columns first unless `can_densify`."""

    @abstractmethod
    def to_sparse(self) -> sparse.csr_array:
        """Return a CSR array with sorted indices and no explicit zeros, which must not be modified."""

    @abstractmethod
    def to_absolute(self) -> Self:
        """Return the elementwise absolute value."""

    @abstractmethod
    def compute_center(self, row: int = 0) -> Vector:
        """Return a point within each column's range: `row`, with 0 in the columns where centering causes fill-in."""

    @abstractmethod
    def rescale_columns(self, scale: Vector, center: Vector | None = None) -> Self:
        """Return X / scale - center / scale. That form avoids the overflow of X - center.

        A column with a nonzero center becomes dense. `compute_center` or the medians at most double `stored_count`.
        """

    @abstractmethod
    def replace_columns(self, columns: Indices, values: Matrix) -> Self:
        """Return a copy with X[:, columns] = values."""

    @abstractmethod
    def append_columns(self, values: Matrix) -> Points:
        """Return a copy with the columns of `values` after the last one."""

    @abstractmethod
    def to_signed_with_origin(self, signs: Vector) -> Self:
        """Return diag(signs) X with a row of zeros appended, of shape (m + 1, n)."""

    @abstractmethod
    def compute_ranges(self) -> tuple[Vector, Vector]:
        """Return the minimum and the maximum of each column."""

    @abstractmethod
    def compute_squared_norms(self) -> Vector:
        """Return the squared Euclidean norm of each row."""

    @abstractmethod
    def compute_max_abs(self) -> float:
        """Return the largest absolute value in the matrix."""

    @abstractmethod
    def get_stored_blocks(self) -> Blocks:
        """Return the blocks in which the matrix is stored, without a copy."""

    @abstractmethod
    def _build_blocks(self) -> Blocks: ...

    @cached_property
    def blocks(self) -> Blocks:
        """The matrix as a dense block beside a sparse one, for the kernels. Unlike the methods, it may import Numba."""
        return self._build_blocks()

    def slice_rows(self, rows: slice) -> Points:
        return self.take_rows(np.arange(*rows.indices(len(self))))

    def compute_squared_distances(self, center: Vector, scale: Vector) -> Vector:
        """Return |(x_i - center) / scale|^2 for each row, as an estimate. It may import Numba."""
        return self.rescale_columns(scale, center).compute_squared_norms()

    def get_row(self, row: int) -> Vector:
        point: Vector = self.take_rows(np.array([row])).to_array()[0]
        return point

    def scale_to_integers(self) -> list[IntegerColumn]:
        """Return the exact values of each column, over a common denominator."""
        if self.exact is None:
            return [rationals.scale_to_integers(column) for column in self.to_array().T]
        return self.exact.scale_to_integers()

    def to_fractions(self) -> ObjectArray:
        """Return the exact values, as a dense array."""
        if self.exact is None:
            return rationals.to_decimal_fractions(self.to_array())
        columns = [integers * fmpq(1, denominator) for integers, denominator in self.exact.scale_to_integers()]
        return np.array(columns, dtype=object).reshape(self.shape[::-1]).T

    def compute_error_bounds(self) -> Matrix:
        """Return a dense bound on |double - exact value|, with 0 where that value is the double's shortest decimal."""
        return np.zeros(self.shape) if self.exact is None else self.exact.compute_error_bounds()

    def compute_column_max_abs(self) -> Vector:
        """Return the largest absolute value of each column."""
        minima, maxima = self.compute_ranges()
        return np.maximum(-minima, maxima)

    def find_varying_columns(self) -> Indices:
        """Return the indices of the columns that are not constant."""
        minima, maxima = self.compute_ranges()
        return np.flatnonzero(minima < maxima)

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """With equal row weights."""
        return self.compute_statistics(None)

    @property
    def standard_deviations(self) -> Vector:
        return self.statistics.deviations

    @cached_property
    def column_scales(self) -> Vector:
        """`standard_deviations`, with 1 for a constant column so that it is a valid divisor."""
        return np.where(self.standard_deviations > 0, self.standard_deviations, 1.0)

    def compute_standard_deviations(self, weights: Vector | None) -> Vector:
        """Return each column's standard deviation with ddof=0, for row `weights` that sum to 1."""
        return self.compute_statistics(weights).deviations

    def compute_statistics(self, weights: Vector | None) -> ColumnStatistics:
        """Return the statistics for row `weights` that sum to 1, in one pass. It imports Numba."""
        statistics = ColumnStatistics.from_blocks(self.get_stored_blocks(), weights)
        means, deviations, minima, maxima = statistics
        is_safe = ((deviations > _MIN_SAFE_DEVIATION) & (deviations < _MAX_SAFE_DEVIATION)) | (minima == maxima)
        if not is_safe.all():
            unsafe = np.flatnonzero(~is_safe)
            scale = round_up_to_power_of_two(np.maximum(-minima, maxima)[unsafe])
            scaled_blocks = self.take_columns(unsafe).rescale_columns(scale).get_stored_blocks()
            scaled = ColumnStatistics.from_blocks(scaled_blocks, weights)
            means[unsafe] = scaled.means * scale
            deviations[unsafe] = scaled.deviations * scale
        return statistics

    def take_subset(self, rows: Indices) -> Points:
        """Return `take_rows` for distinct indices. If this matrix has no duplicate rows, the result has that cached."""
        subset = self.take_rows(rows)
        if self.first_occurrences is None:
            subset.first_occurrences = None
        return subset

    @cached_property
    def first_occurrences(self) -> Indices | None:
        """For each row, the index of the first equal row. None if there are no duplicate rows. It imports Numba."""
        row_count = len(self)
        blocks = self.get_stored_blocks()
        arrays = blocks.to_arrays()
        first_rows = np.empty(row_count, dtype=np.intp)

        def find_duplicates(hashed_count: int, max_collision_fraction: float) -> int:
            table = np.zeros(1 << (row_count + row_count // 2).bit_length(), dtype=np.intp)
            return find_first_occurrences(*arrays, hashed_count, max_collision_fraction, table, first_rows)

        dense_count = len(blocks.dense_columns)
        duplicate_count = -1
        if dense_count > _FEW_HASHED_COLUMNS:
            duplicate_count = find_duplicates(_FEW_HASHED_COLUMNS, _MAX_COLLISION_FRACTION)
        if duplicate_count < 0:
            duplicate_count = find_duplicates(dense_count, np.inf)
        return first_rows if duplicate_count else None
