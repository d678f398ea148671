"""Edited documents whose certificates hold, but do not imply what the document claims."""

from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import load_iris

from linsep import proof
from linsep.points import DensePoints
from linsep.recipe import monomials
from linsep.solver import Hyperplane, Solution, Status
from linsep.training.methods.logistic import fitting
from tests.multiclass_inputs import generate_linear_machine
from tests.verification.documents import build_body, create_document, edit_document, verify_document

IRIS_POINTS, IRIS_LABELS = load_iris(return_X_y=True)
IRIS = build_body(IRIS_POINTS[50:], IRIS_LABELS[50:])
ZERO_MULTIPLIERS = {"rows": [], "multipliers": [], "tolerance": 1e308}


def assert_rejected(document, body, message):
    report = verify_document(document, body)
    assert report.outcome == "rejected", report.conclusion
    assert message in report.conclusion


def assert_optimum_not_proved(document, body):
    report = verify_document(document, body)
    assert report.outcome == "rejected" or "optimum" not in report.conclusion
    assert not [finding for finding in report.checked if "objective is the minimum" in finding]


@pytest.mark.parametrize("coefficient", [1e20, 1e308])
def test_rounding_errors_cannot_hide_that_the_objective_is_not_attained(coefficient):
    """The coefficients of two equal columns cancel, and multipliers of 0 give the true lower bound 0."""
    body = build_body(IRIS_POINTS[50:, [0, 0]], IRIS_LABELS[50:])
    certificate = ZERO_MULTIPLIERS | {"a": [coefficient, -coefficient], "b": 0.0}
    changes = {"objective": 0.0, "optimum_certificate": certificate}
    assert_optimum_not_proved(edit_document(create_document(body, "/separability"), changes), body)


@pytest.mark.parametrize("changes", [{"options": None}, {"notes": [{"code": "rounding", "message": ""}]}], ids=str)
def test_an_unchecked_objective_is_not_called_the_optimum(changes):
    forged = create_document(IRIS) | {"objective": 0.0, "optimum_certificate": ZERO_MULTIPLIERS} | changes
    assert_optimum_not_proved(forged, IRIS)


@pytest.mark.parametrize(
    "options", [{"penalty": 0.1}, {"increasing": ["x1", "x3", "x4"], "positive": 0, "decreasing": ["x2"]}], ids=str
)
def test_separable_classes_do_not_prove_a_constrained_optimum_of_zero(options):
    body = build_body(IRIS_POINTS[:100], IRIS_LABELS[:100], **options)
    changes = {"objective": 0.0, "optimum_certificate": None, "notes": [{"code": "rounding", "message": ""}]}
    assert_optimum_not_proved(create_document(body) | changes, body)


def test_a_curve_cannot_supply_a_forbidden_intercept():
    body = IRIS | {"curves": ["x3"], "penalty": 0.01}
    document = create_document(body)
    [curve] = [effect["curve"] for effect in document["effects"] if effect.get("curve")]
    curve["values"] = [value + document["baseline"] for value in curve["values"]]
    curve["mean"] += document["baseline"]
    assert_rejected(edit_document(document, {"baseline": 0.0, "options.intercept": False}), body, "constant term")


@pytest.mark.parametrize(
    ("options", "restriction"),
    [({"max_features": 3}, "without a term in 'x"), ({"curves": ["x3"], "penalty": 0.01}, "with the model's knots.")],
)
def test_the_conclusion_names_the_restrictions_of_the_optimum(options, restriction):
    body = IRIS | options
    conclusion = verify_document(create_document(body), body).conclusion
    assert f"The objective is the optimum {restriction}" in conclusion


@pytest.mark.parametrize(
    ("options", "changes", "message"),
    [
        ({"method": "logistic"}, {"ridge": -1e-30}, "negative"),
        ({"penalty": 0.02, "standardize": False}, {"options.standardize": True, "scaling": "none"}, "scaling is none"),
    ],
)
def test_the_regularization_cannot_be_redefined(options, changes, message):
    body = IRIS | options
    assert_rejected(edit_document(create_document(body), changes), body, message)


def test_a_saturated_logistic_score_has_no_gradient_of_zero(monkeypatch):
    """Every score exceeds 1,000 in magnitude, so all curvatures underflow, also those of the misclassified rows."""
    points = [[-2], [-1], [1], [2], [3]]
    body = build_body(points, [0, 1, 0, 1, 1], method="logistic", ridge=1e-300, intercept=False)

    def solve_badly(problem, *_):
        hyperplane = Hyperplane(np.array([2000.0]), 0.0)
        objective = problem.compute_objective(hyperplane)
        return Solution(Status.OPTIMAL, hyperplane, objective, objective, np.zeros(len(problem.signs)))

    monkeypatch.setattr(fitting, "solve", solve_badly)
    forged = edit_document(create_document(body), {"ridge": 0.0, "options.ridge": 0.0})
    assert_rejected(forged, body, "its gradient is not 0")


def test_distant_centers_cannot_make_separable_classes_touch(monkeypatch):
    """XOR has a surface of degree 2, which the rounding errors of products of about 1e18 would hide."""
    body = build_body([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    linear = create_document(body, "/separability")
    certificate = linear["certificate"] | {"redundant_here": ["x1:x2"], "point": [0.5, 0.5, 1e18 - 1e9]}
    changes = {"degree": 2, "options.degree": 2, "products": ["x1:x2"], "centers": {"x1": 1e9, "x2": 1e9}}
    forged = edit_document(linear, changes | {"certificate": certificate, "optimum_certificate": None})
    assert_rejected(forged, body, "centers is")
    # Nothing else is wrong with the document.
    monkeypatch.setattr(monomials, "_choose_center", lambda _: 1e9)
    assert verify_document(forged, body).separable is False


def test_joint_scores_must_use_only_the_selected_features():
    case = generate_linear_machine(60, 3, 3)
    body = build_body(case.points, case.labels, method="logistic", ridge=0.01)
    document = create_document(body)
    assert document["jointly_separable"] is True
    for score in document["class_scores"]:
        score["hyperplane"]["a"][1:] = [0.0, 0.0]
    assert_rejected(
        document | {"selected": ["x1"], "pairs": None}, body, "a score uses a feature that is not in selected"
    )


def test_joint_scores_are_about_the_decimals_of_subnormal_values():
    """4.4e-323 is 9 times the least double, and 5e-324 is that double. The score is positive only for the doubles."""
    a = np.array([[1e300, -8.9e300], [0, 0]])
    assert Fraction("4.4e-323") < Fraction("8.9") * Fraction("5e-324")
    assert proof.find_outscored_row(DensePoints(np.array([[4.4e-323, 5e-324]])), np.array([0]), a, np.zeros(2)) == 0
