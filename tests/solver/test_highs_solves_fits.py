"""HiGHS solves the linear program of every fit. These tests observe the real highspy objects."""

import highspy
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

from linsep import operations
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.solver.hinge.band import estimate_optimum
from linsep.solver.hinge.working_set import solve_from_estimate
from tests.inputs import generate_input, generate_text_input
from tests.oracles import solve_primal
from tests.solver.problems import build_form, build_problem, create_context
from tests.training.fits import fit, to_signs

OVERLAPPING_SHAPES = [("gaussian", 40, 3), ("mixed", 900, 12), ("one-hot", 700, 20), ("gaussian", 300, 55)]
SEPARABLE_SHAPES = [("separable", 12, 2), ("separable", 900, 10), ("gaussian", 90, 70), ("gaussian", 20, 150)]


@pytest.fixture
def highs_statuses(monkeypatch):
    """The model status after each call of `Highs.run` that has an objective. A search for a witness has none."""
    statuses = []
    run = highspy.Highs.run

    def run_and_record(solver):
        result = run(solver)
        if np.any(solver.getLp().col_cost_):
            statuses.append(solver.getModelStatus())
        return result

    monkeypatch.setattr(highspy.Highs, "run", run_and_record)
    return statuses


def assert_solved_by_highs(model, highs_statuses, program_count=1):
    assert len(highs_statuses) >= program_count
    assert set(highs_statuses) == {highspy.HighsModelStatus.kOptimal}
    highs_steps = [step for step in model.solver if "highs" in step.name]
    assert sum(step.calls for step in highs_steps) >= program_count
    assert {step.outcome for step in highs_steps} == {"done"}


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "perceptron"}, {"intercept": False}, {"penalty": 0.02}, {"method": "perceptron", "penalty": 0.5}],
    ids=str,
)
@pytest.mark.parametrize("shape", OVERLAPPING_SHAPES + SEPARABLE_SHAPES, ids=str)
def test_hinge_loss_is_solved_by_highs(shape, options, highs_statuses):
    case = generate_input(*shape, seed=len(str(options)))
    model = fit(case.points, case.labels, **options)
    assert_solved_by_highs(model, highs_statuses)
    expected = solve_primal(case.points, to_signs(case.labels), **options)
    assert model.objective == pytest.approx(expected, rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("method", ["artificial", "gap"])
@pytest.mark.parametrize("shape", SEPARABLE_SHAPES, ids=str)
def test_minimax_programs_are_solved_by_highs(shape, method, highs_statuses):
    case = generate_input(*shape)
    model = fit(case.points, case.labels, method=method)
    assert_solved_by_highs(model, highs_statuses)
    assert model.objective == pytest.approx(solve_primal(case.points, to_signs(case.labels), method), abs=1e-7)


@pytest.mark.parametrize("shape", [("gaussian", 60, 4), ("separable", 900, 10)], ids=str)
def test_sign_constraints_are_solved_by_highs(shape, highs_statuses):
    case = generate_input(*shape)
    model = fit(case.points, case.labels, increasing=case.features)
    assert_solved_by_highs(model, highs_statuses)
    assert model.objective == pytest.approx(solve_primal(case.points, to_signs(case.labels), lower=0), abs=1e-7)


def test_curves_are_solved_by_highs(highs_statuses):
    case = generate_input("gaussian", 400, 3)
    assert_solved_by_highs(fit(case.points, case.labels, curves=case.features), highs_statuses)


def test_each_pair_of_classes_is_solved_by_highs(highs_statuses):
    random = np.random.default_rng(0)
    labels = np.arange(240) % 4
    points = random.standard_normal((240, 3)) + 1.5 * labels[:, None]
    model = fit(points, labels)
    assert_solved_by_highs(model, highs_statuses, program_count=6)
    assert {pair.separable for pair in model.pairs} == {True, False}
    for pair in model.pairs:
        is_in_pair = np.isin(labels, [pair.positive, pair.negative])
        expected = solve_primal(points[is_in_pair], to_signs(labels[is_in_pair] == pair.positive))
        assert pair.objective == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("shape", [(300, 5000, 30), (1000, 700, 12, 0, 0.0)], ids=["fully presolved", "with a core"])
def test_sparse_text_is_solved_by_highs(shape, highs_statuses):
    model = operations.fit_model(generate_text_input(*shape).to_dataset(), FitOptions(), Deadline())
    assert_solved_by_highs(model, highs_statuses)
    assert model.separable
    assert "singleton-presolve" in {step.name for step in model.solver}


def test_the_shortcut_for_wide_sparse_data_is_named(highs_statuses):
    model = operations.fit_model(generate_text_input(2500, 20_000).to_dataset(), FitOptions(), Deadline())
    assert model.separable
    assert highs_statuses == []
    names = [step.name for step in model.solver]
    assert "wide-sparse-shortcut" in names
    assert not any("highs" in name for name in names)


@pytest.mark.parametrize("shape", [("gaussian", 2000, 8), ("separable", 2000, 8), ("gaussian", 600, 60)], ids=str)
def test_the_hyperplane_comes_from_highs(shape, monkeypatch):
    """A change of 1e-11 to the duals that HiGHS returns must show in the result."""
    case = generate_input(*shape)
    form = build_form(build_problem(case.points, case.labels))
    estimate = estimate_optimum(form, create_context())
    original = solve_from_estimate(form, estimate, create_context())
    get_solution = highspy.Highs.getSolution

    def get_perturbed_solution(solver):
        solution = get_solution(solver)
        solution.row_dual = [dual + 1e-11 for dual in solution.row_dual]
        return solution

    monkeypatch.setattr(highspy.Highs, "getSolution", get_perturbed_solution)
    perturbed = solve_from_estimate(form, estimate, create_context())
    assert original.is_optimal
    assert not np.array_equal(perturbed.w, original.w)


def test_the_server_fits_wdbc_with_highs_and_predicts(http):
    table = load_breast_cancer(as_frame=True).frame
    response = http.post("/fit", files={"file": ("wdbc.csv", table.to_csv(index=False))})
    assert response.is_success, response.text
    model = response.json()
    assert model["separable"]
    assert model["objective"] == 0
    assert [step["outcome"] for step in model["solver"] if "highs" in step["name"]] == ["done"]
    rows = table.drop(columns="target").to_csv(index=False)
    response = http.post("/predict", params={"model_id": model["model_id"]}, files={"file": ("rows.csv", rows)})
    assert response.is_success, response.text
    assert response.json()["labels"] == table["target"].tolist()
