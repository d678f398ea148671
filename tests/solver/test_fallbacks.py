"""Each fallback has an input on which it runs, and on which the result is wrong or missing if it is disabled."""

from fractions import Fraction
from functools import partial

import highspy
import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from linsep.solver import Loss, Outcome, Solution, Status, confirm_optimum, iter_witness_candidates, minimax
from linsep.solver.hinge import band, central_path, collinearity, columns, pivoting, witness, working_set
from tests.inputs import generate_input, generate_text_input
from tests.oracles import solve_primal
from tests.solver.problems import build_form, build_problem, create_context, get_outcomes, solve_problem


@pytest.fixture(autouse=True)
def ignore_floating_point_errors():
    with np.errstate(all="ignore"):
        yield


def generate_overlapping_classes(row_count, feature_count, seed):
    random = np.random.default_rng(seed)
    points = random.standard_normal((row_count, feature_count))
    return points, points[:, 0] + points[:, 1] + 0.5 * random.standard_normal(row_count) > 0


def generate_lognormal_separable_classes(seed):
    """The values span about 40 orders of magnitude. The hyperplane x1 = x2 separates the classes."""
    points = np.exp(20 * np.random.default_rng(seed).standard_normal((60, 3)))
    return points, points[:, 0] > points[:, 1]


def is_exact_witness(points, signs):
    """Return whether  sum_i u_i s_i (x_i, 1) = 0  has a unique solution up to scale, of one sign, in fractions."""
    equations = [
        [int(sign) * Fraction(repr(x)) for sign, x in zip(signs, column.tolist(), strict=True)] for column in points.T
    ]
    equations.append([Fraction(int(sign)) for sign in signs])
    echelon, rank = fmpq_mat([[fmpq(*x.as_integer_ratio()) for x in equation] for equation in equations]).rref()
    return rank == len(signs) - 1 and all(echelon[i, i] == 1 and echelon[i, rank] <= 0 for i in range(rank))


def has_witness(problem, solution):
    points = problem.points.to_array()
    candidates = iter_witness_candidates(problem, solution, create_context())
    return any(is_exact_witness(points[rows], problem.signs[rows]) for rows in candidates)


def generate_nearly_collinear_classes(row_count, class_distance):
    """Return the points (x1, x2, x1 + 2^-41 z), which are exact, the equivalent points (x1, x2, z), and the labels."""
    random = np.random.default_rng(0)
    labels = np.arange(row_count) % 2
    x1, x2 = random.integers(-64, 64, (2, row_count)) / 64
    z = random.integers(0, 60, row_count) + class_distance * labels
    return np.column_stack([x1, x2, x1 + z * 2.0**-41]), np.column_stack([x1, x2, z]), labels


@pytest.mark.parametrize("row_count", [60, 2000], ids=["whole LP", "working set"])
def test_nearly_collinear_columns_need_a_change_of_variables(row_count, monkeypatch):
    points, equivalent_points, labels = generate_nearly_collinear_classes(row_count, class_distance=40)
    problem = build_problem(points, labels, scale=None)
    expected = solve_primal(equivalent_points, problem.signs)

    solution = solve_problem(problem)
    assert get_outcomes(solution.trace)["collinearity-preconditioning"] is Outcome.DONE
    assert problem.compute_objective(solution.hyperplane) == pytest.approx(expected, abs=1e-4)

    monkeypatch.setattr(collinearity, "_find_near_dependence", lambda *_: None)
    assert problem.compute_objective(solve_problem(problem).hyperplane) > expected + 0.1


@pytest.mark.parametrize(("row_count", "feature_count"), [(200, 20), pytest.param(700, 252, marks=pytest.mark.slow)])
def test_a_column_with_two_scales_needs_rescaling(row_count, feature_count, monkeypatch):
    """There are too many features for the dual simplex fallback. The small values of x1 are negligible."""
    monkeypatch.setattr(pivoting, "MAX_FEATURES", min(pivoting.MAX_FEATURES, feature_count - 1))
    points = np.random.default_rng(0).standard_normal((row_count, feature_count))
    labels = np.arange(row_count) % 2
    is_large = np.arange(row_count) % 10 < 4
    expected = solve_primal(np.column_stack([np.where(is_large, points[:, 0], 0), points[:, 1:]]), 2.0 * labels - 1)
    points[is_large, 0] *= 1e14
    problem = build_problem(points, labels, scale=None)

    solution = solve_problem(problem)
    assert get_outcomes(solution.trace)["heavy-tails"] is Outcome.DONE
    assert solution.status is Status.OPTIMAL
    assert problem.compute_objective(solution.hyperplane) == pytest.approx(expected, abs=1e-7)

    monkeypatch.setattr(columns, "has_heavy_tails", lambda _: False)
    assert solve_problem(problem).status is Status.NOT_CONVERGED


@pytest.mark.parametrize("seed", range(3))
def test_data_that_no_scaling_suits_needs_the_dual_simplex_method(seed, monkeypatch):
    problem = build_problem(*generate_lognormal_separable_classes(seed), scale=None)
    solution = solve_problem(problem)
    assert get_outcomes(solution.trace)["dual-simplex"] is Outcome.DONE
    assert problem.compute_margins(solution.hyperplane).min() > 0

    monkeypatch.setattr(columns, "pivot_to_optimum", lambda _problem, start, _context: start)
    assert problem.compute_objective(solve_problem(problem).hyperplane) > 1


def test_a_failure_of_floating_point_needs_the_rational_simplex_method():
    points = np.exp(20 * np.random.default_rng(1).standard_normal((60, 3)))
    labels = points[:, 0] > np.exp(-20)
    problem = build_problem(points, labels, scale=None)
    context = create_context()
    solution = solve_problem(problem)
    assert solution.status is Status.NOT_CONVERGED
    assert problem.compute_objective(solution.hyperplane) > 0.5

    confirmed = confirm_optimum(problem, context, solution)
    assert get_outcomes(context.trace.get_steps())["rational-simplex"] is Outcome.DONE
    assert (confirmed.status, confirmed.objective) == (Status.OPTIMAL, 0)
    assert problem.compute_margins(confirmed.hyperplane).min() > 0


def test_a_margin_below_the_tolerances_of_highs_needs_the_hinge_loss_after_minimax(monkeypatch):
    points, _, labels = generate_nearly_collinear_classes(60, class_distance=70)
    problem = build_problem(points, labels, loss=Loss.MINIMAX, scale=None)
    solution = solve_problem(problem)
    assert "highs-minimax" in get_outcomes(solution.trace)
    assert problem.compute_margins(solution.hyperplane).min() > 0

    monkeypatch.setattr(minimax, "solve_hinge", lambda hinge, *_: Solution.unsolved(hinge))
    assert problem.compute_margins(solve_problem(problem).hyperplane).min() <= 0


def generate_sentinel_classes(row_count, feature_count, seed):
    points, labels = generate_overlapping_classes(row_count, feature_count, seed)
    points[np.random.default_rng(seed).random(points.shape) < 0.4] = 1e30
    return points, labels


def generate_radial_basis_classes(seed):
    """Twenty-two smooth functions of one variable."""
    random = np.random.default_rng(seed)
    t = random.standard_normal(1000)
    return np.exp(-((t[:, None] - np.linspace(-2, 2, 22)) ** 2)), t + random.standard_normal(1000) > 0


@pytest.mark.parametrize(
    ("search", "generate_classes", "seeds"),
    [
        ("_search_without_sentinels", partial(generate_sentinel_classes, 8000, 8), [1, 3, 4]),
        ("_search_central_rows", generate_radial_basis_classes, [25, 32, *range(20)]),
        ("_search_by_pivoting", partial(generate_sentinel_classes, 40, 3), [0, 1, 8]),
    ],
    ids=["without sentinels", "central rows", "witness-by-pivoting"],
)
def test_a_witness_needs_each_fallback_search(search, generate_classes, seeds, monkeypatch):
    """Which inputs need a search depends on rounding errors, and so on the BLAS. One of the seeds must."""

    def needs_search(seed):
        problem = build_problem(*generate_classes(seed), scale=None)
        solution = solve_problem(problem)
        if not has_witness(problem, solution):
            return False
        with monkeypatch.context() as patch:
            patch.setattr(witness, search, lambda *_: ())
            return not has_witness(problem, solution)

    assert any(needs_search(seed) for seed in seeds)


# No input is known that needs the following fallbacks, so these tests inject the failure.


def test_a_separating_estimate_is_rescaled_if_highs_fails(monkeypatch):
    case = generate_input("separable", 2000, 8)
    form = build_form(build_problem(case.points, case.labels))
    context = create_context()
    estimate = band.estimate_optimum(form, context)
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda _: highspy.HighsModelStatus.kSolveError)
    result = working_set.solve_from_estimate(form, estimate, context)
    assert form.compute_slacks(result.w).max() <= 0
    outcomes = get_outcomes(context.trace.get_steps())
    assert outcomes["highs-working-set"] is Outcome.HIGHS_ERROR
    assert outcomes["rescale-estimate"] is Outcome.DONE
    assert not working_set.solve_from_estimate(form, None, context).is_optimal


def test_the_whole_program_is_solved_if_highs_rejects_the_basis(monkeypatch):
    points, labels = generate_overlapping_classes(900, 8, 0)
    problem = build_problem(points, labels)
    monkeypatch.setattr(highspy.Highs, "setBasis", lambda *_: highspy.HighsStatus.kError)
    solution = solve_problem(problem)
    outcomes = get_outcomes(solution.trace)
    assert outcomes["highs-working-set"] is Outcome.HIGHS_ERROR
    assert outcomes["highs-whole-lp"] is Outcome.DONE
    assert "dual-simplex" not in outcomes
    assert solution.objective == pytest.approx(solve_primal(points, problem.signs), abs=1e-7)


def test_newtons_method_gives_the_estimate_if_the_interior_point_method_fails(monkeypatch):
    points, labels = generate_overlapping_classes(400, 20, 0)
    problem = build_problem(points, labels)
    monkeypatch.setattr(band, "MIN_INTERIOR_POINT_DIMENSION", 20)
    monkeypatch.setattr(central_path, "MAX_ITERATIONS", 2)
    solution = solve_problem(problem)
    outcomes = get_outcomes(solution.trace)
    assert outcomes["central-path"] is Outcome.ITERATION_LIMIT
    assert outcomes["newton-band"] is outcomes["highs-working-set"] is Outcome.DONE
    assert solution.objective == pytest.approx(solve_primal(points, problem.signs), abs=1e-7)


def test_the_postsolved_hyperplane_is_used_if_highs_fails(monkeypatch):
    case = generate_text_input(300, 5000, 30)
    problem = build_problem(case.points, case.labels, scale=None)
    assert "wide-sparse-shortcut" not in get_outcomes(solve_problem(problem).trace)
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda _: highspy.HighsModelStatus.kSolveError)
    solution = solve_problem(problem)
    outcomes = get_outcomes(solution.trace)
    assert outcomes["highs-whole-lp"] is Outcome.HIGHS_ERROR
    assert outcomes["wide-sparse-shortcut"] is Outcome.DONE
    assert problem.compute_margins(solution.hyperplane).min() >= 1
