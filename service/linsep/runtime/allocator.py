"""Lets a process reuse the memory that it has just freed."""

import ctypes
from contextlib import suppress

# Parameters of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def configure_allocator() -> None:
    """Keep freed buffers in the heap. With glibc's defaults, page faults take half of an upload's time."""
    with suppress(AttributeError):  # Other C libraries have no mallopt.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
