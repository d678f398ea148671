"""Kills random components of a deployment while clients fit models and submit jobs."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.calls import ASYNC, list_model_ids, wait_for_job
from tests.live import create_client, run_server, run_worker, wait_until

# The components that restart fastest are killed most often.
KILL_COUNTS = Counter(database=600, worker=320, server=40, runner=40)


class Deployment(ExitStack):
    def __init__(self, postgres):
        super().__init__()
        self.postgres = postgres
        self.settings = {"database_url": postgres.new_database(), "takeover_seconds": 1}
        self.start_server()
        self.start_runner()

    def start_server(self):
        self.server = self.enter_context(run_server(run_jobs=False, **self.settings))

    def start_runner(self):
        self.runner = self.enter_context(run_worker(**self.settings))

    def kill_component(self, component, generator):
        if component == "worker":
            with suppress(psutil.NoSuchProcess):
                generator.choice(wait_until(lambda: self.server.list_workers() + self.runner.list_workers())).kill()
        elif component == "database":
            with self.postgres.simulate_outage():
                time.sleep(generator.uniform(0, 0.05))
        elif component == "server":
            self.server.kill()
            self.start_server()
        else:
            self.runner.kill()
            self.start_runner()


@pytest.mark.slow
def test_no_acknowledged_request_is_lost_or_duplicated(postgres):
    generator = random.Random(0)
    numbers = itertools.count()
    stop = threading.Event()
    components = list(KILL_COUNTS.elements())
    generator.shuffle(components)
    models = {}
    jobs = {}

    def send_fit(http, number, headers):
        """Return the response, or None if the request must be retried."""
        body = {"H": [[0, number]], "M": [[1, number]], "name": str(number)}
        with suppress(httpx.TransportError):
            url = f"{deployment.server.url}/fit"
            response = http.post(url, json=body, headers=headers | {"Idempotency-Key": str(number)})
            assert response.status_code in (201, 202, 429, 503), response.text
            return response if response.is_success else None

    def send_until_stopped(acknowledged, headers):
        with create_client("") as http:
            while not stop.wait(0.1):
                number = next(numbers)
                while (response := send_fit(http, number, headers)) is None:
                    time.sleep(0.1)
                acknowledged[number] = response

    with Deployment(postgres) as deployment, ThreadPoolExecutor(2) as executor:
        clients = [executor.submit(send_until_stopped, models, {}), executor.submit(send_until_stopped, jobs, ASYNC)]
        try:
            for kill_index, component in enumerate(components):
                if kill_index % 10 == 0:  # Ensure progress between the restarts.
                    wait_until(lambda before=len(models): len(models) > before or any(c.done() for c in clients))  # noqa: B008
                time.sleep(generator.uniform(0, 0.1))
                deployment.kill_component(component, generator)
                if kill_index % 100 == 99:
                    print(f"{kill_index + 1} kills, {len(models)} models, {len(jobs)} jobs")
        finally:
            stop.set()
        for client in clients:
            client.result()

        with create_client(deployment.server.url) as http:
            wait_until(lambda: http.get("/ready").is_success)
            model_ids = {number: response.json()["model_id"] for number, response in models.items()}
            for number, response in models.items():
                assert http.get(response.headers["location"]).content == response.content
                assert send_fit(http, number, {}).content == response.content
            ended_jobs = {number: wait_for_job(http, response.headers["location"]) for number, response in jobs.items()}
            for number, job in ended_jobs.items():
                if job["state"] == "succeeded":
                    model_ids[number] = job["model_id"]
                    assert http.get(f"/models/{job['model_id']}").json()["name"] == str(number)
                else:  # It was killed repeatedly, and reports that.
                    assert job["error"]["type"] == "worker-crashed"
            assert sorted(list_model_ids(http)) == sorted(model_ids.values())
    states = Counter(job["state"] for job in ended_jobs.values())
    assert states["succeeded"] > 10 * states["failed"]
    print(json.dumps({"kills": KILL_COUNTS, "models": len(models), "jobs": states}))
