"""Bounded queues in front of the worker pool. Each kind of work has its own, so a fit never delays a prediction."""

import asyncio
import contextvars
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from starlette.types import Receive

from linsep.config.settings import Settings
from linsep.errors import Abandoned, Busy, LinsepError, TimeLimit
from linsep.request.limits import Limits
from linsep.request.options import parse_time_limit
from linsep.request.upload import Upload
from linsep.runtime.spool import IN_MEMORY_BYTES, Spool
from linsep.tables.reading import read_raw_options
from linsep.workers.pool import ProgressCallback
from linsep.workers.supervisor import Priority
from linsep.workers.tasks import DEFAULT_REQUEST_SECONDS

type Handler[T] = Callable[[Upload[Spool], ProgressCallback], T]
"""A blocking function that processes an upload, usually by running a task in the pool."""

_POLL_SECONDS = 0.1


class BoundedExecutor:
    """A thread pool whose queue is bounded in length and in waiting time."""

    def __init__(self, settings: Settings, priority: Priority) -> None:
        """`priority` is that of its tasks. For training, a request's option `time_limit` bounds its queue time."""
        self.priority = priority
        self._thread_pool = ThreadPoolExecutor(settings.concurrent_fits)
        self._free_slots = settings.concurrent_fits + settings.max_waiting_fits
        self._limits = settings.limits
        self._uses_time_limit = priority is Priority.TRAINING

    def check_capacity(self) -> None:
        if self._free_slots <= 0:
            raise Busy("Too many requests are waiting for a worker (LINSEP_MAX_WAITING_FITS). Try again shortly.")

    async def run_handler[T](self, handler: Handler[T], upload: Upload[Spool], receive: Receive) -> T:
        """Run `handler` in a thread. Its callback raises if the client disconnects or the queue time expires."""
        self.check_capacity()
        disconnected = threading.Event()
        get_time_limit = cache(lambda: _peek_time_limit(upload, self._limits) if self._uses_time_limit else None)

        def check_cancellation(progress: float | None) -> None:
            if disconnected.is_set():
                raise Abandoned("The client disconnected before the response was ready.")
            if progress is None and (error := self._find_timeout_error(upload, get_time_limit())):
                raise error

        future = self._thread_pool.submit(contextvars.copy_context().run, handler, upload, check_cancellation)
        async_future = asyncio.wrap_future(future)
        disconnect_listener = asyncio.ensure_future(_wait_for_disconnect(receive))
        disconnect_listener.add_done_callback(lambda _: disconnected.set())
        self._free_slots -= 1
        try:
            while not async_future.done():
                await asyncio.wait([async_future], timeout=None if future.running() else _POLL_SECONDS)
                if future.running() or future.done():
                    continue
                should_cancel = disconnected.is_set() or self._find_timeout_error(upload, get_time_limit())
                if should_cancel and future.cancel():
                    check_cancellation(None)
        finally:
            self._free_slots += 1
            disconnect_listener.cancel()
            future.cancel()
        return async_future.result()

    def _find_timeout_error(self, upload: Upload[Spool], time_limit: float | None) -> LinsepError | None:
        """Return the error for a request that has been queued for too long, or else None."""
        seconds = min(time_limit or DEFAULT_REQUEST_SECONDS, self._limits.max_time_limit)
        if upload.received_at is None or time.monotonic() - upload.received_at < seconds:
            return None
        if time_limit:
            return TimeLimit(
                f"All of time_limit={seconds:g} seconds was spent waiting for a worker. The service is busy."
            )
        return Busy(f"No worker was free within {seconds:g} seconds. Try again shortly.")


async def _wait_for_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


def _peek_time_limit(upload: Upload[Spool], limits: Limits) -> float | None:
    """Return the option `time_limit` if it is valid, and is in the query or in a body that is small enough to parse."""
    options: dict[str, Any] = dict(upload.query)
    if upload.body.file is None:
        with suppress(LinsepError):
            options = read_raw_options(upload, replace(limits, max_body_bytes=IN_MEMORY_BYTES))
    return parse_time_limit(options)
