"""Decides from the first rows of a CSV file or a sheet which row, if any, is the header."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from linsep.model.input_schema import InputSchema
from linsep.schemas.cell_text import clean_text
from linsep.tables.cell_syntax import LABEL_NAMES, is_number_like, is_word, normalize_name, parse_number
from linsep.tables.formats.sheet.numeric_header import is_possible_numeric_header
from linsep.tables.formats.sheet.skipped_lines import has_comment_prefix, normalize_header
from linsep.tables.table import ParseContext

type Row = Sequence[str]

_TYPICAL_ROW_COUNT = 5
"""The column types are estimated from this many rows at the end of the sample."""
_MIN_ROWS_PER_CLASS = 8
_MIN_ROWS_PER_FILE = 3
"""A concatenation of files has more than this many rows for each copy of the header."""
_EDGE_COLUMN_COUNT = 20
"""In a wide table, only this many columns at each end are examined."""


def estimate_width(rows: Sequence[Row]) -> int:
    """Return the most common row length. The second half of `rows` counts twice, because titles are at the top."""
    rows = drop_comment_rows(rows)
    second_half = rows[(len(rows) + 1) // 2 :]
    # The reversal breaks a tie in favour of the later rows.
    width, _ = Counter(map(len, reversed([*rows, *second_half]))).most_common(1)[0]
    return width


def drop_comment_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Drop the probable comments, unless no row would remain. `LineFilter` makes the final decision."""
    kept = [row for row in rows if not (row[0].startswith("#") and (has_comment_prefix(row) or not any(row[1:])))]
    return kept or rows


def is_title(row: Row) -> bool:
    return row[0].startswith("#") or (is_word(row[0].strip()) and not "".join(row[1:]).strip())


def is_strictly_monotonic(numbers: Sequence[str]) -> bool:
    values = [parse_number(number, ".") or 0 for number in numbers]
    return all(a < b for a, b in pairwise(values)) or all(a > b for a, b in pairwise(values))


def is_first_row_model_input(rows: Sequence[Row], schema: InputSchema) -> bool:
    """Whether the first row has text only where the model accepts text, and no row has a model column's name.

    If so, the first row is neither a header nor a title, regardless of the other rows.
    """
    first_row = rows[0]
    if len(first_row) != len(schema.columns) or has_comment_prefix(first_row) or _is_index_sequence(first_row):
        return False
    cells = list(map(clean_text, first_row))
    for name, cell in zip(schema.columns, cells, strict=True):
        is_marker = cell in (schema.origin.missing_values or ())
        if is_word(cell) and not is_marker and not schema.recipe.get_encoder(name).accepts_text(cell):
            return False
    if schema.required_columns and set(cells).issuperset(schema.required_columns):
        return False  # The column names are numbers.
    names = {normalize_name(name) for name in schema.columns[:_EDGE_COLUMN_COUNT] if is_word(name)}
    return all(names.isdisjoint(map(normalize_name, row[:_EDGE_COLUMN_COUNT])) for row in rows)


class HeaderDetector:
    """Compares a candidate header with the column types of typical rows, in the edge columns only."""

    def __init__(self, rows: Sequence[Row], context: ParseContext) -> None:
        self.rows = rows
        self.width = estimate_width(rows)
        self._schema = context.schema
        all_columns = range(self.width)
        self._edge_columns = sorted({*all_columns[:_EDGE_COLUMN_COUNT], *all_columns[-_EDGE_COLUMN_COUNT:]})

        data_rows = drop_comment_rows(rows)
        typical_rows = [self._get_edge_cells(row) for row in data_rows[len(data_rows) // 2 :][-_TYPICAL_ROW_COUNT:]]
        self._nonempty_columns: list[int] = []
        self.numeric_columns: list[int] = []
        self._text_columns: list[int] = []
        for column in self._edge_columns:
            cells = [row[column] for row in typical_rows if row[column]]
            if cells:
                self._nonempty_columns.append(column)
                is_numeric = 2 * sum(map(is_word, cells)) < len(cells)
                (self.numeric_columns if is_numeric else self._text_columns).append(column)

        # A model whose weights are all 0 requires no column, but still has column names.
        self._model_names = (self._schema.required_columns or self._schema.columns) if self._schema else ()
        label = getattr(context.options, "label", None)
        expected_names = [*self._model_names[:_EDGE_COLUMN_COUNT], str(label or "")]
        self._known_names = LABEL_NAMES | {normalize_name(name) for name in expected_names if is_word(name)}

    def find_candidate(self) -> int:
        """Return the index of the row that most resembles a header. The search ends at the first clear data row."""
        scores = []
        columns = self._nonempty_columns
        for row in self.rows:
            cells = self._get_edge_cells(row)
            # The first cell counts even if empty, as it is above an index column.
            nonempty_count = sum(bool(cells[column]) or column == columns[0] for column in columns)
            has_full_width = len(row) == self.width
            spans_table = 2 * nonempty_count > len(columns) and (has_full_width or not is_title(row))
            has_words = any(is_word(cells[column]) for column in self.numeric_columns)
            has_known_name = spans_table and self._contains_known_name(cells.values())
            scores.append((spans_table and has_words, has_known_name, has_full_width, nonempty_count))
            is_data = spans_table and has_full_width and not has_words
            if is_data and (self.numeric_columns or nonempty_count == len(columns)):
                break
        return scores.index(max(scores))

    def is_header(self, row_index: int) -> bool | None:
        """Whether the row is a header, or None if that is ambiguous. The rules are in order of reliability."""
        cells = self._get_edge_cells(self.rows[row_index])
        # The row's words and numbers in the columns that are numeric below it.
        word_count = sum(is_word(cells[column]) for column in self.numeric_columns)
        numbers = [cells[column] for column in self.numeric_columns if is_number_like(cells[column])]
        if (word_count and not numbers) or self._contains_model_names(self.rows[row_index]):
            return True

        # A name in a text column does not recur among the column's values.
        counts_below = {column: Counter(self._get_cells_below(row_index, column)) for column in self._text_columns}
        unique_texts = [cells[column] for column, counts in counts_below.items() if cells[column] not in counts]
        recurring_count = len(counts_below) - len(unique_texts)
        if not numbers and self._contains_known_name(unique_texts):
            return True
        if 2 * recurring_count >= max(len(counts_below), 1):
            return False if numbers else self._is_repeated_header(row_index, counts_below)

        if word_count > len(numbers):
            return True
        if self._contains_known_name(cells.values()):
            return True if word_count or is_strictly_monotonic(numbers) else None
        if word_count:
            return True if _is_index_sequence(numbers) else None
        if not numbers and not self._schema:
            return None if recurring_count or self.numeric_columns else True
        return self._is_numeric_header(row_index, numbers, counts_below.values())

    def _is_numeric_header(
        self, row_index: int, numbers: list[str], counts_below: Collection[Counter[str]]
    ) -> bool | None:
        """Continue `is_header` for a row that has no word in any numeric column."""
        cells = self._get_edge_cells(self.rows[row_index])
        if not cells[0] and _is_index_sequence(numbers) and self._has_index_column(row_index):
            return True
        if self._schema:
            return None if _is_index_sequence(numbers) and self._is_implausible_point(numbers, row_index) else False
        if self._can_be_column_names(numbers, row_index, counts_below):
            return None
        numeric_cells = [cells[column] for column in self.numeric_columns]
        columns_below = [self._get_cells_below(row_index, column) for column in self.numeric_columns]
        return None if is_possible_numeric_header(numeric_cells, columns_below) else False

    def _is_repeated_header(self, row_index: int, counts_below: Mapping[int, Counter[str]]) -> bool | None:
        """Continue `is_header` for a row whose words recur. A header's words recur only in rare copies of it."""
        cells = self._get_edge_cells(self.rows[row_index])
        header = normalize_header(self.rows[row_index])
        copy_count = sum(normalize_header(row) == header for row in self.rows[row_index + 1 :])
        if not copy_count or any(counts[cells[column]] > copy_count for column, counts in counts_below.items()):
            return False
        if self._contains_known_name(cells.values()):
            return True
        return None if len(self.rows) - row_index > _MIN_ROWS_PER_FILE * (1 + copy_count) else False

    def _get_edge_cells(self, row: Row) -> dict[int, str]:
        return {column: clean_text(row[column]) if column < len(row) else "" for column in self._edge_columns}

    def _get_cells_below(self, row_index: int, column: int) -> list[str]:
        rows = drop_comment_rows(self.rows[row_index + 1 :])
        return [clean_text(row[column]) for row in rows if column < len(row)]

    def _contains_known_name(self, cells: Collection[str]) -> bool:
        return not self._known_names.isdisjoint(map(normalize_name, cells))

    def _contains_model_names(self, row: Row) -> bool:
        if not self._model_names:
            return False
        names = set(map(normalize_name, row))
        return all(normalize_name(name) in names for name in self._model_names)

    def _has_index_column(self, row_index: int) -> bool:
        cells = self._get_cells_below(row_index, 0)
        return all(cells) and len(set(cells)) == len(cells)

    def _is_implausible_point(self, numbers: list[str], row_index: int) -> bool:
        """Whether `numbers`, which are 0, 1, ..., are implausible as data. `0, 1` is so only above non-integers."""
        cells_below = self._get_cells_below(row_index, 0) + self._get_cells_below(row_index, 1)
        if len(numbers) > 2:
            return bool(cells_below)
        return len(cells_below) > 4 and not any(cell.lstrip("-").isdecimal() for cell in cells_below)

    def _can_be_column_names(self, numbers: list[str], row_index: int, counts_below: Collection[Counter[str]]) -> bool:
        """Whether `numbers` may be column names: pandas' 0, 1, 2, or years or wavelengths next to a word."""
        if not counts_below:
            has_non_integers = not all(map(str.isdecimal, self._get_cells_below(row_index, 0)))
            return _is_index_sequence(numbers) and (len(numbers) > 2 or has_non_integers)
        # The row's word is not a class below. With unordered `numbers`, that is suspect only with large classes.
        is_ordered = len(numbers) > 1 and is_strictly_monotonic(numbers)
        min_rows_per_class = 1 if is_ordered else _MIN_ROWS_PER_CLASS
        return any(1 < len(counts) < counts.total() / min_rows_per_class for counts in counts_below)


def _is_index_sequence(cells: Sequence[str]) -> bool:
    """Whether `cells` start 0, 1, 2, ..., as pandas' default header does."""
    return len(cells) > 1 and all(cell == str(index) for index, cell in enumerate(cells[: _EDGE_COLUMN_COUNT - 1]))
