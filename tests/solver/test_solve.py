"""`solve` on the hinge loss and the maximum margin, against the primal program in SciPy."""

import numpy as np
import pytest

from linsep.solver import Loss, Status
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.hinge.working_set import solve_from_estimate
from tests.inputs import generate_input
from tests.oracles import solve_primal
from tests.solver.problems import add_bounds, build_form, build_problem, create_context, get_outcomes, solve_problem
from tests.training.fits import generate_irregular

# The first three are sign constraints or none.
BOUNDS = np.array([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (0, 0), (-0.3, 0.2), (0.1, np.inf), (-2, -0.5)])


@pytest.mark.parametrize("seed", range(12))
def test_the_duals_prove_the_lower_bound(seed):
    points, labels = generate_irregular(seed, [30, 900][seed % 2], 5)
    problem = build_problem(points, labels)
    solution = solve_problem(problem)
    assert solution.status is Status.OPTIMAL
    expected = solve_primal(points, problem.signs)
    actual = [
        solution.objective,
        solution.lower_bound,
        solution.duals.sum(),
        problem.compute_objective(solution.hyperplane),
    ]
    assert actual == pytest.approx([expected] * 4, abs=1e-7)
    assert (solution.duals >= 0).all()
    rows = np.column_stack([(points - points.mean(axis=0)) / problem.get_feature_scales(), np.ones(len(points))])
    np.testing.assert_allclose((solution.duals * problem.signs) @ rows, 0, atol=1e-7)


@pytest.mark.parametrize("seed", range(48))
def test_bounds_on_coefficients(seed):
    row_count, feature_count = [(40, 4), (1500, 8), (12, 30), (25, 5)][seed % 4]
    points, labels = generate_irregular(seed, row_count, feature_count)
    penalty = [0, 0.02][seed // 4 % 2]
    problem = build_problem(points, labels).with_penalty(penalty)
    choices = np.random.default_rng(seed).integers(3 if seed < 24 else len(BOUNDS), size=feature_count)
    lower, upper = BOUNDS[choices].T / problem.get_feature_scales()
    problem = add_bounds(problem, lower, upper)
    solution = solve_problem(problem, in_fractions=seed % 4 == 3)
    expected = solve_primal(points, problem.signs, penalty=penalty, lower=lower, upper=upper)
    assert solution.status is Status.OPTIMAL
    actual = [solution.objective, problem.compute_objective(solution.hyperplane)]
    assert actual == pytest.approx([expected] * 2, abs=1e-6)
    assert ((lower <= solution.hyperplane.a) & (solution.hyperplane.a <= upper)).all()


@pytest.mark.parametrize("in_fractions", [False, True])
def test_the_maximum_margin_is_infeasible_if_the_hulls_intersect(in_fractions):
    problem = build_problem([[0], [4], [1]], [1, 1, 0], loss=Loss.NORM)
    solution = solve_problem(problem, in_fractions=in_fractions)
    assert solution.status is Status.INFEASIBLE
    np.testing.assert_allclose(solution.duals / solution.duals[2], [0.75, 0.25, 1])


@pytest.mark.parametrize("seed", range(6))
def test_a_poor_estimate_never_changes_the_optimum(seed):
    points, labels = generate_irregular(seed, 600, 6)
    problem = build_problem(points, labels)
    form = build_form(problem)
    random = np.random.default_rng(seed)
    tight = np.sort(random.choice(600, 3 * seed, replace=False))
    w = 10.0**seed * random.standard_normal(7)
    estimate = Estimate(w, form.compute_slacks(w), random.random(600) * form.upper, tight, np.ones(len(tight)))
    result = solve_from_estimate(form, estimate, create_context())
    assert result.is_optimal
    assert result.objective == pytest.approx(solve_primal(points, problem.signs), abs=1e-7)


@pytest.mark.parametrize("penalty", [0, 0.02])
@pytest.mark.parametrize("seed", range(10))
def test_the_rational_simplex_method(seed, penalty):
    points, labels = generate_irregular(seed, 60 if seed > 1 else 7, 9 - seed % 5)
    problem = build_problem(points, labels).with_penalty(penalty)
    solution = solve_problem(problem, in_fractions=True)
    assert "rational-simplex" in get_outcomes(solution.trace)
    assert solution.objective == pytest.approx(solve_primal(points, problem.signs, penalty=penalty), abs=1e-7)
    assert problem.compute_objective(solution.hyperplane) == pytest.approx(solution.objective, abs=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_the_maximum_margin_agrees_in_rational_and_floating_point_arithmetic(seed):
    case = generate_input("separable", 50, 2 + 2 * seed, seed)
    margins = np.random.default_rng(seed).uniform(1, 3, 50)
    problem = build_problem(case.points, case.labels, loss=Loss.NORM, target_margins=margins)
    exact = solve_problem(problem, in_fractions=True)
    approximate = solve_problem(problem)
    assert exact.status is approximate.status is Status.OPTIMAL
    np.testing.assert_allclose(
        problem.compute_margins(exact.hyperplane), problem.compute_margins(approximate.hyperplane), rtol=1e-6
    )
