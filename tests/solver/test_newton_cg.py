"""The parts of the logistic solver against SciPy and finite differences, and inputs that need its fallbacks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from linsep.solver import Hyperplane, Loss, Regularizer, Solution, Status, compute_min_eigenvalue, solve_logistic_path
from linsep.solver.context import Outcome
from linsep.solver.logistic import newton_cg, preconditioner
from linsep.solver.logistic.likelihood import LogisticLoss
from linsep.solver.logistic.newton_cg import solve_logistic
from tests.numerics.problems import make_context, make_problem, run_method


def generate_problem(row_count, feature_count, penalty=0.0):
    random = np.random.default_rng(0)
    points = random.standard_normal((row_count, feature_count))
    signs = np.sign(points[:, 0] + random.logistic(size=row_count))
    return make_problem(points, signs, Loss.LOGISTIC).with_penalty(penalty)


def compute_kkt_error(problem, solution):
    """Return the largest violation of the optimality conditions of binary L1-penalized logistic regression."""
    points = problem.points.to_array()
    a, b = solution.hyperplane
    residuals = problem.costs * (expit(points @ a - b) - (problem.signs + 1) / 2)
    gradient = residuals @ points
    penalties = problem.regularizer.penalties
    errors = np.where(a == 0, np.abs(gradient) - penalties, np.abs(gradient + penalties * np.sign(a)))
    return max(errors.max(), abs(residuals.sum()))


@pytest.mark.parametrize("class_count", [2, 4])
def test_loss_matches_scipy_and_its_derivatives_match_finite_differences(class_count):
    random = np.random.default_rng(0)
    labels = np.arange(12) % class_count
    problem = make_problem(np.zeros((12, 1)), np.where(labels > 0, 1, -1), Loss.LOGISTIC, costs=random.random(12))
    if class_count > 2:
        problem = replace(problem, codes=labels, class_count=class_count)
    loss = LogisticLoss(problem)
    scores, direction = random.standard_normal((2, loss.hyperplane_count, 12))
    scores[0, :2] = [800, -800]
    all_scores = scores if class_count > 2 else np.vstack([np.zeros(12), scores])
    log_probabilities = log_softmax(all_scores, axis=0)[labels, np.arange(12)]

    step = 1e-5
    value_after = loss.evaluate_scores(scores + step * direction)
    gradient_after = loss.compute_gradient()
    value_before = loss.evaluate_scores(scores - step * direction)
    gradient_before = loss.compute_gradient()
    assert loss.evaluate_scores(scores) == pytest.approx(-problem.costs @ log_probabilities)
    slope = (value_after - value_before) / (2 * step)
    assert np.vdot(loss.compute_gradient(), direction) == pytest.approx(slope, abs=1e-6)
    gradient_change = (gradient_after - gradient_before) / (2 * step)
    np.testing.assert_allclose(loss.multiply_hessian(direction), gradient_change, atol=1e-8)
    np.testing.assert_allclose(loss.compute_duals(), problem.costs * -np.expm1(log_probabilities), atol=1e-12)


def test_l1_penalty_with_more_features_than_rows_needs_damping(monkeypatch):
    # Without damping it does not converge in the default 200 iterations either, which take seconds.
    monkeypatch.setattr(newton_cg, "MAX_ITERATIONS", 20)
    problem = generate_problem(20, 60, penalty=0.01)
    solution, _ = run_method(solve_logistic, problem)
    assert compute_kkt_error(problem, solution) < 1e-7
    monkeypatch.setattr(newton_cg, "INITIAL_DAMPING", 0.0)
    undamped, _ = run_method(solve_logistic, problem)
    assert compute_kkt_error(problem, undamped) > 1e-3


def test_bounds_on_correlated_features_need_active_set_retries(monkeypatch):
    random = np.random.default_rng(2)
    points = random.standard_normal((100, 2)) @ random.standard_normal((2, 20))
    points += 1e-3 * random.standard_normal((100, 20))
    signs = np.sign(points[:, 0] + random.logistic(size=100))
    nonnegative = replace(Regularizer.unconstrained(20), lower=np.zeros(20))
    problem = make_problem(points, signs, Loss.LOGISTIC, regularizer=nonnegative)
    solution, _ = run_method(solve_logistic, problem)
    assert solution.status is Status.OPTIMAL
    monkeypatch.setattr(newton_cg, "MAX_ACTIVE_SET_RETRIES", 0)
    assert run_method(solve_logistic, problem)[0].objective > solution.objective + 0.01


def test_l1_fit_converges_without_active_set_retries(monkeypatch):
    monkeypatch.setattr(newton_cg, "MAX_ACTIVE_SET_RETRIES", 0)
    problem = generate_problem(20, 60, penalty=0.01)
    solver = newton_cg.NewtonCG(problem, make_context())
    assert solver.run_to_convergence(newton_cg.FINAL_TOLERANCE)
    assert compute_kkt_error(problem, solver.build_solution()) < 1e-7


def test_collinear_columns_need_whitening_for_the_least_norm_optimum(monkeypatch):
    independent = generate_problem(200, 3)
    mixing = np.random.default_rng(0).standard_normal((3, 40))
    points = independent.points.to_array() @ mixing
    problem = make_problem(points, independent.signs, Loss.LOGISTIC)
    independent_a = run_method(solve_logistic, independent)[0].hyperplane.a
    deviations = points.std(axis=0)
    expected = pytest.approx(np.linalg.pinv(mixing / deviations) @ independent_a / deviations, abs=1e-7)
    assert run_method(solve_logistic, problem)[0].hyperplane.a == expected
    monkeypatch.setattr(newton_cg, "whiten_problem", lambda *_: None)
    assert run_method(solve_logistic, problem)[0].hyperplane.a != expected


def test_singular_hessian_without_whitening_needs_the_noise_floor(monkeypatch):
    """Without the floor, the coefficients diverge along the null space and fit the rounding errors."""
    random = np.random.default_rng(5)
    factors = random.standard_normal((60, 2))
    signs = np.resize([1, -1], 60)
    expected = run_method(solve_logistic, make_problem(factors, signs, Loss.LOGISTIC))[0].objective
    problems = [make_problem(factors @ random.standard_normal((2, 5)) + 500, signs, Loss.LOGISTIC) for _ in range(6)]

    def compute_max_error():
        return max(abs(run_method(solve_logistic, problem)[0].objective - expected) for problem in problems)

    monkeypatch.setattr(newton_cg, "whiten_problem", lambda *_: None)
    monkeypatch.setattr(newton_cg, "MAX_ITERATIONS", 20)
    assert compute_max_error() < 1e-9
    monkeypatch.setattr(newton_cg.NewtonCG, "_estimate_noise_floor", lambda *_: 0.0)
    assert compute_max_error() > 1e-4


@pytest.mark.parametrize("magnitude", [100.0, 1000.0])
def test_saturated_start_needs_a_failed_line_search_to_be_undone(magnitude):
    """The Hessian is nearly 0 there, so even the shortest trial step increases the objective."""
    problem = generate_problem(50, 2)
    start = Solution.from_hyperplane(Hyperplane(np.array([-magnitude, magnitude]), 0.0), problem)
    assert compute_kkt_error(problem, run_method(solve_logistic, problem, start)[0]) < 1e-7


def test_diagonal_preconditioner_reaches_the_optimum(monkeypatch):
    monkeypatch.setattr(preconditioner, "MAX_BLOCK_ENTRIES", 0)
    problem = generate_problem(100, 10)
    assert compute_kkt_error(problem, run_method(solve_logistic, problem)[0]) < 1e-7


def test_indefinite_preconditioner_block_needs_a_larger_ridge():
    block = np.array([[1, 1 + 1e-4], [1 + 1e-4, 1]])
    factor = preconditioner.factorize_block(block, np.zeros(2), np.ones(2, dtype=bool))
    assert (factor.diagonal() > 0).all()
    np.testing.assert_allclose(factor @ factor.T, block, atol=1e-3)


def test_iteration_limit_is_reported(monkeypatch):
    monkeypatch.setattr(newton_cg, "MAX_ITERATIONS", 1)
    solution, outcomes = run_method(solve_logistic, generate_problem(100, 3))
    assert outcomes == {"logistic-newton": Outcome.ITERATION_LIMIT}
    assert solution.status is Status.NOT_CONVERGED


def test_path_solutions_are_within_the_path_tolerance_of_separate_fits():
    problem = generate_problem(100, 10)
    regularizers = [replace(Regularizer.unconstrained(10), ridge_roots=np.full(10, root)) for root in (1, 0.3, 0.03)]
    solutions = solve_logistic_path(problem, regularizers, make_context())
    for regularizer, solution in zip(regularizers, solutions, strict=True):
        expected, _ = run_method(solve_logistic, replace(problem, regularizer=regularizer))
        assert solution.objective == pytest.approx(expected.objective, rel=newton_cg.PATH_TOLERANCE)


def test_min_eigenvalue_is_the_smallest_nonzero_one_of_the_correlation_matrix():
    points = np.random.default_rng(0).standard_normal((50, 4)) * [1, 10, 100, 1]
    points[:, 3] = points[:, 0] + points[:, 1]
    problem = make_problem(points, np.resize([1, -1], 50), Loss.LOGISTIC, scale=lambda: points.std(axis=0))
    assert compute_min_eigenvalue(problem) == pytest.approx(np.linalg.eigvalsh(np.corrcoef(points.T))[1])
