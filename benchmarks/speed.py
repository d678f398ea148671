"""Times two-class fits against their speed targets. Each answer's certificate is verified, outside the timing."""

import json
import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import httpx

from benchmarks import peers
from benchmarks.arrays import load_embedding_inputs
from benchmarks.data import InputSource, RawTable
from benchmarks.exact_peers import TEXTBOOK_PRIMAL_IN_LINPROG
from benchmarks.formats import MEDIA_TYPES, PEER_READERS, encode_table, post_body
from benchmarks.in_process import require_proof
from benchmarks.runner import Measurement, Peer, make_peer, measure_peer, select_fastest
from benchmarks.timing import format_duration, format_ratio, measure_call, print_table
from linsep.estimator import LinsepClassifier
from linsep.kernels import load_kernels
from tests.inputs import Input, generate_input
from tests.live import create_client, run_server

MIN_REAL_ROWS = 4000
TALL_INPUTS = [("gaussian", 100_000, 30), ("mixed", 400_000, 24), ("separable", 100_000, 20)]
MIN_TALL_ROWS = 100_000
SMALL_INPUTS = [
    ("gaussian", 4, 2),
    ("gaussian", 40, 3),
    ("separable", 100, 10),
    ("mixed", 300, 12),
    ("gaussian", 1000, 30),
]
MAX_SMALL_ROWS = 1000
MAX_NARROW_FEATURES = 30
WIDE_INPUT = ("gaussian", 10_000, 1000)
GENERATED_FILES = [
    ("npy", ("gaussian", 300_000, 24), 2.0),
    ("CSV", ("gaussian", 300_000, 24), 2.0),
    ("JSON", ("gaussian", 100_000, 24), 3.0),
]
"""(format, input, target ratio)"""
REAL_FILE_ROWS = (7000, 15_000)
DECIMAL_DIGITS = 6
"""Typical for measurements in a text file."""


@dataclass(frozen=True)
class Comparison:
    name: str
    linsep_seconds: float
    peer: Measurement

    @property
    def ratio(self) -> float:
        """The peer's time over linsep's, or NaN if the peer failed."""
        return math.nan if self.peer.is_failure else self.peer.seconds / self.linsep_seconds


def measure_real_tables(source: InputSource) -> None:
    cases = (table.to_input() for table in source.load_two_class_tables(min_rows=MIN_REAL_ROWS))
    comparisons = (_compare_on_arrays(case, peers.LOGISTIC) for case in cases)
    print_comparisons("Real tables, from arrays", "LogisticRegression", comparisons, min_target=1, mean_target=2)


def measure_tall_inputs(source: InputSource) -> None:
    tables = (table.to_input() for table in source.load_two_class_tables(min_rows=MIN_TALL_ROWS))
    cases = filter(_is_narrow, chain(source.generate_inputs(*TALL_INPUTS), tables))
    comparisons = (_compare_on_arrays(case, peers.LOGISTIC) for case in cases)
    print_comparisons("Tall inputs, from arrays", "LogisticRegression", comparisons, min_target=3)


def measure_small_inputs(source: InputSource) -> None:
    tables = (table.to_input() for table in source.load_two_class_tables(max_rows=MAX_SMALL_ROWS))
    cases = filter(_is_narrow, chain(source.generate_inputs(*SMALL_INPUTS), tables))
    comparisons = (_compare_on_arrays(case, TEXTBOOK_PRIMAL_IN_LINPROG, is_exact=True) for case in cases)
    print_comparisons("Small inputs, from arrays", "primal in linprog", comparisons, min_target=1)


def measure_wide_inputs(source: InputSource) -> None:
    cases = chain(source.generate_inputs(WIDE_INPUT), load_embedding_inputs(source))
    comparisons = (_compare_on_arrays(case, peers.NEWTON_CHOLESKY) for case in cases)
    print_comparisons("Wide inputs, from arrays", "LogisticRegression", comparisons, min_target=1)


def measure_uploads(source: InputSource) -> None:
    """Time /fit on a file. The peer parses the same bytes and fits in process, with no upload and no storage."""
    peer_name = "reading, then LogisticRegression"
    with run_server() as server, create_client(server.url) as http:
        # The first request waits for a worker process to start.
        post_body(http, "/fit", encode_table(generate_input(*SMALL_INPUTS[0]).to_frame(), "CSV"), "CSV")
        for file_format, specification, target in GENERATED_FILES:
            for case in source.generate_inputs(specification):
                body = encode_table(case.to_frame().round(DECIMAL_DIGITS), file_format)
                comparison = _compare_on_file(http, case, body, file_format)
                print_comparisons(f"{file_format} over HTTP", peer_name, [comparison], min_target=target)
        tables = source.load_two_class_tables(*REAL_FILE_ROWS)
        comparisons = (_compare_on_file(http, table, table.to_bytes(), "CSV") for table in tables)
        print_comparisons("Real CSV files over HTTP", peer_name, comparisons, mean_target=1.5)


def _is_narrow(case: Input) -> bool:
    return case.points.shape[1] <= MAX_NARROW_FEATURES


def _compare_on_arrays(case: Input, peer: Peer, is_exact: bool = False) -> Comparison:
    """Time the estimator's `fit`, which includes its input checks and the model's document."""
    # Otherwise a slow first call could be taken for the measurement.
    load_kernels()
    classifier, seconds = measure_call(partial(peers.fit_estimator, LinsepClassifier(), case))
    require_proof(json.dumps(classifier.model_).encode(), encode_table(case.to_frame(), "npy"), MEDIA_TYPES["npy"])
    expected_objective = classifier.model_["objective"] if is_exact else None
    return Comparison(str(case), seconds, measure_peer(peer, case, expected_objective))


def _compare_on_file(http: httpx.Client, case: Input | RawTable, body: bytes, file_format: str) -> Comparison:
    response, seconds = measure_call(partial(post_body, http, "/fit?categorical=auto&missing=drop", body, file_format))
    require_proof(response.content, body, MEDIA_TYPES[file_format])
    reader = select_fastest(make_peer(PEER_READERS[file_format], thread_counts=[1]), body).configuration
    # The parsing time is the same for every solver, so the selection excludes it.
    solver = select_fastest(peers.LOGISTIC, reader.run(body)).configuration
    combined = replace(solver, name=f"{reader.name}, {solver.name}", run=lambda body: solver.run(reader.run(body)))
    return Comparison(str(case), seconds, measure_peer([combined], body))


def print_comparisons(
    title: str,
    peer_name: str,
    comparisons: Iterable[Comparison],
    min_target: float | None = None,
    mean_target: float | None = None,
) -> None:
    """Print a table, and whether the smallest ratio and the geometric mean of the ratios reach their targets."""
    ratios: list[float] = []

    def iter_rows() -> Iterator[tuple[str, ...]]:
        for comparison in comparisons:
            ratios.append(comparison.ratio)
            seconds = comparison.linsep_seconds
            yield comparison.name, format_duration(seconds), comparison.peer.format_cell(seconds)

    print_table(title, ("input", "linsep", peer_name), iter_rows())
    if any(map(math.isnan, ratios)):
        raise SystemExit(f"{title}: every configuration of the peer failed on an input.")
    if ratios and min_target:
        print(_describe_result("Smallest ratio", min(ratios), min_target))
    if ratios and mean_target:
        print(_describe_result("Geometric mean", statistics.geometric_mean(ratios), mean_target))


def _describe_result(statistic: str, ratio: float, target: float) -> str:
    outcome = "met" if ratio >= target else "missed"
    return f"\n{statistic}: {ratio:.2f}x. The target of {format_ratio(target)} is {outcome}."
