"""The gathered `SplitMatrix`, its products and its Gram matrix, against NumPy."""

import numpy as np
import pytest

from linsep.kernels.blas import factorize_cholesky, solve_cholesky
from linsep.kernels.split_matrix import SplitMatrix, compute_gram
from linsep.points import DensePoints, SparsePoints
from linsep.solver.scaling.scaled_points import ScaledPoints
from linsep.solver.scaling.scaler import RobustScaler


def gather_table(points_class, dense_count, sparse_count, row_count):
    """Return a `SplitMatrix` with two axis rows and a last row, and the same matrix as an array."""
    random = np.random.default_rng(0)
    column_count = dense_count + sparse_count
    densities = random.permutation(np.repeat([1, 0.02], [dense_count, sparse_count]))
    array = random.standard_normal((2000, column_count)) * (random.random((2000, column_count)) < densities)
    # These rows are long enough to be densified for BLAS.
    array[::25] = 1
    center = np.where(densities == 1, 0.5, 0.0)
    # This column has to leave the sparse block.
    center[densities.argmin()] = 2
    scale = random.uniform(1, 2, column_count)
    rows = random.integers(len(array), size=row_count)
    signs = random.choice([-1.0, 1.0], row_count)
    axes = np.array([column_count - 1, 0])
    last_row = random.standard_normal(column_count + 1)
    G = ScaledPoints(points_class(array), RobustScaler(center, scale)).gather_rows(rows, signs, axes, 8.0, last_row)
    signed_rows = np.column_stack([(array[rows] - center) / scale, np.ones(row_count)]) * signs[:, None]
    return G, np.vstack([signed_rows, 8 * np.eye(column_count + 1)[axes], last_row]).T


@pytest.mark.parametrize("row_count", [0, 1, 1500])
@pytest.mark.parametrize(("dense_count", "sparse_count"), [(1, 0), (9, 0), (5, 150), (0, 150)])
@pytest.mark.parametrize("points_class", [DensePoints, SparsePoints])
def test_products_agree_with_numpy(points_class, dense_count, sparse_count, row_count):
    G, expected = gather_table(points_class, dense_count, sparse_count, row_count)
    assert len(G.dense) <= dense_count + 2
    random = np.random.default_rng(1)
    w = random.standard_normal(G.shape[0])
    u = random.random(G.shape[1])
    np.testing.assert_allclose(G.to_array(), expected, atol=1e-14)
    np.testing.assert_allclose(w @ G, w @ expected, atol=1e-11)
    np.testing.assert_allclose(G @ u, expected @ u, atol=1e-11)
    expected_gram = np.triu((expected * u) @ expected.T)
    for single_precision, tolerance in [(False, 1e-13), (True, 1e-6)]:
        gram = np.full(expected_gram.shape, np.nan)
        compute_gram(G, u, single_precision, gram)
        np.testing.assert_allclose(gram, expected_gram, rtol=0, atol=tolerance * expected_gram.max())


def test_single_precision_accepts_weights_beyond_its_range():
    array = np.random.default_rng(0).standard_normal((3, 10))
    gram = np.empty((3, 3))
    for weight in (1e-200, 1e200, 0):
        compute_gram(SplitMatrix.from_array(array), np.full(10, float(weight)), True, gram)
        np.testing.assert_allclose(gram, weight * np.triu(array @ array.T), rtol=1e-4)


def test_the_cholesky_factor_solves_the_system_or_reports_an_indefinite_matrix():
    array = np.random.default_rng(0).standard_normal((7, 20))
    factor = np.triu(array @ array.T)
    vector = np.arange(7.0)
    assert factorize_cholesky(factor)
    solve_cholesky(factor, vector)
    np.testing.assert_allclose(array @ array.T @ vector, np.arange(7), atol=1e-12)
    assert not factorize_cholesky(np.array([[1.0, 2], [0, 1]]))
