"""Options that depend on the positive class, and sign constraints that oppose the data."""

import numpy as np
import pytest

from linsep.errors import InvalidOption
from linsep.schemas.options import FitOptions
from linsep.training.methods.positive_class import require_positive_class
from tests.training.fits import fit
from tests.training.logistic.case_files import CASES_DIRECTORY, get_notes, post_case


@pytest.mark.parametrize(
    "options",
    [
        {"method": "auto", "increasing": "debt"},
        {"method": "logistic", "decreasing": "debt"},
        {"method": "robust", "increasing": "debt"},
        {"method": "perceptron", "threshold": 0.1},
        {"method": "fewest-errors", "increasing": "debt"},
        {"method": "logistic", "threshold": 0},
    ],
    ids=str,
)
def test_good_and_bad_need_a_named_positive_class(http, options):
    problem = post_case(http, "good-and-bad.csv", **options).json()
    assert (problem["type"], problem["fixes"]) == ("invalid-option", [{"positive": "bad"}, {"positive": "good"}])
    for fix in problem["fixes"]:
        assert post_case(http, "good-and-bad.csv", **options, **fix).json()["positive"] == fix["positive"]


def test_an_exported_program_needs_a_named_positive_class(http):
    files = {"file": ("good-and-bad.csv", (CASES_DIRECTORY / "good-and-bad.csv").read_bytes())}
    assert http.post("/lp?increasing=debt", files=files).json()["type"] == "invalid-option"
    assert http.post("/lp?increasing=debt&positive=bad", files=files).status_code == 200


@pytest.mark.parametrize(
    "classes",
    [[0, 1], [0.0, 1.0], [False, True], [-1, 1], ["no", "yes"], ["No", "Yes"], ["N", "Y"], ["H", "M"]],
    ids=str,
)
def test_conventional_labels_determine_the_positive_class(classes):
    require_positive_class(classes, FitOptions(threshold=0.1))


@pytest.mark.parametrize("classes", [["fraud", "legit"], [1, 2], [0, 2], ["B", "M"], ["+", "-"]], ids=str)
def test_other_labels_do_not(classes):
    require_positive_class(classes, FitOptions(increasing=[]))
    with pytest.raises(InvalidOption, match="threshold depends on which class is positive"):
        require_positive_class(classes, FitOptions(threshold=0.1))


@pytest.mark.parametrize("method", ["auto", "logistic", "robust"])
def test_a_sign_that_removes_the_strongest_column_is_reported(http, method):
    opposed = get_notes(post_case(http, "wrong-sign.csv", method=method, label="y", decreasing="debt").json())
    assert opposed["sign-conflict"]["columns"] == ["debt"]
    assert opposed["sign-conflict"]["message"].startswith("decreasing removed the strongest column")
    agreeing = get_notes(post_case(http, "wrong-sign.csv", method=method, label="y", increasing="debt").json())
    assert "sign-conflict" not in agreeing


@pytest.mark.parametrize(("column", "is_reported"), [("x1", True), ("x2", False)])
def test_the_strongest_column_does_not_depend_on_units(column, is_reported):
    random = np.random.default_rng(0)
    points = random.standard_normal((300, 2))
    labels = points @ [-3, -1] + random.logistic(size=300) > 0
    model = fit(points * [1e4, 1e-4], labels, method="logistic", ridge=0.0, standardize=False, increasing=[column])
    assert ("sign-conflict" in get_notes(model.model_dump())) == is_reported
