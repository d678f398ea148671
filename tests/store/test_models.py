import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from linsep.errors import KeyReused, NotFound
from linsep.operations import import_model
from linsep.runtime.spool import Spool
from linsep.schemas.model import Hyperplane, TypedPlane
from linsep.store.aliases import Aliases
from linsep.store.cache import ModelCache
from linsep.store.models import Models
from linsep.store.receipts import DuplicateRequest, IdempotencyRecord, delete_expired_records
from linsep.store.records import CacheEntry, ModelRecord


@pytest.fixture
def models(database):
    return Models(database)


def add_models(models, model, count):
    records = [ModelRecord.from_model(model) for _ in range(count)]
    for record in records:
        models.add_model(record)
    return [record.id for record in records]


def test_pages_skip_nothing_when_models_come_and_go(models, model):
    ids = add_models(models, model, 4)
    first = models.list_page(2)
    models.delete_model(ids[2])
    add_models(models, model, 1)
    second = models.list_page(2, int(first.next))
    assert [summary.model_id for summary in first.models + second.models] == ids[::-1]
    assert second.next is None


def test_a_receipt_and_its_model_are_kept_together_or_not_at_all(database, models, model):
    receipt, first, second = (
        IdempotencyRecord.from_key("key", [], "request"),
        ModelRecord.from_model(model),
        ModelRecord.from_model(model),
    )
    models.add_model(first, receipt)
    with pytest.raises(DuplicateRequest):
        models.add_model(second, receipt)
    assert (
        [summary.model_id for summary in models.list_page(9).models] == [receipt.find_result_id(database)] == [first.id]
    )
    with pytest.raises(KeyReused):
        IdempotencyRecord.from_key("key", [], "another request").find_result_id(database)
    delete_expired_records(database, before=1e12)
    assert receipt.find_result_id(database) is None


def load_entry(cache, models, name):
    model_id = cache.resolve_name(name)
    cache.put_entry(
        CacheEntry.from_document(model_id, b"".join(models.get_document(model_id).chunks), cache.max_in_memory_bytes)
    )
    return cache.get_entry(model_id)


def find_model(cache, name):
    with cache.find_or_lock(name, on_wait=lambda: None) as found:
        return found


def test_a_second_caller_waits_for_the_model_that_the_first_is_loading(models, model):
    [model_id] = add_models(models, model, 1)
    cache = ModelCache(models, 10**6)
    is_waiting = threading.Event()

    def wait_for_model():
        with cache.find_or_lock(model_id, on_wait=is_waiting.set) as found:
            return found

    with ThreadPoolExecutor(1) as executor:
        with cache.find_or_lock(model_id, on_wait=lambda: None) as (_, document):
            second = executor.submit(wait_for_model)
            assert is_waiting.wait(10)
            loaded = CacheEntry.from_document(model_id, document.data, cache.max_in_memory_bytes)
            cache.put_entry(loaded)
        assert second.result() is loaded


def test_a_refresh_shows_the_changes_of_others(database, models, model):
    old, new = add_models(models, model, 2)
    Aliases(database).set_alias("live", old)
    cache = ModelCache(models, 10**6)
    cache.refresh_names()
    assert cache.peek_entry("live") is None
    assert load_entry(cache, models, "live") is find_model(cache, old)
    cache.refresh_names()
    assert cache.peek_entry("live").model_id == old
    Aliases(database).set_alias("live", new)
    models.delete_model(old)
    cache.refresh_names()
    assert load_entry(cache, models, "live").model_id == new
    with pytest.raises(NotFound):
        find_model(cache, old)


def test_a_refresh_keeps_the_names_that_still_exist(database, models, model):
    first, second, deleted = add_models(models, model, 3)
    Aliases(database).set_alias("live", first)
    cache = ModelCache(models, 10**6)
    for name in ("live", second, deleted):
        load_entry(cache, models, name)
    Aliases(database).set_alias("live", second)
    models.delete_model(deleted)
    cache.refresh_names()
    assert [cache.peek_entry(name).model_id for name in (first, second, "live")] == [first, second, second]
    assert cache.peek_entry(deleted) is None


def test_the_cache_drops_the_least_recently_used(models, model):
    busy, *others = add_models(models, model, 10)
    size = load_entry(ModelCache(models, 10**6), models, busy).size
    cache = ModelCache(models, size * 9 // 2)
    load_entry(cache, models, busy)
    for model_id in others:
        load_entry(cache, models, model_id)
        assert cache.peek_entry(busy)
    assert [model_id for model_id in others if cache.peek_entry(model_id)] == others[-3:]


def make_wide_model(features):
    return import_model(TypedPlane(hyperplane=Hyperplane(a=[0.5] * features, b=0)))


@pytest.mark.parametrize("features", [1000, 30_000])
def test_the_size_of_a_loaded_model_is_its_real_memory(features):
    loaded = CacheEntry.from_document("m_1", make_wide_model(features).model_dump_json().encode(), 10**9)
    as_sent = pickle.dumps(loaded.served)
    tracemalloc.start()
    try:
        served = pickle.loads(as_sent)
        assert served.can_score_inline(1)
        assert served.scorer.input_schema.row_encoder.encode([[1.0] * features]) is not None
        real = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.95 * real <= loaded.size <= 1.5 * real


def test_a_model_too_large_for_the_cache_is_kept_in_a_file(models):
    [model_id] = add_models(models, make_wide_model(30_000), 1)
    loaded = load_entry(ModelCache(models, 10**6), models, model_id)
    assert isinstance(loaded.served, Spool)
    assert len(loaded.load_model().scorer.input_schema.columns) == 30_000


def test_a_document_that_is_deleted_while_it_is_read_does_not_just_end(models):
    [model_id] = add_models(models, make_wide_model(60_000), 1)
    chunks = models.get_document(model_id).chunks
    next(chunks)
    models.delete_model(model_id)
    with pytest.raises(NotFound):
        next(chunks)


def test_a_page_of_very_long_summaries_is_short(models, model):
    ids = []
    for _ in range(5):
        record = ModelRecord.from_model(model)
        models.add_model(replace(record, summary=record.summary + b" " * 2**20))
        ids.append(record.id)
    pages = [models.list_page(100)]
    while pages[-1].next:
        pages.append(models.list_page(100, int(pages[-1].next)))
    assert [len(page.models) for page in pages] == [2, 2, 1]
    assert [summary.model_id for page in pages for summary in page.models] == ids[::-1]
