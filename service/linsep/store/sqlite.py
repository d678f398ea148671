"""Connections to SQLite, the privacy of its files, and the free space on its disk."""

import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from linsep.errors import CannotStart
from linsep.runtime.logs import log

_MIN_SQLITE_VERSION = (3, 35)
"""The queue of jobs needs RETURNING."""
_LOCK_TIMEOUT_SECONDS = 30
_LOG_BYTES = 2**26
_RESERVE_BYTES = 2**23
"""Twice the size at which SQLite restarts its write-ahead log."""
_SMALL_WRITE_BYTES = 2**18
_CHECKPOINT_TIMEOUT_SECONDS = 0.5
"""A checkpoint blocks writers while it waits for readers, such as a backup."""
_FILE_MODE = 0o600
_FILE_SUFFIXES = ("", "-wal", "-shm", "-journal", "-reserve")
_SCRUBBED = 1
"""The `user_version` of a file whose free pages hold no deleted data."""
_PADDING = b"linsep padding.\n" * 256
"""One page of 4,096 bytes."""


class ErasableBinary(sa.TypeDecorator[bytes]):
    """Bytes of which no copy stays in a SQLite file after their row is deleted.

    SQLite keeps the start of a row, up to one page, in a B-tree page. Rebalancing leaves stale copies of that part,
    which `secure_delete` misses. Padding moves the whole value to overflow pages, which are never copied.
    """

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return _PADDING + value if value and dialect.name == "sqlite" else value

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        """Rows that were written by earlier releases have no padding."""
        return value.removeprefix(_PADDING) if value and dialect.name == "sqlite" else value


def create_engine(text: str, **pool_options: Any) -> sa.Engine:
    url = sa.make_url(text)
    if url.drivername != "sqlite" or not url.database or url.database == ":memory:":
        raise ValueError(url.drivername)
    if sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
        major, minor = _MIN_SQLITE_VERSION
        raise CannotStart(
            f"This Python has SQLite {sqlite3.sqlite_version}, and linsep needs {major}.{minor}. "
            "Use a newer Python, or set LINSEP_DATABASE_URL to PostgreSQL."
        )
    path = Path(url.database).expanduser().resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _restrict_permissions(path)
    # With IMMEDIATE, a transaction takes the write lock at its first write, and waits for it.
    connect = {"timeout": _LOCK_TIMEOUT_SECONDS, "isolation_level": "IMMEDIATE"}
    engine = sa.create_engine(url.set(database=str(path)), connect_args=connect, **pool_options)
    sa.event.listen(engine, "connect", _configure_connection)
    return engine


def _restrict_permissions(database: Path) -> None:
    """Create the file if necessary, and make it private. SQLite gives a new side file the mode of the database."""
    # Never open an existing file: closing the descriptor would release this process's SQLite locks.
    with suppress(FileExistsError):
        database.touch(_FILE_MODE, exist_ok=False)
    for suffix in _FILE_SUFFIXES:
        path = Path(f"{database}{suffix}")
        try:
            if path.is_file():
                path.chmod(path.stat().st_mode & _FILE_MODE)
        except FileNotFoundError:
            continue  # Another process has closed the database, which deletes its side files.
        except OSError as error:
            log.warning("Cannot set the mode of %s to %o: %s", path, _FILE_MODE, error.strerror)


def _configure_connection(connection: sqlite3.Connection, _record: object) -> None:
    # SQLite does not wait for the lock that switching a new file to WAL needs.
    for _ in range(40):
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA journal_mode=WAL")
            break
        time.sleep(0.05)
    # On macOS, fsync leaves data in the drive's own cache.
    settings = ("synchronous=FULL", "fullfsync=ON", "secure_delete=ON", "foreign_keys=ON")
    for setting in (*settings, f"journal_size_limit={_LOG_BYTES}"):
        connection.execute(f"PRAGMA {setting}")


def defer_overwriting(connection: sa.Connection) -> None:
    """Let the current transaction free pages without overwriting them, and mark the file for `Disk.scrub_once`."""
    connection.detach()  # It is then closed after this transaction, and never reused with this setting.
    connection.exec_driver_sql("PRAGMA secure_delete=FAST")
    connection.exec_driver_sql("PRAGMA user_version=0")


class Disk:
    """The free space on the database's disk. A deletion writes to the log too, so a side file reserves space for it."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._reserve = database.with_name(f"{database.name}-reserve")

    def has_free_space(self, connection: sa.Connection, size: int) -> bool:
        """Return whether `size` bytes fit in the log and again in the file, whose free pages are used first."""
        query = sa.text("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
        reusable = int(connection.execute(query).scalar_one())
        free = self._get_free_bytes()
        needed = _SMALL_WRITE_BYTES + size + max(0, size - reusable)
        if self._reserve.exists():
            return free >= needed
        if free >= needed + 2 * _RESERVE_BYTES:
            with suppress(OSError):
                self._reserve.touch(_FILE_MODE)
                self._reserve.write_bytes(bytes(_RESERVE_BYTES))
            return True
        return free >= needed and free + reusable >= needed + _RESERVE_BYTES

    def release_reserve_if_full(self) -> None:
        if self._get_free_bytes() < _RESERVE_BYTES:
            self._reserve.unlink(missing_ok=True)

    def can_overwrite(self, byte_count: int) -> bool:
        """Whether the write-ahead log has space for the zeros that replace `byte_count` bytes in one transaction."""
        return self._get_free_bytes() >= 2 * byte_count

    def truncate_log(self) -> None:
        """Empty the write-ahead log, which holds old versions of pages. Does nothing if the database stays busy."""
        with (
            suppress(sqlite3.OperationalError),
            closing(sqlite3.connect(self._database, timeout=_CHECKPOINT_TIMEOUT_SECONDS)) as connection,
        ):
            connection.execute("PRAGMA fullfsync=ON")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub_once(self) -> None:
        """Rebuild a file that was written without `secure_delete`, since its free pages hold deleted data."""
        try:
            with closing(sqlite3.connect(self._database, timeout=_LOCK_TIMEOUT_SECONDS, autocommit=True)) as connection:
                if connection.execute("PRAGMA user_version").fetchone() == (_SCRUBBED,):
                    return
                connection.execute("VACUUM")
                connection.execute(f"PRAGMA user_version={_SCRUBBED}")
        except sqlite3.OperationalError as error:
            log.warning("VACUUM failed, so deleted data stays in %s until the next start: %s", self._database, error)
        self.truncate_log()

    def _get_free_bytes(self) -> int:
        return shutil.disk_usage(self._database.parent).free
