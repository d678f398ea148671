"""Compiles the kernels before any worker needs them. As a script, it does so in its own process."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from linsep import kernels
from linsep.errors import CannotStart
from linsep.runtime import kernel_cache
from linsep.runtime.logs import start_logging
from linsep.runtime.temporary_directories import create_temporary_directory


@contextmanager
def precompile_kernels() -> Iterator[None]:
    """Fill the kernel cache, without importing Numba. A read-only cache is copied to a temporary directory."""
    with ExitStack() as stack:
        if not kernel_cache.is_writable():
            temporary_directory = stack.enter_context(create_temporary_directory())
            with suppress(OSError):  # What cannot be copied is compiled.
                _copy_files(kernel_cache.get_root_directory(), Path(temporary_directory))
            os.environ[kernel_cache.DIRECTORY_VARIABLE] = temporary_directory
        _compile_missing_kernels()
        yield


def _copy_files(source: Path, destination: Path) -> None:
    """Unlike `shutil.copytree`, do not copy the permissions."""
    for path in source.glob("*/*.nb[ci]"):
        (destination / path.parent.name).mkdir(exist_ok=True)
        shutil.copyfile(path, destination / path.parent.name / path.name)


def _compile_missing_kernels() -> None:
    """Run this module as a script, which takes a second even if nothing is missing. A marker file avoids that."""
    if _get_marker_path().exists():
        return
    if subprocess.run([sys.executable, "-P", "-m", __name__]).returncode:
        raise CannotStart("The solver could not be compiled. The log above says why.")
    _get_marker_path().touch()


def _get_marker_path() -> Path:
    """Return a path that changes with the sources, with their cache directories, and with any change of CPU."""
    source_paths = sorted(kernel_cache.SOURCE_DIRECTORY.glob("*.py"))
    directories = [kernel_cache.get_module_directory(path) for path in source_paths]
    state = (platform.node(), psutil.boot_time(), [(path.name, path.exists()) for path in directories])
    return kernel_cache.get_root_directory() / f"compiled-{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"


if __name__ == "__main__":
    start_logging()
    kernels.load_kernels()
