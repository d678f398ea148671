"""Infers from a column's digits whether and how it was rounded."""

from decimal import Decimal

import numpy as np

from linsep.numerics.arrays import Mask, Vector
from linsep.proof.numbers import UNIT_ROUNDOFF

FLOAT32_ROUNDING = 2.0**-24
# Spreadsheets and R write 15 digits of a double. A decimal of at most this many is exact.
MAX_EXACT_DIGITS = 14
MAX_EXACT_INTEGER = 2.0**53
MAX_SAMPLED_VALUES = 200
MAX_SAMPLED_ROWS = 20_000
# A column is taken for float32 if chance would make it look so less than once in 2^12 times.
MIN_EVIDENCE_BITS = 12
MAX_BITS_PER_VALUE = 2
# A float32 with none of these bits set, such as 0.375, was not rounded.
LOW_BITS = 0b1111


def is_rounded(column: Vector) -> bool:
    """Return False for integers, short decimals, and two distinct values, which are an affine image of 0 and 1."""
    values = _sample_distinct_values(column)
    inexact = values[~_are_exact_integers(values)].tolist()
    return len(values) > 2 and any(float(f"{value:.{MAX_EXACT_DIGITS}g}") != value for value in inexact)


def estimate_resolution(column: Vector) -> float:
    """Return the median unit in the last place, of the decimals or of their apparent type, or 0 for integers.

    No verdict depends on it.
    """
    values = _sample_distinct_values(column)
    if _are_exact_integers(values).all():
        return 0.0
    last_digits = 10.0 ** np.array([Decimal(repr(value)).normalize().as_tuple().exponent for value in values.tolist()])
    rounding = FLOAT32_ROUNDING if _is_apparently_float32(values, last_digits) else UNIT_ROUNDOFF
    return float(np.median(np.maximum(last_digits, rounding * np.abs(values))))


def _sample_distinct_values(column: Vector) -> Vector:
    values = np.unique(column[:: 1 + len(column) // MAX_SAMPLED_ROWS])
    return values[:: 1 + len(values) // MAX_SAMPLED_VALUES]


def _are_exact_integers(values: Vector) -> Mask:
    is_exact: Mask = (values % 1 == 0) & (np.abs(values) <= MAX_EXACT_INTEGER)
    return is_exact


def _is_apparently_float32(values: Vector, last_digits: Vector) -> bool:
    """Return whether each value is a float32 to its last digit, and enough have more digits than a float32 holds."""
    with np.errstate(all="ignore"):
        singles = values.astype(np.float32)
        if not (np.abs(values - singles) <= last_digits / 2 + 2 * UNIT_ROUNDOFF * np.abs(values)).all():
            return False
        bits = np.log2(np.spacing(np.abs(singles)) / last_digits).clip(0, MAX_BITS_PER_VALUE)
    return bool(bits[singles.view(np.uint32) & LOW_BITS != 0].sum() >= MIN_EVIDENCE_BITS)
