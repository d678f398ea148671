"""A model's scores, written to its document and read back."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from linsep import operations
from linsep.errors import InvalidData
from linsep.model import Curve, Scorer
from linsep.model.validation import validate_document
from linsep.points import DensePoints
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset
from linsep.reporting.effects import write_score_fields
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Hyperplane, TypedPlane
from linsep.schemas.options import FitOptions
from linsep.verification import verify
from tests.model.models import (
    COLUMNS,
    MODEL_FORMS,
    build_model,
    compute_contributions_by_column,
    compute_score,
    generate_rows,
    make_case,
)
from tests.tables.files import read_dataset, read_points

for_each_form = pytest.mark.parametrize(("form", "has_curves"), MODEL_FORMS)


@for_each_form
def test_the_document_round_trips_the_model(form, has_curves):
    case = make_case(form, has_curves)
    expected_model, scorer = case.additive_model, Scorer.from_document(operations.import_model(case.model))
    actual = scorer.additive_model
    assert (actual.positive, actual.negative) == (expected_model.positive, expected_model.negative)
    assert actual.threshold == (
        expected_model.zero_score_probability if expected_model.threshold is None else expected_model.threshold
    )
    np.testing.assert_allclose(actual.a, expected_model.a, rtol=1e-13)
    assert (actual.b == expected_model.b).all()
    assert (actual.calibration == expected_model.calibration).all()
    for read, written in zip(actual.curves, expected_model.curves, strict=True):
        assert (read.feature, read.knots.tolist()) == (written.feature, written.knots.tolist())
        assert (read.heights == written.heights).all()
    assert list(scorer.input_schema.required_columns) == COLUMNS[:-1]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("form", "has_curves"), [("two", False), *MODEL_FORMS[1::2]])
def test_the_score_is_the_baseline_plus_the_effects(form, has_curves, seed):
    case = make_case(form, has_curves, seed)
    document, scorer = case.document, Scorer.from_document(case.model)
    rows = [*generate_rows(np.random.default_rng(99), 40), case.rows[0] | {"age": -1e6, "dose": 1e9}]
    parts = document.get("class_scores") or document.get("pairs") or [document]
    expected = [[compute_score(part, row) for part in parts] for row in rows]
    actual = scorer.additive_model.compute_scores(DensePoints(read_points({"points": rows}, scorer.input_schema)))
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-10)


@for_each_form
def test_each_score_is_written_once(form, has_curves):
    document = make_case(form, has_curves).document
    text, scores = json.dumps(document), {"two": 1, "pairs": 6, "multinomial": 4}[form]
    assert text.count('"hyperplane": {') == (0 if has_curves else scores)
    assert text.count('"weight"') == (scores if has_curves else form == "two") * (
        len(COLUMNS) - 2 - 2 * has_curves - (has_curves and form != "two")
    )


@pytest.mark.parametrize("weighted", [False, True])
@for_each_form
def test_importance_is_the_standard_deviation_of_a_columns_contribution(form, has_curves, weighted):
    case = make_case(form, has_curves, weighted=weighted)
    expected = {}
    for column, contributions in compute_contributions_by_column(case).items():
        own = contributions - contributions.mean(axis=1, keepdims=True) * (form == "multinomial")
        centred = own - np.average(own, axis=0, weights=case.data.weights)
        expected[column] = np.sqrt(np.average(centred**2, axis=0, weights=case.data.weights).mean())
    actual = {effect["column"]: effect["importance"] for effect in case.document["effects"]}
    assert actual == pytest.approx(expected, abs=1e-12)
    assert list(actual.values()) == sorted(actual.values(), reverse=True)
    assert actual["constant"] == actual["unused"] == 0


@pytest.mark.parametrize(
    ("width", "used", "has_curves", "listed", "left_out"),
    [
        (1000, 5, False, 1000, None),
        (3000, 1000, False, 1000, None),
        (3000, 1001, False, 100, 901),
        (3000, 1001, True, 1001, None),
    ],
)
def test_a_very_wide_model_lists_the_most_important_effects(width, used, has_curves, listed, left_out):
    data = Dataset(
        DensePoints(np.outer([0.0, 2], np.ones(width))), Recipe([f"x{k}" for k in range(width)]), [0, 1], np.arange(2)
    )
    a = np.where(np.arange(width) < used, np.arange(width) + 1.0 - has_curves, 0)
    curves = [Curve(0, np.array([0.0, 1]), np.array([[0.0, 1]]))] * has_curves
    fields = write_score_fields(build_model(a[None], np.zeros(1), [1], [0], curves), data).model
    assert (len(fields["effects"]), fields["effects_left_out"]) == (listed, left_out)
    assert [effect.column for effect in fields["effects"][:3]] == [f"x{used - k}" for k in (1, 2, 3)]


def test_a_bare_hyperplane_gets_effects_of_unknown_importance():
    model = operations.import_model(TypedPlane(hyperplane=Hyperplane(a=[2, 0], b=3)))
    assert model.baseline == -3
    assert [effect.model_dump() for effect in model.effects] == [
        {"column": "x1", "importance": None, "weight": 2},
        {"column": "x2", "importance": None, "weight": 0},
    ]


def find_effect(part, column):
    return next(effect for effect in part["effects"] if effect["column"] == column)


@pytest.mark.parametrize(
    ("form", "has_curves", "corrupt", "message"),
    [
        ("two", False, lambda d: d["hyperplane"]["a"].pop(), "weights, and there are"),
        ("two", True, lambda d: d.update(baseline=None), "hyperplane is missing"),
        ("two", True, lambda d: d.update(effects_left_out=1), "effects must be complete"),
        ("two", True, lambda d: d.update(margin=1), "no hyperplane"),
        ("two", True, lambda d: d.update(threshold=0.5, calibration=None), "threshold needs"),
        ("two", True, lambda d: d.update(selected=["age"]), "none of the column's features is in selected"),
        ("two", True, lambda d: d["effects"].append(d["effects"][0]), "a column twice"),
        ("two", True, lambda d: d["effects"][0].update(column="height"), "does not have"),
        ("two", True, lambda d: find_effect(d, "age").update(weight=1), "must have curve, and nothing else"),
        ("two", True, lambda d: find_effect(d, "age").update(missing=1), "must have curve, and nothing else"),
        ("two", True, lambda d: find_effect(d, "dose").pop("missing"), "must have curve and missing"),
        ("two", True, lambda d: find_effect(d, "ward")["categories"].pop("east"), "each of the column's categories"),
        ("two", True, lambda d: find_effect(d, "age")["curve"]["knots"].reverse(), "strictly increasing knots"),
        ("two", True, lambda d: find_effect(d, "age")["curve"]["values"].pop(), "a value for each"),
        ("pairs", False, lambda d: d["pairs"][1].pop("calibration"), "every score"),
        ("pairs", False, lambda d: d["pairs"][1].update(hyperplane=None), "every score"),
        ("pairs", False, lambda d: d.update(threshold=0.5), "threshold needs"),
        ("pairs", True, lambda d: d["effects"][0].update(weight=1), "only rank"),
        ("pairs", True, lambda d: find_effect(d["pairs"][2], "age")["curve"].update(knots=[1, 2, 3, 4]), "same knots"),
        ("multinomial", False, lambda d: d["class_scores"].reverse(), "in the order of classes"),
        ("multinomial", False, lambda d: d["class_scores"][0]["hyperplane"]["a"].pop(), "weights, and there are"),
        ("multinomial", False, lambda d: d["pairs"][0].update(baseline=1), "only verdicts"),
    ],
)
def test_an_import_that_contradicts_itself_is_refused(form, has_curves, corrupt, message):
    case = make_case(form, has_curves)
    corrupt(case.document)
    with pytest.raises(InvalidData, match=message):
        operations.import_model(case.model)


def fit_document(body, **options):
    """Return a real fit. Unlike one with random weights, it agrees with its options, which `verify` checks."""
    body = body | options
    model = operations.fit_model(read_dataset(body), FitOptions(**options), Deadline())
    return SimpleNamespace(body=body, document=json.loads(model.model_dump_json()))


def verify_case(case):
    return verify(json.dumps(case.document).encode(), Upload(json.dumps(case.body).encode()))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d["hyperplane"].update(b=1), "baseline is not"),
        (lambda d: d["hyperplane"].update(a=[-weight for weight in d["hyperplane"]["a"]]), "does not agree"),
        (lambda d: find_effect(d, "age").update(weight=1), "does not agree"),
        (lambda d: find_effect(d, "dose").update(missing=1), "does not agree"),
        (lambda d: d["effects"].pop(0), "lacks a column"),
    ],
)
def test_effects_that_disagree_with_the_hyperplane_fail_verify_and_are_replaced_on_import(edit, message):
    case = make_case("two", False)
    edit(case.document)
    assert message in verify_case(case).conclusion
    imported, hyperplane = operations.import_model(case.model), case.model.hyperplane
    validate_document(imported)
    assert (imported.hyperplane, imported.baseline, len(imported.effects)) == (hyperplane, -hyperplane.b, len(COLUMNS))
    assert [note.code for note in imported.notes] == ["imported", "effects-replaced"]


@for_each_form
def test_verify_checks_the_verdict_and_the_errors_whatever_the_score(form, has_curves):
    options = {"method": "robust" if form == "pairs" else "logistic"}
    if has_curves:
        options["curves"] = ["age", "dose"]
    if form == "two":
        options["threshold"] = 0.8
    case = fit_document(make_case(form, has_curves).body, **options)
    report = verify_case(case)
    assert (report.outcome, report.separable) == ("proved", case.document["separable"]), report.conclusion
    case.document["training"]["errors"] += 1
    assert "misclassifies" in verify_case(case).conclusion


def test_verify_counts_errors_at_the_threshold():
    case = make_case(threshold=0.99)
    case.document["threshold"] = 0.5
    assert "misclassifies" in verify_case(case).conclusion


def test_only_a_plain_linear_program_must_separate_what_can_be_separated():
    body = {"points": [[row] for row in range(20)], "labels": [row > 16 for row in range(20)]}
    case = fit_document(body, method="logistic", ridge=1000)
    assert case.document["training"]["errors"] > 0
    assert verify_case(case).separable is True
    case.document["method"] = case.document["options"]["method"] = "robust"
    del case.document["options"]["ridge"]
    assert "own side of the served hyperplane" in verify_case(case).conclusion
