"""Aliases, and their history."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

import sqlalchemy as sa

from linsep.errors import InvalidOption, NotFound, PreconditionFailed
from linsep.runtime.logs import log
from linsep.schemas.catalog import AliasHistoryEntry
from linsep.store.database import Database
from linsep.store.models import build_alias_query, increment_revision, resolve_name
from linsep.store.names import MODEL_PREFIX, is_alias
from linsep.store.schema import alias_history, aliases

MAX_HISTORY_LENGTH = 1000

type Precondition = Callable[[str | None], bool]
"""Given the id that an alias points to, or None if it does not exist, returns whether it may be changed."""


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def set_alias(self, alias: str, name: str, precondition: Precondition | None = None) -> tuple[str, str | None]:
        """Point `alias` to the id or alias `name`. Return the id that it points to now, and the one before."""
        if not is_alias(alias):
            raise InvalidOption(
                "An alias has up to 100 letters, digits, dots, hyphens and underscores. "
                f"It starts with a letter or a digit, and not with '{MODEL_PREFIX}'."
            )
        with self._database.transaction() as connection:
            increment_revision(connection)
            previous_id = connection.scalar(build_alias_query(alias))
            _check_precondition(precondition, alias, previous_id)
            model_id = resolve_name(connection, name)
            if model_id == previous_id:
                return model_id, previous_id
            connection.execute(self._database.build_upsert(aliases, name=alias, model_id=model_id))
            _append_history(connection, alias, model_id)
        log.info("The alias %s has moved from %s to %s", alias, previous_id or "no model", model_id)
        return model_id, previous_id

    def resolve_alias(self, alias: str) -> str:
        with self._database.transaction() as connection:
            return _resolve_alias(connection, alias)

    def list_page(self, limit: int, after: str = "") -> dict[str, str]:
        """Return the model ids of the first `limit` aliases that the database sorts after `after`."""
        query = sa.select(aliases).where(aliases.c.name > after).order_by(aliases.c.name).limit(limit)
        with self._database.transaction() as connection:
            return {row.name: row.model_id for row in connection.execute(query)}

    def list_history(self, alias: str) -> list[AliasHistoryEntry]:
        """Return the models that `alias` has pointed to, newest first."""
        columns = alias_history.c
        query = sa.select(columns.model_id, columns.created_at).where(columns.name == alias)
        with self._database.transaction() as connection:
            _resolve_alias(connection, alias)
            rows = connection.execute(query.order_by(columns.number.desc())).all()
        return [
            AliasHistoryEntry(model_id=model_id, created_at=datetime.fromtimestamp(seconds, UTC))
            for model_id, seconds in rows
        ]

    def delete_alias(self, alias: str, precondition: Precondition | None = None) -> None:
        """Delete `alias` and its history."""
        with self._database.begin_deletion() as connection:
            increment_revision(connection)
            model_id = _resolve_alias(connection, alias)
            _check_precondition(precondition, alias, model_id)
            connection.execute(aliases.delete().where(aliases.c.name == alias))
        log.info("The alias %s, which pointed to %s, was deleted", alias, model_id)


def _resolve_alias(connection: sa.Connection, alias: str) -> str:
    if is_alias(alias) and (model_id := connection.scalar(build_alias_query(alias))):
        return model_id
    raise NotFound(f"There is no alias {alias[:100]!r}. Make it with PUT /aliases/{{name}}.")


def _check_precondition(precondition: Precondition | None, alias: str, model_id: str | None) -> None:
    if precondition and not precondition(model_id):
        state = f"points to {model_id}" if model_id else "does not exist"
        raise PreconditionFailed(
            f"The alias '{alias}' {state}, which If-Match does not name. Nothing was changed. "
            f"GET /aliases/{alias} gives its current ETag."
        )


def _append_history(connection: sa.Connection, alias: str, model_id: str) -> None:
    is_of_alias = alias_history.c.name == alias
    number = 1 + (connection.scalar(sa.select(sa.func.max(alias_history.c.number)).where(is_of_alias)) or 0)
    row = {"name": alias, "number": number, "model_id": model_id, "created_at": time.time()}
    connection.execute(alias_history.insert(), row)
    connection.execute(alias_history.delete().where(is_of_alias, alias_history.c.number <= number - MAX_HISTORY_LENGTH))
