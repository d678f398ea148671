"""Notes state what a result covers, and suggest only what has not been tried."""

import json
from pathlib import Path

import numpy as np
import pytest

from linsep import operations
from linsep.cli import summaries
from linsep.runtime.deadline import Deadline
from linsep.schemas.answers import Separability
from linsep.schemas.options import FitOptions
from tests.training.fits import analyze_separability, fit, get_note_codes, make_dataset, predict

CASES = Path(__file__).parents[1] / "cases"


def get_message(answer, code):
    [message] = [note.message for note in answer.notes if note.code == code]
    return message


def make_rare_class():
    """200 rows, of which 8 are positive, with a weak signal in the first feature."""
    points = np.random.default_rng(0).standard_normal((200, 2))
    labels = (np.arange(200) < 8).astype(int)
    points[:8, 0] += 0.8
    return points, labels


@pytest.mark.parametrize("method", ["auto", "robust"])
def test_auto_is_suggested_only_if_it_was_not_used(http, method):
    response = http.post(
        "/fit", params={"method": method, "label": "y"}, files={"file": (CASES / "try-auto.csv").read_bytes()}
    )
    notes = {note["code"]: note["message"] for note in response.json()["notes"]}
    assert "high-dimension" in notes
    assert any("method=auto" in message for message in notes.values()) == (method != "auto")


@pytest.mark.parametrize("route", ["/fit", "/separability"])
def test_a_true_verdict_on_three_classes_is_called_pairwise(http, route):
    answer = http.post(route, json=json.loads((CASES / "pairwise-not-machine.json").read_text())).json()
    [message] = [note["message"] for note in answer["notes"] if note["code"] == "pairwise-verdict"]
    assert answer["separable"] is True
    assert "pairwise" in message
    if route == "/separability":
        assert "cannot classify every row" in message
        lines = summaries.format_separability(Separability.model_validate(answer))
        assert "pairwise separable" in next(line for line in lines if line.startswith("Verdict"))


def test_jointly_separable_classes_are_reported_as_such():
    assert "can also classify every row" in get_message(
        analyze_separability([[0], [1], [2]], [0, 1, 2]), "pairwise-verdict"
    )


@pytest.mark.parametrize("labels", [[0, 0, 1, 1], [0, 1, 0, 2]])
def test_two_classes_or_a_false_verdict_need_no_pairwise_note(labels):
    assert "pairwise-verdict" not in get_note_codes(fit([[0], [1], [2], [3]], labels))


def test_a_false_verdict_says_that_it_ignores_the_curves(capsys):
    points = np.repeat([[0.0], [1.0], [2.0]], 20, axis=0)
    labels = points[:, 0] == 1
    model = fit(points, labels, curves="auto")
    assert model.objective == pytest.approx(0)
    assert model.separable is False
    assert "ignores the curves" in get_message(model, "verdict-ignores-curves")
    assert "verdict-ignores-curves" not in get_note_codes(fit(points, labels))
    summaries.print_model(model, as_json=False)
    assert ", without the curves" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "rare_label", "expected"),
    [
        ({"method": "logistic", "ridge": 0.01}, 1, "lower it"),
        ({"method": "logistic", "ridge": 0.01}, 0, "raise it"),
        ({"threshold": 0.9}, 1, "lower it"),
        ({"method": "perceptron"}, 1, "threshold"),
    ],
)
def test_a_class_that_is_never_predicted_is_reported(options, rare_label, expected):
    points, is_rare = make_rare_class()
    model = fit(points, is_rare == rare_label, **options)
    message = get_message(model, "class-never-predicted")
    assert rare_label not in predict(model, points).class_indices
    assert "threshold" in message
    assert expected in message
    assert not any("typing error" in note.message for note in model.notes)


def test_a_lower_threshold_predicts_the_rare_class():
    assert "class-never-predicted" not in get_note_codes(
        fit(*make_rare_class(), method="logistic", ridge=0.01, threshold=0.04)
    )


def test_an_unpredicted_class_among_three_is_told_to_use_weights():
    points, labels = make_rare_class()
    labels[8:] = 2 * (points[8:, 1] > 0)
    assert "weights" in get_message(fit(points, labels, method="logistic", ridge=0.1), "class-never-predicted")


def test_errors_on_separable_classes_are_not_attributed_to_the_data():
    points = np.arange(40.0)[:, None]
    model = fit(points, np.arange(40) >= 20, method="logistic", ridge=1, threshold=0.55)
    assert model.separable
    assert get_message(model, "worst-rows").startswith("The model misclassifies")


def test_rows_that_agree_only_on_the_selected_features_are_not_called_equal():
    points = np.column_stack([[0, 0, 1, 1, 2, 2], [5, 1, 3, 4, 2, 6]])
    message = get_message(fit(points, [0, 0, 0, 1, 1, 1], max_features=1), "conflicting-duplicates")
    assert "Rows 2 and 3 agree on the selected features" in message
    assert "same point" not in message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"decreasing": ["x1"]}, "Try leaving out increasing and decreasing."),
        ({"penalty": 100}, "Try a smaller penalty."),
        ({"method": "perceptron", "penalty": 100}, "or method=robust"),
    ],
)
def test_a_zero_hyperplane_is_attributed_to_the_options_that_were_set(options, expected):
    assert expected in get_message(fit([[0], [1], [2], [3]], [0, 0, 1, 1], **options), "zero-plane")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "others, or use penalty=auto."),
        ({"penalty": 1e-9}, "others, or use a larger penalty."),
        ({"method": "fewest-errors"}, "others, or use method=robust with penalty=auto."),
        ({"method": "logistic", "ridge": 1e-14}, "others, or use ridge=auto."),
    ],
)
def test_the_suggested_regularization_is_valid_for_the_method_and_not_yet_used(options, expected):
    random = np.random.default_rng(0)
    first = random.uniform(0, 100, 40).round(2)
    labels = np.arange(40) % 2
    points = np.column_stack([first, (first + 0.01 * labels).round(2)])
    assert get_message(fit(points, labels, **options), "last-digits").endswith(expected)


def test_a_job_or_a_time_limit_is_not_suggested_to_a_fit_that_has_one():
    points = np.random.default_rng(0).standard_normal((200, 8))
    options = FitOptions(method="fewest-errors", time_limit=0.2)
    model = operations.fit_model(make_dataset(points, np.arange(200) % 2), options, Deadline(0.2))
    assert get_message(model, "bound-open").endswith("A longer time_limit may narrow the gap.")
