"""A read key gets no training data from any route. Each response is searched for the sentinel values in the cells."""

import json
import shutil
from pathlib import Path
from typing import get_args, get_origin

import numpy as np
import pytest
from pydantic import BaseModel

from linsep.client import Client
from linsep.request.upload import Upload
from linsep.schemas.model import Model
from linsep.schemas.recipe import REMOVED_OPTIONS
from linsep.verification import verify
from tests.calls import ASYNC, wait_for_job
from tests.live import create_client, run_server

FIXTURES = Path(__file__).parents[1] / "fixtures"
SENTINELS = ("73.1942", "58.6207", "1.73205", "2.23606", "patient-", "SECRET")
DUPLICATE_ROW = [73.1942, 58.6207]
POINTS = [DUPLICATE_ROW, DUPLICATE_ROW, [1, 2], [2, 1], [3, 3], [90, 80], [95, 70], [85, 99]]
ROWS = {"points": POINTS, "labels": ["a", "b", "a", "a", "a", "b", "b", "b"]}
ROW_WEIGHTS = [1.73205, 1, 2, 1, 1, 3, 1, 1]
WIDE_POINTS = np.zeros((4, 40_000), int).astype(object)
WIDE_POINTS[:, :2] = POINTS[:4]
CSV = (
    "Export for SECRET clinic\n\nx,y,color,label\n73.1942,58.6207,secret,a\n73.1942,58.6207,secret,b\n1,2,SECRET,a\n"
    "2,1,blue,a\n90,80,blue,b\n95,70,secret,b\n4,,blue,a\n"
)
BODIES = {
    "weights and groups": ROWS | {"weights": ROW_WEIGHTS, "groups": [f"patient-{row}" for row in range(8)]},
    "margins": ROWS | {"method": "perceptron", "margins": [2.23606, *[1] * 7]},
    "origin": ROWS | {"intercept": False},
    "fewest-errors": ROWS | {"method": "fewest-errors"},
    "three classes": {"points": [*POINTS, [-9, 50], [-8, 60]], "labels": [*ROWS["labels"], "c", "c"]},
    "several chunks": {"points": WIDE_POINTS.tolist(), "labels": ROWS["labels"][:4]},
}
UPLOADS = {name: Upload(json.dumps(body).encode(), "application/json") for name, body in BODIES.items()}
UPLOADS["csv"] = Upload(CSV.encode(), "text/csv", query=[("missing", "drop")])
ROW_LIST_FIELDS = {"rows", "worst_rows", "given_up", "tree", "witnesses", "point", "weights", "groups", "margins"}
CHANGED_FIELDS = {
    "certificate",
    "training",
    "notes",
    "options",
    "pairs",
    "given_up",
    "bound_certificate",
    "optimum_certificate",
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A server on the database of 0.2.0."""
    database = shutil.copy(FIXTURES / "0.2.0/database.sqlite", tmp_path_factory.mktemp("read_keys"))
    with run_server(database_url=f"sqlite:///{database}", api_keys="write", read_keys="read") as server:
        yield server.url


@pytest.fixture(scope="module")
def writer(url):
    with create_client(url, "write") as http:
        yield http


@pytest.fixture(scope="module")
def reader(url):
    with create_client(url, "read") as http:
        yield http


def post_fit(http, name):
    upload = UPLOADS[name]
    headers = {"Content-Type": upload.content_type, "Idempotency-Key": name}
    return http.post("/fit", content=upload.body, params=upload.query, headers=headers)


def find_sentinels(text):
    return [sentinel for sentinel in SENTINELS if sentinel in text]


def find_row_lists(value):
    """Return the names of the non-empty lists of rows, or of values of rows, at any depth of the JSON `value`."""
    if isinstance(value, list):
        return {name for item in value for name in find_row_lists(item)}
    if not isinstance(value, dict):
        return set()
    names = {name for name in ROW_LIST_FIELDS if isinstance(value.get(name), list) and value[name]}
    return names | find_row_lists(list(value.values()))


def assert_is_redacted_copy(redacted, original):
    assert not find_row_lists(redacted)
    Model.model_validate_json(json.dumps(redacted))
    for name in original.keys() - CHANGED_FIELDS:
        assert redacted[name] == original[name]
    for note in original["notes"]:
        assert note["code"] in [other["code"] for other in redacted["notes"]]
        if "rows" in note:
            assert note["message"] not in [other["message"] for other in redacted["notes"]]


@pytest.mark.parametrize("name", UPLOADS)
def test_no_answer_to_a_read_key_holds_training_data(writer, reader, name):
    fitted = post_fit(writer, name)
    assert fitted.status_code == 201, fitted.text
    model = fitted.json()
    model_id = model["model_id"]
    assert find_row_lists(model)
    assert find_sentinels(fitted.text) or name == "origin"
    writer.put("/aliases/latest", json={"model_id": model_id})

    paths = ["/models", "/aliases", "/aliases/latest", "/metrics", "/models/latest", f"/models/{model_id}"]
    paths.append("/aliases/latest/history")
    paths += [f"/v2/models/{model_id}{suffix}" for suffix in ("", "/ready", "/versions/1")]
    responses = [reader.get(path).raise_for_status() for path in paths]
    row = {"x": 0, "y": 0, "color": "blue"} if name == "csv" else [0] * len(model["features"])
    prediction = {"model_id": model_id, "points": [row], "explain": 2}
    tensor = {"name": "points", "shape": [1, 2], "datatype": "FP64", "data": [0, 0]}
    responses += [
        reader.get(f"/models/{model_id}/sql"),
        reader.post("/predict", json=prediction).raise_for_status(),
        reader.post("/predict", json=prediction | {"points": [{"x": 0, "y": 0, "color": "unseen"}]}),
        reader.post(f"/v2/models/{model_id}/infer", json={"inputs": [tensor]}),
    ]
    for response in responses:
        assert not find_sentinels(f"{response.headers}{response.text}"), response.url
    assert not find_row_lists(reader.get("/models").json())
    assert_is_redacted_copy(reader.get(f"/models/{model_id}").json(), model)
    assert post_fit(reader, name).status_code == 403

    assert writer.get(f"/models/{model_id}").content == post_fit(writer, name).content == fitted.content
    assert verify(fitted.content, UPLOADS[name]).outcome == "proved"


def test_every_get_route_is_searched_for_sentinels(reader):
    paths = reader.get("/openapi.json").json()["paths"]
    with_data = {"/models", "/models/{model_id}", "/models/{model_id}/sql", "/aliases", "/aliases/{name}", "/metrics"}
    with_data.add("/aliases/{name}/history")
    with_data |= {"/jobs/{job_id}", "/v2/models/{model_id}", "/v2/models/{model_id}/ready"}
    constant = {"/health", "/ready", "/v2", "/v2/health/live", "/v2/health/ready"}
    assert {path for path, methods in paths.items() if "get" in methods} == with_data | constant


def list_fields_with_lists(annotation):
    """Yield the name of each field, at any depth of `annotation`, that may be a list of numbers."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if has_number_list(field.annotation):
                yield name
            yield from list_fields_with_lists(field.annotation)
    for argument in get_args(annotation):
        yield from list_fields_with_lists(argument)


def has_number_list(annotation):
    arguments = get_args(annotation)
    if get_origin(annotation) is list and {int, float} & {arguments[0], *get_args(arguments[0])}:
        return True
    return any(map(has_number_list, arguments))


def test_each_list_of_numbers_in_a_model_is_classified():
    """A new field that fails here must be withheld in `schemas.redaction`, unless it is a parameter or a statistic."""
    withheld = {
        "indices",
        "rows",
        "weights",
        "point",
        "worst_rows",
        "given_up",
        "tree",
        "witnesses",
        "shares",
        "multipliers",
    }
    public = {"a", "idf", "knots", "values", "means", "columns", "missing_values", "confusion", "histogram"}
    public |= {"edges", "fractions"}
    assert set(list_fields_with_lists(Model)) == withheld | public


def test_verify_says_what_a_redacted_copy_lacks(writer, reader):
    model_id = post_fit(writer, "fewest-errors").json()["model_id"]
    report = verify(reader.get(f"/models/{model_id}").content, UPLOADS["fewest-errors"])
    assert report.outcome == "nothing-to-check"
    assert all(words in report.conclusion for words in ("write key", "certificate", "given_up"))


def test_a_model_with_nothing_to_withhold_is_served_whole(writer, reader):
    body = json.dumps({"H": [[0], [1], [2], [3]], "M": [[5], [6], [7], [9]]}).encode()
    fitted = writer.post("/fit", content=body)
    served = reader.get(fitted.headers["location"])
    assert served.json() == fitted.json()
    assert verify(served.content, Upload(body)).outcome == "proved"


def test_a_redacted_copy_parses_imports_and_predicts(url, writer, reader):
    model_id = post_fit(writer, "weights and groups").json()["model_id"]
    with Client(url, key="read") as client:
        assert type(client.get_model(model_id)) is Model
    redacted = reader.get(f"/models/{model_id}").json()
    imported_id = writer.post("/models", json=redacted).json()["model_id"]
    scores = [
        reader.post("/predict", json={"model_id": name, "points": POINTS}).json()["scores"]
        for name in (model_id, imported_id)
    ]
    assert scores[0] == scores[1]
    assert writer.post("/fit", json=ROWS | redacted["options"]).status_code == 422


def test_an_imported_model_is_redacted_too(writer, reader):
    imported = writer.post("/models", content=post_fit(writer, "weights and groups").content)
    assert find_sentinels(imported.text)
    assert not find_sentinels(reader.get(imported.headers["location"]).text)


@pytest.mark.parametrize(
    "request_arguments",
    [{"json": ROWS | {"method": "gap"}}, {"files": {"file": "x,label\n1,a\nSECRET,a\n3,b\n4,b\n5,b\n"}}],
    ids=["certificate", "quoted cell"],
)
def test_a_read_key_gets_only_the_type_of_a_jobs_error(writer, reader, request_arguments):
    location = writer.post("/fit", headers=ASYNC, **request_arguments).headers["location"]
    job = wait_for_job(writer, location)
    assert find_sentinels(json.dumps(job))
    redacted = reader.get(location).json()
    assert "write key" in redacted["error"].pop("detail")
    assert redacted == job | {"error": {name: job["error"][name] for name in ("type", "title", "status")}}


def assert_stored_models_are_redacted(writer, reader, release):
    exports = sorted((FIXTURES / release).glob("*.model.json"))
    assert any(find_row_lists(json.loads(path.read_text())) for path in exports)
    for path in exports:
        location = f"/models/{path.name.removesuffix('.model.json')}"
        assert_is_redacted_copy(reader.get(location).json(), writer.get(location).json())


def test_models_of_format_2_are_redacted(writer, reader):
    assert_stored_models_are_redacted(writer, reader, "0.2.0")


def test_models_of_format_1_are_redacted(tmp_path):
    database = shutil.copy(FIXTURES / "0.1.0/database.sqlite", tmp_path)
    with (
        run_server(database_url=f"sqlite:///{database}", api_keys="write", read_keys="read", run_jobs=False) as server,
        create_client(server.url, "write") as writer,
        create_client(server.url, "read") as reader,
    ):
        assert_stored_models_are_redacted(writer, reader, "0.1.0")


def test_the_options_of_a_model_of_format_2_can_be_sent_back(writer):
    stored = json.loads((FIXTURES / "0.2.0/overlapping.model.json").read_text())
    assert stored["options"].keys() >= REMOVED_OPTIONS
    expected = {name: value for name, value in stored["options"].items() if name not in REMOVED_OPTIONS}
    [summary] = [model for model in writer.get("/models").json()["models"] if model["model_id"] == stored["model_id"]]
    assert writer.get("/models/overlapping").json()["options"] == summary["options"] == expected
    body = {"points": POINTS, "labels": [stored["classes"][row % 2] for row in range(8)]}
    assert writer.post("/fit", json=body | expected).status_code == 201
