"""Parses an inference request. Its tensors become a `Table`, which is encoded in the same way as for /predict."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from linsep.api.inference.documents import Datatype, InferenceRequest, InputTensor
from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import describe_validation_error, format_count, format_values
from linsep.model.input_schema import InputSchema
from linsep.points import DensePoints
from linsep.request.limits import Limits
from linsep.request.upload import Bytes, Upload
from linsep.schemas.options import PredictOptions
from linsep.tables.compression import decompress_body
from linsep.tables.formats import json_body
from linsep.tables.formats.npy import load_array
from linsep.tables.inference.prediction_input import Batch, read_batch
from linsep.tables.reading import extract_file
from linsep.tables.table import Cells, Table, load_lists

type FlatTensor = list[Any] | NDArray[Any]
"""A tensor's cells, row by row."""

DTYPES: dict[Datatype, str] = {
    "BOOL": "?", "UINT8": "u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8",
    "INT8": "i1", "INT16": "<i2", "INT32": "<i4", "INT64": "<i8",
    "FP16": "<f2", "BF16": "<u2", "FP32": "<f4", "FP64": "<f8",
}  # fmt: skip
LENGTH_PREFIX_BYTES = 4
"""Each element of a binary BYTES tensor starts with its length."""


def read_request(upload: Upload, json_length: int | None, limits: Limits) -> tuple[InferenceRequest, Bytes]:
    """Return the parsed JSON header, and the binary tensor data that follows it."""
    body = _decompress_body(upload, limits)
    json_end = len(body) if json_length is None else json_length
    if not 0 < json_end <= len(body):
        raise MalformedBody(
            f"Inference-Header-Content-Length must be the length of the JSON, from 1 to the body's {len(body):,} bytes."
        )
    _, fields = json_body.parse_fields(body[:json_end], None, limits)
    try:
        return InferenceRequest.model_validate(fields), body[json_end:]
    except ValidationError as error:
        raise InvalidData(describe_validation_error(error)) from None


def _decompress_body(upload: Upload, limits: Limits) -> Bytes:
    if (upload.content_encoding or "").strip().lower() != "deflate":
        # Clients send any Content-Type, or none.
        return decompress_body(extract_file(replace(upload, content_type=None), limits).body, limits)
    stream = zlib.decompressobj()
    try:
        body = stream.decompress(upload.view_body(), limits.max_body_bytes + 1)
    except zlib.error:
        body = b""
    limits.check_bytes(len(body))
    if not stream.eof:
        raise MalformedBody("Content-Encoding says deflate, but the body is not a whole zlib stream. Send it again.")
    return memoryview(body)


def read_rows(request: InferenceRequest, binary: Bytes, input_schema: InputSchema, limits: Limits) -> Batch:
    tensors = request.inputs
    limits.check_cells(sum(math.prod(tensor.shape) for tensor in tensors))
    limits.check_shape(1, len(tensors))
    is_by_name = len(tensors) > 1 or (
        len(input_schema.columns) > 1 and _is_only_required_column(tensors[0], input_schema)
    )
    if not is_by_name:
        _check_width(tensors[0], input_schema)
    cells = list(_decode_tensors(tensors, binary))
    table = (
        _build_table_from_columns(tensors, cells, input_schema)
        if is_by_name
        else _build_table_from_rows(tensors[0], cells[0], input_schema)
    )
    if not len(cells[0]):
        return Batch(DensePoints(np.empty((0, len(input_schema.recipe.features)))))
    requested_unknown = request.parameters.unknown if request.parameters else None
    unknown = requested_unknown or ("average" if input_schema.unknown == "average" else "error")
    options = PredictOptions(model_id="", unknown=unknown, missing_values=input_schema.origin.missing_values)
    return read_batch(table, options, input_schema, limits)


def _is_only_required_column(tensor: InputTensor, input_schema: InputSchema) -> bool:
    return [tensor.name] == input_schema.required_columns and tensor.shape[1:] in ([], [1])


def _check_width(tensor: InputTensor, input_schema: InputSchema) -> None:
    width = len(input_schema.columns)
    if tensor.shape[-1] != width and not len(tensor.shape) == width == 1:
        raise InvalidData(
            f"The input has the shape {tensor.shape}, but the model expects [rows, {width}]. "
            f"Send these columns, in this order: {format_values(input_schema.columns)}."
        )


def _build_table_from_rows(tensor: InputTensor, cells: FlatTensor, input_schema: InputSchema) -> Table:
    width = len(input_schema.columns)
    if not isinstance(cells, list):
        return Table(width, None, partial(load_array, cells.reshape(-1, width)))
    rows = [cells[start : start + width] for start in range(0, len(cells), width)]
    return Table(width, None, partial(_load_rows, rows), is_untyped=tensor.datatype == "BYTES", is_from_file=False)


def _build_table_from_columns(
    tensors: Sequence[InputTensor], cells: Sequence[FlatTensor], input_schema: InputSchema
) -> Table:
    """Treat each tensor as a named column, which is how MLServer sends a data frame."""
    if any(tensor.shape[1:] not in ([], [1]) for tensor in tensors) or len(set(map(len, cells))) > 1:
        raise InvalidData(
            "With several inputs, each is one named column. Give all the shape [rows] or [rows, 1], or send one tensor."
        )
    columns = [column if isinstance(column, list) else column.tolist() for column in cells]
    for index, tensor in enumerate(tensors):
        if tensor.datatype == "BOOL":
            cell_type = bool if tensor.name in input_schema.recipe.categories else int
            columns[index] = [cell_type(cell) if cell in (0, 1) else cell for cell in columns[index]]
    load = partial(_load_rows, list(map(list, zip(*columns, strict=True))))
    is_text = any(tensor.datatype == "BYTES" for tensor in tensors)
    return Table(len(tensors), [tensor.name for tensor in tensors], load, is_untyped=is_text)


def _load_rows(rows: list[list[Any]], numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
    return replace(load_lists(rows, numeric, verbatim), decimal_mark=".")


def _decode_tensors(tensors: Sequence[InputTensor], binary: Bytes) -> Iterator[FlatTensor]:
    """Yield the cells of each tensor. `binary` holds the binary tensors, concatenated in the order of `tensors`."""
    declared_sizes = [tensor.parameters.binary_data_size if tensor.parameters else None for tensor in tensors]
    if any((size is None) == (tensor.data is None) for size, tensor in zip(declared_sizes, tensors, strict=True)):
        raise InvalidData("An input needs either data or the parameter binary_data_size. Give one of them.")
    sizes = [size or 0 for size in declared_sizes]
    if sum(sizes) != len(binary) or min(sizes) < 0:
        raise MalformedBody(
            f"{format_count(len(binary), 'byte')} follow the JSON, which is not the inputs' binary_data_size. "
            "Check that, and Inference-Header-Content-Length."
        )
    for tensor, (start, end) in zip(tensors, pairwise(accumulate(sizes, initial=0)), strict=True):
        yield _decode_tensor(tensor, binary[start:end])


def _decode_tensor(tensor: InputTensor, binary: Bytes) -> FlatTensor:
    size = math.prod(tensor.shape)
    cells: FlatTensor
    if tensor.data is not None:
        cells = _flatten_data(tensor.data, tensor)
    else:
        cells = (
            _decode_strings(binary, size) if tensor.datatype == "BYTES" else _decode_numbers(binary, tensor.datatype)
        )
    if len(cells) != size:
        raise InvalidData(
            f"The shape {tensor.shape} has {format_count(size, 'cell')}, but the data does not. Make them agree."
        )
    return cells


def _flatten_data(data: list[Any], tensor: InputTensor) -> list[Any]:
    if data and all(type(row) is list for row in data):
        if set(map(len, data)) != {tensor.shape[-1]}:
            raise InvalidData(f"The nested data does not have the shape {tensor.shape}. Make them agree.")
        data = list(chain.from_iterable(data))
    return [int(cell) if type(cell) is bool else cell for cell in data] if tensor.datatype == "BOOL" else data


def _decode_numbers(binary: Bytes, datatype: Datatype) -> NDArray[Any]:
    dtype = np.dtype(DTYPES[datatype])
    if len(binary) % dtype.itemsize:
        raise MalformedBody(f"{format_count(len(binary), 'byte')} cannot be numbers of {datatype}. Check the datatype.")
    numbers = np.frombuffer(binary, dtype)
    # A bfloat16 is the upper half of a float32.
    return (numbers.astype(np.uint32) << 16).view(np.float32) if datatype == "BF16" else numbers


def _decode_strings(binary: Bytes, size: int) -> list[str]:
    texts: list[str] = []
    end = 0
    while end < len(binary) and len(texts) <= size:
        start = end + LENGTH_PREFIX_BYTES
        end = start + int.from_bytes(binary[end:start], "little")
        texts.append(str(binary[start:end], "utf-8", "replace"))
    if end > len(binary):
        raise MalformedBody("The BYTES tensor is cut short. Send each cell's length in 4 bytes, then its UTF-8.")
    return texts
