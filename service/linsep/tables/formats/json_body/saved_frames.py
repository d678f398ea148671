"""The orientations in which pandas saves a data frame as one JSON object. Each is converted to the fields of `split`.

Those are `columns`, `data` and `index`. The orientation `table` adds its `schema`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from linsep.errors import InvalidData
from linsep.errors.messages import format_values
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.request.limits import Limits
from linsep.schemas.reading import LabelledOptions
from linsep.tables.cell_syntax import LABEL_NAMES, normalize_name
from linsep.tables.formats.json_body.text import MATRIX_FIELDS
from linsep.tables.table import Cells, ParseContext, Table

FRAME_FIELDS = frozenset({"data", "columns", "index", "schema"})
# The values of the option `label` that denote the index of `split`, which has no name.
_INDEX_NAMES = ("index", "label")
# An index with this many rows for each distinct value, or with two values, may hold the classes.
_MIN_ROWS_PER_CLASS = 4

type _Objects = dict[str, dict[str, Any]]


def extract_frame(body: dict[str, Any], limits: Limits) -> dict[str, Any]:
    """Remove from `body` and return the fields that only a saved data frame has. The options remain."""
    if _is_nested_frame(body):
        fields = _convert_nested_objects(body, limits)
        body.clear()
        return fields
    if "data" not in body:
        return {}
    # The option `index` is a boolean.
    types = {"index": list, "schema": dict}
    return {name: body.pop(name) for name, field_type in types.items() if isinstance(body.get(name), field_type)}


def _is_nested_frame(body: dict[str, Any]) -> bool:
    if not body or not all(isinstance(cells, dict) and cells for cells in body.values()):
        return False
    # Otherwise, fields of the API with objects as values are a mistake, which has its own message.
    return not body.keys() <= {*MATRIX_FIELDS, "labels", "hyperplane"} or all(map(_are_decimal, body.values()))


def _convert_nested_objects(objects: _Objects, limits: Limits) -> dict[str, Any]:
    inner_keys = list(dict.fromkeys(key for cells in objects.values() for key in cells))
    limits.check_cells(len(inner_keys) * len(objects))
    by_outer_key = [list(map(cells.get, inner_keys)) for cells in objects.values()]
    by_inner_key = list(map(list, zip(*by_outer_key, strict=True)))
    if _has_rows_outside(list(objects), inner_keys, by_outer_key, by_inner_key):
        return {"columns": inner_keys, "data": by_outer_key}
    return {"columns": list(objects), "data": by_inner_key}


def _has_rows_outside(
    outer_keys: list[str], inner_keys: list[str], by_outer_key: list[list[Any]], by_inner_key: list[list[Any]]
) -> bool:
    """Tell `orient="index"` from pandas' default, `columns`, which is assumed if nothing does."""
    if _are_decimal(inner_keys) and not _are_decimal(outer_keys):
        return False
    is_outer_uniform = _have_one_type_each(by_outer_key)
    if is_outer_uniform != _have_one_type_each(by_inner_key):
        return not is_outer_uniform
    if _has_label_name(inner_keys) != _has_label_name(outer_keys):
        return _has_label_name(inner_keys)
    return _are_decimal(outer_keys) and not _are_decimal(inner_keys)


def _are_decimal(keys: Iterable[str]) -> bool:
    return all(key.removeprefix("-").isdecimal() for key in keys)


def _have_one_type_each(sequences: list[list[Any]]) -> bool:
    return all(len(set(map(type, values)) - {type(None)}) <= 1 for values in sequences)


def _has_label_name(names: Iterable[str]) -> bool:
    return not LABEL_NAMES.isdisjoint(map(normalize_name, names))


def apply_schema(table: Table, schema: dict[str, Any]) -> Table:
    """Mark the index and the categorical columns that a Table Schema declares, as the metadata of Parquet does."""
    keys = schema.get("primaryKey")
    fields = schema.get("fields")
    index_names = keys if isinstance(keys, list) else [keys]
    categorical_names = [
        field.get("name")
        for field in (fields if isinstance(fields, list) else ())
        if isinstance(field, dict) and isinstance(field.get("constraints"), dict) and "enum" in field["constraints"]
    ]
    categorical = {str(name) for name in categorical_names}
    index = {str(name) for name in index_names if name is not None and not _has_label_name([str(name)])}
    names = table.names or ()
    return replace(
        table,
        index_columns=[column for column, name in enumerate(names) if name in index],
        categorical=[column for column, name in enumerate(names) if name in categorical],
    )


def apply_index(table: Table, index: list[Any], context: ParseContext) -> Table:
    """Append `index` as a column if the option `label` names it. Raise InvalidData if it may hold the labels."""
    options = context.options
    names = table.names or ()
    row_count = len(index)
    if not isinstance(options, LabelledOptions):
        return table
    if names and options.label in _INDEX_NAMES and options.label not in map(normalize_name, names):
        load = partial(_load_with_index, table, DictionaryColumn.from_values(index))
        return replace(table, width=table.width + 1, names=[*names, str(options.label)], load=load)
    if options.label is None and context.schema is None and not _has_label_name(names):
        values = list(dict.fromkeys(map(str, index)))
        if 2 <= len(values) <= max(2, row_count // _MIN_ROWS_PER_CLASS) < row_count:
            last_column = names[-1] if names else table.width
            raise InvalidData(
                f"The index repeats the values {format_values(values)}, so it may hold the labels, but the orient "
                "split does not save its name. Give label=index, or name the label's column with label.",
                [{"label": "index"}, {"label": last_column}],
            )
    return table


def _load_with_index(table: Table, index: DictionaryColumn, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
    """`Table.load`, in which the column `table.width` is `index`. A label is only loaded verbatim."""
    cells = table.load(numeric, [column for column in verbatim if column < table.width])
    if table.width in verbatim:
        cells.raw_columns[table.width] = index
    return cells
