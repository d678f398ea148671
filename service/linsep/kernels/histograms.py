"""Histograms whose edges are short decimals between the values, so that they disclose none of them."""

import math

import numpy as np

from linsep.kernels.arrays import Matrix, OutputIndices, OutputMatrix, Vector
from linsep.kernels.compilation import compile_kernel, compile_subroutine

ABSENT = float(np.finfo(np.float64).max)
"""Marks a missing value. It is finite, and sorts last."""
# No bin has fewer observations than this.
MIN_BIN_SIZE = 5.0
# The fractions are rounded to multiples of one over this.
FRACTION_RESOLUTION = 1e4


@compile_subroutine()
def _round_within(value: float, tolerance: float) -> float:
    """Round `value` to a multiple of the largest power of ten up to `tolerance`, unless that overflows."""
    exponent = np.floor(math.log10(tolerance))
    unit = 10.0 ** abs(exponent)
    rounded = np.rint(value * unit) / unit if exponent < 0 else np.rint(value / unit) * unit
    return float(rounded + 0.0 if abs(rounded - value) <= tolerance else value)


@compile_subroutine()
def _round_coarsely(value: float, width: float) -> float:
    """Round `value` to a multiple of the largest power of two up to `width`, so that the range cannot be recovered."""
    unit = 2.0 ** np.floor(np.log2(min(width, ABSENT / 2)))
    return float(np.rint(value / unit) * unit + 0.0)


@compile_subroutine()
def _choose_edge(ordered: Vector, count: int, target: int, minimum: float, maximum: float) -> float:
    """Return a number in the gap between distinct values that is nearest to index `target` of `ordered[:count]`.

    If those are all equal, the gap is the one to `maximum` or `minimum`.
    """
    value = ordered[target]
    neighbor = maximum if value < maximum else minimum
    for offset in range(1, count):
        if target - offset >= 0 and ordered[target - offset] < value:
            neighbor = ordered[target - offset]
            break
        if target + offset < count and ordered[target + offset] > value:
            neighbor = ordered[target + offset]
            break
    return _round_within(value / 2 + neighbor / 2, abs(value / 2 - neighbor / 2))


@compile_subroutine(fastmath=True)
def _sum_sizes_up_to(values: Vector, sizes: Vector, edge: float) -> float:
    total = 0.0
    for row in range(len(values)):
        total += sizes[row] * (values[row] <= edge)
    return total


@compile_kernel()
def compute_histograms(
    sample: Matrix,
    sizes: Vector,
    ordered: Matrix,
    ranges: Matrix,
    padding: float,
    limits: OutputMatrix,
    edges: OutputMatrix,
    fractions: OutputMatrix,
    edge_counts: OutputIndices,
) -> None:
    """Summarize each row j of `sample`, whose values stand for `sizes` observations, in bins of about equal size.

    `ordered[j]` has some of those values, sorted, and `ranges[:, j]` the minimum and the maximum of all the data.
    Set `limits[j]` to that range, widened on each side by about `padding` times its width. Write `edge_counts[j]`
    entries of `edges[j]`, and one more of `fractions[j]`.
    """
    bin_count = fractions.shape[1]
    for column in range(len(sample)):
        minimum = ranges[0, column]
        maximum = ranges[1, column]
        width = maximum - minimum if minimum < maximum else max(abs(maximum), 1.0)
        limits[column, 0] = max(_round_coarsely(minimum - padding * width, width), -ABSENT)
        limits[column, 1] = min(_round_coarsely(maximum + padding * width, width), ABSENT)

        count = ordered.shape[1]
        while count and ordered[column, count - 1] > maximum:
            count -= 1
        total = _sum_sizes_up_to(sample[column], sizes, maximum)
        edge_count = 0
        previous = 0.0
        for quantile in range(1, bin_count if count else 0):
            edge = _choose_edge(ordered[column], count, quantile * count // bin_count, minimum, maximum)
            cumulative = _sum_sizes_up_to(sample[column], sizes, edge)
            if min(cumulative - previous, total - cumulative) >= MIN_BIN_SIZE:
                edges[column, edge_count] = edge
                fractions[column, edge_count] = (cumulative - previous) / total
                edge_count += 1
                previous = cumulative
        fractions[column, edge_count] = 1 - previous / total if edge_count else 1.0
        edge_counts[column] = edge_count
        for index in range(edge_count + 1):
            fractions[column, index] = np.rint(fractions[column, index] * FRACTION_RESOLUTION) / FRACTION_RESOLUTION
