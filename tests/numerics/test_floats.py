"""The vector helpers, against their definitions and the standard library."""

import math
import statistics

import numpy as np
import pytest

from linsep.numerics import floats
from linsep.numerics.arrays import to_indices


def test_power_of_two_is_the_smallest_one_strictly_above_the_magnitude():
    random = np.random.default_rng(0)
    values = np.append(random.standard_normal(200) * 10.0 ** random.integers(-300, 300, 200), [1, 0.5, -4])
    for value, power in zip(values, floats.round_up_to_power_of_two(values), strict=True):
        assert power == 2.0 ** round(math.log2(power))
        assert power / 2 <= abs(value) < power


@pytest.mark.parametrize(("value", "expected"), [(0.0, 1), (3.0, 4), (5e-324, 2.0**-1022), (1.7e308, 2.0**1022)])
def test_power_of_two_of_a_scalar_has_a_finite_nonzero_reciprocal(value, expected):
    assert floats.round_up_to_power_of_two(value) == expected


@pytest.mark.parametrize("size", [1, 2, 7, 10])
def test_median_is_the_upper_median(size):
    values = np.random.default_rng(size).standard_normal(size)
    assert floats.compute_median(values) == statistics.median_high(values)


@pytest.mark.parametrize("size", [0, 10, 4096, 4097])
def test_cached_and_uncached_uniform_samples_come_from_one_stream(size):
    np.testing.assert_array_equal(floats.draw_uniform(size), np.random.default_rng(0).random(size))


def test_cached_uniform_sample_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        floats.draw_uniform(3)[0] = 0


def test_sampled_row_indices_cover_exactly_the_valid_range():
    assert set(floats.sample_row_indices(7, 500).tolist()) == set(range(7))


@pytest.mark.parametrize("lists", [[[], []], [[3, 1, 3], []], [[5, 0], [2, 5, 9], [0]]])
def test_merged_indices_are_the_sorted_union(lists):
    merged = floats.merge_indices(*(np.array(indices, np.intp) for indices in lists))
    assert merged.tolist() == sorted(set().union(*lists))


@pytest.mark.parametrize("count", [0, 1, 9, 10, 11])
def test_find_smallest_matches_a_full_sort(count):
    values = np.random.default_rng(0).standard_normal(10)
    assert sorted(values[floats.find_smallest(values, count)]) == sorted(values)[:count]


@pytest.mark.parametrize("indices", [range(0), range(9, 2, -3), [], [4, 1]])
def test_to_indices_preserves_the_items_and_has_an_index_dtype(indices):
    array = to_indices(indices)
    assert array.tolist() == list(indices)
    assert array.dtype == np.intp
