"""Sparse JSON rows, which list only the nonzero values: {"indices": [0, 7], "values": [0.5, 2]}."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_value
from linsep.recipe.dictionary_column import DictionaryColumn, to_numeric_array
from linsep.tables.formats.sparse import SparseRows
from linsep.tables.table import ParseContext, RowLocator, Table

_REQUIRED_KEYS = {"indices", "values"}
_ALLOWED_KEYS = _REQUIRED_KEYS | {"size", "label"}
_EXAMPLE_ROW = '{"indices": [0, 7], "values": [0.5, 2]}'
_MAX_INDEX = 2**62


def is_sparse(row: object) -> bool:
    return (
        type(row) is dict
        and _REQUIRED_KEYS <= row.keys() <= _ALLOWED_KEYS
        and type(row["indices"]) is list
        and type(row["values"]) is list
    )


def build_sparse_table(
    rows: list[Any], names: list[str] | None, context: ParseContext, locate_row: RowLocator
) -> Table:
    _check_rows(rows, locate_row)
    columns = list(chain.from_iterable(row["indices"] for row in rows))
    if not {int}.issuperset(map(type, columns)) or max(map(abs, columns), default=0) > _MAX_INDEX:
        raise _make_item_error(rows, "indices", _is_index, "an index is a whole number from 0", locate_row)
    values = to_numeric_array(list(chain.from_iterable(row["values"] for row in rows)))
    if values is None:
        raise _make_item_error(rows, "values", _is_number, "a value is a finite number", locate_row)
    row_starts = np.cumsum([0, *(len(row["indices"]) for row in rows)])
    matrix = SparseRows(row_starts, np.array(columns, np.intp), values, partial(_load_raw_column, rows), locate_row)
    labels = None
    if any("label" in row for row in rows):
        labels = DictionaryColumn.from_values([row.get("label") for row in rows])
    table = matrix.to_table(context, _read_declared_width(rows, names, locate_row))
    return replace(table, names=names, labels=labels, is_from_file=False)


def _check_rows(rows: list[Any], locate_row: RowLocator) -> None:
    for index, row in enumerate(rows):
        if not is_sparse(row):
            raise InvalidData(
                f"{locate_row(index)} is {format_value(row)}. Like the first, each point must be as {_EXAMPLE_ROW}."
            )
        if len(row["indices"]) != len(row["values"]):
            raise InvalidData(
                f"{locate_row(index)} has {format_count(len(row['values']), 'value')}, but indices lists "
                f"{len(row['indices']):,}. Give one for each."
            )


def _is_index(value: object) -> bool:
    return type(value) is int and abs(value) <= _MAX_INDEX


def _is_number(value: object) -> bool:
    return to_numeric_array([value]) is not None


def _make_item_error(
    rows: list[Any], key: str, is_valid: Callable[[Any], bool], requirement: str, locate_row: RowLocator
) -> InvalidData:
    """Describe the first item of any row's list `key` that fails `is_valid`."""
    index, item = next((index, item) for index, row in enumerate(rows) for item in row[key] if not is_valid(item))
    return InvalidData(f"{locate_row(index)} has {format_value(item)} in {key}, but {requirement}. Correct it.")


def _read_declared_width(rows: list[Any], names: list[str] | None, locate_row: RowLocator) -> int | None:
    """Return the width on which `names` and every row's `size` agree, or None if none is declared."""
    width = len(names) if names else None
    for index, row in enumerate(rows):
        size = row.get("size")
        if size is None:
            continue
        if not _is_index(size) or size < 1 or width not in (None, size):
            expected = "a whole number from 1" if width is None else f"{width:,} in all of them"
            raise InvalidData(f"{locate_row(index)} has the size {format_value(size)}, which must be {expected}.")
        width = size
    return width


def _load_raw_column(rows: list[Any], column: int) -> DictionaryColumn:
    return DictionaryColumn.from_values(
        [row["values"][row["indices"].index(column)] if column in row["indices"] else 0 for row in rows]
    )
