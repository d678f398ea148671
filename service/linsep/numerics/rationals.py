"""Conversions between floats and exact rationals, and exact linear algebra with FLINT.

An input value stands for the shortest decimal that rounds to it, so 0.1 is 1/10. A computed value stands for its exact
binary fraction.
"""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from linsep.numerics.arrays import Indices, Matrix, ObjectArray, Vector

# Every decimal with this many significant digits round-trips through a float64.
ROUND_TRIP_DIGITS = 15
# Scaled values have binary exponents within plus or minus this, which avoids overflow and subnormal numbers.
MAX_SCALED_EXPONENT = 1000


def to_decimal_fractions(values: Matrix) -> ObjectArray:
    """Return the shortest decimal that rounds to each value, as a fraction."""
    unique_values, inverse = np.unique(values, return_inverse=True)
    fractions = to_object_array([fmpq(*Decimal(repr(value)).as_integer_ratio()) for value in unique_values.tolist()])
    return fractions[inverse].reshape(values.shape)


def to_binary_fractions(values: Vector) -> ObjectArray:
    """Return the exact value of each float, as a fraction."""
    return to_object_array([fmpq(*value.as_integer_ratio()) for value in values.tolist()])


def to_object_array(values: Sequence[object]) -> ObjectArray:
    return np.fromiter(values, dtype=object, count=len(values))


def scale_to_integers(column: Vector) -> tuple[ObjectArray, int]:
    """Return the decimal values of `column` times a common denominator, and that denominator.

    The integers are float64 if they have at most ROUND_TRIP_DIGITS digits, and Python integers otherwise.
    """
    for power in range(ROUND_TRIP_DIGITS + 1):
        integers = np.rint(column * 10.0**power)
        if not np.abs(integers).max(initial=0) < 10.0**ROUND_TRIP_DIGITS:
            break
        if (integers / 10.0**power == column).all():
            return integers, 10**power
    unique_values, inverse = np.unique(column, return_inverse=True)
    ratios = [Decimal(repr(value)).as_integer_ratio() for value in unique_values.tolist()]
    common = math.lcm(*{denominator for _, denominator in ratios})
    return to_object_array([numerator * (common // denominator) for numerator, denominator in ratios])[inverse], common


def scale_differences(column: Vector, offset: float) -> tuple[ObjectArray, int]:
    """Return the decimal values of `column` minus `offset` as Python integers, and their common denominator."""
    scaled, denominator = scale_to_integers(np.append(column, offset))
    integers = to_integers(scaled)
    return integers[:-1] - integers[-1], denominator


def to_integers(values: ObjectArray) -> ObjectArray:
    """Return an array of integral values as Python integers."""
    return values if values.dtype == object else values.astype(np.int64).astype(object)


def to_rational_matrix(matrix: ObjectArray) -> fmpq_mat:
    return fmpq_mat(matrix.shape[0], matrix.shape[1], matrix.ravel().tolist())


def to_integer_matrix(matrix: ObjectArray) -> fmpz_mat:
    return fmpz_mat(matrix.shape[0], matrix.shape[1], matrix.ravel().tolist())


def get_entries(matrix: fmpq_mat | fmpz_mat) -> ObjectArray:
    """Return a FLINT matrix as a two-dimensional object array."""
    return to_object_array(list(matrix.entries())).reshape(matrix.nrows(), matrix.ncols())


def compute_rref(matrix: ObjectArray) -> tuple[ObjectArray, Indices]:
    """Return the nonzero rows of the reduced row echelon form, and the pivot column of each."""
    reduced, rank = to_rational_matrix(matrix).rref()
    nonzero_rows = get_entries(reduced)[:rank]
    pivots = (nonzero_rows != 0).argmax(axis=1) if rank else np.empty(0, dtype=np.intp)
    return nonzero_rows, pivots


def compute_null_space(matrix: ObjectArray) -> tuple[ObjectArray, Indices]:
    """Return an integer basis N of the null space, with matrix @ N = 0, and the pivot columns of `matrix`."""
    reduced, pivots = compute_rref(matrix)
    free_columns = np.delete(np.arange(matrix.shape[1]), pivots)
    basis = np.zeros((matrix.shape[1], len(free_columns)), dtype=object)
    for index, column in enumerate(free_columns):
        denominator = math.lcm(*(int(fraction.q) for fraction in reduced[:, column]))
        basis[pivots, index] = [-int((fraction * denominator).p) for fraction in reduced[:, column]]
        basis[column, index] = denominator
    return basis, pivots


def estimate_exponent(value: fmpq) -> int:
    """Return log2 |value| to within 1, for a nonzero `value`."""
    return int(value.p.bit_length() - value.q.bit_length())


def round_to_floats(values: ObjectArray, shift: int = 0) -> Vector:
    """Return values * 2^shift, correctly rounded."""
    factor = fmpq(2) ** shift
    scaled = [value * factor for value in values.ravel()]
    return np.array([int(value.p) / int(value.q) for value in scaled], dtype=float).reshape(values.shape)


def round_to_scaled_floats(values: ObjectArray) -> Vector:
    """Round `values`, first scaling all by one power of two if some would overflow or underflow.

    If no factor prevents both, the smallest values underflow.
    """
    exponents = [estimate_exponent(value) for value in values if value != 0] or [0]
    min_shift = max(0, -MAX_SCALED_EXPONENT - min(exponents))
    max_shift = MAX_SCALED_EXPONENT - max(exponents)
    return round_to_floats(values, min(min_shift, max_shift))
