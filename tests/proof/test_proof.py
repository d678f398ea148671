"""The checks accept what is true, and nothing else."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

from linsep.points import DensePoints
from linsep.proof import (
    find_common_point_weights,
    find_misclassified_row,
    find_positive_solution,
    hulls_meet_within_rounding,
)
from tests.oracles import to_decimal_fraction


def find_violation(points, signs, a, b):
    return find_misclassified_row(
        DensePoints(np.array(points, dtype=float)), np.array(signs, dtype=float), np.array(a, dtype=float), b
    )


def find_weights(points, signs):
    return find_common_point_weights(DensePoints(np.array(points, dtype=float)), np.array(signs, dtype=float))


def test_a_row_on_the_hyperplane_or_beyond_it_is_returned():
    assert find_violation([[0], [2]], [-1, 1], [1], 1.0) is None
    assert find_violation([[0], [1], [2]], [-1, 1, 1], [1], 1.0) == 1
    assert find_violation([[0], [2]], [-1, -1], [1], 1.0) == 1


def test_a_row_whose_decimals_are_on_the_hyperplane_is_returned():
    assert 0.1 + 0.2 - 0.3 > 0
    assert find_violation([[0.1, 0.2]], [1], [1, 1], 0.3) == 0


def test_a_score_that_cancels_in_some_order_of_summation_is_not_proved():
    assert find_violation([[1e16, -1e16, 1]], [1], [1, 1, 1], 0.0) == 0


@pytest.mark.parametrize(("x", "a"), [(1e300, 1e300), (1e-300, 1e-300), (1, np.nan), (1, np.inf)])
def test_overflow_and_underflow_prove_nothing(x, a):
    assert find_violation([[x]], [1], [a], 0.0) == 0


def test_accepted_hyperplanes_separate_in_every_order_of_summation():
    random = np.random.default_rng(0)
    accepted_count = 0
    for _ in range(600):
        x = random.standard_normal(3) * 10.0 ** random.integers(-2, 3, 3)
        a = random.standard_normal(3)
        b = float(x @ a - random.uniform(-2, 10) * 2.0**-53 * (np.abs(x) @ np.abs(a)))
        if find_violation([x], [1], a, b) is None:
            accepted_count += 1
            assert sum(
                to_decimal_fraction(p) * to_decimal_fraction(q) for p, q in zip(x, a, strict=True)
            ) > to_decimal_fraction(b)
            for first, second, third, fourth in permutations([*(x * a), -b]):
                assert min(first + second + third + fourth, (first + second) + (third + fourth)) > 0
    assert 100 < accepted_count < 500


def test_common_points_are_exact_for_the_shortest_decimals():
    assert find_weights([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6]], [1, 1, -1]).tolist() == [0.5, 0.5, 1]
    assert find_weights([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6000000000000001]], [1, 1, -1]) is None


@pytest.mark.parametrize("distance", [1e-3, 1e-12, 1e-15])
def test_a_point_just_inside_or_outside_a_triangle(distance):
    triangle = [[0, 0], [2, 2], [2, 0]]
    assert find_weights([*triangle, [1, 1 - distance]], [1, 1, 1, -1]) is not None
    assert find_weights([*triangle, [1, 1 + distance]], [1, 1, 1, -1]) is None


def test_rows_of_one_class_prove_nothing():
    assert find_weights([[1], [1]], [1, 1]) is None


@pytest.mark.parametrize(
    ("points", "signs", "weights"),
    [
        ([[-1], [1]], [1, 1], [0.5, 0.5]),
        ([[5], [-1], [1]], [-1, 1, 1], [0, 0.5, 0.5]),
        ([[-1], [1], [5]], [-1, -1, 1], [0.5, 0.5, 0]),
        ([[1e-300], [2e-300], [1e300]], [-1, 1, 1], [1, 1, 0]),
    ],
)
def test_hulls_meet_within_rounding_only_with_a_weight_of_1_in_each_class(points, signs, weights):
    points = DensePoints(np.array(points, dtype=float))
    assert not hulls_meet_within_rounding(points, np.array(signs, dtype=float), np.array(weights, dtype=float))


def test_an_enclosure_never_accepts_a_nonpositive_solution():
    random = np.random.default_rng(0)
    accepted_count = 0
    for _ in range(300):
        A = random.integers(-99, 99, (4, 4)).astype(float)
        x = [Fraction(int(random.integers(-1, 9)), 10 ** int(random.integers(18))), 1, 2, 3]
        b = np.array([float(sum(int(p) * q for p, q in zip(row, x, strict=True))) for row in A])
        if find_positive_solution(A, 0 * A, b, 2.0**-53 * np.abs(b)) is not None:
            accepted_count += 1
            assert x[0] > 0
    assert 100 < accepted_count < 250
