"""Among many optimal hyperplanes, the one of least norm is returned."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from linsep.solver import Status
from tests.inputs import generate_input
from tests.solver.problems import add_bounds, build_problem, solve_problem
from tests.training.fits import fit, generate_irregular

KINDS = ("one-hot", "quasi-separated", "mixed-types", "ramps", "separable-ramps", "duplicate-columns", "wide")


def generate_degenerate_input(seed):
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    row_count = int(random.choice([30, 150, 900]))
    if kind == "mixed-types":
        return generate_irregular(seed, row_count)
    if kind == "wide":
        case = generate_input("one-hot", 24, 60, seed)
        case.points[0] = case.points[1]
        case.labels[0] = 1 - case.labels[1]
        return case.points, case.labels
    if kind in ("one-hot", "quasi-separated"):
        case = generate_input("one-hot", row_count, 30, seed)
        if kind == "quasi-separated":
            case.labels[case.points[:, 1] > 0] = 1
            case.labels[case.points[:, 12] > 0] = 0
        return case.points, case.labels
    columns = random.standard_normal((row_count, 3)).round(1)
    ramps = np.clip(2 * columns[:, :, None] - np.arange(-4, 4), 0, 1).reshape(row_count, -1)
    if kind == "separable-ramps":
        return ramps, ramps.sum(axis=1) > 12.05
    labels = np.tanh(columns).sum(axis=1) + random.standard_normal(row_count) > 0
    return columns[:, [0, 1, 2, 0, 1, 0]] if kind == "duplicate-columns" else ramps, labels


def build_random_problem(points, labels, seed, column_order=slice(None)):
    """Draw the costs, penalty, sign constraints and intercept. `column_order` is the permutation of `points`."""
    random = np.random.default_rng([seed, 1])
    problem = build_problem(points, labels)
    if random.random() >= 0.6:
        problem = replace(problem, costs=np.ones(len(labels)))
    problem = problem.with_penalty(random.choice([0, 0, 0.01]))
    if random.random() < 0.5:
        probabilities = [[0.3, 0.7, 0], [0.6, 0.2, 0.2]][seed % 2]
        directions = random.choice([0, 1, -1], points.shape[1], p=probabilities)[column_order]
        problem = add_bounds(problem, np.where(directions > 0, 0, -np.inf), np.where(directions < 0, 0, np.inf))
    return replace(problem, intercept=random.random() < 0.8)


@pytest.mark.parametrize("seed", range(70))
def test_the_hyperplane_is_invariant_under_permutations_of_rows_and_columns(seed):
    points, labels = generate_degenerate_input(seed)
    random = np.random.default_rng(seed)
    rows = random.permutation(len(points))
    columns = random.permutation(points.shape[1])
    problem = build_random_problem(points, labels, seed)
    original = solve_problem(problem)
    permuted = solve_problem(build_random_problem(points[rows][:, columns], labels[rows], seed, columns))
    assert Status.NOT_CONVERGED not in (original.status, permuted.status)
    expected = original.hyperplane.a[columns]
    scales = problem.get_feature_scales()[columns]
    np.testing.assert_allclose(permuted.hyperplane.a * scales, expected * scales, rtol=1e-6, atol=1e-7)
    assert permuted.hyperplane.b == pytest.approx(original.hyperplane.b, rel=1e-6, abs=1e-6)
    assert ((expected == 0) == (permuted.hyperplane.a == 0)).all()


@pytest.mark.parametrize("seed", range(100, 142))
def test_no_optimal_hyperplane_has_a_smaller_norm(seed):
    """v has the least norm in a convex set if  v.x >= v.v  for every member x."""
    problem = build_random_problem(*generate_degenerate_input(seed), seed)
    solution = solve_problem(problem)
    scales = problem.get_feature_scales()
    regularizer = problem.regularizer
    row_count = len(problem.signs)
    # The variables are the positive and the negative parts of a * scales, then b, then the slacks.
    signed = problem.points.to_array() / scales * problem.signs[:, None]
    A = -np.column_stack([signed, -signed, -problem.signs, np.eye(row_count)])
    costs = np.concatenate([regularizer.penalties / scales] * 2 + [[0], problem.costs])
    bounds = [(0, limit) for limit in np.append(regularizer.upper, -regularizer.lower)]
    bounds += [(None, None) if problem.intercept else (0, 0)] + [(0, None)] * row_count
    optimum = linprog(costs, A, -problem.target_margins, bounds=bounds).fun
    actual = [solution.objective, problem.compute_objective(solution.hyperplane)]
    assert actual == pytest.approx([optimum] * 2, rel=1e-7, abs=1e-7)
    v = solution.hyperplane.a * scales
    product_costs = np.concatenate([v, -v, np.zeros(row_count + 1)])
    right_sides = np.append(-problem.target_margins, optimum + 1e-11)
    min_product = linprog(product_costs, np.vstack([A, costs]), right_sides, bounds=bounds).fun
    assert min_product == pytest.approx(v @ v, rel=1e-4, abs=1e-6)


def test_an_undetermined_intercept_is_the_midpoint_of_its_optimal_interval():
    model = fit([[0], [1], [4], [5]], [0, 1, 0, 1], penalty=9.0)
    assert (model.hyperplane.a, model.hyperplane.b) == ([0], 0)


def test_irrelevant_columns_get_exactly_0():
    random = np.random.default_rng(0)
    flag = random.random(2000) < 0.5
    labels = flag ^ (random.random(2000) < 0.1)
    points = np.column_stack([flag, random.standard_normal((2000, 4)), np.eye(3)[random.integers(3, size=2000)]])
    assert fit(points, labels).hyperplane.a == [pytest.approx(2)] + [0] * 7


@pytest.mark.parametrize(("label", "b"), [(0, 1), (1, -1)])
def test_rows_of_one_class_get_the_constant_classifier(label, b):
    hyperplane = solve_problem(build_problem([[0, 1], [2, 5], [3, 1]], [label] * 3)).hyperplane
    assert (hyperplane.a.tolist(), hyperplane.b) == ([0, 0], b)


@pytest.mark.parametrize("method", ["robust", "fewest-errors"])
def test_a_fold_can_lack_a_class(method):
    model = fit([[0], [1], [1], [2], [3], [4]], [0, 0, 1, 1, 2, 2], cv=2, method=method)
    assert model.cross_validation.confusion == [[2, 0, 0], [2, 0, 0], [0, 0, 2]]
