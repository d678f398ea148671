"""Several processes on one database, some of which fail."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest

from tests.calls import (
    ENDLESS,
    MIRRORED,
    SQUARE,
    assert_problem,
    find_busy_worker,
    fit,
    list_model_ids,
    predict,
    submit_job,
    wait_for_job,
)
from tests.live import LINSEP, create_client, run_server, run_worker, wait_until


def submit_blocked_job(runner, http):
    """Submit a job that this runner, the only one, takes and cannot finish."""
    for worker in runner.list_workers():
        worker.suspend()
    location = submit_job(http)
    wait_for_job(http, location, "running")
    return location


def assert_one_model_per_job(http, locations, existing_ids=()):
    jobs = [wait_for_job(http, location) for location in locations]
    assert [job["state"] for job in jobs] == ["succeeded"] * len(jobs)
    assert sorted(list_model_ids(http)) == sorted([*existing_ids, *(job["model_id"] for job in jobs)])


def test_replicas_start_together_and_share_everything(postgres):
    settings = {"database_url": postgres.new_database(), "retention_seconds": 2}
    with ExitStack() as stack, ThreadPoolExecutor(2) as executor:
        replicas = list(executor.map(lambda _: stack.enter_context(run_server(**settings)), range(2)))
        first, second = (stack.enter_context(create_client(replica.url)) for replica in replicas)
        old, new = fit(first, SQUARE), fit(first, MIRRORED)
        first.put("/aliases/live", json={"model_id": old})
        assert predict(second, "live").json()["labels"] == predict(second, old).json()["labels"] == ["H"]
        first.put("/aliases/live", json={"model_id": new})
        wait_until(lambda: predict(second, "live").json()["labels"] == ["M"])
        assert predict(second, old).status_code == 200
        first.delete(f"/models/{old}")
        wait_until(lambda: predict(second, old).status_code == 404)

        location = submit_job(first)
        model_id = wait_for_job(second, location)["model_id"]
        wait_until(lambda: second.get(location).status_code == 404)
        assert predict(second, model_id).status_code == 200


@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.slow)])
def test_jobs_survive_a_runner_crash_and_a_postgresql_crash(postgres, rounds):
    settings = {"database_url": postgres.new_database(), "takeover_seconds": 1, "concurrent_jobs": 1}
    with run_server(run_jobs=False, **settings) as replica, create_client(replica.url) as http:
        cached_model_id = fit(http)
        locations = []
        for _ in range(rounds):
            with run_worker(**settings) as failing_runner:
                locations += [submit_blocked_job(failing_runner, http), *(submit_job(http) for _ in range(3))]
                with run_worker(**settings):
                    assert predict(http, cached_model_id).status_code == 200
                    failing_runner.kill()
                    locations += [submit_job(http) for _ in range(2)]
                    with postgres.simulate_outage():
                        for response in (http.post("/fit", json=SQUARE), http.get("/models"), http.get("/ready")):
                            assert_problem(response, 503, "unavailable", "database")
                        assert http.get("/health").status_code == predict(http, cached_model_id).status_code == 200
                        assert "linsep_database_up 0" in http.get("/metrics").text
                    assert_one_model_per_job(http, locations, [cached_model_id])


@pytest.mark.slow
def test_a_suspended_runner_that_resumes_creates_no_duplicate(postgres):
    settings = {"database_url": postgres.new_database(), "takeover_seconds": 1}
    with (
        run_server(run_jobs=False, **settings) as replica,
        create_client(replica.url) as http,
        run_worker(**settings) as suspended_runner,
    ):
        locations = [submit_blocked_job(suspended_runner, http)]
        os.killpg(suspended_runner.process.pid, signal.SIGSTOP)
        with run_worker(**settings):
            assert_one_model_per_job(http, locations)
        os.killpg(suspended_runner.process.pid, signal.SIGCONT)
        assert_one_model_per_job(http, [*locations, submit_job(http)])


def test_a_job_resumes_after_kill_9_and_a_restart(tmp_path):
    settings = {"database_url": f"sqlite:///{tmp_path}/linsep.db", "takeover_seconds": 1}
    with run_server(**settings) as first, create_client(first.url) as http:
        location = submit_job(http, ENDLESS)
        wait_for_job(http, location, "running")
    with run_server(**settings) as second, create_client(second.url) as http:
        find_busy_worker(second)
        assert http.get(location).json()["state"] == "running"


@pytest.mark.slow
def test_a_job_fails_after_too_many_takeovers(new_database):
    settings = {"database_url": new_database(), "takeover_seconds": 1}
    with run_server(run_jobs=False, **settings) as replica, create_client(replica.url) as http:
        location = submit_job(http, ENDLESS)
        for _ in range(6):
            with run_worker(**settings) as failing_runner:
                find_busy_worker(failing_runner)
        with run_worker(**settings):
            assert wait_for_job(http, location)["error"]["type"] == "worker-crashed"


@pytest.mark.slow
def test_clean_restarts_never_fail_a_job(new_database):
    settings = {"database_url": new_database()}
    with run_server(run_jobs=False, **settings) as replica, create_client(replica.url) as http:
        location = submit_job(http, ENDLESS)
        for _ in range(8):
            with run_worker(**settings) as runner:
                find_busy_worker(runner)
                runner.process.terminate()
                assert runner.process.wait(60) == 0
        assert http.get(location).json()["error"] is None


def test_cached_models_predict_in_an_outage_after_an_alias_has_moved(postgres):
    """The URL has no database name, so libpq uses the role's."""
    url = postgres.new_database().rpartition("/")[0]
    with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
        connection.execute("CREATE DATABASE linsep")
    with run_server(database_url=url) as service, create_client(service.url) as http:
        first, second, deleted = fit(http, SQUARE), fit(http, MIRRORED), fit(http)
        assert wait_for_job(http, submit_job(http))["state"] == "succeeded"
        http.put("/aliases/live", json={"model_id": first})
        for name in (first, "live", deleted):
            assert predict(http, name).status_code == 200
        http.put("/aliases/live", json={"model_id": second})
        http.delete(f"/models/{deleted}")
        with postgres.simulate_outage():
            assert [predict(http, name).json()["labels"] for name in (first, "live")] == [["H"], ["M"]]
            assert predict(http, deleted).status_code == 503


@pytest.mark.slow
def test_a_start_removes_the_temporary_directories_of_killed_servers_only(tmp_path):
    def list_directories():
        return set(tmp_path.glob("linsep-*"))

    command = ["env", f"TMPDIR={tmp_path}", *LINSEP]
    with run_server("--workers", "2", command=command):
        [orphaned] = list_directories()
    with run_server("--workers", "2", command=command):
        [in_use] = list_directories()
        assert in_use != orphaned
        with run_server(command=command):
            assert list_directories() == {in_use}
