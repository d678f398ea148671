"""Copies a data matrix into a dense block and a sparse one, and gathers scaled rows from those blocks."""

import numpy as np

from linsep.kernels.arrays import (
    Indices,
    Indices32,
    OutputIndices32,
    OutputMatrix,
    OutputVector,
    StridedMatrix,
    Vector,
)
from linsep.kernels.compilation import compile_kernel
from linsep.kernels.split_matrix import TILE_ROWS, SplitMatrix


@compile_kernel()
def split_array(
    array: StridedMatrix,
    first_row: int,
    dense_columns: Indices,
    sparse_columns: Indices32,
    dense: OutputMatrix,
    indptr: OutputIndices32,
    indices: OutputIndices32,
    values: OutputVector,
) -> int:
    """Copy the rows from `first_row` on into `dense`, of shape (len(dense_columns), m), and into a CSR matrix.

    Stop when `values` has no room for another row, and return the number of rows that are complete.
    """
    entry = np.uint64(indptr[first_row])
    for row in range(first_row, len(array)):
        if np.int64(entry) + len(sparse_columns) > len(values):
            return row
        point = array[row]
        for index in range(len(sparse_columns)):
            column = sparse_columns[index]
            value = point[np.uint32(column)]
            # A zero is overwritten by the next value, which is faster than an unpredictable branch.
            indices[entry] = column
            values[entry] = value
            entry += np.uint64(value != 0)
        indptr[row + 1] = entry
        for index in range(len(dense_columns)):
            dense[index, row] = point[np.uint64(dense_columns[index])]
    return len(array)


@compile_kernel()
def gather_rows(
    dense: StridedMatrix,
    dense_columns: Indices,
    indptr: Indices32,
    indices: Indices32,
    values: Vector,
    rows: Indices,
    signs: Vector,
    center: Vector,
    scale: Vector,
    axes: Indices,
    axis_norm: float,
    last_row: Vector,
) -> SplitMatrix:
    """Return the matrix with G_j = signs_j ((x_i - center) / scale, 1) for i = rows_j.

    The first five arguments are the `Blocks` of the points x_i. An empty `indptr` means that there is no sparse block.
    `center` must be 0 in the sparse columns. G continues with `axis_norm` times the unit vector of each of `axes`, and
    ends with `last_row` unless that is empty.
    """
    row_count = len(rows) + len(axes) + min(len(last_row), 1)
    dense_count = len(dense_columns) + 1
    entry_count = len(axes) + len(last_row)
    for index in range(len(rows) if len(indptr) else 0):
        entry_count += indptr[rows[index] + 1] - indptr[rows[index]]
    G = SplitMatrix(
        np.empty((dense_count, row_count)),
        np.empty(dense_count, np.intp),
        np.zeros(row_count + 1, np.uint32),
        np.empty(entry_count, np.uint32),
        np.empty(entry_count),
        len(scale) + 1,
    )
    inverse_scale = np.empty(len(scale))
    for column in range(len(scale)):
        inverse_scale[column] = 1 / scale[column]

    for start in range(0, len(rows), TILE_ROWS):
        tile_rows = rows[start : start + TILE_ROWS]
        tile_signs = signs[start:]
        for position in range(len(dense_columns)):
            offset = center[dense_columns[position]]
            factor = inverse_scale[dense_columns[position]]
            scaled = G.dense[position, start:]
            for index in range(len(tile_rows)):
                scaled[index] = (dense[np.uint64(tile_rows[index]), position] - offset) * factor * tile_signs[index]
    for index in range(len(rows)):
        G.dense[-1, index] = signs[index]
    for position in range(dense_count):
        G.dense_coordinates[position] = dense_columns[position] if position < len(dense_columns) else len(scale)
        G.dense[position, len(rows) :].fill(0)

    entry = 0
    for index in range(len(rows) if len(indptr) else 0):
        for source in range(np.uint32(indptr[rows[index]]), np.uint32(indptr[rows[index] + 1])):
            coordinate = np.uint32(indices[source])
            G.indices[entry] = coordinate
            G.values[entry] = values[source] * inverse_scale[coordinate] * signs[index]
            entry += 1
        G.indptr[index + 1] = entry
    for index in range(len(axes)):
        G.indices[entry] = axes[index]
        G.values[entry] = axis_norm
        entry += 1
        G.indptr[len(rows) + index + 1] = entry
    for index in range(len(last_row)):
        G.indices[entry + index] = index
        G.values[entry + index] = last_row[index]
    G.indptr[row_count] = entry_count
    return G
