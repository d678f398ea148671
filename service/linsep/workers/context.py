"""The interface through which a task in a worker process calls the server."""

import time
from contextlib import closing
from multiprocessing.connection import Connection

from linsep.errors import LinsepError
from linsep.request.limits import Limits
from linsep.runtime.deadline import Deadline
from linsep.runtime.logs import log
from linsep.runtime.memory_budget import MIB
from linsep.store.records import LARGE_DOCUMENT_BYTES, CacheEntry, ServedModel
from linsep.workers.channel import Activity, KillAfter, LoadModel, ModelQuery, Progress, receive_message, send_message

_GRACE_SECONDS = 2
"""The time after its deadline in which a fit may still report an uncertified hyperplane."""
_PARSING_GRACE_SECONDS = 0.25
"""Spares the worker if the table is small, since replacing it takes seconds."""
_PROGRESS_INTERVAL_SECONDS = 0.1
_MIN_REPORTED_QUEUE_SECONDS = 0.1


class TaskContext:
    """One for each worker process, which sets `limits`, `queue_seconds` and `start_time` before each task."""

    def __init__(self, connection: Connection) -> None:
        self.limits = Limits()
        self.queue_seconds = 0.0
        self.start_time = time.monotonic()
        self._connection = connection
        self._last_progress_time = time.monotonic()
        self._retained_model: ServedModel | None = None

    def get_model(self, name: str) -> ServedModel:
        """Return the model with this id or alias, and retain it, since the next task is likely to use it too."""
        if entry := self.fetch_model(name):
            self._retained_model = entry.load_model()
        assert self._retained_model is not None
        self.set_activity("Using this model on these rows")
        return self._retained_model

    def fetch_model(self, name: str) -> CacheEntry | None:
        """Get the model from the server's cache, loading it on a miss. Return None if it is the retained model."""
        retained_model_id = self._retained_model.model_id if self._retained_model else None
        send_message(self._connection, ModelQuery(name, retained_model_id))
        reply: CacheEntry | LoadModel | LinsepError | None = receive_message(self._connection)
        if isinstance(reply, LinsepError):
            raise reply
        if not isinstance(reply, LoadModel):
            return reply
        self.set_activity(f"Loading the model {reply.model_id}")
        with closing(reply.document) as document:
            entry = CacheEntry.from_document(reply.model_id, bytes(document.get_view()), reply.max_memory_bytes)
        send_message(self._connection, entry)
        if document.size > LARGE_DOCUMENT_BYTES:
            log.info("Loaded the model %s, which takes %s MiB", entry.model_id, entry.size // MIB)
        return entry

    def start_deadline(self, seconds: float, advice: str, is_parsing: bool = False) -> Deadline:
        """Return a deadline that counts from the request's arrival. The server enforces it by killing this process."""
        if self.queue_seconds > _MIN_REPORTED_QUEUE_SECONDS:
            advice = f"It was queued for {self.queue_seconds:.1f} of them. {advice}"
        deadline = Deadline(seconds, self.queue_seconds + time.monotonic() - self.start_time, advice)
        grace_seconds = _PARSING_GRACE_SECONDS if is_parsing else _GRACE_SECONDS
        send_message(self._connection, KillAfter(deadline.remaining + grace_seconds, deadline.make_error()))
        return deadline

    def set_activity(self, description: str) -> None:
        """Set the subject of the error message for running out of memory: "{description} takes more than ..."."""
        send_message(self._connection, Activity(description))

    def report_progress(self, fraction: float) -> None:
        if time.monotonic() - self._last_progress_time > _PROGRESS_INTERVAL_SECONDS:
            self._last_progress_time = time.monotonic()
            send_message(self._connection, Progress(float(fraction)))
