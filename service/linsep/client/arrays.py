"""Encodes an array or a data frame as npy or Parquet, one block of rows at a time to avoid a full copy."""

import io
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from linsep.client.chunks import CHUNK_BYTES, ChunkFactory, Chunks
from linsep.errors import InvalidData, InvalidOption

type Column = NDArray[Any]

_MAX_EXACT_INTEGER = 2**53
# Parquet has a fixed overhead for each column of each row group, so row groups are large.
_ROW_GROUP_CELLS = 2**20
_MIN_ROW_GROUP_ROWS = 2**12


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__")


def to_table(data: Any) -> Any:
    """Return an Arrow table or a matrix, or a list itself if converting it would change a value."""
    if isinstance(data, Sequence):
        with suppress(TypeError, ValueError, OverflowError):
            cell_types = set(map(type, chain.from_iterable(data)))
            if all(cell_type is int or issubclass(cell_type, float) for cell_type in cell_types):
                matrix = np.array(data, np.float64)
                return matrix if _is_exact_in_float64(matrix) else data
        return data
    if is_frame(data) and getattr(data, "ndim", 2) == 2:
        return _convert_to_arrow(data)
    matrix = np.asarray(data)
    if np.ma.is_masked(data):
        matrix = np.where(data.mask, np.nan, matrix)
    check_is_matrix(matrix)
    return matrix.view(np.uint8) if matrix.dtype == bool else matrix


def check_is_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise InvalidData(f"data has the shape {matrix.shape}; expected a matrix with a row for each point.")


def _convert_to_arrow(frame: Any) -> Any:
    def make_writable(field: Any) -> Any:
        """Parquet cannot write a dictionary of string views, which is how polars exports a categorical column."""
        has_string_views = pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type)
        return field.with_type(pa.dictionary(pa.int32(), pa.large_string())) if has_string_views else field

    try:
        if hasattr(frame, "iloc"):
            return pa.Table.from_pandas(_convert_pandas_types(frame.rename(columns=str)), preserve_index=False)
        table = pa.table(frame)
        return table.cast(pa.schema(map(make_writable, table.schema)))
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InvalidData(f"The data frame cannot be read: {error}. Give each column one name and one type.") from None


def _convert_pandas_types(frame: Any) -> Any:
    """Convert, in place, sparse columns to dense ones and categories of intervals, as `pandas.cut` gives, to text."""
    for index, dtype in enumerate(frame.dtypes):
        if hasattr(dtype, "fill_value"):
            frame.isetitem(index, frame.iloc[:, index].sparse.to_dense())
        elif hasattr(getattr(dtype, "categories", None), "closed"):
            frame.isetitem(index, frame.iloc[:, index].cat.rename_categories(str))
    return frame


def to_label_column(labels: Any) -> Column:
    """Keep strings, integers and booleans. Convert integral floats to integers, and NaN to None."""
    column = np.array(labels, object) if isinstance(labels, Sequence) else np.asarray(labels)
    if column.ndim != 1:
        raise InvalidData(f"labels has the shape {column.shape}; expected a flat list with one label for each row.")
    if column.dtype.kind == "f" and _is_exact_in_float64(column) and (column == column.round()).all():
        return column.astype(np.int64)
    if column.dtype.kind in "biuU":
        return column
    values = column.tolist()
    if not {str, int, bool}.issuperset(map(type, values)):
        values = list(map(_convert_label, values))
    return np.fromiter(values, object, len(values))


def _convert_label(value: Any) -> object:
    value = value.item() if isinstance(value, np.generic) else value
    if type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
        return None
    return int(value) if isinstance(value, float) and value.is_integer() else value


def encode_npy(column: Column) -> bytes:
    file = io.BytesIO()
    np.save(file, column)
    return file.getvalue()


def encode_binary_file(
    table: Any, labels: Column | None, columns: Sequence[str] | None, options: Mapping[str, Any]
) -> tuple[ChunkFactory, dict[str, Any]] | None:
    """Return an npy or Parquet file and the options to send with it, or None if only JSON preserves the data."""
    if not (is_frame(table) or _is_numeric_matrix(table)):
        return None
    # Weights and margins are sent as extra columns, and their options then refer to those columns.
    extras = {name: np.asarray(options[name]) for name in ("weights", "margins") if np.ndim(options.get(name, 0))}
    _check_arguments(table, labels, columns, options, extras)
    column_count = table.shape[1]
    options = {**options, **{name: number for number, name in enumerate(extras, column_count + 1)}}
    if columns is not None or is_frame(table):
        names = table.column_names if columns is None else list(map(str, columns))
        # The service matches a name before a number, so the extra columns are referred to by name here.
        options |= {name: f"({name})" for name in extras}
    else:
        if labels is not None or "label" in options:
            # This is the default for the same matrix when it is small enough to be sent as JSON.
            options.setdefault("missing", "error")
        if not extras or (table.dtype.kind == "f" and all(map(_is_float64_compatible, extras.values()))):
            return partial(_generate_npy, table, list(extras.values())), options
        names = list(map(str, range(column_count)))
        options["header"] = False
    try:
        extra_columns = {f"({name})": pa.array(column) for name, column in extras.items()}
    except pa.ArrowException, OverflowError:
        return None
    return partial(_generate_parquet, table, names, extra_columns), options


def _is_numeric_matrix(table: Any) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind in "iuf" and table.itemsize <= 8


def _check_arguments(
    table: Any,
    labels: Column | None,
    columns: Sequence[str] | None,
    options: Mapping[str, Any],
    extras: dict[str, Column],
) -> None:
    row_count, column_count = table.shape
    if labels is not None and "label" in options:
        raise InvalidOption(f"Both labels and label={options['label']!r} were given. Give only one of them.")
    if columns is not None and len(columns) != column_count:
        raise InvalidData(f"columns has {len(columns):,} names; expected {column_count:,}, one for each column.")
    per_row_values = extras if labels is None else extras | {"labels": labels}
    for name, values in per_row_values.items():
        if values.shape != (row_count,):
            raise InvalidData(f"{name} has {values.size:,} values; expected {row_count:,}, one for each row.")


def _is_exact_in_float64(numbers: NDArray[Any]) -> bool:
    """Return whether all `numbers` are in the range where float64 represents every integer."""
    return not numbers.size or bool(max(-float(numbers.min()), float(numbers.max())) < _MAX_EXACT_INTEGER)


def _is_float64_compatible(column: Column) -> bool:
    return column.dtype.kind in "iuf" and _is_exact_in_float64(column)


def _generate_npy(matrix: NDArray[Any], extras: list[Column]) -> Chunks:
    row_count = len(matrix)
    column_count = matrix.shape[1] + len(extras)
    dtype = np.dtype(np.float64) if extras else matrix.dtype
    header = io.BytesIO()
    npy_format.write_array_header_1_0(
        header, {"descr": dtype.str, "fortran_order": False, "shape": (row_count, column_count)}
    )
    yield header.getvalue(), 0
    block_rows = max(1, CHUNK_BYTES // (column_count * dtype.itemsize))
    for start in range(0, row_count, block_rows):
        block = matrix[start : start + block_rows]
        if extras:
            block = np.hstack([block, *(column[start : start + block_rows, None] for column in extras)], dtype=dtype)
        yield block.tobytes(), min(1, (start + block_rows) / row_count)


def _generate_parquet(table: Any, names: list[str], extra_columns: dict[str, Any]) -> Chunks:
    def build_row_group(start: int, row_count: int) -> Any:
        block = table[start : start + row_count]
        if not is_frame(block):
            block = np.ascontiguousarray(block.T, block.dtype.newbyteorder("="))
        columns = block.columns if is_frame(block) else list(block)
        return pa.table(
            [*columns, *(column[start : start + row_count] for column in extra_columns.values())],
            [*names, *extra_columns],
        )

    buffer = io.BytesIO()
    schema = build_row_group(0, 0).schema
    block_rows = max(_MIN_ROW_GROUP_ROWS, _ROW_GROUP_CELLS // max(1, len(schema)))
    # Parquet preserves the dictionary type only for strings, so the pandas metadata declares categoricals too.
    categories = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    metadata = [{"name": name, "pandas_type": "categorical"} for name in categories]
    schema = schema.with_metadata({"pandas": json.dumps({"columns": metadata})})
    # Only strings benefit from dictionary encoding. Compression and statistics cost more time than they save.
    text_columns = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    with pq.ParquetWriter(
        buffer, schema, compression="none", use_dictionary=text_columns, write_statistics=False
    ) as writer:
        for start in range(0, len(table), block_rows):
            writer.write_table(build_row_group(start, block_rows))
            yield _drain_buffer(buffer), min(1, start / len(table))
    yield _drain_buffer(buffer), 1


def _drain_buffer(buffer: io.BytesIO) -> bytes:
    content = buffer.getvalue()
    buffer.truncate(buffer.seek(0))
    return content
