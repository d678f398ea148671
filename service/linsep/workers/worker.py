"""The main loop of a worker process."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from linsep.errors import LinsepError
from linsep.kernels import load_kernels
from linsep.runtime.allocator import configure_allocator
from linsep.runtime.logs import log, request_id, start_logging
from linsep.schemas.problem import ProblemDetails

_BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_NICENESS = 5
"""High enough that the server has priority, and low enough that a busy server does not starve the fits."""


def on_parent_exit(callback: Callable[[], object]) -> None:
    """Call `callback` in a thread when the parent process ends, even by SIGKILL."""

    def wait_for_parent() -> None:
        if parent := parent_process():
            parent.join()
            callback()

    threading.Thread(target=wait_for_parent, daemon=True).start()


def run_worker(connection: Connection, thread_count: int, loads_solver: bool) -> None:
    _configure_process()
    on_parent_exit(lambda: os._exit(1))
    start_logging()
    configure_allocator()

    # SciPy has its own BLAS, which is loaded later. `threadpool_limits` only limits one that is already loaded.
    os.environ.update(dict.fromkeys(_BLAS_THREAD_VARIABLES, str(thread_count)))
    # numpy starts its threads on import, with the current priority.
    from linsep.workers.channel import RunTask, receive_message, send_message
    from linsep.workers.context import TaskContext
    from linsep.workers.tasks import warm_up

    threadpool_limits(thread_count, user_api="blas")
    if loads_solver:
        _call_safely(load_kernels)
        _call_safely(warm_up)
    gc.freeze()
    context = TaskContext(connection)
    with suppress(EOFError, ConnectionError):
        while True:
            message: RunTask = receive_message(connection)
            context.limits = message.limits
            context.queue_seconds = message.queue_seconds
            context.start_time = time.monotonic()
            request_id.set(message.request_id)
            send_message(connection, _call_safely(message.task, context, message.upload))
            if message.upload.body.file is not None:
                message.upload.body.close()
                gc.collect()  # An exception's traceback may still reference the memory-mapped body.


def _configure_process() -> None:
    """Give the server priority for CPU and memory, and let it decide when this process ends."""
    os.nice(_NICENESS)
    with suppress(OSError):  # Linux only: the OOM killer picks a worker first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Ctrl-C and systemd signal the whole process group. The server kills its workers once its requests have drained.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _call_safely(function: Callable[..., object], *arguments: object) -> object:
    """Return the result of `function`, or an error that can be sent to the server."""
    try:
        return function(*arguments)
    except LinsepError as error:
        # Truncate the error here, since it may name a million columns.
        return ProblemDetails.from_error(error).to_error()
    except MemoryError:
        return MemoryError()
    except Exception:
        log.exception("A task failed")
        return LinsepError.make_internal_error()
