import os
import threading

import numpy as np
import pytest

from linsep.points import DensePoints
from linsep.runtime import parallel
from linsep.runtime.parallel import VALUES_PER_BLOCK, map_blocks
from tests.inputs import generate_input
from tests.training.fits import fit


@pytest.mark.parametrize("count", [0, 1, 3, 1001])
@pytest.mark.parametrize("values", [0, 2 * VALUES_PER_BLOCK, 100 * VALUES_PER_BLOCK])
def test_the_blocks_cover_the_range_in_order(count, values):
    blocks = map_blocks(lambda rows: list(range(count))[rows], count, values)
    assert [row for block in blocks for row in block] == list(range(count))


def test_the_caller_does_not_wait_for_helpers_that_are_busy():
    release, helpers = threading.Event(), parallel._get_thread_pool(os.getpid())
    for _ in range(parallel.MAX_BLOCKS if helpers else 0):
        helpers.submit(release.wait)
    try:
        assert map_blocks(lambda _: threading.get_ident(), 8, 8 * VALUES_PER_BLOCK) == [threading.get_ident()] * 4
    finally:
        release.set()


def test_each_block_has_the_callers_error_state_and_its_error_is_raised():
    def raise_overflow_in_first_block(rows):
        return np.full(3, 1.0 if rows.start else 1e308) * 10

    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        map_blocks(raise_overflow_in_first_block, 8, 8 * VALUES_PER_BLOCK)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("rows", "features"), [(300_007, 5), (70_001, 31), (2100, 1100)])
def test_passes_in_blocks_agree_with_numpy(rows, features, order):
    random = np.random.default_rng(0)
    array = np.asarray(random.standard_normal((rows, features)) + 1000 * np.arange(features), order=order)
    array[-1] = array[0]
    points, a, u = DensePoints(array), random.random((features, 2)), random.random(rows)
    np.testing.assert_allclose(points @ a, array @ a, rtol=1e-12)
    np.testing.assert_allclose(u @ points, u @ array, rtol=1e-9)
    np.testing.assert_array_equal(points.compute_ranges(), (array.min(axis=0), array.max(axis=0)))
    np.testing.assert_allclose(points.standard_deviations, array.std(axis=0), rtol=1e-9)
    weighed = np.average((array - np.average(array, axis=0, weights=u)) ** 2, axis=0, weights=u)
    np.testing.assert_allclose(points.compute_standard_deviations(u / u.sum()), np.sqrt(weighed), rtol=1e-9)
    distances = (((array - array[7]) / a[:, 0]) ** 2).sum(axis=1)
    np.testing.assert_allclose(points.compute_squared_distances(array[7], a[:, 0]), distances, rtol=1e-12)
    assert np.flatnonzero(points.first_occurrences != np.arange(rows)).tolist() == [rows - 1]


def test_a_model_is_the_same_to_the_last_bit_on_one_core(monkeypatch):
    case = generate_input("mixed", 60_000, 24)
    helped = fit(case.points, case.labels)
    monkeypatch.setattr(parallel, "_get_thread_pool", lambda _process: None)
    alone = fit(case.points, case.labels)
    assert (helped.hyperplane, helped.objective, helped.effects) == (alone.hyperplane, alone.objective, alone.effects)
