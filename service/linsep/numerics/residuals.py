"""Searches for rows whose convex hulls intersect, on nearly dependent columns. The caller must prove the result.

Each nearly dependent column is replaced by its exact residual, scaled up. That change of coordinates is invertible, so
it preserves the solutions, and the new system is well conditioned.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Matrix, ObjectArray, Vector
from linsep.numerics.floats import EPSILON, round_up_to_power_of_two
from linsep.numerics.spans import find_independent_columns, find_near_null_directions

# A smaller relative singular value, or a smaller weight, is rounding error.
ZERO_TOLERANCE = 1e-13
# The equations count as solved if the norm of their residual is below this.
RESIDUAL_TOLERANCE = 1e-10
MAX_ITERATIONS_PER_EQUATION = 10


def compute_exact_residuals(values: ObjectArray, center: Vector, scale: Vector, directions: Matrix) -> Matrix:
    """Return (((values - center) / scale, 1) @ directions)', computed exactly on the decimals and rounded once.

    `values` (m, n) has doubles or fractions, and `directions` has shape (n + 1, k). The result has shape (k, m).
    """
    fractions = values if values.dtype == object else rationals.to_decimal_fractions(values)
    exact_directions = rationals.to_binary_fractions(directions[:-1].T.ravel()).reshape(-1, len(scale))
    a = exact_directions / rationals.to_binary_fractions(scale)
    offsets = a @ rationals.to_binary_fractions(center) - rationals.to_binary_fractions(directions[-1])
    products = rationals.to_rational_matrix(a) * rationals.to_rational_matrix(fractions.T)
    return rationals.round_to_floats(rationals.get_entries(products) - offsets[:, None])


def whiten_equations(G: Matrix) -> Matrix:
    """Return equations with the same solutions as G u = 0, up to a positive factor on each u_i, and of full rank."""
    _, singular_values, right_vectors = np.linalg.svd(G, full_matrices=False)
    right_vectors = right_vectors[singular_values > ZERO_TOLERANCE * singular_values[0]]
    whitened: Matrix = right_vectors / np.abs(right_vectors).max(axis=0)
    return whitened


def find_balanced_rows(
    values: Matrix, signs: Vector, reference: Indices | None, get_fractions: Callable[[], ObjectArray] | None = None
) -> Indices | None:
    """Return the support of a basic solution of  sum_i u_i signs_i (values_i, 1) = 0,  u >= 0,  or None.

    The rows in `reference` determine which columns are nearly dependent, and the scale of their residuals. With None,
    residuals of the size of a rounding error are ignored. `get_fractions` returns the exact `values`, which by default
    are their shortest decimals.
    """
    sample = values if reference is None else values[reference]
    center = np.sort(sample, axis=0)[len(sample) // 2]
    scale = round_up_to_power_of_two(np.abs(sample / 2 - center / 2).max(axis=0))
    G = _normalize_columns(np.column_stack([values / scale - center / scale, np.ones(len(values))]).T * signs)
    if reference is not None and np.isfinite(G).all():
        # `find_near_null_directions` returns at most as many directions as it is given vectors.
        padding = np.zeros((len(G), max(len(G) - len(reference), 0)))
        directions = find_near_null_directions(np.hstack([G[:, reference], padding]))[0]
        replaced = find_independent_columns(directions.T)
        if len(replaced):
            exact_values = values if get_fractions is None else get_fractions()
            residuals = compute_exact_residuals(exact_values, center, scale, directions[:, : len(replaced)])
            magnitudes = np.abs(residuals[:, reference]).max(axis=1)
            residual_scales = round_up_to_power_of_two(np.where(magnitudes > 0, magnitudes, EPSILON))
            G[replaced] = residuals / residual_scales[:, None] * G[-1]
    return _solve_nonnegative(_normalize_columns(G))


def _normalize_columns(G: Matrix) -> Matrix:
    normalized: Matrix = G / np.abs(G).max(axis=0)
    return normalized


def _solve_nonnegative(G: Matrix) -> Indices | None:
    """Return the support of a u >= 0 with G u = 0 and sum 1, or None. This is Lawson and Hanson's NNLS (1974)."""
    if not np.isfinite(G).all():
        return None
    A = np.vstack([whiten_equations(G), np.ones(G.shape[1])])
    # The right-hand side is the last unit vector, and Q R factorizes the columns in `support`.
    Q = np.eye(len(A))
    R = np.empty((len(A), 0))
    support = np.empty(0, dtype=np.intp)
    u = np.empty(0)
    for _ in range(MAX_ITERATIONS_PER_EQUATION * len(A)):
        residual = Q[:, len(u) :] @ Q[-1, len(u) :]
        if np.linalg.norm(residual) < RESIDUAL_TOLERANCE:
            return np.sort(support[u > ZERO_TOLERANCE])
        negative_gradient = residual @ A
        entering = int(negative_gradient.argmax())
        if negative_gradient[entering] < RESIDUAL_TOLERANCE * np.linalg.norm(residual):
            return None
        Q, R = qr_insert(Q, R, A[:, entering], len(u), "col")
        support = np.append(support, entering)
        u = np.append(u, 0)
        while True:
            target = solve_triangular(R[: len(u)], Q[-1, : len(u)])
            negative = np.flatnonzero(target < 0)
            if not len(negative):
                break
            step_lengths = u[negative] / (u[negative] - target[negative])
            leaving = int(negative[step_lengths.argmin()])
            u = np.delete(u + step_lengths.min() * (target - u), leaving)
            support = np.delete(support, leaving)
            Q, R = qr_delete(Q, R, leaving, which="col")
        u = target
    return None
