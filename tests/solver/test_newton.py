"""The Hessian, the linear solve and the line search of Newton's method, against plain NumPy."""

import numpy as np
import pytest
from scipy import sparse

from linsep.solver import newton
from linsep.solver.newton import TruncatedHessian, compute_hessian, search_step_length, solve_newton_system

DIMENSION = newton.LARGE_DIMENSION


def compute_step_error(G, curvatures, right_hand_side, allow_single_precision):
    """Return the relative error of TruncatedHessian's step, in the norm of the exact Hessian."""
    hessian = TruncatedHessian(G)
    hessian.update(curvatures, np.zeros(len(G)), allow_single_precision)
    step, score_changes = hessian.solve(right_hand_side)
    np.testing.assert_allclose(score_changes, step @ G)
    exact_hessian = (G * curvatures) @ G.T
    expected = np.linalg.solve(exact_hessian, right_hand_side)
    error = step - expected
    return np.sqrt(error @ exact_hessian @ error / (expected @ right_hand_side))


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_hessian_matches_its_definition(container):
    random = np.random.default_rng(0)
    G = random.standard_normal((4, 20))
    curvatures = random.random(20)
    damping = random.random(4)
    expected = G @ np.diag(curvatures) @ G.T + np.diag(damping)
    np.testing.assert_allclose(compute_hessian(container(G), curvatures, damping), expected, rtol=1e-10)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_hessian_of_duplicate_features_is_positive_definite(precision):
    G = np.tile(np.random.default_rng(0).standard_normal(20), (3, 1)).astype(precision)
    assert np.linalg.eigvalsh(compute_hessian(G, np.ones(20), np.zeros(3)))[0] > 1e-11


@pytest.mark.parametrize(
    "matrix",
    [[[2, 1], [1, 2]], [[1, 2], [2, 1]], [[[2, 1], [1, 2]], [[3, 0], [0, 1]]]],
    ids=["cholesky", "indefinite-needs-lu", "batch"],
)
def test_newton_step_solves_the_system(matrix):
    hessian = np.array(matrix, dtype=float)
    right_hand_side = np.broadcast_to([1.0, 5.0], hessian.shape[:-1])
    np.testing.assert_allclose(np.matvec(hessian, solve_newton_system(hessian, right_hand_side)), right_hand_side)


@pytest.mark.parametrize(
    ("max_lengths", "expected"),
    [([2, 0.5, 0.1], [1, 0.4, 0.064]), ([2, 0], [1, 0.4**newton.MAX_BACKTRACKING_STEPS])],
)
def test_line_search_backtracks_each_objective_and_evaluates_the_result_last(max_lengths, expected):
    trials = []

    def compute_increase(length):
        trials.append(length)
        return length * (length - max_lengths)

    lengths = search_step_length(compute_increase, np.ones(len(expected)))
    np.testing.assert_allclose(lengths, expected)
    np.testing.assert_array_equal(trials[-1], lengths)


def test_negligible_rows_are_omitted_with_a_small_error():
    random = np.random.default_rng(0)
    G = random.standard_normal((DIMENSION, 4 * DIMENSION))
    curvatures = np.repeat([1, 1e-4], 2 * DIMENSION)
    assert 1e-6 < compute_step_error(G, curvatures, random.standard_normal(DIMENSION), False) < 1e-2


def test_direction_that_only_omitted_rows_span_needs_a_refactorization(monkeypatch):
    random = np.random.default_rng(0)
    G = random.standard_normal((DIMENSION, 4 * DIMENSION))
    G[0, : 2 * DIMENSION] *= 1e-3
    arguments = (G, np.repeat([1, 1e-3], 2 * DIMENSION), np.ones(DIMENSION), False)
    assert compute_step_error(*arguments) < 1e-9
    monkeypatch.setattr(newton, "CURVATURE_TOLERANCE", np.inf)
    assert compute_step_error(*arguments) > 1


def test_nearly_collinear_features_need_double_precision(monkeypatch):
    random = np.random.default_rng(0)
    G = random.standard_normal((DIMENSION, 2 * DIMENSION))
    G[0] = G[1] + 1e-4 * G[0]
    arguments = (G, np.ones(2 * DIMENSION), np.eye(DIMENSION)[0], True)
    assert compute_step_error(*arguments) < 1e-4
    monkeypatch.setattr(newton, "CURVATURE_TOLERANCE", np.inf)
    assert compute_step_error(*arguments) > 0.5


def test_slightly_indefinite_hessian_needs_a_larger_ridge(monkeypatch):
    """The negative damping has the effect of a rounding error in a singular Hessian."""
    hessian = TruncatedHessian(np.ones((2, 4)))
    arguments = (np.ones(4), np.full(2, -1e-9), False)
    hessian.update(*arguments)
    np.testing.assert_allclose(hessian.solve(np.full(2, 8.0))[1], 2, rtol=1e-6)
    monkeypatch.setattr(newton, "MAX_FACTORIZATION_ATTEMPTS", 1)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        hessian.update(*arguments)


@pytest.mark.parametrize(("outlier_factor", "summed_rows_per_dimension"), [(1, 4), (5, 10)])
def test_only_homogeneous_rows_are_replaced_by_their_mean(outlier_factor, summed_rows_per_dimension, monkeypatch):
    random = np.random.default_rng(0)
    G = random.standard_normal((DIMENSION, 10 * DIMENSION))
    G[:, 0] *= outlier_factor
    curvatures = random.uniform(0.1, 1, 10 * DIMENSION)
    hessian = TruncatedHessian(G)
    hessian.update(np.ones(10 * DIMENSION), np.zeros(DIMENSION), False)
    row_counts = []
    compute_gram = newton.compute_weighted_gram
    monkeypatch.setattr(
        newton, "compute_weighted_gram", lambda G, *others: row_counts.append(G.shape[1]) or compute_gram(G, *others)
    )
    hessian.update(curvatures, np.zeros(DIMENSION), False)
    step, _ = hessian.solve(np.ones(DIMENSION))
    assert row_counts == [summed_rows_per_dimension * DIMENSION]
    expected = np.linalg.solve((G * curvatures) @ G.T, np.ones(DIMENSION))
    assert np.linalg.norm(step - expected) < 0.15 * np.linalg.norm(expected)
