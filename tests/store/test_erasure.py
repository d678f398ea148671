"""Deleted data leaves the database's files, which are private to their user."""

import os
import random
import re
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from linsep.store.database import Database
from linsep.store.jobs import Jobs
from linsep.store.models import Models
from linsep.store.records import ModelRecord
from linsep.store.schema import job_chunks
from tests.calls import ASYNC, ENDLESS, wait_for_job
from tests.live import create_client, run_server, wait_until

RELEASED_DATABASE = Path(__file__).parents[1] / "fixtures/0.2.0/database.sqlite"


def read_files(directory):
    return b"".join(path.read_bytes() for path in directory.iterdir())


def get_modes(directory):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()}


def add_job(jobs, envelope, body):
    return jobs.add_job(envelope, [body], enqueue=lambda _connection, _job_id: None).job_id


@pytest.fixture
def local_database(tmp_path):
    with closing(Database(f"sqlite:///{tmp_path}/linsep.db")) as database:
        yield database


def test_a_server_erases_the_upload_of_each_finished_job(tmp_path):
    table = "id,x,label\n" + "".join(f"SENTINEL-{row:05},{row % 7},{row % 2}\n" for row in range(5000))
    with run_server(database_url=f"sqlite:///{tmp_path}/linsep.db") as server, create_client(server.url) as http:

        def submit_job(**arguments):
            return http.post("/fit", headers=ASYNC, **arguments).raise_for_status().headers["location"]

        running = submit_job(json=ENDLESS | {"name": "SENTINEL"})
        wait_for_job(http, running, "running")
        assert b"SENTINEL" in read_files(tmp_path)
        assert http.delete(running).json()["state"] == "cancelled"
        wait_until(lambda: b"SENTINEL" not in read_files(tmp_path))
        for state, label in (("succeeded", "label"), ("failed", "absent")):
            location = submit_job(files={"file": table}, params={"label": label, "ignore": "id"})
            assert wait_for_job(http, location)["state"] == state
            wait_until(lambda: b"SENTINEL" not in read_files(tmp_path))
        assert set(get_modes(tmp_path).values()) == {0o600}


def test_no_fragment_of_interleaved_uploads_remains(tmp_path, local_database):
    """Small rows share B-tree pages, and SQLite copies them whenever it rebalances those."""
    generator = random.Random(0)
    staged = []
    with local_database.engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA synchronous=OFF")
        for _ in range(150):
            while len(staged) < 30:
                job_id = f"j_{generator.randbytes(12).hex()}"
                data = f"<{job_id[:8]}>".encode() * generator.choice([3, 25, 50, 80, 240])
                connection.execute(job_chunks.insert(), {"job_id": job_id, "number": 0, "created_at": 0, "data": data})
                staged.append(job_id)
            for job_id in generator.sample(staged, 15):
                connection.execute(job_chunks.delete().where(job_chunks.c.job_id == job_id))
                staged.remove(job_id)
            connection.commit()
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
            found = re.findall(rb"<(j_\w{6})>", (tmp_path / "linsep.db").read_bytes())
            assert set(found) == {job_id[:8].encode() for job_id in staged}


def test_a_deleted_model_is_erased(tmp_path, local_database, model):
    record = ModelRecord.from_model(model.model_copy(update={"features": ["SENTINEL" * 50_000]}))
    models = Models(local_database)
    models.add_model(record)
    assert b"SENTINEL" in read_files(tmp_path)
    models.delete_model(record.id)
    assert b"SENTINEL" not in read_files(tmp_path)


def test_a_reader_delays_the_erasure_until_the_next_purge(tmp_path, local_database):
    jobs = Jobs(local_database)
    job_id = add_job(jobs, b"", b"SENTINEL" * 1000)
    with closing(sqlite3.connect(tmp_path / "linsep.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM jobs").fetchall()
        assert jobs.cancel_job(job_id).state == "cancelled"
    assert b"SENTINEL" in read_files(tmp_path)
    local_database.purge_deleted_rows()
    assert b"SENTINEL" not in read_files(tmp_path)


def test_what_could_not_be_overwritten_is_erased_at_the_next_start(tmp_path):
    url = f"sqlite:///{tmp_path}/linsep.db"
    with closing(Database(url)) as database:
        add_job(Jobs(database), b"", b"SENTINEL" * 10_000)
        with database.begin_deletion(byte_count=2**60) as connection:
            connection.exec_driver_sql("DELETE FROM job_chunks")
        database.purge_deleted_rows()
        with database.transaction() as connection:
            assert connection.exec_driver_sql("PRAGMA secure_delete").scalar() == 1
    assert b"SENTINEL" in read_files(tmp_path)
    with closing(Database(url)):
        assert b"SENTINEL" not in read_files(tmp_path)


def test_a_database_of_0_2_0_is_scrubbed_and_made_private(tmp_path):
    path = shutil.copy(RELEASED_DATABASE, tmp_path / "linsep.db")
    with closing(sqlite3.connect(path, autocommit=True)) as old_connection:
        old_connection.execute("PRAGMA journal_mode=WAL")
        old_connection.execute("PRAGMA secure_delete=FAST")
        old_connection.execute("INSERT INTO job_chunks VALUES ('j_0', 0, 0, ?)", [b"SENTINEL" * 100_000])
        old_connection.execute("DELETE FROM job_chunks WHERE job_id = 'j_0'")
        (tmp_path / "linsep.db-reserve").touch()
        for file in tmp_path.iterdir():
            file.chmod(0o644)
        with closing(Database(f"sqlite:///{path}")):
            assert get_modes(tmp_path) == {f"linsep.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-reserve")}
            assert b"SENTINEL" not in read_files(tmp_path)


def test_new_files_are_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        with closing(Database(f"sqlite:///{tmp_path}/linsep.db")) as database:
            database.check_ready()
            assert get_modes(tmp_path) == {f"linsep.db{suffix}": 0o600 for suffix in ("", "-wal", "-shm", "-reserve")}
    finally:
        os.umask(umask)


def test_postgresql_returns_the_pages_of_a_finished_upload(postgres):
    with closing(Database(postgres.new_database())) as database:

        def get_table_size():
            with database.transaction() as connection:
                query = """SELECT pg_relation_size(oid) + pg_relation_size(reltoastrelid)
                           FROM pg_class WHERE relname = 'job_chunks'"""
                return connection.exec_driver_sql(query).scalar()

        jobs = Jobs(database)
        jobs.cancel_job(add_job(jobs, b"", random.Random(0).randbytes(100_000)))
        assert get_table_size() > 100_000
        wait_until(lambda: database.purge_deleted_rows() or get_table_size() == 0)
