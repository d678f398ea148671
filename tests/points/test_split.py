"""`SplitPoints` and `Blocks` against NumPy."""

import numpy as np
import pytest
from scipy import sparse

from linsep.points import DensePoints, SparsePoints, SplitPoints, blocks, split_points


def generate_table(row_count=3000, order="C"):
    """Columns 0, 7 and 20 are numeric, column 9 is 0, and the others are rarely nonzero. Some rows are duplicates."""
    random = np.random.default_rng(0)
    array = random.standard_normal((row_count, 90)) * (random.random((row_count, 90)) < 0.03)
    array[:, [0, 7, 20]] = random.standard_normal((row_count, 3)) + 5
    array[:, 9] = 0
    array[1::2] = array[: row_count // 2]
    return np.asarray(array, order=order)


def join_blocks(table_blocks):
    array = table_blocks.sparse.toarray()
    array[:, table_blocks.dense_columns] += table_blocks.dense
    return array


@pytest.mark.parametrize(
    "create_points", [DensePoints, SparsePoints, lambda array: DensePoints(np.asfortranarray(array))]
)
def test_numeric_columns_go_to_the_dense_block_and_rare_ones_to_the_sparse_block(create_points):
    array = generate_table()
    table_blocks = create_points(array).blocks
    assert table_blocks.dense_columns.tolist() == [0, 7, 20]
    np.testing.assert_array_equal(join_blocks(table_blocks), array)
    densified = table_blocks.densify_columns(np.arange(90) < 3)
    assert sorted(densified.dense_columns) == [0, 1, 2, 7, 20]
    np.testing.assert_array_equal(join_blocks(densified), array)


def test_the_sparse_block_grows_if_the_sample_underestimates_it(monkeypatch):
    monkeypatch.setattr(blocks, "CAPACITY_FACTOR", 0)
    array = generate_table()
    np.testing.assert_array_equal(join_blocks(DensePoints(array).blocks), array)


def test_a_table_with_one_kind_of_column_has_one_block():
    dense = DensePoints(np.random.default_rng(0).standard_normal((3000, 40)))
    assert split_points(dense) is dense
    assert isinstance(split_points(DensePoints(generate_table()[:, 21:])), SparsePoints)


@pytest.mark.parametrize("selection_size", [5, 2000])
def test_split_points_agree_with_numpy(selection_size):
    random = np.random.default_rng(1)
    array = generate_table()
    points = split_points(DensePoints(array))
    assert isinstance(points, SplitPoints)
    assert points.stored_count == np.count_nonzero(array)
    a = random.random((90, 2))
    u = random.random((3, len(array)))
    weights = u[0] / u[0].sum()
    scale = random.uniform(1, 2, 90)
    center = array[4]
    rows = random.integers(len(array), size=selection_size)
    replaced = array.copy()
    replaced[:, [7, 3]] = u[:2].T
    for actual, expected in [
        (points @ a, array @ a),
        (points @ scale, array @ scale),
        (u @ points, u @ array),
        (weights @ points, weights @ array),
        (points.take_rows(rows).to_array(), array[rows]),
        (points.slice_rows(slice(3, selection_size)).to_array(), array[3:selection_size]),
        *((points.take_columns(np.array(kept)).to_array(), array[:, kept]) for kept in ([20, 0], [5, 2], [5, 7, 7, 2])),
        (points.drop_empty_columns()[1].to_array(), np.delete(array, 9, axis=1)),
        (points.to_sparse().toarray(), array),
        (points.rescale_columns(scale, center).to_absolute().to_array(), np.abs(array - center) / scale),
        (points.replace_columns(np.array([7, 3]), u[:2].T).to_array(), replaced),
        (points.append_columns(u.T).to_array(), np.hstack([array, u.T])),
        (points.to_signed_with_origin(-np.ones(len(array))).to_array(), np.vstack([-array, np.zeros(90)])),
        (points.compute_center(4), np.where(np.isin(np.arange(90), [0, 7, 20]), center, 0)),
        (points.compute_ranges(), (array.min(axis=0), array.max(axis=0))),
        (points.compute_max_abs(), np.abs(array).max()),
        (points.compute_squared_norms(), (array**2).sum(axis=1)),
        (points.compute_squared_distances(center, scale), (((array - center) / scale) ** 2).sum(axis=1)),
        (points.standard_deviations, array.std(axis=0)),
        (points.compute_standard_deviations(weights), np.sqrt(weights @ (array - weights @ array) ** 2)),
        (points.first_occurrences, DensePoints(array).first_occurrences),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-12)
    assert isinstance(points.to_sparse(), sparse.csr_array)
