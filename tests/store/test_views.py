"""The server renders only small documents. A large one's view is stored once, and deleted with its model."""

import json

import pytest
import sqlalchemy as sa

from linsep.runtime.spool import Spool
from linsep.schemas.recipe import REMOVED_OPTIONS
from linsep.store.models import Models
from linsep.store.records import ModelRecord
from linsep.store.schema import view_chunks
from linsep.store.views import View, render_view


def add_large_model(models, model, options):
    record = ModelRecord.from_model(model.model_copy(update={"features": ["x" * 600_000], "options": options}))
    models.add_model(record)
    return record.id


def test_the_full_view_of_a_current_model_is_its_stored_document(database, model):
    models = Models(database)
    model_id = add_large_model(models, model, {"weights": [1, 2]})
    assert list(models.find_view(model_id, View.FULL).chunks) == list(models.get_document(model_id).chunks)


@pytest.mark.parametrize(("view", "expected_weights"), [(View.FULL, [1, 2]), (View.REDACTED, [])])
def test_a_large_view_is_stored_once(database, model, view, expected_weights):
    models = Models(database)
    model_id = add_large_model(models, model, {"weights": [1, 2]} | dict.fromkeys(REMOVED_OPTIONS, False))
    assert models.find_view(model_id, view) == model_id
    rendered = Spool().extend([render_view(b"".join(models.get_document(model_id).chunks), view)])
    for _ in range(2):
        models.add_view(model_id, view, rendered)
    found = models.find_view(model_id, view)
    content = b"".join(found.chunks)
    assert found.size == len(content)
    assert json.loads(content)["options"] == {"weights": expected_weights}
    [other_view] = set(View) - {view}
    assert models.find_view(model_id, other_view) == model_id

    models.delete_model(model_id)
    models.add_view(model_id, view, rendered)
    with database.transaction() as connection:
        assert connection.scalar(sa.select(sa.func.count()).select_from(view_chunks)) == 0
