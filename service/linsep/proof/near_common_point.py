"""Proves that the convex hulls of a few rows intersect if each double moves by at most one rounding.

That excludes every hyperplane that `find_misclassified_row` accepts: it requires g_i > UNIT_ROUNDOFF sum_k |a_k x_ik|,
so the hyperplane would separate the moved rows too. A computed feature may also move by its error bound e_ik, for
which `find_misclassified_row` allows as well.
"""

import numpy as np
from flint import fmpq, fmpq_mat
from scipy.linalg import qr

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.proof.common_point import MAX_DENSE_CELLS, find_common_point_weights
from linsep.proof.numbers import UNDERFLOW, UNIT_ROUNDOFF

REFINEMENT_STEPS = 2
MAX_LAWSON_STEPS = 50


def find_near_common_point(points: Points, signs: Vector) -> tuple[Vector, Indices] | None:
    """Return weights, shape (rows,), and the columns on which they balance only within a rounding, or None.

    On all other columns the hulls intersect exactly.
    """
    varying = points.find_varying_columns()
    if np.ptp(signs) == 0 or len(points) * len(varying) > MAX_DENSE_CELLS:
        return None
    halves = points.take_columns(varying).to_array() / 2
    differences = (halves - halves[0]) / np.maximum(np.abs(halves).max(axis=0), UNDERFLOW)
    # These columns determine the weights.
    pivots = np.sort(qr(differences, mode="r", pivoting=True)[1][: len(points) - 2])
    weights = find_common_point_weights(points.take_columns(varying[pivots]), signs)
    if weights is None or not hulls_meet_within_rounding(points, signs, weights):
        return None
    return weights, np.delete(varying, pivots)


def hulls_meet_within_rounding(points: Points, signs: Vector, weights: Vector) -> bool:
    """Return whether some u >= 0 near `weights`, with sum 1 in each class, is found such that for every column k

        |sum_i u_i signs_i x_ik| <= sum_i u_i (UNIT_ROUNDOFF |x_ik| + e_ik).

    Floating point searches for u. The inequalities are checked in rational arithmetic, on the doubles' exact values.
    """
    class_rows = [np.flatnonzero(signs > 0), np.flatnonzero(signs < 0)]
    if not all(len(rows) for rows in class_rows):
        return False
    points = points.take_columns(points.find_varying_columns())
    values = points.to_array()
    # In units of UNIT_ROUNDOFF.
    tolerances = np.abs(values) + points.compute_error_bounds() / UNIT_ROUNDOFF
    magnitudes = weights @ tolerances
    if not ((weights >= 0).all() and np.isfinite(magnitudes).all() and magnitudes.all()):
        return False
    # The heaviest row of each class absorbs the changes of the other weights, so that each class's sum stays 1.
    class_anchors = [int(rows[weights[rows].argmax()]) for rows in class_rows]
    anchors = np.where(signs > 0, class_anchors[0], class_anchors[1])
    with np.errstate(all="ignore"):
        edges = signs[:, None] * (values / 2 - values[anchors] / 2) / magnitudes * 2
    if not np.isfinite(edges).all():
        return False
    signed_values = _to_rational_matrix(values * signs[:, None])

    def compute_residuals(u: list[fmpq]) -> Vector:
        sums = (fmpq_mat([u]) * signed_values).entries()
        return np.array([float(total / size) for total, size in zip(sums, _to_fractions(magnitudes), strict=True)])

    def apply_step(u: list[fmpq], step: Vector) -> list[fmpq]:
        moved = [weight + change for weight, change in zip(u, _to_fractions(step), strict=True)]
        for anchor, rows in zip(class_anchors, class_rows, strict=True):
            moved[anchor] += 1 - sum(moved[row] for row in rows.tolist())
        return moved

    u = apply_step(_to_fractions(weights), np.zeros(len(weights)))
    for _ in range(REFINEMENT_STEPS):
        u = apply_step(u, _minimize_max_residual(edges.T, compute_residuals(u)))
    imbalances = (fmpq_mat([u]) * signed_values).entries()
    limits = (fmpq_mat([u]) * _to_rational_matrix(tolerances) * fmpq(*UNIT_ROUNDOFF.as_integer_ratio())).entries()
    return min(u) >= 0 and all(abs(imbalance) <= limit for imbalance, limit in zip(imbalances, limits, strict=True))


def _minimize_max_residual(matrix: Matrix, offsets: Vector) -> Vector:
    """Return a y that reduces max |offsets + matrix @ y|, by reweighted least squares (Lawson 1961)."""
    row_weights = np.ones(len(offsets))
    for _ in range(MAX_LAWSON_STEPS):
        roots = np.sqrt(row_weights)
        y: Vector = np.linalg.lstsq(matrix * roots[:, None], -offsets * roots)[0]
        residuals = np.abs(offsets + matrix @ y) / UNIT_ROUNDOFF
        # The weighted root mean square is a lower bound on the least possible maximum.
        if residuals.max(initial=0) < 0.99 or row_weights @ residuals**2 > row_weights.sum():
            break
        row_weights *= np.maximum(residuals / residuals.max(), 0.1)
    return y


def _to_fractions(values: Vector) -> list[fmpq]:
    return [fmpq(*value.as_integer_ratio()) for value in values.tolist()]


def _to_rational_matrix(matrix: Matrix) -> fmpq_mat:
    return fmpq_mat(matrix.shape[0], matrix.shape[1], _to_fractions(matrix.ravel()))
