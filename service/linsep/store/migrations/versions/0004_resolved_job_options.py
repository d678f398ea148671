"""Write the defaults of each unfinished job into its query, and drop `jobs.defaults`.

Only the request parser can tell which options a body gives and which columns it has, so this migration calls it.
"""

import json
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from alembic import op

from linsep.errors import LinsepError
from linsep.runtime.spool import Spool
from linsep.schemas.options import ColumnsOptions
from linsep.store.sqlite import ErasableBinary
lazy from linsep.request.limits import Limits
lazy from linsep.request.upload import Upload
lazy from linsep.tables.reading import open_upload, read_raw_options

revision = "0004"
down_revision = "0003"

_REMOVED_OPTIONS = ("label_guess", "standardize_by_weights")
_JOBS = sa.table("jobs", *map(sa.column, ("id", "state", "defaults")), sa.column("envelope", ErasableBinary))
_CHUNKS = sa.table("job_chunks", sa.column("job_id"), sa.column("number"), sa.column("data", ErasableBinary))


def upgrade() -> None:
    connection = op.get_bind()
    for job in connection.execute(sa.select(_JOBS).where(_JOBS.c.state.in_(["pending", "running"]))).all():
        content_type, content_encoding, query = json.loads(job.envelope)
        defaults = json.loads(job.defaults) | {name: text for name, text in query if name in _REMOVED_OPTIONS}
        if not defaults:
            continue
        query = [(name, text) for name, text in query if name not in _REMOVED_OPTIONS]
        # A request that cannot be parsed gets the same error when its job runs.
        with closing(_read_body(connection, job.id)) as body, suppress(LinsepError):
            upload = Upload(memoryview(body.get_view()), content_type, content_encoding, query)
            query = query + _list_omitted_options(upload, defaults)
            if defaults.get("label_guess") == "last":
                query = query + _list_label_option(replace(upload, query=query))
        envelope = json.dumps([content_type, content_encoding, query]).encode()
        connection.execute(_JOBS.update().where(_JOBS.c.id == job.id).values(envelope=envelope))
    op.drop_column("jobs", "defaults")


def _read_body(connection: sa.Connection, job_id: str) -> Spool:
    is_of_job = _CHUNKS.c.job_id == job_id
    numbers = sorted(connection.scalars(sa.select(_CHUNKS.c.number).where(is_of_job)))
    queries = (sa.select(_CHUNKS.c.data).where(is_of_job, _CHUNKS.c.number == number) for number in numbers)
    return Spool().extend(connection.execute(query).scalar_one() for query in queries)


def _list_omitted_options(upload: Upload, defaults: dict[str, Any]) -> list[tuple[str, str]]:
    """Return the items of `defaults` that the query, the form and the JSON body all omit or set to null."""
    given = {name for name, value in read_raw_options(upload, Limits()).items() if value is not None}
    excluded = {*given, *_REMOVED_OPTIONS}
    return [(name, value) for name, value in defaults.items() if name not in excluded]


def _list_label_option(upload: Upload) -> list[tuple[str, str]]:
    """Return the `label` option that equals `label_guess=last`, or nothing if the label column is not guessed."""
    reading = open_upload(upload, ColumnsOptions, Limits())
    options = reading.options
    outline = reading.read_outline()
    column_names = [str(column) for column in outline.columns]
    if options.label is not None or outline.labels_apart or "label" in map(str.lower, column_names):
        return []
    references = [*(options.ignore or ()), options.weights, options.margins, options.groups]
    reserved = {str(reference).lower() for reference in references if isinstance(reference, str | int)}
    candidates = [
        name for number, name in enumerate(column_names, 1) if reserved.isdisjoint({name.lower(), str(number)})
    ]
    return [("label", name) for name in candidates[-1:]]
