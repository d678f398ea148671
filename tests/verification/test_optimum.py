"""`linsep verify` proves that an objective is the minimum, and rejects one that is not."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import load_iris

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.schemas.redaction import redact_model
from linsep.solver import Hyperplane, Solution, Status
from linsep.tables.reading import open_upload
from linsep.training.methods.programs import trainer
from linsep.verification import verify
from tests.calls import encode_npy, make_overlapping_table
from tests.hard_inputs import make_hard_input
from tests.inputs import generate_text_input
from tests.qsopt import needs_qsopt, solve_robust_exactly
from tests.training.fits import generate_irregular
from tests.verification.documents import PROVED, build_body, create_document, edit_document, verify_document

IRIS_POINTS, IRIS_LABELS = load_iris(return_X_y=True)
IRIS = build_body(IRIS_POINTS[50:], IRIS_LABELS[50:])
WEIGHTS = [0.3, 1, 2, 7.5] * 25
PROGRAMS = [
    {},
    {"weights": WEIGHTS},
    {"intercept": False},
    {"penalty": 0.02},
    {"penalty": 1e-9},
    {"penalty": 10},
    {"penalty": "auto"},
    {"penalty": 0.02, "standardize": False, "intercept": False},
    {"increasing": ["x1", "x3"], "decreasing": ["x4"], "positive": 2},
    {"increasing": ["x2"], "penalty": 0.01, "weights": WEIGHTS, "positive": 2},
    {"method": "perceptron", "margins": WEIGHTS, "weights": WEIGHTS[::-1]},
    {"max_features": 2},
    {"curves": ["x1", "x3"], "penalty": 0.01},
    {"curves": "auto", "penalty": 0.05, "intercept": False, "decreasing": ["x2"], "positive": 2},
    {"degree": 2, "penalty": 0.01},
]
SEEDS = [pytest.param(seed, marks=[pytest.mark.slow] if seed >= 12 else []) for seed in range(500)]


def assert_optimum_proved(document, body):
    report = verify_document(document, body)
    assert report.outcome == "proved", report.conclusion
    assert "objective is the optimum" in report.conclusion, report.caveats
    assert not [path for path in report.not_checked if "objective" in path or "optimum" in path]
    return report


def assert_rejected(document, body, message=""):
    report = verify_document(document, body)
    assert report.outcome == "rejected", report.conclusion
    assert message in report.conclusion


def replace_solution(monkeypatch, edit_solution):
    """Make the trainer serve `edit_solution(problem, optimum)`, so that the rest of the document is consistent."""
    solve_and_decide = trainer.solve_and_decide

    def solve_and_edit(problem, *arguments):
        solution, verdict = solve_and_decide(problem, *arguments)
        return edit_solution(problem, solution), verdict

    monkeypatch.setattr(trainer, "solve_and_decide", solve_and_edit)
    monkeypatch.setattr(trainer, "find_optimum", lambda *arguments: solve_and_edit(*arguments)[0])


@pytest.mark.parametrize("route", ["/fit", "/separability"])
def test_the_optimum_of_iris_is_printed_as_a_fraction(post_data, run_verify, route):
    output = run_verify(post_data(IRIS, route), IRIS, PROVED)
    assert "The objective is the optimum, 14/125." in output.splitlines()[0]


@pytest.mark.parametrize("options", PROGRAMS, ids=lambda options: "-".join(options))
def test_each_program_is_proved_and_an_edited_objective_is_rejected(options):
    body = IRIS | options
    document = create_document(body)
    assert_optimum_proved(document, body)
    for factor in (1 + 1e-5, 1 - 1e-5):
        assert_rejected(edit_document(document, {"objective": document["objective"] * factor}), body, "objective")


@pytest.mark.parametrize("options", PROGRAMS, ids=lambda options: "-".join(options))
@pytest.mark.parametrize("step", [1e-4, 0.3])
def test_a_worse_hyperplane_at_its_true_objective_is_rejected(monkeypatch, options, step):
    body = IRIS | options
    optimal = create_document(body)

    def worsen_solution(problem, solution):
        a, b = solution.hyperplane
        # Where the optimum is flat, a small step changes nothing.
        for size in step * 2.0 ** np.arange(20):
            hyperplane = Hyperplane(a, b + size) if problem.intercept else Hyperplane(a * (1 + size), 0.0)
            objective = problem.compute_objective(hyperplane)
            if objective > solution.objective * (1 + 1e-5):
                break
        return Solution(Status.OPTIMAL, hyperplane, objective, objective, solution.duals)

    replace_solution(monkeypatch, worsen_solution)
    worse = create_document(body)
    report = verify_document(worse, body)
    assert report.outcome == "proved"
    assert "optimum" not in report.conclusion
    assert any("not proved that objective is the minimum" in caveat for caveat in report.caveats)

    # The true certificate fails, and so does one that is scaled to give the worse objective.
    certificate = optimal["optimum_certificate"]
    assert_rejected(worse | {"optimum_certificate": certificate}, body, "optimum_certificate")
    if certificate["rows"]:
        excess = (worse["objective"] - optimal["objective"]) / len(certificate["rows"])
        inflated = certificate | {"multipliers": [value + excess for value in certificate["multipliers"]]}
        assert_rejected(worse | {"optimum_certificate": inflated}, body)


@pytest.mark.parametrize("omitted", [{"features": ["x1", "x2", "x3"]}, {"intercept": False}], ids=str)
def test_the_optimum_of_a_restricted_program_is_rejected(monkeypatch, omitted):
    restricted_body = build_body(IRIS_POINTS[50:, :3], IRIS_LABELS[50:]) if "features" in omitted else IRIS | omitted
    restricted = create_document(restricted_body)
    a = np.append(restricted["hyperplane"]["a"], 0)[:4]
    objective = restricted["objective"]
    hyperplane = Hyperplane(a, restricted["hyperplane"]["b"])
    replace_solution(monkeypatch, lambda _, old: Solution(Status.OPTIMAL, hyperplane, objective, objective, old.duals))
    forged = create_document(IRIS) | {"optimum_certificate": restricted["optimum_certificate"]}
    assert_rejected(forged, IRIS, "does not prove the hyperplane optimal")


def test_an_optimum_that_ignores_a_difference_below_the_tolerances_is_not_proved(monkeypatch):
    """The last feature is 1e9, and a little more in one support vector, so the old multipliers nearly balance it."""
    optimal = create_document(IRIS)
    leak = 1e9 + 1e-3 * (np.arange(100) == 77)
    body = build_body(np.column_stack([IRIS_POINTS[50:], leak]), IRIS_LABELS[50:])
    assert create_document(body)["objective"] < 0.99 * optimal["objective"]
    hyperplane = Hyperplane(np.append(optimal["hyperplane"]["a"], 0), optimal["hyperplane"]["b"])
    replace_solution(monkeypatch, lambda _, old: Solution(Status.OPTIMAL, hyperplane, 0.112, 0.112, old.duals))
    forged = create_document(body) | {"optimum_certificate": optimal["optimum_certificate"]}
    report = verify_document(forged, body)
    assert "optimum" not in report.conclusion
    assert "optimum_certificate" in report.not_checked
    assert any("exact arithmetic gives only the lower bound" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"multipliers": lambda values: [1.0, *values[1:]]}, "exceeds that row's weight"),
        ({"multipliers": lambda values: [-value for value in values]}, "greater than 0"),
        ({"multipliers": lambda values: values[1:]}, "one for each of its 5 rows"),
        ({"rows": lambda rows: [rows[1], *rows[1:]]}, "names one twice"),
        ({"rows": lambda rows: [-1, *rows[1:]]}, "names row -1"),
        ({"rows": [], "multipliers": []}, "optimum_certificate"),
        ({"tolerance": 1e300}, "optimum_certificate"),
        ({"a": [0.0] * 4, "b": 0.0}, "neither in a model"),
    ],
)
def test_a_malformed_certificate_is_rejected(changes, message):
    edits = {f"optimum_certificate.{name}": value for name, value in changes.items()}
    assert_rejected(edit_document(create_document(IRIS), edits), IRIS, message)


@pytest.mark.parametrize("route", ["/fit", "/separability"])
def test_each_inseparable_pair_has_its_own_certificate(route):
    body = build_body(IRIS_POINTS[:, :2], IRIS_LABELS)
    document = create_document(body, route)
    assert ["optimum_certificate" in pair for pair in document["pairs"]] == [False, False, True]
    assert_optimum_proved(document, body)
    assert_rejected(edit_document(document, {"pairs.2.objective": lambda value: value * (1 + 1e-5)}), body)


def test_an_objective_of_zero_needs_no_certificate():
    body = build_body(IRIS_POINTS[:100], IRIS_LABELS[:100])
    document = create_document(body)
    assert "optimum_certificate" not in document
    report = verify_document(document, body)
    assert "1 against 0: objective is the minimum, since no loss is below 0." in report.checked
    assert not any("minimum" in caveat for caveat in report.caveats)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_gap_program_is_proved(intercept):
    body = build_body(IRIS_POINTS[:100], IRIS_LABELS[:100], method="gap", intercept=intercept)
    assert_optimum_proved(create_document(body), body)


def test_a_group_of_duplicates_is_listed_once():
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(50, 150), 60))
    body = build_body(IRIS_POINTS[rows], IRIS_LABELS[rows])
    document = create_document(body)
    assert len(document["optimum_certificate"]["rows"]) == 5
    assert "14/125" in assert_optimum_proved(document, body).conclusion


def test_a_large_program_is_proved_without_rational_elimination(monkeypatch):
    monkeypatch.setattr("linsep.proof.prove_hinge_bound", None)
    content = encode_npy(make_overlapping_table(40_000, 26))
    reading = open_upload(Upload(content, filename="a.npy"), FitOptions, Limits())
    model = operations.fit_model(reading.read_dataset(), reading.options, Deadline())
    report = verify(model.model_dump_json().encode(), Upload(content, filename="a.npy"))
    assert "objective is the optimum" in report.conclusion


def test_row_numbers_count_the_dropped_rows():
    body = {"points": [[None] * 4, *IRIS["points"]], "labels": [1, *IRIS["labels"]], "missing": "drop"}
    document = create_document(body)
    assert document["optimum_certificate"]["rows"] == [21, 23, 28, 78, 85]
    assert_optimum_proved(document, body)


def test_sparse_rows_with_a_penalty():
    case = generate_text_input(600, 4000, per_row=10)
    lines = (
        f"{label} " + " ".join(f"{k + 1}:{value:.3f}" for k, value in sorted(zip(row.indices, row.data, strict=True)))
        for label, row in zip(case.labels, (case.points[[index]] for index in range(600)), strict=True)
    )
    content = "\n".join(lines).encode()
    reading = open_upload(Upload(content, filename="a.libsvm", query=[("penalty", "0.03")]), FitOptions, Limits())
    data = reading.read_dataset()
    assert data.points.is_sparse
    model = operations.fit_model(data, reading.options, Deadline())
    report = verify(model.model_dump_json().encode(), Upload(content, filename="a.libsvm"))
    assert "objective is the optimum" in report.conclusion


@needs_qsopt
@pytest.mark.parametrize("seed", SEEDS)
def test_the_optimum_agrees_with_an_exact_solver(seed):
    points, labels = generate_irregular(seed, rows=60 + seed % 50, features=1 + seed % 7)
    body = build_body(points.round(2), labels ^ (np.arange(len(labels)) % 7 == 0))
    optimum = solve_robust_exactly(np.array(body["points"]), np.array(body["labels"]))
    document = create_document(body)
    assert document["objective"] == pytest.approx(optimum, rel=1e-7)
    if optimum:
        conclusion = assert_optimum_proved(document, body).conclusion
        assert Fraction(re.search(r"optimum, ([\d/]+)\.", conclusion)[1]) == optimum


@pytest.mark.parametrize("seed", [*range(8, 22), pytest.param(22, marks=pytest.mark.slow), 23])
def test_an_ill_conditioned_model_is_not_rejected(seed):
    case = make_hard_input(seed, max_features=6)
    body = build_body(case.points, case.labels)
    assert verify_document(create_document(body), body).outcome == "proved"


def test_a_read_key_gets_no_certificate_and_an_import_drops_it(http):
    document = create_document(build_body(IRIS_POINTS, IRIS_LABELS))
    assert "optimum_certificate" not in http.post("/models", json=document).text
    redact_model(document)
    assert "optimum_certificate" not in json.dumps(document["pairs"])
    assert "optimum_certificate" in document["notes"][-1]["message"]


LOGISTIC_OPTIONS = [
    {"ridge": 0.01},
    {"ridge": 0},
    {"ridge": "auto"},
    {"ridge": 0.001, "penalty": 0.05, "weights": WEIGHTS},
    {"ridge": 0.01, "intercept": False, "standardize": False},
    {"ridge": 0.01, "increasing": ["x1", "x2"], "decreasing": ["x3"], "positive": 2},
    {"ridge": 0.01, "curves": ["x3"]},
    {"ridge": 0.01, "degree": 2},
    {"ridge": 0.01, "penalty": 0, "points": [[*point, 3.7e25, 1e11 + point[0] ** 2] for point in IRIS["points"]]},
    {"ridge": 0.01, "points": IRIS_POINTS.tolist(), "labels": IRIS_LABELS.tolist()},
]


@pytest.mark.parametrize("options", LOGISTIC_OPTIONS, ids=lambda options: "-".join(options))
def test_a_logistic_model_has_a_gradient_of_zero(options):
    body = IRIS | {"method": "logistic"} | options
    report = verify_document(create_document(body), body)
    assert any(finding.startswith("The gradient of the objective is 0") for finding in report.checked), report


def test_a_logistic_model_of_another_ridge_is_rejected_at_its_true_objective():
    body = IRIS | {"method": "logistic", "ridge": 0.01}
    document = create_document(body)
    squared_norm = float(((document["hyperplane"]["a"] * IRIS_POINTS[50:].std(axis=0)) ** 2).sum())
    changes = {"ridge": 0.0101, "options.ridge": 0.0101, "objective": document["objective"] + 0.0001 * squared_norm}
    assert_rejected(edit_document(document, changes), body, "its gradient is not 0")
