"""Memory, and the latency of one-row predictions, under expensive requests and clients that do not read."""

from collections.abc import Iterator

import numpy as np

from benchmarks.data import InputSource
from benchmarks.timing import format_duration, print_table
from linsep.runtime.memory_budget import MIB
from tests.faults.request_mix import run_mix

BUDGETS_MIB = (512, 2048)
REQUEST_COUNT = 60
MAX_MEGABYTES = 100


def measure_request_mix(source: InputSource) -> None:
    header = ("budget", "peak", "with libraries", "predictions", "median", "99th percentile", "slowest", "responses")
    print_table(f"One-row predictions beside {REQUEST_COUNT} expensive requests", header, _iter_rows())


def _iter_rows() -> Iterator[tuple[object, ...]]:
    for budget_mib in BUDGETS_MIB:
        result = run_mix(budget_mib * MIB, REQUEST_COUNT, MAX_MEGABYTES)
        sizes = (budget_mib, result.peak.total // MIB, result.peak.with_files // MIB)
        quantiles = map(format_duration, np.quantile(result.latencies, [0.5, 0.99, 1]))
        statuses = ", ".join(f"{count} x {status}" for status, count in sorted(result.statuses.items()))
        yield *(f"{size:,} MiB" for size in sizes), f"{len(result.latencies):,}", *quantiles, statuses
