"""Applies the option `unknown` to new categories, and to missing values in columns that were complete in training."""

from collections.abc import Mapping

import numpy as np

from linsep.errors import Fix
from linsep.errors.messages import format_count, format_value, format_values
from linsep.numerics.arrays import Mask
from linsep.recipe import Recipe
from linsep.schemas.model import Note
from linsep.schemas.reading import Unknown
from linsep.tables.inference.cell_reader import CellReader

_OUTCOME_BY_POLICY = frozendict(
    average="Each such value got its column's mean share of the score", skip="They were not scored"
)


def apply_unknown_policy(
    cells: CellReader, columns: Mapping[str, int], recipe: Recipe, unknown: Mapping[str, Mask], policy: Unknown
) -> tuple[Mask | None, list[Note]]:
    """Return the mask of the rows to skip, if any, and the notes. Rejected values are added to `cells.faults`.

    `unknown` maps a column's name to the mask of the rows in which its value is unknown.
    """
    if not unknown:
        return None, []
    if policy == "error" or (policy == "average" and recipe.means is None):
        _report_unknown_values(cells, columns, recipe, unknown)
        return None, []
    is_affected = np.logical_or.reduce(list(unknown.values()))
    rows = np.flatnonzero(is_affected)
    message = (
        f"{format_count(len(rows), 'row')} had a value that the model has not seen, in {format_values(unknown)}. "
        f"{_OUTCOME_BY_POLICY[policy]}."
    )
    note = Note(code="unknown-values", message=message, rows=rows.tolist(), columns=list(unknown))
    return (is_affected if policy == "skip" else None), [note]


def _report_unknown_values(
    cells: CellReader, columns: Mapping[str, int], recipe: Recipe, unknown: Mapping[str, Mask]
) -> None:
    """Report the first unknown value of each column, in row order. Only the first fault carries the advice."""
    fixes: list[Fix]
    if recipe.means is None:
        fixes = [{"unknown": "skip"}]
        advice = " Correct such values, or use unknown=skip. This model has no means for unknown=average."
    else:
        fixes = [{"unknown": "average"}, {"unknown": "skip"}]
        advice = " Correct such values, or use unknown=average or unknown=skip."
    first_rows = {name: int(mask.argmax()) for name, mask in unknown.items()}
    for index, name in enumerate(sorted(first_rows, key=first_rows.__getitem__)):
        detail = _describe_unknown_value(cells, recipe, name, first_rows[name], columns[name])
        unknown_count = np.count_nonzero(unknown[name])
        if unknown_count > 1:
            detail += f" The column has {unknown_count:,} unknown values."
        if index == 0:
            detail += advice
        cells.report_fault(columns[name], detail, fixes)


def _describe_unknown_value(cells: CellReader, recipe: Recipe, name: str, row: int, column: int) -> str:
    location = cells.table.locate_cell(row, column)
    if name in recipe.categories:
        raw_column = cells.raw_columns[column]
        value = raw_column.values[raw_column.codes[row]]
        if not cells.markers.is_missing(value):
            known = format_values(recipe.categories[name].values)
            return f"{location} is {format_value(value)}, a category that the model has not seen. It knows {known}."
    return f"{location} is missing, and the model has seen no missing value there."
