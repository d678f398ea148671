"""Decides for each column of a training table whether it is skipped, categorical, or parsed in some notation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, format_values
from linsep.numerics.arrays import Mask, to_indices
from linsep.recipe.date_syntax import is_month, list_date_formats, parse_date
from linsep.recipe.notations import BooleanNotation, DateNotation, Notation, NumberNotation
from linsep.recipe.vocabulary import is_zero_padded
from linsep.schemas.model import Note
from linsep.schemas.reading import LabelledOptions
from linsep.tables.inference.amounts import check_bare_percentages, infer_number_notation
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.column_lists import exclude_columns, filter_columns
from linsep.tables.inference.column_names import classify_key_name, is_personal_name
from linsep.tables.inference.content_types import (
    LOW_CARDINALITY,
    ContentType,
    KeyStatistics,
    ValueSummary,
    infer_content_type,
    infer_key_type,
)
from linsep.tables.inference.dates import choose_date_format, detect_numeric_format, find_possible_dates
from linsep.tables.inference.free_text import are_phrases
from linsep.tables.inference.frequencies import RowFrequencies
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.parse_fixes import report_parse_failures
from linsep.tables.inference.roles import ColumnRoles

_CATEGORICAL_TYPES: frozenset[ContentType] = frozenset({"categories", "codes", "identifiers", "text", "repeated text"})
_MAX_LISTED_COLUMNS = 10
_MIN_COUNTER_ROWS_FOR_NOTE = 4
_MIN_COUNTER_ROWS_FOR_ERROR = 10
"""From this row count on, consecutive integers in the first column are not a coincidence."""


@dataclass(frozen=True)
class ColumnTypes:
    columns: Sequence[int]
    """The columns that are used. The categorical ones are those that remain in `CellReader.raw_columns`."""
    notations: dict[int, Notation]
    """The notation of each column of amounts, booleans or dates."""
    texts: Sequence[int]
    """The columns of free text, which also remain in `CellReader.raw_columns`."""
    notes: list[Note]


class TypeInference:
    def __init__(
        self,
        cells: CellReader,
        roles: ColumnRoles,
        labels: LabelColumn,
        options: LabelledOptions,
        frequencies: RowFrequencies,
    ) -> None:
        self._cells = cells
        self._table = cells.table
        self._roles = roles
        self._labels = labels
        self._options = options
        self._frequencies = frequencies
        self._skipped: dict[int, str] = {}
        """Maps each skipped column to its content type."""
        self._converted: dict[int, str] = {}
        """Maps each column whose reading the user should check to a description of it."""
        self._known_types: dict[int, ContentType] = dict.fromkeys(roles.dates, "dates")
        """The types that are settled before the raw values are examined."""
        self._texts: list[int] = []
        self._phrase_columns: list[int] = []
        """The skipped columns that become free text if nothing else is left."""
        self._notations: dict[int, Notation] = dict.fromkeys(self._table.booleans, BooleanNotation())

    def infer_types(self) -> ColumnTypes:
        """Infer the type of each candidate column, and parse those that are not categorical in `cells`."""
        cells = self._cells
        self._check_numeric_columns()
        for column in filter_columns(self._roles.columns, cells.raw_columns):
            self._infer_raw_column(column)
        if len(self._skipped) == len(self._roles.columns) and (self._options.text is None or self._roles.infers_texts):
            for column in self._phrase_columns:
                del self._skipped[column]
                self._add_text_column(column)
        columns = exclude_columns(self._roles.columns, self._skipped)
        cells.check_representable(columns)
        notes = [*self._describe_skipped_columns(), *self._describe_converted_columns()]
        with cells.faults.collect_errors():
            notes += self._check_row_counter(columns)
        if not columns:
            references = [cells.resolver.get_reference(column) for column in self._roles.columns]
            raise InvalidData(f"No column is left to be a feature. {notes[0].message}", [{"features": references}])
        notations = {column: value for column, value in self._notations.items() if column not in cells.raw_columns}
        return ColumnTypes(columns, notations, self._texts, notes)

    def _get_name(self, column: int) -> str:
        return self._table.names[column] if self._table.names else ""

    def _should_skip(self, column: int, content_type: ContentType) -> bool:
        if self._options.features is not None or column in self._roles.categorical:
            return False
        if content_type in ("identifiers", "text"):
            return self._options.identifiers != "keep"
        if content_type == "dates":
            return not self._uses_dates(column)
        # With missing=error, an empty column is kept so that its missing values are reported.
        return content_type == "empty" and self._roles.missing != "error"

    def _uses_dates(self, column: int) -> bool:
        return self._roles.infers_dates or column in self._roles.dates

    def _check_numeric_columns(self) -> None:
        """Find the columns that loaded as numbers but hold something else. The first row rules out most columns."""
        cells = self._cells
        for column in self._roles.dates:
            if column not in cells.raw_columns:
                cells.restore_raw_column(column)
        first_row = cells.get_first_row()
        is_missing = np.isnan(first_row)
        for column in self._select_numeric_columns(is_missing):
            if np.isnan(cells.get_vector(column)).all() and self._should_skip(column, "empty"):
                self._skipped[column] = "empty"
        if self._table.names or self._table.sample_rows:
            is_integer = first_row == np.round(first_row)
            self._check_keys(self._select_numeric_columns(is_missing | is_integer))
            for column in self._select_numeric_columns(is_missing | find_possible_dates(first_row)):
                self._check_numeric_dates(column)

    def _select_numeric_columns(self, mask: Mask) -> list[int]:
        """Return the candidate features that are still numbers and are in `mask`, which indexes `numeric_columns`."""
        if not mask.any():
            return []
        cells = self._cells
        columns = to_indices(cells.numeric_columns)[mask].tolist()
        remaining = (column for column in columns if column not in cells.raw_columns and column not in self._skipped)
        return filter_columns(self._roles.columns, remaining)

    def _check_keys(self, columns: Sequence[int]) -> None:
        """Skip those of the numeric `columns` that hold identifiers, and load those that may hold codes as text."""
        cells = self._cells
        code_columns = set(filter_columns(columns, self._find_zero_padded_columns()))
        for column in columns:
            key_name = classify_key_name(self._get_name(column))
            statistics = key_name and KeyStatistics.from_numbers(cells.get_vector(column), self._frequencies.to_array())
            if key_name is None or statistics is None:
                continue
            key_type = infer_key_type(key_name, statistics, partial(self._frequencies.is_key, column))
            if key_type == "identifiers":
                code_columns.discard(column)
                if self._should_skip(column, key_type):
                    self._skipped[column] = key_type
            elif key_type == "codes":
                code_columns.add(column)
        code_columns = {column for column in code_columns if column not in self._table.quantities}
        if code_columns and self._roles.is_text_categorical:
            cells.raw_columns |= self._table.load((), sorted(code_columns)).raw_columns

    def _find_zero_padded_columns(self) -> set[int]:
        return {
            column
            for row in self._table.sample_rows
            for column, cell in enumerate(row)
            if cell[:1] == "0" and cell.isdecimal() and is_zero_padded(cell)
        }

    def _check_numeric_dates(self, column: int) -> None:
        """Read a column of dates such as pandas' milliseconds as dates, or else say that it is used as a number."""
        if column in self._table.quantities:
            return
        date_format = detect_numeric_format(self._get_name(column), self._cells.get_vector(column))
        if date_format is None:
            return
        if self._roles.infers_dates:
            self._known_types[column] = "dates"
            self._cells.restore_raw_column(column)
        else:
            self._converted[column] = f"plain numbers, although they look like dates ({date_format})"

    def _infer_raw_column(self, column: int) -> None:
        cells = self._cells
        roles = self._roles
        summary = ValueSummary.from_column(cells.raw_columns[column], self._frequencies.weights, cells.markers)
        content_type = self._known_types.get(column) or self._infer_content_type(column, summary)
        if self._is_used_as_text(column, content_type):
            self._add_text_column(column)
        elif self._should_skip(column, content_type):
            self._skipped[column] = content_type
            is_words = content_type in ("identifiers", "text") and not is_personal_name(self._get_name(column))
            if is_words and are_phrases(summary.texts):
                self._phrase_columns.append(column)
        elif content_type == "dates" and self._is_time_of_day(column, summary):
            self._skipped[column] = "times"
        elif self._is_declared_categorical(column) or (
            content_type in _CATEGORICAL_TYPES and roles.is_text_categorical
        ):
            cells.check_scalars(column, [cells.make_ignore_fix(column)])
            if content_type == "codes" and not self._is_declared_categorical(column):
                self._converted[column] = "categories"
        else:
            failures = cells.parse_column(column, partial(self._choose_notation, column, content_type))
            if failures:
                is_text = content_type in _CATEGORICAL_TYPES
                report_parse_failures(cells, roles, self._labels, column, failures, is_text=is_text)

    def _is_used_as_text(self, column: int, content_type: ContentType) -> bool:
        roles = self._roles
        if column in roles.texts:
            return True
        if content_type not in ("text", "repeated text") or column in roles.categorical:
            return False
        # One category for each sentence is of no use, so `features` implies words for text that it names.
        is_named = self._options.features is not None and content_type == "text"
        is_only_column = len(roles.columns) == 1
        return roles.infers_texts or (self._options.text is None and (is_named or is_only_column))

    def _add_text_column(self, column: int) -> None:
        self._cells.check_scalars(column, [self._cells.make_ignore_fix(column)])
        self._texts.append(column)
        self._converted[column] = "free text"

    def _is_declared_categorical(self, column: int) -> bool:
        """Whether an option or the file has made the column categorical, whatever its values."""
        roles = self._roles
        is_declared = column in roles.declared_categorical or column in self._table.strings
        return column in roles.categorical or (is_declared and column not in roles.dates)

    def _infer_content_type(self, column: int, summary: ValueSummary) -> ContentType:
        content_type = infer_content_type(self._get_name(column), summary, partial(self._frequencies.is_key, column))
        if column in self._table.declared_categories:
            is_kept = content_type == "empty" or (
                content_type == "identifiers" and summary.value_count > LOW_CARDINALITY
            )
            return content_type if is_kept else "categories"
        if content_type in ("dates", "months") and self._uses_dates(column) and self._is_declared_categorical(column):
            return "categories"
        if content_type == "months":
            return "dates" if self._uses_dates(column) else "categories"
        if content_type in _CATEGORICAL_TYPES and column in self._table.quantities:
            return "numbers"
        return content_type

    def _is_time_of_day(self, column: int, summary: ValueSummary) -> bool:
        """Whether a column that only `dates=auto` selects has times or durations, and no dates."""
        if self._options.features is not None or column in self._known_types or column in self._roles.categorical:
            return False
        values = summary.values
        return not any(parse_date(value) is not None or list_date_formats(value) or is_month(value) for value in values)

    def _choose_notation(self, column: int, content_type: ContentType) -> Notation:
        cells = self._cells
        notation: Notation
        if content_type == "booleans":
            notation = BooleanNotation(cells.decimal_mark)
        elif content_type == "dates":
            notation = DateNotation(choose_date_format(cells, column), has_calendar=self._uses_dates(column))
            self._converted[column] = f"dates ({notation.format})" if notation.format else "dates"
        else:
            notation, is_amount = infer_number_notation(cells, column)
            if not is_amount:
                return notation
            self._converted[column] = _describe_amounts(notation)
            if notation.unit == "%":
                check_bare_percentages(cells, column)
        self._notations[column] = notation
        return notation

    def _describe_skipped_columns(self) -> list[Note]:
        if not self._skipped:
            return []
        message = (
            f"Columns left out: {self._format_columns(self._skipped)}. To use one all the same, name it in features."
        )
        if "dates" in self._skipped.values():
            message += " To use dates with their month and weekday, set dates=auto."
        if "text" in self._skipped.values():
            message += " To use the words of text, set text=auto."
        return [Note(code="columns-skipped", message=message, columns=self._list_references(self._skipped))]

    def _describe_converted_columns(self) -> list[Note]:
        if not self._converted:
            return []
        message = (
            f"Read {self._format_columns(self._converted)}. "
            "To read a column otherwise, use categorical, dates, date_order, decimal or text."
        )
        return [Note(code="columns-converted", message=message, columns=self._list_references(self._converted))]

    def _list_references(self, descriptions: Mapping[int, str]) -> list[str | int]:
        return [self._cells.resolver.get_reference(column) for column in sorted(descriptions)]

    def _format_columns(self, descriptions: Mapping[int, str]) -> str:
        """List the columns that are the keys of `descriptions`, grouped by their description."""
        references = defaultdict(list)
        for column in sorted(descriptions):
            references[descriptions[column]].append(self._cells.resolver.get_reference(column))
        return "; ".join(
            f"{format_values(columns, _MAX_LISTED_COLUMNS)} as {description}"
            for description, columns in references.items()
        )

    def _check_row_counter(self, columns: Sequence[int]) -> list[Note]:
        """Detect a first feature that numbers the rows. It would separate a file that is sorted by class."""
        cells = self._cells
        table = self._table
        is_saved_table = table.is_untyped or (table.is_from_file and table.names is not None)
        if self._options.index is not None or self._options.features is not None or not is_saved_table:
            return []
        if cells.row_count < _MIN_COUNTER_ROWS_FOR_NOTE or len(columns) < 2 or columns[0] in cells.raw_columns:
            return []
        column = columns[0]
        values = cells.get_vector(column)
        if values[0] not in (0, 1) or values[1] != values[0] + 1 or (np.diff(values) != 1).any():
            return []
        if table.names is None and column == 0 and cells.row_count >= _MIN_COUNTER_ROWS_FOR_ERROR:
            raise InvalidData(
                "Column 1 counts the rows. Skip it with index=true, or keep it as a feature with index=false.",
                [{"index": True}, {"index": False}],
            )
        message = (
            f"The feature in {table.describe_column(column)} counts the rows. If it is only an id, skip it with ignore."
        )
        return [Note(code="row-counter", message=message, columns=[cells.resolver.get_reference(column)])]


def _describe_amounts(notation: NumberNotation) -> str:
    unit = f" in {format_value(notation.unit)}" if notation.unit else ""
    return f"amounts{unit} with the decimal mark {notation.decimal_mark!r}"
