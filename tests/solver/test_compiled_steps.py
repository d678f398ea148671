"""The steps around the kernels, each against NumPy or against the optimality conditions."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

from linsep.kernels.medians import compute_median_deviations
from linsep.numerics.polyhedra import find_infeasible_subsystem
from linsep.points import SparsePoints
from linsep.solver import iter_witness_candidates
from linsep.solver.hinge import basis
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.margin import null_space
from linsep.solver.margin.augmented_lagrangian import Constraints
from tests.inputs import generate_input
from tests.oracles import solve_primal
from tests.solver.problems import build_form, build_problem, create_context, solve_problem


def generate_categories(row_count, category_count):
    """Return one numeric column and one column of skewed categories, one-hot, with random labels."""
    random = np.random.default_rng(0)
    codes = (category_count * random.random(row_count) ** 3).astype(int)
    points = np.column_stack([random.standard_normal(row_count), np.eye(category_count)[codes]])
    return points, random.integers(2, size=row_count)


@pytest.mark.parametrize("row_count", [1, 2, 95, 96])
def test_medians_agree_with_sorting(row_count):
    sample = np.random.default_rng(0).integers(0, [1, 2, 5, 1000], (row_count, 4)).astype(float)
    medians, half_deviations = np.empty((2, 4))
    compute_median_deviations(sample, medians, half_deviations)
    np.testing.assert_array_equal(medians, np.sort(sample, axis=0)[row_count // 2])
    for deviations, actual in zip(np.abs(sample - medians).T, half_deviations, strict=True):
        nonzero = np.sort(deviations[deviations > 0])
        assert 2 * actual == (nonzero[(len(nonzero) - 1) // 2] if len(nonzero) else 0)


def test_an_infeasible_subsystem_sums_to_zero():
    normals = np.random.default_rng(0).standard_normal((60, 8))
    normals /= np.linalg.norm(normals, axis=1)[:, None]
    rows, weights = find_infeasible_subsystem(normals, lambda: None)
    assert len(rows) == 9
    assert weights.min() > 0
    np.testing.assert_allclose(weights @ normals[rows], 0, atol=1e-12 * weights.sum())
    assert find_infeasible_subsystem(np.abs(normals), lambda: None) is None


@pytest.mark.parametrize(("row_count", "min_cholesky_dimension"), [(3000, 250), (120, 0)], ids=["batches", "Cholesky"])
def test_the_starting_basis_spans_the_tight_rows(row_count, min_cholesky_dimension, monkeypatch):
    monkeypatch.setattr(basis, "MIN_CHOLESKY_DIMENSION", min_cholesky_dimension)
    form = build_form(build_problem(*generate_categories(row_count, 80)))
    curvatures = np.random.default_rng(0).random(row_count)
    estimate = Estimate(np.zeros(form.dimension), np.zeros(row_count), form.upper, np.arange(row_count), curvatures)
    rows = basis.select_basic_rows(form, estimate)
    G = form.training_block.G
    assert len(rows) == np.linalg.matrix_rank(G[:, rows]) == np.linalg.matrix_rank(G)


def test_a_witness_in_one_hot_data_uses_only_frequent_categories():
    points, labels = generate_categories(3000, 80)
    problem = build_problem(points, labels)
    rows = next(iter_witness_candidates(problem, solve_problem(problem), create_context()))
    assert len(rows) < 10
    assert solve_primal(points[rows], problem.signs[rows], "perceptron") >= 1


def test_eliminating_the_equalities_gives_the_hyperplane_of_least_norm(monkeypatch):
    random = np.random.default_rng(0)
    points = sparse.random_array((200, 120), density=0.1, rng=random).toarray()
    points[:60, 80:] = 0
    signs = random.choice([-1.0, 1.0], 200)
    senses = np.append(np.zeros(60), random.choice([-1.0, 1.0], 140))
    feasible_a = random.standard_normal(120)
    targets = signs * (points @ feasible_a - 1) - senses * random.random(200)
    iterate = null_space.iter_augmented_lagrangian
    shapes = []
    monkeypatch.setattr(
        null_space,
        "iter_augmented_lagrangian",
        lambda reduced, context: shapes.append(reduced.points.shape) or iterate(reduced, context),
    )
    constraints = Constraints(SparsePoints(points), signs, targets, senses, 200)
    (a, b), _ = null_space.minimize_norm(constraints, feasible_a, create_context())
    assert shapes == [(140, 120 - 59)]

    surplus = signs * (points @ a - b) - targets
    np.testing.assert_allclose(surplus[:60], 0, atol=1e-9)
    assert (senses * surplus).min() > -1e-8
    # At the optimum, (a, 0) is a nonnegative combination of the normals of the tight constraints.
    normals = np.column_stack([points, -np.ones(200)]) * signs[:, None]
    tight_normals = np.vstack([normals[:60], -normals[:60], (senses[:, None] * normals)[np.abs(surplus) < 1e-7]])
    assert nnls(tight_normals.T, np.append(a, 0))[1] < 1e-7


def test_a_solution_does_not_depend_on_what_highs_solved_before():
    def solve_input(kind, row_count):
        case = generate_input(kind, row_count, 12)
        return solve_problem(build_problem(case.points, case.labels, scale=None))

    for row_count in (100, 2000):
        first = solve_input("one-hot", row_count)
        solve_input("gaussian", 150)
        second = solve_input("one-hot", row_count)
        np.testing.assert_array_equal(first.hyperplane.a, second.hyperplane.a)
        np.testing.assert_array_equal(first.duals, second.duals)
