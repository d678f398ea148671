"""Finds the column of repeated identifiers, whose rows stay in one fold unless the option `groups` says otherwise."""

from collections.abc import Collection

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.notations import MAX_EXACT_INTEGER
from linsep.recipe.vocabulary import parse_number
from linsep.schemas.model import Note
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.column_lists import exclude_columns
from linsep.tables.inference.column_names import KeyName, classify_key_name
from linsep.tables.inference.content_types import LOW_CARDINALITY, KeyStatistics, ValueSummary, infer_key_type
from linsep.tables.inference.frequencies import RowFrequencies
from linsep.tables.inference.roles import ColumnRoles

_GROUP_NAMES = (KeyName.SUBJECT, KeyName.REFERENCE, KeyName.NUMBER, KeyName.POSSIBLE)


def find_group_column(
    cells: CellReader, roles: ColumnRoles, feature_columns: Collection[int], frequencies: RowFrequencies
) -> int | None:
    """Return a column of identifiers that is no feature, and has a value in several different rows.

    A column that the options exclude counts too: its rows are just as dependent. A subject is preferred to another
    reference, and then the column with the fewest values.
    """
    names = cells.table.names
    if not names:
        return None
    candidates = []
    used_columns = {*feature_columns, roles.label, *roles.row_value_columns.values()}
    for column in exclude_columns(range(cells.table.width), used_columns):
        key_name = classify_key_name(names[column])
        raw_column = _read_keys(cells, column) if key_name in _GROUP_NAMES else None
        if key_name is None or raw_column is None:
            continue
        summary = ValueSummary.from_column(raw_column, frequencies.weights, cells.markers)
        has_fractions = any((parse_number(value) or 0) % 1 for value in summary.values)
        is_repeated = infer_key_type(key_name, KeyStatistics.from_summary(summary), _is_never_key) == "identifiers"
        has_enough_values = summary.value_count > LOW_CARDINALITY or key_name is KeyName.SUBJECT
        if is_repeated and has_enough_values and not has_fractions and frequencies.spans_distinct_rows(raw_column):
            candidates.append((key_name is not KeyName.SUBJECT, summary.value_count, column))
    return min(candidates)[-1] if candidates else None


def describe_groups(reference: str | int) -> Note:
    message = (
        f"{format_value(reference)} holds repeated identifiers, so the rows of each are held out together. "
        "To group by another column name it in groups, and for no grouping set identifiers=keep."
    )
    return Note(code="groups-inferred", message=message, columns=[reference])


def _is_never_key(value_count: int, has_key_name: bool) -> bool:
    return False


def _read_keys(cells: CellReader, column: int) -> DictionaryColumn | None:
    """Return the values of `column` with None for a missing one. Return None if all differ, or are unreadable."""
    if column in cells.raw_columns:
        raw_column = cells.raw_columns[column]
    elif column in cells.numeric_columns and not (np.abs(cells.get_vector(column)) >= MAX_EXACT_INTEGER).any():
        raw_column = DictionaryColumn.from_vector(cells.get_vector(column))
    else:
        try:
            raw_column = cells.table.load_column(column)
        except InvalidData:
            # The column is not in use, so its faults are not the fit's.
            return None
    return cells.replace_markers(raw_column) if len(raw_column.values) < cells.row_count else None
