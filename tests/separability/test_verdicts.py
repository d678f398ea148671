"""Verdicts, their proofs, and the kinds of separation."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from linsep import operations
from linsep.errors import TimeLimit
from linsep.reporting.notes.verdict import compute_separable_fraction
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from tests.hard_inputs import make_hard_input
from tests.inputs import generate_input
from tests.oracles import assert_proved, find_boundary_rows, solve_primal
from tests.training.fits import (
    analyze_separability,
    compute_margins,
    compute_robust_objective,
    fit,
    get_note_codes,
    make_dataset,
    to_signs,
)

CASES = [json.loads(line) for line in Path(__file__).with_name("verdicts.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_known_cases_over_http(http, case):
    body = {"H": case["H"], "M": case["M"]}
    points = np.array(case["H"] + case["M"], dtype=float)
    labels = np.array([1] * len(case["H"]) + [0] * len(case["M"]))
    model = Model.model_validate_json(http.post("/fit", json=body).content)
    answer = http.post("/separability", json=body).json()
    assert model.separable is answer["separable"] is case["separable"]
    assert answer["separation"] == case["separation"]
    for objective in (model.objective, answer["objective"], compute_robust_objective(model, points, labels)):
        assert objective == pytest.approx(case["objective"], abs=1e-9)
    assert any(model.hyperplane.a) == (case["name"] != "all-points-equal")
    assert_proved(model.certificate, points, to_signs(labels), case["separable"])
    if case["separable"]:
        predicted = http.post("/predict", json={"model_id": model.model_id, "points": points.tolist()}).json()
        assert predicted["labels"] == ["H" if label else "M" for label in labels]


@pytest.mark.parametrize("seed", range(96))
def test_hard_inputs_whose_answer_is_known(seed):
    case = make_hard_input(seed, max_features=8)
    points = case.points
    model = fit(points, case.labels)
    answer = analyze_separability(points, case.labels)
    assert model.separable is answer.separable is case.separable
    assert case.separation in (None, answer.separation)
    assert_proved(model.certificate, points, to_signs(case.labels), case.separable)
    if case.separable:
        assert (model.objective, model.training.errors) == (0, 0)
        margins = [compute_margins(model, point, label) for point, label in zip(points, case.labels, strict=True)]
        assert min(margins) >= 1 - 1e-9
    else:
        assert model.objective >= 2 / np.bincount(case.labels).max() - 1e-6


@pytest.mark.parametrize("seed", [2_000_535, 2_001_879, 2_002_311, 2_003_463, 3_001_191, 3_003_831])
def test_the_objective_counts_an_error_if_only_the_decimals_are_inseparable(seed):
    case = make_hard_input(seed)
    assert fit(case.points, case.labels).objective >= 2 / np.bincount(case.labels).max() - 1e-6


@pytest.mark.parametrize("seed", [1001, 1025, 1034, 1060])
def test_hard_inputs_in_many_dimensions(seed):
    case = make_hard_input(seed, max_features=120)
    answer = analyze_separability(case.points, case.labels)
    assert (answer.separable, answer.separation) == (case.separable, case.separation)


@pytest.mark.parametrize("seed", range(200, 224))
def test_the_verdict_is_invariant_under_permutation_duplication_and_affine_maps(seed):
    case = make_hard_input(seed, max_features=5)
    random = np.random.default_rng(seed)
    points = case.points
    labels = case.labels
    rows = random.permutation(len(labels))
    columns = random.permutation(points.shape[1])
    repeated = np.append(rows, random.integers(len(rows), size=len(rows)))
    one_exponent = (case.exponents == case.exponents[0]).all(axis=0)
    moved = replace(case, digits=case.digits + one_exponent * random.integers(-999, 999, len(columns)))
    rescaled = replace(case, digits=3 * case.digits, exponents=case.exponents + random.integers(-9, 9, len(columns)))
    kind = analyze_separability(points, labels).separation
    for changed, changed_labels in [
        (points[rows], labels[rows]),
        (points[:, columns], labels),
        (points, 1 - labels),
        (points[repeated], labels[repeated]),
        (moved.points, labels),
        (rescaled.points, labels),
    ]:
        answer = analyze_separability(changed, changed_labels)
        assert (answer.separable, answer.separation) == (case.separable, kind)


@pytest.mark.parametrize(("variables", "expected"), [(2, 14), (3, 104), pytest.param(4, 1882, marks=pytest.mark.slow)])
def test_counts_the_threshold_functions(variables, expected):
    """OEIS A000609. The two constant functions have one class, so they are counted without asking."""
    vertices = list(product([0, 1], repeat=variables))
    tables = [table for table in product([0, 1], repeat=len(vertices)) if 0 < sum(table) < len(vertices)]
    verdicts = [fit(vertices, table).separable for table in tables]
    assert None not in verdicts
    assert 2 + sum(verdicts) == expected


@pytest.mark.parametrize("size", [5e-324, 1e-310, 1e-200, 1e200, 4e307])
def test_the_ends_of_the_range_of_doubles(size):
    points = np.array([[1.0], [2.0], [-4.0], [4.0]]) * size
    for labels, separable in (([1, 0, 1, 0], True), ([1, 0, 0, 1], False)):
        model = fit(points, labels)
        assert model.separable is separable
        assert_proved(model.certificate, points, to_signs(labels), separable)


@pytest.mark.parametrize("features", [6, 90])
def test_columns_computed_from_others(features):
    """Shares sum to 1 only up to rounding, which as written is one more dimension."""
    case = generate_input("gaussian", 20 * features + 200, features)
    shares = np.exp(case.points) / np.exp(case.points).sum(axis=1, keepdims=True)
    model = fit(shares, case.labels)
    assert model.separable is False
    assert model.objective == pytest.approx(fit(shares[:, 1:], case.labels).objective, abs=1e-7)


def test_a_margin_of_one_rounding_is_a_tie():
    model = fit([[0.1, 0.3], [0.3, 0.9], [0.2, 0.6000000000000001]], [1, 1, 0])
    assert (model.separable, len(model.certificate.redundant_here)) == (False, 1)


def test_a_margin_between_a_tie_and_a_provable_hyperplane_gets_the_thin_gap_note():
    """The gap is 2.6 roundings of the two terms. A tie needs at most 2, and a hyperplane more than 3."""
    start = 17 * 10**14 + np.array([0, 0, 1, 1]) * 10**12
    model = fit(np.column_stack([start, start + np.array([0, 1, 0, 1])]), [0, 1, 0, 1])
    assert (model.separable, model.certificate, model.margin) == (None, None, None)
    assert "thin-gap" in get_note_codes(model)


class CountingDeadline(Deadline):
    """Expires after `check_count` calls of `check_expired`, on any machine."""

    def __init__(self, check_count):
        super().__init__()
        self.remaining_checks = check_count

    def check_expired(self):
        self.remaining_checks -= 1
        if self.remaining_checks < 0:
            raise self.make_error()


def test_a_timeout_never_gives_a_wrong_verdict():
    case = generate_input("gaussian", 600, 8)
    outcomes = []
    for check_count in range(40):
        try:
            model = operations.fit_model(
                make_dataset(case.points, case.labels), FitOptions(), CountingDeadline(check_count)
            )
        except TimeLimit:
            outcomes.append("no hyperplane")
        else:
            outcomes.append(model.separable)
            assert ("time-limit" in get_note_codes(model)) == (model.separable is None)
    assert list(dict.fromkeys(outcomes)) == ["no hyperplane", None, False]


@pytest.mark.parametrize("seed", range(60))
def test_boundary_rows_and_direction(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([8, 30, 200]))
    features = int(random.choice([2, 4, 9, 14]))
    points = (random.random((rows, features)) < random.choice([0.05, 0.4], features)) * random.integers(
        1, 3, (rows, features)
    )
    points = np.column_stack([points, points[:, 0] + points[:, 1]])
    scores = points[:, :2] @ random.integers(-1, 2, 2) - seed % 2
    labels = np.where(scores == 0, random.integers(2, size=rows), scores > 0)
    labels[:2] = 0, 1
    expected = find_boundary_rows(points, to_signs(labels))
    units = 10.0 ** (3 * random.integers(3, size=features + 1))
    answer = analyze_separability(points * units, labels)
    assert answer.separation == {0: "complete", rows: "overlap"}.get(len(expected), "quasi-complete")
    if answer.separation == "quasi-complete":
        assert answer.boundary_rows == expected
        g = to_signs(labels) * (points * units @ answer.direction.a - answer.direction.b)
        assert np.abs(g[expected]).max() < 1e-9
        assert np.delete(g, expected).min() > 1 - 1e-6
        coefficients = zip(["(intercept)", *answer.features], [-answer.direction.b, *answer.direction.a], strict=True)
        assert answer.diverging == {name: "+-"[value < 0] for name, value in coefficients if value}


def test_names_the_categories_that_occur_in_one_class_only():
    random = np.random.default_rng(0)
    category = random.integers(6, size=5000)
    labels = random.integers(2, size=5000)
    labels[category == 2] = 0
    labels[category == 5] = 1
    answer = analyze_separability(np.column_stack([np.eye(6)[category], random.standard_normal((5000, 3))]), labels)
    assert answer.diverging == {"x3": "-", "x6": "+"}
    assert answer.boundary_rows == np.flatnonzero(~np.isin(category, [2, 5])).tolist()


def test_notes_name_the_rows_as_they_were_sent():
    data = make_dataset([[0], [1], [1], [2], [3], [4], [-1]], [0, 0, 1, 1, 1, 1, 1])
    model = operations.fit_model(replace(data, row_numbers=np.arange(7) * 2), FitOptions(), Deadline())
    notes = {note.code: note.rows for note in model.notes}
    assert notes["conflicting-duplicates"] == model.certificate.rows == [2, 4]
    assert notes["worst-rows"] == model.training.worst_rows
    assert model.training.worst_rows[0] == 12


def test_says_when_high_dimension_makes_separability_almost_certain():
    random = np.random.default_rng(0)
    assert "high-dimension" in get_note_codes(fit(random.standard_normal((40, 30)), np.arange(40) % 2))
    assert "high-dimension" not in get_note_codes(
        fit(np.arange(40)[:, None] + random.random((40, 3)), np.arange(40) >= 20)
    )
    duplicates = np.tile(random.standard_normal((40, 30)), (3, 1))
    assert "high-dimension" in get_note_codes(fit(duplicates, np.arange(120) % 2))
    assert [compute_separable_fraction(4, 2), compute_separable_fraction(202, 100)] == pytest.approx([14 / 16, 0.5])


def test_a_witness_keeps_a_row_whose_weight_underflows():
    assert fit([[0], [1e-200], [1e200]], [0, 1, 0]).certificate.rows == [0, 1, 2]


def test_wide_data_with_the_largest_double():
    points = np.random.default_rng(0).standard_normal((5, 12))
    points[0, 0] = np.finfo(float).max
    assert fit(points, [0, 1, 0, 1, 0], standardize=False).separable


def test_rare_sentinels_in_many_columns():
    case = generate_input("gaussian", 3000, 60)
    points = np.where(np.random.default_rng(0).random(case.points.shape) < 0.002, 1e30, case.points)
    model = fit(points, case.labels)
    assert model.separable is False
    assert compute_robust_objective(model, points, case.labels) == pytest.approx(model.objective)


def test_the_direction_names_one_pure_category_among_few_points():
    category = np.array([0, 0, 1, 1, 2, 2, 3, 3])
    assert analyze_separability(np.eye(4)[category], [0, 1, 0, 1, 0, 1, 1, 1]).diverging == {"x4": "+"}


def test_only_a_few_errors_suggest_typing_errors():
    case = generate_input("separable", 300, 2)
    flipped = np.random.default_rng(0).random(300)
    for fraction, suggests in ((0.01, True), (0.33, False)):
        [note] = [
            note for note in fit(case.points, case.labels ^ (flipped < fraction)).notes if note.code == "worst-rows"
        ]
        assert ("typing error" in note.message) is suggests


def test_a_note_is_not_repeated_for_every_pair():
    model = fit(np.random.default_rng(0).standard_normal((20, 30)), np.arange(20) % 5)
    messages = [note.message for note in model.notes if note.code == "high-dimension"]
    assert (len(messages), messages[-1].endswith("7 more pairs.")) == (3, True)


def test_selected_features_are_used_and_may_lose_the_separation():
    case = generate_input("separable", 200, 4)
    assert "separable-on-all" in get_note_codes(fit(case.points, case.labels, max_features=2))
    noisy = generate_input("gaussian", 200, 4)
    assert "separable-on-all" not in get_note_codes(fit(noisy.points, noisy.labels, max_features=2))
    model = fit(np.column_stack([noisy.points, np.ones(200)]), noisy.labels, max_features=4, penalty=0.3)
    assert model.selected == [name for name, a in zip(model.features, model.hyperplane.a, strict=True) if a]
    assert 0 < len(model.selected) < 4


@pytest.mark.parametrize(("method", "optimum"), [("artificial", 1), ("gap", 0)])
@pytest.mark.parametrize(("features", "members"), [(2, {"weights", "point"}), (150, set())])
def test_the_not_separable_error_has_the_optimum_and_a_certificate_of_bounded_size(
    http, method, optimum, features, members
):
    points = np.random.default_rng(0).standard_normal((5 * features + 10, features))
    labels = np.arange(5 * features + 10) % 2
    response = http.post("/fit", json={"points": points.tolist(), "labels": labels.tolist(), "method": method})
    problem = response.json()
    assert (response.status_code, problem["objective"]) == (422, pytest.approx(optimum))
    assert len(response.content) < 4096
    assert problem["certificate"].keys() == {"kind", "rows"} | members
    rows = problem["certificate"]["rows"]
    assert solve_primal(points[rows], to_signs(labels[rows])) > 1e-6
