"""The logistic loss against SciPy's L-BFGS-B."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

from linsep.points import DensePoints
from linsep.runtime.deadline import Deadline
from linsep.solver import Loss, Problem, Regularizer, SolveContext, Status, solve
from tests.training.fits import generate_irregular


def minimize_with_scipy(points, codes, costs, class_count, ridge, penalty, directions, intercept):
    """Return the optimal objective on standardized columns. Each coefficient is split as positive - negative."""
    deviations = np.where(points.std(axis=0) > 1e-9, points.std(axis=0), 1)
    z = (points - points.mean(axis=0) if intercept else points) / deviations
    hyperplane_count = class_count if class_count > 2 else 1
    one_hot_labels = np.eye(class_count)[codes]

    def compute_objective(x):
        positive, negative, b = np.split(x.reshape(hyperplane_count, -1), [z.shape[1], 2 * z.shape[1]], axis=1)
        scores = np.column_stack(
            [np.zeros((len(z), class_count - hyperplane_count)), z @ (positive - negative).T + b.T]
        )
        log_normalizers = logsumexp(scores, axis=1)
        residuals = (costs[:, None] * (np.exp(scores - log_normalizers[:, None]) - one_hot_labels))[
            :, -hyperplane_count:
        ]
        smooth_gradient = residuals.T @ z + 2 * ridge * (positive - negative)
        value = (
            costs @ (log_normalizers - (scores * one_hot_labels).sum(axis=1))
            + ridge * ((positive - negative) ** 2).sum()
        )
        gradient = np.column_stack([smooth_gradient + penalty, penalty - smooth_gradient, residuals.sum(axis=0)])
        return value + penalty * (positive + negative).sum(), gradient.ravel()

    split_bounds = [(0, 0 if direction == -side else None) for side in (1, -1) for direction in directions]
    bounds = [*split_bounds, (None, None) if intercept else (0, 0)] * hyperplane_count
    options = {"ftol": 1e-15, "gtol": 1e-10, "maxiter": 20_000, "maxfun": 50_000}
    return minimize(compute_objective, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).fun


@pytest.mark.parametrize("seed", range(48))
def test_ridges_penalties_signs_and_classes(seed):
    row_count, feature_count = [(40, 5), (400, 12), (20, 60), (150, 40)][seed % 4]
    points, codes = generate_irregular(seed, row_count, feature_count)
    random = np.random.default_rng(seed)
    class_count = 4 if seed % 3 == 0 else 2
    intercept = seed % 7 > 0
    if class_count > 2:
        codes = np.append(np.arange(4), (2 * codes + (points[:, 0] > np.median(points[:, 0])))[4:])
    if not intercept:
        points = points - points.mean(axis=0).round()
    ridge, penalty = [(0.01, 0), (0, 0.01), (1e-4, 0.003)][seed // 4 % 3]
    directions = random.integers(-1, 2, feature_count)
    if class_count > 2 or seed % 5 <= 1:
        directions[:] = 0
    dense = DensePoints(points)
    costs = random.dirichlet(np.full(row_count, 5))
    lower = np.where(directions > 0, 0, -np.inf)
    upper = np.where(directions < 0, 0, np.inf)
    regularizer = Regularizer(lower, upper, penalty * dense.column_scales, ridge**0.5 * dense.column_scales)
    problem = Problem(
        dense,
        np.where(codes > 0, 1.0, -1.0),
        costs,
        np.ones(row_count),
        regularizer,
        Loss.LOGISTIC,
        intercept=intercept,
    )
    if class_count > 2:
        problem = replace(problem, codes=codes, class_count=class_count)
    solution = solve(problem, SolveContext(Deadline()))
    assert solution.status is Status.OPTIMAL
    expected = minimize_with_scipy(points, codes, costs, class_count, ridge, penalty, directions, intercept)
    assert solution.objective == pytest.approx(expected, abs=1e-7)
    assert (directions * solution.hyperplane.a >= 0).all()
    if class_count == 2:
        assert problem.compute_objective(solution.hyperplane) == pytest.approx(solution.objective, abs=1e-9)
    assert intercept or solution.hyperplane.b == 0
