"""Labels, probabilities and reasons, against independent computations."""

import json
import math
import pickle
from itertools import count

import numpy as np
import pytest

from linsep import operations
from linsep.model import Scorer, additive
from linsep.schemas.model import Model
from linsep.store.records import ServedModel
from tests.model.models import (
    COLUMNS,
    MODEL_FORMS,
    compute_contribution,
    compute_contributions_by_column,
    generate_rows,
    make_case,
)
from tests.tables.files import read_batch

for_each_form = pytest.mark.parametrize(("form", "has_curves"), MODEL_FORMS)


def predict_rows(model, rows, query="", **options):
    return predict_with_scorer(Scorer.from_document(model), rows, query, **options)


def predict_with_scorer(scorer, rows, query="", **options):
    encoded = read_batch({"points": rows}, scorer.input_schema, query)
    return scorer.predict(encoded.points, imputed=encoded.imputed, **options)


def find_explained_score(case, answers, row):
    """Return the index of the score that a row's reasons explain, and its sign."""
    model = case.additive_model
    find_class_index = case.data.classes.index
    if model.negative is None:
        return find_class_index(answers["labels"][row]), 1
    if len(model.b) == 1:
        return 0, 1
    predicted, rival = find_class_index(answers["labels"][row]), find_class_index(answers["rivals"][row])
    assert np.argsort(answers["scores"][row])[-2:].tolist() == [rival, predicted]
    pairs = list(zip(model.positive, model.negative, strict=True))
    return (
        (pairs.index((predicted, rival)), 1) if (predicted, rival) in pairs else (pairs.index((rival, predicted)), -1)
    )


@pytest.mark.parametrize("seed", range(4))
@for_each_form
def test_reasons_add_up_to_the_score_minus_the_mean_score(form, has_curves, seed):
    case = make_case(form, has_curves, seed, weighted=seed % 2)
    answers, contributions = predict_rows(case.model, case.rows, explain=99), compute_contributions_by_column(case)
    scores = case.additive_model.compute_scores(case.data.points)
    for row, reasons in enumerate(answers["reasons"]):
        score_index, sign = find_explained_score(case, answers, row)

        def compute_deviation(values, row=row, score_index=score_index, sign=sign):
            return sign * (values[row, score_index] - np.average(values[:, score_index], weights=case.data.weights))

        actual = {reason["column"]: reason["contribution"] for reason in reasons}
        assert actual == pytest.approx(
            {column: compute_deviation(contributions[column]) for column in COLUMNS}, abs=1e-10
        )
        assert sum(actual.values()) == pytest.approx(compute_deviation(scores), abs=1e-10)
        assert list(map(abs, actual.values())) == sorted(map(abs, actual.values()), reverse=True)
    assert predict_rows(case.model, case.rows, explain=2)["reasons"] == [reasons[:2] for reasons in answers["reasons"]]


@pytest.mark.parametrize("weighted", [False, True])
@for_each_form
def test_an_unknown_value_gets_its_columns_mean_contribution(form, has_curves, weighted):
    case = make_case(form, has_curves, weighted=weighted)
    scorer, contributions = Scorer.from_document(case.model), compute_contributions_by_column(case)
    rows = [row | {"age": None, "ward": "west"} for row in case.rows]
    encoded = read_batch({"points": rows}, scorer.input_schema, "unknown=average")
    expected = case.additive_model.compute_scores(case.data.points)
    for column in ("age", "ward"):
        expected += np.average(contributions[column], axis=0, weights=case.data.weights) - contributions[column]
    np.testing.assert_allclose(
        scorer.additive_model.compute_scores(encoded.points, imputed=encoded.imputed), expected, atol=1e-10
    )
    for reasons in scorer.predict(encoded.points, explain=99, imputed=encoded.imputed)["reasons"]:
        assert [r["contribution"] for r in reasons if r["column"] in ("age", "ward")] == pytest.approx([0, 0])


def test_the_columns_own_mean_is_a_value_like_any_other():
    case = make_case()
    age = next(effect for effect in case.document["effects"] if effect["column"] == "age")
    mean, row = case.document["recipe"]["means"][0], case.rows[0]
    before, after = predict_rows(case.model, [row, row | {"age": mean}], "unknown=average")["scores"]
    assert after - before == pytest.approx(compute_contribution(age, mean) - compute_contribution(age, row["age"]))


@pytest.mark.parametrize("has_curves", [False, True])
@pytest.mark.parametrize(("stored", "requested"), [(None, None), (0.9, None), (0.9, 0.1), (None, 0.0), (None, 1.0)])
def test_the_threshold_decides_the_label_of_one_row_and_of_many(has_curves, stored, requested):
    case = make_case(has_curves=has_curves, threshold=stored)
    many, calibration = predict_rows(case.model, case.rows, threshold=requested), case.document["calibration"]
    threshold = stored if requested is None else requested
    for row, label, score, probability in zip(case.rows, *many.values(), strict=True):
        assert probability == pytest.approx(1 / (1 + math.exp(-calibration["slope"] * score - calibration["offset"])))
        assert (label == "yes") == (score > 0 if threshold is None else probability > threshold)
        one = predict_rows(case.model, [row], threshold=requested)
        assert one == {
            "labels": [label],
            "scores": pytest.approx([score]),
            "probabilities": pytest.approx([probability]),
        }


@pytest.mark.parametrize("has_curves", [False, True])
def test_pairs_vote_and_their_odds_are_coupled(monkeypatch, has_curves):
    monkeypatch.setattr(additive, "_SCORE_BLOCK_SIZE", 50)
    case = make_case("pairs", has_curves)
    model, answers = case.additive_model, predict_rows(case.model, case.rows)
    for row, scores in enumerate(model.compute_scores(case.data.points)):
        wins, against = np.zeros(4), np.ones(4)
        for score, first, second, (slope, offset) in zip(
            scores, model.positive, model.negative, model.calibration, strict=True
        ):
            wins[first if score > 0 else second] += 1
            against[[first, second]] += np.exp(np.array([-1, 1]) * (slope * score + offset))
        assert np.round(answers["scores"][row]).tolist() == wins.tolist()
        assert answers["probabilities"][row] == pytest.approx(1 / against / (1 / against).sum())


@for_each_form
def test_export_and_import_keep_every_prediction(form, has_curves):
    case, rows = make_case(form, has_curves), generate_rows(np.random.default_rng(7), 50)
    rows[3] |= {"age": None, "blood": "O"}
    exported = json.dumps(json.loads(operations.import_model(case.model).model_dump_json()), sort_keys=True)
    imported = operations.import_model(Model.model_validate_json(exported))
    expected = predict_rows(case.model, rows, "unknown=average", explain=3)
    assert predict_rows(imported, rows, "unknown=average", explain=3) == expected
    scorer = pickle.loads(pickle.dumps(Scorer.from_document(imported)))
    assert predict_with_scorer(scorer, rows, "unknown=average", explain=3) == expected


def test_curves_and_reasons_count_towards_the_inline_prediction_limit():
    def find_max_inline_rows(case, explain=0):
        served = ServedModel("m", Scorer.from_document(case.model))
        return next(rows for rows in count(1) if not served.can_score_inline(rows + 1, explain))

    plain, has_curves = make_case(has_curves=False), make_case(has_curves=True)
    assert (
        find_max_inline_rows(plain)
        > find_max_inline_rows(has_curves)
        > find_max_inline_rows(has_curves, 1)
        > find_max_inline_rows(has_curves, 8)
        == find_max_inline_rows(has_curves, 99)
        > 1
    )
