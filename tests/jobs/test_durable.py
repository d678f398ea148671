"""Jobs over HTTP, on both databases."""

import pytest

from tests.calls import (
    ASYNC,
    ENDLESS,
    MIRRORED,
    NPY,
    SQUARE,
    assert_problem,
    encode_npy,
    find_busy_worker,
    has_ended,
    make_overlapping_table,
    predict,
    submit_job,
    wait_for_job,
)
from tests.live import create_client, run_server, wait_until


@pytest.fixture(scope="module")
def service(new_database):
    with run_server(database_url=new_database()) as running:
        yield running


@pytest.fixture
def http(service):
    with create_client(service.url) as client:
        yield client


def test_a_job_gives_the_model_that_a_plain_fit_gives(http):
    request = {"content": encode_npy(make_overlapping_table(40_000, 8)), "params": "positive=0"}  # Several chunks.
    accepted = http.post("/fit", headers=NPY | {"Prefer": "wait=5, respond-async"}, **request)
    assert (accepted.status_code, accepted.json()["state"]) == (202, "pending")
    job = wait_for_job(http, accepted.headers["location"])
    assert (job["state"], job["progress"], job["error"]) == ("succeeded", 1, None)
    model = http.get(f"/models/{job['model_id']}").json()
    synchronous_model = http.post("/fit", headers=NPY, **request).json()
    assert (model["positive"], model["objective"]) == (0, pytest.approx(synchronous_model["objective"]))


def test_a_job_fails_with_the_problem_that_a_plain_fit_gives(http):
    ragged = {"H": [[0, 0]], "M": [[1]]}
    job = wait_for_job(http, submit_job(http, ragged))
    assert (job["state"], job["model_id"], job["error"]) == ("failed", None, http.post("/fit", json=ragged).json())


@pytest.mark.parametrize("option", [{"store": False}, {"methd": "gap"}])
def test_invalid_options_are_rejected_on_submission(http, option):
    assert_problem(http.post("/fit", json=SQUARE | option, headers=ASYNC), 422, "invalid-option", *option)


def test_progress_shows_and_cancelling_frees_the_core(service, http):
    location = submit_job(http, ENDLESS)
    worker = find_busy_worker(service)
    wait_until(lambda: 0 < http.get(location).json()["progress"] < 1)
    assert wait_for_job(http, submit_job(http))["state"] == "succeeded"
    assert http.delete(location).json()["state"] == "cancelled"
    wait_until(lambda: has_ended(worker), seconds=20)
    assert http.get(location).json()["state"] == "cancelled"


def test_an_idempotency_key_gives_the_same_job(http):
    headers = ASYNC | {"Idempotency-Key": "job"}
    location = http.post("/fit", json=SQUARE, headers=headers).headers["location"]
    job = wait_for_job(http, location)
    replay = http.post("/fit", json=SQUARE, headers=headers)
    assert (replay.status_code, replay.headers["location"], replay.json()) == (202, location, job)
    assert predict(http, job["model_id"]).json()["labels"] == ["H"]
    assert_problem(http.post("/fit", json=MIRRORED, headers=headers), 422, "idempotency-key-reused")


@pytest.mark.slow
def test_a_job_whose_worker_crashes_is_retried_once(service, http):
    location = submit_job(http, ENDLESS)
    for _ in range(2):
        find_busy_worker(service).kill()
    assert wait_for_job(http, location)["error"]["type"] == "worker-crashed"
