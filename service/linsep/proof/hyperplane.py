"""Proves that a hyperplane separates two classes. Throughout, g_i = signs_i (a.x_i - b)."""

import math
from fractions import Fraction

import numpy as np

from linsep.numerics.arrays import Mask, Vector
from linsep.points import Points
from linsep.proof.numbers import MIN_NORMAL, UNDERFLOW, UNIT_ROUNDOFF, to_decimal_fraction

# Terms whose magnitudes sum to less than this cannot overflow, in any order of summation.
MAX_SAFE_SUM = 1e308


def find_misclassified_row(points: Points, signs: Vector, a: Vector, b: float) -> int | None:
    """Return the index of a row for which g_i > 0 is not proved, or None if there is none.

    g_i must be positive for the exact values, and in double precision under every order of summation. Two
    floating-point filters, with a global and then a per-row error bound, leave few rows to rational arithmetic.
    """
    if not (np.isfinite(a).all() and np.isfinite(b)):
        return 0
    with np.errstate(all="ignore"):
        feature_errors = _bound_feature_errors(points, a)
        g = signs * (points @ a - b) - feature_errors
        max_abs = points.compute_max_abs()
        max_magnitude = float(max_abs * np.abs(a).sum() + abs(b))
        rows = np.flatnonzero(~_exceeds_error_bound(g, max_magnitude, a, max_abs))
        if not len(rows):
            return None
        magnitudes = points.take_rows(rows).to_absolute() @ np.abs(a) + abs(b)
        rows = rows[~_exceeds_error_bound(g[rows], magnitudes, a, max_abs)]
    nonzero = np.flatnonzero(a)
    # The rows with the least g are the most likely to fail.
    for row in rows[np.argsort(g[rows])].tolist():
        x = points.get_row(row)[nonzero].tolist()
        tolerance = float(np.broadcast_to(feature_errors, g.shape)[row])
        if not _is_provably_positive(x, int(signs[row]), a[nonzero].tolist(), b, tolerance):
            return int(row)
    return None


def compute_rounding_bound(points: Points, a: Vector, b: float = 0) -> Vector:
    """Return a strict bound, shape (rows,), on the difference of two evaluations of points @ a - b.

    Each may be in double precision, or exact for the decimals.
    """
    # A subnormal value or coefficient is as far from its decimal as the least normal double can be.
    sizes = np.where(a == 0, 0, np.maximum(np.abs(a), MIN_NORMAL))
    magnitudes = points.to_absolute() @ sizes + (abs(b) + (MIN_NORMAL * sizes).sum())
    bound: Vector = 4 * (len(a) + 2) * (UNIT_ROUNDOFF * magnitudes + UNDERFLOW)
    return bound + _bound_feature_errors(points, a)


def _bound_feature_errors(points: Points, a: Vector) -> Vector | float:
    """Return how far the rounding of computed features can move each score. The factor 2 covers its own rounding."""
    return 0.0 if points.exact is None else 2 * (points.compute_error_bounds() @ np.abs(a))


def _exceeds_error_bound(g: Vector, magnitudes: Vector | float, a: Vector, max_abs: float) -> Mask:
    """Return where g exceeds its error bound. `magnitudes` bounds sum_k |a_k x_ik| + |b|, and `max_abs` every |x_ik|.

    A sum of n + 1 products has an error of at most (n + 1) UNIT_ROUNDOFF `magnitudes`. It occurs once here and once in
    /predict, and the decimals differ from the doubles by two more roundings. The factor 3 instead of 2 covers the
    rounding of the bound itself.
    """
    term_count = int(np.count_nonzero(a)) + 2
    underflow_error = UNDERFLOW * float(term_count * (3 + max_abs) + np.abs(a).sum())
    return (g > 3 * term_count * UNIT_ROUNDOFF * magnitudes + 2 * underflow_error) & (magnitudes < MAX_SAFE_SUM)


def _is_provably_positive(x: list[float], sign: int, a: list[float], b: float, tolerance: float) -> bool:
    """Check in rational arithmetic that g > `tolerance` for the decimals, and for the doubles despite rounding."""
    if not math.isfinite(tolerance):
        return False
    decimals = [to_decimal_fraction(value) for value in x]
    for convert in (to_decimal_fraction, Fraction):
        score = sum(convert(coefficient) * value for coefficient, value in zip(a, decimals, strict=True)) - convert(b)
        if sign * score <= tolerance:
            return False
    products = [Fraction(coefficient) * Fraction(value) for coefficient, value in zip(a, x, strict=True) if value]
    terms = [*products, -Fraction(b)]
    # No partial sum exceeds the total of the terms of one sign. The last addition rounds, but cannot change the sign.
    max_partial_sum = max(sum(term for term in terms if term > 0), -sum(term for term in terms if term < 0))
    rounded_total = sum(map(abs, products)) + max(len(terms) - 2, 0) * max_partial_sum
    higher_order_factor = 1 + 2 * len(terms) * Fraction(UNIT_ROUNDOFF)
    error = Fraction(UNIT_ROUNDOFF) * rounded_total * higher_order_factor + len(products) * Fraction(UNDERFLOW)
    return sign * sum(terms) > error + Fraction(tolerance) and max_partial_sum < MAX_SAFE_SUM
