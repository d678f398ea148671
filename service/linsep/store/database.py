"""One interface to SQLite and PostgreSQL: transactions, migrations and disk space."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects.postgresql import insert as postgresql_insert
from sqlalchemy.dialects.sqlite import insert as sqlite_insert

from linsep.errors import CannotStart, Unavailable
from linsep.runtime.logs import log
from linsep.store import postgresql, sqlite
from linsep.store.schema import heartbeats

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)
_POOL_OPTIONS = {"pool_size": 8, "max_overflow": 24, "pool_timeout": 5, "hide_parameters": True}
_WARNING_INTERVAL_SECONDS = 5
_SLOW_FAILURE_SECONDS = 2
_CIRCUIT_OPEN_SECONDS = 0.5
"""After a slow failure, transactions fail immediately for this long, so that queued requests do not each time out."""
_OUTAGE_MESSAGE = "The database cannot be reached, or its disk is full. Try again shortly."


class Database:
    def __init__(self, url: str) -> None:
        """Connect to `url`, and run any pending migrations."""
        self._next_warning_time = 0.0
        self._circuit_open_until = 0.0
        self._has_failed = False
        is_postgresql = url.startswith("postgres")
        try:
            self.engine = (postgresql if is_postgresql else sqlite).create_engine(url, **_POOL_OPTIONS)
            self._disk = None if is_postgresql else sqlite.Disk(Path(str(self.engine.url.database)))
            self.schema = self._run_migrations()
            """The PostgreSQL schema that holds the tables. None for SQLite."""
            if self._disk:
                self._disk.scrub_once()
        except CommandError as error:
            self.close()
            raise CannotStart(f"A newer linsep has upgraded this database. Run that version. ({error})") from None
        except sa.exc.DBAPIError as error:
            self.close()
            raise CannotStart(
                f"The database of LINSEP_DATABASE_URL cannot be opened: {describe_error(error)}"
            ) from None
        except OSError as error:
            raise CannotStart(
                f"The file of LINSEP_DATABASE_URL, or its directory, cannot be created: {error}"
            ) from None
        except sa.exc.ArgumentError, ValueError:
            raise CannotStart("LINSEP_DATABASE_URL must be sqlite:///PATH or postgresql://USER@HOST/NAME.") from None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Commit durably when the block ends. Raise Unavailable if the database fails."""
        started = time.monotonic()
        if started < self._circuit_open_until:
            raise Unavailable(_OUTAGE_MESSAGE)
        try:
            with self.engine.begin() as connection:
                yield connection
        except OUTAGES as error:
            now = time.monotonic()
            self._has_failed = True
            if now - started > _SLOW_FAILURE_SECONDS:
                self._circuit_open_until = now + _CIRCUIT_OPEN_SECONDS
            if now > self._next_warning_time:
                self._next_warning_time = now + _WARNING_INTERVAL_SECONDS
                log.warning("The database failed: %s", describe_error(error))
            raise Unavailable(_OUTAGE_MESSAGE) from error

    @contextmanager
    def begin_deletion(self, byte_count: int = 0) -> Iterator[sa.Connection]:
        """A transaction that deletes about `byte_count` bytes. It must work on a full disk.

        If SQLite has no space to overwrite them, they stay in free pages until the next start scrubs the file.
        """
        if self._disk:
            self._disk.release_reserve_if_full()
        with self.transaction() as connection:
            if self._disk and not self._disk.can_overwrite(byte_count):
                sqlite.defer_overwriting(connection)
            yield connection

    def truncate_log(self) -> None:
        """Erase deleted rows from SQLite's write-ahead log. If that is busy, `purge_deleted_rows` does it later."""
        if self._disk:
            self._disk.truncate_log()

    def purge_deleted_rows(self) -> None:
        """Call periodically, to remove from the database's files as much of the deleted uploads as it allows."""
        if self._disk:
            self._disk.truncate_log()
        else:
            postgresql.vacuum_jobs(self.engine)

    def check_free_space(self, connection: sa.Connection, size: int) -> None:
        """Raise Unavailable if SQLite's disk cannot take `size` bytes. PostgreSQL's free space is unknown."""
        if self._disk and not self._disk.has_free_space(connection, size):
            raise Unavailable("The database's disk is full. Delete models or free some space, and try again.")

    def check_ready(self) -> None:
        """Raise Unavailable unless the database is readable and writable. A write is tried only after a failure."""
        with self.transaction() as connection:
            self.check_free_space(connection, 0)
            has_failed = self._has_failed
            if has_failed:
                connection.execute(self.build_upsert(heartbeats, runner_id="probe", beat_at=time.time()))
        if has_failed:
            self._has_failed = False

    def build_upsert(self, table: sa.Table, **values: object) -> sa.Insert:
        insert = sqlite_insert(table) if self._disk else postgresql_insert(table)
        return insert.values(values).on_conflict_do_update(index_elements=list(table.primary_key), set_=values)

    def close(self) -> None:
        self.engine.dispose()

    def _run_migrations(self) -> str | None:
        with (
            self.engine.begin() as connection,
            nullcontext() if self._disk else postgresql.lock_migrations(connection),
        ):
            if self._disk:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # Serializes processes that start together.
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "linsep.store:migrations")
            command.upgrade(config, "head")
            return None if self._disk else str(connection.scalar(sa.func.current_schema()))


def describe_error(error: Exception) -> str:
    """Return the first line of the driver's error message."""
    return str(getattr(error, "orig", error)).partition("\n")[0]
