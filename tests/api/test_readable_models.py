"""Fitted models with curves and probabilities, from /fit to /predict, /evaluate, /v2, SQL and `verify`."""

import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from linsep.request.upload import Upload
from linsep.verification import verify
from tests.calls import SQUARE, assert_problem, fit
from tests.model.models import compute_score

FITS = [
    "method=auto",
    "method=logistic&curves=age,dose&threshold=0.3",
    "curves=age,dose&probabilities=true&increasing=dose",
    "probabilities=true",
]


def make_patient_data(classes):
    generator = np.random.default_rng(0)
    age, dose, ward = (
        generator.integers(18, 90, 300),
        generator.lognormal(size=300),
        generator.choice(["n", "s", "e"], 300),
    )
    risk = ((age - 50) / 15) ** 2 + np.log(dose) + (ward == "s") + generator.normal(size=300)
    rows = [
        {"age": int(a), "dose": None if index % 9 == 0 else float(d), "ward": str(w)}
        for index, (a, d, w) in enumerate(zip(age, dose, ward, strict=True))
    ]
    return {"points": rows, "labels": pd.qcut(risk, classes, labels=False).tolist()}


@pytest.fixture(scope="module", params=[(classes, query) for classes in (2, 3) for query in FITS], ids=str)
def fitted(request, http):
    classes, query = request.param
    if classes > 2:
        query = query.replace("&threshold=0.3", "").replace("&increasing=dose", "")
    body = make_patient_data(classes)
    response = http.post(f"/fit?{query}", json=body)
    assert response.status_code == 201, response.text
    return response.json(), body


def predict(http, model, rows, **options):
    response = http.post("/predict", json={"model_id": model["model_id"], "points": rows, **options})
    assert response.status_code == 200, response.text
    return response.json()


def test_a_model_predicts_what_it_was_trained_to_and_verifies(http, fitted):
    model, body = fitted
    result = predict(http, model, body["points"])
    assert np.count_nonzero(np.subtract(result["labels"], body["labels"])) == model["training"]["errors"]
    assert verify(json.dumps(model).encode(), Upload(json.dumps(body).encode())).outcome == "proved"
    imported = http.post("/models", json=model).json()
    assert predict(http, imported, body["points"]) == result | {"model_id": imported["model_id"]}
    assert sorted(effect["column"] for effect in model["effects"]) == ["age", "dose", "ward"]


@pytest.mark.parametrize("fitted", [(2, query) for query in FITS], indirect=True, ids=str)
def test_the_document_the_reasons_and_the_sql_all_give_the_score(http, fitted):
    model, rows = fitted[0], fitted[1]["points"]
    result = predict(http, model, rows, explain=3)
    scores = np.array(result["scores"])
    assert [compute_score(model, row) for row in rows] == pytest.approx(scores)
    assert (model["hyperplane"] is None) == any("curve" in effect for effect in model["effects"])
    reasons = pd.DataFrame([{r["column"]: r["contribution"] for r in row} for row in result["reasons"]])
    assert reasons.sum(axis=1).tolist() == pytest.approx(scores - scores.mean())
    assert reasons.std(ddof=0).to_dict() == pytest.approx({e["column"]: e["importance"] for e in model["effects"]})
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame(rows).to_sql("t", connection)
        expression = http.get(f"/models/{model['model_id']}/sql").text
        assert [value for (value,) in connection.execute(f"SELECT {expression} FROM t")] == pytest.approx(scores)


def test_evaluate_scores_as_predict_does(http, fitted):
    model, body = fitted
    rows = [row | {"age": None} if index % 4 == 0 else row for index, row in enumerate(body["points"])]
    result = predict(http, model, rows, unknown="average")
    options = {"model_id": model["model_id"], "unknown": "average", "scores": True, "points": rows}
    evaluation = http.post("/evaluate", json=body | options).json()
    np.testing.assert_allclose(evaluation["scored"]["scores"], result["scores"], atol=1e-12)
    assert evaluation["accuracy"] == pytest.approx(np.equal(result["labels"], body["labels"]).mean())
    assert evaluation["log_loss"] == pytest.approx(log_loss(body["labels"], result["probabilities"]))


def test_json_a_table_and_tensors_agree(http, fitted):
    model, body = fitted
    rows = body["points"][1:6]
    name = model["model_id"]
    result = predict(http, model, rows, explain=1)
    text = http.post(f"/predict?model_id={name}&explain=1", json={"points": rows}, headers={"Accept": "text/csv"}).text
    table = pd.read_csv(io.StringIO(text))
    np.testing.assert_allclose(table.filter(like="probability").squeeze(axis=1), result["probabilities"], atol=1e-12)
    assert table["reason_1"].tolist() == [row[0]["column"] for row in result["reasons"]]
    assert ("rival" in table) == ("rivals" in result) == ("pairs" in model and "class_scores" not in model)

    data = [str(value) for row in rows for value in row.values()]
    tensor = {"name": "points", "shape": [5, 3], "datatype": "BYTES", "data": data}
    outputs = http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor]}).json()["outputs"]
    metadata = http.get(f"/v2/models/{name}").json()["outputs"]
    assert (
        [output["name"] for output in outputs]
        == [output["name"] for output in metadata]
        == ["label", "score", "probability"]
    )
    np.testing.assert_allclose(np.reshape(outputs[2]["data"], outputs[2]["shape"]), result["probabilities"])


def test_tensors_average_an_unknown_value_as_predict_does(http, fitted):
    model, body = fitted
    row = body["points"][1] | {"age": None}
    expected = predict(http, model, [row], unknown="average")["scores"]
    tensor = {"name": "points", "shape": [3], "datatype": "BYTES", "data": ["", str(row["dose"]), row["ward"]]}
    request = {"inputs": [tensor], "parameters": {"unknown": "average"}}
    outputs = http.post(f"/v2/models/{model['model_id']}/infer", json=request).json()["outputs"]
    assert outputs[1]["data"] == pytest.approx(np.ravel(expected))


@pytest.mark.parametrize("count", [1, 2])
def test_a_skipped_row_is_null_throughout(http, fitted, count):
    model, body = fitted
    result = predict(
        http, model, [body["points"][1] | {"ward": "w"}, body["points"][1]][:count], unknown="skip", explain=2
    )
    for field in ("labels", "scores", "probabilities", "reasons"):
        assert [value is None for value in result[field]] == [True, False][:count]


def test_a_threshold_needs_two_classes_and_probabilities(http, fitted):
    model, body = fitted
    response = http.post(f"/predict?model_id={model['model_id']}&threshold=0.8", json={"points": body["points"]})
    if len(model["classes"]) > 2:
        assert_problem(response, 422, "invalid-option", "requires two classes")
    else:
        assert response.json()["labels"] == [int(p > 0.8) for p in response.json()["probabilities"]]


def test_a_model_with_no_probabilities_says_how_to_get_them(http):
    name = fit(http, SQUARE)
    assert list(predict(http, {"model_id": name}, [[0, 0]])) == ["model_id", "labels", "scores"]
    response = http.post(f"/predict?model_id={name}&threshold=0.5", json={"points": [[0, 0]]})
    assert_problem(response, 422, "invalid-option", "probabilities=true")
    tensor = {"name": "points", "shape": [2], "datatype": "FP64", "data": [0, 0]}
    response = http.post(f"/v2/models/{name}/infer", json={"inputs": [tensor], "outputs": [{"name": "probability"}]})
    assert (response.status_code, "probabilities=true" in response.json()["error"]) == (422, True)


def test_a_model_of_version_1_explains_against_zero(http):
    document = json.loads((Path(__file__).parents[1] / "fixtures/0.1.0/separable.model.json").read_text())
    a = document["hyperplane"]["a"]
    result = predict(http, http.post("/models", json=document).json(), [[2] * len(a)], explain=len(a))
    contributions = {reason["column"]: reason["contribution"] for reason in result["reasons"][0]}
    assert contributions == {feature: 2 * weight for feature, weight in zip(document["features"], a, strict=True)}
    assert [note["code"] for note in result["notes"]] == ["no-average"]
