"""Detects a row of totals or means below the data of a spreadsheet."""

import re

import numpy as np

from linsep.errors import InvalidData
from linsep.numerics.arrays import Mask
from linsep.schemas.cell_text import clean_text
from linsep.tables.inference.cell_reader import CellReader

_TOTAL_CAPTION = re.compile(r"(?:grand |sub-? ?)?totals?:?|sum:?", re.IGNORECASE)
_SUM_CAPTION = re.compile(rf"{_TOTAL_CAPTION.pattern}|all|overall|total .*|.* total", re.IGNORECASE)
_MEAN_CAPTION = re.compile(r"(?:all|overall|average|avg|mean)[:.]?", re.IGNORECASE)
_CHECKED_ROW_COUNT = 3
_MIN_SUMMED_ROWS = 4
_MIN_SUMMED_COLUMNS = 2
"""Without a recognized caption, matching sums count as a coincidence below either of these minimums."""
_RELATIVE_TOLERANCE = 1e-3
"""A spreadsheet exports the displayed digits, but computes its totals from the unrounded values."""


def reject_total_rows(cells: CellReader, label_column: int | None) -> None:
    """Raise if one of the last rows has a caption that no other row has, and aggregates the rows above it."""
    if not cells.table.is_untyped or label_column is None or not isinstance(cells.numbers, np.ndarray):
        return
    for row in range(max(2, cells.row_count - _CHECKED_ROW_COUNT), cells.row_count):
        for column, raw_column in cells.raw_columns.items():
            code = raw_column.codes[row]
            caption = clean_text(str(raw_column.values[code]))
            is_label = column == label_column
            if not (is_label or _SUM_CAPTION.fullmatch(caption) or _MEAN_CAPTION.fullmatch(caption)):
                continue
            is_unique = np.count_nonzero(raw_column.codes == code) == 1
            if is_unique and _is_total_row(cells, row, caption, is_label=is_label):
                location = cells.table.locate_row(row)
                raise InvalidData(f"{location} looks like the total or the average of the rows above it. Remove it.")


def _is_total_row(cells: CellReader, row: int, caption: str, *, is_label: bool) -> bool:
    if is_label and _TOTAL_CAPTION.fullmatch(caption):
        return True
    is_sum, is_mean = _compare_with_aggregates(cells, row)
    if _SUM_CAPTION.fullmatch(caption) and is_sum.any():
        return True
    if _MEAN_CAPTION.fullmatch(caption) and len(is_mean) and is_mean.all():
        return True
    return row >= _MIN_SUMMED_ROWS and len(is_sum) >= _MIN_SUMMED_COLUMNS and bool(is_sum.all())


def _compare_with_aggregates(cells: CellReader, row: int) -> tuple[Mask, Mask]:
    """For each finite nonzero number in `row`, return whether it is the sum, and the mean, of the numbers above it."""
    values = cells.numbers[row]
    with np.errstate(all="ignore"):
        is_compared = np.isfinite(values) & (values != 0) & ~np.isin(cells.numeric_columns, list(cells.raw_columns))
        values = values[is_compared]
        sums = np.nansum(cells.numbers[:row], axis=0)[is_compared]
        is_sum = np.isclose(values, sums, rtol=_RELATIVE_TOLERANCE, atol=0)
        is_mean = np.isclose(values, sums / row, rtol=_RELATIVE_TOLERANCE, atol=0)
    return is_sum, is_mean
