"""No certificate proves a bound above the true minimum number of errors."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from linsep.points import DensePoints
from linsep.proof import ErrorBounds, InvalidBound
from tests import brute_force

LINE = [[0], [1], [2], [3], [4]]
ALTERNATING = [1, -1, 1, -1, 1]


def make_checker(points, signs, weights=None, directions=None):
    points = DensePoints(np.array(points, dtype=float))
    weights = np.ones(len(points)) if weights is None else np.array(weights, dtype=float)
    directions = np.zeros(points.feature_count) if directions is None else np.array(directions, dtype=float)
    return ErrorBounds(points, np.array(signs, dtype=float), weights, directions)


def test_the_bound_is_the_dual_objective_rounded_up_to_the_gcd_of_the_weights():
    checker = make_checker(LINE, ALTERNATING)
    assert checker.compute_proved_bound([[([0, 1, 2], 0.5), ([2, 3, 4], 0.5), ([0, 3, 4], 0.5)]]) == 2
    assert checker.compute_proved_bound([[([0, 1, 2], 1.0), ([2, 3, 4], 1.0)]]) == 1
    assert checker.compute_proved_bound([[([0, 1, 2], 100.0)]]) == 0
    assert make_checker(LINE, ALTERNATING, [0.3, 0.6, 0.9, 0.3, 0.3]).compute_proved_bound(
        [[([0, 1, 2], 0.1)]]
    ) == Fraction(3, 10)


def test_the_lighter_label_of_duplicate_rows_is_counted_once():
    checker = make_checker([[0], [1], [1], [2]], [1, 1, -1, 1], [5, 2, 3, 5])
    assert checker.compute_proved_bound([[]]) == 2
    assert checker.compute_proved_bound([[([0, 2, 3], 1.0)]]) == 3
    assert checker.compute_proved_bound([[([0, 2, 3], 3.0), ([1, 2], 2.0)]]) == 2


def test_a_row_fixed_as_misclassified_adds_its_weight_and_flips_its_label():
    checker = make_checker(LINE, ALTERNATING)
    assert checker.compute_proved_bound([2, [([0, 1, 2], 1.0), ([2, 3, 4], 1.0)], [([0, 2, 4], 1.0)]]) == 2
    with pytest.raises(InvalidBound, match="witness"):
        checker.compute_proved_bound([2, [], [([0, 1, 2], 1.0)]])


@pytest.mark.parametrize(
    "tree",
    [[], [2, []], [[], []], [2, 2, [], [], []], [5, [], []], [-1, [], []], [[([0, 1, 2], -1.0)]]]
    + [[[(witness, 1.0)]] for witness in ([], [0, 1], [1, 1], [0, 2, 3], [0, 1, -1], [0, 1, 5], [0, 1, 6])],
)
def test_a_malformed_tree_proves_nothing(tree):
    with pytest.raises(InvalidBound):
        make_checker(LINE, ALTERNATING).compute_proved_bound(tree)


def test_a_witness_may_use_only_a_requested_sign_constraint():
    assert make_checker(LINE, ALTERNATING, directions=[1]).is_infeasible([0, 1, 5], ())
    assert not make_checker(LINE, ALTERNATING, directions=[-1]).is_infeasible([0, 1, 5], ())


def test_a_negative_index_does_not_hit_the_cache_entry_of_a_misclassified_row():
    checker = make_checker(LINE, ALTERNATING)
    assert checker.is_infeasible([0, 2, 4], {2})
    assert not checker.is_infeasible([0, -3, 4], ())


def test_values_are_read_as_their_shortest_decimals():
    assert make_checker([[0.1, 0.3], [0.2, 0.6], [0.3, 0.9]], [1, -1, 1]).is_infeasible([0, 1, 2], ())
    assert not make_checker([[0.1, 0.3], [0.2, 0.6000000000000001], [0.3, 0.9]], [1, -1, 1]).is_infeasible(
        [0, 1, 2], ()
    )


def test_a_large_witness_is_valid_only_if_its_negative_row_is_in_the_hull():
    vertices = np.random.default_rng(0).standard_normal((31, 30))
    for weights, expected in (([1] * 31, True), ([-0.001] + [1] * 30, False)):
        points = np.vstack([vertices, np.average(vertices, axis=0, weights=weights)])
        assert make_checker(points, [1] * 31 + [-1]).is_infeasible(range(32), ()) is expected


@pytest.mark.parametrize("seed", range(18))
def test_no_multipliers_prove_more_than_the_brute_force_minimum(seed):
    points, signs, weights = brute_force.make_small_input(seed)
    checker = make_checker(points, signs, weights)
    random = np.random.default_rng(seed)
    subsets = [rows for size in range(2, points.shape[1] + 3) for rows in combinations(range(len(signs)), size)]
    row = int(random.integers(len(signs)))
    witnesses = [
        [rows for rows in subsets if checker.is_infeasible(rows, misclassified)] for misclassified in ((), (row,))
    ]
    min_errors = brute_force.find_fewest_errors(points, signs, weights)
    for size in np.geomspace(1e-3, 3, 8) * np.median(weights):
        leaves = [
            [(rows, size * random.random()) for rows in candidates if random.random() < 8 / len(candidates)]
            for candidates in witnesses
        ]
        assert checker.compute_proved_bound([row, *leaves]) <= min_errors
