"""Times fits and predictions through a real server, from the bytes of a file."""

import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from tritonclient import http as triton

from benchmarks.data import InputSource
from benchmarks.formats import MEDIA_TYPES, encode_table, post_body
from benchmarks.timing import format_duration, format_ratio, measure_seconds, print_table
from linsep.client import Client
from linsep.estimator import LinsepClassifier
from tests.inputs import Input
from tests.live import LINSEP, build_environment, create_client, run_server

OPTION_SETS = [
    {"method": "robust"},
    {"increasing": "x1"},
    {"curves": "auto"},
    {"probabilities": True},
    {"method": "logistic"},
    {"method": "auto"},
    {"method": "fewest-errors"},
]


def measure_interfaces(source: InputSource) -> None:
    """Time a fit and a prediction through each interface."""

    def iter_rows(url: str, http: httpx.Client, client: Client, csv_path: Path) -> Iterator[tuple[object, ...]]:
        for case in source.generate_inputs(("mixed", 100_000, 30)):
            table = case.to_frame()
            model_id = client.fit(table).model_id
            predict_route = f"/predict?model_id={model_id}"
            csv_path.write_bytes(encode_table(table, "CSV"))
            calls_by_interface = {
                file_format: (
                    partial(post_body, http, "/fit", encode_table(table, file_format), file_format),
                    partial(post_body, http, predict_route, encode_table(table.iloc[:, :-1], file_format), file_format),
                )
                for file_format in MEDIA_TYPES
            }
            calls_by_interface["Python client"] = (
                partial(client.fit, case.points, case.labels),
                partial(client.predict, model_id, case.points),
            )
            calls_by_interface["command line, CSV"] = (
                partial(_run_cli, url, "fit", str(csv_path)),
                partial(_run_cli, url, "predict", model_id, str(csv_path)),
            )
            for interface, calls in calls_by_interface.items():
                yield case, interface, *(format_duration(measure_seconds(call)) for call in calls)
            yield case, "/v2, tritonclient", "", format_duration(_measure_triton_inference(url, model_id, case))

    with (
        run_server() as server,
        create_client(server.url) as http,
        Client(server.url) as client,
        tempfile.TemporaryDirectory() as directory,
    ):
        header = ("input", "interface", "fit", "predict")
        print_table("Every interface", header, iter_rows(server.url, http, client, Path(directory, "table.csv")))


def measure_methods(source: InputSource) -> None:
    """Time each of OPTION_SETS through each interface, and a prediction with reasons from its model."""
    header = ("options", "estimator", "CSV", "JSON", "Python client", "command line", "/predict, `explain=3`")
    with run_server() as server, create_client(server.url) as http, Client(server.url) as client:
        for case in source.generate_inputs(("mixed", 20_000, 18)):
            rows = (_measure_option_set(server.url, http, client, case, options) for options in OPTION_SETS)
            print_table(f"Every method, on {case}", header, rows)


def _measure_option_set(
    url: str, http: httpx.Client, client: Client, case: Input, options: dict[str, Any]
) -> tuple[object, ...]:
    table = case.to_frame()
    features = table.iloc[:, :-1]
    csv_body = encode_table(table, "CSV")
    query = str(httpx.QueryParams(options))
    flags = [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]
    keywords = {name: [value] if name == "increasing" else value for name, value in options.items()}
    explain_route = f"/predict?explain=3&model_id={client.fit(table, **keywords).model_id}"
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        Path(file.name).write_bytes(csv_body)
        calls = (
            partial(LinsepClassifier(**keywords).fit, features, case.labels),
            partial(post_body, http, f"/fit?{query}", csv_body, "CSV"),
            partial(post_body, http, f"/fit?{query}", encode_table(table, "JSON"), "JSON"),
            partial(client.fit, table, **keywords),
            partial(_run_cli, url, "fit", file.name, *flags),
            partial(post_body, http, explain_route, encode_table(features, "CSV"), "CSV"),
        )
        return f"`{query}`", *(format_duration(measure_seconds(call)) for call in calls)


def measure_scaling(source: InputSource) -> None:
    def iter_rows(http: httpx.Client) -> Iterator[tuple[object, ...]]:
        max_rows = source.limit_rows(3_000_000)
        previous_seconds = None
        for case in source.generate_inputs(*(("gaussian", max_rows // divisor, 30) for divisor in (100, 10, 1))):
            seconds = measure_seconds(partial(post_body, http, "/fit", encode_table(case.to_frame(), "npy"), "npy"))
            growth = format_ratio(seconds / previous_seconds) if previous_seconds else ""
            yield case, format_duration(seconds), growth
            previous_seconds = seconds

    with run_server() as server, create_client(server.url) as http:
        print_table("Ten times the rows, as npy over HTTP", ("input", "linsep", "growth"), iter_rows(http))


def _run_cli(url: str, *arguments: str) -> None:
    process = subprocess.run([*LINSEP, *arguments], env=build_environment(url=url), capture_output=True)
    if process.returncode != 0:
        raise SystemExit(f"linsep {arguments[0]} exited with code {process.returncode}: {process.stderr.decode()}")


def _measure_triton_inference(url: str, model_id: str, case: Input) -> float:
    def infer_labels() -> None:
        tensor = triton.InferInput("points", list(case.points.shape), "FP64").set_data_from_numpy(case.points)
        client.infer(model_id, [tensor]).as_numpy("label")

    with triton.InferenceServerClient(url.removeprefix("http://")) as client:
        return measure_seconds(infer_labels)
