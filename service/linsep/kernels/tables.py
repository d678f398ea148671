"""Products with the bilinear interpolation matrix of two-dimensional tables, for m rows and k scores.

`segments` and `fractions` hold m entries for each axis: row i lies `fractions[i]` of the way from level `segments[i]`
to the next. Table t is on the axes `first_axes[t]` and `second_axes[t]`. Its cells are consecutive rows of `cells`, in
row-major order from `offsets[t]` on. Indices are unsigned, so that Numba does not test them for wraparound.
"""

from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import Matrix32, OutputIndices, OutputIndices32, OutputMatrix32, OutputVector32
from linsep.kernels.compilation import compile_kernel, compile_subroutine


class TableLayout(NamedTuple):
    segments: OutputIndices32
    fractions: OutputVector32
    level_counts: OutputIndices
    first_axes: OutputIndices
    second_axes: OutputIndices
    offsets: OutputIndices


@compile_subroutine(fastmath=True)
def _compute_corner_weights(s: np.float32, t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    product = s * t
    return np.float32(1) - s - t + product, t - product, s - product, product


@compile_kernel(fastmath=True)
def add_interpolated_cells(layout: TableLayout, cells: Matrix32, scores: OutputMatrix32) -> None:
    """Add the value of each table at each row to `scores` (m, k)."""
    segments, fractions = layout.segments, layout.fractions
    row_count, score_count = scores.shape
    one = np.uint64(1)
    for table in range(len(layout.first_axes)):
        first = np.uint64(layout.first_axes[table] * row_count)
        second = np.uint64(layout.second_axes[table] * row_count)
        stride = layout.level_counts[layout.second_axes[table]]
        offset = layout.offsets[table]
        for row in range(row_count):
            i = np.uint64(row)
            low = np.uint64(offset + segments[first + i] * stride + segments[second + i])
            high = low + np.uint64(stride)
            w00, w01, w10, w11 = _compute_corner_weights(fractions[first + i], fractions[second + i])
            if score_count == 1:
                # Twice as fast as a loop of one iteration.
                lower_sum = w00 * cells[low, 0] + w01 * cells[low + one, 0]
                scores[i, 0] += lower_sum + w10 * cells[high, 0] + w11 * cells[high + one, 0]
                continue
            for j in range(score_count):
                lower_sum = w00 * cells[low, j] + w01 * cells[low + one, j]
                scores[i, j] += lower_sum + w10 * cells[high, j] + w11 * cells[high + one, j]


@compile_kernel(fastmath=True)
def add_rows_to_corners(layout: TableLayout, values: Matrix32, cells: OutputMatrix32) -> None:
    """The transpose of `add_interpolated_cells`: divide each row of `values` (m, k) among its four cells."""
    segments, fractions = layout.segments, layout.fractions
    row_count, score_count = values.shape
    one = np.uint64(1)
    for table in range(len(layout.first_axes)):
        first = np.uint64(layout.first_axes[table] * row_count)
        second = np.uint64(layout.second_axes[table] * row_count)
        stride = layout.level_counts[layout.second_axes[table]]
        offset = layout.offsets[table]
        for row in range(row_count):
            i = np.uint64(row)
            low = np.uint64(offset + segments[first + i] * stride + segments[second + i])
            high = low + np.uint64(stride)
            w00, w01, w10, w11 = _compute_corner_weights(fractions[first + i], fractions[second + i])
            if score_count == 1:
                value = values[i, 0]
                cells[low, 0] += w00 * value
                cells[low + one, 0] += w01 * value
                cells[high, 0] += w10 * value
                cells[high + one, 0] += w11 * value
                continue
            for j in range(score_count):
                value = values[i, j]
                cells[low, j] += w00 * value
                cells[low + one, j] += w01 * value
                cells[high, j] += w10 * value
                cells[high + one, j] += w11 * value


@compile_kernel(fastmath=True)
def add_rows_to_cells(layout: TableLayout, values: Matrix32, cells: OutputMatrix32) -> None:
    """Add each row of `values` to the one cell at its `segments`, which gives a histogram. `fractions` is not read."""
    levels = layout.segments
    row_count, value_count = values.shape
    for table in range(len(layout.first_axes)):
        first = np.uint64(layout.first_axes[table] * row_count)
        second = np.uint64(layout.second_axes[table] * row_count)
        stride = layout.level_counts[layout.second_axes[table]]
        offset = layout.offsets[table]
        for row in range(row_count):
            i = np.uint64(row)
            cell = np.uint64(offset + levels[first + i] * stride + levels[second + i])
            if value_count == 2:
                cells[cell, 0] += values[i, 0]
                cells[cell, 1] += values[i, 1]
                continue
            for j in range(value_count):
                cells[cell, j] += values[i, j]
