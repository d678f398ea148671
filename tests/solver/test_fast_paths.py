"""Ordinary data never needs a fallback. These tests read the trace, so they do not depend on timing."""

import numpy as np
import pytest
from scipy.ndimage import zoom
from sklearn.datasets import load_digits

from linsep import operations
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from tests.inputs import generate_input, generate_text_input
from tests.training.fits import fit

PROOF = {"deduplicate-rows", "proof-from-incumbent"}
OVERLAPPING = PROOF | {"newton-band", "highs-working-set", "least-norm", "witness-basis"}
SEPARABLE = PROOF | {"highs-working-set", "maximum-margin", "dual-active-set", "interior-point", "wolfe"}
# Newton's method takes 20 to 60 steps on these, and its limit is 250.
MAX_ROUNDS = {
    "newton-band": 100,
    "central-path": 40,
    "highs-working-set": 3,
    "interior-point": 120,
    "maximum-margin": 6,
    "wolfe": 30,
}


def assert_uses_only_steps(model, allowed):
    assert {step.name for step in model.solver} <= allowed
    for step in model.solver:
        # A random sample of rows may contain no witness, and then a larger one is drawn.
        assert step.outcome == "done" or (step.name, step.calls) == ("witness-basis", 1)
        assert step.rounds <= MAX_ROUNDS.get(step.name, np.inf)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "features"),
    [("gaussian", 20), ("gaussian", 100), ("mixed", 24), ("heavy-tailed", 15), ("one-hot", 60), ("repeats", 12)],
)
def test_tall_data(kind, features, seed):
    case = generate_input(kind, 8000, features, seed)
    model = fit(case.points, case.labels)
    assert model.separable is False
    assert {"newton-band", "highs-working-set"} <= {step.name for step in model.solver}
    assert_uses_only_steps(model, OVERLAPPING)


@pytest.mark.parametrize("seed", range(3))
def test_tall_separable_data(seed):
    case = generate_input("separable", 8000, 15, seed)
    assert_uses_only_steps(fit(case.points, case.labels), SEPARABLE | {"newton-band"})


@pytest.mark.parametrize(
    ("kind", "rows", "features"), [("gaussian", 60, 2000), ("embeddings", 500, 256), ("one-hot", 150, 1000)]
)
def test_wide_data(kind, rows, features):
    case = generate_input(kind, rows, features)
    model = fit(case.points, case.labels)
    assert model.separable
    assert_uses_only_steps(model, SEPARABLE | {"column-generation", "newton-band", "central-path", "highs-whole-lp"})


def test_separable_wide_data_with_over_two_rows_for_each_feature():
    case = generate_input("embeddings", 900, 256)
    model = fit(case.points, case.labels)
    assert model.separable
    assert_uses_only_steps(model, SEPARABLE | {"central-path"})


@pytest.mark.parametrize(("kind", "features"), [("gaussian", 260), ("mixed", 260), ("one-hot", 300)])
def test_wide_data_that_overlaps(kind, features, monkeypatch):
    monkeypatch.setattr("linsep.proof.common_point._solve_exactly", None)
    case = generate_input(kind, 2500, features)
    model = fit(case.points, case.labels)
    assert model.separable is False
    assert_uses_only_steps(model, OVERLAPPING - {"newton-band"} | {"central-path"})


@pytest.mark.parametrize("seed", [1, 6])
def test_rarely_nonzero_pixels_do_not_stall_the_central_path(seed):
    digits, labels = load_digits(return_X_y=True)
    enlarged = zoom(digits.reshape(-1, 8, 8), (1, 2, 2), order=1)
    images = np.zeros((2 * len(digits), 20, 20))
    for row, (top, left) in enumerate(np.random.default_rng(seed).integers(0, 5, (len(images), 2))):
        images[row, top : top + 16, left : left + 16] = enlarged[row % len(digits)]
    model = fit(np.round(16 * images).reshape(len(images), -1), np.tile(labels, 2) % 2)
    assert model.separable is False
    [path] = [step for step in model.solver if step.name in ("central-path", "newton-band")]
    assert (path.name, path.outcome) == ("central-path", "done")
    assert path.rounds <= 30 * path.calls


@pytest.mark.parametrize("options", [{}, {"penalty": 0.01}, {"increasing": ["x1", "x20"]}], ids=str)
def test_constant_columns_change_nothing(options):
    case = generate_input("mixed", 3000, 10)
    padded = np.hstack([case.points, np.tile(np.arange(12.0), (3000, 1))])
    model = fit(padded, case.labels, **options)
    expected = fit(padded[:, :11], case.labels, **restrict_to_first_column(options))
    assert model.objective == pytest.approx(expected.objective, rel=1e-9)
    assert model.hyperplane.a == pytest.approx(expected.hyperplane.a + [0] * 11, rel=1e-6, abs=0)


def restrict_to_first_column(options):
    return options | {"increasing": ["x1"]} if "increasing" in options else options


def test_under_a_penalty_separable_data_gets_at_most_two_witness_searches():
    case = generate_input("separable", 20_000, 20)
    model = fit(case.points, case.labels, penalty=0.003)
    assert model.separable
    assert sum(step.calls for step in model.solver if step.name.startswith("witness")) <= 2


@pytest.mark.parametrize(("rows", "features"), [(30_000, 80), (20_000, 60), (40_000, 50)])
def test_rows_that_tie_on_the_margin_need_no_more_rounds(rows, features):
    case = generate_input("one-hot", rows, features, 5)
    assert [step.rounds for step in fit(case.points, case.labels).solver if step.name == "highs-working-set"] == [1]


def test_a_weak_penalty_on_text_is_solved_whole():
    case = generate_text_input(1500, 20_000, 20)
    model = operations.fit_model(case.to_dataset(), FitOptions(penalty=0.003), Deadline())
    assert [step.calls for step in model.solver if step.name == "highs-whole-lp"] == [1]
    assert [step.rounds for step in model.solver if step.name == "column-generation"] == [2]
    margins = (2 * case.labels - 1) * (case.points @ np.array(model.hyperplane.a) - model.hyperplane.b)
    one_norm = np.abs(model.hyperplane.a) @ case.points.toarray().std(axis=0)
    expected = np.maximum(1 - margins, 0) @ (1 / np.bincount(case.labels)[case.labels]) + 0.003 * one_norm
    assert model.objective == pytest.approx(expected, rel=1e-7)


def test_rows_are_sampled_under_weights_whose_sum_nearly_overflows():
    case = generate_input("gaussian", 3000, 4)
    weighted = fit(case.points, case.labels, np.full(3000, 4e304), method="perceptron")
    assert weighted.objective / 4e304 == pytest.approx(fit(case.points, case.labels, method="perceptron").objective)


def test_a_fallback_appears_in_the_trace():
    model = fit([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6000000000000001]], [1, 1, 0])
    outcomes = {step.name: step.outcome for step in model.solver}
    assert (outcomes["proof-from-incumbent"], outcomes["rational-wolfe"]) == ("no proof", "done")


@pytest.mark.parametrize("options", [{"cv": 4}, {"max_features": 2, "cv": 2}, {"penalty": "auto", "cv": 2}], ids=str)
def test_only_the_served_model_gets_a_verdict(options):
    case = generate_input("gaussian", 200, 6)
    steps = fit(case.points, case.labels, **options).solver
    assert sum(step.calls for step in steps if step.name == "proof-from-incumbent") == 1
    assert sum(step.calls for step in steps if step.name == "deduplicate-rows") > options["cv"]


def test_the_artificial_program_is_the_one_that_is_solved():
    case = generate_input("separable", 3000, 8)
    names = {step.name for step in fit(case.points, case.labels, method="artificial").solver}
    assert "highs-minimax" in names
    assert names.isdisjoint({"newton-band", "highs-working-set", "highs-whole-lp"})


@pytest.mark.parametrize("options", [{}, {"penalty": 0.02}], ids=str)
def test_a_nondegenerate_optimum_needs_no_tie_breaking(options):
    case = generate_input("gaussian", 3000, 12)
    assert "least-norm" not in {step.name for step in fit(case.points, case.labels, **options).solver}
