"""Serving with a budget of 512 MiB."""

import io
import sqlite3
from contextlib import ExitStack, closing

import pandas as pd
import psutil
import pytest

from linsep.runtime.memory_budget import MIB
from tests.calls import ENDLESS, fit, open_socket, predict, submit_job, wait_for_job
from tests.live import create_client, run_server, wait_until
from tests.resident import track_peak_memory

BUDGET = 512 * MIB


@pytest.fixture(scope="module")
def database_path(tmp_path_factory):
    return tmp_path_factory.mktemp("store") / "linsep.db"


@pytest.fixture(scope="module")
def service(database_path):
    with run_server(memory_bytes=BUDGET, database_url=f"sqlite:///{database_path}") as running:
        yield running


@pytest.fixture
def http(service):
    with create_client(service.url) as client, track_peak_memory(service) as peak:
        yield client
    assert peak.with_files < BUDGET


def test_a_running_job_delays_no_model_and_is_not_restarted(service, http):
    model_id, other_id = fit(http), fit(http)
    location = submit_job(http, ENDLESS)
    wait_until(lambda: http.get(location).json()["progress"])
    worker_ids = {worker.pid for worker in service.list_workers()}

    assert predict(http, model_id).json()["labels"] == ["H"]
    from_csv = http.post("/predict", params={"model_id": other_id}, files={"file": ("a.csv", "x1,x2\n0,3\n")})
    assert from_csv.json()["labels"] == ["M"]
    assert http.get(f"/models/{model_id}/sql").status_code == 200
    assert http.post("/models", json={"hyperplane": {"a": [1], "b": 0}}).status_code == 201
    second_location = submit_job(http)

    assert http.get(location).json()["state"] == "running"
    assert worker_ids <= {worker.pid for worker in service.list_workers()}
    http.delete(location)
    assert wait_for_job(http, second_location)["state"] == "succeeded"


@pytest.mark.slow
def test_unread_lists_of_many_aliases(service, http, database_path):
    model_id = fit(http)
    names = [f"{index:0>100}" for index in range(100_000)]
    with closing(sqlite3.connect(database_path, timeout=30)) as database, database:
        database.executemany("INSERT INTO aliases VALUES (?, ?)", [(name, model_id) for name in names])
    initial_bytes = psutil.Process(service.process.pid).memory_info().rss
    with ExitStack() as stack, track_peak_memory(service) as peak:
        request = b"GET /aliases HTTP/1.1\r\nHost: localhost\r\n\r\n"
        for connection in [stack.enter_context(open_socket(service, request)) for _ in range(40)]:
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert http.get("/aliases").json() == {"aliases": dict.fromkeys(names, model_id)}
    assert peak.server < initial_bytes + 50 * MIB


@pytest.mark.parametrize("route", ["infer", "evaluate"])
def test_a_response_larger_than_a_workers_free_memory_is_built_in_blocks(http, route):
    label = "a" * 2000
    row_count = 40_000
    model_id = fit(http, {"points": [[0], [1]], "labels": [label, "b"]})
    if route == "infer":
        tensor = {"name": "points", "shape": [row_count, 1], "datatype": "FP64", "data": [0] * row_count}
        labels = http.post(f"/v2/models/{model_id}/infer", json={"inputs": [tensor]}).json()["outputs"][0]["data"]
    else:
        table = io.BytesIO()
        pd.DataFrame({"x1": 0, "label": pd.Categorical([label] * row_count)}).to_feather(table)
        response = http.post("/evaluate", params={"model_id": model_id, "scores": True}, content=table.getvalue())
        labels = response.raise_for_status().json()["scored"]["labels"]
    assert labels == [label] * row_count
