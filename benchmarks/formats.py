"""Encodes a table in each file format, uploads it, and parses it for the peers."""

import io
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import httpx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.data import IDENTIFIER_COLUMNS
from tests.calls import encode_npy
from tests.inputs import Input

MEDIA_TYPES = {
    "JSON": "application/json",
    "CSV": "text/csv",
    "Parquet": "application/vnd.apache.parquet",
    "npy": "application/x-npy",
}
_SPARSE_MEDIA_TYPES = {"LIBSVM": "text/x-libsvm"}
CHUNK_BYTES = 1 << 20


class RequestFailed(Exception):
    """An error response, which must not be timed as a success."""


def encode_table(table: pd.DataFrame, file_format: str) -> bytes:
    """Encode `table`, whose last column may be `label`. `file_format` is a key of MEDIA_TYPES."""
    if file_format == "JSON":
        document = {"points": table.drop(columns="label", errors="ignore").to_numpy().tolist()}
        if "label" in table:
            document["labels"] = table["label"].tolist()
        return json.dumps(document).encode()
    if file_format == "CSV":
        buffer = io.BytesIO()
        pyarrow.csv.write_csv(pa.Table.from_pandas(table), buffer)
        return buffer.getvalue()
    if file_format == "Parquet":
        return table.to_parquet()
    return encode_npy(np.ascontiguousarray(table.to_numpy()))


def iter_chunks(body: bytes) -> Iterator[bytes]:
    """Split `body` for upload: httpx takes quadratic time to send one large `bytes` object."""
    return (body[start : start + CHUNK_BYTES] for start in range(0, len(body), CHUNK_BYTES))


def post_body(
    http: httpx.Client, route: str, body: bytes, file_format: str, extra_headers: Mapping[str, str] | None = None
) -> httpx.Response:
    media_type = (MEDIA_TYPES | _SPARSE_MEDIA_TYPES)[file_format]
    headers = {"Content-Type": media_type, "Content-Length": str(len(body)), **(extra_headers or {})}
    content = body if len(body) <= CHUNK_BYTES else iter_chunks(body)
    return require_success(http.post(route, content=content, headers=headers))


def require_success(response: httpx.Response) -> httpx.Response:
    if not response.is_success:
        raise RequestFailed(f"{response.request.url.path} returned status {response.status_code}: {response.text}")
    return response


def _read_csv(engine: str, body: bytes) -> Input:
    table = pd.read_csv(io.BytesIO(body), engine=engine, na_values=[" "]).dropna()
    labels = table.pop(table.columns[-1])
    for name in table.columns.intersection(IDENTIFIER_COLUMNS):
        del table[name]
    has_text = len(table.select_dtypes(exclude="number").columns) > 0
    return Input("", pd.get_dummies(table) if has_text else table, labels)


def _read_npy(body: bytes) -> Input:
    matrix = np.load(io.BytesIO(body))
    return Input("", matrix[:, :-1], matrix[:, -1])


def _read_json(body: bytes) -> Input:
    document = json.loads(body)
    return Input("", np.array(document["points"]), np.array(document["labels"]))


PEER_READERS: dict[str, dict[str, Callable[[bytes], Input]]] = {
    "CSV": {f"pandas, {engine} engine": partial(_read_csv, engine) for engine in ("pyarrow", "c")},
    "npy": {"np.load": _read_npy},
    "JSON": {"json.loads": _read_json},
}
"""The ways in which a peer can parse each format."""
