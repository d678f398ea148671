"""Opens one sheet of a workbook as a `Table`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from linsep.errors import InvalidData, InvalidOption
from linsep.errors.messages import format_count, format_value, format_values, make_no_rows_error, wrap_parser_errors
from linsep.recipe.vocabulary import format_category
from linsep.schemas.model import Note
from linsep.tables.cell_syntax import normalize_name
from linsep.tables.formats.sheet.layout import SAMPLE_ROW_COUNT, infer_layout
from linsep.tables.formats.sheet.skipped_lines import describe_skipped_lines
from linsep.tables.formats.xlsx.archive import SheetMetadata, read_sheet_metadata
from linsep.tables.number_format import NumberFormat
from linsep.tables.table import Bytes, Cells, ParseContext, Table, load_lists

_MAX_LISTED_ROWS = 20


def open_table(data: Bytes, context: ParseContext) -> Table:
    with wrap_parser_errors("xlsx"):
        metadata_by_sheet = read_sheet_metadata(data, context.limits)
        sheet = _select_sheet(CalamineWorkbook.from_filelike(pa.BufferReader(data)), context.options.sheet)
        rows = _read_rows(sheet, context.options.skip_lines)
    nonempty_lines = [line for line, row in rows.items() if any(type(cell) is not str or cell.strip() for cell in row)]
    if not nonempty_lines:
        raise make_no_rows_error()
    sample = [_format_row(rows[line]) for line in nonempty_lines[:SAMPLE_ROW_COUNT]]
    layout = infer_layout(sample, nonempty_lines, context, has_row_names=False)

    lines: Sequence[int]
    if context.is_labelled:
        lines = nonempty_lines[layout.first_data_row :]
    elif layout.names:
        # In prediction an empty row is kept, so that the predictions align with the rows.
        lines = range(nonempty_lines[layout.first_data_row - 1] + 1, nonempty_lines[-1] + 1)
    else:
        lines = range(nonempty_lines[layout.first_data_row], nonempty_lines[-1] + 1)
    text_lines = (line for line in lines if type(rows[line][0]) is type(rows[line][-1]) is str)
    skipped_lines = {line for line in text_lines if layout.line_filter.should_skip(_format_row(rows[line]))}
    data_lines = [line for line in lines if line not in skipped_lines]
    if not data_lines:
        raise make_no_rows_error()
    context.limits.check_shape(len(data_lines), layout.width)

    number_format = NumberFormat.create(context.options.decimal, context.schema, None, layout.width)
    load = partial(_load_columns, [rows[line] for line in data_lines], number_format)
    table = layout.build_table(load, lambda row: f"Line {data_lines[row]}", context, number_format)
    hidden_notes = _describe_hidden_cells(metadata_by_sheet.get(sheet.name, SheetMetadata()), data_lines, table)
    table.notes = [*describe_skipped_lines(sorted(skipped_lines)), *hidden_notes]
    return table


def _read_rows(sheet: CalamineSheet, skip_lines: int) -> dict[int, list[Any]]:
    """Return the rows by their line number. Each starts at column A, and an error cell becomes its text."""
    first_row, first_column = sheet.start or (0, 0)
    rows: Sequence[Sequence[Any]] = sheet.to_python(preserve_errors=True)
    return {
        line: [""] * first_column + [cell.value if type(cell) is CellError else cell for cell in row]
        for line, row in enumerate(rows, first_row + 1)
        if line > skip_lines
    }


def _format_row(row: list[Any]) -> list[str]:
    return [cell if isinstance(cell, str) else format_category(cell) for cell in row]


def _describe_hidden_cells(metadata: SheetMetadata, lines: list[int], table: Table) -> Iterator[Note]:
    if rows := [row for row, line in enumerate(lines) if line in metadata.hidden_rows]:
        message = (
            f"The sheet hides or filters out {format_count(len(rows), 'row')}, read like any other: "
            f"line {format_values([lines[row] for row in rows])}. Delete any that should be left out."
        )
        yield Note(code="hidden-rows", message=message, rows=rows[:_MAX_LISTED_ROWS])
    data_columns = (column for column in range(table.width) if column not in table.padding)
    columns = [column for column in data_columns if any(column + 1 in numbers for numbers in metadata.hidden_columns)]
    if columns:
        names = [table.names[column] if table.names else column + 1 for column in columns]
        message = (
            f"The sheet hides {format_count(len(columns), 'column')}, read like any other: {format_values(names)}. "
            "Skip any that should be left out with ignore."
        )
        yield Note(code="hidden-columns", message=message)


def _select_sheet(workbook: CalamineWorkbook, requested_name: str | None) -> CalamineSheet:
    """Return the sheet named `requested_name`, or by default the only visible sheet that has a table."""
    load_sheet = partial(workbook.get_sheet_by_name, load_merged_cells=False)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if requested_name is not None:
        names = {normalize_name(sheet.name): sheet.name for sheet in sheets}
        if normalize_name(requested_name) not in names:
            raise InvalidOption(
                f"sheet: there is no sheet {format_value(requested_name)}. There are {format_values(names.values())}.",
                [{"sheet": name} for name in names.values()],
            )
        return load_sheet(names[normalize_name(requested_name)])
    visible = [load_sheet(sheet.name) for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    nonempty = [sheet for sheet in visible if sheet.height]
    # A sheet with a single row or column probably holds notes.
    candidates = [sheet for sheet in nonempty if min(sheet.height, sheet.width) > 1] or nonempty
    if len(candidates) > 1:
        raise InvalidData(
            f"The sheets {format_values([sheet.name for sheet in candidates])} hold data. Pick one with sheet=NAME.",
            [{"sheet": sheet.name} for sheet in candidates],
        )
    if not candidates:
        raise make_no_rows_error()
    return candidates[0]


def _load_columns(
    rows: list[list[Any]], number_format: NumberFormat, numeric: Sequence[int], verbatim: Sequence[int]
) -> Cells:
    cells = load_lists(rows, numeric, verbatim)
    unconverted = (cells.raw_columns[column] for column in numeric if column in cells.raw_columns)
    texts = (value for raw_column in unconverted for value in raw_column.values if isinstance(value, str))
    cells.decimal_mark = number_format.infer_mark(texts)
    return cells
