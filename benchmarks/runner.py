"""Times a peer (another library that does the same work) with its fastest solver and thread count.

Each configuration gets a short trial, with a timeout set by the fastest one so far. Only the fastest is then measured
with repeats. Peers run in child processes, so that they can be killed and so that a crash is reported as a result.
"""

import math
import multiprocessing
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from joblib import parallel_config
from threadpoolctl import threadpool_limits

from benchmarks.timing import SLOW_RUN_SECONDS, format_duration, format_ratio, measure_seconds, time_call

CORE_COUNT = len(os.sched_getaffinity(0))
THREAD_COUNTS = sorted({1, CORE_COUNT})
DEFAULT_TIMEOUT_SECONDS = 15.0
WARM_UP_SECONDS = 0.25
"""Allowance for cold caches and lazy imports in the first run of a new process."""
MIN_TRIAL_SECONDS = 0.05
OBJECTIVE_TOLERANCE = 1e-6
"""Ten times the feasibility tolerances of HiGHS."""


def format_thread_count(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


@dataclass(frozen=True)
class Configuration:
    name: str
    run: Callable[[Any], Any]
    """Runs the peer on one input. An exact peer returns the optimal objective."""
    thread_count: int = 1

    def __str__(self) -> str:
        threads = format_thread_count(self.thread_count)
        return f"{self.name}, {threads}" if self.name else threads


type Peer = Sequence[Configuration]
"""List the configuration that is probably fastest first, so that the others get short timeouts."""


def make_peer(variants: Mapping[str, Callable[[Any], Any]], thread_counts: Sequence[int] = THREAD_COUNTS) -> Peer:
    """Return a configuration for each combination of a variant and a thread count."""
    return [Configuration(name, run, count) for count in thread_counts for name, run in variants.items()]


@dataclass(frozen=True)
class Measurement:
    configuration: Configuration
    status: Literal["finished", "timed out", "wrong", "crashed"]
    seconds: float = math.inf
    result: Any = None
    """The return value, or a description of the failure."""
    other_failures: Sequence[Measurement] = ()
    """The peer's other configurations that were wrong or crashed."""

    @property
    def is_failure(self) -> bool:
        return self.status in ("wrong", "crashed")

    def format_cell(self, linsep_seconds: float) -> str:
        """Return a table cell with the peer's time, its ratio to `linsep_seconds`, and the configuration."""
        if self.is_failure:
            text = f"{self.status} with {self.configuration}: {self.result}"
        else:
            duration = format_duration(self.seconds)
            ratio = format_ratio(self.seconds / linsep_seconds)
            if self.status == "finished":
                text = f"{duration} ({ratio}) {self.configuration}"
            else:
                text = f"over {duration} (over {ratio})"
        return "; ".join([text, *(failure.format_cell(linsep_seconds) for failure in self.other_failures)])


def measure_peer(
    peer: Peer, case: object, expected_objective: float | None = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Measurement:
    """Return the median time of the peer's fastest configuration on `case`."""
    fastest = select_fastest(peer, case, expected_objective, timeout)
    if fastest.status != "finished" or fastest.seconds > SLOW_RUN_SECONDS:
        return fastest
    run = partial(fastest.configuration.run, case)
    measurement = run_in_subprocess(fastest.configuration, lambda: [(None, measure_seconds(run))])
    return replace(measurement, other_failures=fastest.other_failures)


def select_fastest(
    peer: Peer, case: object, expected_objective: float | None = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Measurement:
    """Return the trial of the fastest configuration. One that misses `expected_objective` counts as wrong."""
    trials: list[Measurement] = []
    for configuration in peer:
        runs = partial(_iter_trial_runs, partial(configuration.run, case), keep_result=expected_objective is not None)
        trial = run_in_subprocess(configuration, runs, timeout)
        if expected_objective is not None:
            trial = _check_objective(trial, expected_objective)
        if trial.status == "finished":
            timeout = min(timeout, trial.seconds + WARM_UP_SECONDS)
        trials.append(trial)
    fastest = min(trials, key=lambda trial: (trial.is_failure, trial.status != "finished", trial.seconds))
    return replace(fastest, other_failures=[trial for trial in trials if trial.is_failure and trial is not fastest])


def run_in_subprocess(
    configuration: Configuration, runs: Callable[[], Iterable[tuple[Any, float]]], timeout: float | None = None
) -> Measurement:
    """Return the fastest (result, seconds) that `runs` yields in a forked process. `timeout` applies to the first."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def run_child() -> None:
        os.setpgid(0, 0)  # A new process group, so that killpg also ends the peer's workers.
        thread_count = configuration.thread_count
        with threadpool_limits(thread_count), parallel_config("threading", n_jobs=thread_count):
            sender.send(None)  # Starts the timeout.
            try:
                for result, seconds in runs():
                    sender.send(("finished", seconds, result))
            except Exception as error:
                message = " ".join(str(error).split())[:80]
                sender.send(("crashed", math.inf, f"{type(error).__name__}: {message}"))
            sender.send(None)

    process = context.Process(target=run_child)
    process.start()
    sender.close()
    try:
        receiver.recv()
        if not receiver.poll(timeout):
            return Measurement(configuration, "timed out", timeout)
        measurements = [Measurement(configuration, *message) for message in iter(receiver.recv, None)]
        return min(measurements, key=lambda measurement: (measurement.status != "crashed", measurement.seconds))
    except EOFError:
        process.join()
        return Measurement(configuration, "crashed", result=f"exit code {process.exitcode}")
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
        receiver.close()


def _iter_trial_runs(function: Callable[[], Any], keep_result: bool) -> Iterator[tuple[Any, float]]:
    """Yield (result, seconds) for each run. A short function is repeated, since warm-up dominates its first run."""
    result, first_seconds = time_call(function)
    if not keep_result:
        result = None
    yield result, first_seconds
    total_seconds = 0.0
    while first_seconds < 2 * WARM_UP_SECONDS and total_seconds < MIN_TRIAL_SECONDS:
        seconds = time_call(function)[1]
        total_seconds += seconds
        yield result, seconds


def _check_objective(trial: Measurement, expected: float) -> Measurement:
    """Return `trial`, marked as wrong if it finished with an objective other than `expected`."""
    if trial.status != "finished":
        return trial
    if math.isclose(trial.result, expected, rel_tol=OBJECTIVE_TOLERANCE, abs_tol=OBJECTIVE_TOLERANCE):
        return trial
    return replace(trial, status="wrong", result=f"objective {trial.result:.7g}, expected {expected:.7g}")
