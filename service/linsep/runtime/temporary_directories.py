"""Temporary directories that a later process removes if their owner is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SUFFIX = ".run"


@contextmanager
def create_temporary_directory() -> Iterator[str]:
    """Yield the path of a new directory, on which this process holds a lock until the block ends."""
    new_path = tempfile.mkdtemp(prefix="linsep-")
    path = new_path + _SUFFIX
    with _lock_directory(new_path):
        os.rename(new_path, path)  # Only now, when it is locked, can `remove_orphaned_directories` find it.
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


def remove_orphaned_directories() -> None:
    for path in Path(tempfile.gettempdir()).glob(f"linsep-*{_SUFFIX}"):
        with suppress(OSError), _lock_directory(path):
            if path.stat().st_uid == os.geteuid():
                shutil.rmtree(path)


@contextmanager
def _lock_directory(path: str | Path) -> Iterator[None]:
    """Raise OSError if another process holds the lock. The kernel releases it when this process ends."""
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
