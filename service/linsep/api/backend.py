"""The resources that the routes share, and their startup and shutdown."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from starlette.requests import Request

from linsep.api.bodies import BodyManager
from linsep.api.executor import BoundedExecutor, Handler
from linsep.api.loading import ModelLoader
from linsep.config.settings import Settings
from linsep.jobs.periodic import run_periodically
from linsep.jobs.queue import JobQueue
from linsep.jobs.runner import JobRunner
from linsep.request.limits import Limits
from linsep.store.aliases import Aliases
from linsep.store.cache import ModelCache
from linsep.store.database import Database
from linsep.store.jobs import Jobs
from linsep.store.models import Models
from linsep.workers.pool import Pool, Task
from linsep.workers.supervisor import Priority

_REFRESH_INTERVAL_SECONDS = 0.25
"""A deletion or an alias change must reach every replica within one second."""


@dataclass(frozen=True)
class Backend:
    limits: Limits
    database: Database
    models: Models
    aliases: Aliases
    cache: ModelCache
    loader: ModelLoader
    jobs: Jobs
    queue: JobQueue
    pool: Pool
    bodies: BodyManager
    fit_executor: BoundedExecutor
    """For every route that reads training data."""
    prediction_executor: BoundedExecutor
    """For predictions that are too large for the event loop."""
    submission_executor: BoundedExecutor
    """For submitting jobs and importing models."""
    listing_executor: ThreadPoolExecutor

    async def run_handler[T](self, request: Request, executor: BoundedExecutor, handler: Handler[T]) -> T:
        """Receive the body, then call `handler` in a thread of `executor`."""
        executor.check_capacity()
        upload = await self.bodies.receive_upload(request)
        try:
            return await executor.run_handler(handler, upload, request.receive)
        finally:
            self.bodies.release_body(upload.body)

    async def run_task[T](self, request: Request, executor: BoundedExecutor, task: Task[T]) -> T:
        """Receive the body, then run `task` on it in a worker process."""
        return await self.run_handler(request, executor, partial(self.pool.run_task, task, priority=executor.priority))

    async def run_listing[T](self, read_page: Callable[..., T], *arguments: object) -> T:
        """Call `read_page` in the one thread for listings. Each further busy thread would delay the event loop."""
        return await asyncio.wrap_future(self.listing_executor.submit(read_page, *arguments))

    def check_ready(self) -> None:
        self.cache.refresh_names()
        self.database.check_ready()


def get_backend(request: Request) -> Backend:
    backend: Backend = request.scope["state"]["backend"]
    return backend


@contextmanager
def open_backend(settings: Settings) -> Iterator[Backend]:
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(settings.database_url)))
        models = Models(database)
        cache = ModelCache(models, settings.cache_bytes)
        queue = JobQueue(settings, database)
        pool = stack.enter_context(closing(Pool(settings.budget, settings.limits, settings.fit_threads, cache)))
        stack.enter_context(run_periodically(_REFRESH_INTERVAL_SECONDS, cache.refresh_names))
        if settings.run_jobs:
            stack.enter_context(JobRunner(settings, database, queue, pool).run_in_background())
        yield Backend(
            limits=settings.limits,
            database=database,
            models=models,
            aliases=Aliases(database),
            cache=cache,
            loader=ModelLoader(models, cache, pool),
            jobs=Jobs(database),
            queue=queue,
            pool=pool,
            bodies=BodyManager(settings),
            fit_executor=BoundedExecutor(settings, Priority.TRAINING),
            prediction_executor=BoundedExecutor(settings, Priority.SERVING),
            listing_executor=stack.enter_context(ThreadPoolExecutor(1)),
            submission_executor=BoundedExecutor(settings, Priority.SERVING),
        )
