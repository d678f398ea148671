"""Extends the operators of Newton-CG with two-dimensional tables, without storing their columns of the design matrix.

A row touches four cells of a table, whatever the table's size. So a product with all of its basis functions costs four
operations for each row, and a product with the small basis matrix. Shapes use m rows and k scores.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from linsep.numerics.arrays import Mask, Matrix, Vector
from linsep.solver.logistic.grid import AxisPair, Grid, Matrix32
from linsep.solver.logistic.preconditioner import BlockPreconditioner, factorize_block, invert_factor
from linsep.solver.scaling.scaled_points import ScaledPoints


@dataclass(frozen=True)
class TableFeatures:
    """r features, each of which interpolates a basis table on the axes `pair` of a `Grid`."""

    pair: AxisPair
    basis: Matrix
    """Shape (cells, r)."""
    is_nonnegative: bool = False
    """Whether their coefficients have a lower bound of 0."""


class ExtendedPoints:
    """The linear operator `points` on the first `width` coordinates of w, plus `tables` on the following ones."""

    def __init__(
        self, points: ScaledPoints | ExtendedPoints, width: int, grid: Grid, tables: Sequence[TableFeatures]
    ) -> None:
        self._points = points
        self.width = width
        self._grid = grid
        self._pairs = [table.pair for table in tables]
        self.bases = [table.basis.astype(np.float32) for table in tables]
        self._cell_ranges = _list_ranges(0, [len(basis) for basis in self.bases])
        self.coordinate_ranges = _list_ranges(width, [basis.shape[1] for basis in self.bases])

    def compute_scores(self, w: Matrix) -> Matrix:
        scores = self._points.compute_scores(w[:, : self.width])
        coefficients = w.T.astype(np.float32)
        cells = [basis @ coefficients[rows] for basis, rows in zip(self.bases, self.coordinate_ranges, strict=True)]
        scores += self._grid.interpolate_cells(self._pairs, np.concatenate(cells)).T
        return scores

    def combine_rows(self, u: Matrix) -> Matrix:
        sums = [cells @ basis for cells, basis in zip(self.distribute_rows(u), self.bases, strict=True)]
        return np.hstack([self._points.combine_rows(u), *sums])

    def distribute_rows(self, u: Matrix) -> list[Matrix32]:
        """Return the sums of `u` (k, m) in the cells of each table, each of shape (k, cells)."""
        cells = self._grid.distribute_values(self._pairs, u.T)
        return [cells[rows].T for rows in self._cell_ranges]


class ExtendedPreconditioner:
    """`preconditioner`, with one more block for each score and each table of `points`.

    Such a block lumps each row's curvature into its four cells, which gives an upper bound on the Hessian.
    """

    def __init__(self, preconditioner: BlockPreconditioner | ExtendedPreconditioner, points: ExtendedPoints) -> None:
        self._preconditioner = preconditioner
        self._points = points
        self._inverses: list[Matrix] = []
        """For each table, shape (k, r, r), with 0 in the coordinates that are not free."""
        self._ridges: Vector = np.empty(0)
        self._is_free: Mask = np.empty(0, bool)
        self.product_count = 0

    def update(self, curvatures: Matrix, ridges: Vector, is_free: Mask, force_recompute: bool = False) -> None:
        points = self._points
        self._preconditioner.update(curvatures, ridges[: points.width], is_free[:, : points.width], force_recompute)
        # The blocks are reused while only the curvatures change, as in the last steps of a fit.
        if np.array_equal(ridges, self._ridges) and np.array_equal(is_free, self._is_free) and not force_recompute:
            return
        self._ridges = ridges
        self._is_free = is_free
        self._inverses = []
        cell_curvatures = points.distribute_rows(curvatures)
        for basis, coordinates, cells in zip(points.bases, points.coordinate_ranges, cell_curvatures, strict=True):
            hessians = ((basis.T * cells[:, None, :]) @ basis).astype(float)
            inverses = np.zeros(hessians.shape)
            for index in range(len(hessians)):
                mask = is_free[index, coordinates]
                inverse_factor = invert_factor(factorize_block(hessians[index], ridges[coordinates], mask))
                inverses[index][... if mask.all() else np.ix_(mask, mask)] = inverse_factor.T @ inverse_factor
            self._inverses.append(inverses)

    def solve(self, right_hand_side: Matrix) -> Matrix:
        solutions = [self._preconditioner.solve(right_hand_side[:, : self._points.width])]
        for coordinates, inverses in zip(self._points.coordinate_ranges, self._inverses, strict=True):
            solutions.append(np.matvec(inverses, right_hand_side[:, coordinates]))
        return np.hstack(solutions)

    def compute_inverse_diagonal(self) -> Matrix:
        diagonals = (inverses.diagonal(axis1=1, axis2=2) for inverses in self._inverses)
        return np.hstack([self._preconditioner.compute_inverse_diagonal(), *diagonals])


def _list_ranges(start: int, sizes: Sequence[int]) -> list[slice]:
    """Return consecutive ranges of `sizes`, from `start` on."""
    return [slice(low, high) for low, high in pairwise(accumulate(sizes, initial=start))]
