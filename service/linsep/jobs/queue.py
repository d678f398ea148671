"""Submits jobs. Each deployment has its own queue, which DBOS stores in the database."""

import json

import sqlalchemy as sa
from dbos import DBOS, DBOSClient

from linsep.config.settings import Settings
from linsep.errors import Busy, CannotStart
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.schemas.job import Job
from linsep.store.database import Database, describe_error
from linsep.store.jobs import Jobs
from linsep.store.receipts import IdempotencyRecord

# DBOS stores these with each job. They never change, so that any release can take over the jobs of any other.
APPLICATION_NAME = "linsep"
QUEUE_NAME = "fits"
WORKFLOW_NAME = "fit"
WORKFLOW_VERSION = "1"


def encode_envelope(upload: Upload) -> bytes:
    """Serialize the headers and the query. Stored jobs have this format, so it must not change."""
    return json.dumps([upload.content_type, upload.content_encoding, upload.query]).encode()


def decode_envelope(envelope: bytes, body: Spool) -> Upload[Spool]:
    content_type, content_encoding, query = json.loads(envelope)
    return Upload(body, content_type, content_encoding, [(name, value) for name, value in query])


class JobQueue:
    def __init__(self, settings: Settings, database: Database) -> None:
        url = database.engine.url
        if not url.database:  # libpq has a default, and DBOS does not.
            with database.transaction() as connection:
                url = url.set(database=connection.scalar(sa.func.current_database()))
        self.url = url.render_as_string(hide_password=False)
        # DBOS ignores search_path. Use the deployment's own schema if it has one. In `public`, DBOS's table names
        # could collide with others, so use DBOS's default schema instead.
        self.schema = "dbos" if database.schema in (None, "public") else str(database.schema)
        self._settings = settings
        self._jobs = Jobs(database)
        try:
            DBOS.migrate(self.url, schema=self.schema)
        except sa.exc.DBAPIError as error:
            raise CannotStart(
                f"The job queue cannot be created in the schema '{self.schema}': {describe_error(error)}. "
                "Create that schema for this role, or give the role a schema of its own in search_path."
            ) from None
        self._client = DBOSClient(
            system_database_engine=database.engine,
            dbos_system_schema=self.schema,
            application_name=APPLICATION_NAME,
            retry_connection_errors=False,
        )

    def submit_job(self, upload: Upload[Spool], idempotency_record: IdempotencyRecord | None) -> Job:
        backlog = self._jobs.measure_backlog()
        pending_count, _ = backlog["pending"]
        backlog_bytes = sum(size for _, size in backlog.values())
        if pending_count >= max(1, self._settings.max_waiting_fits):
            raise Busy("Too many jobs are waiting (LINSEP_MAX_WAITING_FITS). Try again shortly.")
        if backlog_bytes + upload.body.size > self._settings.max_bytes_in_flight:
            raise Busy("The unfinished jobs hold too much data (LINSEP_MAX_BYTES_IN_FLIGHT). Try again shortly.")
        return self._jobs.add_job(
            encode_envelope(upload), upload.body.iter_chunks(), self.enqueue_job, idempotency_record
        )

    def requeue_jobs(self, runner_id: str) -> None:
        """Put a stopped runner's jobs back in the queue. Unlike a takeover, that resets their count of attempts."""
        workflows = self._client.list_workflows(status="PENDING", executor_id=runner_id, load_input=False)
        if workflows:
            self._client.resume_workflows([workflow.workflow_id for workflow in workflows], queue_name=QUEUE_NAME)

    def enqueue_job(self, connection: sa.Connection, job_id: str) -> None:
        self._client.enqueue_in_transaction(
            connection,
            {
                "queue_name": QUEUE_NAME,
                "workflow_name": WORKFLOW_NAME,
                "workflow_id": job_id,
                "app_version": WORKFLOW_VERSION,
            },
            job_id,
        )
