"""Each method in `hinge` on its own, against the primal program in SciPy."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

from linsep.solver import SubsetBounds, compute_path_margins, iter_witness_candidates
from linsep.solver.hinge import witness
from linsep.solver.hinge.band import estimate_optimum
from linsep.solver.hinge.central_path import follow_central_path
from linsep.solver.hinge.pivoting import run_dual_simplex
from linsep.solver.hinge.smoothed import SmoothedHinge
from tests.inputs import generate_input
from tests.oracles import solve_primal
from tests.solver.problems import build_form, build_problem, create_context, solve_problem


def generate_problem(kind, row_count, feature_count, penalty=0.0):
    case = generate_input(kind, row_count, feature_count)
    return build_problem(case.points, case.labels).with_penalty(penalty)


@pytest.mark.parametrize("estimate", [estimate_optimum, follow_central_path])
@pytest.mark.parametrize(("kind", "penalty"), [("gaussian", 0), ("mixed", 0), ("gaussian", 0.05)])
def test_an_estimate_identifies_the_optimal_basis(estimate, kind, penalty):
    problem = generate_problem(kind, 1600, 5, penalty)
    form = build_form(problem)
    result = estimate(form, create_context())
    expected = solve_primal(problem.points.to_array(), problem.signs, penalty=penalty)
    assert form.compute_objective(result.slacks) == pytest.approx(expected, rel=1e-6)
    assert form.target @ result.multipliers == pytest.approx(expected, rel=1e-4)
    assert len(result.tight) == form.dimension
    basis = form.build_block(result.tight)
    vertex = np.linalg.solve(basis.G.T, basis.target)
    assert form.compute_objective(form.compute_slacks(vertex)) == pytest.approx(expected, abs=1e-8)


def test_newtons_method_minimizes_the_smoothed_loss():
    block = build_form(generate_problem("gaussian", 200, 4)).gather_block(np.arange(200))
    G = block.G.to_array()
    mu = 0.3

    def compute_smoothed_loss(w):
        slacks = block.target - w @ G
        return block.upper @ (slacks + np.hypot(slacks, mu)) / 2

    newton = SmoothedHinge(block, np.zeros(5), mu)
    newton.take_steps(mu, 15, create_context(), tolerance=0.0)
    np.testing.assert_allclose(newton.state.w, minimize(compute_smoothed_loss, np.zeros(5), tol=1e-10).x, atol=1e-5)


@pytest.mark.parametrize("penalty", [0, 0.05])
@pytest.mark.parametrize("kind", ["gaussian", "one-hot", "repeats", "heavy-tailed"])
def test_the_dual_simplex_method_returns_an_optimal_pair(kind, penalty):
    problem = generate_problem(kind, 200, 6, penalty)
    form = build_form(problem)
    block = form.build_block(np.arange(len(form)))
    w, u, _ = run_dual_simplex(block, np.zeros(form.dimension), create_context())
    expected = solve_primal(problem.points.to_array(), problem.signs, penalty=penalty)
    assert [form.compute_objective(form.compute_slacks(w)), block.target @ u] == pytest.approx([expected] * 2, abs=1e-7)
    np.testing.assert_allclose(block.G @ u, 0, atol=1e-10)


@pytest.mark.parametrize("penalty", [0, 0.05])
def test_subset_bounds_are_valid_and_tight(penalty):
    problem = generate_problem("mixed", 120, 5, penalty)
    subsets = np.array(list(combinations(range(5), 2)))
    bounds, _ = SubsetBounds(problem).compute_bounds(subsets, np.full(len(subsets), np.inf), 0, create_context())
    points = problem.points.to_array()
    optima = np.array([solve_primal(points[:, subset], problem.signs, penalty=penalty) for subset in subsets])
    assert (bounds <= optima + 1e-9).all()
    assert (bounds >= 0.98 * optima).all()


@pytest.mark.parametrize(("row_count", "feature_count", "tolerance"), [(300, 4, 0.02), (30, 40, 1e-7)])
def test_the_regularization_path_is_near_the_optimum_of_each_fold(row_count, feature_count, tolerance):
    """The path gives only margins. Their hinge loss must be close to that of the optimum."""
    problem = generate_problem("gaussian", row_count, feature_count)
    is_training = np.arange(row_count) % 3 != np.arange(3)[:, None]
    fold_costs = np.where(is_training, problem.costs, 0)
    penalties = np.array([0.2, 0.05])
    path = compute_path_margins(problem, fold_costs, penalties, create_context())
    for penalty, fold_margins in zip(penalties, path, strict=True):
        for costs, mask, margins in zip(fold_costs, is_training, fold_margins, strict=True):
            fold = problem.with_penalty(penalty).take_rows(np.flatnonzero(mask))
            optimal_margins = problem.compute_margins(solve_problem(fold).hyperplane)
            expected = costs @ np.maximum(1 - optimal_margins, 0)
            assert costs @ np.maximum(1 - margins, 0) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("min_caratheodory_dimension", [0, 100], ids=["Caratheodory", "simplex"])
@pytest.mark.parametrize("kind", ["gaussian", "mixed"])
def test_the_first_witness_candidate_is_minimal_and_inseparable(kind, min_caratheodory_dimension, monkeypatch):
    monkeypatch.setattr(witness, "MIN_CARATHEODORY_DIMENSION", min_caratheodory_dimension)
    problem = generate_problem(kind, 500, 9)
    rows = next(iter_witness_candidates(problem, solve_problem(problem), create_context()))
    points = problem.points.to_array()
    assert len(rows) <= 9 + 2
    assert solve_primal(points[rows], problem.signs[rows], "perceptron") >= 1
    assert solve_primal(points[rows[1:]], problem.signs[rows[1:]], "perceptron") == pytest.approx(0)
