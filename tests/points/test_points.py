"""`Points` against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from linsep import proof
from linsep.points import DensePoints, PatchedPoints, SparsePoints, SplitPoints
from linsep.training.rows.ordering import rank_points
from linsep.verification import moments


@pytest.mark.parametrize("order", "CF")
def test_agrees_with_numpy(order):
    random = np.random.default_rng(0)
    array = np.asarray(random.standard_normal((30, 5)) * [1, 0, 1e3, 1, 1], order=order)
    points = DensePoints(array)
    a = random.random((5, 2))
    u = random.random((3, 30))
    scale = random.uniform(1, 2, 5)
    rows = np.array([7, 2, 2])
    columns = np.array([4, 0])
    for actual, expected in [
        (points @ a, array @ a),
        (u @ points, u @ array),
        (points.take_rows(rows).take_columns(columns).to_array(), array[np.ix_(rows, columns)]),
        (points.rescale_columns(scale, points.get_row(3)).to_absolute().to_array(), np.abs(array - array[3]) / scale),
        (points.replace_columns(columns, array[:, :2]).to_array(), array[:, [1, 1, 2, 3, 0]]),
        (points.compute_column_max_abs(), np.abs(array).max(axis=0)),
        (points.compute_max_abs(), np.abs(array).max()),
        (points.find_varying_columns(), [0, 2, 3, 4]),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-12)


def store_split(array):
    """The dense block has every third column, in descending order."""
    dense_columns = np.arange(array.shape[1])[::-3].copy()
    remainder = array.copy()
    remainder[:, dense_columns] = 0
    return SplitPoints(DensePoints(array[:, dense_columns]), dense_columns, SparsePoints(remainder))


@pytest.mark.parametrize("create_points", [DensePoints, SparsePoints, store_split])
@pytest.mark.parametrize("constant_count", [0, 20])
def test_duplicates_and_ranks_agree_with_numpy(create_points, constant_count):
    """With leading constant columns, the hash of the first few columns makes all rows collide."""
    random = np.random.default_rng(0)
    array = random.choice([-1e308, -1, -0.0, 0, 5e-324, 1e308], (3000, 30), p=[0.01, 0.02, 0.47, 0.47, 0.02, 0.01])
    array[:, :constant_count] = 1
    _, first_rows, ranks = np.unique(array + 0.0, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(create_points(array).first_occurrences, first_rows[ranks])
    np.testing.assert_array_equal(proof.find_first_occurrences(create_points(array)), first_rows[ranks])
    np.testing.assert_array_equal(rank_points(create_points(array)), ranks)
    assert create_points(array[first_rows]).first_occurrences is None


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e15, 1), (0, 1e300), (0, 1e-300)])
@pytest.mark.parametrize("points_class", [DensePoints, SparsePoints])
def test_standard_deviations_are_accurate_for_any_offset_and_scale(points_class, offset, unit):
    column = np.array([1.0, 2, 4, 9])
    points = points_class(np.column_stack([(column + offset) * unit, np.full(4, 0.1)]))
    np.testing.assert_allclose(points.column_scales, [column.std() * unit, 1], rtol=1e-12)
    np.testing.assert_allclose(moments.compute_standard_deviations(points, None), [column.std() * unit, 0], rtol=1e-12)


@pytest.mark.parametrize("create_points", [DensePoints, SparsePoints, store_split])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_statistics_agree_with_numpy(create_points, is_weighted):
    """The matrix is large enough to be summed in several blocks, and to count as sparse."""
    random = np.random.default_rng(0)
    array = random.normal(3, 1, (8000, 150)) * (random.random((8000, 150)) < 0.01)
    array[:, 1] = random.normal(-1e6, 1, 8000)
    weights = random.dirichlet(np.ones(8000)) if is_weighted else None
    means = np.average(array, 0, weights)
    deviations = np.sqrt(np.average((array - means) ** 2, 0, weights))
    points = create_points(array)
    expected = [means, deviations, array.min(axis=0), array.max(axis=0)]
    np.testing.assert_allclose(points.compute_statistics(weights), expected, rtol=1e-9)
    np.testing.assert_allclose(moments.compute_standard_deviations(points, weights), deviations, rtol=1e-9)


@pytest.mark.parametrize("order", "CF")
def test_chunked_passes_over_a_large_matrix_agree_with_numpy(order):
    """The matrix spans several parallel blocks, and its row count is no multiple of the packing size."""
    random = np.random.default_rng(0)
    array = np.asarray(random.standard_normal((60_001, 20)) + 100, order=order)
    points = DensePoints(array)
    weights = random.dirichlet(np.ones(len(array)))
    scale = random.uniform(1, 2, 20)
    for actual, expected in [
        (points @ scale, array @ scale),
        (weights @ points, weights @ array),
        (points.compute_ranges(), (array.min(axis=0), array.max(axis=0))),
        (points.standard_deviations, array.std(axis=0)),
        (points.compute_standard_deviations(weights), np.sqrt(weights @ (array - weights @ array) ** 2)),
        (points.compute_squared_distances(array[5], scale), (((array - array[5]) / scale) ** 2).sum(axis=1)),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-10)


def test_patched_points_agree_with_their_dense_sum():
    random = np.random.default_rng(0)
    base, indicators, patches = (
        sparse.random_array(shape, density=0.3, format="csr", rng=random) for shape in [(12, 8), (12, 2), (2, 8)]
    )
    points = PatchedPoints(base, (indicators, patches))
    array = base.toarray() + indicators.toarray() @ patches.toarray()
    a = random.random(8)
    u = random.random(12)
    rows = np.array([7, 2, 2])
    columns = np.array([4, 0])
    for actual, expected in [
        (points @ a, array @ a),
        (u @ points, u @ array),
        (points.take_rows(rows).take_columns(columns).to_array(), array[np.ix_(rows, columns)]),
        (points.rescale_columns(a) @ a, array.sum(axis=1)),
        (points.standard_deviations, array.std(axis=0)),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-12)
