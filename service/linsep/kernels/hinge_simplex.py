"""The simplex method with long steps (Barrodale and Roberts 1973), for the hinge loss of a small, dense problem:

    minimize  sum_i costs_i max(0, t_i),   with the slack  t_i = 1 - w.G_i

G has shape (d, m). A vertex has d basic rows with t = 0. Each pivot releases one of them, and follows that edge to the
minimum of the objective along it, past any number of other vertices.
"""

import numpy as np

from linsep.kernels.arrays import Matrix, OutputIndices, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import multiply_dense
from linsep.kernels.compilation import compile_subroutine
from linsep.kernels.dual_active_set import compute_dot

# The target margins are perturbed by up to this much, so that tied rows cause no cycling.
PERTURBATION = 1e-10
# Multiples of the golden ratio, modulo 1, are spread evenly and never repeat.
GOLDEN_RATIO = (1 + 5**0.5) / 2
# A multiplier is within its bounds up to this fraction of its cost.
MULTIPLIER_TOLERANCE = 1e-9
# Along an edge, a slack that changes more slowly than this is constant.
MIN_SLACK_RATE = 1e-9
# The breakpoint of a row that never changes sides.
NO_BREAKPOINT = 1e300
# The line search first considers steps up to this multiple of the last, and widens that by the same factor.
SEARCH_GROWTH = 4.0
MIN_SEARCH_LENGTH = 1e-6
MAX_SEARCH_LENGTH = 1e12
# It takes two to four pivots for each dimension.
MAX_PIVOTS_PER_DIMENSION = 20

# The vectors of the row state. A side is 1 for a positive slack, -1 for a negative one, and 0 for a basic row.
_SLACKS = 0
_SIDES = 1
_RATES = 2
_BREAKPOINTS = 3
_SLOPE_CHANGES = 4


@compile_subroutine(fastmath=True, allocates=False)
def _collect_breakpoints(
    state: OutputMatrix, costs: Vector, descent: float, max_length: float, rows: OutputIndices
) -> int:
    """List in `rows` enough of the nearest breakpoints to raise the slope by `descent`. Return their number, or 0."""
    breakpoints = state[_BREAKPOINTS]
    slope_changes = state[_SLOPE_CHANGES]
    for row in range(len(costs)):
        side = state[_SIDES, row]
        rate = side * state[_RATES, row]
        distance = max(side * state[_SLACKS, row], 0.0) / max(rate, MIN_SLACK_RATE)
        breakpoints[row] = distance if rate > MIN_SLACK_RATE else NO_BREAKPOINT
        slope_changes[row] = costs[row] * rate
    while max_length < MAX_SEARCH_LENGTH:
        max_length *= SEARCH_GROWTH
        total = 0.0
        for row in range(len(costs)):
            slope_change = slope_changes[row]
            total += slope_change if breakpoints[row] <= max_length else 0.0
        if total > descent:
            count = 0
            for row in range(len(costs)):
                rows[np.uint64(count)] = row
                count += breakpoints[row] <= max_length
            return count
    return 0


@compile_subroutine(fastmath=True, allocates=False)
def _partition_breakpoints(state: OutputMatrix, descent: float, rows: OutputIndices, count: int) -> int:
    """Return the position in `rows` of the breakpoint at which the slope has risen by `descent`, by quickselect.

    `rows` is reordered so that the nearer breakpoints come before it.
    """
    start = 0
    while count - start > 1:
        middle = (start + count) // 2
        pivot = rows[middle]
        rows[middle] = rows[count - 1]
        split = start
        total = 0.0
        for position in range(start, count - 1):
            row = rows[position]
            is_nearer = state[_BREAKPOINTS, row] < state[_BREAKPOINTS, pivot]
            rows[position] = rows[split]
            rows[split] = row
            total += is_nearer * state[_SLOPE_CHANGES, row]
            split += is_nearer
        rows[count - 1] = rows[split]
        rows[split] = pivot
        if total > descent:
            count = split
            continue
        descent -= total + state[_SLOPE_CHANGES, pivot]
        if descent < 0 or split + 1 == count:
            return split
        start = split + 1
    return start


@compile_subroutine(fastmath=True, allocates=False)
def _set_side(
    G: Matrix, costs: Vector, state: OutputMatrix, row: int, side: float, negative_gradient: OutputVector
) -> None:
    """`negative_gradient` is the sum of costs_i G_i over the nonbasic rows with a positive slack."""
    change = costs[row] * (max(side, 0.0) - max(state[_SIDES, row], 0.0))
    state[_SIDES, row] = side
    for coordinate in range(len(negative_gradient)):
        negative_gradient[coordinate] += change * G[coordinate, row]


@compile_subroutine(fastmath=True, allocates=False)
def _choose_edge(edges: OutputMatrix, basis: OutputIndices, costs: Vector, negative_gradient: OutputVector) -> int:
    """Return the steepest edge, or -1 at the optimum. An edge with no basic row comes first."""
    dimension = len(basis)
    best = -1
    best_steepness = 0.0
    for index in range(dimension):
        multiplier = -compute_dot(edges[index], negative_gradient, dimension)
        whitened = edges[index, dimension:]
        if basis[index] < 0:
            steepness = MAX_SEARCH_LENGTH + abs(multiplier) / np.sqrt(compute_dot(whitened, whitened, dimension))
        else:
            cost = costs[basis[index]]
            violation = max(-multiplier, multiplier - cost) - MULTIPLIER_TOLERANCE * cost
            steepness = violation / np.sqrt(compute_dot(whitened, whitened, dimension)) if violation > 0 else 0.0
        if steepness > best_steepness:
            best = index
            best_steepness = steepness
    return best


@compile_subroutine(fastmath=True, allocates=False)
def _exchange_edge(edges: OutputMatrix, leaving: int, entering_vector: OutputVector) -> None:
    dimension = len(edges)
    scale = 1 / compute_dot(edges[leaving], entering_vector, dimension)
    for coordinate in range(2 * dimension):
        edges[leaving, coordinate] *= scale
    for index in range(dimension):
        if index != leaving:
            rate = compute_dot(edges[index], entering_vector, dimension)
            for coordinate in range(2 * dimension):
                edges[index, coordinate] -= rate * edges[leaving, coordinate]


@compile_subroutine(fastmath=True)
def find_optimal_basis(
    G: Matrix, costs: Vector, edges: OutputMatrix, basis: OutputIndices, duals: OutputVector
) -> bool:
    """Set `basis` (d,), and `duals` (m,) to the multipliers of the nonbasic rows. Return whether they are optimal.

    Row j of `edges` (d, 2 d) is a direction of w, followed by that direction in coordinates where G G' is the identity,
    which measure its length. They start as any basis of directions, the first of which should descend steeply. They
    end as the inverse of the basis.
    """
    dimension, row_count = G.shape
    state = np.empty((5, row_count))
    rows = np.empty(row_count + 1, np.intp)
    vector = np.empty(dimension)
    negative_gradient = np.empty(dimension)
    multiply_dense(G, costs, False, negative_gradient)
    for row in range(row_count):
        state[_SLACKS, row] = 1 + PERTURBATION * (row * GOLDEN_RATIO - np.floor(row * GOLDEN_RATIO))
        state[_SIDES, row] = 1
    basis.fill(-1)
    search_length = 1.0

    for _ in range(MAX_PIVOTS_PER_DIMENSION * dimension):
        leaving = _choose_edge(edges, basis, costs, negative_gradient)
        if leaving < 0:
            for row in range(row_count):
                duals[row] = costs[row] * max(state[_SIDES, row], 0.0)
            return True
        orientation = 1.0 if compute_dot(edges[leaving], negative_gradient, dimension) > 0 else -1.0
        if basis[leaving] >= 0:
            _set_side(G, costs, state, basis[leaving], -orientation, negative_gradient)
        whitened = edges[leaving, dimension:]
        scale = orientation / np.sqrt(compute_dot(whitened, whitened, dimension))
        for coordinate in range(dimension):
            vector[coordinate] = scale * edges[leaving, coordinate]
        descent = compute_dot(vector, negative_gradient, dimension) * (1 - MULTIPLIER_TOLERANCE)
        multiply_dense(G, vector, True, state[_RATES])

        count = _collect_breakpoints(state, costs, descent, search_length, rows)
        if not count:
            return False
        crossed_count = _partition_breakpoints(state, descent, rows, count)
        entering = rows[crossed_count]
        length = state[_BREAKPOINTS, entering]
        search_length = max(length, search_length / SEARCH_GROWTH, MIN_SEARCH_LENGTH)
        for row in range(row_count):
            state[_SLACKS, row] -= length * state[_RATES, row]
        for position in range(crossed_count):
            _set_side(G, costs, state, rows[position], -state[_SIDES, rows[position]], negative_gradient)
        _set_side(G, costs, state, entering, 0.0, negative_gradient)

        for coordinate in range(dimension):
            vector[coordinate] = G[coordinate, entering]
        _exchange_edge(edges, leaving, vector)
        basis[leaving] = entering
    return False
