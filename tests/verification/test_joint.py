"""Models with many classes store only the proofs that they need, and `verify` rejects a forged one."""

import json

import numpy as np
import pytest

from linsep import operations
from linsep.model import Scorer
from linsep.reporting.importing import import_model
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.schemas.redaction import redact_model
from linsep.tables.reading import open_upload
from linsep.verification import verify
from tests.multiclass_inputs import generate_clusters, generate_linear_machine, generate_pinwheel, generate_topics
from tests.verification.documents import edit_document, to_bytes

CASES = {
    "machine": generate_linear_machine(150, 4, 11),
    "overlapping": generate_clusters(220, 3, 11),
    "pinwheel": generate_pinwheel(220, 2, 11),
}


def make_upload(case):
    return Upload(to_bytes({"points": case.points.tolist(), "labels": case.labels.tolist()}), "application/json")


def fit_document(upload, **options):
    data = open_upload(upload, FitOptions, Limits()).read_dataset()
    return json.loads(operations.fit_model(data, FitOptions(**options), Deadline()).model_dump_json())


@pytest.fixture(scope="module")
def models():
    return {name: fit_document(make_upload(case), method="logistic", ridge=0.01) for name, case in CASES.items()}


@pytest.mark.parametrize(
    ("name", "separable", "jointly_separable", "kind", "pair_count"),
    [
        ("machine", True, True, "separating-scores", 0),
        ("overlapping", False, False, "common-point", 0),
        ("pinwheel", True, False, "balanced-rivals", 55),
    ],
)
def test_pairs_are_stored_only_if_the_verdict_needs_them(models, name, separable, jointly_separable, kind, pair_count):
    model = models[name]
    assert (model["separable"], model["jointly_separable"]) == (separable, jointly_separable)
    assert model["joint_certificate"]["kind"] == kind
    assert len(model.get("pairs", ())) == pair_count
    assert ("pairs-omitted" in [note["code"] for note in model["notes"]]) == (pair_count == 0)
    report = verify(to_bytes(model), make_upload(CASES[name]))
    assert (report.outcome, report.separable) == ("proved", separable)


def test_ten_classes_keep_their_pairs():
    model = fit_document(make_upload(generate_clusters(100, 2, 10)), method="logistic", ridge=0.01)
    assert len(model["pairs"]) == 45
    assert model["jointly_separable"] is False


def test_separability_lists_every_pair():
    answer = operations.analyze_separability(CASES["machine"].to_dataset(), SeparabilityOptions(), Deadline())
    assert (len(answer.pairs), answer.jointly_separable, answer.separation) == (55, True, "complete")


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("machine", {"separable": False}, "separable is false"),
        ("machine", {"jointly_separable": False}, "jointly_separable is false"),
        ("machine", {"joint_certificate.hyperplanes.0.b": lambda b: b + 1e6}, "not provably its highest"),
        ("machine", {"joint_certificate.hyperplanes": lambda planes: planes[:1] * 11}, "not provably its highest"),
        ("machine", {"joint_certificate.hyperplanes": lambda planes: planes[1:]}, "expected 11 hyperplanes"),
        ("machine", {"joint_certificate": None, "jointly_separable": None}, "joint_certificate is missing"),
        ("overlapping", {"separable": True}, "separable is true"),
        ("overlapping", {"separable": True, "jointly_separable": True}, "is a common-point"),
        ("overlapping", {"joint_certificate.rows": lambda rows: [0, 1, *rows[2:]]}, "joint_certificate"),
        ("overlapping", {"joint_certificate.rows.0": 10**6}, "not a training row"),
        ("pinwheel", {"pairs": None}, "separable is true"),
        ("pinwheel", {"pairs": None, "separable": False}, "separable is false"),
        ("pinwheel", {"joint_certificate.rows.0": lambda row: (row + 11) % 220}, "joint_certificate"),
        ("pinwheel", {"joint_certificate.rivals.0": 99}, "each rival must be a class"),
        ("pinwheel", {"joint_certificate.weights.0": 0.5}, "weights are not"),
    ],
)
def test_a_forged_joint_verdict_is_rejected(models, name, changes, message):
    report = verify(to_bytes(edit_document(models[name], changes)), make_upload(CASES[name]))
    assert report.outcome == "rejected"
    assert message in report.conclusion


@pytest.mark.parametrize("name", CASES)
def test_a_read_key_and_an_import_keep_the_predictions_but_no_rows(models, name):
    redacted = edit_document(models[name], {})
    redact_model(redacted)
    assert ("joint_certificate" in redacted) == (name == "machine")
    imported = import_model(Model.model_validate_json(to_bytes(redacted)))
    assert (imported.jointly_separable, imported.joint_certificate) == (None, None)
    original = Model.model_validate_json(to_bytes(models[name]))
    assert np.array_equal(*(Scorer.from_document(model).additive_model.a for model in (original, imported)))


def test_a_large_model_stores_only_the_changes_to_its_scores():
    case = generate_topics(1500, 40)
    rows = zip(case.labels, np.split(case.points.indices, case.points.indptr[1:-1]), strict=True)
    text = "".join(f"{label} {' '.join(f'{word + 1}:1' for word in words)}\n" for label, words in rows)
    upload = Upload(text.encode(), "text/plain")
    model = fit_document(upload, method="auto")
    changes = model["joint_certificate"]["changes"]
    assert len(changes["indices"]) < changes["size"] / 10
    assert verify(to_bytes(model), upload).outcome == "proved"
    forged = edit_document(model, {"joint_certificate.changes": changes | {"indices": [0], "values": [1e9]}})
    assert verify(to_bytes(forged), upload).outcome == "rejected"
    redact_model(model)
    assert "joint_certificate" not in model
