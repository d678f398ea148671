"""NumPy's npy format: one numeric matrix."""

import io
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import make_no_rows_error, truncate_text, wrap_parser_errors
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.notations import MAX_EXACT_INTEGER
from linsep.tables.table import Bytes, Cells, ParseContext, Table, select_columns

_MAX_HEADER_BYTES = 1 << 14


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype[Any]
    data_offset: int


def open_table(data: Bytes, context: ParseContext) -> Table:
    header = _read_header(data)
    check_numeric_dtype(header.dtype)
    if len(header.shape) != 2 or not all(0 <= length < 2**63 for length in header.shape):
        raise make_shape_error(header.shape)
    row_count, width = map(int, header.shape)
    context.limits.check_shape(row_count, width)
    if row_count == 0 or width == 0:
        raise make_no_rows_error()
    return Table(width, None, partial(load_array, read_array(data)))


def check_numeric_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise InvalidData(f"The array holds {truncate_text(str(dtype))}, not plain numbers. Save array.astype(float).")


def make_shape_error(shape: tuple[int, ...]) -> InvalidData:
    return InvalidData(f"The array has the shape {truncate_text(str(shape))}. Save a matrix with a row for each point.")


def read_array(data: Bytes) -> NDArray[Any]:
    """Return the array in `data` as a view. Unlike `np.load`, this never allocates the size that a header declares."""
    header = _read_header(data)
    if header.dtype.hasobject:
        raise InvalidData("The array holds Python objects, which are not read. Save array.astype(str) or (float).")
    expected_size = math.prod(header.shape) * header.dtype.itemsize
    actual_size = len(data) - header.data_offset
    if actual_size != expected_size:
        raise MalformedBody(
            f"The npy header declares {expected_size:,} bytes of numbers, but {actual_size:,} follow. "
            "Send one whole array: with curl, use --data-binary @FILE or -F file=@FILE."
        )
    values = np.frombuffer(data, header.dtype, offset=header.data_offset)
    return values.reshape(tuple(map(int, header.shape)), order="F" if header.is_fortran_order else "C")


def _read_header(data: Bytes) -> _Header:
    file = io.BytesIO(data[:_MAX_HEADER_BYTES])
    with wrap_parser_errors("npy"):
        is_version_1 = npy_format.read_magic(file) == (1, 0)
        read_fields = npy_format.read_array_header_1_0 if is_version_1 else npy_format.read_array_header_2_0
        return _Header(*read_fields(file), file.tell())


def load_array(array: NDArray[Any], numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
    """Implement `Table.load` for a matrix. Contiguous float64 columns are returned as a read-only view."""
    selected = select_columns(array, numeric)
    # Casting a signalling NaN sets the invalid flag, but it is an ordinary missing value.
    with np.errstate(invalid="ignore"):
        numbers = selected.astype(np.float64, copy=not (selected.flags.forc and selected.flags.aligned))
        if np.may_share_memory(numbers, array):
            numbers.flags.writeable = False
        return Cells(numbers, {column: encode_dictionary(array[:, column]) for column in verbatim})


def encode_labels(labels: NDArray[Any]) -> DictionaryColumn:
    """Dictionary-encode `labels`, converting each integral float that cannot have been rounded to an int."""
    column = encode_dictionary(labels)
    if labels.dtype.kind == "f":
        column.values = [
            int(value) if value.is_integer() and abs(value) < MAX_EXACT_INTEGER else value for value in column.values
        ]
    return column


def encode_dictionary(column: NDArray[Any]) -> DictionaryColumn:
    """Dictionary-encode the one-dimensional array `column`."""
    column = np.ascontiguousarray(column)
    if len(column):
        # Most labels have two values, which a few comparisons find faster than a sort.
        is_other = column != column[0]
        pair = np.sort(column[[0, is_other.argmax()]])
        is_larger = column == pair[1]
        if pair[0] < pair[1] and np.count_nonzero(is_larger) + np.count_nonzero(column == pair[0]) == len(column):
            return DictionaryColumn(pair.tolist(), is_larger.astype(np.intp))
    values = np.unique(column)
    return DictionaryColumn(values.tolist(), values.searchsorted(column))
