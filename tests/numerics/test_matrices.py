"""The dense, sparse and batched matrix operations, against plain NumPy expressions."""

import numpy as np
import pytest
from scipy import sparse

from linsep.numerics import matrices
from linsep.runtime.parallel import VALUES_PER_BLOCK

CONTAINERS = [np.asarray, sparse.csc_array, sparse.csr_array]


def generate_matrix(random):
    """Return a (30, 50) matrix with empty, sparse and dense columns."""
    return random.standard_normal((30, 50)) * (random.random((30, 50)) < random.choice([0, 0.05, 0.9], 50))


@pytest.mark.parametrize("container", CONTAINERS)
def test_operations_match_numpy(container):
    random = np.random.default_rng(0)
    array = generate_matrix(random)
    G = container(array)
    u = random.random(50)
    for actual, expected in [
        (matrices.to_dense(G), array),
        (matrices.compute_column_max_abs(G), np.abs(array).max(axis=0)),
        (matrices.to_dense(matrices.scale_columns(G, u)), array @ np.diag(u)),
        (matrices.compute_gram(G), array @ array.T),
        (matrices.compute_weighted_gram(G, u), array @ np.diag(u) @ array.T),
    ]:
        np.testing.assert_allclose(actual, expected, atol=1e-12, strict=True)


@pytest.mark.parametrize("container", CONTAINERS)
def test_stacked_columns_are_sparse_if_any_block_is(container):
    array = generate_matrix(np.random.default_rng(0))
    stacked = matrices.stack_columns(array[:, :20], container(array[:, 20:]))
    assert sparse.issparse(stacked) == (container is not np.asarray)
    np.testing.assert_array_equal(matrices.to_dense(stacked), array)


def test_batched_operations_match_einsum():
    random = np.random.default_rng(0)
    G = random.standard_normal((3, 4, 9))
    u = random.random((3, 9))
    np.testing.assert_allclose(matrices.compute_weighted_gram(G, u), np.einsum("bim,bm,bjm->bij", G, u, G))


@pytest.mark.parametrize(("precision", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_weighted_gram_sums_all_parallel_blocks_into_float64(precision, tolerance):
    random = np.random.default_rng(0)
    G = random.random((8, VALUES_PER_BLOCK // 4 + 1))
    weights = random.random(G.shape[1])
    gram = matrices.compute_weighted_gram(G, weights, precision)
    np.testing.assert_allclose(gram, (G * weights) @ G.T, rtol=tolerance, strict=True)
