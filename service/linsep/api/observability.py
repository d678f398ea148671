"""Metrics and the access log. Both record a request's route pattern, never the requested path."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import batched, groupby
from operator import itemgetter

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector

from linsep.errors import Unavailable
from linsep.runtime.logs import format_timestamp
from linsep.schemas.base import Label
from linsep.store.jobs import Jobs
from linsep.store.names import MODEL_PREFIX

_REQUESTS = Counter("linsep_requests", "Requests answered.", ["method", "route", "status"])
_DURATION = Histogram(
    "linsep_request_duration_seconds",
    "Time from a request's first byte to its response's last.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600),
)
_PREDICTIONS = Counter("linsep_predictions", "Rows classified.", ["alias", "label"])
MAX_PREDICTION_SERIES = 1000
"""In each server process. Further combinations of alias and label are counted in one more series."""
_MAX_LABEL_LENGTH = 100
_OVERFLOW_VALUE = "(other)"
"""No alias can have this name."""
_FLUSH_DELAY_SECONDS = 0.005
_LINES_PER_WRITE = 12
"""A write of up to 4 kB to a pipe is atomic, so the lines of several processes do not interleave."""
type _Record = tuple[str, str, str, int, float]


@cache
def _get_series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _DURATION.labels(method, route)


class PredictionCounter:
    """Counts classified rows by alias and label. Only the event loop may call it."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, str], Counter] = {}

    def count_labels(self, name: str, label_counts: Mapping[Label, int]) -> None:
        """`name` is the alias or the id that the request gave. All ids count as the alias ""."""
        alias = "" if name.startswith(MODEL_PREFIX) else name
        for label, count in label_counts.items():
            text = label[:_MAX_LABEL_LENGTH] if isinstance(label, str) else str(label).lower()[:_MAX_LABEL_LENGTH]
            (self._series.get((alias, text)) or self._add_series(alias, text)).inc(count)

    def _add_series(self, alias: str, label: str) -> Counter:
        if len(self._series) >= MAX_PREDICTION_SERIES:
            return _PREDICTIONS.labels(_OVERFLOW_VALUE, _OVERFLOW_VALUE)
        return self._series.setdefault((alias, label), _PREDICTIONS.labels(alias, label))


class RequestRecorder:
    """Records in batches, and bypasses `logging`, whose handlers would take longer than a prediction."""

    def __init__(self) -> None:
        self.writes_log = True
        self._pending_records: list[_Record] = []

    def record_request(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        """No argument may need escaping in JSON."""
        if not self._pending_records:
            asyncio.get_running_loop().call_later(_FLUSH_DELAY_SECONDS, self.flush_records)
        self._pending_records.append((request_id, method, route, status, seconds))

    def flush_records(self) -> None:
        records = self._pending_records
        self._pending_records = []
        for (method, route, status), group in groupby(records, itemgetter(1, 2, 3)):
            requests, duration = _get_series(method, route, status)
            durations = [record[-1] for record in group]
            requests.inc(len(durations))
            for seconds in durations:
                duration.observe(seconds)
        if self.writes_log:
            self._write_access_log(records)

    @staticmethod
    def _write_access_log(records: list[_Record]) -> None:
        start = f'{{"time":"{format_timestamp()}","level":"info","logger":"linsep.access"'
        lines = [
            f'{start},"request_id":"{request_id}","method":"{method}","route":"{route}","status":{status},'
            f'"ms":{seconds * 1000:.2f}}}\n'
            for request_id, method, route, status, seconds in records
        ]
        with suppress(OSError):  # A log on a full disk must not stop the service.
            for batch in batched(lines, _LINES_PER_WRITE, strict=False):
                os.write(sys.stderr.fileno(), "".join(batch).encode())


# Like the metrics that they update, these belong to the process.
prediction_counter = PredictionCounter()
request_recorder = RequestRecorder()


class _BacklogCollector:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def collect(self) -> Iterator[Metric]:
        job_counts = GaugeMetricFamily("linsep_jobs", "Unfinished jobs, on all machines.", labels=["state"])
        with suppress(Unavailable):
            for state, (count, _) in self._jobs.measure_backlog().items():
                job_counts.add_metric([state], count)
        yield GaugeMetricFamily("linsep_database_up", "Whether the database answers.", 1 if job_counts.samples else 0)
        yield job_counts


def render_metrics(jobs: Jobs) -> bytes:
    registry = CollectorRegistry()
    registry.register(MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else REGISTRY)  # type: ignore[no-untyped-call]
    registry.register(_BacklogCollector(jobs))
    return generate_latest(registry)
