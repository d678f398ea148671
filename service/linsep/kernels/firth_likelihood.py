"""Firth's penalized log-likelihood and its derivatives.

With the margins g = w @ G, the probability p_i = 1 / (1 + exp(-g_i)) of row i's own class, and the row counts c:

    value        sum_i c_i log p_i + log det(I) / 2
    information  I = G diag(v) G',  with the variances v_i = c_i p_i (1 - p_i)
    gradient     G (c (1 - p) + h (1/2 - p)),  with the leverages h_i = v_i G_i' I^-1 G_i
"""

import math
from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import Indices, Matrix, OutputMatrix, OutputTensor, OutputVector, Vector
from linsep.kernels.blas import add_outer_products, factorize_cholesky
from linsep.kernels.compilation import compile_kernel, compile_subroutine

# The rows of a chunk stay in the CPU's cache. A product of this many factors of at most 2 cannot overflow.
CHUNK_ROWS = 256


class Evaluations(NamedTuple):
    """The first axis of each array has one entry for each point."""

    w: OutputMatrix
    values: OutputVector
    """Minus infinity where the information matrix is numerically singular."""
    gradients: OutputMatrix
    penalty_gradients: OutputMatrix
    """The part of `gradients` that is due to log det(I) / 2."""
    information: OutputTensor
    inverse_information: OutputTensor


@compile_subroutine(fastmath=True)
def _combine_coordinates(G: Matrix, start: int, factors: Vector, total: OutputVector) -> None:
    """Set `total` to factors @ G[:len(factors), start:start + len(total)]. Four coordinates share each pass."""
    for row in range(len(total)):
        total[row] = 0.0
    remainder = len(factors) % 4
    for index in range(remainder):
        values = G[index, start:]
        for row in range(len(total)):
            total[row] += factors[index] * values[row]
    for index in range(remainder, len(factors), 4):
        x0, x1, x2, x3 = G[index, start:], G[index + 1, start:], G[index + 2, start:], G[index + 3, start:]
        f0, f1, f2, f3 = factors[index], factors[index + 1], factors[index + 2], factors[index + 3]
        for row in range(len(total)):
            total[row] += f0 * x0[row] + f1 * x1[row] + f2 * x2[row] + f3 * x3[row]


@compile_subroutine(fastmath=True)
def _add_row_combination(G: Matrix, start: int, factors: Vector, total: OutputVector) -> None:
    """Add G[:, start:start + len(factors)] @ factors to `total`."""
    for index in range(len(G)):
        values = G[index, start:]
        product = 0.0
        for row in range(len(factors)):
            product += values[row] * factors[row]
        total[index] += product


@compile_subroutine(fastmath=True)
def _evaluate_likelihood(
    G: Matrix, counts: Vector, w: Vector, rows: OutputMatrix, gradient: OutputVector, information: OutputMatrix
) -> float:
    """Return the log-likelihood, and add to its gradient and to the upper triangle of I. Set `rows` to p and v."""
    buffer = np.empty(CHUNK_ROWS)
    odds = np.empty(CHUNK_ROWS)
    scaled = np.empty((len(G), CHUNK_ROWS))
    value = 0.0
    for start in range(0, len(counts), CHUNK_ROWS):
        chunk_counts = counts[start : start + CHUNK_ROWS]
        size = len(chunk_counts)
        margins = buffer[:size]
        _combine_coordinates(G, start, w, margins)
        # The rows with a count of 1 share one logarithm.
        product = 1.0
        for row in range(size):
            odds[row] = math.exp(-abs(margins[row]))
            if chunk_counts[row] == 1:
                product *= 1 + odds[row]
            else:
                value -= chunk_counts[row] * math.log1p(odds[row])
        value -= math.log(product)

        probabilities = rows[0, start:]
        variances = rows[1, start:]
        for row in range(size):
            larger = 1 / (1 + odds[row])
            smaller = odds[row] * larger
            is_correct = margins[row] >= 0
            value += chunk_counts[row] * min(margins[row], 0.0)
            probabilities[row] = larger if is_correct else smaller
            variances[row] = chunk_counts[row] * larger * smaller
            # From here on, the buffers hold the residuals and the roots of the variances.
            margins[row] = chunk_counts[row] * (smaller if is_correct else larger)
            odds[row] = math.sqrt(variances[row])
        _add_row_combination(G, start, margins, gradient)
        for index in range(len(G)):
            values = G[index, start:]
            for row in range(size):
                scaled[index, row] = values[row] * odds[row]
        add_outer_products(scaled, size, True, information)
    return value


@compile_subroutine(fastmath=True)
def _invert_factor(factor: Matrix, inverse_factor: OutputMatrix, inverse: OutputMatrix) -> float:
    """For I = R'R with the upper triangular `factor` R, set R'^-1 and I^-1, and return log det(R)."""
    log_determinant = 0.0
    for i in range(len(factor)):
        log_determinant += math.log(factor[i, i])
        solution = inverse_factor[i]
        for j in range(len(factor)):
            solution[j] = 1.0 if i == j else 0.0
            inverse[i, j] = 0.0
        for k in range(i):
            for j in range(k + 1):
                solution[j] -= factor[k, i] * inverse_factor[k, j]
        for j in range(i + 1):
            solution[j] /= factor[i, i]
        for k in range(i + 1):
            for j in range(i + 1):
                inverse[k, j] += solution[k] * solution[j]
    return log_determinant


@compile_subroutine(fastmath=True)
def _add_penalty_gradient(G: Matrix, inverse_factor: Matrix, rows: OutputMatrix, gradient: OutputVector) -> None:
    """`rows` has p and v. Set its third row to h."""
    buffer = np.empty(CHUNK_ROWS)
    for start in range(0, G.shape[1], CHUNK_ROWS):
        leverages = rows[2, start : start + CHUNK_ROWS]
        products = buffer[: len(leverages)]
        for row in range(len(leverages)):
            leverages[row] = 0.0
        for index in range(len(G)):
            _combine_coordinates(G, start, inverse_factor[index, : index + 1], products)
            for row in range(len(leverages)):
                leverages[row] += products[row] * products[row]
        probabilities = rows[0, start:]
        variances = rows[1, start:]
        for row in range(len(leverages)):
            leverages[row] *= variances[row]
            products[row] = leverages[row] * (0.5 - probabilities[row])
        _add_row_combination(G, start, products, gradient)


@compile_kernel()
def evaluate_points(G: Matrix, counts: Vector, points: Evaluations, indices: Indices, rows: OutputMatrix) -> None:
    """Evaluate `points.w` at `indices`. `rows`, of shape (3, len(counts)), gets p, v and h at the last of them."""
    dimension = len(G)
    factor = np.empty((dimension, dimension))
    inverse_factor = np.empty((dimension, dimension))
    for point in indices:
        gradient = points.gradients[point]
        penalty_gradient = points.penalty_gradients[point]
        information = points.information[point]
        for i in range(dimension):
            gradient[i] = penalty_gradient[i] = 0.0
            for j in range(dimension):
                factor[i, j] = 0.0
        value = _evaluate_likelihood(G, counts, points.w[point], rows, gradient, factor)
        for i in range(dimension):
            for j in range(i, dimension):
                information[i, j] = information[j, i] = factor[i, j]
        if not factorize_cholesky(factor):
            points.values[point] = -np.inf
            continue
        points.values[point] = value + _invert_factor(factor, inverse_factor, points.inverse_information[point])
        _add_penalty_gradient(G, inverse_factor, rows, penalty_gradient)
        for i in range(dimension):
            gradient[i] += penalty_gradient[i]
