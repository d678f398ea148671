"""Runs the app on uvicorn."""

import asyncio
import os
import resource
import socket
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import cast

import uvicorn
from uvicorn.supervisors import Multiprocess

from linsep.api.access import check_address
from linsep.api.protocol import GuardedProtocol
from linsep.config.settings import Settings
from linsep.errors import CannotStart
from linsep.jobs.queue import JobQueue
from linsep.runtime.logs import log, start_logging
from linsep.runtime.memory_budget import MIB, SERVER_BYTES
from linsep.runtime.spool import check_temporary_files
from linsep.runtime.temporary_directories import create_temporary_directory, remove_orphaned_directories
from linsep.store.database import Database
from linsep.workers.precompilation import precompile_kernels

_STARTUP_FAILURE_EXIT_CODE = 3
"""Of a uvicorn worker process."""
_RESERVED_DESCRIPTORS = 256
"""For the database, the workers and the cache. A connection may need two of the rest: its socket and a file."""
_MAX_DESCRIPTORS = 2**16


def run_server(host: str, port: int, workers: int) -> None:
    """Serve until SIGINT or SIGTERM."""
    start_logging()
    settings = _load_process_settings(workers)
    check_address(host, settings)
    available_descriptors = _raise_descriptor_limit() - _RESERVED_DESCRIPTORS
    max_connections = min(settings.budget.max_connections, max(16, available_descriptors // 2))
    protocol = partial(GuardedProtocol, stall_seconds=settings.stall_seconds, max_connections=max_connections)
    config = uvicorn.Config(
        "linsep.api.app:create_app",
        factory=True,
        workers=workers,
        lifespan="on",
        http=cast(type[asyncio.Protocol], protocol),
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than the minute for which load balancers keep an idle connection.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=settings.shutdown_seconds,
        timeout_worker_healthcheck=30,
    )
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        listener = stack.enter_context(_open_listener(host, port))
        # Validate the setup before starting the server processes, so that a failure gives one clear message.
        check_temporary_files()
        remove_orphaned_directories()
        with closing(Database(settings.database_url)) as database:
            JobQueue(settings, database)
        stack.enter_context(precompile_kernels())
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Listening on %s (the API is described at /docs)", url)
        log.info("One request may take %s MiB of memory", f"{settings.budget.max_worker_bytes // MIB:,}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            # prometheus_client reads this on import, in each of the new processes.
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(create_temporary_directory())
            supervisor = Multiprocess(config, [listener])
            supervisor.run()
            if any(process.exitcode == _STARTUP_FAILURE_EXIT_CODE for process in supervisor.processes):
                raise CannotStart("A server process has failed to start. The log above says where.")


def _load_process_settings(workers: int) -> Settings:
    """Return the settings of each server process. They divide the memory that their supervisor does not use."""
    if workers > 1:
        total_bytes = Settings.from_environment().memory_bytes
        os.environ["LINSEP_MEMORY_BYTES"] = str(max(MIB, (total_bytes - SERVER_BYTES) // workers))
    return Settings.from_environment()


def _raise_descriptor_limit() -> int:
    """Raise the soft limit on open files as far as is allowed and useful, and return it."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = _MAX_DESCRIPTORS if hard_limit == resource.RLIM_INFINITY else min(hard_limit, _MAX_DESCRIPTORS)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, target_limit), hard_limit))
    return min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], _MAX_DESCRIPTORS)


def _open_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(f"{error.strerror}. Choose another --host or --port.") from None
