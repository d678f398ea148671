"""The programs of `minimax`, against SciPy with all constraints at once."""

import numpy as np
import pytest
from scipy.optimize import linprog

from linsep.solver import Loss, Status, minimize_one_norm
from tests.inputs import generate_input
from tests.oracles import solve_primal
from tests.solver.problems import add_bounds, build_problem, create_context, solve_problem


def build_gap_problem(case):
    problem = build_problem(case.points, case.labels, loss=Loss.GAP)
    max_weights = 1 / problem.get_feature_scales()
    return add_bounds(problem, -max_weights, max_weights)


@pytest.mark.parametrize("seed", range(12))
def test_the_artificial_program_on_inseparable_data(seed):
    """With unequal target margins, its optimum is neither 0 nor one of them."""
    case = generate_input(["gaussian", "mixed", "one-hot"][seed % 3], [60, 2500][seed % 2], 5, seed)
    margins = np.random.default_rng(seed).uniform(0.1, 5, len(case.labels))
    problem = build_problem(case.points, case.labels, loss=Loss.MINIMAX, target_margins=margins)
    solution = solve_problem(problem)
    expected = solve_primal(case.points, problem.signs, "artificial", margins=margins)
    assert expected > 0.1
    assert solution.status is Status.OPTIMAL
    for value in (solution.objective, solution.duals @ margins, problem.compute_objective(solution.hyperplane)):
        assert value == pytest.approx(expected, abs=1e-7)


def test_the_gap_program_on_inseparable_data():
    solution = solve_problem(build_gap_problem(generate_input("gaussian", 80, 3)))
    assert (solution.status, solution.objective, solution.hyperplane.a.any()) == (Status.OPTIMAL, 0, False)


@pytest.mark.parametrize(("row_count", "feature_count"), [(1500, 6), (15, 10)])
def test_the_gap_program_centers_the_hyperplane_between_separable_classes(row_count, feature_count):
    case = generate_input("separable", row_count, feature_count)
    problem = build_gap_problem(case)
    solution = solve_problem(problem)
    expected = solve_primal(case.points, problem.signs, "gap")
    assert [solution.objective, solution.lower_bound] == pytest.approx([expected] * 2, abs=1e-8)
    margins = problem.compute_margins(solution.hyperplane)
    assert [margins[case.labels == label].min() for label in (0, 1)] == pytest.approx([-expected / 2] * 2)


@pytest.mark.parametrize("seed", range(3))
def test_the_least_one_norm(seed):
    random = np.random.default_rng(seed)
    constraints = random.standard_normal((1000, 4))
    constraints *= np.sign(constraints @ random.standard_normal(4))[:, None]
    transform = np.vstack([random.standard_normal((6, 4)), np.zeros(4)])
    y = minimize_one_norm(constraints, transform, create_context())
    identity = np.eye(7)
    A = np.block([[-constraints, np.zeros((1000, 7))], [transform, -identity], [-transform, -identity]])
    expected = linprog([0] * 4 + [1] * 7, A, np.append(-np.ones(1000), np.zeros(14)), bounds=(None, None)).fun
    assert (constraints @ y).min() >= 1 - 1e-7
    assert np.abs(transform @ y).sum() == pytest.approx(expected)
