import sqlite3
from contextlib import closing

import duckdb
import psycopg
import pytest


class Database:
    def __init__(self, connection, placeholder, dialect):
        self.connection = connection
        self.placeholder = placeholder
        self.dialect = dialect

    def compute_scores(self, expression, rows, types):
        """`types` has each column's SQL type. Nothing here uses the code under test."""
        run = self.connection.execute
        names = ('"' + name.replace('"', '""') + '"' for name in types)
        run("DROP TABLE IF EXISTS t")
        run(f"CREATE TABLE t (n INTEGER, {', '.join(map(' '.join, zip(names, types.values(), strict=True)))})")
        insert = f"INSERT INTO t VALUES ({', '.join([self.placeholder] * (len(types) + 1))})"
        self.connection.cursor().executemany(insert, [[n, *map(row.get, types)] for n, row in enumerate(rows)])
        return [score for (score,) in run(f"SELECT {expression} FROM t ORDER BY n").fetchall()]


@pytest.fixture(
    scope="module", params=["sqlite", "sqlite-shared", "postgres", "postgres-shared", "duckdb", "duckdb-shared"]
)
def database(request):
    """A real database, to be given its own dialect or the SQL that all share. Its time zone is not UTC."""
    name, _, is_shared = request.param.partition("-")
    if name == "postgres":
        connection = psycopg.connect(request.getfixturevalue("postgres").new_database(), autocommit=True)
    elif name == "duckdb":
        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        if name != "sqlite":
            connection.execute("SET TimeZone = 'America/Los_Angeles'")
        yield Database(connection, "%s" if name == "postgres" else "?", None if is_shared else name)
