"""A configuration either works, or fails at startup with a one-line message."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import psycopg
import pytest

from tests.calls import SQUARE, assert_problem, fit, list_model_ids, predict, submit_job, wait_for_job
from tests.live import LINSEP, build_environment, create_client, find_free_port, run_server, wait_until


def get_startup_error(*arguments, **settings):
    process = subprocess.run([*LINSEP, *arguments], env=build_environment(**settings), capture_output=True, timeout=60)
    assert process.returncode == 1, process.stderr
    [line] = process.stderr.decode().splitlines()
    return line


def execute_sql(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def test_too_little_memory(tmp_path):
    settings = {"memory_bytes": "1GiB", "database_url": f"sqlite:///{tmp_path}/linsep.db"}
    assert "needs 400 MiB" in get_startup_error("serve", "--port", "0", "--workers", "4", **settings)


def test_server_processes_that_fail_to_start_fail_the_command(tmp_path, monkeypatch):
    # Only the server processes set this, so they fail after their supervisor's checks have passed.
    condition = "import os\nif 'PROMETHEUS_MULTIPROC_DIR' in os.environ: "
    (tmp_path / "sitecustomize.py").write_text(condition + "os.environ['LINSEP_DATABASE_URL'] = 'nonsense'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    variables = build_environment(database_url=f"sqlite:///{tmp_path}/linsep.db")
    process = subprocess.run([*LINSEP, "serve", "--port", "0", "--workers", "2"], env=variables, capture_output=True)
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith(b"linsep cannot start.")


def test_a_role_that_cannot_create_a_schema(postgres):
    url = postgres.new_database()
    role = url.rpartition("/")[2]
    execute_sql(url, f"CREATE ROLE {role} LOGIN", f"GRANT ALL ON SCHEMA public TO {role}")
    for command in (["serve", "--port", "0", "--workers", "2"], ["worker"]):
        assert "schema 'dbos'" in get_startup_error(*command, database_url=url.replace("//linsep@", f"//{role}@"))


def test_sql_ascii_behind_a_list_of_hosts(postgres):
    url = postgres.new_database("ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    with (
        run_server(database_url=url.replace("@", f"@127.0.0.1:{find_free_port()},")) as service,
        create_client(service.url) as http,
    ):
        model_id = wait_for_job(http, submit_job(http, {"points": [[0], [1]], "labels": ["é", "猫"]}))["model_id"]
        assert http.get(f"/models/{model_id}").json()["classes"] == ["é", "猫"]


def test_deployments_in_one_database_have_their_own_queues(postgres):
    url = postgres.new_database()
    execute_sql(url, "CREATE SCHEMA shop")
    settings = {"database_url": f"{url}?options=-csearch_path=shop", "retention_seconds": 3}
    with ExitStack() as stack:
        shop = stack.enter_context(create_client(stack.enter_context(run_server(run_jobs=False, **settings)).url))
        other = stack.enter_context(create_client(stack.enter_context(run_server(database_url=url)).url))
        queued_job = submit_job(shop)
        unqueued_job = submit_job(shop)
        assert wait_for_job(other, submit_job(other))["state"] == "succeeded"
        with psycopg.connect(url) as connection:
            queued = connection.execute("SELECT status FROM shop.workflow_status").fetchall()
        assert queued == [("ENQUEUED",)] * 2
        # Release 0.1.0 queued all jobs in the schema dbos, so after an upgrade this queue lacks them.
        execute_sql(url, f"DELETE FROM shop.workflow_status WHERE workflow_uuid = '{unqueued_job.rpartition('/')[2]}'")
        with run_server(**settings):
            assert [wait_for_job(shop, job)["state"] for job in (queued_job, unqueued_job)] == ["succeeded"] * 2
        assert (len(list_model_ids(shop)), len(list_model_ids(other))) == (2, 1)


@pytest.fixture
def small_disk(tmp_path):
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "x", tmp_path]).returncode
    ):
        pytest.skip("a small disk can only be mounted by root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_on_a_full_disk_it_is_not_ready_and_can_still_delete(small_disk):
    document = {"hyperplane": {"a": [1 / 3] * 50_000, "b": 0}}
    with run_server(database_url=f"sqlite:///{small_disk}/linsep.db") as service, create_client(service.url) as http:
        cached_model_id = fit(http)
        while (response := http.post("/models", json=document)).is_success:
            continue
        assert_problem(response, 503, "unavailable", "disk")
        with pytest.raises(OSError, match="No space"):
            (small_disk / "another program's").write_bytes(bytes(2**25))
        assert_problem(http.get("/ready"), 503, "unavailable", "disk")
        assert_problem(http.post("/fit", json=SQUARE), 503, "unavailable", "disk")
        assert predict(http, cached_model_id).status_code == 200
        for model_id in list_model_ids(http):
            assert http.delete(f"/models/{model_id}").status_code == 204
        wait_until(lambda: http.get("/ready").is_success)
        fit(http)
