"""Measures the peak resident memory of a running service."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.live import LiveProcess


@dataclass
class PeakMemory:
    total: int = 0
    """The resident bytes that no file backs, which a container cannot reclaim, of all processes."""
    with_files: int = 0
    """Plus the most bytes of libraries and mapped files in any one process. The processes share those pages."""
    server: int = 0
    """All the resident bytes of the server process."""


@contextmanager
def track_peak_memory(service: LiveProcess) -> Iterator[PeakMemory]:
    server = psutil.Process(service.process.pid)
    command = server.cmdline()
    peak = PeakMemory()
    stop_event = threading.Event()

    def read_memory(process: psutil.Process) -> tuple[int, int]:
        """Return the private and the file-backed resident bytes."""
        with suppress(psutil.NoSuchProcess):
            # Between fork and exec, a new process shows all of its parent's memory as its own.
            if process == server or process.cmdline() != command:
                memory = process.memory_info()
                return memory.rss - memory.shared, memory.shared
        return 0, 0

    def sample_memory() -> None:
        while True:
            processes = [server, *server.children(recursive=True)]
            for _ in range(5):
                private_bytes, file_bytes = zip(*map(read_memory, processes), strict=True)
                peak.server = max(peak.server, private_bytes[0] + file_bytes[0])
                peak.total = max(peak.total, sum(private_bytes))
                peak.with_files = max(peak.with_files, sum(private_bytes) + max(file_bytes))
                if stop_event.wait(0.02):
                    return

    thread = threading.Thread(target=sample_memory)
    thread.start()
    try:
        yield peak
    finally:
        stop_event.set()
        thread.join()
