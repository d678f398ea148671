"""The passes over rows with which `solver/hinge/band.py` samples rows and chooses its band."""

import numpy as np

from linsep.kernels.arrays import Indices, Matrix, OutputIndices, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import solve_cholesky
from linsep.kernels.compilation import compile_kernel, compile_subroutine
from linsep.kernels.medians import select_rank
from linsep.kernels.simd import LANE_COUNT, add_scaled_lanes
from linsep.kernels.split_matrix import SplitMatrix, find_first_sparse_row

# The number of random perturbations of a hyperplane from which standard errors are estimated.
PERTURBATION_COUNT = 2 * LANE_COUNT

# Knuth's linear congruential generator. Only its high bits are random enough.
_MULTIPLIER = np.uint64(6364136223846793005)
_INCREMENT = np.uint64(1442695040888963407)


@compile_subroutine()
def _advance_generator(state: np.uint64) -> np.uint64:
    return state * _MULTIPLIER + _INCREMENT


@compile_subroutine()
def _get_random_sign(state: np.uint64, index: int) -> float:
    return 1.0 - 2.0 * np.int64((state >> np.uint64(63 - index)) & np.uint64(1))


@compile_kernel(fastmath=True)
def draw_sample(costs: Vector, norms: Vector, size: int, rows: OutputIndices, probabilities: OutputVector) -> int:
    """Draw about `size` rows independently: half in proportion to cost * norm, and half to cost * norm^2.

    Write their indices and inclusion probabilities, and return their number. `costs` must be at most 1.
    """
    first_moment = 0.0
    second_moment = 0.0
    for row in range(len(costs)):
        first_moment += costs[row] * norms[row]
        second_moment += costs[row] * norms[row] * norms[row]
    first_factor = size / 2 / first_moment
    second_factor = size / 2 / second_moment
    state = _INCREMENT
    count = 0
    for row in range(len(costs)):
        probability = costs[row] * norms[row] * (first_factor + second_factor * norms[row])
        state = _advance_generator(state)
        if count < len(rows) and np.int64(state >> np.uint64(32)) < probability * 2.0**32:
            rows[count] = row
            probabilities[count] = min(probability, 1.0)
            count += 1
    return count


@compile_kernel(fastmath=True)
def simulate_score_changes(
    G: SplitMatrix, factor: Matrix, multiplier_errors: Vector, gradient_error: float, changes: OutputMatrix
) -> None:
    """Set each column of `changes`, shape (rows, PERTURBATION_COUNT), to G' H^-1 (G e + f), with H from `factor`.

    The entries of e and f have random signs, and the magnitudes `multiplier_errors` and `gradient_error`.
    """
    state = _INCREMENT
    for row in range(len(changes)):
        state = _advance_generator(state)
        for index in range(PERTURBATION_COUNT):
            changes[row, index] = multiplier_errors[row] * _get_random_sign(state, index)
    dense_part = np.dot(G.dense, changes)
    gradients = np.empty((G.dimension, PERTURBATION_COUNT))
    for coordinate in range(G.dimension):
        state = _advance_generator(state)
        for index in range(PERTURBATION_COUNT):
            gradients[coordinate, index] = gradient_error * _get_random_sign(state, index)
    for position in range(len(G.dense)):
        for index in range(PERTURBATION_COUNT):
            gradients[G.dense_coordinates[position], index] += dense_part[position, index]
    for row in range(find_first_sparse_row(G.indptr), len(changes)):
        for entry in range(G.indptr[row], G.indptr[row + 1]):
            for column in range(0, PERTURBATION_COUNT, LANE_COUNT):
                add_scaled_lanes(gradients, G.indices[entry], changes, row, column, G.values[entry])

    # The weight changes overwrite the gradients.
    step = np.empty(G.dimension)
    for index in range(PERTURBATION_COUNT):
        for coordinate in range(G.dimension):
            step[coordinate] = gradients[coordinate, index]
        solve_cholesky(factor, step)
        for coordinate in range(G.dimension):
            gradients[coordinate, index] = step[coordinate]
        for position in range(len(G.dense)):
            dense_part[position, index] = step[G.dense_coordinates[position]]
    np.dot(G.dense.T, dense_part, changes)
    for row in range(find_first_sparse_row(G.indptr), len(changes)):
        for entry in range(G.indptr[row], G.indptr[row + 1]):
            for column in range(0, PERTURBATION_COUNT, LANE_COUNT):
                add_scaled_lanes(changes, row, gradients, G.indices[entry], column, G.values[entry])


@compile_kernel(fastmath=True)
def estimate_slack_errors(
    changes: Matrix,
    rows: Indices,
    slacks: Vector,
    target: Vector,
    norms: Vector,
    margin: float,
    stride: int,
    shrinkage: float,
    errors: OutputVector,
) -> None:
    """Write the standard error of every slack, given the simulated score `changes` of `rows`.

    The other rows' errors are proportional to their `norms`, and `shrinkage` weights that prediction for `rows` too.
    Medians are taken over every `stride`-th of `rows`. `target` is that of `rows`, and `margin` its typical value.
    """
    # Remove the component that only rescales the hyperplane, which moves no distant row across the margin.
    # Scaling w by 1 + r changes each margin g by r g. The median of a regularized changes / g estimates r.
    sample = np.empty((len(rows) + stride - 1) // stride)
    rescalings = np.empty(PERTURBATION_COUNT)
    for index in range(PERTURBATION_COUNT):
        for position in range(len(sample)):
            g = target[position * stride] - slacks[rows[position * stride]]
            sample[position] = changes[position * stride, index] * g / (g * g + margin * margin)
        rescalings[index] = select_rank(sample, len(sample) // 2)
    variances = np.empty(len(rows))
    for position in range(len(rows)):
        slack = slacks[rows[position]]
        total = 0.0
        for index in range(PERTURBATION_COUNT):
            total += (changes[position, index] + rescalings[index] * slack) ** 2
        variances[position] = total / PERTURBATION_COUNT
    for position in range(len(sample)):
        sample[position] = variances[position * stride] / norms[rows[position * stride]] ** 2
    error_per_norm = np.sqrt(select_rank(sample, len(sample) // 2))
    for row in range(len(errors)):
        errors[row] = error_per_norm * norms[row]
    for position in range(len(rows)):
        row = rows[position]
        errors[row] = np.sqrt((1 - shrinkage) * variances[position] + shrinkage * errors[row] ** 2)


@compile_kernel()
def select_band(slacks: Vector, errors: Vector, width: float, padding: float, rows: OutputIndices) -> int:
    """Write the indices of the rows with |slack| < width (error + padding), and return their number."""
    count = np.uint64(0)
    for row in range(len(slacks)):
        # A rejected row is overwritten by the next, which is faster than an unpredictable branch.
        rows[count] = row
        count += np.uint64(abs(slacks[row]) < width * (errors[row] + padding))
    return int(count)
