"""Limits, and isolation between requests, on a server that runs one fit at a time."""

import gzip
import resource
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.calls import (
    ENDLESS,
    SQUARE,
    assert_problem,
    find_busy_worker,
    fit,
    has_ended,
    open_request,
    predict,
    submit_job,
)
from tests.live import create_client, run_server, wait_until

MAX_BYTES = 1_000_000


@pytest.fixture(scope="module")
def limited_server():
    limits = {"max_cells": 100_000, "max_features": 50, "max_classes": 3, "max_nesting": 4, "max_waiting_fits": 0}
    sizes = {"max_body_bytes": MAX_BYTES, "max_bytes_in_flight": MAX_BYTES}
    with run_server(concurrent_fits=1, run_jobs=False, stall_seconds=2, **limits, **sizes) as service:
        yield service


@pytest.fixture
def http(limited_server):
    with create_client(limited_server.url) as client:
        yield client
        wait_until(lambda: client.post("/fit", json=SQUARE).status_code == 201)


def test_a_declared_size_is_refused_before_the_body_comes(limited_server):
    with open_request(limited_server.url, b"", length=10**12) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_bytes_are_counted_on_arrival_and_after_decompression(http):
    chunks = (b" " * 100_000 for _ in range(11))
    assert_problem(http.post("/fit", content=chunks), 413, "too-large", "1,000,000")
    compressed = gzip.compress(b" " * (MAX_BYTES + 1))
    for path in ("/fit", "/predict", "/models"):
        assert_problem(http.post(path, content=compressed, headers={"Content-Encoding": "gzip"}), 413, "too-large")


@pytest.mark.parametrize(
    ("body", "status", "kind"),
    [
        ({"H": [[0] * 50] * 2001, "M": [[1] * 50]}, 413, "too-large"),
        ({"H": [[0] * 51], "M": [[1] * 51]}, 422, "invalid-data"),
        ({"points": [[0], [1], [2], [3]], "labels": list("abcd")}, 422, "invalid-data"),
        ({"H": [[[[[0]]]]], "M": [[1]]}, 422, "invalid-data"),
    ],
    ids=["cells", "features", "classes", "nesting"],
)
def test_limits_on_the_data(http, body, status, kind):
    assert_problem(http.post("/fit", json=body), status, kind)


def test_a_stalled_upload_releases_its_bytes_after_the_timeout(limited_server, http):
    large = b" " * 600_000
    open_stalled_request = partial(open_request, limited_server.url, large, length=len(large) + 1, path="/predict")
    with (
        open_stalled_request() as first,
        open_stalled_request() as second,
    ):  # max_bytes_in_flight allows either, but not both.
        assert sorted(connection.recv(4096).split()[1] for connection in (first, second)) == [b"408", b"429"]
    assert http.post("/predict", content=large).status_code == 400


def test_a_long_fit_blocks_only_fits_and_is_killed_on_disconnect(limited_server, http):
    model_id = fit(http)
    with open_request(limited_server.url, ENDLESS):
        worker = find_busy_worker(limited_server)
        assert_problem(http.post("/fit", json=SQUARE), 429, "busy", "LINSEP_MAX_WAITING_FITS")
        assert predict(http, model_id).status_code == 200
        assert http.post("/predict", json={"model_id": model_id, "points": [[0, 0]] * 20_000}).status_code == 200
    wait_until(lambda: has_ended(worker), seconds=20)


def test_a_crashed_worker_fails_one_request(limited_server, http):
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(http.post, "/fit", json=ENDLESS)
        find_busy_worker(limited_server).kill()
        assert_problem(future.result(), 503, "worker-crashed")
    fit(http)


def test_waiting_jobs_are_bounded(http):
    location = submit_job(http)
    assert_problem(http.post("/fit", json=SQUARE, headers={"Prefer": "respond-async"}), 429, "busy")
    assert http.delete(location).json()["state"] == "cancelled"
    submit_job(http)


def test_a_full_disk_gives_503_until_space_is_available(limited_server, http):
    model_id = fit(http)
    # From now on the server can write to no file past its first page, which fails as a full disk does.
    original = resource.prlimit(limited_server.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    try:
        assert_problem(http.post("/fit", json=SQUARE), 503, "unavailable", "disk")
        assert_problem(http.post("/fit", content=b" " * 500_000), 503, "unavailable", "disk")
        assert predict(http, model_id).status_code == 200
    finally:
        resource.prlimit(limited_server.process.pid, resource.RLIMIT_FSIZE, original)
    fit(http)
