"""Whether ridge=0 is refused, against a linear program in SciPy, and what regularized fits say of separation."""

import numpy as np
import pytest
from scipy.optimize import linprog

from linsep.errors import NotSeparable
from tests.training.fits import fit
from tests.training.logistic.case_files import get_notes, post_case


def has_finite_estimates(points, labels, directions, intercept):
    """Whether no feasible direction raises some row's margin and lowers none. The values are small integers."""
    rows = (2 * labels - 1)[:, None] * np.column_stack([points, np.full(len(points), float(intercept))])
    bounds = [(0 if direction > 0 else -1, 0 if direction < 0 else 1) for direction in [*directions, 0]]
    return linprog(-rows.sum(axis=0), A_ub=-rows, b_ub=np.zeros(len(rows)), bounds=bounds).fun > -1e-9


def test_a_sign_constraint_keeps_the_estimate_finite(http):
    response = post_case(http, "sign-refusal.json")
    assert response.status_code == 201
    assert response.json()["hyperplane"] == {"a": [0], "b": pytest.approx(0)}


def test_the_error_does_not_ask_for_separable_classes(http):
    problem = post_case(http, "sign-refusal.json", increasing=None, decreasing=["x1"]).json()
    assert (problem["type"], problem["fixes"]) == ("not-separable", [{"ridge": "auto"}])
    assert problem["title"] == "The separability of the classes rules out this method"
    assert problem["detail"].startswith("There is complete separation, by 'x1'")


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_zero_is_rejected_exactly_if_the_constrained_estimates_are_infinite(intercept):
    random = np.random.default_rng(0)
    outcomes = set()
    for _ in range(50):
        points = random.integers(-1, 3, (random.integers(4, 12), 3)).astype(float)
        if random.random() < 0.4:
            points[:, 2] = random.choice([0, 1]) * points[:, 0] + random.choice([0, 2])
        scores = points @ random.standard_normal(3) + random.standard_normal(len(points))
        labels = (scores > np.median(scores)).astype(np.intp)
        directions = random.integers(-1, 2, 3)
        options = {
            "increasing": [f"x{index + 1}" for index in np.flatnonzero(directions > 0)],
            "decreasing": [f"x{index + 1}" for index in np.flatnonzero(directions < 0)],
        }
        is_finite = has_finite_estimates(points, labels, directions, intercept)
        outcomes.add((has_finite_estimates(points, labels, 0 * directions, intercept), is_finite))
        if is_finite:
            model = fit(points, labels, method="logistic", ridge=0.0, intercept=intercept, **options)
            assert np.abs(model.hyperplane.a).max() < 15
        else:
            with pytest.raises(NotSeparable, match="There is"):
                fit(points, labels, method="logistic", ridge=0.0, intercept=intercept, **options)
    assert outcomes == {(True, True), (False, True), (False, False)}


def generate_separated(kind, class_count):
    """Return 120 rows whose classes are as `kind` says."""
    random = np.random.default_rng(0)
    labels = np.arange(120) % class_count
    points = random.integers(0, 50, (120, 3)).astype(float)
    is_marked = (labels == 1) & (np.arange(120) < 20)
    if kind == "complete":
        points[:, 2] = points[:, 0] + 3 * labels
    elif kind == "one-column":
        points[:, 2] = is_marked
    elif kind == "two-columns":
        points[:, 2] = points[:, 0] + is_marked
    else:
        points[:, 2] = np.arange(120) < 20
    return points, labels


@pytest.mark.parametrize("method", ["logistic", "auto"])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    ("kind", "expected"),
    [("complete", "complete"), ("one-column", "quasi-complete"), ("two-columns", "quasi-complete"), ("overlap", None)],
)
def test_a_regularized_model_reports_separation(kind, expected, class_count, method):
    notes = get_notes(fit(*generate_separated(kind, class_count), method=method).model_dump())
    if expected is None:
        assert "separation" not in notes
        return
    assert f"have {expected} separation" in notes["separation"]["message"]
    assert expected == "complete" or "'x3'" in notes["separation"]["message"]
    assert not any("overlap widely" in note["message"] for note in notes.values())


@pytest.mark.parametrize("intercept", [True, False])
def test_the_separation_note_agrees_with_the_linear_program(intercept):
    random = np.random.default_rng(1)
    outcomes = set()
    for _ in range(60):
        points = random.integers(-1, 2, (random.integers(8, 30), 4)).astype(float)
        points[:, 3] = points[:, 0]
        labels = (np.arange(len(points)) % 2).astype(np.intp)
        labels[points[:, 1] + points[:, 2] > 0] = 1
        labels[points[:, 1] + points[:, 2] < random.choice([0, -1, -2])] = 0
        is_finite = has_finite_estimates(points, labels, np.zeros(4), intercept)
        outcomes.add(is_finite)
        model = fit(points, labels, method="logistic", ridge=0.01, intercept=intercept)
        assert ("separation" not in get_notes(model.model_dump())) == is_finite
    assert outcomes == {True, False}


@pytest.mark.parametrize("method", ["logistic", "auto"])
@pytest.mark.parametrize("class_count", [2, 4])
def test_an_ordinary_table_with_categories_needs_no_linear_program_for_the_note(class_count, method):
    random = np.random.default_rng(0)
    points = np.column_stack([random.standard_normal((600, 2)), np.eye(5)[random.integers(5, size=600)]])
    labels = np.argmax(
        points @ random.normal(0, 0.5, (7, class_count)) + random.gumbel(size=(600, class_count)), axis=1
    )
    assert "separation-of-classes" not in [step.name for step in fit(points, labels, method=method).solver]
