"""Query parameters: `fields`, and those that a route does not take."""

import gzip
import json
import re

import pytest

from linsep.client import Client
from openapi.generate import DOCUMENT
from tests.calls import ASYNC, SQUARE, assert_problem, fit

ROUTES = [(method, path) for path, methods in json.loads(DOCUMENT.read_text())["paths"].items() for method in methods]


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_route_rejects_an_unknown_parameter(http, method, path):
    response = http.request(method, re.sub(r"\{\w+\}", "any", path), params={"colour": "x"}, json=SQUARE)
    assert response.status_code == 422
    assert "There is no option 'colour' here." in response.text


def test_the_error_lists_the_options(http):
    assert_problem(http.get("/models?name=x"), 422, "invalid-option", "Use one of: cursor, limit.")
    assert_problem(http.get("/models/any?field=x"), 422, "invalid-option", "Did you mean 'fields'?")
    assert_problem(http.get("/aliases?limit=1"), 422, "invalid-option", "takes no options")
    assert_problem(http.get("/models?limit=1&limit=2"), 422, "invalid-option", "given twice")


def test_pages_ignore_their_query(http):
    assert http.get("/?utm_source=x").status_code == http.get("/docs?x=1").status_code == 200


def test_fields_of_a_fit_and_of_a_stored_model(http):
    response = http.post("/fit?fields=separable,hyperplane", json=SQUARE)
    model = http.get(response.headers["location"]).json()
    expected = {name: model[name] for name in ("model_id", "separable", "hyperplane")}
    assert (response.status_code, response.json()) == (201, expected)
    assert "certificate" in model
    assert "fields" not in model["options"]
    assert http.get(f"{response.headers['location']}?fields=separable&fields=hyperplane").json() == expected
    assert http.get(f"{response.headers['location']}?fields=").json() == {"model_id": model["model_id"]}
    unstored = http.post("/fit?fields=separable&store=false", json=SQUARE)
    assert (unstored.status_code, unstored.json()) == (200, {"model_id": None, "separable": True})


def test_fields_of_a_large_model(http):
    body = {"points": [[0] * 4000, [1] * 4000], "labels": [2**70, 0], "columns": [f"{n:0>80}" for n in range(4000)]}
    response = http.post("/fit?fields=classes", json=body)
    assert (response.status_code, response.json()["classes"]) == (201, [0, 2**70])
    assert http.get(f"{response.headers['location']}?fields=classes").json() == response.json()


def test_bad_fields_are_rejected_before_the_fit(http):
    newest_id = fit(http)
    assert_problem(http.post("/fit?fields=seperable", json=SQUARE), 422, "invalid-option", "Did you mean 'separable'?")
    assert_problem(http.post("/fit?fields=separable", json=SQUARE, headers=ASYNC), 422, "invalid-option", "job")
    assert http.get("/models?limit=1").json()["models"][0]["model_id"] == newest_id


def test_a_retry_may_ask_for_other_fields(http):
    headers = {"Idempotency-Key": "fields"}
    model = http.post("/fit", json=SQUARE, headers=headers).json()
    replay = http.post("/fit?fields=margin", json=SQUARE, headers=headers)
    assert replay.json() == {"model_id": model["model_id"], "margin": model["margin"]}
    assert replay.headers["idempotent-replayed"] == "true"


@pytest.mark.parametrize("form", ["encoded", "file"])
def test_a_retry_may_compress_its_body_again_and_quote_its_key(http, form):
    def post_body(body, key, mtime):
        content = gzip.compress(json.dumps(body).encode(), mtime=mtime)
        if form == "file":
            return http.post("/fit", files={"file": ("a.json.gz", content)}, headers={"Idempotency-Key": key})
        return http.post("/fit", content=content, headers={"Idempotency-Key": key, "Content-Encoding": "gzip"})

    model_id = post_body(SQUARE, f"gzip-{form}", 1).json()["model_id"]
    assert post_body(SQUARE, f'"gzip-{form}"', 2).json()["model_id"] == model_id
    assert_problem(post_body(SQUARE | {"penalty": 1}, f"gzip-{form}", 1), 422, "idempotency-key-reused")


def test_the_python_client_takes_fields(server):
    with Client(server) as client:
        model = client.fit(SQUARE, fields=["separable"])
        assert model == {"model_id": model["model_id"], "separable": True}
        assert client.get_model(model["model_id"], fields="separable") == model
