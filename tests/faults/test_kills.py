"""Nothing that was acknowledged is lost when the server dies."""

import itertools
import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.calls import (
    ENDLESS,
    assert_problem,
    find_busy_worker,
    fit,
    has_ended,
    list_model_ids,
    open_request,
    submit_job,
    wait_for_job,
)
from tests.live import create_client, run_server, run_worker, wait_until

CLIENT_COUNT = 4


def fit_idempotently(http, number):
    body = {"H": [[0, number]], "M": [[1, number]]}
    response = http.post("/fit", json=body, headers={"Idempotency-Key": str(number)})
    assert response.status_code == 201, response.text
    return response.content


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.slow)])
def test_every_acknowledged_model_survives_sigkill(new_database, kills):
    url = new_database()
    numbers = itertools.count()
    generator = random.Random(0)
    acknowledged = {}
    unanswered = []

    def fit_until_killed(http):
        for number in numbers:
            try:
                acknowledged[number] = fit_idempotently(http, number)
            except httpx.TransportError:
                unanswered.append(number)
                return

    for _ in range(kills):
        with (
            run_server(database_url=url) as service,
            create_client(service.url) as http,
            ThreadPoolExecutor(CLIENT_COUNT) as executor,
        ):
            target = len(acknowledged) + 10
            clients = [executor.submit(fit_until_killed, http) for _ in range(CLIENT_COUNT)]
            try:
                wait_until(lambda target=target: len(acknowledged) > target)
                time.sleep(generator.uniform(0, 0.05))
                children = psutil.Process(service.process.pid).children()
            finally:
                service.process.kill()  # Only the server: its workers must detect that and exit.
            for client in clients:
                client.result()
            wait_until(lambda children=children: all(map(has_ended, children)))

    with run_server(database_url=url) as service, create_client(service.url) as http:
        for number, document in acknowledged.items():
            assert http.get(f"/models/{json.loads(document)['model_id']}").content == document
            assert fit_idempotently(http, number) == document
        # A request with no response may have been stored or not. Either way, its retry leaves one model.
        for number in unanswered:
            fit_idempotently(http, number)
        assert len(list_model_ids(http)) == len(acknowledged) + len(unanswered)


def is_listening(service):
    return any(
        connection.status == psutil.CONN_LISTEN for connection in psutil.Process(service.process.pid).net_connections()
    )


def test_a_graceful_shutdown_drains_requests_and_requeues_jobs(tmp_path):
    settings = {"database_url": f"sqlite:///{tmp_path}/linsep.db", "shutdown_seconds": 2, "takeover_seconds": 3600}
    with run_server(**settings) as service, create_client(service.url) as http, ThreadPoolExecutor(1) as executor:
        body = json.dumps({"model_id": fit(http), "points": [[0, 0]]}).encode()
        # Cache the model now: on a busy machine, starting a worker to load it would exceed shutdown_seconds.
        assert http.post("/predict", content=body).status_code == 200
        endless_fit = executor.submit(http.post, "/fit", json=ENDLESS)
        find_busy_worker(service)
        with open_request(service.url, body[:-1], length=len(body), path="/predict") as partial_request:
            location = submit_job(http, ENDLESS)
            wait_for_job(http, location, "running")
            children = service.list_workers()
            os.killpg(service.process.pid, signal.SIGTERM)
            wait_until(lambda: not is_listening(service))
            partial_request.sendall(body[-1:])
            assert partial_request.recv(4096).startswith(b"HTTP/1.1 200")
        assert_problem(endless_fit.result(), 503, "unavailable", "stopped")
        assert service.process.wait(60) in (0, -signal.SIGTERM)
        assert all(map(has_ended, children))
    with run_worker(**settings) as successor:
        find_busy_worker(successor)
