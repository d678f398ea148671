"""Chooses the format of a column of dates, and recognizes dates that are written as numbers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from linsep.errors import Fix
from linsep.numerics.arrays import Mask, Vector
from linsep.recipe.date_syntax import UNITS_PER_DAY, format_year_last, list_date_formats, parse_date
from linsep.recipe.notations import MAX_EXACT_INTEGER, DateNotation
from linsep.recipe.number_syntax import PLAIN_INTEGER
from linsep.schemas.recipe import DateFormat
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.column_names import is_date_name, is_time_name
from linsep.tables.inference.content_types import LOW_CARDINALITY

_ORDER_FIXES: Sequence[Fix] = ({"date_order": "dmy"}, {"date_order": "mdy"})
_MIN_COMPACT_DATE = 1900_01_01
_MAX_COMPACT_DATE = 2100_12_31
# A spreadsheet's dates from 1970 to 2099.
_MIN_SERIAL = 25_569
_MAX_SERIAL = 73_050
_MILLISECONDS_PER_DAY = UNITS_PER_DAY["milliseconds"]
# From 1973 to 2128. The same dates in another unit are outside these bounds.
_MIN_SECONDS = 1e8
_MAX_SECONDS = 5e9


def find_possible_dates(numbers: Vector) -> Mask:
    """Return whether each of `numbers` could be a date in a numeric format."""
    is_serial = (numbers >= _MIN_SERIAL) & (numbers <= _MAX_SERIAL)
    is_possible: Mask = is_serial | ((np.abs(numbers) >= _MIN_COMPACT_DATE) & (numbers == np.round(numbers)))
    return is_possible


def detect_numeric_format(name: str, numbers: Vector) -> DateFormat | None:
    """Return the format of a numeric column that evidently holds dates, by its values or also by its `name`."""
    has_date_name = is_date_name(name)
    if not has_date_name and not np.nanmax(np.abs(numbers), initial=0) >= _MIN_COMPACT_DATE:
        return None
    distinct = np.unique(numbers[~np.isnan(numbers)])
    date_format = _match_numeric_format(distinct)
    if date_format is None or has_date_name or is_time_name(name):
        return date_format
    if date_format == "milliseconds":
        return date_format if not (distinct % _MILLISECONDS_PER_DAY).any() and len(distinct) > 1 else None
    return date_format if date_format == "yyyymmdd" and len(distinct) > LOW_CARDINALITY else None


def choose_date_format(cells: CellReader, column: int, notation: DateNotation | None = None) -> DateFormat | None:
    """Return the format of the raw `column`, or None if its values need none. `notation` is a model's.

    Raise `InvalidData` if the order of the day and the month is undetermined, or contradicts the model's.
    """
    trained = None if notation is None else notation.format
    values = [value for value in cells.raw_columns[column].values if not cells.markers.is_missing_number(value)]
    formats_by_value = {value: formats for value in values if (formats := list_date_formats(value))}
    if not formats_by_value:
        is_trained_numeric = trained in ("yyyymmdd", *UNITS_PER_DAY)
        # A model that has only the trend may be sent its days, or any other unit, by mistake.
        if notation is not None and not (notation.has_calendar or is_trained_numeric):
            return None
        matched = _match_numeric_format(np.array([float(value) for value in values if _is_number(value)]))
        return trained if matched is None and is_trained_numeric else matched

    format_counts = Counter(date_format for formats in formats_by_value.values() for date_format in formats)
    top_count = max(format_counts.values())
    candidates = sorted(date_format for date_format, count in format_counts.items() if count == top_count)
    separator = candidates[0][1]
    order = cells.options.date_order
    if len(candidates) == 1:
        [date_format] = candidates
        if order is None and trained not in (None, date_format) and separator in (trained or ""):
            value = next(value for value, formats in formats_by_value.items() if trained not in formats)
            date_order = date_format.replace(separator, "")
            reason = f"but the model's dates are {trained}. If these are {date_format}, set date_order={date_order}."
            raise cells.make_cell_error(column, value, reason, [{"date_order": date_order}])
        return date_format
    if order is not None:
        return format_year_last(order, separator)
    if trained in candidates:
        return trained
    for value in formats_by_value:
        if parse_date(value) is None:
            reason = "not an ISO date, and its day or its month could be first. Set date_order=dmy or date_order=mdy."
            raise cells.make_cell_error(column, value, reason, _ORDER_FIXES)
    return None


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return bool(PLAIN_INTEGER.fullmatch(re.sub(r"\.0*$", "", value.strip())))
    return isinstance(value, int | float) and abs(value) < MAX_EXACT_INTEGER


def _match_numeric_format(numbers: Vector) -> DateFormat | None:
    """Return the format in which all of `numbers` (n,) are plausible dates."""
    if not len(numbers) or not np.isfinite(numbers).all():
        return None
    low = numbers.min()
    high = numbers.max()
    if low >= _MIN_SERIAL and high <= _MAX_SERIAL:
        return "excel"
    if (numbers % 1).any():
        return None
    if low >= _MIN_COMPACT_DATE and high <= _MAX_COMPACT_DATE:
        is_valid = all(parse_date(number, "yyyymmdd") is not None for number in numbers.tolist())
        return "yyyymmdd" if is_valid else None
    if low >= _MIN_SECONDS and high <= _MAX_SECONDS and (numbers % _MILLISECONDS_PER_DAY).any():
        return "seconds"
    is_whole_days = numbers.any() and not (numbers % _MILLISECONDS_PER_DAY).any()
    if max(-low, high) <= 1000 * _MAX_SECONDS and (is_whole_days or low >= 1000 * _MIN_SECONDS):
        return "milliseconds"
    return None
