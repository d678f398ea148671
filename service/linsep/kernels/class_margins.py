"""Passes over the margins of rows against their rival classes, for `solver/multicategory`."""

import numpy as np

from linsep.kernels.arrays import Indices, Indices32, Matrix, OutputMask, OutputMatrix, OutputMatrix32, Vector32
from linsep.kernels.compilation import compile_kernel

MAX_LINE_SEARCH_STEPS = 20
# The line search stops if the step length changes by less than this fraction.
LINE_SEARCH_TOLERANCE = 0.02


@compile_kernel(fastmath=True)
def add_negative_gradient(z: Matrix, codes: Indices, slacks: Matrix, total: OutputMatrix) -> float:
    """Add that of |max(0, slacks)|^2 / 2 by the class weights to `total` (k, d), and return |max(0, slacks)|^2."""
    objective = 0.0
    for row in range(len(z)):
        for rival in range(slacks.shape[1]):
            slack = slacks[row, rival]
            if slack > 0:
                objective += slack * slack
                for coordinate in range(z.shape[1]):
                    total[codes[row], coordinate] += slack * z[row, coordinate]
                    total[rival, coordinate] -= slack * z[row, coordinate]
    return objective


@compile_kernel(fastmath=True)
def move_slacks(score_changes: OutputMatrix, codes: Indices, slacks: OutputMatrix) -> tuple[float, float]:
    """Move `slacks` to about the minimum of |max(0, slacks)|^2 along `score_changes`, which is overwritten.

    Return the step length and that objective. It is convex and piecewise quadratic, so Newton's method needs few steps.
    """
    for row in range(len(codes)):
        own_change = score_changes[row, codes[row]]
        for rival in range(slacks.shape[1]):
            score_changes[row, rival] -= own_change
    changes = score_changes.ravel()
    values = slacks.ravel()
    length = 1.0
    for _ in range(MAX_LINE_SEARCH_STEPS):
        slope = 0.0
        curvature = 0.0
        for index in range(len(values)):
            moved = values[index] + length * changes[index]
            slope += max(moved, 0.0) * changes[index]
            curvature += (moved > 0) * changes[index] * changes[index]
        if abs(slope) <= LINE_SEARCH_TOLERANCE * length * curvature:
            break
        length = max(length - slope / curvature, LINE_SEARCH_TOLERANCE * length)
    objective = 0.0
    for index in range(len(values)):
        values[index] += length * changes[index]
        objective += max(values[index], 0.0) ** 2
    return length, objective


@compile_kernel(fastmath=True)
def add_pair_grams(z: Matrix, codes: Indices, slacks: Matrix, grams: OutputMatrix) -> None:
    """Add z_i z_i' to row codes_i * k + j of `grams` (k * k, d * d), wherever `slacks` (rows, k) is positive."""
    row_count, dimension = z.shape
    class_count = slacks.shape[1]
    for row in range(row_count):
        for rival in range(class_count):
            if slacks[row, rival] > 0:
                gram = grams[codes[row] * class_count + rival]
                for first in range(dimension):
                    value = z[row, first]
                    for second in range(dimension):
                        gram[np.uint64(first * dimension + second)] += value * z[row, second]


@compile_kernel(fastmath=True)
def run_perceptron_epoch(
    indptr: Indices,
    indices: Indices32,
    values: Vector32,
    order: Indices,
    codes: Indices,
    offsets: Matrix,
    min_margin: float,
    weights: OutputMatrix32,
    is_updated: OutputMask,
) -> int:
    """Update the rows in `order` of a CSR matrix whose margin is below `min_margin`, and return their number.

    The scores are `offsets` (rows, k) + x `weights` (features, k). An update is the least change of `weights` that
    gives the row a margin of 1 over its highest rival. It sets the row's entry in `is_updated`.
    """
    class_count = weights.shape[1]
    scores = np.empty(class_count, np.float32)
    update_count = 0
    for row in order:
        for code in range(class_count):
            scores[code] = offsets[row, code]
        squared_norm = np.float32(0)
        for entry in range(indptr[row], indptr[row + 1]):
            feature = np.uint32(indices[entry])
            value = values[entry]
            squared_norm += value * value
            for code in range(class_count):
                scores[code] += value * weights[feature, code]
        label = codes[row]
        rival = (label + 1) % class_count
        for code in range(class_count):
            if code != label and scores[code] > scores[rival]:
                rival = code
        margin = scores[label] - scores[rival]
        if margin >= min_margin or squared_norm == 0:
            continue
        update_count += 1
        is_updated[row] = True
        step_length = (1 - margin) / (2 * squared_norm)
        for entry in range(indptr[row], indptr[row + 1]):
            weights[indices[entry], label] += step_length * values[entry]
            weights[indices[entry], rival] -= step_length * values[entry]
    return update_count
