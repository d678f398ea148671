"""One loop over many small two-class problems whose rows come from one matrix. See `solver/batch.py`."""

from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import Indices, Matrix, OutputBatch, OutputIndices, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import add_outer_products, factorize_cholesky, multiply_dense
from linsep.kernels.compilation import compile_kernel, compile_subroutine
from linsep.kernels.dual_active_set import FAILED, INSEPARABLE, compute_dot, find_max_margin
from linsep.kernels.hinge_simplex import find_optimal_basis

# A problem fails if this fraction of a column's sum of squares, or less, is independent of the columns before it.
MIN_PIVOT_RATIO = 1e-8
# It also fails if the inverse of its optimal basis is longer than this, in whitened coordinates.
MAX_EDGE_LENGTH = 1e7


class PairResults(NamedTuple):
    """For p problems of dimension d. The flat arrays have d + 1 entries for each problem."""

    statuses: OutputIndices
    """Shape (p,): FAILED, SEPARABLE or INSEPARABLE."""
    centers: OutputMatrix
    """Shape (p, d - 1): what is subtracted from the problem's rows."""
    w: OutputMatrix
    """Shape (p, d): the maximum-margin hyperplane of a separable problem."""
    active_counts: OutputIndices
    active_rows: OutputIndices
    """Flat: the support vectors of that hyperplane, or else a witness."""
    basis_rows: OutputIndices
    """Flat: the optimal basis of the hinge loss, or those support vectors. The other entries stay as they are."""
    blocks: OutputBatch
    """Shape (p, d + 1, d): G_i for `basis_rows`, and last the sum of duals_i G_i."""
    duals: OutputVector
    """The multipliers of the nonbasic rows, for all problems in sequence."""


@compile_subroutine(fastmath=True, allocates=False)
def _gather_rows(z: Matrix, rows: Indices, signs: Vector, center: OutputVector, G: OutputMatrix) -> None:
    """Set G_i = signs_i (z_i - center, 1), where `center`, which is initially 0, becomes the mean of the rows."""
    feature_count = z.shape[1]
    for row in rows:
        for feature in range(feature_count):
            center[feature] += z[row, feature] / len(rows)
    for index in range(len(rows)):
        for feature in range(feature_count):
            G[feature, index] = signs[index] * (z[rows[index], feature] - center[feature])
        G[feature_count, index] = signs[index]


@compile_subroutine(fastmath=True)
def _whiten_directions(G: OutputMatrix, edges: OutputMatrix) -> bool:
    """Set `edges`, which is 0, to orthonormal directions under G G'. Return False if G is nearly rank-deficient."""
    dimension, row_count = G.shape
    factor = np.zeros((dimension, dimension))
    add_outer_products(G, row_count, True, factor)
    # With the intercept's sum of squares added, a column that is nearly constant in these rows fails too.
    min_pivots = np.empty(dimension)
    for index in range(dimension):
        min_pivots[index] = MIN_PIVOT_RATIO * (factor[index, index] + row_count)
    if not factorize_cholesky(factor):
        return False
    for index in range(dimension):
        if factor[index, index] ** 2 <= min_pivots[index]:
            return False
        edges[index, index] = 1
        edges[index, dimension + index] = 1
        for earlier in range(index):
            for coordinate in range(earlier + 1):
                edges[index, coordinate] -= factor[earlier, index] * edges[earlier, coordinate]
        for coordinate in range(index + 1):
            edges[index, coordinate] /= factor[index, index]
    return True


@compile_subroutine(fastmath=True)
def _add_least_squares_direction(G: OutputMatrix, costs: Vector, edges: OutputMatrix) -> None:
    """Replace one of the orthonormal `edges` by the direction of steepest descent from w = 0."""
    dimension = len(G)
    negative_gradient = np.empty(dimension)
    multiply_dense(G, costs, False, negative_gradient)
    direction = np.zeros(2 * dimension)
    replaced = 0
    for index in range(dimension):
        slope = compute_dot(edges[index], negative_gradient, dimension)
        for coordinate in range(2 * dimension):
            direction[coordinate] += slope * edges[index, coordinate]
        if abs(slope) > abs(direction[dimension + replaced]):
            replaced = index
    if direction[dimension + replaced] != 0:
        for coordinate in range(2 * dimension):
            edges[replaced, coordinate] = direction[coordinate] / direction[dimension + replaced]


@compile_subroutine(fastmath=True)
def _solve_pair(G: OutputMatrix, costs: Vector, duals: OutputVector, pair: int, results: PairResults) -> int:
    dimension = len(G)
    edges = np.zeros((dimension, 2 * dimension))
    if not _whiten_directions(G, edges):
        return FAILED
    start = pair * (dimension + 1)
    active = results.active_rows[start : start + dimension + 1]
    basis = results.basis_rows[start : start + dimension]
    status, count = find_max_margin(G, results.w[pair], active)
    results.active_counts[pair] = count
    if status == INSEPARABLE:
        _add_least_squares_direction(G, costs, edges)
        if not find_optimal_basis(G, costs, edges, basis, duals):
            return FAILED
        for index in range(dimension):
            if compute_dot(edges[index, dimension:], edges[index, dimension:], dimension) > MAX_EDGE_LENGTH**2:
                return FAILED
        multiply_dense(G, duals, False, results.blocks[pair, dimension])
        count = dimension
    for index in range(count):
        if status != INSEPARABLE:
            basis[index] = active[index]
        for coordinate in range(dimension):
            results.blocks[pair, index, coordinate] = G[coordinate, basis[index]]
    return status


@compile_kernel()
def solve_pairs(z: Matrix, bounds: Indices, rows: Indices, signs: Vector, costs: Vector, results: PairResults) -> None:
    """Problem k has the entries from `bounds[k]` to `bounds[k + 1]` of `rows`, `signs` and `costs`.

    `rows` are indices into `z`. Those in `results` are relative to their problem. Its other arrays must be 0.
    """
    for pair in range(len(bounds) - 1):
        start = bounds[pair]
        stop = bounds[pair + 1]
        G = np.empty((z.shape[1] + 1, stop - start))
        _gather_rows(z, rows[start:stop], signs[start:stop], results.centers[pair], G)
        results.statuses[pair] = _solve_pair(G, costs[start:stop], results.duals[start:stop], pair, results)
