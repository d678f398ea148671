"""Verdicts and kinds of separation where the last digits matter."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.oracles import assert_proved, find_boundary_rows
from tests.ordinary_inputs import FAMILIES as ORDINARY_FAMILIES
from tests.ordinary_inputs import make_ordinary_input
from tests.qsopt import solve_robust_exactly
from tests.rounding_inputs import FAMILIES, TRANSFORMS, generate_rounding_input, judge_verdict
from tests.training.fits import analyze_separability, fit, get_note_codes, to_signs

CASES = Path(__file__).parents[1] / "cases"


def load_case(name):
    table = np.loadtxt(CASES / name, delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1].astype(int)


@pytest.mark.parametrize("method", ["robust", "perceptron", "artificial", "gap", "logistic", "fewest-errors"])
def test_julian_dates_a_day_apart_are_separable(method):
    points, labels = load_case("julian.csv")
    model = fit(points, labels, method=method)
    assert (model.separable, model.redundant) == (True, [])
    assert_proved(model.certificate, points, to_signs(labels), True)
    if method == "fewest-errors":
        assert model.objective == model.lower_bound == 0


def test_halves_that_are_exact_in_float32_are_separable():
    body = json.loads((CASES / "halves.json").read_text())
    model = fit(body["points"], body["labels"])
    assert (model.separable, model.training.errors) == (True, 0)


def test_a_standardized_table_keeps_its_kind_of_separation(http):
    raw, standardized = (analyze_separability(*load_case(name)) for name in ("z-scored-raw.csv", "z-scored.csv"))
    assert standardized.separation == raw.separation == "quasi-complete"
    assert (standardized.boundary_rows, standardized.diverging) == (
        raw.boundary_rows,
        {"(intercept)": "+"} | raw.diverging,
    )
    response = http.post("/fit?label=y&method=logistic&ridge=0", files={"file": (CASES / "z-scored.csv").read_bytes()})
    assert response.status_code == 422
    assert "quasi-complete" in response.json()["detail"]


def test_integers_have_no_rounded_digits():
    assert "last-digits" not in get_note_codes(fit(*load_case("year-cubed.csv"), method="logistic", ridge=0))


def test_a_hyperplane_in_float32_rounding_is_a_verdict_with_a_note():
    random = np.random.default_rng(0)
    points = (random.standard_normal((60, 8)) @ random.standard_normal((8, 40))).astype(np.float32)
    model = fit(points, np.arange(60) % 2)
    assert (model.separable, model.redundant) == (True, [])
    assert "last-digits" in get_note_codes(model)


@pytest.mark.parametrize("seed", [*range(6 * len(FAMILIES)), 213])
def test_the_verdict_agrees_with_exact_arithmetic(seed):
    case = generate_rounding_input(seed)
    answer = analyze_separability(case.points, case.labels)
    exact = solve_robust_exactly(case.points, case.labels)
    assert judge_verdict(case, answer, exact) != "wrong"
    if case.name not in TRANSFORMS:
        assert answer.separable == (exact == 0)
        assert answer.objective == pytest.approx(float(exact), abs=1e-6)
    elif answer.separable is False:
        assert answer.separation == "quasi-complete"
        assert answer.boundary_rows == find_boundary_rows(case.original, to_signs(case.labels))
        g = to_signs(case.labels) * (case.points @ answer.direction.a - answer.direction.b)
        assert np.abs(g[answer.boundary_rows]).max() < 1e-9 < 1 - 1e-6 < np.delete(g, answer.boundary_rows).min()


@pytest.mark.parametrize("family", ["totals", "shares", "low-rank", "float32", "float32-as-text"])
@pytest.mark.parametrize("repeat", range(3))
def test_false_has_an_exact_witness_wherever_one_exists(family, repeat):
    case = make_ordinary_input(ORDINARY_FAMILIES.index(family) + repeat * len(ORDINARY_FAMILIES), max_features=12)
    assert judge_verdict(case, fit(case.points, case.labels), solve_robust_exactly(case.points, case.labels)) == "right"


@pytest.mark.parametrize("seed", [0, 2, 12, 16, 18, 22, 27, 30, 35])
def test_make_classification_that_is_separable_only_in_its_last_bits_is_not_separable(seed):
    model = fit(*make_classification(random_state=seed))
    assert (model.separable, model.certificate.redundant_here is None) == (False, False)
    assert np.abs(model.hyperplane.a).max() < 1e3


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("depth", [0, 1e-11])
def test_a_thin_overlap_is_not_a_tie(transform, depth):
    points = np.array([[0, 0], [4, 4], [9, 9], [2, 2], [7, 7], [1, 8], [3, 5], [6, 1], [8, 5]], dtype=float)
    points[:3, 1] -= depth
    labels = [1, 1, 1, 0, 0, 1, 1, 0, 0]
    answer = analyze_separability(TRANSFORMS[transform](points, np.random.default_rng(0)), labels)
    assert answer.separation == ("overlap" if depth else "quasi-complete")


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("class_count", [2, 3])
def test_a_transformed_category_of_one_class_is_quasi_complete_separation(transform, class_count):
    random = np.random.default_rng(0)
    category = np.arange(200) % 5
    labels = random.integers(class_count, size=200)
    points = np.column_stack([np.eye(5)[category][:, 1:], random.standard_normal((200, 2))])
    transformed = TRANSFORMS[transform](points, random)
    assert analyze_separability(transformed, labels).separation == "overlap"
    assert analyze_separability(transformed, np.where(category == 2, 0, labels)).separation == "quasi-complete"


@pytest.mark.parametrize("seed", range(6))
def test_the_rounding_of_a_rescaled_column_is_no_separation(seed):
    random = np.random.default_rng(seed)
    points = random.standard_normal((40, 2)) + np.array([100, 0])
    answer = analyze_separability(np.column_stack([points, 12 * points[:, 0]]), np.arange(40) % 3)
    assert answer.separation == "overlap"
