"""Loads a model or its document by name. A worker does the parsing, once for all concurrent requests."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any

from fastapi.concurrency import run_in_threadpool

from linsep.errors import Busy, NotFound
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.store.cache import ModelCache
from linsep.store.models import Models, StoredDocument
from linsep.store.records import LARGE_DOCUMENT_BYTES, CacheEntry
from linsep.store.views import View
from linsep.workers import tasks
from linsep.workers.pool import Pool, ProgressCallback
from linsep.workers.supervisor import Priority

_TIMEOUT_MESSAGE = "The model could not be loaded within a minute, since the service is busy. Try again shortly."


class ModelLoader:
    def __init__(self, models: Models, cache: ModelCache, pool: Pool) -> None:
        self._models = models
        self._cache = cache
        self._pool = pool
        # Two queues, so that a large document never delays a small one.
        self._small_executor = ThreadPoolExecutor(1)
        self._large_executor = ThreadPoolExecutor(1)
        self._pending_tasks: dict[Hashable, asyncio.Task[Any]] = {}

    async def get_entry(self, name: str) -> CacheEntry:
        return self._cache.peek_entry(name) or await self._follow_alias(name, self._load_entry)

    async def get_document(self, name: str, view: View) -> StoredDocument:
        return await self._follow_alias(name, partial(self._load_document, view=view))

    async def _follow_alias[T](self, name: str, load: Callable[[str], Awaitable[T]]) -> T:
        """Call `load` with the id of `name`, and again if that model is deleted meanwhile but `name` still exists."""
        while True:
            model_id = await run_in_threadpool(self._cache.resolve_name, name)
            with suppress(NotFound):
                return await load(model_id)

    async def _load_entry(self, model_id: str) -> CacheEntry:
        entry = self._cache.get_entry(model_id)
        return entry or await self._run_once(model_id, model_id, partial(self._pool.load_model, model_id))

    async def _load_document(self, model_id: str, view: View) -> StoredDocument:
        while not isinstance(found := await run_in_threadpool(self._models.find_view, model_id, view), StoredDocument):
            await self._run_once((model_id, view), model_id, partial(self._store_view, model_id, view))
        return found

    async def _run_once[T](self, key: Hashable, model_id: str, work: Callable[[ProgressCallback], T]) -> T:
        """Concurrent calls with the same `key` share one call of `work`."""
        if key not in self._pending_tasks:
            self._pending_tasks[key] = asyncio.create_task(self._run_queued(key, model_id, work))
        result: T = await asyncio.shield(self._pending_tasks[key])
        return result

    async def _run_queued[T](self, key: Hashable, model_id: str, work: Callable[[ProgressCallback], T]) -> T:
        deadline = time.monotonic() + tasks.DEFAULT_REQUEST_SECONDS

        def check_queue_time(progress: float | None) -> None:
            if progress is None and time.monotonic() > deadline:
                raise Busy(_TIMEOUT_MESSAGE)

        def run_work() -> T:
            check_queue_time(None)
            return work(check_queue_time)

        try:
            size = (await run_in_threadpool(self._models.get_document, model_id)).size
            executor = self._large_executor if size > LARGE_DOCUMENT_BYTES else self._small_executor
            return await asyncio.wrap_future(executor.submit(run_work))
        finally:
            del self._pending_tasks[key]

    def _store_view(self, model_id: str, view: View, on_progress: ProgressCallback) -> None:
        with closing(Spool()) as document:
            document.extend(self._models.get_document(model_id).chunks)
            task = partial(tasks.render_model, view=view)
            rendered = self._pool.run_task(task, Upload(document), on_progress, Priority.LOADING)
        with closing(rendered):
            self._models.add_view(model_id, view, rendered)
