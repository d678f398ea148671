"""`GramEstimator` against the product of the dense standardized matrix."""

import numpy as np
import pytest

from linsep.points import DensePoints, SparsePoints, split_points
from linsep.solver.logistic.gram import GramEstimator


@pytest.mark.parametrize("create_points", [lambda array: split_points(DensePoints(array)), SparsePoints])
@pytest.mark.parametrize("subset", [None, np.arange(0, 1500, 7)])
def test_sparse_columns_are_centered_after_the_sum(create_points, subset):
    random = np.random.default_rng(0)
    array = np.column_stack([random.normal(1e4, 1, (3000, 3)), np.eye(80)[random.integers(80, size=3000)]])
    points = create_points(array)
    assert points.blocks.dense_columns.tolist() == [0, 1, 2]
    rows = np.arange(0, 3000, 2)
    weights = random.random(len(rows))
    centers = array.mean(axis=0)
    scales = array.std(axis=0)

    actual = GramEstimator(points, centers, scales, rows).estimate_gram(weights, subset)

    selected = slice(None) if subset is None else subset
    Z = np.column_stack([(array - centers) / scales, np.ones(3000)])[rows[selected]]
    expected = (Z.T * weights[selected]) @ Z
    np.testing.assert_allclose(np.triu(actual), np.triu(expected), atol=1e-5 * expected.max())
