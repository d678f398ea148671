"""Chooses dense or sparse storage for a matrix."""

from scipy import sparse

from linsep.numerics.arrays import Matrix
from linsep.points.dense import DensePoints
from linsep.points.interface import Points
from linsep.points.sparse import SparsePoints

# Up to this many cells, a dense pass is as fast as selecting a few rows of a SciPy sparse array.
SMALL_CELLS = 1 << 18
# BLAS processes a cell about ten times faster than SciPy processes a nonzero value.
MAX_SPARSE_DENSITY = 0.1
# Above 1 GiB, memory matters more than time. A nonzero value and its index take less memory than two cells.
HUGE_CELLS = 1 << 27
MAX_SPARSE_DENSITY_IF_HUGE = 0.5


def should_store_sparse(shape: tuple[int, int], nonzero_count: int) -> bool:
    cell_count = shape[0] * shape[1]
    max_density = MAX_SPARSE_DENSITY_IF_HUGE if cell_count > HUGE_CELLS else MAX_SPARSE_DENSITY
    return cell_count > SMALL_CELLS and nonzero_count < cell_count * max_density


def count_stored_cells(shape: tuple[int, int], nonzero_count: int) -> int:
    """Return the `stored_count` that `make_points` gives a sparse matrix of this size."""
    return nonzero_count if should_store_sparse(shape, nonzero_count) else shape[0] * shape[1]


def make_points(matrix: Matrix | sparse.sparray) -> Points:
    """Wrap `matrix`. A dense one stays dense, and a sparse one is densified unless `should_store_sparse`."""
    if not isinstance(matrix, sparse.sparray):
        return DensePoints(matrix)
    return SparsePoints(matrix) if should_store_sparse(matrix.shape, matrix.nnz) else DensePoints(matrix.toarray())
