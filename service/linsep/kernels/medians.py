"""Order statistics of a small sample, for `solver/scaling/scaler.py` and `kernels/band.py`."""

import numpy as np

from linsep.kernels.arrays import OutputVector, StridedMatrix
from linsep.kernels.compilation import compile_kernel, compile_subroutine


@compile_subroutine()
def select_rank(values: OutputVector, rank: int) -> float:
    """Return the value with index `rank` in ascending order, by quickselect. It permutes `values`."""
    start = 0
    stop = len(values)
    while stop - start > 1:
        pivot = values[rank]
        # Two partitions, with no branch: the values below the pivot, then those that equal it.
        equal_start = start
        for index in range(start, stop):
            value = values[index]
            values[index] = values[equal_start]
            values[equal_start] = value
            equal_start += value < pivot
        if rank < equal_start:
            stop = equal_start
            continue
        start = equal_start
        for index in range(equal_start, stop):
            value = values[index]
            values[index] = values[start]
            values[start] = value
            start += not value > pivot
        if rank < start:
            return float(pivot)
    return float(values[rank])


@compile_kernel()
def compute_median_deviations(sample: StridedMatrix, medians: OutputVector, half_deviations: OutputVector) -> None:
    """Write each column's upper median, and half the lower median of its nonzero absolute deviations, or else 0."""
    values = np.empty(len(sample))
    for column in range(sample.shape[1]):
        for row in range(len(sample)):
            values[row] = sample[row, column]
        median = select_rank(values, len(values) // 2)
        count = 0
        for row in range(len(sample)):
            # Halved, so that the difference cannot overflow.
            values[count] = abs(sample[row, column] / 2 - median / 2)
            count += values[count] != 0
        medians[column] = median
        half_deviations[column] = select_rank(values[:count], (count - 1) // 2) if count else 0.0
