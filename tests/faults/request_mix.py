"""A seeded mix of expensive requests and of clients that do not read, beside a stream of one-row predictions."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from select import select

import httpx

from tests.calls import fit, open_socket, predict, wait_for_job
from tests.faults import expensive_requests
from tests.live import LiveProcess, create_client, run_server
from tests.resident import PeakMemory, track_peak_memory

_CLIENT_COUNT = 4
_UNREAD_COPIES = 5
_PREDICTION_INTERVAL_SECONDS = 0.01


@dataclass
class MixResult:
    peak: PeakMemory = field(default_factory=PeakMemory)
    latencies: list[float] = field(default_factory=list)
    """Of the one-row predictions, in seconds."""
    statuses: Counter[str] = field(default_factory=Counter)


class _Mix:
    def __init__(self, service: LiveProcess, http: httpx.Client, stack: ExitStack, max_megabytes: int) -> None:
        self._service = service
        self._http = http
        self._stack = stack
        self._max_megabytes = max_megabytes
        self.statuses = Counter[str]()
        self.job_locations: list[str] = []
        # So that there are models to use, however slow the machine.
        self._models = [
            (http.post("/fit", files=rows.make_form_files()).raise_for_status().json()["model_id"], rows)
            for rows in expensive_requests.iterate_easy_tables()
        ]

    def send_request(self, seed: int) -> None:
        generator = random.Random(seed)
        rows = None
        if seed % 2:
            model = generator.choice(self._models)
            request = expensive_requests.draw_model_request(generator, *model, self._max_megabytes)
        else:
            rows, request = expensive_requests.draw_training_request(generator, self._max_megabytes)
        if seed % 6 == 1:
            self._send_unread(self._http.build_request(**request))
            return
        with self._http.stream(**request) as response:
            status = response.status_code
            text = b"".join(part for part in response.iter_bytes() if status >= 400)
        assert status < 500, (seed, request["url"], request.get("params"), text, self._service.read_log()[-3000:])
        self.statuses[f"{status} {json.loads(text).get('type', '') if text else ''}".strip()] += 1
        if status == 201 and rows:
            self._models.append((response.headers["location"].rpartition("/")[2], rows))
        elif status == 202:
            self.job_locations.append(response.headers["location"])

    def _send_unread(self, request: httpx.Request) -> None:
        """Send `request` on several connections, which stay open and unread until the mix ends."""
        head = [b"%b %b HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        head += [b"%b: %b" % header for header in request.headers.raw]
        data = b"\r\n".join([*head, b"", request.read()])
        for _ in range(_UNREAD_COPIES):
            try:
                self._stack.enter_context(open_socket(self._service, data))
            except ConnectionError:  # The service refused the body before its end.
                continue
            self.statuses["unread"] += 1


def run_mix(budget: int, request_count: int, max_megabytes: int) -> MixResult:
    """`max_megabytes` bounds the decompressed size of a file. Any server error or failed prediction is an error."""
    result = MixResult()
    with ExitStack() as stack:
        service = stack.enter_context(run_server(memory_bytes=budget, access_log=False))
        http = stack.enter_context(create_client(service.url))
        http.timeout = httpx.Timeout(700)
        result.peak = stack.enter_context(track_peak_memory(service))
        mix = _Mix(service, http, stack, max_megabytes)
        model_id = fit(http)
        predict(http, model_id)
        with _time_predictions(service.url, model_id, result.latencies), ThreadPoolExecutor(_CLIENT_COUNT) as executor:
            list(executor.map(mix.send_request, range(request_count)))
        for location in mix.job_locations:
            assert (wait_for_job(http, location)["error"] or {"status": 200})["status"] < 500
        assert '"level":"error"' not in service.read_log()
    result.statuses = mix.statuses
    return result


@contextmanager
def _time_predictions(url: str, model_id: str, latencies: list[float]) -> Iterator[None]:
    """Predict from another process, because the threads that generate the mix hold this one's GIL."""
    command = [sys.executable, "-m", __name__, url, model_id]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield
        output, _ = process.communicate()
    assert process.returncode == 0
    latencies += json.loads(output)


def _predict_until_stdin_closes(url: str, model_id: str) -> None:
    latencies = []
    with create_client(url) as http:
        predict(http, model_id)
        print("ready", flush=True)
        while not select([sys.stdin], [], [], _PREDICTION_INTERVAL_SECONDS)[0]:
            start_time = time.perf_counter()
            response = predict(http, model_id)
            latencies.append(time.perf_counter() - start_time)
            assert response.json()["labels"] == ["H"]
    print(json.dumps(latencies))


if __name__ == "__main__":
    _predict_until_stdin_closes(*sys.argv[1:])
