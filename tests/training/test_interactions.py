"""The option `interactions`: the search for pairs, their tables, and the constraints on them."""

import json
from collections import Counter
from functools import cache

import highspy
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

from linsep.errors import InvalidOption
from linsep.estimator import LinsepClassifier
from linsep.model import Scorer
from linsep.points import make_points
from linsep.schemas.model import Model
from tests.calls import assert_problem
from tests.paired_tables import (
    TRUE_PAIRS,
    compute_level_weights,
    evaluate_effect,
    evaluate_score,
    fit_frame,
    generate_patients,
    list_pair_effects,
    to_csv,
    to_rows,
    verify_model,
)
from tests.training.fits import fit, predict

NAMED = "age:dose,dose:ward,ward:smoker,town:smoker"
CASES = {
    "auto": (2, {"method": "auto"}),
    "auto-3": (3, {"method": "auto"}),
    "auto-named": (2, {"method": "auto", "interactions": NAMED}),
    "robust": (2, {"interactions": NAMED}),
    "robust-3": (3, {"interactions": "age:dose,ward:smoker", "ignore": "town"}),
    "ridge": (2, {"method": "logistic", "ridge": 0.001, "interactions": NAMED, "intercept": "false"}),
}


@cache
def fit_case(name):
    class_count, options = CASES[name]
    frame = generate_patients(0, 1200, class_count)
    return frame, fit_frame(frame, **options)


def list_scores(model):
    return model.get("class_scores") or model.get("pairs") or [model]


def list_pair_names(model):
    return [effect.column for effect in model.effects if effect.columns]


def import_model(http, model):
    response = http.post("/models", json=model)
    assert response.status_code == 201, response.text
    return response.json()["model_id"]


def generate_xor(seed, row_count, column_count):
    points = np.random.default_rng(seed).uniform(-1, 1, (row_count, column_count))
    return points, (points[:, 1] * points[:, -1] > 0).astype(int)


@pytest.mark.parametrize("name", ["auto", "auto-3"])
def test_the_search_finds_the_true_pairs(name):
    _, model = fit_case(name)
    assert {effect["column"] for effect in list_pair_effects(model)[:3]} == TRUE_PAIRS
    assert model["options"]["interactions"] == "auto"


@pytest.mark.parametrize("options", [{"method": "auto"}, {"interactions": "auto"}, {"interactions": ["x2:x30"]}])
def test_a_pure_xor_among_noise_columns(options):
    model = fit(*generate_xor(0, 600, 30), **options)
    assert (model.effects[0].column, model.effects[0].columns) == ("x2:x30", ["x2", "x30"])
    points, labels = generate_xor(1, 2000, 30)
    assert np.mean(predict(model, points).class_indices == labels) > 0.9


def test_the_four_points_of_xor_with_a_named_pair():
    model = fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1], interactions=["1:2"])
    assert (model.separable, model.training.errors, model.options["interactions"]) == (False, 0, ["x1:x2"])


@pytest.mark.parametrize("options", [{"interactions": "none"}, {"curves": "none"}])
def test_no_pairs(options):
    model = fit(*generate_xor(0, 300, 3), method="auto", **options)
    assert (list_pair_names(model), model.options["interactions"]) == ([], "none")


def test_additive_data_gets_no_pairs():
    random = np.random.default_rng(0)
    points = random.standard_normal((1500, 6))
    labels = random.random(1500) < expit(points[:, 0] ** 2 - 1 + points[:, 1])
    assert list_pair_names(fit(points, labels, method="auto")) == []


def test_the_estimate_on_noise_counts_the_search():
    accuracies = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        model = fit(random.standard_normal((200, 20)), np.arange(200) % 2, method="auto")
        accuracies.append(model.cross_validation.accuracy)
    assert np.mean(accuracies) == pytest.approx(0.5, abs=0.05)


def test_a_wide_table_gets_curves_and_pairs_on_its_main_columns():
    random = np.random.default_rng(0)
    points = np.hstack([random.standard_normal((1500, 3)), random.random((1500, 200)) < 0.03])
    scores = 2 * points[:, :3].sum(axis=1) + 3 * points[:, 0] * points[:, 1]
    model = fit(points, random.random(1500) < expit(scores), method="auto")
    assert list_pair_names(model)[0] == "x1:x2"


@pytest.mark.parametrize("name", CASES)
def test_a_table_has_nothing_that_one_column_could_carry(name):
    frame, model = fit_case(name)
    for score in list_scores(model):
        assert list_pair_effects(score)
        for effect in list_pair_effects(score):
            contributions = evaluate_effect(effect, frame)
            for axis, column in zip(effect["table"]["axes"], effect["columns"], strict=True):
                sums = contributions @ compute_level_weights(axis, frame[column])
                np.testing.assert_allclose(sums / len(frame), 0, atol=1e-7)


@pytest.mark.parametrize("name", ["auto", "auto-3", "auto-named", "robust", "ridge"])
def test_the_score_is_the_baseline_plus_the_effects(http, name):
    _, model = fit_case(name)
    frame = generate_patients(1, 200)
    frame.loc[:1, "age"] = [-1e9, 1e9]
    body = {"model_id": import_model(http, model), "points": to_rows(frame)}
    expected = np.column_stack([evaluate_score(score, frame) for score in list_scores(model)]).squeeze()
    np.testing.assert_allclose(http.post("/predict", json=body).json()["scores"], expected, atol=1e-9)
    single = http.post("/predict", json=body | {"points": body["points"][5:6]}).json()
    np.testing.assert_allclose(single["scores"], expected[5:6], atol=1e-9)


def test_a_pair_of_categories_is_served(http):
    rows = [{"first": first, "second": second} for first in "ab" for second in "cd"]
    labels = ["no", "yes", "yes", "no"]
    model = http.post("/fit", json={"points": rows, "labels": labels, "interactions": ["first:second"]}).json()
    assert http.post("/predict", json={"model_id": model["model_id"], "points": rows}).json()["labels"] == labels


def test_a_pair_is_one_reason(http):
    training, model = fit_case("auto")
    frame = generate_patients(1, 20)
    body = {"model_id": import_model(http, model), "points": to_rows(frame), "explain": 100}
    reasons = http.post("/predict", json=body).json()["reasons"]
    actual = pd.DataFrame([{reason["column"]: reason["contribution"] for reason in row} for row in reasons])
    assert actual.shape[1] == len(model["effects"])
    for effect in model["effects"]:
        on_training_rows = evaluate_effect(effect, training)
        expected = evaluate_effect(effect, frame) - on_training_rows.mean()
        np.testing.assert_allclose(actual[effect["column"]], expected, atol=1e-9)
        assert effect["importance"] == pytest.approx(on_training_rows.std(), abs=1e-9)


def test_a_pair_with_an_unknown_value_contributes_its_mean(http):
    _, model = fit_case("auto")
    row = {"age": None, "dose": 2, "ward": "west", "smoker": True, "town": "town 1"}
    body = {"model_id": import_model(http, model), "points": [row], "explain": 100}
    [reasons] = http.post("/predict", json=body).json()["reasons"]
    assert [reason["contribution"] for reason in reasons if reason["column"] in TRUE_PAIRS] == [0, 0, 0]


@pytest.mark.parametrize(
    "options",
    [
        {"method": "auto", "increasing": "age"},
        {"method": "auto", "increasing": "age", "decreasing": "dose", "interactions": "age:dose,dose:ward"},
        {"decreasing": "age,dose", "interactions": "age:dose,ward:dose"},
        {"method": "logistic", "increasing": "dose", "interactions": "age:dose,dose:ward"},
    ],
)
def test_pairs_keep_a_score_monotone(options):
    frame = generate_patients(0, 800).drop(columns="town")
    model = fit_frame(frame, **options)
    assert "age:dose" in [effect["column"] for effect in list_pair_effects(model)]
    for option, sign in (("increasing", 1), ("decreasing", -1)):
        for column in model["options"].get(option, []):
            sweep = np.linspace(frame[column].min() - 1, frame[column].max() + 1, 60)
            scores = [evaluate_score(model, frame[:100].assign(**{column: value})) for value in sweep]
            assert (sign * np.diff(scores, axis=0)).min() >= 0
            [curve] = [effect["curve"] for effect in model["effects"] if effect["column"] == column]
            assert (sign * np.diff(curve["values"])).min() >= 0
    assert verify_model(model, frame).outcome == "proved"


@pytest.mark.parametrize("name", CASES)
def test_verify_accepts_a_model_with_pairs(name):
    frame, model = fit_case(name)
    report = verify_model(model, frame)
    assert report.outcome == "proved", report.conclusion
    assert any("table averages to 0" in line for line in report.checked)


def test_the_order_of_the_rows_changes_nothing():
    frame, model = fit_case("auto")
    shuffled = fit_frame(frame.sample(frac=1, random_state=0), method="auto")
    np.testing.assert_allclose(evaluate_score(shuffled, frame), evaluate_score(model, frame), atol=1e-9)


def test_the_exported_program_has_the_optimum_of_the_fit(http, tmp_path):
    file = {"file": to_csv(generate_patients(0, 150))}
    query = "interactions=age:dose,ward:smoker&ignore=town&increasing=age"
    (tmp_path / "program.lp").write_text(http.post(f"/lp?{query}", files=file).raise_for_status().text)
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.readModel(str(tmp_path / "program.lp"))
    solver.run()
    assert http.post(f"/fit?{query}", files=file).json()["objective"] == pytest.approx(solver.getObjectiveValue())


def test_the_estimator_on_sparse_rows():
    points, labels = generate_xor(0, 300, 3)
    points = np.hstack([points, np.zeros((300, 3000))])
    options = {"method": "logistic", "ridge": 0.001, "interactions": ["x2:x3"]}
    classifier = LinsepClassifier(**options).fit(sparse.csr_array(points), labels)
    assert classifier.score(points, labels) > 0.9
    rows = sparse.csr_array(points)
    scorer = Scorer.from_document(Model.model_validate_json(json.dumps(classifier.model_)))
    dense, sparse_answers = (scorer.predict(make_points(matrix), explain=2) for matrix in (points, rows))
    assert [[reason["column"] for reason in row] for row in dense["reasons"]] == [
        [reason["column"] for reason in row] for row in sparse_answers["reasons"]
    ]
    assert Counter(row[0]["column"] for row in dense["reasons"]).most_common(1)[0][0] == "x2:x3"


def test_a_column_name_may_contain_a_colon():
    frame = generate_patients(0, 100).rename(columns={"age": "a:b"})
    [effect] = list_pair_effects(fit_frame(frame, interactions="a:b:WARD,ward:a:b", ignore="town"))
    assert (effect["column"], effect["columns"]) == ("a:b:ward", ["a:b", "ward"])


@pytest.mark.parametrize(
    ("interactions", "message"),
    [("age", "expected two columns as a:b"), ("age:age", "names one column twice"), ("age:dos", "'dos' is not a")],
)
def test_an_invalid_pair(interactions, message):
    with pytest.raises(InvalidOption, match=message):
        fit_frame(generate_patients(0, 100), interactions=interactions)


@pytest.mark.parametrize("query", ["method=firth", "method=gap", "max_features=2", "degree=2"])
def test_options_that_take_no_pairs(http, query):
    response = http.post(f"/fit?interactions=age:dose&{query}", files={"file": to_csv(generate_patients(0, 50))})
    assert_problem(response, 422, "invalid-option", "interactions")
