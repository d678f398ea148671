"""What `linsep verify` accepts about redundant columns and about classes that touch within a rounding."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.verification.documents import PROVED, REJECTED, edit_document

CASES = Path(__file__).parents[1] / "cases"


def build_body(points, labels, **options):
    return {"points": points.tolist(), "labels": labels.tolist(), **options}


def build_document_without_last_column(post_data, points, labels, **options):
    """An answer whose witness ignores the last column, as release 0.2.0 wrote it for a redundant one."""
    blanked = np.column_stack([points[:, :-1], np.zeros(len(points))])
    document = post_data(build_body(blanked, labels, **options), "/separability")
    assert document["separable"] is False
    changes = {"redundant": document["features"][-1:], "format_version": 2, "data_sha256": None}
    changes["recipe.means"] = points.mean(axis=0).tolist()
    if "point" in document["certificate"]:
        rows = document["certificate"]["rows"]
        weights = np.array(document["certificate"]["weights"])
        changes["certificate.point"] = ((weights * labels[rows]) @ points[rows]).tolist()
    return edit_document(document, changes)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("redundant", [["x2"], ["x1"], []])
@pytest.mark.parametrize("redundant_here", [["x2"], ["x1", "x2"], None])
def test_the_forged_model_is_rejected_whatever_it_lists(run_verify, version, redundant, redundant_here):
    document, data = (json.loads((CASES / f"forged-{name}.json").read_text()) for name in ("model", "data"))
    changes = {"format_version": version, "redundant": redundant, "certificate.redundant_here": redundant_here}
    run_verify(edit_document(document, changes), data, REJECTED)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("margin", [1e-3, 1e-9, 4e-15])
def test_a_provable_margin_is_not_accepted_as_rounding_error(post_data, run_verify, margin, intercept):
    labels = np.arange(40) % 2
    column = np.random.default_rng(0).uniform(1, 2, 40)
    points = np.column_stack([column, column * (1 + margin * (labels - 0.5))])
    body = build_body(points, labels, intercept=intercept)
    assert post_data(body, "/separability")["separable"] is True
    forged = build_document_without_last_column(post_data, points, labels, intercept=intercept)
    for changes in ({}, {"format_version": 3, "redundant": [], "certificate.redundant_here": ["x2"]}):
        assert "do not balance" in run_verify(edit_document(forged, changes), body, REJECTED)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_true_verdict_of_format_2_still_verifies(post_data, run_verify, dtype, intercept):
    parts = np.random.default_rng(0).standard_normal((200, 4))
    points = np.column_stack([parts, parts.sum(axis=1)]).astype(dtype).astype(float)
    labels = np.arange(200) % 2
    document = build_document_without_last_column(post_data, points, labels, intercept=intercept)
    run_verify(document, build_body(points, labels, intercept=intercept), PROVED)


@pytest.mark.parametrize("route", ["/fit", "/separability"])
def test_classes_that_touch_within_a_rounding(post_data, run_verify, route):
    points, labels = make_classification(random_state=0)
    document = post_data(build_body(points, labels), route)
    assert "2^-53" in run_verify(document, build_body(points, labels), PROVED)
    for changes in ({"certificate.redundant_here": None}, {"redundant": ["nothing"]}, {"redundant": ["x1", "x2"]}):
        run_verify(edit_document(document, changes), build_body(points, labels), REJECTED)
    certificate = document["certificate"]
    row = certificate["rows"][np.argmax(certificate["weights"])]
    points[row, document["features"].index(certificate["redundant_here"][0])] += 1e-13
    run_verify(document, build_body(points, labels), REJECTED)


def test_a_redundant_column_is_checked_on_every_row(post_data, run_verify):
    points = np.random.default_rng(0).dirichlet(np.ones(5), 60)
    labels = np.arange(60) % 2
    document = post_data(build_body(points, labels), "/separability")
    assert "a combination of the others" in run_verify(document, build_body(points, labels), PROVED)
    points[min(set(range(60)) - set(document["certificate"]["rows"])), 0] += 1e-12
    assert "not a combination" in run_verify(document, build_body(points, labels), REJECTED)
