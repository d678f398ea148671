"""Converts JSON rows, which are lists or objects, to a `Table`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_value, make_no_rows_error
from linsep.model.input_schema import InputSchema
from linsep.tables.cell_syntax import normalize_name
from linsep.tables.formats import list_columns
from linsep.tables.formats.json_body.matrices import NumberRows
from linsep.tables.formats.json_body.sparse_rows import build_sparse_table, is_sparse
from linsep.tables.table import Cells, ParseContext, RowLocator, Table, load_lists

type Rows = list[Any] | NumberRows

_NULLABLE_NUMBER_TYPES = {int, float, type(None)}


def build_file_table(rows: Rows, names: list[Any] | None, context: ParseContext) -> Table:
    """Convert rows that a tool such as pandas saved: the label is a column, and a column name may be a number."""
    if not rows:
        raise make_no_rows_error()
    if names:
        names = [str(name) if type(name) in (int, float) else name for name in names]
    table = build_table(rows, names, context)
    if isinstance(rows, list) and is_sparse(rows[0]) and table.needs_labels(context):
        raise InvalidData('The rows have no labels. Give each a "label" beside its indices and values.')
    return replace(table, is_from_file=True)


def build_table(
    rows: Rows, names: list[Any] | None, context: ParseContext, locate_row: RowLocator = "Row {}".format
) -> Table:
    has_keys = isinstance(rows, list) and isinstance(rows[0], dict) and not is_sparse(rows[0])
    if names and (has_keys or not all(isinstance(name, str) and name for name in names)):
        raise InvalidData('"columns" must be a list of names, for points that are lists. Objects have their own.')
    if isinstance(rows, NumberRows):
        if names and len(names) != rows.width:
            raise _make_width_error(locate_row(0), rows.width, "columns", len(names))
        context.limits.check_shape(len(rows), rows.width)
        return Table(rows.width, names, rows.load_columns, locate_row, is_from_file=False)
    if is_sparse(rows[0]):
        return build_sparse_table(rows, names, context, locate_row)
    return _build_dense_table(rows, names, context, locate_row)


def _make_width_error(location: str, actual_width: int, width_source: str, expected_width: int) -> InvalidData:
    return InvalidData(
        f"{location} has {format_count(actual_width, 'value')}, but {width_source} has {expected_width}. "
        "Give every point the same features."
    )


def _build_dense_table(
    rows: list[Any], names: list[str] | None, context: ParseContext, locate_row: RowLocator
) -> Table:
    row_type = dict if isinstance(rows[0], dict) else list
    if set(map(type, rows)) != {row_type}:
        index = next(index for index, row in enumerate(rows) if not isinstance(row, row_type))
        raise InvalidData(
            f"{locate_row(index)} is {format_value(rows[index])}. "
            "The points must be all lists, as in [[1, 2], [3, 4]], or all objects."
        )
    if row_type is dict:
        names, rows = _convert_objects(rows, context)
    width = len(rows[0] if names is None else names)
    if set(map(len, rows)) != {width}:
        index = next(index for index, row in enumerate(rows) if len(row) != width)
        raise _make_width_error(locate_row(index), len(rows[index]), "columns" if names else "row 0", width)
    if not width:
        raise InvalidData(f"{locate_row(0)} is empty. A point needs at least one feature.")
    context.limits.check_shape(len(rows), width)
    load = partial(load_lists, rows)
    table = Table(width, names, load, locate_row, is_from_file=False, has_optional_keys=row_type is dict)
    lengths = _find_list_lengths(rows, names, context) if names else {}
    return _expand_list_columns(table, rows, lengths, context) if lengths else table


def _convert_objects(objects: list[dict[str, Any]], context: ParseContext) -> tuple[list[str], list[list[Any]]]:
    """Return the union of the keys, and each object's values in that order, with None for an absent key."""
    names = list(dict.fromkeys(chain.from_iterable(objects)))
    context.limits.check_shape(len(objects), len(names))
    aliases = _find_key_aliases(names, context.schema) if context.schema else {}
    if aliases:
        objects = [_rename_keys(row, aliases) for row in objects]
        names = list(dict.fromkeys(chain.from_iterable(objects)))
    return names, [list(map(row.get, names)) for row in objects]


def _find_key_aliases(keys: Sequence[str], schema: InputSchema) -> dict[str, str]:
    """Where the objects spell one column's name in several ways, map each spelling to the model's."""
    spellings = defaultdict(list)
    for key in keys:
        spellings[normalize_name(key)].append(key)
    if len(spellings) == len(keys):
        return {}
    aliases: dict[str, str] = {}
    for column in schema.required_columns:
        group = spellings.get(normalize_name(column), [])
        if len(group) > 1:
            aliases |= {key: column for key in group if key not in schema.recipe.feature_indices}
    return aliases


def _rename_keys(row: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    """A key that is spelled as in the model takes precedence over its aliases."""
    renamed = {aliases[key]: value for key, value in row.items() if key in aliases}
    return renamed | {key: value for key, value in row.items() if key not in aliases}


def _find_list_lengths(rows: list[list[Any]], names: list[str], context: ParseContext) -> dict[str, int]:
    """For each column whose first value is a list of numbers, return its length in training, or else that list's."""
    lengths = {}
    for column, value in enumerate(rows[0]):
        if value is None:
            value = next((row[column] for row in rows if row[column] is not None), None)
        if value is None or (type(value) is list and _NULLABLE_NUMBER_TYPES.issuperset(map(type, value))):
            length = list_columns.get_training_length(names[column], context) or len(value or ())
            if length:
                lengths[names[column]] = length
    return lengths


def _expand_list_columns(
    table: Table, rows: list[list[Any]], lengths: Mapping[str, int], context: ParseContext
) -> Table:
    """Expand each column in `lengths`. A list of another length is an error only if its column is loaded."""
    original_names = table.names or ()
    context.limits.check_shape(len(rows), sum(lengths.get(name, 1) for name in original_names))
    names, members_by_name = list_columns.expand_names(original_names, lengths)
    first_invalid_rows: dict[str, int] = {}
    expanded_rows = []
    for index, row in enumerate(rows):
        expanded_row = []
        for name, cell in zip(original_names, row, strict=True):
            if name not in lengths:
                expanded_row.append(cell)
            elif type(cell) is list and len(cell) == lengths[name]:
                expanded_row += cell
            else:
                expanded_row += [None] * lengths[name]
                if cell is not None:
                    first_invalid_rows.setdefault(name, index)
        expanded_rows.append(expanded_row)

    def load_columns(numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        for name, invalid_row in first_invalid_rows.items():
            if any(column in members_by_name[name] for column in (*numeric, *verbatim)):
                raise list_columns.make_length_error(name, lengths[name], invalid_row, context)
        return load_lists(expanded_rows, numeric, verbatim)

    return replace(table, width=len(names), names=names, load=load_columns, list_columns=members_by_name)
