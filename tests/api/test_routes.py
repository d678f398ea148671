"""Each route's ordinary use. The solver's tests check the numerical results."""

import gzip
import json
import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from linsep.schemas.answers import Prediction
from linsep.schemas.model import Model
from tests.calls import (
    MIRRORED,
    NPY,
    SQUARE,
    assert_problem,
    encode_npy,
    fit,
    list_model_ids,
    make_overlapping_table,
    predict,
)

CSV = b"x1,x2,label\n0,0,H\n1,0,H\n0,2,M\n1,2,M\n"
POINTS, LABELS = SQUARE["H"] + SQUARE["M"], list("HHMM")


@pytest.mark.parametrize(
    "request_",
    [
        {"content": json.dumps(SQUARE), "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": json.dumps(SQUARE)},
        {"json": {"points": POINTS, "labels": LABELS}},
        {"json": {"points": [{"x1": x, "x2": y} for x, y in POINTS], "labels": LABELS}},
        {"content": CSV, "headers": {"Content-Type": "text/csv"}},
        {"content": gzip.compress(CSV), "headers": {"Content-Type": "text/csv", "Content-Encoding": "gzip"}},
        {"content": [CSV[:9], CSV[9:]], "headers": {"Content-Type": "text/csv"}},
        {"files": {"file": ("data.csv", CSV)}},
    ],
    ids=["curl -d", "no type", "points", "objects", "csv", "gzip", "chunked", "form"],
)
def test_fit_stores_the_model(http, request_):
    response = http.post("/fit", **request_)
    assert response.status_code == 201, response.text
    model = Model.model_validate_json(response.content)
    assert (model.separable, model.margin) == (True, pytest.approx(1))
    assert response.headers["location"] == f"/models/{model.model_id}"
    assert http.get(response.headers["location"]).content == response.content


@pytest.mark.parametrize("request_", [{"json": SQUARE | {"store": False}}, {"json": SQUARE, "params": "store=false"}])
def test_store_false_keeps_nothing(http, request_):
    initial_ids = list_model_ids(http)
    response = http.post("/fit", **request_)
    assert (response.status_code, response.json()["model_id"]) == (200, None)
    assert list_model_ids(http) == initial_ids


def test_predict(http):
    model_id = fit(http)
    response = http.post("/predict", json={"model_id": model_id, "points": [[0.5, 0.25], [3, 4]]})
    prediction = Prediction.model_validate_json(response.content)
    assert (prediction.model_id, prediction.labels) == (model_id, ["H", "M"])
    assert prediction.scores == pytest.approx([0.75, -3])


def test_large_batches_agree_with_the_hyperplane(http):
    table = make_overlapping_table(20_000, 4)
    model = http.post("/fit", content=encode_npy(table), headers=NPY).json()
    points, model_id = table[:, :-1], model["model_id"]
    scores = points @ model["hyperplane"]["a"] - model["hyperplane"]["b"]
    for response in (
        http.post("/predict", json={"model_id": model_id, "points": points.tolist()}),
        http.post("/predict", params={"model_id": model_id}, content=encode_npy(points), headers=NPY),
    ):
        np.testing.assert_allclose(response.json()["scores"], scores, atol=1e-12)
        assert response.json()["labels"] == (np.array(response.json()["scores"]) > 0).astype(int).tolist()


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/csv", "text/csv"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("application/json, text/csv", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("text/csv;q=much", "application/json"),
    ],
)
def test_accept_chooses_the_format(http, accept, media_type):
    query = {"model_id": fit(http)}
    for request in ({"json": {"points": POINTS}}, {"files": {"file": ("data.csv", CSV)}}):
        response = http.post("/predict", params=query, headers={"Accept": accept}, **request)
        assert response.headers["content-type"].startswith(media_type)
        assert response.text.startswith("label,score\nH," if media_type == "text/csv" else "{")


def test_listing_pages_newest_first(http):
    created_ids = [fit(http) for _ in range(3)]
    first = http.get("/models", params={"limit": 2}).json()
    second = http.get("/models", params={"limit": 1, "cursor": first["next"]}).json()
    assert [model["model_id"] for model in first["models"] + second["models"]] == created_ids[::-1]


def test_a_deleted_model_is_evicted_from_the_cache_immediately(http):
    model_id = fit(http)
    assert predict(http, model_id).status_code == 200
    assert http.delete(f"/models/{model_id}").status_code == 204
    for response in (predict(http, model_id), http.get(f"/models/{model_id}"), http.delete(f"/models/{model_id}")):
        assert_problem(response, 404, "not-found", model_id)


def test_an_alias_works_wherever_an_id_does(http):
    alias = secrets.token_hex(4)
    for body, label, accuracy in ((SQUARE, "H", 1), (MIRRORED, "M", 0)):
        model_id = fit(http, body)
        assert http.put(f"/aliases/{alias}", content=json.dumps({"model_id": model_id})).json()["model_id"] == model_id
        assert http.get(f"/aliases/{alias}").json() == {"model_id": model_id}
        assert http.get(f"/models/{alias}").json()["model_id"] == model_id
        assert predict(http, alias).json().items() >= {"model_id": model_id, "labels": [label]}.items()
        assert http.post("/evaluate", json=SQUARE | {"model_id": alias}).json()["accuracy"] == accuracy
    assert_problem(http.delete(f"/models/{model_id}"), 409, "in-use", alias)
    assert http.delete(f"/aliases/{alias}").status_code == 204
    assert_problem(predict(http, alias), 404, "not-found")
    assert http.delete(f"/models/{model_id}").status_code == 204


def test_import(http):
    exported = http.get(f"/models/{fit(http)}")
    for request in (
        {"content": exported.content},
        {"files": {"file": ("model.json", exported.content)}},
        {"json": {"hyperplane": {"a": [0, -1], "b": -1}}},
    ):
        response = http.post("/models", **request)
        assert response.status_code == 201, response.text
        model = response.json()
        assert model["model_id"] != exported.json()["model_id"]
        assert model["separable"] is None
        assert predict(http, model["model_id"]).json()["scores"] == pytest.approx([0.8])


def test_the_routes_that_store_nothing(http):
    initial_ids = list_model_ids(http)
    assert http.post("/separability", json=SQUARE).json()["separation"] == "complete"
    assert http.post("/evaluate", json=SQUARE | {"hyperplane": {"a": [0, -1], "b": -1}}).json()["objective"] == 0
    program = http.post("/lp?format=mps", json=SQUARE)
    assert program.headers["content-type"].startswith("text/plain")
    assert "ENDATA" in program.text
    assert list_model_ids(http) == initial_ids


def test_concurrent_retries_create_one_model(http):
    key = {"Idempotency-Key": secrets.token_hex()}
    initial_ids = list_model_ids(http)
    # httpx gives each form a new boundary, as curl does.
    with ThreadPoolExecutor(6) as executor:
        results = list(executor.map(lambda _: http.post("/fit", files={"file": ("a.csv", CSV)}, headers=key), range(6)))
    assert {(result.status_code, result.content) for result in results} == {(201, results[0].content)}
    assert sum("idempotent-replayed" in result.headers for result in results) == 5
    assert list_model_ids(http) == [results[0].json()["model_id"], *initial_ids]


def test_an_idempotency_key_refuses_another_request(http):
    key = {"Idempotency-Key": secrets.token_hex()}
    assert http.post("/fit", json={"H": []}, headers=key).status_code == 422  # A failure does not use the key up.
    assert http.post("/fit", json=SQUARE, headers=key).status_code == 201
    for response in (
        http.post("/fit", json=MIRRORED, headers=key),
        http.post("/fit?positive=M", json=SQUARE, headers=key),
        http.post("/fit", json=SQUARE, headers=key | {"Prefer": "respond-async"}),
    ):
        assert_problem(response, 422, "idempotency-key-reused")


def test_docs_need_no_other_host(http):
    urls = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert urls
    for url in urls:
        assert url.startswith("/docs-assets/")
        assert http.get(url).status_code == 200


def test_request_ids(http):
    assert http.get("/health", headers={"X-Request-Id": "trace-7"}).headers["x-request-id"] == "trace-7"
    created_ids = {http.get("/nowhere", headers={"X-Request-Id": 'a"b'}).headers["x-request-id"] for _ in range(2)}
    assert len(created_ids) == 2
    assert all(map(str.isalnum, created_ids))


def test_one_row_is_scored_as_in_a_batch(http):
    model_id = http.post("/models", json={"hyperplane": {"a": [2, -1], "b": 1}}).json()["model_id"]
    rows = [[1, 0], [1, 1], [1, 2]]  # Above the hyperplane, on it, and below it.
    batch, *single_results = (
        http.post("/predict", json={"model_id": model_id, "points": points}).json()
        for points in (rows, *([row] for row in rows))
    )
    for field, expected in (("labels", ["H", "M", "M"]), ("scores", [1, 0, -1])):
        assert [result[field][0] for result in single_results] == batch[field] == expected
    assert_problem(http.post("/predict", json={"model_id": model_id, "points": [[1e308, 0]]}), 422, "invalid-data")
