"""A database as release 0.1.0 leaves it, on either kind."""

from contextlib import closing

from linsep.store.database import Database


def downgrade_database(url):
    """Its models must be small enough to have one chunk each."""
    with closing(Database(url)) as database, database.transaction() as connection:
        connection.exec_driver_sql("DROP TABLE model_chunks")
        connection.exec_driver_sql("DROP TABLE view_chunks")
        connection.exec_driver_sql("DROP TABLE alias_history")
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0001'")
