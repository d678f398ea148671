"""Proves that many rows have a strictly positive linear dependence."""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.proof.enclosure import find_positive_solution
from linsep.proof.numbers import UNDERFLOW, UNIT_ROUNDOFF


def prove_rows_balance(points: Points, signs: Vector, basis: Indices, others: Indices, weights: Vector) -> bool:
    """Return whether sum_i u_i signs_i (1, x_i) = 0 is proved for u[others] = `weights` and some u[basis] > 0.

    `basis` has one more row than `points` has columns. False means only that it was not proved.
    """
    origin = points.get_row(basis[0])
    A, A_radius = _build_interval_columns(points, signs, basis, origin)
    G, G_radius = _build_interval_columns(points, signs, others, origin)
    b_radius = (2 * G_radius + 2 * (len(others) + 2) * UNIT_ROUNDOFF * np.abs(G)) @ weights + len(others) * UNDERFLOW
    return find_positive_solution(A, A_radius, -G @ weights, b_radius) is not None


def _build_interval_columns(points: Points, signs: Vector, rows: Indices, origin: Vector) -> tuple[Matrix, Matrix]:
    """Return signs_i (1, x_i - origin) as columns, shape (features + 1, len(rows)), and each entry's error bound."""
    points = points.take_rows(rows)
    values = points.to_array().T
    midpoint = np.vstack([np.ones(len(rows)), values - origin[:, None]]) * signs[rows]
    magnitudes = np.vstack([np.zeros(len(rows)), np.abs(values)])
    radius = 2 * UNIT_ROUNDOFF * (np.abs(midpoint) + magnitudes) + UNDERFLOW
    radius[1:] += points.compute_error_bounds().T
    return midpoint, radius
