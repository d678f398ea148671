"""Heartbeats of the processes that run jobs."""

import time

import sqlalchemy as sa

from linsep.store.database import Database
from linsep.store.schema import heartbeats


class Heartbeats:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record_heartbeat(self, runner_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(self._database.build_upsert(heartbeats, runner_id=runner_id, beat_at=time.time()))

    def get_latest(self) -> dict[str, float]:
        with self._database.transaction() as connection:
            return {row.runner_id: row.beat_at for row in connection.execute(sa.select(heartbeats))}

    def remove_runner(self, runner_id: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(heartbeats.delete().where(heartbeats.c.runner_id == runner_id))
