"""The augmented Lagrangian method, against the optimality (KKT) conditions."""

from itertools import islice

import numpy as np
import pytest
from scipy import sparse

from linsep.points import SparsePoints
from linsep.solver.margin.augmented_lagrangian import Constraints, iter_augmented_lagrangian
from tests.numerics.problems import make_context


def solve_constraints(constraints):
    """Return the first converged iterate of the first 300, or None."""
    iterates = islice(iter_augmented_lagrangian(constraints, make_context()), 300)
    return next((iterate for iterate in iterates if iterate.has_converged), None)


@pytest.mark.parametrize("seed", range(3))
def test_mixed_senses_and_bound_rows_satisfy_the_kkt_conditions(seed):
    random = np.random.default_rng(seed)
    data_rows = sparse.random_array((400, 4000), density=0.005, rng=random)
    points = sparse.vstack([data_rows, sparse.eye_array(10, 4000)], format="csr")
    signs = np.resize([1.0, -1.0], 410)
    targets = random.uniform(0.5, 2, 410)
    senses = np.resize([1, 1, 0, -1, 1], 410)
    iterate = solve_constraints(Constraints(SparsePoints(points), signs, targets, senses, first_bound_row=400))

    a, b = iterate.hyperplane
    u = iterate.multipliers
    intercept_column = np.repeat([1, 0], [400, 10])
    margins = signs * (points @ a - b * intercept_column)
    np.testing.assert_allclose(iterate.margins, margins, atol=1e-9)
    assert (senses * (margins - targets) > -1e-8).all()
    assert (senses * u >= 0).all()
    is_active = (u != 0) | (senses == 0)
    np.testing.assert_allclose(margins[is_active], targets[is_active], atol=1e-8)
    np.testing.assert_allclose((u * signs) @ points, a, atol=1e-8)
    assert (u * signs) @ intercept_column == pytest.approx(0, abs=1e-7)


def test_feature_in_no_support_vector_gets_exactly_zero():
    points = SparsePoints(np.array([[1.0, 0], [-1, 0], [3, 1]]))
    iterate = solve_constraints(Constraints(points, np.array([1.0, -1, 1]), np.ones(3), np.ones(3), 3))
    assert iterate.hyperplane.a.tolist() == [pytest.approx(1), 0]


def test_infeasible_constraints_never_converge():
    points = SparsePoints(np.array([[1.0], [2], [3]]))
    assert solve_constraints(Constraints(points, np.array([1.0, -1, 1]), np.ones(3), np.ones(3), 3)) is None
