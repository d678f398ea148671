"""Requests and checks that the tests of the service share."""

import io
import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import psutil

from tests.live import LiveProcess, wait_until

SQUARE = {"H": [[0, 0], [1, 0]], "M": [[0, 2], [1, 2]]}
MIRRORED = {"H": SQUARE["M"], "M": SQUARE["H"]}
ASYNC = {"Prefer": "respond-async"}
NPY = {"Content-Type": "application/x-npy"}


def make_overlapping_table(rows: int, features: int) -> np.ndarray:
    """Return two overlapping classes, with shape (rows, features + 1). The last column is the label."""
    generator = np.random.default_rng(0)
    points = generator.normal(size=(rows, features))
    return np.column_stack([points, points.sum(axis=1) + generator.normal(size=rows) * features**0.5 > 0])


def encode_npy(table: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, table)
    return buffer.getvalue()


_TABLE = make_overlapping_table(200, 8).round(3)
ENDLESS = {"points": _TABLE[:, :-1].tolist(), "labels": (_TABLE[:, -1] > 0).tolist(), "cv": 50, "repeats": 1000}
"""Tens of thousands of fits, so it is still running whenever a test checks."""


def fit(http: httpx.Client, body: dict = SQUARE) -> str:
    response = http.post("/fit", json=body)
    assert response.status_code == 201, response.text
    return response.json()["model_id"]


def predict(http: httpx.Client, model_id: str) -> httpx.Response:
    """Classify a point that SQUARE's model labels H, and MIRRORED's labels M."""
    return http.post("/predict", json={"model_id": model_id, "points": [[0.5, 0.2]]})


def list_model_ids(http: httpx.Client) -> list[str]:
    model_ids = []
    query = {"limit": 1000}
    while True:
        page = http.get("/models", params=query).json()
        model_ids += [model["model_id"] for model in page["models"]]
        if not page["next"]:
            return model_ids
        query["cursor"] = page["next"]


def submit_job(http: httpx.Client, body: dict = SQUARE) -> str:
    """Return the job's URL path."""
    response = http.post("/fit", json=body, headers=ASYNC)
    assert response.status_code == 202, response.text
    return response.headers["location"]


def wait_for_job(http: httpx.Client, location: str, *states: str) -> dict:
    """Return the job once it is in one of `states`, or by default once it has ended."""
    expected_states = states or ("succeeded", "failed", "cancelled")

    def poll_job() -> dict | None:
        job = http.get(location).json()
        return job if job.get("state") in expected_states else None

    return wait_until(poll_job)


def assert_problem(response: httpx.Response, status: int, problem_type: str, message: str = "") -> None:
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert len(response.content) < 4096
    problem = response.json()
    assert (problem["type"], problem["status"]) == (problem_type, status)
    assert message in problem["detail"]
    assert ("retry-after" in response.headers) == (status in (429, 503))


@contextmanager
def open_request(
    url: str, body: dict | bytes, length: int | None = None, key: str = "", path: str = "/fit"
) -> Iterator[socket.socket]:
    """Send a POST, and stay connected until the block ends. With a `length` above the body's, the upload stalls."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(content)}\r\n"
    head += f"Authorization: Bearer {key}\r\n\r\n" if key else "\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60) as connection:
        connection.sendall(head.encode() + content)
        yield connection


def open_socket(service: LiveProcess, data: bytes = b"") -> socket.socket:
    """Connect to `service` and send `data`."""
    connection = socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=20)
    connection.sendall(data)
    return connection


def find_busy_worker(service: LiveProcess) -> psutil.Process:
    """Return the worker that runs ENDLESS. It keeps sending its progress, while the others write nothing."""

    def read_write_counts() -> dict[psutil.Process, int]:
        counts = {}
        for worker in service.list_workers():
            with suppress(psutil.NoSuchProcess):
                counts[worker] = worker.io_counters().write_count
        return counts

    initial_counts = read_write_counts()
    return wait_until(
        lambda: next(
            (
                worker
                for worker, count in read_write_counts().items()
                if count > initial_counts.setdefault(worker, count) + 8
            ),
            None,
        )
    )


def has_ended(process: psutil.Process) -> bool:
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
