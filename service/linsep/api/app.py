"""The app factory."""

import gc
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI
from fastapi.concurrency import contextmanager_in_threadpool
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from linsep import __version__
from linsep.api import openapi, playground, problems, swagger
from linsep.api.backend import Backend, open_backend
from linsep.api.middleware import RequestMiddleware
from linsep.api.observability import request_recorder
from linsep.api.query import check_query
from linsep.api.routes import aliases, analysis, fit, inference, jobs, models, monitoring, predict
from linsep.config.settings import Settings
from linsep.runtime.allocator import configure_allocator
from linsep.runtime.logs import start_logging
from linsep.workers.worker import on_parent_exit

_SWITCH_INTERVAL_SECONDS = 0.001
"""After each system call, the event loop waits this long for a busy thread to release the GIL."""


def create_app() -> ASGIApp:
    """Create the app. uvicorn calls this in each of its processes."""
    start_logging()
    configure_allocator()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    on_parent_exit(lambda: os.kill(os.getpid(), signal.SIGTERM))
    threadpool_limits(1, user_api="blas")
    settings = Settings.from_environment()
    return RequestMiddleware(create_api(settings), settings)


def create_api(settings: Settings) -> FastAPI:
    """Create the routes, without access control. `api.access` lists those that need no key, or only a read key."""

    @asynccontextmanager
    async def lifespan(_api: FastAPI) -> AsyncIterator[dict[str, Backend]]:
        async with contextmanager_in_threadpool(open_backend(settings)) as backend:
            gc.freeze()  # Otherwise each full collection would traverse every module, and pause all requests.
            yield {"backend": backend}
            request_recorder.flush_records()

    api: FastAPI = FastAPIOffline(
        title="linsep",
        version=__version__,
        description=openapi.DESCRIPTION,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(problems.HANDLED_ERRORS, problems.handle_error),
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
        redoc_url=None,
        docs_url=None,
        static_url=swagger.ASSETS_PATH,
    )
    for routes in (fit, predict, analysis, models, aliases, jobs, inference, monitoring):
        api.include_router(routes.router, dependencies=[Depends(check_query)])
    for pages in (playground, swagger):
        api.include_router(pages.router)
    openapi.extend_openapi(api)
    return api
