"""Solves a square linear system in floating point, with a rigorous bound on the error (Rump 2010)."""

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.proof.numbers import UNIT_ROUNDOFF

# Far above any error from underflow, once each equation is scaled to a maximum of about 1.
UNDERFLOW_ALLOWANCE = 1e-290


def find_positive_solution(
    A: Matrix, A_radius: Matrix, b: Vector, b_radius: Vector, tolerance: float = np.inf
) -> Vector | None:
    """Return x, shape (n,), if every system within the radii of A x = b is proved to have one solution, all positive.

    x is then within `tolerance` of each of those solutions. None means only that it was not proved.

    Let R approximate the inverse of A, let C = |I - R A| have a norm below 1, and let r be the residual. The error e
    then satisfies |e| <= |R r| + C |e|. Every computed bound is doubled, which covers its own rounding.
    """
    with np.errstate(all="ignore"):
        exponents = -np.frexp(np.abs(A).max(axis=1))[1]
        A = np.ldexp(A, exponents[:, None])
        A_radius = np.ldexp(A_radius, exponents[:, None])
        b = np.ldexp(b, exponents)
        b_radius = np.ldexp(b_radius, exponents)
        try:
            R = np.linalg.inv(A)
        except np.linalg.LinAlgError:
            return None
        x: Vector = R @ b
        x += R @ (b - A @ x)

        summation_error = (len(b) + 2) * UNIT_ROUNDOFF
        A_error = summation_error * np.abs(A) + A_radius + UNDERFLOW_ALLOWANCE
        contraction = 2 * (np.abs(np.eye(len(b)) - R @ A).sum(axis=1) + np.abs(R) @ A_error.sum(axis=1))
        residual_bound = (
            np.abs(b - A @ x) + A_error @ np.abs(x) + summation_error * np.abs(b) + b_radius + UNDERFLOW_ALLOWANCE
        )
        first_order_error = 2 * (np.abs(R) @ residual_bound)
        error = first_order_error + contraction * first_order_error.max() / (1 - contraction.max())
        is_proved = contraction.max() < 0.5 and (np.minimum(x, tolerance) > error).all()
    return x if is_proved else None
