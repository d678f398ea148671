"""The directory that holds the machine code of `linsep.kernels`. This module does not import Numba."""

import hashlib
import os
import re
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

DIRECTORY_VARIABLE = "NUMBA_CACHE_DIR"
SOURCE_DIRECTORY = Path(__file__).parent.with_name("kernels")

_KERNEL_IMPORT = re.compile(r"^from linsep\.kernels\.(\w+) import", re.MULTILINE)


def get_root_directory() -> Path:
    return Path(os.environ.get(DIRECTORY_VARIABLE) or user_cache_path("linsep"))


def is_writable() -> bool:
    directory = get_root_directory()
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return os.access(directory, os.W_OK)


def get_module_directory(source_path: Path) -> Path:
    """Return the directory for one kernel module. Any change that affects its machine code gives another."""
    return get_root_directory() / f"{source_path.stem}-{_hash_module(source_path)}"


@cache
def _hash_module(source_path: Path) -> str:
    """Hash the source, the kernel modules that it imports, and the compiler. Numba adds the CPU model itself."""
    source = source_path.read_text()
    imported_hashes = [_hash_module(SOURCE_DIRECTORY / f"{name}.py") for name in _KERNEL_IMPORT.findall(source)]
    return hashlib.sha256(repr((source, imported_hashes, _describe_compiler())).encode()).hexdigest()[:16]


@cache
def _describe_compiler() -> tuple[str | None, ...]:
    return (sys.implementation.cache_tag, version("numba"), version("numpy"), os.environ.get("NUMBA_BOUNDSCHECK"))
