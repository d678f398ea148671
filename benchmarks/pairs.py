"""`method=auto` on raw tables, against CatBoost and InterpretML's additive model with pairs, on one split.

The peers take many CPU-minutes. So each of their results is kept in a JSON file, under the digest of the split, and is
reused. All times are CPU times, which do not depend on the number of cores or on the load.
"""

import hashlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil

from benchmarks.accuracy import format_percent, split_table
from benchmarks.data import SEED, InputSource, RawTable
from benchmarks.formats import require_success
from benchmarks.held_out import Fold, Metrics, average_metrics, compute_metrics, evaluate_linsep, normalize_label
from benchmarks.runner import CORE_COUNT
from benchmarks.timing import format_duration, format_ratio, print_table
from tests.live import LiveProcess, create_client, run_server

DEFAULT_RESULTS_PATH = Path(__file__).with_name("peer_results.json")
PEER_SCRIPT = Path(__file__).with_name("external_peer.py")
WITH_PAIRS = "method=auto"
WITHOUT_PAIRS = "method=auto&interactions=none"
PEER_TITLES = {"catboost": "CatBoost", "interpret-core": "InterpretML"}
NOISE_SHAPES = ((200, 20), (1000, 40), (5000, 10))
NOISE_REPEAT_COUNT = 3

type Results = dict[str, dict[str, Metrics]]
"""By table, then by linsep's query or the peer's distribution name. A peer without a result is absent."""


@dataclass(frozen=True)
class PeerRunner:
    interpreters: Mapping[str, str]
    """By peer, a Python that has it and pandas. A peer without one is not run, and has only its stored results."""
    results_path: Path = DEFAULT_RESULTS_PATH

    def evaluate_fold(self, peer: str, fold: Fold) -> Metrics | None:
        """Return the stored metrics of `peer` on `fold`. If there are none, run it if possible, and store them."""
        stored = json.loads(self.results_path.read_text()) if self.results_path.exists() else {}
        name, training_csv = fold.training.file
        digest = hashlib.sha256(training_csv + fold.held_out.file[1]).hexdigest()
        key = f"{peer} {name} {digest[:12]}"
        if key not in stored:
            if peer not in self.interpreters:
                return None
            stored[key] = _score_peer_output(self._run_peer(peer, fold), fold)
            self.results_path.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        return Metrics(**{field: stored[key][field] for field in ("auc", "log_loss", "accuracy", "seconds")})

    def _run_peer(self, peer: str, fold: Fold) -> dict:
        print(f"Running {peer} on {fold.training.file[0]}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, "training.csv"), Path(directory, "held-out.csv")]
            for path, subset in zip(paths, (fold.training, fold.held_out), strict=True):
                path.write_bytes(subset.file[1])
            command = ["nice", "-n", "10", self.interpreters[peer], PEER_SCRIPT, peer, *paths]
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _score_peer_output(output: dict, fold: Fold) -> dict:
    index_by_label = {normalize_label(label): index for index, label in enumerate(fold.classes)}
    class_indices = np.array([index_by_label[normalize_label(label)] for label in output["classes"]])
    probabilities = np.array(output["probabilities"])
    predicted = class_indices[probabilities.argmax(axis=1)]
    metrics = compute_metrics(fold, predicted, class_indices, probabilities, are_probabilities=True)
    scores = {field: round(float(getattr(metrics, field)), 6) for field in ("auc", "log_loss", "accuracy")}
    return scores | {"seconds": round(output["seconds"], 2), "version": output["version"]}


def load_tables(source: InputSource) -> Iterator[RawTable]:
    """Yield each selected `tables/NAME.csv.gz`, under the name of its decompressed file."""
    paths = sorted(source.directory.glob("tables/*.csv.gz")) if source.directory else []
    for table in source.load_tables(*(path.name.removesuffix(".csv.gz") for path in paths)):
        yield replace(table, path=table.path.with_name(table.path.name.removesuffix(".gz")))


def compare_with_boosting(source: InputSource, peers: PeerRunner) -> None:
    results: Results = {}

    def iter_rows(server: LiveProcess, http: httpx.Client) -> Iterator[tuple[str, ...]]:
        for table in load_tables(source):
            fold = split_table(table)[0]
            row = {query: _evaluate_query(server, http, query, fold) for query in (WITH_PAIRS, WITHOUT_PAIRS)}
            row |= {peer: metrics for peer in PEER_TITLES if (metrics := peers.evaluate_fold(peer, fold))}
            results[str(table)] = row
            yield str(table), *(_format_metrics(row.get(name)) for name in (WITH_PAIRS, WITHOUT_PAIRS, *PEER_TITLES))

    print(f"\nThe peers' results are reused from {peers.results_path} where it has the split. Their times are those")
    print("of the machine that ran them. To measure them here, give --peer-python and a new file as --peer-results.")
    with run_server() as server, create_client(server.url) as http:
        for seed in range(CORE_COUNT):
            # Warm up the workers.
            _fit_noise(http, seed, NOISE_SHAPES[0])
        header = ("input", WITH_PAIRS, "without pairs", *PEER_TITLES.values())
        print_table("AUC in %, log loss and CPU time, with a fifth held out", header, iter_rows(server, http))
        if results:
            header = ("peer", "tables", WITH_PAIRS, "the peer", "peer's time / linsep's: total", "median", "least")
            print_table("Means over the tables that a peer has", header, _iter_peer_rows(results))
            print_table("Pairs, and the model's own estimate", ("measure", "points"), _iter_summary_rows(results))
        print_table("The estimate on noise", ("rows x columns", "estimated accuracy, %"), _iter_noise_rows(http))


def _evaluate_query(server: LiveProcess, http: httpx.Client, query: str, fold: Fold) -> Metrics:
    """The time is that of the server and its workers, and includes parsing, storage and the held-out predictions."""
    start = _read_cpu_seconds(server)
    # The default time limit is in wall time, which depends on the load.
    metrics = evaluate_linsep(http, f"{query}&time_limit=600", [fold])
    return replace(metrics, seconds=_read_cpu_seconds(server) - start)


def _read_cpu_seconds(server: LiveProcess) -> float:
    processes = [psutil.Process(server.process.pid), *server.list_workers()]
    # The four fields are the user and system times of a process, and of its children that have ended.
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def _format_metrics(metrics: Metrics | None) -> str:
    if metrics is None:
        return "not run"
    return f"{100 * metrics.auc:.2f}, {metrics.log_loss:.4f}, {format_duration(metrics.seconds)}"


def _iter_peer_rows(results: Results) -> Iterator[tuple[object, ...]]:
    for peer, title in PEER_TITLES.items():
        rows = [row for row in results.values() if peer in row]
        if not rows:
            continue
        own, other = (average_metrics([row[name] for row in rows]) for name in (WITH_PAIRS, peer))
        ratios = [row[peer].seconds / row[WITH_PAIRS].seconds for row in rows]
        summaries = (other.seconds / own.seconds, statistics.median(ratios), min(ratios))
        yield title, len(rows), _format_metrics(own), _format_metrics(other), *map(format_ratio, summaries)


def _iter_summary_rows(results: Results) -> Iterator[tuple[str, str]]:
    gains = {name: row[WITH_PAIRS].auc - row[WITHOUT_PAIRS].auc for name, row in results.items()}
    worst = min(gains, key=gains.__getitem__)
    errors = [row[WITH_PAIRS].estimated_accuracy - row[WITH_PAIRS].accuracy for row in results.values()]
    measures = {
        "mean gain in AUC from pairs": statistics.fmean(gains.values()),
        f"least gain, on {worst}": gains[worst],
        "estimated minus held-out accuracy: mean": statistics.fmean(errors),
        "mean absolute value": statistics.fmean(map(math.fabs, errors)),
    }
    return ((name, f"{100 * value:+.2f}") for name, value in measures.items())


def _iter_noise_rows(http: httpx.Client) -> Iterator[tuple[str, str]]:
    for shape in NOISE_SHAPES:
        accuracies = [_fit_noise(http, SEED + repeat, shape) for repeat in range(NOISE_REPEAT_COUNT)]
        yield f"{shape[0]:,} x {shape[1]}", ", ".join(map(format_percent, accuracies))


def _fit_noise(http: httpx.Client, seed: int, shape: tuple[int, int]) -> float:
    """Return the model's estimate of its accuracy, on balanced labels that are independent of the columns."""
    frame = pd.DataFrame(np.random.default_rng(seed).standard_normal(shape)).add_prefix("x")
    csv = frame.assign(label=np.arange(shape[0]) % 2).to_csv(index=False)
    response = http.post(f"/fit?{WITH_PAIRS}", files={"file": ("noise.csv", csv)})
    return require_success(response).json()["cross_validation"]["accuracy"]
