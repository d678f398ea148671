"""The positions of m rows along the axes of two-dimensional tables. Sums are in single precision."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from linsep.numerics.arrays import Indices, Matrix
lazy from linsep.kernels.tables import TableLayout, add_interpolated_cells, add_rows_to_cells, add_rows_to_corners

type Matrix32 = NDArray[np.float32]
type AxisPair = tuple[int, int]


class Grid:
    """A table's cells are the rows of an array (cells, k), in row-major order. Several tables are concatenated."""

    def __init__(self, segments: Indices, fractions: Matrix, level_counts: Indices) -> None:
        """Row i lies `fractions[i, a]` of the way from level `segments[i, a]` of axis a to the next level."""
        self.level_counts = level_counts
        self._segments = np.ascontiguousarray(segments.T, np.int32)
        self._fractions = np.ascontiguousarray(fractions.T, np.float32)

    @cached_property
    def nearest_levels(self) -> NDArray[np.int32]:
        """Shape (axes, m)."""
        return self._segments + (self._fractions > 0.5)

    def interpolate_cells(self, pairs: Sequence[AxisPair], cells: Matrix32) -> Matrix32:
        """Return (m, k): the sum of the tables `cells` on the axes `pairs`, at each row."""
        scores = np.zeros((self._segments.shape[1], cells.shape[1]), np.float32)
        add_interpolated_cells(self._build_layout(pairs), np.ascontiguousarray(cells), scores)
        return scores

    def distribute_values(self, pairs: Sequence[AxisPair], values: Matrix | Matrix32) -> Matrix32:
        """Return the transpose of `interpolate_cells`, applied to `values` (m, k)."""
        layout = self._build_layout(pairs)
        cells = np.zeros((layout.offsets[-1], values.shape[1]), np.float32)
        add_rows_to_corners(layout, np.ascontiguousarray(values, np.float32), cells)
        return cells

    def compute_histograms(self, first_axes: Indices, second_axis: int, values: Matrix32) -> Matrix32:
        """Return the sums of `values` (m, v) by nearest cell, in the table of each of `first_axes` with `second_axis`.

        The shape is (len(first_axes), their largest level count, the level count of `second_axis`, v).
        """
        shape = (len(first_axes), self.level_counts[first_axes].max(), self.level_counts[second_axis], values.shape[1])
        histograms = np.zeros(shape, np.float32)
        layout = TableLayout(
            self.nearest_levels.ravel(),
            self._fractions.ravel(),
            self.level_counts,
            first_axes,
            np.full_like(first_axes, second_axis),
            offsets=np.arange(len(first_axes)) * (shape[1] * shape[2]),
        )
        add_rows_to_cells(layout, values, histograms.reshape(-1, values.shape[1]))
        return histograms

    def _build_layout(self, pairs: Sequence[AxisPair]) -> TableLayout:
        first_axes, second_axes = np.array(pairs, np.intp).T.copy()
        offsets = np.cumulative_sum(
            self.level_counts[first_axes] * self.level_counts[second_axes], include_initial=True
        )
        return TableLayout(
            self._segments.ravel(), self._fractions.ravel(), self.level_counts, first_axes, second_axes, offsets
        )
