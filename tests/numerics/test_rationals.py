"""The FLINT conversions and exact linear algebra, against Python's fractions and NumPy."""

from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq

from linsep.numerics import rationals

DECIMALS = ["0.1", "-2.675", "0", "1e22", "1e23", "5e-324", "1.7976931348623157e308", "0.30000000000000004", "0.1"]


def to_fractions(values):
    return [Fraction(int(value.p), int(value.q)) for value in values]


def generate_low_rank_matrix(seed):
    random = np.random.default_rng(seed)
    row_count, column_count = random.integers(1, 7, 2)
    inner_size = seed % 5
    return random.integers(-4, 5, (row_count, inner_size)) @ random.integers(-4, 5, (inner_size, column_count))


def test_decimal_fractions_are_the_values_as_written():
    fractions = rationals.to_decimal_fractions(np.array(DECIMALS, dtype=float).reshape(3, 3))
    assert fractions.shape == (3, 3)
    assert to_fractions(fractions.ravel()) == [Fraction(text) for text in DECIMALS]


def test_binary_fractions_are_the_exact_floats():
    values = np.array(DECIMALS, dtype=float)
    assert to_fractions(rationals.to_binary_fractions(values)) == [Fraction(value) for value in values]


@pytest.mark.parametrize(
    ("texts", "dtype"),
    [
        (["3", "-7"], float),
        (["0.1", "-2.675", "0"], float),
        (["999999999999999", "1"], float),
        (["999999999999999", "0.5"], object),
        (["0.30000000000000004", "2"], object),
        (["1e-300", "1e300"], object),
    ],
)
def test_scaling_to_integers_is_exact(texts, dtype):
    integers, denominator = rationals.scale_to_integers(np.array(texts, dtype=float))
    assert integers.dtype == dtype
    actual = [Fraction(integer, denominator) for integer in rationals.to_integers(integers)]
    assert actual == [Fraction(text) for text in texts]


@pytest.mark.parametrize("seed", range(15))
def test_rref_reconstructs_the_matrix_from_its_pivot_columns(seed):
    matrix = generate_low_rank_matrix(seed)
    reduced, pivots = rationals.compute_rref(matrix.astype(object))
    assert len(pivots) == np.linalg.matrix_rank(matrix)
    assert (reduced[:, pivots] == np.eye(len(pivots), dtype=int)).all()
    assert (matrix[:, pivots].astype(object) @ reduced == matrix).all()


@pytest.mark.parametrize("seed", range(15))
def test_null_space_is_a_complete_integer_basis(seed):
    matrix = generate_low_rank_matrix(seed)
    basis, _ = rationals.compute_null_space(matrix.astype(object))
    nullity = matrix.shape[1] - np.linalg.matrix_rank(matrix)
    assert basis.shape == (matrix.shape[1], nullity)
    assert all(type(entry) is int for entry in basis.ravel())
    assert not (matrix.astype(object) @ basis).any()
    assert np.linalg.matrix_rank(basis.astype(float)) == nullity


@pytest.mark.parametrize("shift", [0, -40, 700])
def test_rounding_is_correct_when_numerator_and_denominator_overflow(shift):
    random = np.random.default_rng(0)
    values = [fmpq(int(p) ** 41, int(q) ** 41) for p, q in random.integers(10**9, 2 * 10**9, (30, 2))]
    expected = [float(fraction * Fraction(2) ** shift) for fraction in to_fractions(values)]
    assert rationals.round_to_floats(rationals.to_object_array(values), shift).tolist() == expected


@pytest.mark.parametrize("exponent", [-3000, 0, 3000])
def test_scaled_rounding_preserves_ratios_outside_the_float_range(exponent):
    values = rationals.to_object_array([fmpq(2) ** exponent * factor for factor in (1, -3, 0)])
    rounded = rationals.round_to_scaled_floats(values)
    assert (rounded / rounded[0]).tolist() == [1, -3, 0]
    assert rounded[0] == 1 if exponent == 0 else rounded[0] > 0


@pytest.mark.parametrize("value", [fmpq(1, 3), fmpq(-1023, 2), fmpq(10) ** -400])
def test_exponent_estimate_is_within_one(value):
    assert fmpq(1, 2) < abs(value) / fmpq(2) ** rationals.estimate_exponent(value) < 2
