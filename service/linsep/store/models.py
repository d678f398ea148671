"""Stored models."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import sqlalchemy as sa

from linsep import __version__
from linsep.errors import InUse, NotFound
from linsep.runtime.spool import Spool
from linsep.schemas.catalog import ModelPage, ModelSummary
from linsep.schemas.redaction import redact_summary
from linsep.store.database import Database
from linsep.store.names import is_alias, is_name
from linsep.store.receipts import IdempotencyRecord
from linsep.store.records import ModelRecord
from linsep.store.schema import aliases, model_chunks, models, revision, view_chunks
from linsep.store.views import View, drop_removed_options, has_removed_options, render_view

_CHUNK_BYTES = 2**18
"""What the server holds for each client that reads a model, and the largest document that it renders itself."""
_PAGE_BYTES = 2**21


@dataclass(frozen=True)
class StoredDocument:
    model_id: str
    size: int
    chunks: Iterator[bytes]
    """Read lazily. Raises NotFound if the model is deleted meanwhile."""


class Models:
    """Where a method takes a `name`, that is a model's id or an alias."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_model(self, record: ModelRecord, idempotency_record: IdempotencyRecord | None = None) -> None:
        with self._database.transaction() as connection:
            self._database.check_free_space(connection, record.document.size)
            if idempotency_record:
                idempotency_record.insert_result(connection, record.id)
            insert_model(connection, record)

    def resolve_name(self, name: str) -> str:
        with self._database.transaction() as connection:
            return resolve_name(connection, name)

    def resolve_names(self, names: Sequence[str]) -> dict[str, str]:
        """Return the model id of each of `names` that exists."""
        query = sa.union_all(
            sa.select(aliases.c.name, aliases.c.model_id).where(aliases.c.name.in_(names)),
            sa.select(models.c.id, models.c.id.label("model_id")).where(models.c.id.in_(names)),
        )
        with self._database.transaction() as connection:
            return {row.name: row.model_id for row in connection.execute(query)}

    def get_document(self, name: str) -> StoredDocument:
        """Return the document as it was stored. To serve one, use `find_view`."""
        with self._database.transaction() as connection:
            return self._open_document(connection, resolve_name(connection, name))

    def find_view(self, name: str, view: View) -> StoredDocument | str:
        """Return the view, or the model's id if it is large and `add_view` has not stored that view yet."""
        with self._database.transaction() as connection:
            model_id = resolve_name(connection, name)
            document = self._open_document(connection, model_id)
            summary = connection.scalar(sa.select(models.c.summary).where(models.c.id == model_id))
            if view is View.FULL and not (summary and has_removed_options(summary)):
                return document
            if document.size > _CHUNK_BYTES:
                is_of_view = _match_view(model_id, view)
                chunk_count, size = _measure_chunks(connection, view_chunks, is_of_view)
                chunks = self._read_chunks(model_id, view_chunks, is_of_view, chunk_count)
                return StoredDocument(model_id, size, chunks) if chunk_count else model_id
        rendered = render_view(b"".join(document.chunks), view)
        return StoredDocument(model_id, len(rendered), iter([rendered]))

    def add_view(self, model_id: str, view: View, document: Spool) -> None:
        """Does nothing if another process has stored the view first, or the model has been deleted."""
        is_stale = (view_chunks.c.model_id == model_id) & (view_chunks.c.release != __version__)
        key = {"model_id": model_id, "view": view.value, "release": __version__}
        with suppress(sa.exc.IntegrityError), self._database.transaction() as connection:
            self._database.check_free_space(connection, document.size)
            connection.execute(view_chunks.delete().where(is_stale))
            for number, data in enumerate(document.iter_chunks(_CHUNK_BYTES), 1):
                connection.execute(view_chunks.insert(), key | {"number": number, "data": data})

    def _open_document(self, connection: sa.Connection, model_id: str) -> StoredDocument:
        is_of_model = model_chunks.c.model_id == model_id
        chunk_count, size = _measure_chunks(connection, model_chunks, is_of_model)
        first_chunk = connection.scalar(sa.select(models.c.document).where(models.c.id == model_id))
        if first_chunk is None:
            raise _make_not_found_error(model_id)
        other_chunks = self._read_chunks(model_id, model_chunks, is_of_model, chunk_count)
        return StoredDocument(model_id, len(first_chunk) + size, chain([first_chunk], other_chunks))

    def _read_chunks(
        self, model_id: str, table: sa.Table, condition: sa.ColumnElement[bool], chunk_count: int
    ) -> Iterator[bytes]:
        for number in range(1, chunk_count + 1):
            with self._database.transaction() as connection:
                data = connection.scalar(sa.select(table.c.data).where(condition, table.c.number == number))
            if not data:
                raise _make_not_found_error(model_id)
            yield data

    def list_page(self, limit: int, before: int | None = None, view: View = View.FULL) -> ModelPage:
        """Return up to `limit` summaries, newest first. The page ends early once it has `_PAGE_BYTES`."""
        newest_first = models.c.number.desc()
        query = sa.select(models.c.number, sa.func.length(models.c.summary)).order_by(newest_first).limit(limit + 1)
        with self._database.transaction() as connection:
            found = connection.execute(query if before is None else query.where(models.c.number < before)).all()
            numbers: list[int] = []
            remaining_bytes = _PAGE_BYTES
            for number, size in found[:limit]:
                if remaining_bytes > 0:
                    numbers.append(number)
                    remaining_bytes -= size
            summary_query = sa.select(models.c.summary).where(models.c.number.in_(numbers)).order_by(newest_first)
            summaries = connection.scalars(summary_query).all()
        return ModelPage(
            models=[_parse_summary(summary, view) for summary in summaries],
            next=str(numbers[-1]) if len(found) > len(numbers) else None,
        )

    def delete_model(self, model_id: str) -> None:
        # Each of its views may be as large as the document.
        byte_count = self.get_document(model_id).size * (1 + len(View))
        with self._database.begin_deletion(byte_count) as connection:
            increment_revision(connection)
            target = resolve_name(connection, model_id)
            if alias := connection.scalar(sa.select(aliases.c.name).where(aliases.c.model_id == target).limit(1)):
                raise InUse(
                    f"The alias '{alias}' points to the model {target}. "
                    f"First point it to another model, or remove it with DELETE /aliases/{alias}."
                )
            connection.execute(models.delete().where(models.c.id == target))
        self._database.truncate_log()

    def get_revision(self) -> int:
        """Return a counter that increases with each deletion and alias change."""
        with self._database.transaction() as connection:
            return int(connection.execute(sa.select(revision.c.number)).scalar_one())


def insert_model(connection: sa.Connection, record: ModelRecord) -> None:
    chunks = record.document.iter_chunks(_CHUNK_BYTES)
    connection.execute(models.insert(), {"id": record.id, "summary": record.summary, "document": next(chunks)})
    for number, data in enumerate(chunks, 1):
        connection.execute(model_chunks.insert(), {"model_id": record.id, "number": number, "data": data})


def _match_view(model_id: str, view: View) -> sa.ColumnElement[bool]:
    columns = view_chunks.c
    return sa.and_(columns.model_id == model_id, columns.view == view.value, columns.release == __version__)


def _measure_chunks(connection: sa.Connection, table: sa.Table, condition: sa.ColumnElement[bool]) -> tuple[int, int]:
    """Return the number of chunks that match `condition`, and their total size in bytes."""
    query = sa.select(sa.func.count(), sa.func.sum(sa.func.length(table.c.data))).where(condition)
    chunk_count, size = connection.execute(query).one()
    return chunk_count, int(size or 0)


def _parse_summary(text: bytes, view: View) -> ModelSummary:
    summary = ModelSummary.model_validate_json(text)
    if summary.options:
        summary = summary.model_copy(update={"options": drop_removed_options(summary.options)})
    return redact_summary(summary) if view is View.REDACTED else summary


def increment_revision(connection: sa.Connection) -> None:
    """Also locks out other deletions and alias changes until the transaction ends."""
    connection.execute(revision.update().values(number=revision.c.number + 1))


def build_alias_query(alias: str) -> sa.Select[str]:
    return sa.select(aliases.c.model_id).where(aliases.c.name == alias)


def resolve_name(connection: sa.Connection, name: str) -> str:
    target = build_alias_query(name).scalar_subquery() if is_alias(name) else name
    if is_name(name) and (model_id := connection.scalar(sa.select(models.c.id).where(models.c.id == target))):
        return str(model_id)
    raise _make_not_found_error(name)


def _make_not_found_error(name: str) -> NotFound:
    return NotFound(f"There is no model or alias {name[:100]!r}. GET /models lists the models.")
