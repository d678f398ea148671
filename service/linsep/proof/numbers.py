"""Bounds on the distance between a double and the number that it represents."""

from fractions import Fraction

UNIT_ROUNDOFF = 2.0**-53
"""The maximum relative error of a double against its shortest decimal, or the exact result of one operation."""
MIN_NORMAL = 2.0**-1022
"""The least positive double with full precision."""
UNDERFLOW = 2.0**-1074
"""The maximum absolute error of a subnormal double."""


def to_decimal_fraction(value: float) -> Fraction:
    """Return the exact value of the shortest decimal that rounds to `value`."""
    return Fraction(repr(float(value)))
