"""Periodic background tasks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from linsep.errors import Unavailable
from linsep.runtime.logs import log
from linsep.store.database import OUTAGES


@contextmanager
def run_periodically(interval_seconds: float, callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` repeatedly in a thread until the block ends, even if it raises."""
    stop_event = threading.Event()

    def run_loop() -> None:
        while not stop_event.wait(interval_seconds):
            try:
                callback()
            except (Unavailable, *OUTAGES):
                continue
            except Exception:
                log.exception("A periodic task failed")

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(timeout=5)
