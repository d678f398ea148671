import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from linsep.errors import InvalidData, NotFound
from linsep.store.jobs import Jobs
from linsep.store.models import Models
from linsep.store.records import ModelRecord
from linsep.store.schema import job_chunks

CHUNKS = [b"one", b"\0two", b"three"]


@pytest.fixture
def jobs(database):
    return Jobs(database)


def add_test_job(jobs):
    return jobs.add_job(b"envelope", CHUNKS, enqueue=lambda _connection, _job_id: None).job_id


def list_staged_job_ids(database):
    with database.transaction() as connection:
        return set(connection.scalars(sa.select(job_chunks.c.job_id)))


def test_input_is_staged_until_the_job_ends(database, jobs):
    job_id = add_test_job(jobs)
    assert (jobs.get_envelope(job_id), list(jobs.iter_chunks(job_id))) == (b"envelope", CHUNKS)
    assert jobs.measure_backlog() == {"pending": (1, 12), "running": (0, 0)}
    jobs.mark_failed(job_id, InvalidData("Row 3 is bad."))
    assert jobs.get_job(job_id).error.detail == "Row 3 is bad."
    assert (jobs.get_envelope(job_id), list_staged_job_ids(database)) == (b"", set())


def test_racing_runners_store_one_model(database, jobs, model):
    job_id = add_test_job(jobs)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda _: jobs.mark_succeeded(job_id, ModelRecord.from_model(model)), range(6)))
    assert [summary.model_id for summary in Models(database).list_page(9).models] == [jobs.cancel_job(job_id).model_id]


def test_a_cancelled_job_stores_no_model(database, jobs, model):
    job_id = add_test_job(jobs)
    assert jobs.report_progress(job_id, 0.5)
    jobs.cancel_job(job_id)
    assert not jobs.report_progress(job_id, 0.6)
    jobs.mark_succeeded(job_id, ModelRecord.from_model(model))
    assert (jobs.get_job(job_id).state, Models(database).list_page(9).models) == ("cancelled", [])


def test_a_job_that_cannot_be_queued_leaves_nothing(database, jobs):
    with pytest.raises(sa.exc.IntegrityError):
        jobs.add_job(
            b"",
            CHUNKS,
            enqueue=lambda connection, _job_id: connection.execute(job_chunks.insert(), {"number": 0, "job_id": None}),
        )
    assert (jobs.measure_backlog()["pending"], list_staged_job_ids(database)) == ((0, 0), set())


def test_expiry_spares_unfinished_jobs_and_uploads_under_way(database, jobs):
    ended, waiting = add_test_job(jobs), add_test_job(jobs)
    jobs.cancel_job(ended)
    with database.transaction() as connection:
        connection.execute(job_chunks.update().values(created_at=0))
        for job_id, at in (("j_abandoned", 0), ("j_arriving", time.time()), (ended, time.time())):
            connection.execute(job_chunks.insert(), {"job_id": job_id, "number": 0, "created_at": at, "data": b""})
    jobs.delete_expired(before=time.time() + 1)
    assert list_staged_job_ids(database) == {waiting, "j_arriving"}
    assert jobs.get_job(waiting).state == "pending"
    with pytest.raises(NotFound):
        jobs.get_job(ended)
