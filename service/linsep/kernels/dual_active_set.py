"""The dual active set method (Goldfarb and Idnani 1983) for the maximum margin of a small, dense problem:

    minimize  |w[:-1]|^2   subject to   w.G_i >= 1

G has shape (d, m), and its last coordinate is the sign of the row. Each iteration adds the most violated constraint,
and removes those whose multiplier reaches 0 on the way. A constraint that cannot be added completes a witness.
"""

import numpy as np

from linsep.kernels.arrays import Matrix, OutputIndices, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import multiply_dense
from linsep.kernels.compilation import compile_subroutine

FAILED = 0
SEPARABLE = 1
INSEPARABLE = 2

# A row is violated if its margin is below 1 by this much.
MARGIN_TOLERANCE = 1e-11
# Rounding errors may leave the active rows this far from a margin of 1.
MAX_ACTIVE_RESIDUAL = 1e-9
# A row depends on the active ones if its squared distance from their span is below this fraction of its squared norm.
DEPENDENCE_TOLERANCE = 1e-12
# It takes two or three iterations for each dimension.
MAX_ITERATIONS_PER_DIMENSION = 20


@compile_subroutine(fastmath=True, allocates=False)
def compute_dot(first: Vector, second: Vector, length: int) -> float:
    total = 0.0
    for index in range(length):
        total += first[index] * second[index]
    return total


@compile_subroutine(fastmath=True, allocates=False)
def _solve_lower(factor: OutputMatrix, size: int, vector: OutputVector) -> None:
    for row in range(size):
        vector[row] = (vector[row] - compute_dot(factor[row], vector, row)) / factor[row, row]


@compile_subroutine(fastmath=True, allocates=False)
def _remove_factor_row(factor: OutputMatrix, size: int, removed: int) -> None:
    """Update the lower Cholesky factor of a Gram matrix for the removal of one vector, by Givens rotations."""
    for row in range(removed, size - 1):
        for column in range(row + 2):
            factor[row, column] = factor[row + 1, column]
    for column in range(removed, size - 1):
        norm = np.sqrt(factor[column, column] ** 2 + factor[column, column + 1] ** 2)
        cosine = factor[column, column] / norm
        sine = factor[column, column + 1] / norm
        for row in range(column, size - 1):
            left = factor[row, column]
            factor[row, column] = cosine * left + sine * factor[row, column + 1]
            factor[row, column + 1] = cosine * factor[row, column + 1] - sine * left


@compile_subroutine(fastmath=True, allocates=False)
def _compute_direction(vectors: OutputMatrix, factor: OutputMatrix, size: int, workspace: OutputMatrix) -> float:
    """Find how a unit multiplier on `vectors[size]` must change the others and w, to keep the active margins at 1.

    Those changes are left in `workspace[0]` and `workspace[1]`, and the new row of the Cholesky factor in
    `factor[size]`. Return the squared distance of the vector from the span of the active ones.
    """
    dimension = vectors.shape[1]
    changes = workspace[0]
    direction = workspace[1]
    signs = workspace[2]
    projection = factor[size]
    for index in range(size):
        projection[index] = compute_dot(vectors[index], vectors[size], dimension)
        signs[index] = vectors[index, dimension - 1]
    _solve_lower(factor, size, projection)
    _solve_lower(factor, size, signs)
    # The intercept changes so that the signed multipliers still sum to 0.
    offset = (compute_dot(signs, projection, size) - vectors[size, dimension - 1]) / compute_dot(signs, signs, size)
    for index in range(size):
        changes[index] = offset * signs[index] - projection[index]
    for coordinate in range(dimension):
        direction[coordinate] = vectors[size, coordinate]
    for index in range(size - 1, -1, -1):
        change = changes[index] / factor[index, index]
        changes[index] = change
        for other in range(index):
            changes[other] -= change * factor[index, other]
        for coordinate in range(dimension):
            direction[coordinate] += change * vectors[index, coordinate]
    direction[dimension - 1] = -offset
    return compute_dot(vectors[size], vectors[size], dimension) - compute_dot(projection, projection, size)


@compile_subroutine(fastmath=True, allocates=False)
def _add_constraint(
    vectors: OutputMatrix,
    factor: OutputMatrix,
    size: int,
    active: OutputIndices,
    w: OutputVector,
    workspace: OutputMatrix,
) -> int:
    """Activate `vectors[size]`, and return the new size. If that is impossible, return minus the size with it.

    `workspace[3]` holds the multipliers of the active rows.
    """
    dimension = len(w)
    changes = workspace[0]
    direction = workspace[1]
    multipliers = workspace[3]
    multipliers[size] = 0
    while True:
        squared_distance = _compute_direction(vectors, factor, size, workspace)
        squared_norm = compute_dot(vectors[size], vectors[size], dimension)
        is_independent = size < dimension and squared_distance > DEPENDENCE_TOLERANCE * squared_norm
        length = 0.0
        if is_independent:
            length = (1 - compute_dot(vectors[size], w, dimension)) / compute_dot(direction, direction, dimension - 1)
        blocking = -1
        for index in range(size):
            is_first_bound = blocking < 0 and not is_independent
            if changes[index] < 0 and (is_first_bound or multipliers[index] < -length * changes[index]):
                length = -multipliers[index] / changes[index]
                blocking = index
        if blocking < 0 and not is_independent:
            return -(size + 1)

        for index in range(size):
            multipliers[index] += length * changes[index]
        multipliers[size] += length
        if is_independent:
            for coordinate in range(dimension):
                w[coordinate] += length * direction[coordinate]
        if blocking < 0:
            factor[size, size] = np.sqrt(squared_distance)
            return size + 1
        if size == 1:
            return 0
        _remove_factor_row(factor, size, blocking)
        for index in range(blocking, size):
            active[index] = active[index + 1]
            multipliers[index] = multipliers[index + 1]
            for coordinate in range(dimension):
                vectors[index, coordinate] = vectors[index + 1, coordinate]
        size -= 1


@compile_subroutine(fastmath=True)
def find_max_margin(G: Matrix, w: OutputVector, active: OutputIndices) -> tuple[int, int]:
    """Return the status and a count. That many rows of `active` (d + 1,) are the support vectors or the witness."""
    dimension, row_count = G.shape
    vectors = np.empty((dimension + 1, dimension))
    factor = np.empty((dimension + 1, dimension + 1))
    workspace = np.zeros((4, dimension + 1))
    margins = np.empty(row_count)
    # Start from the optimum for the first row alone.
    active[0] = 0
    for coordinate in range(dimension):
        vectors[0, coordinate] = G[coordinate, 0]
        w[coordinate] = 0
    w[dimension - 1] = G[dimension - 1, 0]
    factor[0, 0] = np.sqrt(compute_dot(vectors[0], vectors[0], dimension))
    size = 1

    for _ in range(MAX_ITERATIONS_PER_DIMENSION * dimension):
        multiply_dense(G, w, True, margins)
        max_residual = 0.0
        for index in range(size):
            max_residual = max(max_residual, abs(margins[active[index]] - 1))
            margins[active[index]] = 1
        violated = -1
        min_margin = 1 - MARGIN_TOLERANCE
        for row in range(row_count):
            if margins[row] < min_margin:
                min_margin = margins[row]
                violated = row
        if violated < 0:
            return (SEPARABLE if max_residual < MAX_ACTIVE_RESIDUAL else FAILED), size
        active[size] = violated
        for coordinate in range(dimension):
            vectors[size, coordinate] = G[coordinate, violated]
        size = _add_constraint(vectors, factor, size, active, w, workspace)
        if size <= 0:
            return (INSEPARABLE if size else FAILED), -size
    return FAILED, 0
