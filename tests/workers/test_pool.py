from contextlib import closing

import psutil
import pytest

from linsep.errors import LinsepError, TimeLimit, TooLarge
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.memory_budget import MemoryBudget
from linsep.runtime.spool import Spool
from linsep.workers.pool import Pool
from tests.calls import has_ended
from tests.live import wait_until
from tests.workers import misbehaving_tasks


@pytest.fixture(scope="module")
def run_task():
    with closing(Pool(MemoryBudget(2**34), Limits())) as pool:
        yield lambda task: pool.run_task(task, Upload(Spool(b"secret")), lambda _progress: None)


def test_a_worker_survives_an_unexpected_error_and_a_memory_error(run_task):
    pid = run_task(misbehaving_tasks.get_process_id)
    with pytest.raises(LinsepError, match="bug") as failure:
        run_task(misbehaving_tasks.raise_unexpected_error)
    assert "secret" not in failure.value.detail
    with pytest.raises(TooLarge, match="memory"):
        run_task(misbehaving_tasks.exceed_address_space_limit)
    assert run_task(misbehaving_tasks.get_process_id) == pid
    assert psutil.Process(pid).nice() > psutil.Process().nice()


def test_every_blas_of_a_worker_has_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with closing(Pool(MemoryBudget(2**34), Limits())) as pool:
        counts = pool.run_task(misbehaving_tasks.count_blas_threads, Upload(Spool(b"")), lambda _progress: None)
    assert set(counts) == {1}


def test_a_task_past_its_deadline_is_killed(run_task):
    worker = psutil.Process(run_task(misbehaving_tasks.get_process_id))
    with pytest.raises(TimeLimit, match=r"time_limit=0\.01"):
        run_task(misbehaving_tasks.ignore_deadline)
    assert has_ended(worker)


def test_a_killed_idle_worker_is_replaced(run_task):
    worker = psutil.Process(run_task(misbehaving_tasks.get_process_id))
    worker.kill()
    wait_until(lambda: has_ended(worker) and worker.num_threads() == 1)
    assert run_task(misbehaving_tasks.get_process_id) != worker.pid
