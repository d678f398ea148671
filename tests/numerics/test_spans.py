"""Numerical rank and near-null directions, on matrices with a known singular value decomposition."""

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import subspace_angles

from linsep.numerics.spans import find_independent_columns, find_near_null_directions, is_well_conditioned


def generate_matrix(singular_values, vector_count=200):
    """Return G such that G / sqrt(vector_count) has `singular_values`, and its left singular vectors."""
    random = np.random.default_rng(0)
    dimension = len(singular_values)
    left_vectors = np.linalg.qr(random.standard_normal((dimension, dimension)))[0]
    right_vectors = np.linalg.qr(random.standard_normal((vector_count, dimension)))[0]
    return left_vectors * singular_values @ right_vectors.T * np.sqrt(vector_count), left_vectors


@pytest.mark.parametrize(("shape", "rank"), [((6, 10), 6), ((6, 10), 3), ((10, 6), 4), ((4, 4), 0), ((3, 0), 0)])
def test_independent_columns_span_the_column_space(shape, rank):
    random = np.random.default_rng(0)
    matrix = random.standard_normal((shape[0], rank)) @ random.standard_normal((rank, shape[1]))
    columns = find_independent_columns(matrix)
    assert len(columns) == rank
    assert np.linalg.matrix_rank(matrix[:, columns]) == rank


def test_independence_does_not_depend_on_a_column_s_norm():
    assert find_independent_columns(np.diag([1e-12, 1e12, 1.0])).tolist() == [1, 2, 0]


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("small_values", [[3e-6], [1e-7, 1e-12]])
def test_near_null_directions_are_the_smallest_singular_vectors(container, small_values):
    """The square of 1e-12 is far below the rounding error of the Gram matrix, so this needs the refinement."""
    G, left_vectors = generate_matrix([1, 0.5, 1e-3, 5e-5, *small_values])
    directions, singular_values = find_near_null_directions(container(G))
    np.testing.assert_allclose(singular_values, small_values, rtol=1e-3)
    assert subspace_angles(directions, left_vectors[:, 4:]).max() < 1e-3


def test_well_conditioned_matrix_has_no_near_null_directions():
    directions, singular_values = find_near_null_directions(generate_matrix([1, 0.5, 2e-5])[0])
    assert directions.shape == (3, 0)
    assert singular_values.shape == (0,)


@pytest.mark.parametrize(("min_singular_value", "expected"), [(1.1e-5, True), (0.9e-5, False), (0, False)])
def test_conditioning_threshold_is_on_the_smallest_singular_value(min_singular_value, expected):
    G, _ = generate_matrix([1, 0.1, min_singular_value])
    assert is_well_conditioned(G @ G.T / G.shape[1]) is expected
