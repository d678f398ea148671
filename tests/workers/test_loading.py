"""A task that needs an uncached model loads it, and continues without restarting."""

from contextlib import closing
from functools import partial

import pytest

from linsep.errors import NotFound
from linsep.operations import import_model
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.memory_budget import MemoryBudget
from linsep.runtime.spool import Spool
from linsep.schemas.model import Hyperplane, TypedPlane
from linsep.store.cache import ModelCache
from linsep.store.database import Database
from linsep.store.models import Models
from linsep.store.records import ModelRecord
from linsep.workers.pool import Pool


def record_start_and_use_model(context, _upload, *, name, log_path):
    with log_path.open("a") as log:
        log.write("started\n")
    return context.get_model(name).model_id


def test_a_task_starts_once_and_leaves_its_model_in_the_cache(tmp_path):
    record = ModelRecord.from_model(import_model(TypedPlane(hyperplane=Hyperplane(a=[1.0], b=0))))
    log_path = tmp_path / "starts"
    with closing(Database(f"sqlite:///{tmp_path}/linsep.db")) as database:
        models = Models(database)
        models.add_model(record)
        cache = ModelCache(models, 10**6)
        with closing(Pool(MemoryBudget(2**34), Limits(), cache=cache)) as pool:

            def run_task(name):
                task = partial(record_start_and_use_model, name=name, log_path=log_path)
                return pool.run_task(task, Upload(Spool()), lambda _progress: None)

            assert run_task(record.id) == record.id
            assert log_path.read_text() == "started\n"
            assert cache.peek_entry(record.id).model_id == record.id
            with pytest.raises(NotFound):
                run_task("m_absent")
