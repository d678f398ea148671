"""Every wait has a timeout."""

import gzip
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pytest

from tests.calls import (
    ASYNC,
    ENDLESS,
    SQUARE,
    assert_problem,
    find_busy_worker,
    fit,
    open_request,
    open_socket,
    predict,
    wait_for_job,
)
from tests.live import LINSEP, create_client, run_server, wait_until

HEALTH_REQUEST = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.fixture(scope="module")
def service():
    with run_server(stall_seconds=1, concurrent_fits=1, max_time_limit=4) as running:
        yield running


@pytest.fixture
def http(service):
    with create_client(service.url) as client:
        yield client


def read_until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while chunk := connection.recv(2**20):
            received += chunk
    return received


def test_stalled_connections_are_closed(service):
    no_body = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
    with ExitStack() as stack:
        connections = [
            stack.enter_context(open_socket(service, data))
            for data in (b"", HEALTH_REQUEST[:20], no_body, HEALTH_REQUEST)
        ]
        assert connections[-1].recv(4096).startswith(b"HTTP/1.1 200")
        connections[-1].sendall(HEALTH_REQUEST[:20])
        assert [read_until_closed(connection)[:12] for connection in connections] == [b"", b"", b"HTTP/1.1 408", b""]


def test_a_keep_alive_connection_does_not_count_as_stalled(service):
    with open_socket(service) as connection:
        for pause in (1.5, 0):
            connection.sendall(HEALTH_REQUEST)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            time.sleep(pause)


def test_endless_headers_are_refused(service):
    with open_socket(service, HEALTH_REQUEST[:-2]) as connection, pytest.raises(ConnectionError):
        for _ in range(2000):
            connection.sendall(b"X-More: " + b"x" * 50_000 + b"\r\n")


def test_too_many_pipelined_requests_close_the_connection(service):
    with open_socket(service, HEALTH_REQUEST * 20) as connection:
        received = b""
        while received.count(b"200 OK") < 20:
            received += connection.recv(2**16)
        connection.sendall(HEALTH_REQUEST * 1000)
        assert read_until_closed(connection).count(b"200 OK") < 1000


def test_a_client_that_does_not_read_is_dropped(service, http):
    model_id = fit(http, {"points": [[0], [1]], "labels": ["a" * 2000, "b"]})
    with open_request(service.url, {"model_id": model_id, "points": [[0]] * 20_000}, path="/predict") as connection:
        connection.recv(1)
        time.sleep(2.5)
        assert len(read_until_closed(connection)) < 2000 * 20_000 / 2


def test_queue_time_counts_against_time_limit(service, http):
    with open_request(service.url, ENDLESS):
        find_busy_worker(service)
        requests = (
            {"json": SQUARE | {"time_limit": 0.1}},
            {"json": SQUARE, "params": {"time_limit": 0.1}},
            {"files": {"file": ("a.json", json.dumps(SQUARE))}, "data": {"time_limit": "0.1"}},
        )
        for request in requests:
            assert_problem(http.post("/fit", **request), 422, "time-limit", "waiting")


def test_the_operator_caps_time_limit_and_the_advice_fits_the_route(http):
    job = http.post("/fit", json=ENDLESS | {"time_limit": 0.01}, headers=ASYNC).headers["location"]
    assert_problem(http.post("/fit", json=ENDLESS | {"time_limit": 1e18}), 422, "time-limit", "LINSEP_MAX_TIME_LIMIT")
    assert_problem(http.post("/fit", json=ENDLESS | {"time_limit": 0.5}), 422, "time-limit", "respond-async")
    assert wait_for_job(http, job)["error"]["detail"].endswith("seconds. Raise time_limit.")
    rows = {name: ENDLESS[name] for name in ("points", "labels")}
    assert "respond-async" not in http.post("/separability", json=rows | {"time_limit": 1e-9}).text


def test_idle_connections_cannot_exhaust_file_descriptors():
    limited_command = ["sh", "-c", 'ulimit -n 400; exec "$@"', "sh", *LINSEP]
    with run_server(command=limited_command) as service, ExitStack() as stack, create_client(service.url) as http:
        for _ in range(500):
            stack.enter_context(open_socket(service))
        assert http.get("/health").status_code == 200
        assert predict(http, fit(http)).status_code == 200


def test_an_unresponsive_database_gives_503(postgres):
    with run_server(database_url=postgres.new_database()) as service, create_client(service.url) as http:
        model_id = fit(http)
        predict(http, model_id)
        with postgres.suspend_processes(), ThreadPoolExecutor(60) as executor:
            futures = [executor.submit(http.get, "/ready", timeout=30) for _ in range(59)]
            futures.append(executor.submit(http.post, "/fit", json=SQUARE, timeout=30))
            assert predict(http, model_id).status_code == 200
            for future in futures:
                assert_problem(future.result(), 503, "unavailable")
        wait_until(lambda: http.get("/ready").is_success)
        fit(http)


@pytest.mark.slow
def test_an_unresponsive_database_does_not_block_shutdown(postgres):
    with run_server(database_url=postgres.new_database()) as service, postgres.suspend_processes():
        time.sleep(1)
        service.process.terminate()
        service.process.wait(60)


def test_time_limit_applies_while_a_json_body_is_parsed(http):
    compressed = gzip.compress(b'{"points": [' + b'{"x": 1, "y": "a"},' * 2_500_000 + b"{}], }")
    fit(http)
    # Parsing the body to its end would find the last comma, and give a 400.
    assert_problem(http.post("/fit?time_limit=0.1", content=compressed), 422, "time-limit")


@pytest.mark.slow
def test_queries_that_time_out_on_a_lock_leave_no_connections(postgres):
    url = postgres.new_database()
    stop_event = threading.Event()

    def poll_models():
        while not stop_event.wait(0.05):
            assert http.get("/models/m_any").status_code in (404, 503)

    with (
        run_server(database_url=url) as service,
        create_client(service.url) as http,
        ThreadPoolExecutor(20) as executor,
        psycopg.connect(url, autocommit=True) as observer,
        psycopg.connect(url) as locker,
    ):
        locker.execute("LOCK TABLE models")
        futures = [executor.submit(poll_models) for _ in range(20)]
        time.sleep(18)
        stop_event.set()
        [waiting_count] = observer.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()
        locker.rollback()
        for future in futures:
            future.result()
    assert 0 < waiting_count <= 2 * 20
