"""Small requests that ask for gigabytes, under a budget of 2 GiB."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import combinations
from select import select

import httpx
import numpy as np
import psutil
import pytest

from linsep.runtime.memory_budget import MIB
from tests.calls import NPY, assert_problem, encode_npy, fit, open_request, open_socket, predict
from tests.live import create_client, run_server
from tests.resident import track_peak_memory

BUDGET = 2048 * MIB


@pytest.fixture(scope="module")
def service():
    with run_server(memory_bytes=BUDGET) as running:
        yield running


@pytest.fixture
def http(service):
    """The processes stay within the budget, and the server itself hardly grows."""
    initial_bytes = psutil.Process(service.process.pid).memory_info().rss
    with create_client(service.url) as client, track_peak_memory(service) as peak:
        yield client
    assert peak.total < BUDGET
    assert peak.server < initial_bytes + 100 * MIB


def import_hyperplane(http, features):
    document = {"hyperplane": {"a": [1 / 3] * len(features), "b": 0}, "features": features}
    return http.post("/models", json=document).raise_for_status().json()["model_id"]


@pytest.mark.parametrize(("classes", "rows"), [(60, 50_000), pytest.param(256, 5000, marks=pytest.mark.slow)])
def test_many_classes_are_scored_in_blocks(http, classes, rows):
    # Each pair's hyperplane lies halfway between its classes, which are at 0, 1, 2, ...
    model = http.post("/fit", json={"points": [[0], [1], [2]], "labels": [0, 1, 2], "store": False}).json()
    pairs = [
        model["pairs"][0] | {"positive": high, "negative": low, "hyperplane": {"a": [1], "b": (low + high) / 2}}
        for low, high in combinations(range(classes), 2)
    ]
    model = {name: value for name, value in model.items() if name not in ("effects", "baseline")}
    response = http.post("/models", json=model | {"classes": list(range(classes)), "pairs": pairs})
    assert response.status_code == 201, response.text
    points = np.arange(rows) % classes
    result = http.post("/predict", json={"model_id": response.json()["model_id"], "points": points[:, None].tolist()})
    assert result.json()["labels"] == points.tolist()


def test_long_labels_are_refused_or_streamed(http):
    assert_problem(http.post("/fit", json={"points": [[0], [1]], "labels": ["a" * 200_000, "b"]}), 422, "invalid-data")
    model_id = fit(http, {"points": [[0], [1]], "labels": ["a" * 2000, "b"]})
    body = json.dumps({"model_id": model_id, "points": [[0]] * 16_000}, separators=(",", ":"))
    assert len(body) < 2**16
    assert http.post("/predict", content=body).json()["labels"] == ["a" * 2000] * 16_000


def test_a_long_name_with_many_categories(http):
    table = "c" * 100_000 + ",label\n" + "".join(f"v{row % 1000},{row % 2}\n" for row in range(3000))
    assert_problem(http.post("/fit", files={"file": ("a.csv", table)}), 422, "invalid-data", "LINSEP_MAX_NAME_LENGTH")


def test_a_model_too_large_to_keep_is_refused_before_it_is_fitted(http):
    table = np.column_stack([np.random.default_rng(0).normal(size=(350, 784)), np.arange(350) // 2])
    assert_problem(
        http.post("/fit?label=785", content=encode_npy(table), headers=NPY),
        413,
        "too-large",
        "175 classes and 784 features",
    )


def test_a_large_model_is_loaded_once_and_never_in_the_server(service, http):
    small, large = fit(http), import_hyperplane(http, [f"{index:0>150}" for index in range(100_000)])
    body = {"model_id": large, "points": [[1] * 100_000]}
    with ThreadPoolExecutor(8) as executor:
        futures = [executor.submit(http.post, "/predict", json=body) for _ in range(8)]
        assert predict(http, small).status_code == 200
        for future in futures:
            assert future.result().json()["scores"] == [pytest.approx(100_000 / 3)]
    assert http.get(f"/v2/models/{large}").json()["inputs"][0]["shape"] == [-1, 100_000]
    assert service.read_log().count(f"Loaded the model {large}") == 1


def test_unread_exports_use_little_memory(service, http):
    model_id = import_hyperplane(http, [f"{index:0>130}" for index in range(100_000)])
    with ExitStack() as stack:
        request = f"GET /models/{model_id} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        for connection in [stack.enter_context(open_socket(service, request)) for _ in range(40)]:
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert len(http.get(f"/models/{model_id}").json()["features"]) == 100_000


@pytest.mark.parametrize("path", ["/fit", "/predict"])
def test_a_gzip_of_empty_objects(http, path):
    compressed = gzip.compress(b'{"model_id": "none", "points": [' + b"{}," * 30_000_000 + b"{}]}", 1)
    assert_problem(http.post(path, content=compressed, headers={"Content-Encoding": "gzip"}), 413, "too-large")


def test_an_unknown_model_is_rejected_before_the_body_is_parsed(http):
    response = http.post("/predict?model_id=none", content=b"[" * 100_000)
    assert_problem(response, 404, "not-found")


def test_a_wide_sparse_file_gets_no_retryable_error(http):
    lines = "".join(f"{row % 2} {row + 1}:1 100000:{1 + row % 3}\n" for row in range(2400))
    response = http.post("/fit?store=false", files={"file": ("a.svm", lines)})
    assert response.status_code in (200, 413), response.text


def test_one_row_of_a_model_with_many_classes_needs_no_worker(service, http):
    generator = np.random.default_rng(0)
    model = http.post("/fit", json={"points": generator.normal(size=(3, 768)).tolist(), "labels": [0, 1, 2]}).json()
    model = {name: value for name, value in model.items() if name not in ("effects", "baseline")}
    pairs = [model["pairs"][0] | {"positive": high, "negative": low} for low, high in combinations(range(30), 2)]
    model_id = http.post("/models", json=model | {"classes": list(range(30)), "pairs": pairs}).json()["model_id"]
    body = {"model_id": model_id, "points": [generator.normal(size=768).tolist()]}
    expected = http.post("/predict", json=body).json()
    workers = service.list_workers()
    try:
        for worker in workers:
            worker.suspend()
        assert http.post("/predict", json=body, timeout=httpx.Timeout(20)).json() == expected
    finally:
        for worker in workers:
            worker.resume()


@pytest.mark.parametrize(
    "body",
    [
        {"points": [{"a": 1, "v": [0] * 4000}, *[{"a": 1}] * 2500], "echo": ["v"]},
        {"points": [{f"{index:x}_": 1} for index in range(5000)] + [{"a": 1}]},
    ],
    ids=["a list in one row", "a key for each row"],
)
def test_small_bodies_that_are_large_tables_never_reach_the_event_loop(service, http, body):
    model_id = fit(http, {"points": [{"a": 1}, {"a": 0}, {"a": None}], "labels": [0, 1, 1]})
    one_row = {"model_id": model_id, "points": [{"a": 0}]}
    assert http.post("/predict", json=one_row).json()["labels"] == [1]
    content = json.dumps(body | {"model_id": model_id}, separators=(",", ":")).encode()
    assert len(content) < 2**16
    server = psutil.Process(service.process.pid)
    initial_seconds = server.threads()[0].user_time
    with ExitStack() as stack:
        connections = [stack.enter_context(open_request(service.url, content, path="/predict")) for _ in range(20)]
        assert http.post("/predict", json=one_row).json()["labels"] == [1]
        assert select(connections, [], [], 120)[0]
        assert server.threads()[0].user_time - initial_seconds < 2
