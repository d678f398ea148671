"""One model of amounts, dates and free text, on each route and through each interface."""

import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from linsep.cli import app
from linsep.client import Client
from linsep.estimator import LinsepClassifier
from linsep.schemas.redaction import redact_model
from tests.calls import assert_problem
from tests.column_cases import generate_tickets, to_json_rows

TICKETS = generate_tickets()
FILES = {"file": ("tickets.csv", TICKETS.to_csv(index=False))}
OPTIONS = {"method": "logistic", "ridge": 0.01, "dates": ["opened"], "text": ["comment"]}


@pytest.fixture(scope="module")
def model(http):
    return http.post("/fit", params=OPTIONS, files=FILES).raise_for_status().json()


@pytest.fixture(scope="module")
def scores(http, model):
    return http.post("/predict", params={"model_id": model["model_id"]}, files=FILES).json()["scores"]


def test_the_recorded_options_reproduce_the_model(http, model):
    assert model["options"]["groups"] == "customer_id"
    refitted = http.post("/fit", json=to_json_rows(TICKETS) | model["options"]).raise_for_status().json()
    assert (refitted["features"], refitted["hyperplane"]) == (model["features"], model["hyperplane"])


def test_each_route_reads_the_raw_rows(http, model, scores):
    query = {"model_id": model["model_id"]}
    one_row = http.post("/predict", json=query | to_json_rows(TICKETS[:1])).json()
    assert one_row["scores"] == pytest.approx(scores[:1])
    assert http.post("/evaluate", params=query | {"scores": True}, files=FILES).json()["scored"]["scores"] == scores
    inputs = [
        {"name": name, "shape": [2], "datatype": "BYTES", "data": list(TICKETS[name][:2])}
        for name in TICKETS.columns[1:-1]
    ]
    outputs = http.post(f"/v2/models/{model['model_id']}/infer", json={"inputs": inputs}).json()["outputs"]
    assert next(output["data"] for output in outputs if output["name"] == "score") == pytest.approx(scores[:2])
    assert http.post("/columns", params=OPTIONS, files=FILES).json()["columns"] == list(TICKETS)
    assert http.post("/separability", params={"text": "auto", "dates": "auto"}, files=FILES).json()["separable"]
    assert_problem(http.get(f"/models/{model['model_id']}/sql"), 422, "invalid-option", "free text in 'comment'")


def test_reasons_in_csv_name_the_words(http, model):
    row = TICKETS[:1].assign(comment="refund")
    query = {"model_id": model["model_id"], "explain": 4}
    response = http.post("/predict", params=query, json=to_json_rows(row), headers={"Accept": "text/csv"})
    assert "comment: refund" in pd.read_csv(io.StringIO(response.text)).iloc[0].tolist()


def test_the_copy_for_a_read_key_predicts_and_quotes_no_row(http, model, scores):
    redacted = json.loads(json.dumps(model))
    redact_model(redacted)
    text = json.dumps(redacted)
    assert not any(cell in text for name in ("opened", "total", "comment") for cell in TICKETS[name])
    model_id = http.post("/models", json=redacted).raise_for_status().json()["model_id"]
    assert http.post("/predict", params={"model_id": model_id}, files=FILES).json()["scores"] == scores


def test_the_client_and_the_estimator_give_the_same_scores(server, scores):
    with Client(server) as client:
        assert client.predict(client.fit(TICKETS, **OPTIONS), TICKETS).scores == pytest.approx(scores)
    features = TICKETS.drop(columns="label")
    classifier = LinsepClassifier(**OPTIONS).fit(features, TICKETS.label)
    assert classifier.decision_function(features) == pytest.approx(scores)


def test_the_command_line_names_the_words(server, model, tmp_path):
    def run_command(*arguments):
        result = CliRunner().invoke(
            app, arguments, catch_exceptions=False, env={"COLUMNS": "300", "LINSEP_URL": server}
        )
        assert result.exit_code == 0, result.output
        return result.output

    path = tmp_path / "tickets.csv"
    TICKETS.assign(opened="01/02/2024").to_csv(path, index=False)
    flags = ["--text", "comment", "--dates", "auto", "--date-order", "dmy", "--method", "logistic"]
    assert "refund +" in run_command("fit", str(path), *flags)
    assert "(refund" in run_command("predict", model["model_id"], str(path), "--explain", "2")
