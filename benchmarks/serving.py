"""Throughput and latency over HTTP, against a plain FastAPI service. Requires Linux and wrk."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks import peers
from benchmarks.data import SEED, InputSource
from benchmarks.formats import MEDIA_TYPES, encode_table, post_body, require_success
from benchmarks.memory import read_memory_bytes
from benchmarks.runner import THREAD_COUNTS, format_thread_count
from benchmarks.timing import format_duration, format_megabytes, format_ratio, measure_seconds, print_table, time_call
from tests.calls import SQUARE
from tests.inputs import Input, generate_input
from tests.live import LiveProcess, create_client, find_free_port, run_server, wait_until

FEATURE_COUNT = 30
REPEAT_COUNT = 3
UVICORN_FLAGS = ["--http", "httptools", "--ws", "none", "--no-access-log", "--no-proxy-headers", "--no-server-header"]
"""The settings of `linsep serve`."""
ROW_DESCRIPTIONS = {
    "numeric": f"{FEATURE_COUNT} numbers",
    "raw": "20 raw columns, 8 of them text",
    "multiclass": "768 numbers, 30 classes",
}
PEER_BATCH_ROUTES = {"JSON": "predict_numeric", "npy": "predict_npy", "Parquet": "predict_parquet"}

type Row = tuple[str, str, str, str]
type PeerClients = Mapping[str, httpx.Client]
"""A client of the plain service for each of its configurations."""


def measure_serving(source: InputSource) -> None:
    tables = {
        "numeric": generate_input("gaussian", 1000, FEATURE_COUNT).to_frame(),
        "raw": _generate_raw_table(),
        "multiclass": _generate_multiclass_table(),
    }
    with run_server() as server, create_client(server.url) as http, _start_table_peers(tables) as peer_clients:
        rows = _iter_rows(source, tables, server, http, peer_clients)
        print_table("Serving", ("work", "linsep", "plain FastAPI service", "result"), rows)


def _iter_rows(
    source: InputSource,
    tables: Mapping[str, pd.DataFrame],
    server: LiveProcess,
    http: httpx.Client,
    peer_clients: PeerClients,
) -> Iterator[Row]:
    model_ids = {}
    row_bodies = {}
    for name, table in tables.items():
        model_ids[name] = post_body(http, "/fit", encode_table(table, "CSV"), "CSV").json()["model_id"]
        row_bodies[name] = _encode_first_row(model_ids[name], table, as_object=name == "raw")

    for name, description in ROW_DESCRIPTIONS.items():
        cells = compare_throughput(http, peer_clients, f"predict_{name}", row_bodies[name])
        yield f"One row of {description}, to /predict", *cells

    batch = generate_input("gaussian", source.limit_rows(30_000), FEATURE_COUNT, SEED).to_frame().drop(columns="label")
    route = f"/predict?model_id={model_ids['numeric']}"
    for file_format, peer_route in PEER_BATCH_ROUTES.items():
        cells = _compare_latency(http, route, peer_clients, peer_route, encode_table(batch, file_format), file_format)
        yield f"{len(batch):,} rows to /predict, from {file_format}", *cells

    cells = _compare_latency(http, "/fit", peer_clients, "store_body", json.dumps(SQUARE).encode(), "JSON")
    yield "Four points to /fit, stored; the peer only commits a row", *cells
    yield from _measure_during_large_fit(server, http, row_bodies["numeric"], source.limit_rows(1_000_000))


def compare_throughput(
    http: httpx.Client, peer_clients: PeerClients, peer_route: str, body: bytes
) -> tuple[str, str, str]:
    configuration = max(peer_clients, key=lambda name: _measure_throughput(peer_clients[name], peer_route, body))
    linsep_rates = []
    peer_rates = []
    for _ in range(REPEAT_COUNT):
        linsep_rates.append(_measure_throughput(http, "predict", body))
        peer_rates.append(_measure_throughput(peer_clients[configuration], peer_route, body))
    linsep_rate = statistics.median(linsep_rates)
    peer_rate = statistics.median(peer_rates)
    return (
        f"{linsep_rate:,.0f} a second",
        f"{peer_rate:,.0f} a second, {configuration}",
        format_ratio(linsep_rate / peer_rate),
    )


def _compare_latency(
    http: httpx.Client, route: str, peer_clients: PeerClients, peer_route: str, body: bytes, file_format: str
) -> tuple[str, str, str]:
    requests = {
        name: partial(post_body, client, peer_route, body, file_format) for name, client in peer_clients.items()
    }
    configuration = min(requests, key=lambda name: min(time_call(requests[name])[1] for _ in range(2)))
    linsep_seconds = measure_seconds(partial(post_body, http, route, body, file_format))
    peer_seconds = measure_seconds(requests[configuration])
    return (
        format_duration(linsep_seconds),
        f"{format_duration(peer_seconds)}, {configuration}",
        format_ratio(peer_seconds / linsep_seconds),
    )


def _measure_during_large_fit(
    server: LiveProcess, http: httpx.Client, row_body: bytes, row_count: int
) -> Iterator[Row]:
    """Yield the latency of /predict while `row_count` rows are uploaded and fitted, and the fit's peak memory."""
    pids = [server.process.pid, *(worker.pid for worker in server.list_workers())]
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets VmHWM.
    initial_bytes = _sum_peak_bytes(pids)
    latencies = []
    with tempfile.NamedTemporaryFile() as file:
        file.write(encode_table(generate_input("gaussian", row_count, FEATURE_COUNT, SEED).to_frame(), "npy"))
        file.flush()
        # Upload from another process, so that it does not block the client that is timed.
        command = ["curl", "-fsS", "--noproxy", "*", "-X", "POST", "-T", file.name, f"{server.url}/fit"]
        command += ["-H", f"Content-Type: {MEDIA_TYPES['npy']}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as curl:
            while curl.poll() is None:
                latencies.append(time_call(partial(post_body, http, "/predict", row_body, "JSON"))[1])
                time.sleep(0.002)
        if curl.returncode != 0:
            raise SystemExit(f"The fit of {row_count:,} rows failed: curl exited with code {curl.returncode}.")
    growth_bytes = _sum_peak_bytes(pids) - initial_bytes
    median, p99 = np.quantile(latencies, [0.5, 0.99])
    title = f"One row to /predict while {row_count:,} x {FEATURE_COUNT} is uploaded and fitted"
    yield title, f"median {format_duration(median)}", "", f"99th percentile {format_duration(p99)}"
    memory_ratio = format_ratio(growth_bytes / (row_count * FEATURE_COUNT * 8))
    yield "Peak memory of that fit, from npy", format_megabytes(growth_bytes), "", f"{memory_ratio} the matrix"


def _generate_raw_table(row_count: int = 2000) -> pd.DataFrame:
    """Return 8 text columns, 12 numeric columns and the label. Every fourth column has 5% missing values."""
    table = generate_input("mixed", row_count, 12, SEED).to_frame()
    rng = np.random.default_rng(SEED)
    for index in range(8):
        categories = [f"value {number}" for number in range(1, index + 3)]
        table.insert(index, f"text{index + 1}", rng.choice(categories, row_count))
    for name in table.columns[:-1:4]:
        table[name] = table[name].mask(rng.random(row_count) < 0.05)
    return table


def _generate_multiclass_table(row_count: int = 300, class_count: int = 30) -> pd.DataFrame:
    points = generate_input("embeddings", row_count, 768, SEED).points.round(6)
    return Input("", points, np.arange(row_count) % class_count).to_frame()


def _encode_first_row(model_id: str, table: pd.DataFrame, as_object: bool) -> bytes:
    """Return a /predict body with the first row of `table` that has no missing value."""
    row = table.dropna().drop(columns="label").head(1)
    points = row.to_dict("records") if as_object else row.to_numpy().tolist()
    return json.dumps({"model_id": model_id, "points": points}).encode()


def _measure_throughput(client: httpx.Client, route: str, body: bytes) -> float:
    """Return the requests per second that wrk measures over one second with 16 connections."""
    response = post_body(client, route, body, "JSON")
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write('wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n')
        script.write(f"wrk.body = [=[{body.decode()}]=]\n")
        script.flush()
        command = ["wrk", "-t1", "-c16", "-d1s", "-s", script.name, str(response.url)]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    match = re.search(r"Requests/sec:\s*(\S+)", report)
    if match is None or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(report)
    # Wait for wrk's outstanding requests, which would slow the next measurement.
    post_body(client, route, body, "JSON")
    return float(match[1])


def _sum_peak_bytes(pids: list[int]) -> int:
    return sum(read_memory_bytes(pid, "VmHWM") for pid in pids)


def _start_table_peers(tables: Mapping[str, pd.DataFrame]) -> AbstractContextManager[PeerClients]:
    models = {}
    for name, table in tables.items():
        features = table.drop(columns="label")
        if name == "raw":
            models[name] = peers.add_column_encoder(LogisticRegression()).fit(features, table["label"])
        else:
            # Numeric columns need no pipeline, since a scaler can be merged into the coefficients.
            models[name] = LogisticRegression().fit(features.to_numpy(), table["label"])
    column_types = {name: float if dtype.kind == "f" else str for name, dtype in tables["raw"].dtypes.iloc[:-1].items()}
    return start_peer_services(models, column_types)


@contextmanager
def start_peer_services(models: Mapping[str, object], column_types: Mapping[str, type]) -> Iterator[PeerClients]:
    """Serve the fitted `models` in each configuration. `column_types` are those of a row that has names."""
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        joblib.dump((models, column_types), Path(directory, "models.joblib"))
        clients = {}
        for thread_count in THREAD_COUNTS:
            url = stack.enter_context(_start_peer_service(directory, thread_count))
            for prefix, declaration in (("async", "async def"), ("def", "def")):
                configuration = f"`{declaration}`, {format_thread_count(thread_count)}"
                clients[configuration] = stack.enter_context(create_client(f"{url}/{prefix}"))
        yield clients


@contextmanager
def _start_peer_service(model_directory: str, thread_count: int) -> Iterator[str]:
    """Start the plain service, and yield its URL."""
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "uvicorn", "benchmarks.plain_service:app", "--port", str(port)]
    command += [*UVICORN_FLAGS, "--log-level", "warning"]
    environment = os.environ | {"MODEL_DIRECTORY": model_directory, "OPENBLAS_NUM_THREADS": str(thread_count)}
    with (
        subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[1]) as process,
        create_client(url) as client,
    ):
        try:
            wait_until(partial(_is_ready, client))
            yield url
        finally:
            process.kill()


def _is_ready(client: httpx.Client) -> bool:
    try:
        require_success(client.get("/docs"))
    except httpx.ConnectError:
        return False
    return True
