"""Proves that linear scores s_k = a_k.x - b_k rank every row's own class strictly first, or that no scores do."""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import KeslerRows, Points
from linsep.proof.common_point import find_common_point_weights
from linsep.proof.hyperplane import compute_rounding_bound, find_misclassified_row


def find_outscored_row(points: Points, codes: Indices, a: Matrix, b: Vector) -> int | None:
    """Return the index of a row whose own score is not proved to be the highest, or None if there is none.

    `a` has shape (classes, features). A floating-point filter leaves few differences to `find_misclassified_row`.
    """
    with np.errstate(all="ignore"):
        scores = points @ a.T - b
        own_entries = (np.arange(len(codes)), codes)
        differences = scores[own_entries][:, None] - scores
        differences[own_entries] = np.inf
        is_violated = ~(differences > 0).all(axis=1) | ~np.isfinite(scores).all(axis=1)
        if is_violated.any():
            return int(is_violated.argmax())
        # The bound is for one score, and holds for every class. A third covers the rounding of the difference.
        error_bounds = 3 * compute_rounding_bound(points, np.abs(a).max(axis=0), float(np.abs(b).max()))
    rows, rivals = np.nonzero(~(differences > error_bounds[:, None]))
    is_rival = rivals != codes[rows]
    rows = rows[is_rival]
    rivals = rivals[is_rival]
    pair_keys = codes[rows] * len(b) + rivals
    for key in np.unique(pair_keys).tolist():
        pair_rows = rows[pair_keys == key]
        pair = np.array(divmod(key, len(b)))
        kesler_rows = KeslerRows(points.take_rows(pair_rows), codes[pair_rows], rivals[pair_keys == key], True, pair)
        coefficients = np.column_stack([a[pair], -b[pair]]).ravel()
        index = find_misclassified_row(kesler_rows.to_points(), np.ones(len(pair_rows)), coefficients, 0.0)
        if index is not None:
            return int(pair_rows[index])
    return None


def find_balancing_weights(points: Points, codes: Indices, rivals: Indices, intercept: bool) -> Vector | None:
    """Return the rounded weights u >= 0 with sum 1 and  sum_i u_i (s[codes_i](x_i) - s[rivals_i](x_i)) = 0  for all s.

    Then no scores make each of those differences positive (Gordan's theorem). The rows must determine u uniquely.
    Otherwise, or if there is no u, return None.
    """
    kesler_points = KeslerRows.with_reference_class(points, codes, rivals, intercept).to_points()
    signs = np.ones(len(codes))
    weights = find_common_point_weights(kesler_points.to_signed_with_origin(signs), np.append(signs, -1))
    return None if weights is None else weights[:-1]
