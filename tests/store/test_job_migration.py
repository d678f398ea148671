"""Migration 0004 writes the defaults of an unfinished job into its query."""

import gzip
import json
from contextlib import closing

import pytest

from linsep.store.database import Database
from linsep.store.jobs import Jobs
from tests.store.released import downgrade_database

TABLE = b"target,x,port,w\n0,1,S,1\n1,2,C,1\n0,3,S,1\n"
DEFAULTS = {"categorical": "none", "missing": "error", "spelling": "exact", "identifiers": "keep"}
JSON_BODY = b'{"H": [[0]], "M": [[1]], "missing": "drop", "categorical": null}'
CASES = {
    "last column": ("text/csv", TABLE, {}, DEFAULTS | {"label": "w"}),
    "weights last": ("text/csv", TABLE, {"weights": "w"}, DEFAULTS | {"weights": "w", "label": "port"}),
    "ignored by number": ("text/csv", TABLE, {"ignore": "4,port"}, DEFAULTS | {"ignore": "4,port", "label": "x"}),
    "label given": ("text/csv", TABLE, {"label": "x", "missing": "drop"}, DEFAULTS | {"label": "x", "missing": "drop"}),
    "column named label": ("text/csv", TABLE.replace(b"target", b"Label"), {}, DEFAULTS),
    "no header": ("text/csv", b"1,2,0\n3,4,1\n", {}, DEFAULTS | {"label": "3"}),
    "removed option": ("text/csv", TABLE, {"standardize_by_weights": "true"}, DEFAULTS | {"label": "w"}),
    "gzipped JSON": (
        None,
        gzip.compress(JSON_BODY),
        {},
        {"categorical": "none", "spelling": "exact", "identifiers": "keep"},
    ),
    "malformed": ("application/json", b"{", {}, {}),
}


@pytest.mark.parametrize(("content_type", "body", "query", "expected"), CASES.values(), ids=CASES)
def test_the_query_of_a_job_of_0_1_0(tmp_path, content_type, body, query, expected):
    url = f"sqlite:///{tmp_path}/linsep.db"
    with closing(Database(url)) as database:
        envelope = json.dumps([content_type, None, list(query.items())]).encode()
        job = Jobs(database).add_job(envelope, [body[:5], body[5:]], enqueue=lambda _connection, _job_id: None)
    downgrade_database(url)
    with closing(Database(url)) as database:
        jobs = Jobs(database)
        _, _, migrated_query = json.loads(jobs.get_envelope(job.job_id))
        assert sorted(map(tuple, migrated_query)) == sorted(expected.items())
        assert b"".join(jobs.iter_chunks(job.job_id)) == body
