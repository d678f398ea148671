"""The implicit operators of `scaling`, against explicit matrices."""

import numpy as np
import pytest
from scipy import sparse

from linsep.points import DensePoints, SparsePoints
from linsep.solver import RobustScaler
from linsep.solver.scaling.standard_form import REGULARIZER_ROW_NORM
from tests.inputs import generate_input
from tests.solver.problems import build_form, build_problem


def test_the_scaler_ignores_outliers_and_finds_sentinels():
    x = np.arange(91.0)
    points = DensePoints(np.column_stack([x, np.where(x == 90, 1e30, x), np.full(91, 7.0), x == 3]))
    scaler = RobustScaler.fit(points)
    assert scaler.center.tolist() == [45, 45, 7, 0]
    assert scaler.scale[0] == scaler.scale[1] == 16
    assert scaler.is_varying.tolist() == [True, True, False, True]
    columns, is_sentinel = scaler.find_sentinels(points)
    assert (columns.tolist(), np.flatnonzero(is_sentinel).tolist()) == ([1], [90])


def test_a_column_that_varies_in_one_row_of_many_is_not_constant():
    assert RobustScaler.fit(DensePoints(np.eye(5000, 20, k=-1234))).is_varying.all()


def test_the_scaler_does_not_overflow():
    scaler = RobustScaler.fit(DensePoints(np.array([[-1.7e308], [1.7e308], [1.7e308]])))
    assert np.isfinite([scaler.center, scaler.scale]).all()


@pytest.fixture(params=["dense", "large offset", "sparse", "penalized", "sparse penalized"])
def problem(request, monkeypatch):
    case = generate_input("mixed", 300, 7)
    values = case.points + (1e9 if request.param == "large offset" else 0)
    if "sparse" in request.param:
        monkeypatch.setattr(SparsePoints, "is_sparse", True)
        values = sparse.csr_array(values)
    return build_problem(values, case.labels).with_penalty(0.1 if "penalized" in request.param else 0)


def build_explicit_matrix(problem, form):
    """Return G with shape (dimension, rows)."""
    z = (problem.points.to_array() - form.scaler.center) / form.scaler.scale
    training_rows = problem.signs[:, None] * np.column_stack([z, np.ones(len(z))])
    regularizer_rows = REGULARIZER_ROW_NORM * np.eye(len(form) - len(z), form.dimension)
    return np.vstack([training_rows, regularizer_rows]).T


def to_array(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def test_products_agree_with_the_explicit_matrix(problem):
    form = build_form(problem)
    G = build_explicit_matrix(problem, form)
    random = np.random.default_rng(0)
    W = random.standard_normal((3, form.dimension))
    u = random.standard_normal(len(form))
    np.testing.assert_allclose(form.compute_margins(W), W @ G, atol=1e-9)
    np.testing.assert_allclose(form.combine_rows(u), G @ u, atol=1e-9)
    np.testing.assert_allclose(to_array(form.build_block(np.arange(len(form))).G), G, atol=1e-12)


def test_the_objective_equals_that_of_the_problem(problem):
    form = build_form(problem)
    w = np.random.default_rng(0).standard_normal(form.dimension)
    hyperplane = form.unscale_hyperplane(w)
    assert form.compute_objective(form.compute_slacks(w)) == pytest.approx(problem.compute_objective(hyperplane))
    np.testing.assert_allclose(form.scale_hyperplane(hyperplane), w, atol=1e-5)


def test_the_aggregate_row_replaces_all_rows_outside_the_block(problem):
    """The second block differs in two multipliers, so its aggregate is updated incrementally."""
    form = build_form(problem)
    G = build_explicit_matrix(problem, form)
    u = np.random.default_rng(0).uniform(form.lower, form.upper)
    for rows in (np.arange(10), np.arange(1, 11)):
        block = form.build_block(rows, u)
        block_u = np.append(u[rows], block.upper[-1])
        np.testing.assert_allclose(block.G @ block_u, G @ u, atol=1e-10)
        assert block.target @ block_u == pytest.approx(form.target @ u)


def test_is_separating_does_not_depend_on_earlier_calls():
    form = build_form(build_problem([[0], [1], [2], [3]], [0, 0, 1, 1]))
    slacks = [[0.5, 0.5, 2, 0.5], [0.5] * 4, [1, 0, 0, 0], [0, 0, 0, np.nan], [-3] * 4]
    assert [form.is_separating(np.array(each)) for each in slacks] == [False, True, False, False, True]
