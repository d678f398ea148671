"""Writes small files in each format, and parses them as a request would."""

import io
import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linsep.errors import InvalidData
from linsep.model.input_schema import InputSchema
from linsep.recipe import CategoricalEncoder, Recipe
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.schemas.options import FitOptions, PredictOptions
from linsep.tables.reading import open_upload

CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PARQUET = "application/vnd.apache.parquet"
NPY = "application/x-npy"
LIBSVM = "text/x-libsvm"
FORM = "multipart/form-data; boundary=----edge"
LIMITS = Limits()


def make_upload(body: Any, query: str = "") -> Upload:
    """Return `body` as an upload with `query`. A string is sent as CSV, and a dict as JSON."""
    if isinstance(body, str):
        body = Upload(body.encode(), CSV)
    elif isinstance(body, dict):
        body = Upload(json.dumps(body).encode())
    return replace(body, query=[tuple(pair.split("=", 1)) for pair in query.split("&") if pair])


def read_dataset(body, query="", schema=None, limits=LIMITS, **fix):
    """Read training rows, or labelled rows for `schema`. `fix` has further options, as in an error's `fixes`."""
    texts = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in fix.items()}
    query = "&".join([query, *(f"{name}={text}" for name, text in texts.items())])
    reading = open_upload(make_upload(body, query), FitOptions, limits)
    return reading.read_dataset() if schema is None else reading.read_labelled_rows(schema, "error")


def assert_rejected(body, query, message):
    with pytest.raises(InvalidData, match=message) as raised:
        read_dataset(body, query)
    return raised.value


def read_batch(body, schema, query=""):
    return open_upload(make_upload(body, f"model_id=m&{query}"), PredictOptions, LIMITS).read_batch(schema)


def read_points(body, schema, query=""):
    return read_batch(body, schema, query).points.to_array()


def get_matrix(data):
    return data.points.to_array().tolist()


def get_labels(data):
    return [data.classes[code] for code in data.codes]


def get_notes(data):
    return {note.code: note for note in data.notes}


def build_schema(features, categories=None, selected=None, classes=()):
    encoders = {name: CategoricalEncoder(name, values, "loose") for name, values in (categories or {}).items()}
    return InputSchema(Recipe(features, encoders), classes, None if selected is None else np.isin(features, selected))


def get_schema(data):
    return InputSchema(data.recipe, data.classes, origin=data.origin)


def make_xlsx_upload(*rows: Sequence[Any], **other_sheets: Sequence[Sequence[Any]]) -> Upload:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, sheet_rows in (other_sheets | {"Data": rows}).items():
        sheet = workbook.create_sheet(name)
        for row in sheet_rows:
            sheet.append(row)
    workbook.save(buffer := io.BytesIO())
    return Upload(buffer.getvalue(), XLSX)


def make_parquet_upload(table: dict[str, Any] | pa.Table, **options: Any) -> Upload:
    pq.write_table(pa.table(table), buffer := io.BytesIO(), **options)
    return Upload(buffer.getvalue(), PARQUET)


def make_npy_upload(array: Any) -> Upload:
    np.save(buffer := io.BytesIO(), array)
    return Upload(buffer.getvalue(), NPY)


def make_libsvm_upload(text: str) -> Upload:
    return Upload(text.encode(), LIBSVM)


def make_form_upload(
    content: bytes, filename: str, media_type: str = "application/octet-stream", **fields: str
) -> Upload:
    start = "------edge\r\nContent-Disposition: form-data; name="
    head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    head += f'{start}"file"; filename="{filename}"\r\nContent-Type: {media_type}\r\n\r\n'
    return Upload(memoryview(head.encode() + content + b"\r\n------edge--\r\n"), FORM)
