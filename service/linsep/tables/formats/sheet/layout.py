"""Infers the layout of a CSV file or a sheet: the first data row, the column names, and index and padding columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linsep.errors import InvalidData
from linsep.errors.messages import format_values
from linsep.model.input_schema import InputSchema
from linsep.schemas.cell_text import clean_text
from linsep.tables.cell_syntax import is_word
from linsep.tables.formats.sheet.formula_errors import reject_formula_errors
from linsep.tables.formats.sheet.header_detection import (
    HeaderDetector,
    Row,
    drop_comment_rows,
    estimate_width,
    is_first_row_model_input,
    is_strictly_monotonic,
    is_title,
)
from linsep.tables.formats.sheet.skipped_lines import LineFilter, has_comment_prefix, normalize_header
from linsep.tables.number_format import NumberFormat
from linsep.tables.table import Cells, ColumnLoader, ParseContext, RowLocator, Table

SAMPLE_ROW_COUNT = 50
_MAX_LISTED_CELLS = 4
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1")
"""The names that pandas and readr give to an index column that was read as data and saved again."""


@dataclass(frozen=True)
class SheetLayout:
    first_data_row: int
    """An index into the sample."""
    names: list[str] | None
    width: int
    index_columns: list[int]
    padding: list[int]
    line_filter: LineFilter
    data_rows: Sequence[Row]
    """Those of the sample."""

    def build_table(
        self, load: ColumnLoader, locate_row: RowLocator, context: ParseContext, number_format: NumberFormat
    ) -> Table:
        table = Table(
            self.width,
            self.names,
            load,
            locate_row,
            is_untyped=True,
            index_columns=self.index_columns,
            padding=self.padding,
            sample_rows=self.data_rows,
        )

        def load_and_check(numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
            cells = load(numeric, verbatim)
            reject_formula_errors(table, cells.raw_columns, context)
            return cells

        return replace(table, load=load_and_check, number_format=number_format)


def infer_layout(
    rows: Sequence[Row], line_numbers: Sequence[int], context: ParseContext, *, has_row_names: bool | None
) -> SheetLayout:
    """Infer the layout from `rows`, a sample of the first nonempty rows.

    `has_row_names` says whether a header that is one name short omits the index column, as R's does. If it is None,
    the cells decide.
    """
    # numpy writes its header as a comment. With a space delimiter, the `#` is a separate cell.
    width = estimate_width(rows)
    rows = [row[1:] if row[0] == "#" and len(row) == width + 1 else row for row in rows]
    detector = HeaderDetector(rows, context)
    prediction_schema = None if context.is_labelled else context.schema
    has_header = context.options.header
    if prediction_schema is not None and not has_header and is_first_row_model_input(rows, prediction_schema):
        return _build_unnamed_layout(detector, 0, prediction_schema)
    candidate = detector.find_candidate()
    if has_header is None:
        has_header = detector.is_header(candidate)
    if has_header is None:
        raise InvalidData(
            f"Line {line_numbers[candidate]} ({format_values(rows[candidate], _MAX_LISTED_CELLS)}) could be column "
            "names or data. Say which with header=true or header=false.",
            [{"header": True}, {"header": False}],
        )
    if has_header:
        return _build_named_layout(detector, candidate, context, has_row_names)
    first_data_row = next((index for index in range(candidate) if not is_title(rows[index])), candidate)
    return _build_unnamed_layout(detector, first_data_row, prediction_schema)


def _build_unnamed_layout(detector: HeaderDetector, first_data_row: int, schema: InputSchema | None) -> SheetLayout:
    width = detector.width
    data_rows = detector.rows[first_data_row:]
    nonempty_columns = [column for column in range(width) if _has_content(data_rows, column)]
    padding: list[int] = []
    # If the width matches the model's, an empty column is a feature whose values are missing.
    if nonempty_columns and (schema is None or width != len(schema.columns)):
        padding = [*range(nonempty_columns[0]), *range(nonempty_columns[-1] + 1, width)]
    line_filter = _build_line_filter(None, width, padding, detector)
    return SheetLayout(first_data_row, None, width, [], padding, line_filter, data_rows)


def _build_named_layout(
    detector: HeaderDetector, header_row: int, context: ParseContext, has_row_names: bool | None
) -> SheetLayout:
    header = detector.rows[header_row]
    names = _parse_names(header)
    data_rows = drop_comment_rows(detector.rows[header_row + 1 :])
    width = estimate_width(data_rows) if data_rows else len(names)
    is_one_name_short = len(names) == width - 1 and _has_content(data_rows, width - 1)
    if is_one_name_short and _is_first_column_index(data_rows, context, has_row_names):
        names.insert(0, "")
    while len(names) < width and not _has_content(data_rows, len(names)):
        names.append("")
    while len(names) > width and not names[-1]:
        names.pop()
    first_named = next((column for column, name in enumerate(names) if name and not _INDEX_NAME.fullmatch(name)), 0)
    padding = [column for column in range(first_named, len(names)) if not names[column]]
    line_filter = _build_line_filter(normalize_header(header), len(names), padding, detector)
    return SheetLayout(header_row + 1, names, len(names), list(range(first_named)), padding, line_filter, data_rows)


def _build_line_filter(
    header: list[str] | None, width: int, padding: list[int], detector: HeaderDetector
) -> LineFilter:
    is_distinctive = header is not None and len(header) > 1 and any(map(is_word, header))
    # A row may omit the trailing padding columns.
    min_width = next((column + 1 for column in reversed(range(width)) if column not in padding), 0)
    valid_widths = range(min_width, width + 1)
    hash_rows = (row for row in detector.rows if row[0].startswith("#") and not has_comment_prefix(row))
    has_hash_values = any(len(row) in valid_widths and "".join(row[1:]).strip() for row in hash_rows)
    return LineFilter(header if is_distinctive else None, valid_widths, detector.numeric_columns, has_hash_values)


def _parse_names(header: Row) -> list[str]:
    names = list(map(clean_text, header))
    # Remove a comment prefix, but not from a name such as `# of rooms`.
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    return names


def _has_content(rows: Sequence[Row], column: int) -> bool:
    return any(column < len(row) and row[column].strip() for row in rows)


def _is_first_column_index(rows: Sequence[Row], context: ParseContext, has_row_names: bool | None) -> bool:
    if context.options.index is not None:
        return context.options.index
    cells = [row[0].strip() for row in rows]
    if has_row_names is None:
        is_numbered = all(map(str.isdecimal, cells)) and is_strictly_monotonic(cells)
        has_row_names = is_numbered or all(map(is_word, cells))
    return has_row_names and len(set(cells)) == len(cells)
