"""Selects the labelled rows to use, and reads their weights, margins and groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from linsep.errors import Fault, Fix, InvalidData, InvalidOption
from linsep.errors.messages import format_count, format_values
from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.recipe import Origin
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.notations import NumberNotation
from linsep.recipe.vocabulary import format_category, normalize_category
from linsep.schemas.model import Note
from linsep.schemas.reading import LabelledOptions
from linsep.tables.inference.amounts import match_number_notation
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.roles import ColumnRoles

_MAX_LISTED_ROWS = 20


@dataclass(frozen=True)
class RowSelection:
    rows: Indices | None
    """The indices of the selected rows, or None if all are selected."""
    weights: Vector | None
    """One weight for each selected row."""
    margins: Vector | None
    """One margin for each selected row."""
    notes: list[Note]

    def exclude_rows(self, is_excluded: Mask) -> RowSelection:
        """Return this selection without the rows in `is_excluded`, which has one entry for each input row."""
        rows = np.arange(len(is_excluded)) if self.rows is None else self.rows
        remaining = np.flatnonzero(~is_excluded[rows])
        return RowSelection(
            rows[remaining], _take_rows(self.weights, remaining), _take_rows(self.margins, remaining), self.notes
        )


def select_rows(
    cells: CellReader,
    roles: ColumnRoles,
    labels: LabelColumn,
    feature_columns: Collection[int],
    options: LabelledOptions,
    weights: Vector | None,
) -> RowSelection:
    """Drop the rows with weight 0 or no label, and apply the policy `roles.missing` to rows with missing values.

    `weights` has one entry for each input row. Violations of the policy are added to `cells.faults`.
    """
    margins = read_row_values(cells, roles, "margins", options.margins)
    dropped_by_reason: dict[str, Mask] = {}
    is_used = np.ones(cells.row_count, bool)
    if weights is not None:
        is_used = weights != 0
        dropped_by_reason["for a weight of 0"] = ~is_used

    required_columns = [*(() if roles.missing == "keep" else feature_columns), *roles.row_value_columns.values()]
    missing_by_column: dict[int | None, Mask] = dict(cells.find_missing_rows(required_columns).items())
    is_unlabelled = labels.find_missing_rows()
    if is_unlabelled is not None:
        dropped_by_reason["for having no label"] = is_unlabelled
        if roles.missing == "error":
            missing_by_column[labels.column] = is_unlabelled
        else:
            is_used &= ~is_unlabelled
    missing_by_column = restrict_masks(missing_by_column, is_used)
    if missing_by_column:
        dropped_by_reason["for a missing value"] = np.logical_or.reduce(list(missing_by_column.values()))
        if roles.missing != "drop":
            cells.faults.add_fault(_make_missing_value_fault(cells, roles, missing_by_column))

    dropped_by_reason = {reason: mask for reason, mask in dropped_by_reason.items() if mask.any()}
    if not dropped_by_reason:
        return RowSelection(None, weights, margins, [])
    is_dropped = np.logical_or.reduce(list(dropped_by_reason.values()))
    rows = np.flatnonzero(~is_dropped)
    note = _describe_dropped_rows(labels, dropped_by_reason, is_dropped, rows)
    if not len(rows):
        cells.faults.raise_if_any()
        raise InvalidData(f"{note.message} That leaves none. Ignore the sparsest columns, or check label and weights.")
    return RowSelection(rows, _take_rows(weights, rows), _take_rows(margins, rows), [note])


def restrict_masks[Key](masks: Mapping[Key, Mask], is_included: Mask) -> dict[Key, Mask]:
    """Intersect each of `masks` with `is_included`, and omit those that become empty."""
    intersections = ((key, mask & is_included) for key, mask in masks.items())
    return {key: mask for key, mask in intersections if mask.any()}


def read_groups(
    cells: CellReader, group_column: int | None, option_value: object, selection: RowSelection
) -> Indices | None:
    """Return a group index for each selected row. A row whose group is missing forms its own group."""
    if isinstance(option_value, list):
        _check_length("groups", option_value, cells.row_count)
        column = DictionaryColumn.from_values(option_value)
    elif group_column is not None:
        column = cells.replace_markers(cells.table.load_column(group_column))
    else:
        return None
    _, group_by_code = np.unique([format_category(value) for value in column.values], return_inverse=True)
    is_missing = column.match_rows(lambda value: value is None)
    singleton_groups = len(column.values) + np.arange(cells.row_count)
    groups = np.where(is_missing, singleton_groups, group_by_code[column.codes])
    return groups if selection.rows is None else groups[selection.rows]


def read_row_values(cells: CellReader, roles: ColumnRoles, option: str, option_value: object) -> Vector | None:
    """Return the weights or margins (`option`) of all input rows. `option_value` is a list or a column reference."""
    if option_value is None:
        return None
    if isinstance(option_value, list):
        _check_length(option, option_value, cells.row_count)
        return np.array(option_value, np.float64)
    column = roles.row_value_columns[option]
    failures = None
    if column in cells.raw_columns:
        failures = cells.parse_column(column, lambda: match_number_notation(cells, column, NumberNotation(), Origin()))
    if failures:
        cells.report_fault(column, f"{failures.detail} The {option} must be numbers.")
        cells.get_vector(column)[:] = 1
    cells.check_representable([column])
    values = cells.get_vector(column).copy()
    if option == "weights":
        is_invalid = values < 0
        requirement = "cannot be below 0"
    else:
        is_invalid = values <= 0
        requirement = "must be above 0"
    if is_invalid.any():
        row = int(is_invalid.argmax())
        location = cells.table.locate_cell(row, column)
        cells.report_fault(column, f"{location} is {values[row]:g}, but {option} {requirement}. Correct it.")
    return values


def _take_rows(values: Vector | None, rows: Indices) -> Vector | None:
    return None if values is None else values[rows]


def _check_length(option: str, values: Collection[object], row_count: int) -> None:
    if len(values) != row_count:
        raise InvalidOption(
            f"{option} has {format_count(len(values), 'value')} for {format_count(row_count, 'row')}. Give one each."
        )


def _make_missing_value_fault(
    cells: CellReader, roles: ColumnRoles, missing_by_column: Mapping[int | None, Mask]
) -> Fault:
    """Describe the first missing value. The key None denotes labels that are stored separately from the columns."""
    first_rows = {column: int(mask.argmax()) for column, mask in missing_by_column.items()}
    first_column = min(first_rows, key=first_rows.__getitem__)
    row = first_rows[first_column]
    if first_column is None:
        detail = f"The label of {cells.table.locate_row(row).lower()} is missing."
    else:
        detail = f"{cells.table.locate_cell(row, first_column)} is missing."
    references = [cells.resolver.get_reference(column) for column in missing_by_column if column is not None]
    if len(missing_by_column) > 1:
        detail += f" The columns with missing values are {format_values(references)}."
    fixes: list[Fix]
    if missing_by_column.keys().isdisjoint(roles.row_value_columns.values()):
        detail += " Fill it in, keep such rows with missing=keep, or leave such rows out with missing=drop."
        fixes = [{"missing": "keep"}, {"missing": "drop"}]
    else:
        detail += " Fill it in, or leave such rows out with missing=drop."
        fixes = [{"missing": "drop"}]
    return Fault(detail, fixes, list(map(str, references)))


def _describe_dropped_rows(
    labels: LabelColumn, dropped_by_reason: Mapping[str, Mask], is_dropped: Mask, selected_rows: Indices
) -> Note:
    rows = np.flatnonzero(is_dropped)
    message = f"Dropped {format_count(len(rows), 'row')} of {len(is_dropped):,}"
    if len(dropped_by_reason) == 1:
        message += f" {next(iter(dropped_by_reason))}."
    else:
        counts = (f"{np.count_nonzero(mask):,} {reason}" for reason, mask in dropped_by_reason.items())
        message += f": {', '.join(counts)}."
    if markers := labels.list_markers():
        message += f" A label of {format_values(markers)} counts as none: if it is a class, set missing_values."
    remaining = {normalize_category(value) for value, _ in labels.count_values(selected_rows)}
    lost_classes = [value for value, _ in labels.count_values() if normalize_category(value) not in remaining]
    if len(selected_rows) and lost_classes:
        message += f" No row is left of the class {format_values(lost_classes)}."
    if len(rows) > _MAX_LISTED_ROWS:
        message += f" The first {_MAX_LISTED_ROWS} are listed."
    return Note(code="rows-dropped", message=message, rows=rows[:_MAX_LISTED_ROWS].tolist())
