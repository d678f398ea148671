"""Limits BLAS to one thread during a fit, as in the service: numpy's and SciPy's thread pools contend for the cores."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

from linsep.solver import release_scheduler

_lock = threading.Lock()
_original_thread_counts: dict[LibController, int] = {}
_active_fit_count = 0


@cache
def _find_libraries() -> list[LibController]:
    """Cached, because it takes longer than a small fit does."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """The limit is process-wide, so it is reference-counted: the last of several concurrent fits removes it.

    The limit of one thread that a fit sets in HiGHS is removed too.
    """
    global _active_fit_count
    with _lock:
        if _active_fit_count == 0:
            for library in _find_libraries():
                _original_thread_counts[library] = library.get_num_threads()
                library.set_num_threads(1)
        _active_fit_count += 1
    try:
        yield
    finally:
        release_scheduler()
        with _lock:
            _active_fit_count -= 1
            if _active_fit_count == 0:
                for library, thread_count in _original_thread_counts.items():
                    library.set_num_threads(thread_count)
