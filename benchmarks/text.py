"""Sparse text: real TF-IDF features against a tuned LinearSVC, and a generated job with a million features."""

import io
import time
from collections.abc import Iterator
from functools import partial

import httpx
import numpy as np
import psutil
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC

from benchmarks.data import SEED, InputSource
from benchmarks.formats import RequestFailed, post_body, require_success
from benchmarks.timing import format_duration, format_megabytes, format_ratio, print_table, time_call
from linsep.client import Client
from tests.inputs import generate_text_input
from tests.live import LiveProcess, create_client, run_server

TFIDF_FILE_NAME = "ag_news_tfidf.svm.gz"
FOLD_COUNT = 3
SVC_C_GRID = np.logspace(-2, 2, 9)
ROW_COUNT = 200_000
FEATURE_COUNT = 1_000_000
WORDS_PER_ROW = 50
POLL_INTERVAL_SECONDS = 0.05


def compare_accuracy(source: InputSource) -> None:
    """Both classifiers are tuned within each training fold. linsep's time includes its upload and its certificate."""
    header = ("ag_news_tfidf", "method=auto", "a fit", "LinearSVC, C by 5 folds", "a fit")
    with run_server() as server, Client(server.url) as client:
        print_table("Held-out accuracy on TF-IDF features", header, _iter_accuracy_rows(source, client))


def _iter_accuracy_rows(source: InputSource, client: Client) -> Iterator[tuple[object, ...]]:
    paths = sorted(source.directory.glob(f"**/{TFIDF_FILE_NAME}")) if source.directory else []
    if not paths:
        return
    points, classes = load_svmlight_file(paths[0])
    sample = np.random.default_rng(SEED).permutation(len(classes))[: source.max_rows]
    points = _to_int32_indices(points[sample])
    classes = classes[sample].astype(int)
    splitter = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=SEED)
    for name, labels in (("one against the rest", classes == classes.min()), ("all four", classes)):
        fold_results = [_evaluate_fold(client, points, labels, *split) for split in splitter.split(points, labels)]
        cells = []
        for accuracy, seconds in np.mean(fold_results, axis=0):
            cells += [f"{accuracy:.2%}", format_duration(seconds)]
        yield f"{points.shape[0]:,} x {points.shape[1]:,}, {name}", *cells


def _evaluate_fold(
    client: Client, points: sparse.csr_array, labels: np.ndarray, training_rows: np.ndarray, held_out_rows: np.ndarray
) -> list[tuple[float, float]]:
    """Return (held-out accuracy, seconds to fit) for linsep, and then for the peer."""
    training = (points[training_rows], labels[training_rows])
    model, linsep_seconds = time_call(partial(client.fit, *training, method="auto"))
    peer, peer_seconds = time_call(partial(GridSearchCV(LinearSVC(), {"C": SVC_C_GRID}).fit, *training))
    linsep_accuracy = np.mean(client.predict(model, points[held_out_rows]).labels == labels[held_out_rows])
    peer_accuracy = peer.score(points[held_out_rows], labels[held_out_rows])
    return [(linsep_accuracy, linsep_seconds), (peer_accuracy, peer_seconds)]


def measure_million_features(source: InputSource) -> None:
    """Time a job from the bytes of a LIBSVM file to a stored model. Memory covers the server and its workers."""
    title = f"Generated text of {WORDS_PER_ROW} words a row, as a job with method=auto"
    header = ("input", "linsep", "growth", "memory", "model", "held out", "separable")
    print_table(title, header, _iter_job_rows(source.limit_rows(ROW_COUNT)))


def _iter_job_rows(max_rows: int) -> Iterator[tuple[object, ...]]:
    previous_seconds = None
    for row_count in (max_rows // 10, max_rows):
        case = generate_text_input(row_count, FEATURE_COUNT, WORDS_PER_ROW, SEED)
        buffer = io.BytesIO()
        dump_svmlight_file(_to_int32_indices(case.points), case.labels, buffer, zero_based=False)
        with run_server() as server, create_client(server.url) as http:
            (model_id, peak_bytes), seconds = time_call(partial(_run_job, server, http, buffer.getvalue()))
            response = require_success(http.get(f"/models/{model_id}"))
        model = response.json()
        yield (
            f"{row_count:,} x {FEATURE_COUNT:,}",
            format_duration(seconds),
            format_ratio(seconds / previous_seconds) if previous_seconds else "",
            format_megabytes(peak_bytes),
            format_megabytes(len(response.content)),
            f"{model['cross_validation']['accuracy']:.1%}",
            model["separable"],
        )
        previous_seconds = seconds


def _run_job(server: LiveProcess, http: httpx.Client, body: bytes) -> tuple[str, int]:
    """Return the model's id, and the highest resident memory in bytes that was sampled during the job."""
    job_url = post_body(http, "/fit?method=auto", body, "LIBSVM", {"Prefer": "respond-async"}).headers["location"]
    server_process = psutil.Process(server.process.pid)
    peak_bytes = 0
    while True:
        job = require_success(http.get(job_url)).json()
        if job["model_id"] is not None:
            return job["model_id"], peak_bytes
        if job["error"]:
            raise RequestFailed(job["error"])
        processes = [server_process, *server_process.children(recursive=True)]
        peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
        time.sleep(POLL_INTERVAL_SECONDS)


def _to_int32_indices(points: sparse.csr_array) -> sparse.csr_array:
    """scikit-learn accepts only 32-bit sparse indices."""
    return sparse.csr_array((points.data, *sparse.safely_cast_index_arrays(points)), shape=points.shape)
