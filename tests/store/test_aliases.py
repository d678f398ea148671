from contextlib import closing

import pytest

from linsep.errors import InUse, NotFound
from linsep.store import aliases as alias_store
from linsep.store.aliases import Aliases
from linsep.store.database import Database
from linsep.store.models import Models
from linsep.store.records import ModelRecord
from tests.store.released import downgrade_database


def add_models(database, model, count):
    records = [ModelRecord.from_model(model) for _ in range(count)]
    for record in records:
        Models(database).add_model(record)
    return [record.id for record in records]


def test_an_alias_names_a_model_and_protects_it(database, model):
    models, aliases = Models(database), Aliases(database)
    old, new = add_models(database, model, 2)
    aliases.set_alias("live", old)
    assert aliases.set_alias("before", "live") == (old, None)
    assert aliases.set_alias("live", new) == (new, old)
    assert (models.resolve_name("before"), models.resolve_name("live")) == (old, new)
    assert [aliases.list_page(1), aliases.list_page(9, "before")] == [{"before": old}, {"live": new}]
    with pytest.raises(InUse, match="before"):
        models.delete_model(old)
    aliases.delete_alias("before")
    models.delete_model(old)
    for name in (old, "before", "\0", "\ud800"):
        with pytest.raises(NotFound):
            models.get_document(name)


def test_the_history_keeps_only_the_latest_moves(database, model, monkeypatch):
    monkeypatch.setattr(alias_store, "MAX_HISTORY_LENGTH", 3)
    aliases = Aliases(database)
    model_ids = add_models(database, model, 5)
    aliases.set_alias("other", model_ids[0])
    for model_id in model_ids:
        aliases.set_alias("live", model_id)
    assert [entry.model_id for entry in aliases.list_history("live")] == model_ids[:1:-1]
    assert len(aliases.list_history("other")) == 1


def test_an_alias_of_an_earlier_release_can_be_rolled_back_to(new_database, model):
    url = new_database()
    with closing(Database(url)) as database:
        old, new = add_models(database, model, 2)
        Aliases(database).set_alias("live", old)
    downgrade_database(url)
    with closing(Database(url)) as database:
        Aliases(database).set_alias("live", new)
        assert [entry.model_id for entry in Aliases(database).list_history("live")] == [new, old]
