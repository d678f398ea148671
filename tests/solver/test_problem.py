"""The objectives of a `Problem`, and its reformulations."""

from dataclasses import replace

import numpy as np
import pytest

from linsep.solver import Hyperplane, Loss, Regularizer, Status
from tests.inputs import generate_input
from tests.oracles import solve_primal
from tests.solver.problems import add_bounds, build_problem, solve_problem


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (Loss.HINGE, 1.5 / 2 + 0.5 * 2),
        (Loss.MINIMAX, 1.5),
        (Loss.GAP, -(-0.5 + 3)),
        (Loss.LOGISTIC, np.log1p(np.exp([0.5, -5, -3])) @ [0.5, 0.5, 1] + 0.5 * 2),
        (Loss.NORM, 2 * 4),
    ],
)
def test_each_objective_on_three_rows(loss, expected):
    problem = build_problem([[0.25], [3], [-1]], [1, 1, 0], loss=loss, scale=lambda: np.array([4.0]))
    hyperplane = Hyperplane(np.array([2.0]), 1.0)
    assert problem.compute_margins(hyperplane).tolist() == [-0.5, 5, 3]
    assert problem.with_penalty(0.125).compute_objective(hyperplane) == pytest.approx(expected)


def test_deduplication_sums_the_costs_of_rows_with_equal_points_and_labels():
    problem = build_problem([[5], [7], [5], [5], [7], [9]], [1, 0, 0, 1, 0, 1], costs=np.arange(1.0, 7))
    deduplicated, kept_rows = problem.deduplicated
    assert dict(zip(kept_rows.tolist(), deduplicated.costs, strict=True)) == {0: 1 + 4, 1: 2 + 5, 2: 3, 5: 6}
    assert problem.unique_rows.tolist() == [0, 1, 5]
    assert problem.conflicting_rows.tolist() == [[0, 2]]


def test_rows_with_different_target_margins_are_not_deduplicated():
    assert build_problem([[5], [5], [7]], [1, 1, 0], target_margins=np.array([1.0, 2, 1])).deduplicated is None


def test_regularizer_rows_equal_the_penalty_within_the_bounds_and_exceed_any_gain_outside():
    case = generate_input("gaussian", 50, 5)
    lower = np.array([-np.inf, 0, -np.inf, -0.3, 0.1])
    upper = np.array([np.inf, np.inf, 0, 0.2, np.inf])
    problem = add_bounds(build_problem(case.points, case.labels).with_penalty(0.02), lower, upper)
    rows = problem.regularizer_rows
    unregularized = problem.drop_regularizer()
    means = case.points.mean(axis=0)

    def compute_extended_objective(a):
        slacks = rows.target - a[rows.columns]
        terms = np.maximum(rows.lower * slacks, rows.upper * slacks)
        return unregularized.compute_objective(Hyperplane(a, a @ means)) + terms.sum()

    for a in np.random.default_rng(0).standard_normal((50, 5)):
        feasible = np.clip(a, lower, upper)
        expected = problem.compute_objective(Hyperplane(feasible, feasible @ means))
        assert compute_extended_objective(feasible) == pytest.approx(expected)
        assert compute_extended_objective(a) >= expected - 1e-12


def test_descent_rates_respect_signs_and_penalties():
    lower = np.array([-np.inf, 0, 0, -np.inf])
    regularizer = replace(Regularizer.unconstrained(4), lower=lower, penalties=np.array([1.0, 1, 1, 5]))
    assert regularizer.compute_descent_rates(np.array([-3.0, -3, 3, 3])).tolist() == [2, -1, 2, -2]


@pytest.mark.parametrize(("loss", "method"), [(Loss.HINGE, "robust"), (Loss.MINIMAX, "artificial")])
def test_the_origin_row_gives_the_optimum_without_an_intercept(loss, method):
    case = generate_input("gaussian", 80, 3)
    points = case.points + 1
    margins = np.random.default_rng(0).uniform(0.5, 3, 80)
    problem = build_problem(points, case.labels, loss=loss, intercept=False, target_margins=margins)
    solution = solve_problem(problem)
    expected = solve_primal(points, problem.signs, method, margins=margins, intercept=False)
    assert solution.hyperplane.b == 0
    assert len(solution.duals) == 80
    actual = [solution.objective, solution.lower_bound, problem.compute_objective(solution.hyperplane)]
    assert actual == pytest.approx([expected] * 3, abs=1e-7)


@pytest.mark.parametrize(
    ("objective", "lower_bound", "expected"),
    [
        (5e-8, 0, Status.OPTIMAL),
        (2e-7, 0, Status.NOT_CONVERGED),
        (1e6 + 0.05, 1e6, Status.OPTIMAL),
        (1e6 - 0.2, 1e6, Status.NOT_CONVERGED),
        (np.nan, 0, Status.NOT_CONVERGED),
    ],
)
def test_the_duality_gap_is_absolute_below_1_and_relative_above(objective, lower_bound, expected):
    assert Status.from_duality_gap(objective, lower_bound) is expected
