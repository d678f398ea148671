"""Evidence maximization, against a direct maximization of the Laplace approximation with SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from linsep.solver import EvidenceMaximizer, Loss, RidgeGroups
from linsep.solver.logistic import evidence
from tests.numerics.problems import make_context, make_problem


def generate_data(coefficients, row_count):
    random = np.random.default_rng(0)
    points = random.standard_normal((row_count, len(coefficients)))
    return points, np.sign(points @ coefficients + random.logistic(size=row_count))


def fit_groups(points, signs, feature_groups, group_families):
    groups = RidgeGroups(np.array(feature_groups), np.array(group_families))
    problem = make_problem(points, signs, Loss.LOGISTIC)
    return EvidenceMaximizer(problem, groups, len(points), make_context()).solve().hyperplane.a


def compute_negative_log_evidence(points, signs, variance):
    """Return the Laplace approximation, up to a constant, and the posterior mode. The intercept has a flat prior."""
    G = np.column_stack([points, np.ones(len(points))]) * signs[:, None]
    precisions = np.append(np.full(points.shape[1], 1 / variance), 0)

    def compute_objective(w):
        return np.logaddexp(0, -G @ w).sum() + precisions @ w**2 / 2, precisions * w - expit(-G @ w) @ G

    mode = minimize(compute_objective, np.zeros(G.shape[1]), jac=True, method="L-BFGS-B")
    probabilities = expit(G @ mode.x)
    hessian = (G.T * probabilities * (1 - probabilities)) @ G + np.diag(precisions)
    return mode.fun + (np.linalg.slogdet(hessian)[1] + points.shape[1] * np.log(variance)) / 2, mode.x[:-1]


@pytest.mark.parametrize("coefficient", [0.15, 0.6])
def test_fixed_point_of_one_group_is_near_the_laplace_evidence_optimum(coefficient, monkeypatch):
    # The default tolerance stops before the fixed point, with coefficients up to a fifth smaller on this data.
    monkeypatch.setattr(evidence, "UPDATE_TOLERANCE", 1e-4)
    points, signs = generate_data(np.full(20, coefficient), 400)
    optimum = minimize_scalar(
        lambda log_variance: compute_negative_log_evidence(points, signs, np.exp(log_variance))[0],
        bounds=(-8, 4),
        options={"xatol": 0.01},
    )
    _, expected = compute_negative_log_evidence(points, signs, np.exp(optimum.x))
    actual = fit_groups(points, signs, [0] * 20, [0])
    # MacKay's update ignores how the Hessian depends on the variance.
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


def test_irrelevant_group_is_shrunk_more_than_under_a_shared_variance():
    points, signs = generate_data(np.repeat([1.0, 0.0], [5, 25]), 300)
    shared = fit_groups(points, signs, [0] * 30, [0])
    separate = fit_groups(points, signs, [0] * 5 + [1] * 25, [0, 1])
    assert np.linalg.norm(separate[5:]) < np.linalg.norm(shared[5:]) / 2
    assert np.linalg.norm(separate[:5] - 1) < np.linalg.norm(shared[:5] - 1)
