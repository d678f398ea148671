"""Converts Arrow columns to `Cells`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linsep.numerics.arrays import Matrix
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.tables.table import Cells

FLOAT64 = pa.float64()


def build_matrix(batches: Iterable[pa.RecordBatch], row_count: int, width: int, indices: list[int]) -> Matrix:
    """Return a (row_count, width) matrix with the float64 `batches` in the columns `indices`, and 0 in the others.

    A null becomes NaN.
    """
    numbers = np.zeros((row_count, width), order="F")
    columns = slice(None) if len(indices) == width else indices
    row = 0
    for batch in batches:
        if batch.num_rows and indices:
            tensor = batch.to_tensor(null_to_nan=True, row_major=False)
            numbers[row : row + batch.num_rows, columns] = tensor.to_numpy()
        row += batch.num_rows
    if indices:
        check_row_count(row, row_count)
    return numbers


def check_row_count(actual: int, expected: int) -> None:
    if actual != expected:
        raise ValueError(f"it has {actual:,} rows, but declares {expected:,}")


def to_dictionary_column(column: pa.ChunkedArray) -> DictionaryColumn:
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(_cast_to_basic_type(column))
    elif column.num_chunks > 1:
        # The chunks' dictionaries together may be too large for their index type, and have no common order.
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
    array = column.combine_chunks()
    values = _to_python_values(_cast_to_basic_type(array.dictionary))
    indices = array.indices
    if indices.null_count:
        indices = indices.cast(pa.int64()).fill_null(len(values))
        values.append(None)
    codes = np.from_dlpack(indices).astype(np.intp)
    # A stored dictionary may have values that occur in no row.
    is_used = np.bincount(codes, minlength=len(values)) > 0
    if is_used.all():
        return DictionaryColumn(values, codes)
    used_values = [values[code] for code in np.flatnonzero(is_used).tolist()]
    return DictionaryColumn(used_values, (is_used.cumsum() - 1)[codes])


def _to_python_values(array: pa.Array) -> list[Any]:
    try:
        return list(array.to_pylist())
    except OverflowError:
        if not pa.types.is_timestamp(array.type):
            raise
        # An instant in the first or the last hours that Python represents may have no date in its own zone.
        return list(array.cast(pa.timestamp(array.type.unit, "UTC")).to_pylist())


def _cast_to_basic_type(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Cast `column` to a type that Arrow can dictionary-encode, and can convert to Python without pandas."""
    data_type = column.type
    if data_type == pa.uuid():
        return pa.chunked_array([[value and str(value) for value in column.to_pylist()]], pa.string())
    if data_type == pa.bool8():
        return column.cast(pa.int8()).cast(pa.bool_())
    if isinstance(data_type, pa.BaseExtensionType):
        return _cast_to_basic_type(column.cast(data_type.storage_type))
    if pa.types.is_decimal(data_type):
        return column.cast(pa.decimal256(data_type.precision, data_type.scale))
    if pa.types.is_float16(data_type):
        return column.cast(FLOAT64)
    if getattr(data_type, "unit", None) != "ns":
        return column
    if pa.types.is_timestamp(data_type):
        return column.cast(pa.timestamp("us", data_type.tz), safe=False)
    return column.cast(pa.time64("us") if pa.types.is_time(data_type) else pa.duration("us"), safe=False)


def to_cells(table: pa.Table, numeric: Sequence[int], verbatim: Sequence[int], decimal_mark: str | None) -> Cells:
    """Convert `table`, which has the `numeric` columns (float64 where parsing succeeded) and then the `verbatim`."""
    numeric_types = table.schema.types[: len(numeric)]
    float_indices = [index for index, data_type in enumerate(numeric_types) if data_type == FLOAT64]
    numbers = build_matrix(table.select(float_indices).to_batches(), table.num_rows, len(numeric), float_indices)
    columns = [*numeric, *verbatim]
    raw_indices = sorted(set(range(len(columns))).difference(float_indices))
    raw_columns = {columns[index]: to_dictionary_column(table.column(index)) for index in raw_indices}
    return Cells(numbers, raw_columns, decimal_mark)


def try_parse_float64(texts: pa.ChunkedArray, decimal_mark: str | None, markers: list[str]) -> pa.ChunkedArray:
    """Parse `texts` as float64, with null for `markers`. Return `texts` if any other cell is not a plain number."""
    trimmed = pc.utf8_trim_whitespace(texts)
    if decimal_mark != "." and pc.any(pc.match_substring(trimmed, ".")).as_py():
        return texts
    if decimal_mark == ",":
        trimmed = pc.replace_substring(trimmed, ",", ".")
    try:
        return pc.if_else(pc.is_in(trimmed, pa.array(markers)), None, trimmed).cast(FLOAT64)
    except pa.ArrowInvalid:
        return texts
