"""Detects a first row of numbers, such as years or wavelengths, that may be a header."""

from collections.abc import Sequence
from itertools import pairwise

from linsep.tables import cell_syntax

_MIN_ROWS_BELOW = 3
_MIN_PROGRESSION_LENGTH = 3
_OUTLIER_RANGE_FACTOR = 3
"""A value is an outlier if it lies outside the range of its column by this multiple of the range's width."""


def is_possible_numeric_header(first_row: Sequence[str], columns_below: Sequence[Sequence[str]]) -> bool:
    """Whether `first_row` is unlike the cells below it. `columns_below` has those cells for each of its columns."""
    first_numbers = _parse_numbers(first_row)
    columns = list(map(_parse_numbers, columns_below))
    if len(first_numbers) != len(columns) or len(first_numbers) < 2 or min(map(len, columns)) < _MIN_ROWS_BELOW:
        return False
    outliers = list(map(_is_outlier, first_numbers, columns, strict=True))
    new_classes = list(map(_is_new_class, first_numbers, columns, strict=True))
    steps = {right - left for left, right in pairwise(first_numbers)}
    if not (min(steps) > 0 or max(steps) < 0):
        # One name may equal a value of its column by chance, as 0 does above the labels.
        return sum(outliers) >= max(2, len(outliers) - 1) and len(set(first_numbers)) == len(first_numbers)
    if 2 * sum(outliers) > len(outliers):
        return True
    is_progression = len(steps) == 1 and len(first_numbers) >= _MIN_PROGRESSION_LENGTH
    return any(
        is_new and (is_outlier or is_progression) for is_new, is_outlier in zip(new_classes, outliers, strict=True)
    )


def _parse_numbers(cells: Sequence[str]) -> list[float]:
    """Return the cells that are numbers, with either decimal mark."""
    numbers = (
        cell_syntax.parse_number(cell, mark) for cell in cells for mark in cell_syntax.find_decimal_marks(cell)[:1]
    )
    return [number for number in numbers if number is not None]


def _is_outlier(value: float, column: Sequence[float]) -> bool:
    distance = _OUTLIER_RANGE_FACTOR * (max(column) - min(column))
    return value < min(column) - distance or value > max(column) + distance


def _is_new_class(value: float, column: Sequence[float]) -> bool:
    """Whether `column` repeats a few values, as a label does, and `value` is none of them."""
    classes = set(column)
    return value not in classes and 2 * len(classes) <= len(column) + 1 and len(classes) > 1
