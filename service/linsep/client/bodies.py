"""Encodes a caller's data and options as a request body: JSON if it is small, and otherwise a multipart form."""

import os
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol
from urllib.parse import quote

from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python
lazy import numpy as np

from linsep.client.chunks import CHUNK_BYTES, ChunkFactory, Chunks
from linsep.errors import InvalidData, InvalidOption
from linsep.schemas.text import format_option
lazy from linsep.client import arrays, sparse


class Array(Protocol):
    def __array__(self) -> Any: ...


class Frame(Protocol):
    """A data frame of pandas, polars or pyarrow."""

    def __arrow_c_stream__(self) -> object: ...


class SparseMatrix(Protocol):
    def tocsr(self) -> Any: ...


type Data = (
    str | os.PathLike[str] | bytes | IO[bytes] | Mapping[str, Any] | Sequence[Any] | Array | Frame | SparseMatrix
)
type Labels = Collection[Any] | Array

# Up to this size JSON is as fast as a binary format, and the service predicts from it without a worker process.
_MAX_JSON_CELLS = 2000


@dataclass(frozen=True)
class Body:
    content: bytes | ChunkFactory
    content_type: str = "application/json"


def encode_json(document: object) -> Body:
    return Body(_dump_json(document))


def encode_data(data: Data, labels: Labels | None, columns: Sequence[str] | None, options: Mapping[str, Any]) -> Body:
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(data, str | os.PathLike | bytes | Mapping) or _is_file(data):
        if labels is not None or columns is not None:
            raise InvalidOption(
                f"labels and columns do not apply to data of type {type(data).__name__}, which has its own. "
                "To name its label column, use label=."
            )
        if isinstance(data, Mapping):
            return _encode_mapping(data, options)
        return _encode_file(data, options)
    if isinstance(labels, str):
        raise InvalidOption(
            f"labels is a string; expected a label for each row. To name a column, use label={labels!r}."
        )
    return _encode_rows(data, labels, columns, options)


def _encode_mapping(data: Mapping[str, Any], options: Mapping[str, Any]) -> Body:
    """`data` is a JSON body. If it is only the arrays H and M, they are stacked so that they can be sent in binary."""
    points = _stack_classes(data["H"], data["M"]) if data.keys() == {"H", "M"} else None
    if points is None:
        return encode_json({**data, **options})
    labels = np.repeat(["H", "M"], [np.shape(data["H"])[0], np.shape(data["M"])[0]])
    return _encode_rows(points, labels, None, options)


def _encode_rows(data: Any, labels: Any, columns: Sequence[str] | None, options: Mapping[str, Any]) -> Body:
    if _is_small_list(data, labels):
        return _encode_json_rows(data, labels, columns, options)
    if _is_sparse(data):
        return _encode_sparse(sparse.to_canonical_csr(data), _convert_labels(labels), columns, options)
    return _encode_dense(arrays.to_table(data), _convert_labels(labels), columns, options)


def _is_small_list(data: Any, labels: Any) -> bool:
    """Return whether the rows can be sent as JSON without importing numpy."""
    has_json_labels = labels is None or (isinstance(labels, list) and {str, int, bool}.issuperset(map(type, labels)))
    return isinstance(data, Sequence) and _count_cells(data) <= _MAX_JSON_CELLS and has_json_labels


def _convert_labels(labels: Any) -> Any:
    return None if labels is None else arrays.to_label_column(labels)


def _encode_sparse(matrix: Any, labels: Any, columns: Sequence[str] | None, options: Mapping[str, Any]) -> Body:
    if matrix.nnz + matrix.shape[0] > _MAX_JSON_CELLS:
        archive = sparse.encode_npz(matrix, labels, columns)
        if archive is not None:
            return _encode_file(archive, options)
    return _encode_json_rows(sparse.to_json_rows(matrix), labels, columns, options)


def _encode_dense(table: Any, labels: Any, columns: Sequence[str] | None, options: Mapping[str, Any]) -> Body:
    binary_file = None
    if arrays.is_frame(table) or _count_cells(table) > _MAX_JSON_CELLS:
        binary_file = arrays.encode_binary_file(table, labels, columns, options)
    if binary_file is None:
        return _encode_json_rows(table, labels, columns, options)
    if labels is None:
        return _encode_form("", *binary_file)
    labels_part = _dump_json(labels) if labels.dtype == object else arrays.encode_npy(labels)
    return _encode_form("", *binary_file, labels_part)


def _encode_json_rows(points: Any, labels: Any, columns: Sequence[str] | None, options: Mapping[str, Any]) -> Body:
    fields = {"points": points, "labels": labels, "columns": columns}
    return encode_json({name: value for name, value in fields.items() if value is not None} | dict(options))


def _is_file(data: object) -> bool:
    return hasattr(type(data), "read")


def _is_sparse(data: object) -> bool:
    """Use duck typing, since importing SciPy takes most of a second."""
    return hasattr(type(data), "tocsr")


def _stack_classes(first: Any, second: Any) -> Any:
    """Return one matrix with the rows of both, or None if they must be sent as JSON."""
    if _is_sparse(first) or _is_sparse(second):
        return sparse.stack_classes(first, second)
    if not (_is_nonempty_matrix(first) and _is_nonempty_matrix(second)):
        return None
    if first.dtype != second.dtype or first.shape[1] != second.shape[1]:
        return None
    return np.concatenate([first, second])


def _is_nonempty_matrix(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and hasattr(type(value), "dtype") and len(value) > 0


def _count_cells(rows: Any) -> int:
    if hasattr(rows, "size"):
        return int(rows.size)
    if rows and isinstance(rows[0], Collection):
        return len(rows) * len(rows[0])
    return len(rows)


def _dump_json(document: object) -> bytes:
    try:
        return to_json(document, fallback=_convert_to_builtin)
    except PydanticSerializationError as error:
        raise InvalidData(f"The data cannot be encoded as JSON ({error}). Use numbers, strings and booleans.") from None


def _convert_to_builtin(value: Any) -> object:
    """Convert a numpy array or scalar, or an Arrow table, to types that JSON can encode."""
    for method in ("tolist", "to_pylist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it contains a value of type {type(value).__name__}")


def _encode_file(source: Any, options: Mapping[str, Any]) -> Body:
    """`source` is a path, an open file or bytes. The service takes the format and the model's name from a filename."""
    filename = ""
    content = source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        filename = path.name
        if path.is_file():
            return _encode_form(filename, partial(_read_file_chunks, path), options)
        # A pipe can be read only once, and a retry needs the content again.
        content = path.read_bytes()
    elif _is_file(source):
        filename = Path(str(getattr(source, "name", ""))).name
        content = source.read()
    if isinstance(content, str):
        content = content.encode()
    return _encode_form(filename, partial(_split_into_chunks, content), options)


def _read_file_chunks(path: Path) -> Chunks:
    with path.open("rb") as file:
        size = max(1, os.fstat(file.fileno()).st_size)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk, min(1, file.tell() / size)


def _split_into_chunks(content: bytes) -> Chunks:
    for start in range(0, len(content), CHUNK_BYTES):
        yield content[start : start + CHUNK_BYTES], min(1, (start + CHUNK_BYTES) / len(content))


def _encode_form(
    filename: str, generate_file: ChunkFactory, options: Mapping[str, Any], labels_part: bytes | None = None
) -> Body:
    """Options are form fields, because a list of columns or weights may be too long for a URL."""
    boundary = uuid.uuid4().hex
    part_prefix = f"--{boundary}\r\nContent-Disposition: form-data; name="
    preamble = "".join(
        f'{part_prefix}"{quote(name)}"\r\n\r\n{_format_option(value)}\r\n' for name, value in sorted(options.items())
    )
    preamble += f'{part_prefix}"file"; filename="{_escape_filename(filename)}"\r\n\r\n'

    def generate_form() -> Chunks:
        yield preamble.encode(errors="replace"), 0
        yield from generate_file()
        if labels_part is not None:
            yield f'\r\n{part_prefix}"labels"\r\n\r\n'.encode() + labels_part, 1
        yield f"\r\n--{boundary}--\r\n".encode(), 1

    return Body(generate_form, f"multipart/form-data; boundary={boundary}")


def _format_option(value: object) -> str:
    return format_option(to_jsonable_python(value, fallback=_convert_to_builtin))


def _escape_filename(filename: str) -> str:
    return re.sub(r'["\\]', r"\\\g<0>", " ".join(filename.splitlines()))
