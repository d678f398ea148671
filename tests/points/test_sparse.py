"""`SparsePoints` against `DensePoints`, and the choice between them."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from linsep.points import DensePoints, Points, SparsePoints, make_points
from linsep.training.rows.ordering import rank_points


def generate_irregular_array(random):
    """Return an array with zero, dense and constant columns, offsets, extreme scales, and zero or duplicate rows."""
    row_count = random.integers(1, 40)
    feature_count = random.integers(1, 9)
    array = random.standard_normal((row_count, feature_count)) + random.choice([0, 0, 1e9], feature_count)
    array = np.where(random.random(feature_count) < 0.2, 3.0, array) * random.choice(
        [1, 1, 1e200, 1e-200], feature_count
    )
    array *= random.random((row_count, feature_count)) < random.choice([0, 0.1, 0.6, 1], feature_count)
    return array[random.integers(row_count, size=row_count)] if random.random() < 0.5 else array


def make_operations(random, row_count, feature_count):
    a = random.random((feature_count, 3))
    u = random.random((2, row_count))
    rows = random.integers(row_count, size=random.integers(5))
    columns = random.permutation(feature_count)[:3]
    scale = random.uniform(1, 2, feature_count)
    center = random.integers(2, size=feature_count) * 0.7
    signs = random.choice([-1.0, 1.0], row_count)
    values = random.integers(2, size=(row_count, len(columns))) * 1.5
    return {
        "__matmul__": lambda points: np.column_stack([points.to_absolute() @ a, points.to_absolute() @ a[:, 0]]),
        "__rmatmul__": lambda points: np.vstack([u @ points.to_absolute(), u[0] @ points.to_absolute()]),
        "take_rows": lambda points: points.take_rows(rows),
        "slice_rows": lambda points: points.slice_rows(slice(1, 5)),
        "take_columns": lambda points: points.take_columns(columns),
        "drop_empty_columns": lambda points: (
            points.drop_empty_columns()[1].to_absolute() @ a[points.drop_empty_columns()[0]]
        ),
        "compute_squared_norms": lambda points: points.compute_squared_norms(),
        "to_array": lambda points: points.to_array(),
        "to_sparse": lambda points: points.to_sparse().toarray(),
        "to_absolute": lambda points: points.to_absolute(),
        "rescale_columns": lambda points: points.rescale_columns(scale, center).rescale_columns(scale),
        "replace_columns": lambda points: points.replace_columns(columns, values),
        "append_columns": lambda points: points.append_columns(values),
        "to_signed_with_origin": lambda points: points.to_signed_with_origin(signs),
        "compute_ranges": lambda points: points.compute_ranges(),
        "compute_max_abs": lambda points: points.compute_max_abs(),
        "column_scales": lambda points: points.column_scales,
        "compute_standard_deviations": lambda points: points.compute_standard_deviations(u[0] / u[0].sum()),
        "get_stored_blocks": rank_points,
        "first_occurrences": lambda points: [] if points.first_occurrences is None else points.first_occurrences,
    }


@pytest.mark.parametrize("seed", range(60))
def test_agrees_with_dense(seed):
    random = np.random.default_rng(seed)
    array = generate_irregular_array(random)
    for name, operation in make_operations(random, *array.shape).items():
        actual = operation(SparsePoints(array))
        expected = operation(DensePoints(array))
        if isinstance(actual, Points):
            assert actual.stored_count == np.count_nonzero(expected.to_array()), name
            actual = actual.to_array()
            expected = expected.to_array()
        np.testing.assert_allclose(actual, expected, rtol=1e-10, err_msg=name)


def test_every_abstract_method_is_compared():
    abstract_methods = {name for name in Points.__abstractmethods__ if not name.startswith("_") or name.endswith("__")}
    assert abstract_methods - set(make_operations(np.random.default_rng(0), 3, 3)) == {"stored_count", "compute_center"}


@pytest.mark.parametrize("seed", range(10))
def test_centering_at_most_doubles_the_stored_count(seed):
    points = SparsePoints(generate_irregular_array(np.random.default_rng(seed)))
    center = points.compute_center()
    minima, maxima = points.compute_ranges()
    assert ((minima <= center) & (center <= maxima)).all()
    assert points.rescale_columns(np.ones(points.feature_count), center).stored_count <= 2 * points.stored_count


def test_product_of_few_nonzero_values_with_several_long_vectors():
    matrix = sparse.random_array((3, 500), density=0.01, rng=0)
    a = np.random.default_rng(0).random((4, 500)).T
    np.testing.assert_allclose(SparsePoints(matrix) @ a, matrix.toarray() @ a)


def test_duplicate_entries_are_summed_without_modifying_the_input():
    matrix = sparse.csr_array(([1.0, 0.0, 2.0, 4.0], [2, 1, 0, 2], [0, 4]), shape=(1, 3))
    points = SparsePoints(matrix)
    assert (points.to_array().tolist(), points.stored_count) == ([[2, 0, 5]], 2)
    assert matrix.indices.tolist() == [2, 1, 0, 2]


def test_a_huge_matrix_is_never_densified():
    random = np.random.default_rng(0)
    row_count = 50_000
    coordinates = (random.integers(row_count, size=row_count), random.integers(row_count, size=row_count))
    points = make_points(
        sparse.coo_array((random.choice([1.0, 1e30], row_count), coordinates), shape=(row_count, row_count))
    )
    tracemalloc.start()
    points.rescale_columns(points.column_scales, points.compute_center()).to_signed_with_origin(
        np.ones(row_count)
    ).find_varying_columns()
    assert points.first_occurrences is not None
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * row_count


@pytest.mark.parametrize(
    ("size", "density", "expected_class"),
    [(100, 0.01, DensePoints), (600, 0.5, DensePoints), (600, 0.01, SparsePoints)],
)
def test_small_or_high_density_matrices_are_dense(size, density, expected_class):
    assert isinstance(make_points(sparse.random_array((size, size), density=density, rng=0)), expected_class)
