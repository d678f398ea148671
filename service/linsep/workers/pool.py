"""Runs tasks in worker processes, each of which can be killed without affecting the others."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import cast

from linsep.errors import LinsepError, NotFound, TimeLimit, TooLarge, Unavailable, WorkerCrashed
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.logs import log, request_id
from linsep.runtime.memory_budget import MIB, MemoryBudget
from linsep.runtime.spool import Spool
from linsep.store.cache import ModelCache
from linsep.store.records import CacheEntry
from linsep.workers import tasks
from linsep.workers.channel import (
    Activity,
    KillAfter,
    LoadModel,
    ModelQuery,
    Progress,
    RunTask,
    receive_message,
    send_message,
)
from linsep.workers.context import TaskContext
from linsep.workers.supervisor import KillReason, Priority, Worker, WorkerSupervisor

type Task[T] = Callable[[TaskContext, Upload[Spool]], T]
"""It is pickled, so it must be a module-level function, or a `functools.partial` of one."""
type ProgressCallback = Callable[[float | None], None]
"""Called several times a second with the fraction done, or None while the task is queued. Raising cancels the task."""

_POLL_SECONDS = 0.1
_RESERVED_BYTES_PER_BODY_BYTE = 3
"""An initial estimate, so that large bodies are queued rather than started and preempted."""
_DEFAULT_TIMEOUT = KillAfter(
    600, TimeLimit("This request took more than ten minutes. Send less data, or a binary format.")
)
"""Applies until a task sets its own deadline."""


class _Preempted(Exception):
    """The worker was killed to free memory for a larger one."""


@dataclass
class _Call[T]:
    """The state of one call of a task, which survives a restart after preemption."""

    task: Task[T]
    upload: Upload[Spool]
    on_progress: ProgressCallback
    priority: Priority
    only_model: CacheEntry | None = None
    models: dict[str, CacheEntry] = field(default_factory=dict)
    """The models that the task uses, by the name that it gives. Holding them here protects them from cache eviction."""


class Pool:
    """Callers bound the number of concurrent tasks, and the budget bounds their memory.

    Every worker has its own pipe. Pools that share one (pebble, concurrent.futures) break when an idle worker dies.
    """

    def __init__(
        self, budget: MemoryBudget, limits: Limits, thread_count: int = 1, cache: ModelCache | None = None
    ) -> None:
        """`thread_count` is the number of BLAS threads in each worker. Tasks that use a stored model need `cache`."""
        self._max_worker_bytes = budget.max_worker_bytes
        self._limits = limits
        self._cache = cache
        self._supervisor = WorkerSupervisor(budget, thread_count)

    def run_task[T](
        self,
        task: Task[T],
        upload: Upload[Spool],
        on_progress: ProgressCallback,
        priority: Priority = Priority.TRAINING,
        model: CacheEntry | None = None,
    ) -> T:
        """Block until `task` ends, and return its result or raise its error. A preempted task is restarted.

        `model` is the only model that the task will request, if the caller already has it.
        """
        return self._run_call(_Call(task, upload, on_progress, priority, model))

    def load_model(self, model_id: str, on_progress: ProgressCallback) -> CacheEntry:
        """Parse a stored model in a worker unless it is cached, and return its cache entry."""
        call = _Call(partial(tasks.load_model, model_id=model_id), Upload(Spool()), on_progress, Priority.LOADING)
        self._run_call(call)
        return call.models[model_id]

    def close(self) -> None:
        self._supervisor.close()

    def _run_call[T](self, call: _Call[T]) -> T:
        priority = call.priority
        reserved_bytes = priority.worker_bytes + _RESERVED_BYTES_PER_BODY_BYTE * call.upload.body.size
        while True:
            worker = self._supervisor.acquire_worker(
                priority, min(reserved_bytes, self._max_worker_bytes), _POLL_SECONDS
            )
            if worker is None:
                call.on_progress(None)
                continue
            is_reusable = False
            try:
                result = self._supervise_call(worker, call)
                is_reusable = True
            except _Preempted:
                reserved_bytes = 2 * max(reserved_bytes, worker.resident_bytes)
                if priority is Priority.LOADING:  # Only another load preempts it, and must finish first.
                    priority = Priority.SERVING
                continue
            finally:
                self._supervisor.release_worker(worker, is_reusable)
            if isinstance(result, LinsepError):
                raise result
            return cast(T, result)

    def _supervise_call[T](self, worker: Worker, call: _Call[T]) -> object:
        """Serve the worker's messages, and return the task's result or error. Raise if the worker is not reusable."""
        progress = 0.0
        activity = "Reading this body"
        timeout = _DEFAULT_TIMEOUT
        timeout_start = time.monotonic()
        received_at = call.upload.received_at
        queue_seconds = 0 if received_at is None else timeout_start - received_at
        load_lock = ExitStack()
        try:
            send_message(
                worker.connection, RunTask(call.task, call.upload, self._limits, queue_seconds, request_id.get())
            )
            while time.monotonic() - timeout_start < timeout.seconds:
                call.on_progress(progress)
                if not worker.connection.poll(_POLL_SECONDS):
                    continue
                match receive_message(worker.connection):
                    case Progress(fraction):
                        progress = fraction
                    case Activity(description):
                        activity = description
                    case KillAfter() as timeout:
                        timeout_start = time.monotonic()
                    case ModelQuery() as query:
                        send_message(worker.connection, self._find_model(query, call, load_lock, progress))
                    case CacheEntry() as entry if self._cache:
                        self._cache.put_entry(entry)
                        call.models[query.name] = entry
                        load_lock.close()
                    case MemoryError():
                        return self._make_memory_error(activity)
                    case result:
                        return result
        except EOFError, OSError:
            if worker.kill_reason is KillReason.PREEMPTED:
                raise _Preempted from None
            if worker.kill_reason is KillReason.MEMORY_LIMIT:
                raise self._make_memory_error(activity) from None
            log.error("Worker process %s crashed", worker.process.pid)
            raise WorkerCrashed(
                "The worker process for this request crashed. Try again, and if it happens again, send less data."
            ) from None
        finally:
            load_lock.close()
        # A new instance, since the default timeout's error is shared between threads.
        raise type(timeout.error)(timeout.error.detail)

    def _find_model[T](
        self, query: ModelQuery, call: _Call[T], load_lock: ExitStack, progress: float
    ) -> CacheEntry | LoadModel | LinsepError | None:
        """Return the reply to `query`. After a `LoadModel`, tasks for that model block until `load_lock` closes."""
        assert self._cache is not None
        on_wait = partial(call.on_progress, progress)
        try:
            known = call.only_model or call.models.get(query.name)
            found = known or load_lock.enter_context(self._cache.find_or_lock(query.name, on_wait))
        except (NotFound, Unavailable) as error:
            return error
        if not isinstance(found, CacheEntry):
            return LoadModel(*found, self._cache.max_in_memory_bytes)
        load_lock.close()
        call.models[query.name] = found
        return None if found.model_id == query.retained_model_id else found

    def _make_memory_error(self, activity: str) -> TooLarge:
        return TooLarge(
            f"{activity} takes more than the {self._max_worker_bytes // MIB:,} MiB of memory that one request may "
            "have. Send less data, or raise the service's LINSEP_MEMORY_BYTES."
        )
