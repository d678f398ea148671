"""The rational simplex method and Wolfe's algorithm, against SciPy and on inputs where floating point fails."""

from dataclasses import replace

import numpy as np
import pytest

from linsep.solver import Loss, Regularizer, Status, confirm_optimum, solve
from linsep.solver.exact.simplex import solve_hinge_exactly
from linsep.solver.exact.wolfe import solve_max_margin_exactly
from linsep.solver.margin.max_margin import solve_max_margin
from tests.numerics.problems import generate_separable, make_context, make_problem, run_method, solve_hard_margin_svm
from tests.oracles import solve_primal


@pytest.mark.parametrize("is_warm_start", [False, True])
@pytest.mark.parametrize("shape", [(20, 2), (30, 5), (5, 8)])
def test_wolfe_matches_slsqp(shape, is_warm_start):
    points, signs = generate_separable(*shape)
    margins = np.random.default_rng(0).uniform(1, 2, len(signs))
    problem = make_problem(points, signs, Loss.NORM, target_margins=margins)
    start = run_method(solve_max_margin, problem)[0] if is_warm_start else None
    solution, _ = run_method(solve_max_margin_exactly, problem, start)
    expected = solve_hard_margin_svm(points, signs, margins)
    np.testing.assert_allclose(np.append(*solution.hyperplane), expected, atol=1e-6)


def test_wolfe_finds_the_common_point_of_decimals_that_are_not_collinear_as_floats():
    problem = make_problem([[0.1, 0.7], [0.3, 0.9], [0.2, 0.8]], [1, 1, -1], Loss.NORM)
    solution, _ = run_method(solve_max_margin_exactly, problem)
    assert solution.status is Status.INFEASIBLE
    assert solution.duals.tolist() == [0.25, 0.25, 0.5]


def test_margin_below_the_rounding_error_needs_rational_wolfe():
    """The last point's distance from the segment between the others is 1 / |(k + 1, k)|, which is twice the margin."""
    k = 1e12
    problem = make_problem([[0, 0], [k + 1, k], [k, k - 1]], [1, 1, -1], Loss.NORM)
    assert run_method(solve_max_margin, problem)[0].status is Status.INFEASIBLE
    assert run_method(solve_max_margin_exactly, problem)[0].objective == pytest.approx(2 * np.hypot(k + 1, k))


def test_wolfe_with_uncertainty_separates_all_vertices_of_the_boxes():
    points, signs = generate_separable(12, 2)
    factors = 1 + 0.02 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    vertices = (points[:, None] * factors).reshape(-1, 2)
    solution, _ = run_method(
        solve_max_margin_exactly, make_problem(points, signs, Loss.NORM, relative_uncertainty=0.02)
    )
    expected = solve_hard_margin_svm(vertices, np.repeat(signs, 4))
    np.testing.assert_allclose(np.append(*solution.hyperplane), expected, atol=1e-6)


@pytest.mark.parametrize(("lower", "upper"), [(-np.inf, np.inf), (0, np.inf), (-0.1, 0.25)])
@pytest.mark.parametrize("seed", range(4))
def test_simplex_matches_linprog_on_degenerate_rank_deficient_rows(seed, lower, upper):
    random = np.random.default_rng(seed)
    points = random.integers(0, 3, (30, 4)).astype(float)
    points[:, 3] = points[:, 0] + points[:, 1]
    signs = np.where(points[:, 0] - points[:, 2] + random.standard_normal(30) > 0, 1.0, -1.0)
    regularizer = replace(Regularizer.unconstrained(4), lower=np.full(4, lower, float), upper=np.full(4, upper))
    problem = make_problem(points, signs, Loss.HINGE, regularizer=regularizer)
    solution, _ = run_method(solve_hinge_exactly, problem)
    expected = solve_primal(points, signs, "perceptron", problem.costs, lower=lower, upper=upper)
    assert solution.objective == pytest.approx(expected, abs=1e-9)
    assert problem.compute_objective(solution.hyperplane) == pytest.approx(expected, abs=1e-9)
    assert ((lower <= solution.hyperplane.a) & (solution.hyperplane.a <= upper)).all()


def test_signal_in_the_thirteenth_digit_needs_the_rational_simplex():
    """The columns (x, x + z / 10^13) are an invertible linear map of (x, z), so both have the same optimum."""
    random = np.random.default_rng(0)
    x = random.integers(10, 99, 30)
    z = random.integers(0, 10, 30)
    signs = np.where(z + 2 * random.standard_normal(30) > 4.5, 1.0, -1.0)
    points = np.column_stack([x / 100, (x * 10**11 + z) / 10**13])
    problem = make_problem(points, signs, Loss.HINGE)
    expected = pytest.approx(solve_primal(np.column_stack([x, z]), signs, "perceptron", problem.costs), abs=1e-7)
    context = make_context()
    with np.errstate(all="ignore"):
        floating_point = solve(problem, context)
        confirmed = confirm_optimum(problem, context, floating_point)
    assert floating_point.objective != expected
    assert "rational-simplex" in [step.name for step in confirmed.trace]
    assert confirmed.objective == expected
