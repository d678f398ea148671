"""The memory and the cores that this process may use: its container's, or else the machine's."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def get_memory_limit(root: Path = Path("/")) -> int:
    limits = [
        _read_integers(directory, "memory.max", "memory.high", "memory.limit_in_bytes")
        for directory in _iter_cgroup_directories("memory", root)
    ]
    return min([psutil.virtual_memory().total, *(min(limit) for limit in limits if limit)])


def measure_private_bytes(process: psutil.Process) -> int:
    """Return the resident bytes that no file backs. Pages of libraries are shared, and the kernel can reclaim them."""
    memory = process.memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))  # Only Linux reports `shared`.


def count_cores(root: Path = Path("/")) -> int:
    visible = os.process_cpu_count() or 1
    files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    quotas = [_read_integers(directory, *files) for directory in _iter_cgroup_directories("cpu", root)]
    return min([visible, *(math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2)])


def _iter_cgroup_directories(controller: str, root: Path) -> Iterator[Path]:
    """Yield the directories of this process's cgroup and its ancestors. cgroup v2 names no controller."""
    with suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = PurePosixPath(path.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / directory for directory in (group, *group.parents))


def _read_integers(directory: Path, *names: str) -> list[int]:
    """Return the integers in those of the files that exist, omitting `max` and -1, which mean unlimited."""
    words = []
    for name in names:
        with suppress(OSError):
            words += (directory / name).read_text().split()
    return [int(word) for word in words if word.isdigit()]
