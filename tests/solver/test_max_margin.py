"""The floating-point maximum-margin solver against SciPy's SLSQP, and an input that needs each of its fallbacks."""

import numpy as np
import pytest
from scipy import sparse

from linsep.points import SparsePoints
from linsep.solver import Loss, Status
from linsep.solver.context import Outcome
from linsep.solver.exact.wolfe import solve_max_margin_exactly
from linsep.solver.margin import max_margin
from linsep.solver.margin.float_arithmetic import FloatArithmetic
from linsep.solver.margin.max_margin import probe_max_margin, probe_separating_hyperplane, solve_max_margin
from linsep.solver.margin.support_vectors import estimate_support_vectors
from linsep.solver.margin.wolfe import find_nearest_points, select_initial_pair
from tests.numerics.problems import generate_separable, make_context, make_problem, run_method, solve_hard_margin_svm


class SmallSparsePoints(SparsePoints):
    """Takes the sparse code path at a size that the oracles can solve."""

    is_sparse = True


class UndensifiablePoints(SmallSparsePoints):
    can_densify = False


def generate_sparse_rows():
    return sparse.random_array((20, 30), density=0.3, rng=0).toarray(), np.resize([1.0, -1.0], 20)


@pytest.mark.parametrize(
    ("shape", "expected_step"),
    [((40, 2), "wolfe"), ((9, 12), "wolfe"), ((8, 40), "wolfe"), ((60, 10), "interior-point"), ((900, 3), "wolfe")],
    ids=["cold-start", "all-rows-active", "row-space", "interior-point", "constraint-generation"],
)
def test_hyperplane_matches_slsqp_with_unequal_scales_and_margins(shape, expected_step):
    points, signs = generate_separable(*shape)
    random = np.random.default_rng(1)
    scales = 10.0 ** random.integers(-3, 4, shape[1])
    margins = random.uniform(1, 2, shape[0])
    problem = make_problem(points * scales, signs, Loss.NORM, target_margins=margins, scale=lambda: scales)
    solution, outcomes = run_method(solve_max_margin, problem)
    assert solution.status is Status.OPTIMAL
    assert outcomes[expected_step] == Outcome.DONE
    a, b = solution.hyperplane
    np.testing.assert_allclose(np.append(a * scales, b), solve_hard_margin_svm(points, signs, margins), atol=1e-6)


def test_duals_of_overlapping_classes_give_a_common_point():
    points = np.random.default_rng(0).standard_normal((40, 3))
    signs = np.resize([1.0, -1.0], 40)
    solution, outcomes = run_method(solve_max_margin, make_problem(points, signs, Loss.NORM))
    assert solution.status is Status.INFEASIBLE
    assert outcomes["maximum-margin"] == Outcome.NOT_SEPARATED
    assert solution.duals.min() == 0
    assert solution.duals.sum() == pytest.approx(1)
    np.testing.assert_allclose(solution.duals * signs @ np.column_stack([points, np.ones(40)]), 0, atol=1e-12)


def test_interior_point_estimate_is_the_set_of_support_vectors():
    points, signs = generate_separable(60, 10)
    rows, multipliers = estimate_support_vectors(make_problem(points, signs, Loss.NORM), make_context())
    w = solve_hard_margin_svm(points, signs)
    assert sorted(rows) == np.flatnonzero(signs * (points @ w[:-1] - w[-1]) < 1 + 1e-6).tolist()
    assert np.delete(multipliers, rows).max() < 1e-4 * multipliers[rows].min()


def test_wolfe_starts_from_the_pair_if_the_estimate_has_one_class():
    points, signs = generate_separable(30, 3)
    arithmetic = FloatArithmetic(make_problem(points, signs, Loss.NORM))
    pair = select_initial_pair(signs, signs)
    active_set = find_nearest_points(arithmetic, np.flatnonzero(signs > 0), pair, make_context())
    np.testing.assert_allclose(np.append(*active_set.hyperplane), solve_hard_margin_svm(points, signs), atol=1e-6)


def test_tiny_margin_needs_wolfe_after_the_interior_point_method():
    points = np.random.default_rng(0).standard_normal((80, 8))
    signs = np.sign(points[:, 0])
    points[:, 0] = 1e-9 * signs
    problem = make_problem(points, signs, Loss.NORM)
    solution, outcomes = run_method(solve_max_margin, problem)
    assert outcomes["interior-point"] == Outcome.NOT_SEPARATED
    assert solution.objective == pytest.approx(1e9)
    # The probe is the same method without that fallback.
    assert probe_max_margin(problem, make_context()) is None


def test_ill_conditioned_wide_matrix_needs_the_solve_in_the_original_columns(monkeypatch):
    points = np.random.default_rng(1).standard_normal((10, 40))
    points[:, 0] *= 1e6
    problem = make_problem(points, np.resize([1, -1], 10), Loss.NORM)
    expected = pytest.approx(run_method(solve_max_margin_exactly, problem)[0].objective, rel=1e-9)
    assert run_method(solve_max_margin, problem)[0].objective == expected
    monkeypatch.setattr(max_margin, "_is_optimal", lambda *_: True)
    assert run_method(solve_max_margin, problem)[0].objective != expected


def test_sentinel_value_needs_a_padded_margin(monkeypatch):
    """Whether rounding moves the sentinel's row across the hyperplane depends on the last bit, so several are tried."""

    def count_correct_solutions():
        count = 0
        for problem, objective in cases:
            solution, _ = run_method(solve_max_margin, problem)
            if solution.status is Status.OPTIMAL and solution.objective == pytest.approx(objective):
                count += 1
        return count

    cases = []
    for seed in range(20):
        points = np.random.default_rng(seed).standard_normal((30, 3))
        points[-1, 2] = 1e30
        problem = make_problem(points, np.sign(points[:, 1] + 0.3 * points[:, 0]), Loss.NORM)
        cases.append((problem, run_method(solve_max_margin_exactly, problem)[0].objective))
    count_with_padding = count_correct_solutions()
    monkeypatch.setattr(max_margin, "OUTLIER_MARGIN_INCREASE", 0)
    assert count_correct_solutions() < count_with_padding


def test_sparse_rows_are_solved_without_densifying():
    points = sparse.random_array((400, 4000), density=0.005, format="csr", rng=0)
    signs = np.resize([1.0, -1.0], 400)
    solution, outcomes = run_method(solve_max_margin, make_problem(SparsePoints(points), signs, Loss.NORM))
    assert outcomes == {"augmented-lagrangian": Outcome.DONE, "maximum-margin": Outcome.DONE}
    # Primal feasibility, dual feasibility and a duality gap of 0 prove optimality.
    a, b = solution.hyperplane
    u = solution.duals
    assert (signs * (points @ a - b)).min() > 1 - 1e-8
    assert u.min() >= 0
    assert u @ signs == pytest.approx(0, abs=1e-6)
    assert u.sum() - np.linalg.norm((u * signs) @ points) ** 2 / 2 == pytest.approx(a @ a / 2)


def test_sparse_rows_with_a_tiny_margin_need_the_dense_solver(monkeypatch):
    # The default limits give the same outcomes, after seconds.
    monkeypatch.setattr(max_margin, "MAX_PRODUCTS", 500)
    monkeypatch.setattr(max_margin, "MAX_PRODUCTS_TO_SEPARATE", 500)
    points, signs = generate_sparse_rows()
    points[1] = points[0]
    points[:2, 0] = [0, 1e-7]
    problem = make_problem(SmallSparsePoints(points), signs, Loss.NORM)
    solution, outcomes = run_method(solve_max_margin, problem)
    assert outcomes["augmented-lagrangian"] == Outcome.ITERATION_LIMIT
    assert solution.objective == pytest.approx(run_method(solve_max_margin_exactly, problem)[0].objective)
    without_fallback, _ = run_method(solve_max_margin, make_problem(UndensifiablePoints(points), signs, Loss.NORM))
    assert without_fallback.status is Status.NOT_CONVERGED


def test_separating_probe_meets_every_margin_or_returns_none():
    points, signs = generate_sparse_rows()
    a, b = probe_separating_hyperplane(make_problem(SparsePoints(points), signs, Loss.HINGE), make_context())
    assert (signs * (points @ a - b) >= 1).all()
    # One feature whose classes alternate is not separable.
    overlapping = make_problem(SparsePoints(np.arange(20.0)[:, None]), signs, Loss.HINGE)
    assert probe_separating_hyperplane(overlapping, make_context()) is None
