import numpy as np
import pytest

from linsep.points import DensePoints, SparsePoints, choice
from linsep.request.limits import Limits
from tests.tables.files import read_dataset


def generate_csv(rows, values):
    random = np.random.default_rng(0)
    towns, ages = random.integers(values, size=rows), random.choice(["", "0", "31", "47.5"], rows)
    lines = (f"{row % 7},town {towns[row]},{ages[row]},{row % 2}" for row in range(rows))
    return "\n".join(["day,town,age,label", *lines])


def test_a_sparse_encoding_equals_the_dense_one_in_training_and_in_a_fold(monkeypatch):
    def encode_splits():
        data = read_dataset(generate_csv(2000, 1000), "categorical=town")
        return [part.points for part in (data, *data.split_fold(np.arange(2000) < 1000))]

    actual = encode_splits()
    monkeypatch.setattr(choice, "SMALL_CELLS", 10**9)
    random = np.random.default_rng(0)
    for points, expected in zip(actual, encode_splits(), strict=True):
        assert (isinstance(points, SparsePoints), isinstance(expected, DensePoints)) == (True, True)
        a, u = random.random((points.feature_count, 2)), random.random(len(points))
        rows, columns = np.arange(0, len(points), 3), np.array([5, 0])
        assert points @ a == pytest.approx(expected @ a)
        assert u @ points == pytest.approx(u @ expected)
        for transform in (lambda p: p.to_absolute(), lambda p: p.take_rows(rows).take_columns(columns)):  # noqa: B023
            assert np.allclose(transform(points).to_array(), transform(expected).to_array(), rtol=1e-12, atol=0)


def test_neither_the_categories_nor_the_means_for_unknown_ones_are_densified():
    data = read_dataset(generate_csv(20_000, 15_000), "categorical=town", limits=Limits(max_cells=100_000))
    _, held_out = data.split_fold(np.arange(20_000) < 10_000)
    town = np.array([feature.startswith("town=") for feature in held_out.features], float)
    assert held_out.points @ town == pytest.approx(1)
    assert held_out.points.stored_count < 60_000
