"""Rejects the error values of spreadsheet formulas, which would otherwise become categories or classes."""

from collections.abc import Iterable, Mapping

from linsep.errors import Fault, InvalidData
from linsep.errors.messages import format_value
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.missing_values import NUMERIC_MISSING_MARKERS
from linsep.schemas.cell_text import MISSING_MARKERS
from linsep.tables.cell_syntax import is_number
from linsep.tables.table import ParseContext, Table

FORMULA_ERRORS = frozenset(
    {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!", "#GETTING_DATA", "#ERROR!"}
)
"""Excludes `#N/A`, which is a conventional missing-value marker."""


def reject_formula_errors(table: Table, raw_columns: Mapping[int, DictionaryColumn], context: ParseContext) -> None:
    markers = sorted(MISSING_MARKERS - {""} if context.missing_values is None else context.missing_values)
    errors = FORMULA_ERRORS.difference(markers)
    errors_by_column = {column: errors.intersection(raw_column.values) for column, raw_column in raw_columns.items()}
    columns = [column for column, column_errors in errors_by_column.items() if column_errors]
    if not columns:
        return
    first_column = min(columns)
    row, error = raw_columns[first_column].find_first(errors.__contains__)
    detail = (
        f"{table.locate_cell(row, first_column)} is {format_value(error)}, the error of a formula. "
        "Correct the formula, or list the error in missing_values to read it as a missing value."
    )
    if context.missing_values is None:
        markers += _find_numeric_markers(raw_columns.values())
    fix = {"missing_values": [*markers, *sorted(set().union(*errors_by_column.values()))]}
    names = [table.names[column] for column in columns] if table.names else []
    raise InvalidData.from_faults([Fault(detail, [fix], names)])


def _find_numeric_markers(raw_columns: Iterable[DictionaryColumn]) -> list[str]:
    """Return the words such as `N/A` that are missing among numbers. Unless listed, one could become a class."""
    markers: set[str] = set()
    for raw_column in raw_columns:
        texts = {value for value in raw_column.values if isinstance(value, str)}
        if all(map(is_number, texts - NUMERIC_MISSING_MARKERS - FORMULA_ERRORS)):
            markers |= texts & NUMERIC_MISSING_MARKERS
    return sorted(markers - MISSING_MARKERS)
