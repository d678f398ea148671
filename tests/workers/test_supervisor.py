"""Workers that exceed the memory budget."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psutil
import pytest

from linsep.errors import TooLarge
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.machine import measure_private_bytes
from linsep.runtime.memory_budget import MIB, MemoryBudget
from linsep.runtime.spool import Spool
from linsep.workers.pool import Pool
from tests.workers import misbehaving_tasks


class WorkerOnlyBudget(MemoryBudget):
    """`total` is for the workers alone, however much memory the test process uses."""

    max_worker_bytes = 450 * MIB

    @property
    def max_resident_bytes(self):
        return measure_private_bytes(psutil.Process()) + self.total


@pytest.fixture
def release_path(tmp_path):
    return tmp_path / "released"


@pytest.fixture
def allocate_memory(release_path):
    """Run a task that keeps its memory until `release_path` exists. A task that is queued for memory creates it."""

    def release_if_queued(progress):
        if progress is None:
            release_path.touch()

    def run_task(mebibytes):
        task = partial(misbehaving_tasks.allocate_memory, mebibytes=mebibytes, release_path=release_path)
        return pool.run_task(task, Upload(Spool()), release_if_queued)

    with closing(Pool(WorkerOnlyBudget(700 * MIB), Limits())) as pool:
        yield run_task


def test_only_the_worker_that_exceeds_its_memory_limit_fails(allocate_memory, release_path):
    with ThreadPoolExecutor(1) as executor:
        small_task = executor.submit(allocate_memory, 1)
        try:
            with pytest.raises(TooLarge, match=r"Allocating blocks takes more than the 450 MiB .* LINSEP_MEMORY_BYTES"):
                allocate_memory(2000)
        finally:
            release_path.touch()
        assert small_task.result() == 1


def test_tasks_that_together_exceed_the_budget_run_sequentially(allocate_memory, release_path):
    with ThreadPoolExecutor(2) as executor:
        try:
            assert list(executor.map(allocate_memory, [260, 260], timeout=90)) == [260, 260]
        finally:
            release_path.touch()
