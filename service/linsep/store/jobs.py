"""Each job's state, and its staged input."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import sqlalchemy as sa

from linsep.errors import LinsepError, NotFound, Unavailable
from linsep.schemas.job import Job
from linsep.schemas.problem import ProblemDetails
from linsep.store.database import Database
from linsep.store.models import insert_model
from linsep.store.names import generate_id, is_name
from linsep.store.receipts import IdempotencyRecord
from linsep.store.records import ModelRecord
from linsep.store.schema import job_chunks, jobs

_UNFINISHED = jobs.c.state.in_(["pending", "running"])
# Chunks with no job after this long were orphaned by a process that died while staging them.
_MAX_STAGING_SECONDS = 3600


class Jobs:
    """A job reaches a terminal state once. A later success, failure or cancellation has no effect."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_job(
        self,
        envelope: bytes,
        chunks: Iterable[bytes],
        enqueue: Callable[[sa.Connection, str], None],
        idempotency_record: IdempotencyRecord | None = None,
    ) -> Job:
        job = Job(job_id=generate_id("j_"), state="pending", progress=0, model_id=None, error=None)
        size = 0
        try:
            # A transaction for each chunk, so that SQLite's write lock is held only briefly.
            for number, data in enumerate(chunks):
                size += len(data)
                with self._database.transaction() as connection:
                    self._database.check_free_space(connection, len(data))
                    chunk = {"job_id": job.job_id, "number": number, "created_at": time.time(), "data": data}
                    connection.execute(job_chunks.insert(), chunk)
            with self._database.transaction() as connection:
                if idempotency_record:
                    idempotency_record.insert_result(connection, job.job_id)
                row = {"id": job.job_id, "state": job.state, "progress": 0, "envelope": envelope, "size": size}
                connection.execute(jobs.insert(), row)
                enqueue(connection, job.job_id)
        except Exception:
            self._delete_input(job.job_id)
            raise
        return job

    def get_job(self, job_id: str) -> Job:
        with self._database.transaction() as connection:
            row = connection.execute(sa.select(jobs).where(jobs.c.id == job_id)).first() if is_name(job_id) else None
        if row is None:
            raise NotFound(f"There is no job {job_id[:100]!r}. Jobs expire some time after they end.")
        error = ProblemDetails.model_validate_json(row.error) if row.error else None
        return Job(job_id=row.id, state=row.state, progress=row.progress, model_id=row.model_id, error=error)

    def measure_backlog(self) -> dict[str, tuple[int, int]]:
        """Return the number of jobs and the bytes of their input, for `pending` and for `running`."""
        query = sa.select(jobs.c.state, sa.func.count(), sa.func.sum(jobs.c.size)).where(_UNFINISHED)
        with self._database.transaction() as connection:
            rows = connection.execute(query.group_by(jobs.c.state)).all()
        return {"pending": (0, 0), "running": (0, 0)} | {state: (count, int(size)) for state, count, size in rows}

    def list_unfinished(self) -> list[str]:
        with self._database.transaction() as connection:
            return list(connection.scalars(sa.select(jobs.c.id).where(_UNFINISHED)))

    def get_envelope(self, job_id: str) -> bytes:
        with self._database.transaction() as connection:
            return bytes(connection.execute(sa.select(jobs.c.envelope).where(jobs.c.id == job_id)).scalar_one())

    def iter_chunks(self, job_id: str) -> Iterator[bytes]:
        query = sa.select(job_chunks.c.data).where(job_chunks.c.job_id == job_id)
        for number in self._list_chunk_numbers(job_id):
            with self._database.transaction() as connection:
                data = connection.scalar(query.where(job_chunks.c.number == number))
            yield data or b""

    def report_progress(self, job_id: str, progress: float) -> bool:
        """Record `progress`. Return False if the job has ended or was cancelled."""
        with self._database.transaction() as connection:
            return _update_unfinished_job(connection, job_id, state="running", progress=progress)

    def mark_succeeded(self, job_id: str, record: ModelRecord) -> None:
        self._finish_job(job_id, record, state="succeeded", progress=1, model_id=record.id)

    def mark_failed(self, job_id: str, error: LinsepError) -> None:
        self._finish_job(job_id, state="failed", error=ProblemDetails.from_error(error).model_dump_json().encode())

    def cancel_job(self, job_id: str) -> Job:
        self._finish_job(self.get_job(job_id).job_id, state="cancelled")
        return self.get_job(job_id)

    def delete_expired(self, before: float) -> None:
        """Delete the jobs that ended before the Unix time `before`, and any input that a crash has orphaned."""
        is_abandoned = job_chunks.c.created_at < time.time() - _MAX_STAGING_SECONDS
        orphaned = (
            sa.select(job_chunks.c.job_id)
            .outerjoin(jobs, jobs.c.id == job_chunks.c.job_id)
            .where(jobs.c.ended_at.is_not(None) | (jobs.c.id.is_(None) & is_abandoned))
        )
        with self._database.transaction() as connection:
            job_ids = connection.scalars(orphaned.distinct()).all()
            connection.execute(jobs.delete().where(jobs.c.ended_at < before))
        for job_id in job_ids:
            self._delete_input(job_id)

    def _finish_job(self, job_id: str, record: ModelRecord | None = None, **values: object) -> None:
        with self._database.transaction() if record else self._database.begin_deletion() as connection:
            if _update_unfinished_job(connection, job_id, envelope=b"", ended_at=time.time(), **values) and record:
                self._database.check_free_space(connection, record.document.size)
                insert_model(connection, record)
        self._delete_input(job_id)

    def _list_chunk_numbers(self, job_id: str) -> list[int]:
        with self._database.transaction() as connection:
            return sorted(connection.scalars(sa.select(job_chunks.c.number).where(job_chunks.c.job_id == job_id)))

    def _delete_input(self, job_id: str) -> None:
        # A commit that seemed to fail may have gone through, and then the job needs its input.
        is_unfinished = sa.exists().where(jobs.c.id == job_id, _UNFINISHED)
        delete = job_chunks.delete().where(job_chunks.c.job_id == job_id, ~is_unfinished)
        with suppress(Unavailable):  # `expire` will try again.
            for number in self._list_chunk_numbers(job_id):
                with self._database.begin_deletion() as connection:
                    connection.execute(delete.where(job_chunks.c.number == number))
            self._database.truncate_log()


def _update_unfinished_job(connection: sa.Connection, job_id: str, **values: object) -> bool:
    return connection.execute(jobs.update().where(jobs.c.id == job_id, _UNFINISHED).values(values)).rowcount > 0
