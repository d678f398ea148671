"""The iterations of Goldfarb and Idnani's (1983) dual active set method, for `numerics/polyhedra.py`.

`basis` has shape (d, d) and orthonormal rows. The first k span the normals of the k active constraints, and the others
span their null space. The point v has the least norm on which the active constraints hold with equality.
"""

from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import Matrix, OutputIndices, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import multiply_dense
from linsep.kernels.compilation import compile_kernel, compile_subroutine

# A unit normal is linearly dependent on the active normals if its component orthogonal to them is shorter than this.
RANK_TOLERANCE = 1e-11
# Equalities are accepted in passes, each with a threshold that is lower by this factor. That replaces column pivoting.
THRESHOLD_REDUCTION = 0.4

# What `add_inequalities` returns in place of the index of an inconsistent constraint.
OPTIMAL = -1
ITERATION_LIMIT = -2


class ActiveSet(NamedTuple):
    """Active inequalities. Each vector has shape (d,). The first `size[0]` entries of the last three are in use."""

    basis: OutputMatrix
    factor: OutputMatrix
    """Lower triangular. Row j has the coordinates of the j-th active normal in `basis`."""
    size: OutputIndices
    v: OutputVector
    constraints: OutputIndices
    multipliers: OutputVector
    dual_direction: OutputVector
    """The combination of the active normals that is nearest to the normal that was added last."""


@compile_subroutine()
def _project_normal(basis: OutputMatrix, size: int, normal: Vector, coordinates: OutputVector) -> float:
    """Write the `coordinates` of `normal` in the null space, from index `size` on, and return their norm."""
    if size == len(basis):
        return 0.0
    multiply_dense(basis[size:], normal, False, coordinates[size:])
    squared_norm = 0.0
    for index in range(size, len(basis)):
        squared_norm += coordinates[index] ** 2
    return float(np.sqrt(squared_norm))


@compile_subroutine()
def _add_multiple(source: OutputVector, factor: float, target: OutputVector) -> None:
    for index in range(len(target)):
        target[index] += factor * source[index]


@compile_subroutine()
def _compute_residual(normal: Vector, bound: float, v: OutputVector) -> float:
    for index in range(len(v)):
        bound -= normal[index] * v[index]
    return bound


@compile_subroutine()
def _reflect_null_space(
    null_space: OutputMatrix, coordinates: OutputVector, direction: OutputVector, norm: float
) -> float:
    """Align `null_space[0]` with `direction`, by a Householder reflection. Return the new coordinate, +-`norm`.

    `direction` is coordinates @ null_space. Both vectors are overwritten.
    """
    coordinate = -norm if coordinates[0] > 0 else norm
    _add_multiple(null_space[0], -coordinate, direction)
    coordinates[0] -= coordinate
    factor = 1 / (coordinate * coordinates[0])
    for index in range(len(null_space)):
        _add_multiple(direction, factor * coordinates[index], null_space[index])
    return coordinate


@compile_kernel()
def add_equalities(
    normals: Matrix, values: Vector, tolerance: float, basis: OutputMatrix, v: OutputVector, accepted: OutputIndices
) -> int:
    """Solve normals @ v = values, from v = 0 and no active constraint. Each normal has a norm of 1 or 0.

    Write the indices of the equations that are linearly independent within `tolerance`, with a preference for earlier
    ones, and return their number.
    """
    coordinates = np.empty(len(v))
    direction = np.empty(len(v))
    # The last known norm of each projection. It can only decrease.
    norms = np.empty(len(normals))
    norms.fill(1)
    size = 0
    threshold = 1.0
    while threshold > tolerance:
        threshold = max(threshold * THRESHOLD_REDUCTION, tolerance)
        for row in range(len(normals)):
            if norms[row] <= threshold:
                continue
            norm = _project_normal(basis, size, normals[row], coordinates)
            norms[row] = norm
            if norm > threshold:
                multiply_dense(basis[size:], coordinates[size:], True, direction)
                _add_multiple(direction, _compute_residual(normals[row], values[row], v) / norm**2, v)
                _reflect_null_space(basis[size:], coordinates[size:], direction, norm)
                norms[row] = 0
                accepted[size] = row
                size += 1
    return size


@compile_subroutine()
def _rotate_rows(first: OutputVector, second: OutputVector, cosine: float, sine: float) -> None:
    for index in range(len(first)):
        value = first[index]
        first[index] = cosine * value + sine * second[index]
        second[index] = cosine * second[index] - sine * value


@compile_subroutine()
def _drop_constraint(active: ActiveSet, position: int) -> None:
    """Remove one active constraint, and restore the triangular factor by Givens rotations."""
    size = active.size[0] - 1
    active.size[0] = size
    cosines = np.empty(size)
    sines = np.empty(size)
    for row in range(position, size):
        active.constraints[row] = active.constraints[row + 1]
        active.multipliers[row] = active.multipliers[row + 1]
        source = active.factor[row + 1]
        target = active.factor[row]
        for column in range(position):
            target[column] = source[column]
        value = source[position]
        for column in range(position, row):
            target[column] = cosines[column] * value + sines[column] * source[column + 1]
            value = cosines[column] * source[column + 1] - sines[column] * value
        target[row] = np.sqrt(value**2 + source[row + 1] ** 2)
        cosines[row] = value / target[row]
        sines[row] = source[row + 1] / target[row]
        _rotate_rows(active.basis[row], active.basis[row + 1], cosines[row], sines[row])


@compile_subroutine()
def _solve_dual_direction(active: ActiveSet, normal: Vector, coordinates: OutputVector) -> None:
    """Write the `coordinates` of `normal` in the span of the active normals, and `dual_direction`."""
    size = active.size[0]
    if size:
        multiply_dense(active.basis[:size], normal, False, coordinates)
    for index in range(size):
        active.dual_direction[index] = coordinates[index]
    for index in range(size - 1, -1, -1):
        active.dual_direction[index] /= active.factor[index, index]
        _add_multiple(active.factor[index], -active.dual_direction[index], active.dual_direction[:index])


@compile_subroutine()
def _add_inequality(active: ActiveSet, constraint: int, normal: Vector, bound: float) -> bool:
    """Move until normal @ v = bound, dropping each constraint whose multiplier reaches 0. False if infeasible."""
    coordinates = np.empty(len(normal))
    direction = np.empty(len(normal))
    multiplier = 0.0
    while True:
        size = active.size[0]
        norm = _project_normal(active.basis, size, normal, coordinates)
        _solve_dual_direction(active, normal, coordinates)
        # The full step satisfies the new constraint. A partial step takes an active multiplier to 0.
        is_independent = norm > RANK_TOLERANCE
        step = _compute_residual(normal, bound, active.v) / norm**2 if is_independent else np.inf
        leaving = -1
        for index in range(size):
            rate = active.dual_direction[index]
            if rate > RANK_TOLERANCE and active.multipliers[index] < step * rate:
                step = active.multipliers[index] / rate
                leaving = index
        if not step < np.inf:
            return False
        if is_independent:
            multiply_dense(active.basis[size:], coordinates[size:], True, direction)
            _add_multiple(direction, step, active.v)
        for index in range(size):
            active.multipliers[index] = max(active.multipliers[index] - step * active.dual_direction[index], 0.0)
        multiplier += step
        if leaving < 0:
            break
        _drop_constraint(active, leaving)
    for index in range(size):
        active.factor[size, index] = coordinates[index]
    active.factor[size, size] = _reflect_null_space(active.basis[size:], coordinates[size:], direction, norm)
    active.constraints[size] = constraint
    active.multipliers[size] = multiplier
    active.size[0] += 1
    return True


@compile_kernel()
def add_inequalities(active: ActiveSet, normals: Matrix, bounds: Vector, thresholds: Vector, max_count: int) -> int:
    """Add the most violated of  normals @ v >= bounds,  until each product reaches its threshold, or `max_count` times.

    Return OPTIMAL, ITERATION_LIMIT, or the index of a constraint that is inconsistent with the active ones. `normals`
    must not be empty.
    """
    products = np.empty(len(normals))
    for _ in range(max_count):
        multiply_dense(normals, active.v, False, products)
        for index in range(active.size[0]):
            products[active.constraints[index]] = np.inf
        entering = -1
        max_violation = 0.0
        for row in range(len(normals)):
            if thresholds[row] - products[row] > max_violation:
                max_violation = thresholds[row] - products[row]
                entering = row
        if entering < 0:
            return OPTIMAL
        if not _add_inequality(active, entering, normals[entering], bounds[entering]):
            return entering
    return ITERATION_LIMIT
