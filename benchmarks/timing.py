"""Wall-clock measurement and Markdown output, shared by all suites."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence

SLOW_RUN_SECONDS = 2.0
"""A run that takes longer is not repeated, since its warm-up cost is negligible."""
MIN_TOTAL_SECONDS = 0.3
MIN_RUN_COUNT = 3


def time_call[T](function: Callable[[], T]) -> tuple[T, float]:
    """Call `function` once, and return its result and the elapsed seconds."""
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def measure_call[T](function: Callable[[], T]) -> tuple[T, float]:
    """Return the result of `function`, and the median seconds of its runs after one warm-up run.

    It repeats until it has MIN_RUN_COUNT runs that total MIN_TOTAL_SECONDS, or fewer that total SLOW_RUN_SECONDS.
    """
    result, warm_up_seconds = time_call(function)
    if warm_up_seconds > SLOW_RUN_SECONDS:
        return result, warm_up_seconds
    durations: list[float] = []
    while sum(durations) < (MIN_TOTAL_SECONDS if len(durations) >= MIN_RUN_COUNT else SLOW_RUN_SECONDS):
        durations.append(time_call(function)[1])
    return result, statistics.median(durations)


def measure_seconds(function: Callable[[], object]) -> float:
    return measure_call(function)[1]


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(ratio: float) -> str:
    if ratio >= 9.95:
        return f"{ratio:,.0f}x"
    if ratio >= 0.995:
        return f"{ratio:.1f}x"
    return f"{ratio:.2g}x"


def format_megabytes(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.0f} MB"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row as soon as `rows` yields it."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
