"""Runs jobs. DBOS assigns each job to one runner, and to another if the first stops sending heartbeats."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from dbos import DBOS

from linsep.config.settings import Settings
from linsep.errors import LinsepError, Unavailable, WorkerCrashed
from linsep.jobs.periodic import run_periodically
from linsep.jobs.queue import APPLICATION_NAME, QUEUE_NAME, WORKFLOW_NAME, WORKFLOW_VERSION, JobQueue, decode_envelope
from linsep.runtime.logs import log, request_id
from linsep.runtime.spool import Spool
from linsep.store.database import OUTAGES, Database
from linsep.store.heartbeats import Heartbeats
from linsep.store.jobs import Jobs
from linsep.store.names import generate_id
from linsep.store.receipts import delete_expired_records
from linsep.store.records import ModelRecord
from linsep.workers import tasks
from linsep.workers.pool import Pool

_MAX_TAKEOVERS = 5
_POLL_SECONDS = 0.25
_PROGRESS_INTERVAL_SECONDS = 0.5
_CLEANUP_INTERVAL_SECONDS = 10
_SHUTDOWN_TIMEOUT_SECONDS = 20


class _JobEnded(Exception):
    """The job was cancelled, or another runner has finished it."""


class _RunnerStopping(BaseException):
    """Not an `Exception`, so that DBOS records no outcome, and the job goes to another runner."""


class JobRunner:
    """DBOS allows one runner per process."""

    def __init__(self, settings: Settings, database: Database, queue: JobQueue, pool: Pool) -> None:
        self._settings = settings
        self._database = database
        self._queue = queue
        self._pool = pool
        self._jobs = Jobs(database)
        self._heartbeats = Heartbeats(database)
        self._runner_id = generate_id("r_")
        self._stop_event = threading.Event()
        self._heartbeat_interval = min(1, settings.takeover_seconds / 4)
        self._missed_heartbeats: dict[tuple[str, float], int] = {}

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        DBOS(
            config={
                "name": APPLICATION_NAME,
                "system_database_url": self._queue.url,
                "dbos_system_schema": self._queue.schema,
                "sys_db_pool_size": 8,
                "executor_id": self._runner_id,
                "application_version": WORKFLOW_VERSION,
                "log_level": "WARNING",
            }
        )

        # The workflow needs no steps: it is idempotent, because the store records only a job's first outcome.
        @DBOS.workflow(name=WORKFLOW_NAME, max_recovery_attempts=_MAX_TAKEOVERS)
        def run_workflow(job_id: str) -> None:
            self._run_job(job_id)

        self._heartbeats.record_heartbeat(self._runner_id)
        DBOS.launch()
        DBOS.register_queue(
            QUEUE_NAME, worker_concurrency=self._settings.concurrent_jobs, polling_interval_sec=_POLL_SECONDS
        )
        try:
            with (
                run_periodically(self._heartbeat_interval, self._recover_orphaned_jobs),
                run_periodically(min(_CLEANUP_INTERVAL_SECONDS, self._settings.retention_seconds), self._clean_up),
            ):
                yield
        finally:
            self._stop_event.set()
            # DBOS's threads would block the exit indefinitely if the database is unresponsive.
            exit_timer = threading.Timer(_SHUTDOWN_TIMEOUT_SECONDS, os._exit, [1])
            exit_timer.daemon = True
            exit_timer.start()
            DBOS.destroy(destroy_registry=True)
            with suppress(Unavailable, *OUTAGES):
                self._queue.requeue_jobs(self._runner_id)
                self._heartbeats.remove_runner(self._runner_id)

    def _run_job(self, job_id: str) -> None:
        request_id.set(job_id)
        try:
            try:
                record = self._retry_while_unavailable(partial(self._fit_model, job_id))
            except (
                WorkerCrashed
            ):  # Retry once: the cause may be transient, such as memory pressure from another program.
                record = self._retry_while_unavailable(partial(self._fit_model, job_id))
            self._retry_while_unavailable(partial(self._jobs.mark_succeeded, job_id, record))
        except _JobEnded:
            return
        except LinsepError as error:
            self._retry_while_unavailable(partial(self._jobs.mark_failed, job_id, error))

    def _fit_model(self, job_id: str) -> ModelRecord:
        if not self._jobs.report_progress(job_id, 0):
            raise _JobEnded
        last_report_time = time.monotonic()

        def report_progress(progress: float | None) -> None:
            nonlocal last_report_time
            if self._stop_event.is_set():
                raise _RunnerStopping
            if time.monotonic() - last_report_time > _PROGRESS_INTERVAL_SECONDS:
                with suppress(Unavailable):  # The fit continues during a database outage.
                    if not self._jobs.report_progress(job_id, progress or 0):
                        raise _JobEnded
                last_report_time = time.monotonic()

        with closing(Spool()) as body:
            body.extend(self._jobs.iter_chunks(job_id))
            envelope = self._jobs.get_envelope(job_id)
            if not envelope:
                raise _JobEnded
            return self._pool.run_task(tasks.run_job, decode_envelope(envelope, body), report_progress)

    def _retry_while_unavailable[T](self, action: Callable[[], T]) -> T:
        """Call `action` every second until the database and the disk are available."""
        while not self._stop_event.is_set():
            try:
                return action()
            except Unavailable:
                self._stop_event.wait(1)
        raise _RunnerStopping

    def _recover_orphaned_jobs(self) -> None:
        """Record a heartbeat, and requeue the jobs of runners that have exited or whose heartbeat has timed out.

        The timeout counts calls of this method in which a heartbeat is unchanged, so clocks need not agree. A call
        that fails resets the counts, so a database outage is not mistaken for the failure of every runner.
        """
        previous_counts = self._missed_heartbeats
        self._missed_heartbeats = {}
        self._heartbeats.record_heartbeat(self._runner_id)
        owners = {workflow.executor_id for workflow in DBOS.list_workflows(status="PENDING", load_input=False)}
        heartbeats = self._heartbeats.get_latest()
        self._missed_heartbeats = {
            heartbeat: previous_counts.get(heartbeat, -1) + 1 for heartbeat in heartbeats.items()
        }
        for (runner_id, _), missed_count in self._missed_heartbeats.items():
            if missed_count * self._heartbeat_interval >= self._settings.takeover_seconds:
                self._heartbeats.remove_runner(runner_id)
                del heartbeats[runner_id]
        dead_runners = [owner for owner in owners if owner and owner not in heartbeats]
        if dead_runners:
            log.info("Taking over the jobs of %s", ", ".join(dead_runners))
            DBOS.recover_workflows(dead_runners)

    def _clean_up(self) -> None:
        finished_workflows = DBOS.list_workflows(
            status=["SUCCESS", "ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
            limit=1000,
            load_input=False,
            load_output=False,
        )
        for workflow in finished_workflows:
            if workflow.status == "ERROR":
                self._jobs.mark_failed(workflow.workflow_id, LinsepError.make_internal_error())
            elif workflow.status != "SUCCESS":
                self._jobs.mark_failed(
                    workflow.workflow_id, WorkerCrashed("Every process that took this job died. Send it again.")
                )
        if finished_workflows:
            DBOS.delete_workflows([workflow.workflow_id for workflow in finished_workflows])
        self._enqueue_missing_jobs()
        cutoff_time = time.time() - self._settings.retention_seconds
        self._jobs.delete_expired(cutoff_time)
        delete_expired_records(self._database, cutoff_time)
        self._database.purge_deleted_rows()

    def _enqueue_missing_jobs(self) -> None:
        """Enqueue unfinished jobs that DBOS lacks, as after the tables were moved or restored without its schema."""
        if job_ids := self._jobs.list_unfinished():
            workflows = DBOS.list_workflows(workflow_ids=job_ids, load_input=False, load_output=False)
            for job_id in set(job_ids) - {workflow.workflow_id for workflow in workflows}:
                with self._database.transaction() as connection:
                    self._queue.enqueue_job(connection, job_id)
