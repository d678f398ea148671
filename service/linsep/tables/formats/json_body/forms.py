"""The layouts of a JSON body: `H` and `M`, `points`, and the orientations in which pandas saves a table."""

from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_value
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.request.limits import Limits
from linsep.tables.formats.json_body.matrices import NumberRows
from linsep.tables.formats.json_body.rows import build_file_table, build_table
from linsep.tables.formats.json_body.saved_frames import FRAME_FIELDS, apply_index, apply_schema, extract_frame
from linsep.tables.formats.json_body.text import MATRIX_FIELDS, parse_body
from linsep.tables.table import Bytes, ParseContext, Table

_DATA_FIELDS = (*MATRIX_FIELDS, "labels", "columns")
_LAYOUT_ADVICE = 'Send {"H": [[...], ...], "M": [[...], ...]}, or {"points": [[...], ...], "labels": [...]}.'


def parse_fields(data: Bytes, charset: str | None, limits: Limits) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the data fields and the option fields. A saved table is converted to pandas' `split` orientation."""
    body = parse_body(data, charset, limits)
    if isinstance(body, list) and body and isinstance(body[0], dict):
        return {"data": body}, {}
    if not isinstance(body, dict):
        raise InvalidData(
            f'The body is {format_value(body)}, not a JSON object. Put the rows in a field: {{"points": [...]}}.'
        )
    frame_fields = extract_frame(body, limits)
    return frame_fields | {name: body.pop(name) for name in _DATA_FIELDS if name in body}, body


def make_no_points_error(*, labelled: bool) -> InvalidData:
    advice = _LAYOUT_ADVICE if labelled else 'Send {"model_id": ..., "points": [[...], ...]}.'
    return InvalidData(f"The body has no points. {advice}")


def open_table(fields: dict[str, Any], context: ParseContext) -> Table:
    """Open the data `fields` that `parse` returned."""
    if "data" in fields:
        return _open_frame(fields, context)
    if "H" in fields or "M" in fields:
        return _open_two_classes(fields, context)
    if "points" not in fields:
        raise make_no_points_error(labelled=context.is_labelled)
    rows = _require_list(fields, "points")
    table = build_table(rows, _get_column_names(fields), context)
    if context.is_labelled and "labels" in fields:
        labels = _require_list(fields, "labels")
        if len(labels) != len(rows):
            raise InvalidData(
                f"There are {format_count(len(rows), 'point')} but {format_count(len(labels), 'label')}. "
                "Give one label for each."
            )
        table.labels = DictionaryColumn.from_values(labels)
    if table.needs_labels(context):
        raise InvalidData('The points have no labels. Add "labels": [...], or name their column with the option label.')
    return table


def _open_frame(fields: dict[str, Any], context: ParseContext) -> Table:
    if not fields.keys() <= FRAME_FIELDS:
        raise InvalidData(f"The body mixes data, which holds a whole table, with other fields. {_LAYOUT_ADVICE}")
    rows = _require_list(fields, "data")
    table = build_file_table(rows, _get_column_names(fields), context)
    if "schema" in fields:
        table = apply_schema(table, fields["schema"])
    return apply_index(table, fields["index"], context) if len(fields.get("index", ())) == len(rows) else table


def _open_two_classes(fields: dict[str, Any], context: ParseContext) -> Table:
    """Open the points `H` and `M` of two classes as one table, with the rows of `H` first."""
    if "points" in fields or "labels" in fields:
        raise InvalidData(f"The body mixes H and M with points or labels. {_LAYOUT_ADVICE}")
    if context.schema is None and not fields.keys() >= {"H", "M"}:
        raise InvalidData(f"The body has only one class: {'M' if 'H' in fields else 'H'} is missing. {_LAYOUT_ADVICE}")
    h_rows = _get_class_rows(fields, "H", context)
    m_rows = _get_class_rows(fields, "M", context)
    if not h_rows and not m_rows:
        raise InvalidData(f"H and M are both empty. {_LAYOUT_ADVICE}")

    def locate_row(row: int) -> str:
        return f"Row {row} (H[{row}])" if row < len(h_rows) else f"Row {row} (M[{row - len(h_rows)}])"

    rows = h_rows + m_rows if h_rows and m_rows else h_rows or m_rows
    table = build_table(rows, _get_column_names(fields), context, locate_row)
    table.labels = DictionaryColumn(["H", "M"], np.repeat(np.arange(2), [len(h_rows), len(m_rows)]))
    return table


def _get_class_rows(fields: dict[str, Any], name: str, context: ParseContext) -> Any:
    # An existing model may be evaluated on only one of its classes.
    if context.schema is not None and fields.get(name, []) == []:
        return []
    return _require_list(fields, name)


def _require_list(fields: dict[str, Any], name: str) -> Any:
    value = fields[name]
    if not isinstance(value, list | NumberRows) or not value:
        raise InvalidData(f'"{name}" is {format_value(value)}. It must be a list of at least one item.')
    return value


def _get_column_names(fields: dict[str, Any]) -> list[Any] | None:
    return None if fields.get("columns") is None else _require_list(fields, "columns")
