"""Chooses the unit and the decimal mark of a column whose numbers are written as text."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from linsep.recipe import Origin
from linsep.recipe.notations import NumberNotation
from linsep.recipe.number_syntax import NUMBER_BY_MARK, Amount, is_currency, split_amount
from linsep.schemas.cell_text import clean_text
from linsep.schemas.reading import DECIMAL_MARKS
from linsep.tables.inference.cell_reader import CellReader

_POINT_CURRENCY_SYMBOLS = frozenset("$£¥₹")
"""After one of these, a comma before three digits separates thousands."""


def infer_number_notation(cells: CellReader, column: int) -> tuple[NumberNotation, bool]:
    """Return the notation of a training column, and whether it holds amounts: numbers that a database cannot cast."""
    amounts = dict(_split_amounts(cells, column))
    unit_counts: Counter[str] = Counter()
    for value, row_count in cells.raw_columns[column].count_values():
        if isinstance(value, str) and value in amounts and amounts[value].unit:
            unit_counts[amounts[value].unit] += row_count
    # A unit in a small minority of the cells is a typing error.
    unit_value_count = sum(bool(amount.unit) for amount in amounts.values())
    has_unit = 2 * unit_value_count >= len(amounts) or any(map(is_currency, unit_counts))
    unit = min(unit_counts, key=lambda unit: (-unit_counts[unit], unit), default="") if has_unit else ""
    notation = _choose_notation(cells, column, amounts, unit, None)
    has_accounting_signs = any(amount.is_negative and text.strip()[0] != "-" for text, amount in amounts.items())
    return notation, notation.decimal_mark is not None and bool(unit or has_accounting_signs)


def match_number_notation(cells: CellReader, column: int, trained: NumberNotation, origin: Origin) -> NumberNotation:
    """Return the notation of a column that a model was `trained` on, in a table that was read as `origin` says."""
    known_marks = (trained.decimal_mark, origin.decimal and DECIMAL_MARKS[origin.decimal])
    is_other_dialect = cells.table.number_format is not None and cells.decimal_mark not in known_marks
    amounts = dict(_split_amounts(cells, column))
    return _choose_notation(cells, column, amounts, trained.unit, None if is_other_dialect else trained.decimal_mark)


def check_bare_percentages(cells: CellReader, column: int) -> None:
    """Report a column of percentages whose numbers without `%` may be fractions, as a spreadsheet stores them."""
    if column in cells.raw_columns:
        raw_column = cells.raw_columns[column]
        bare_notation = NumberNotation(cells.decimal_mark or ".")
        numbers = (bare_notation.parse(value) or 0 for value in raw_column.values)
        # Clipping keeps a long integer from overflowing.
        magnitudes = np.abs([float(max(-2, min(number, 2))) for number in numbers])[raw_column.codes]
    else:
        magnitudes = np.abs(cells.get_vector(column))
    is_nonzero = magnitudes > 0
    is_fraction = is_nonzero & (magnitudes <= 1)
    if is_fraction.any() and 2 * is_fraction.sum() >= is_nonzero.sum():
        cells.report_fault(
            column,
            f"{cells.table.locate_cell(int(is_fraction.argmax()), column)} is a number from -1 to 1 in a column of "
            "percentages, so it has two readings: 0.5 could be 0.5% or 50%. Write it as text with '%'.",
        )


def _split_amounts(cells: CellReader, column: int) -> Iterator[tuple[str, Amount]]:
    for value in cells.raw_columns[column].values:
        if isinstance(value, str) and (amount := split_amount(clean_text(value))):
            yield value, amount


def _choose_notation(
    cells: CellReader, column: int, amounts: Mapping[str, Amount], unit: str, trained_mark: str | None
) -> NumberNotation:
    """Raise `InvalidData` if nothing decides between the two readings of a numeral such as 1,234."""
    table = cells.table
    if not (unit or table.is_untyped or table.is_from_file or table.names is not None):
        # A string in a program's unnamed matrix is more likely a bug than a number.
        return NumberNotation()
    if cells.options.decimal is not None:
        return NumberNotation(DECIMAL_MARKS[cells.options.decimal], unit)
    if table.is_untyped and not unit and cells.decimal_mark is not None:
        return NumberNotation(cells.decimal_mark)

    mark_counts: Counter[str] = Counter()
    ambiguous = {}
    for text, amount in amounts.items():
        if "." in amount.numeral or "," in amount.numeral:
            marks = [mark for mark, pattern in NUMBER_BY_MARK.items() if pattern.fullmatch(amount.numeral)]
            if len(marks) == 1:
                mark_counts[marks[0]] += 1
            elif marks:
                ambiguous[text] = "." if "." in amount.numeral else ","
    if mark_counts:
        return NumberNotation("," if mark_counts[","] > mark_counts["."] else ".", unit)
    if not ambiguous:
        return NumberNotation(trained_mark or cells.decimal_mark or ".", unit)
    mark = trained_mark or _find_conventional_mark(cells, unit, set(ambiguous.values()))
    if mark is None:
        reason = "which has two readings. Say which with decimal=point or decimal=comma."
        raise cells.make_cell_error(column, next(iter(ambiguous)), reason, [{"decimal": "point"}, {"decimal": "comma"}])
    return NumberNotation(mark, unit)


def _find_conventional_mark(cells: CellReader, unit: str, separators: set[str]) -> str | None:
    """Return the decimal mark that the rest of the table implies for numerals with three digits after `separators`."""
    file_mark = cells.decimal_mark
    if separators == {","} and unit in _POINT_CURRENCY_SYMBOLS and file_mark != ",":
        return "."
    if is_currency(unit) and (file_mark or ".") in separators:
        # Money rarely has three decimals, whatever the other columns have.
        return None
    if cells.table.number_format is None:
        return "." if separators == {"."} else None
    # In a comma-separated file the point is only a convention, which does not decide 1,234.
    is_evident = file_mark == "," or separators == {"."} or cells.has_fractions
    return file_mark if is_evident else None
