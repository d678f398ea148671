import random
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from linsep.errors import CannotStart
from linsep.store.database import Database
from linsep.store.models import Models
from linsep.store.schema import metadata, model_chunks, models
from tests.store.released import downgrade_database

PRAGMAS = ("journal_mode", "synchronous", "fullfsync")


def test_the_migrations_build_the_schema(database):
    with database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused(new_database):
    url = new_database()
    database = Database(url)
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()
    with pytest.raises(CannotStart, match="newer linsep"):
        Database(url)


@pytest.mark.parametrize("url", ["mysql://user:secret@localhost/db", "secret", "sqlite://", "sqlite:///:memory:"])
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(CannotStart, match="sqlite:///PATH") as refusal:
        Database(url)
    assert "secret" not in str(refusal.value)


def test_sqlite_commits_to_disk(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/new/folder/linsep.db")
    with database.transaction() as connection:
        modes = [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in PRAGMAS]
    database.close()
    assert modes == ["wal", 2, 1]


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(CannotStart, match=r"needs 3\.35"):
        Database(f"sqlite:///{tmp_path}/linsep.db")


@pytest.mark.parametrize("largest", [2**20 + 1, pytest.param(540_000_000, marks=pytest.mark.slow)])
def test_the_documents_of_0_1_0_are_split_into_chunks(new_database, largest):
    url, pattern = new_database(), random.Random(0).randbytes(1001)
    documents = {f"m_{size}": (pattern * (size // 1001 + 1))[:size] for size in (5, 2**18, 2**18 + 1, largest)}
    with closing(Database(url)) as database:
        engine = sa.create_engine(database.engine.url)
    downgrade_database(url)
    with engine.begin() as connection:
        for model_id, document in documents.items():
            connection.execute(models.insert(), {"id": model_id, "summary": b"{}", "document": document})
    engine.dispose()
    with closing(Database(url)) as database:
        for model_id, document in documents.items():
            stored = Models(database).get_document(model_id)
            chunks = list(stored.chunks)
            assert stored.size == len(document)
            assert max(map(len, chunks)) <= 2**18
            assert (b"".join(chunks) == document) is True
            Models(database).delete_model(model_id)
        with database.transaction() as connection:
            assert connection.scalar(sa.select(sa.func.count()).select_from(model_chunks)) == 0
