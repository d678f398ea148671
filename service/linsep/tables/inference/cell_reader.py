"""Loads a table's columns, and parses their cells as numbers or categories."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from linsep.errors import Fault, Fix, InvalidData
from linsep.errors.messages import format_value, make_no_rows_error
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector, to_indices
from linsep.recipe import RawColumns
from linsep.recipe.columns import get_column
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.names import NameIndex
from linsep.recipe.notations import MAX_EXACT_INTEGER, DateNotation, Notation, NumberNotation
from linsep.recipe.number_syntax import is_currency, split_amount
from linsep.recipe.rows import are_all_exact
from linsep.recipe.text_column import TextColumn
from linsep.request.limits import Limits
from linsep.schemas.cell_text import clean_text
from linsep.schemas.reading import ReadingOptions
from linsep.tables import cell_syntax
from linsep.tables.inference.column_lists import filter_columns
from linsep.tables.inference.column_resolver import ColumnResolver
from linsep.tables.inference.faults import FaultCollector, format_fix
from linsep.tables.table import Table


@dataclass(frozen=True)
class ParseFailures:
    """The distinct values of a column that could not be parsed as numbers."""

    values: Sequence[Any]
    detail: str
    """An error message that locates and explains the first failure."""
    row_count: int
    column_value_count: int
    """The number of distinct values in the column, parsed or not."""


class CellReader:
    """The loaded cells of a table. Every `column` argument is a column index of the table."""

    def __init__(
        self, table: Table, options: ReadingOptions, numeric: Sequence[int], verbatim: Iterable[int], limits: Limits
    ) -> None:
        self.table = table
        self.resolver = ColumnResolver(table)
        self.faults = FaultCollector()
        self.markers = MissingValueMarkers(options.missing_values)
        self.options = options
        self._limits = limits
        cells = table.load(numeric, sorted(set(verbatim)))
        self.numeric_columns = numeric
        self.numbers = cells.numbers
        """(row_count, len(numeric_columns)), with NaN for a missing value."""
        self.decimal_mark = cells.decimal_mark
        self.raw_columns = cells.raw_columns
        """The `verbatim` columns, and the `numeric` columns that still need `parse_column`."""
        self.notations: dict[int, Notation] = {}
        """The notation in which `parse_column` has read each column."""
        self.row_count: int = self.numbers.shape[0]
        if not self.row_count:
            raise make_no_rows_error()
        if self.markers.numbers:
            self._replace_numeric_markers(list(self.markers.numbers), limits)
        self._nullable_columns: set[int] = set()
        """The numeric columns that may contain NaN."""
        self._large_columns: list[int] = []
        """The numeric columns with a value that is infinite, or large enough to have been rounded."""
        if not are_all_exact(_get_stored_values(self.numbers)):
            large_indices, nan_indices = _find_large_and_nan_columns(self.numbers)
            self._large_columns = to_indices(numeric)[large_indices].tolist()
            self._nullable_columns = set(to_indices(numeric)[nan_indices].tolist())
            # Each column with a missing value is densified later.
            limits.check_cells(self.row_count * len(nan_indices))
            if not isinstance(self.numbers, np.ndarray):
                self.numbers = self.numbers.tocsc()

    def _replace_numeric_markers(self, markers: list[float], limits: Limits) -> None:
        if not isinstance(self.numbers, np.ndarray):
            if 0 in markers:
                limits.check_cells(self.row_count * len(self.numeric_columns))
                self.numbers = self.numbers.toarray()
            else:
                self.numbers = self.numbers.copy()
        self._copy_if_read_only()
        values = _get_stored_values(self.numbers)
        values[np.isin(values, markers)] = np.nan

    def _copy_if_read_only(self) -> None:
        """Call this before writing to `numbers`, which may be a view of the request body or of the caller's array."""
        if isinstance(self.numbers, np.ndarray) and not self.numbers.flags.writeable:
            self.numbers = self.numbers.copy("K")

    @cached_property
    def _matrix_numbers(self) -> Indices:
        """Maps each column of the table to 1 + its column in `numbers`, or to 0. Untouched zeros take no memory."""
        numbers = np.zeros(self.table.width, np.intp)
        numbers[to_indices(self.numeric_columns)] = np.arange(1, len(self.numeric_columns) + 1)
        return numbers

    def get_vector(self, column: int) -> Vector:
        """Return the numbers of `column`, as a view if `numbers` is dense."""
        return get_column(self.numbers, self._matrix_numbers[column] - 1)

    @property
    def has_fractions(self) -> bool:
        """Whether any number that has been parsed is not an integer."""
        values = _get_stored_values(self.numbers)
        return bool((np.floor(values) < values).any())

    def get_first_row(self) -> Vector:
        row: Vector = self.numbers[0] if isinstance(self.numbers, np.ndarray) else self.numbers[[0]].toarray()[0]
        return row

    def report_fault(self, column: int, detail: str, fixes: Sequence[Fix] = ()) -> None:
        self.faults.add_fault(self._make_fault(column, detail, fixes))

    def find_missing_rows(self, columns: Collection[int]) -> dict[int, Mask]:
        """Return the mask of missing values for each of `columns` that has any."""
        masks = {}
        for column in filter_columns(columns, self._nullable_columns.union(self.raw_columns)):
            if column in self.raw_columns:
                is_missing = self.raw_columns[column].match_rows(self.markers.is_missing)
            else:
                is_missing = np.isnan(self.get_vector(column))
            if is_missing.any():
                masks[column] = is_missing
        return masks

    def restore_raw_column(self, column: int) -> None:
        """Put a `column` that loaded as numbers in `raw_columns`, so that it can be parsed in another notation."""
        if not isinstance(self.numbers, np.ndarray):
            self._limits.check_cells(self.row_count * len(self.numeric_columns))
            self.numbers = self.numbers.toarray()
        self.raw_columns[column] = DictionaryColumn.from_vector(self.get_vector(column))

    def parse_column(self, column: int, choose_notation: Callable[[], Notation]) -> ParseFailures | None:
        """Move `column` from `raw_columns` to `numbers`. Values that cannot be parsed become 0, and are returned.

        If `choose_notation` raises `InvalidData`, that is added to `faults`.
        """
        failures = None
        self._copy_if_read_only()
        self.get_vector(column)[:] = 0
        with self.faults.collect_errors():
            notation = choose_notation()
            self.notations[column] = notation
            failures = self._parse_values(column, notation)
        del self.raw_columns[column]
        return failures

    def _parse_values(self, column: int, notation: Notation) -> ParseFailures | None:
        raw_column = self.raw_columns[column]
        numbers = [self._parse_value(column, raw_column, value, notation) for value in raw_column.values]
        number_by_code = np.array([0.0 if number is None else number for number in numbers])
        self.get_vector(column)[:] = number_by_code[raw_column.codes]
        self._nullable_columns.add(column)
        is_failure = np.array([number is None for number in numbers])
        if not is_failure.any():
            return None
        failed_rows = np.flatnonzero(is_failure[raw_column.codes])
        value = raw_column.values[raw_column.codes[failed_rows[0]]]
        reason = self._explain_failure(value, notation, has_numbers=bool(np.isfinite(np.array(numbers, float)).any()))
        detail = self._describe_cell(int(failed_rows[0]), column, value, reason)
        return ParseFailures(list(compress(raw_column.values, is_failure)), detail, len(failed_rows), len(numbers))

    def check_representable(self, columns: Collection[int]) -> None:
        """Report values that float64 cannot represent. Only the raw cells show whether an integer was rounded."""
        large_columns = filter_columns(columns, self._large_columns)
        if not large_columns:
            return
        for column, raw_column in self.table.load((), large_columns).raw_columns.items():
            with self.faults.collect_errors():
                for value in raw_column.values:
                    self._parse_value(column, raw_column, value, NumberNotation(self.decimal_mark))

    def make_cell_error(self, column: int, value: object, reason: str, fixes: Sequence[Fix] = ()) -> InvalidData:
        """Return the error for the first row in which the raw `column` has the object `value`."""
        return self._make_error(column, self.raw_columns[column], value, reason, fixes)

    def make_ignore_fix(self, column: int) -> Fix:
        return {"ignore": [*(self.options.ignore or ()), self.resolver.get_reference(column)]}

    def check_padding(self, padding: Iterable[int]) -> None:
        """Report each column of `padding` that is not empty."""
        for column in padding:
            fix = self.make_ignore_fix(column)
            reason = f"but that column has no name. Name it in a header, or skip it with {format_fix(fix)}."
            self._report_first_invalid(column, lambda value: not self.markers.is_missing(value), reason, [fix])

    def check_scalars(self, column: int, fixes: Sequence[Fix] = ()) -> None:
        reason = "but a category is one string, number or boolean."
        self._report_first_invalid(column, lambda value: isinstance(value, list | dict), reason, fixes)

    def build_recipe_input(
        self, columns: NameIndex, notations: Mapping[int, Notation], texts: Mapping[int, TextColumn]
    ) -> RawColumns:
        """Return `columns` as the input of a recipe. Those still in `raw_columns` are categorical, or `texts`."""
        # Names are looked up only for these columns, since a sparse table may have millions of others.
        special_columns = {*self.raw_columns, *notations, *self._nullable_columns}
        names = {}
        if special_columns:
            pairs = zip(columns, columns.indices, strict=True)
            names = {column: name for name, column in pairs if column in special_columns}
        categorical = {
            name: self.replace_markers(self.raw_columns[column])
            for column, name in names.items()
            if column in self.raw_columns and column not in texts
        }
        incomplete = self.find_missing_rows([column for column in names if column not in self.raw_columns])
        return RawColumns(
            columns.names,
            self.numbers,
            self._matrix_numbers[to_indices(columns.indices)] - 1,
            categorical,
            [names[column] for column in incomplete],
            {names[column]: notation for column, notation in notations.items() if column in names},
            {names[column]: values for column, values in self.table.declared_categories.items() if column in names},
            {names[column]: text for column, text in texts.items()},
        )

    def replace_markers(self, raw_column: DictionaryColumn) -> DictionaryColumn:
        """Return `raw_column` with None for each missing value."""
        values = [None if self.markers.is_missing(value) else value for value in raw_column.values]
        return DictionaryColumn(values, raw_column.codes)

    def _make_fault(self, column: int, detail: str, fixes: Sequence[Fix]) -> Fault:
        return Fault(detail, fixes, [str(self.resolver.get_reference(column))])

    def _describe_cell(self, row: int, column: int, value: object, reason: str) -> str:
        return f"{self.table.locate_cell(row, column)} is {format_value(value)}, {reason}"

    def _report_first_invalid(
        self, column: int, is_invalid: Callable[[Any], bool], reason: str, fixes: Sequence[Fix]
    ) -> None:
        raw_column = self.raw_columns[column]
        if any(map(is_invalid, raw_column.values)):
            row, value = raw_column.find_first(is_invalid)
            self.report_fault(column, self._describe_cell(row, column, value, reason), fixes)

    def _parse_value(self, column: int, raw_column: DictionaryColumn, value: Any, notation: Notation) -> float | None:
        """Return `value` as a float, NaN if it is missing, or None if it cannot be parsed.

        Raise `InvalidData` if float64 cannot represent it.
        """
        number = notation.parse(value)
        # No default marker can be parsed.
        if (number is None or self.markers.given is not None) and self.markers.is_missing_number(value):
            return math.nan
        if number is None:
            return None
        if number in self.markers.numbers and not isinstance(notation, DateNotation):
            return math.nan
        if explanation := _explain_unrepresentable(number):
            raise self._make_error(column, raw_column, value, explanation, [])
        return float(number)

    def _make_error(
        self, column: int, raw_column: DictionaryColumn, value: object, reason: str, fixes: Sequence[Fix]
    ) -> InvalidData:
        row, _ = raw_column.find_first(lambda other: other is value)
        detail = self._describe_cell(row, column, value, reason)
        return InvalidData.from_faults([self._make_fault(column, detail, fixes)])

    def _explain_failure(self, value: object, notation: Notation, *, has_numbers: bool) -> str:
        if isinstance(notation, DateNotation):
            column_format = f"a date in the column's format {notation.format}, nor " if notation.format else ""
            return f"not {column_format}an ISO date such as 2024-05-31. Write it so."
        if cell_syntax.is_date(value):
            return "a date or a time. Turn it into a number, such as days since a start."
        amount = split_amount(clean_text(value)) if isinstance(value, str) else None
        unit = notation.unit if isinstance(notation, NumberNotation) else ""
        if amount and unit and amount.unit not in ("", unit):
            return f"but the column's unit is {format_value(unit)}. Convert its values to that unit."
        if amount and not unit and (amount.unit == "%" or is_currency(amount.unit)):
            return f"not a number as the column has them, without a unit. Remove {format_value(amount.unit)}."
        if amount and amount.unit in ("", unit) and cell_syntax.is_number(amount.numeral):
            if notation.decimal_mark is not None:
                return f"but the decimal mark is {notation.decimal_mark!r}. Use one mark throughout, or set decimal."
            return "text, not a number. Store it as a number, without quotes."
        return "not a number as others there are. Correct it." if has_numbers else "not a number."


def _get_stored_values(numbers: Matrix | csr_array) -> Matrix | Vector:
    return numbers if isinstance(numbers, np.ndarray) else numbers.data


def _find_large_and_nan_columns(numbers: Matrix | csr_array) -> tuple[Indices, Indices]:
    """Return the columns of `numbers` with a magnitude of at least `MAX_EXACT_INTEGER`, and those with a NaN."""
    if not isinstance(numbers, np.ndarray):
        is_large = np.abs(numbers.data) >= MAX_EXACT_INTEGER
        return np.unique(numbers.indices[is_large]), np.unique(numbers.indices[np.isnan(numbers.data)])
    max_magnitudes = np.fmax(np.fmax.reduce(numbers, axis=0), -np.fmin.reduce(numbers, axis=0))
    return np.flatnonzero(max_magnitudes >= MAX_EXACT_INTEGER), np.flatnonzero(np.isnan(numbers.max(axis=0)))


def _explain_unrepresentable(number: Any) -> str | None:
    """Return a reason if `number` overflows float64, or is an integer that float64 would round."""
    if abs(number) > sys.float_info.max:
        return "which is infinite or too large for a double. Use a finite number below 1e308."
    if abs(number) >= MAX_EXACT_INTEGER and number == int(number) != float(number):
        return (
            "an integer that a double cannot hold, so different points could merge. "
            "Subtract an offset from the column, such as its smallest value."
        )
    return None
