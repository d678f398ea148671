"""An alias that always has a model always answers, although it keeps moving and its old models are deleted."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.live import create_client, run_server

TENSOR = {"name": "points", "shape": [1, 1], "datatype": "FP64", "data": [1]}
REQUESTS = [
    *[{"method": "POST", "url": "/predict", "json": {"model_id": "live", "points": [[1]]}}] * 4,
    {"method": "POST", "url": "/predict?model_id=live", "files": {"file": "x1\n1\n"}},
    {"method": "POST", "url": "/predict", "files": {"file": "x1\n1\n"}, "data": {"model_id": "live"}},
    {"method": "POST", "url": "/v2/models/live/infer", "json": {"inputs": [TENSOR]}},
    {"method": "GET", "url": "/models/live"},
]
"""All but the last are predictions."""


def move_alias(http):
    model_id = http.post("/models", json={"hyperplane": {"a": [1], "b": 0}}).raise_for_status().json()["model_id"]
    previous_id = http.put("/aliases/live", json={"model_id": model_id}).raise_for_status().json()["previous_model_id"]
    if previous_id:
        http.delete(f"/models/{previous_id}").raise_for_status()
    return previous_id, model_id


@pytest.mark.parametrize("request_count", [160, pytest.param(12_000, marks=pytest.mark.slow)])
def test_every_request_through_a_moving_alias_succeeds(new_database, request_count):
    url = new_database()
    stop_event = threading.Event()
    moves = []

    def move_until_stopped():
        while not stop_event.is_set():
            moves.append(move_alias(clients[0]))

    def send_request(index):
        response = clients[index // len(REQUESTS) % len(clients)].request(**REQUESTS[index % len(REQUESTS)])
        return "ok" if response.status_code == 200 else response.text

    with ExitStack() as stack, ThreadPoolExecutor(5) as executor:
        server_count = 2 if url.startswith("postgresql") else 1
        services = [stack.enter_context(run_server(database_url=url, run_jobs=False)) for _ in range(server_count)]
        clients = [stack.enter_context(create_client(service.url)) for service in services]
        move_alias(clients[0])
        mover = executor.submit(move_until_stopped)
        try:
            outcomes = Counter(executor.map(send_request, range(request_count)))
        finally:
            stop_event.set()
        mover.result()
        assert "The alias live has moved from {} to {}".format(*moves[-1]) in services[0].read_log()
    assert outcomes == {"ok": request_count}
    assert len(moves) >= request_count // 160
