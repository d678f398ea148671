"""Connections to PostgreSQL, with a timeout on every operation."""

import re
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict

_MIGRATION_LOCK = int.from_bytes(b"linsep")
_READ_TIMEOUT_SECONDS = 5.0
_MIGRATION_TIMEOUT_SECONDS = 3600.0
# An unreachable server then gives an error within seconds. The URL can override them.
_DEFAULT_PARAMETERS = {
    "connect_timeout": "3",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}
_MULTI_HOST_URL = re.compile(r"[^/]*//([^/]*@)?[^/@?]*,[^/@?]*([/?]|$)")


def create_engine(text: str, **pool_options: Any) -> sa.Engine:
    url = _parse_multi_host_url(text) if _MULTI_HOST_URL.match(text) else sa.make_url(text)
    # Without the encoding, text from a SQL_ASCII database would arrive as bytes.
    url = url.set(
        drivername="postgresql+psycopg", query={**_DEFAULT_PARAMETERS, **url.query, "client_encoding": "utf8"}
    )
    engine = sa.create_engine(url, pool_pre_ping=True, **pool_options)
    sa.event.listen(engine, "do_connect", _open_connection)
    return engine


@contextmanager
def lock_migrations(connection: sa.Connection) -> Iterator[None]:
    """Hold an advisory lock that serializes migrations, with a timeout long enough for another process's."""
    driver = connection.connection.driver_connection
    assert isinstance(driver, TimeoutConnection)
    driver.timeout_seconds = _MIGRATION_TIMEOUT_SECONDS
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    yield
    driver.timeout_seconds = _READ_TIMEOUT_SECONDS


def vacuum_jobs(engine: sa.Engine) -> None:
    """Remove the dead rows of the job tables, and truncate their files where the last pages are empty."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM (SKIP_LOCKED) job_chunks, jobs")


def _parse_multi_host_url(text: str) -> sa.URL:
    """Convert libpq's `host:port,host:port` to query parameters, the only form that SQLAlchemy accepts."""
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(re.sub(r"^[^:]*", "postgresql", text)).items()}
    except psycopg.ProgrammingError:
        raise ValueError("libpq cannot read the URL") from None
    user, password, name = (parts.pop(part, None) for part in ("user", "password", "dbname"))
    return sa.URL.create("postgresql", user, password, database=name, query=parts)


def _open_connection(
    _dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]
) -> TimeoutConnection:
    connection = TimeoutConnection.connect(*arguments, **options)
    # Releases the locks of a client that freezes or disconnects inside a transaction.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.commit()
    # Ends a query that waits for a lock after its client has timed out. It needs PostgreSQL 14, and not on Windows.
    with suppress(psycopg.errors.UndefinedObject, psycopg.errors.InvalidParameterValue), connection.transaction():
        connection.execute("SET client_connection_check_interval = '1s'")
    return connection


class TimeoutConnection(psycopg.Connection[Any]):
    """A connection with a read timeout. TCP keepalives miss a frozen server, because its kernel answers them."""

    timeout_seconds = _READ_TIMEOUT_SECONDS

    def wait[T](self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._enforce_timeout(gen), *arguments, **options)

    def _enforce_timeout[T](self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Forward to `steps` until the timeout. psycopg sends the socket's ready events, or 0 after an idle poll."""
        last_event_time = time.monotonic()
        ready = None
        while time.monotonic() - last_event_time < self.timeout_seconds:
            try:
                ready = yield steps.send(ready)
            except StopIteration as end:
                result: T = end.value
                return result
            if ready:
                last_event_time = time.monotonic()
        self.pgconn.finish()
        raise psycopg.OperationalError(f"The server has been silent for {self.timeout_seconds:g} seconds.")
