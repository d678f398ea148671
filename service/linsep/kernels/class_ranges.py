"""The range of each column within each class. The matrix is given as the five arrays of `points.Blocks.to_arrays`."""

import numpy as np

from linsep.kernels.arrays import Indices, Indices32, OutputMatrix, StridedMatrix, Vector
from linsep.kernels.compilation import compile_kernel, compile_subroutine

# A dense column is tested for overlapping classes after each run of this many rows.
_ROWS_PER_TEST = 64


@compile_subroutine(allocates=False)
def _include_value(ranges: OutputMatrix, index: int, value: float, count: float) -> None:
    if value <= ranges[index, 0]:
        ranges[index, 2] = count + (ranges[index, 2] if value == ranges[index, 0] else 0)
        ranges[index, 0] = value
    if value >= ranges[index, 1]:
        ranges[index, 3] = count + (ranges[index, 3] if value == ranges[index, 1] else 0)
        ranges[index, 1] = value


@compile_kernel()
def compute_class_ranges(
    dense: StridedMatrix,
    dense_columns: Indices,
    indptr: Indices32,
    indices: Indices32,
    values: Vector,
    codes: Indices,
    class_sizes: Indices,
    ranges: OutputMatrix,
) -> None:
    """Set `ranges[column * classes + code]` to the minimum, the maximum, and the number of rows at each of the two.

    A class without rows has a minimum of infinity and a maximum of -infinity. A dense column is read only until every
    class's maximum exceeds every class's minimum, since no further row can then separate classes.
    """
    class_count = len(class_sizes)
    zero_counts = np.empty(len(ranges))
    for index in range(len(ranges)):
        ranges[index, 0] = np.inf
        ranges[index, 1] = -np.inf
        ranges[index, 2] = 0
        ranges[index, 3] = 0
        zero_counts[index] = class_sizes[index % class_count]

    for position in range(len(dense_columns)):
        first = dense_columns[position] * class_count
        zero_counts[first : first + class_count].fill(0)
        for start in range(0, len(codes), _ROWS_PER_TEST):
            for row in range(start, min(start + _ROWS_PER_TEST, len(codes))):
                _include_value(ranges, first + codes[row], dense[row, position], 1.0)
            largest_minimum = -np.inf
            least_maximum = np.inf
            for index in range(first, first + class_count):
                largest_minimum = max(largest_minimum, ranges[index, 0])
                least_maximum = min(least_maximum, ranges[index, 1])
            if largest_minimum < least_maximum:
                break

    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            index = indices[entry] * class_count + codes[row]
            _include_value(ranges, index, values[entry], 1.0)
            zero_counts[index] -= 1
    for index in range(len(ranges)):
        if zero_counts[index]:
            _include_value(ranges, index, 0.0, zero_counts[index])
