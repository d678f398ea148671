"""The result of each Idempotency-Key. The table is named `receipts`."""

import hashlib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import sqlalchemy as sa

from linsep.errors import KeyReused
from linsep.store.database import Database
from linsep.store.schema import receipts

_QUOTED_KEY = re.compile(r'"((?:[^"\\]|\\["\\])+)"')
"""The header's standard form is a string in quotes (RFC 8941), and many clients send it without them."""


class DuplicateRequest(Exception):
    """Another request with the same key committed first."""


@dataclass(frozen=True)
class IdempotencyRecord:
    keys: Sequence[str]
    """Lookups try each of these in order. A new result is stored under the first."""
    fingerprint: str
    """A hash of the request."""

    @classmethod
    def from_key(cls, key: str, callers: Sequence[str], fingerprint: str) -> Self:
        """`callers` are this caller's names. A key that an anonymous caller stored matches every caller."""
        if quoted := _QUOTED_KEY.fullmatch(key):
            key = re.sub(r"\\(.)", r"\1", quoted[1])
        texts = [*(f"{caller}\n{key}" for caller in callers), key]
        return cls([hashlib.sha256(text.encode()).hexdigest() for text in texts], fingerprint)

    def find_result_id(self, database: Database) -> str | None:
        """Return the id of the model or job that an earlier copy of this request created."""
        with database.transaction() as connection:
            rows = connection.execute(sa.select(receipts).where(receipts.c.key.in_(self.keys))).all()
        row = min(rows, key=lambda row: self.keys.index(row.key), default=None)
        if row is not None and row.fingerprint != self.fingerprint:
            raise KeyReused(
                "This Idempotency-Key was first sent with another body, other options or another Prefer header. "
                "Send a new key with each new request."
            )
        return None if row is None else str(row.result_id)

    def insert_result(self, connection: sa.Connection, result_id: str) -> None:
        """Call this in the transaction that stores the result, so that both or neither are kept."""
        row = {"key": self.keys[0], "fingerprint": self.fingerprint, "result_id": result_id, "created_at": time.time()}
        try:
            connection.execute(receipts.insert(), row)
        except sa.exc.IntegrityError:
            raise DuplicateRequest from None


def delete_expired_records(database: Database, before: float) -> None:
    with database.transaction() as connection:
        connection.execute(receipts.delete().where(receipts.c.created_at < before))
