"""Opens CSV, TSV or space-aligned text as a `Table`.

Arrow parses a regular file directly to float64. If a cell fails to convert, Arrow parses the file again as text. If
the rows are irregular, Python's csv module first normalizes them to TSV.
"""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import format_count, make_no_rows_error, wrap_parser_errors
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.missing_values import NUMERIC_MISSING_MARKERS
from linsep.schemas.cell_text import clean_text
from linsep.tables.cell_syntax import is_number, is_word
from linsep.tables.formats.arrow.cells import FLOAT64, to_cells, try_parse_float64
from linsep.tables.formats.delimited.records import LINE_ENDS_ADVICE, Record, RecordReader
from linsep.tables.formats.sheet.layout import SheetLayout, infer_layout
from linsep.tables.formats.sheet.skipped_lines import describe_skipped_lines, has_comment_prefix, normalize_header
from linsep.tables.number_format import NumberFormat
from linsep.tables.table import Bytes, Cells, ParseContext, Table
from linsep.tables.text import CHUNK_BYTES, decode_to_utf8

_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
_QUOTED_ROW_NUMBER = re.compile(r'"[0-9]+"(?:."[^"]*")*+.-?[0-9]')
"""R quotes the row number, and no other number."""
_HASH_LINE = re.compile(rb"#(?<![^\r\n]#)[^\r\n]*+")
"""A line that starts with `#`."""
_SAMPLE_CELL_COUNT = 100
_FLAT_PARSE_THRESHOLD = 300
"""With fewer rows and more columns than this, Arrow's overhead for each column exceeds the cost of the cells."""
_MIN_ROWS_PER_BLOCK = 1000
"""Arrow has a fixed overhead for each column of each block."""
_MIN_BLOCK_BYTES = 1 << 17
_MAX_BLOCK_BYTES = 1 << 27
_TARGET_BLOCK_COUNT = 4
_TAIL_BYTES = 1 << 16


def open_table(data: Bytes, context: ParseContext) -> Table:
    return _DelimitedReader(decode_to_utf8(data, context.charset), context).table


class _DelimitedReader:
    def __init__(self, data: Bytes, context: ParseContext) -> None:
        self._context = context
        markers = NUMERIC_MISSING_MARKERS if context.missing_values is None else {"", *context.missing_values}
        self._null_values = [prefix + marker for marker in markers for prefix in ("", " ")]
        data = _strip_trailing_empty_rows(memoryview(data))
        self._records = RecordReader(data, context)
        self._delimiter = self._records.delimiter

        sample = self._records.sample_records()
        _check_sample(sample, data, context)
        layout = self._infer_layout(sample)
        self._line_filter = layout.line_filter
        self._first_line_number = self._find_first_data_line(sample, layout)
        data_rows = (row for _, row in sample[layout.first_data_row :] if not self._line_filter.should_skip(row))
        self._sample_rows = list(islice(data_rows, 1 + _SAMPLE_CELL_COUNT // layout.width)) or [sample[-1][1]]

        self._body = data[self._records.find_byte_offset(self._first_line_number) :]
        self._is_normalized = False
        counts = _count_characters(self._body, '\n\r"#')
        self._line_count = max(counts["\n"], counts["\r"], 1)
        self._has_quotes = counts['"'] > 0
        self._has_unbalanced_quotes = counts['"'] % 2 == 1
        self._has_hash = counts["#"] > 0
        context.limits.check_shape(self._line_count, layout.width)
        self._block_size = _choose_block_size(len(self._body), self._line_count)

        self._line_numbers = array("q")
        """The line numbers of the first data rows, which `_locate_row` extends from `_remaining_line_numbers`."""
        self._remaining_line_numbers = (
            line_number for line_number, cells in self._iterate_records() if not self._line_filter.should_skip(cells)
        )
        self._number_format = NumberFormat.create(
            context.options.decimal, context.schema, self._records.get_delimiter_name(), layout.width
        )
        self.table = layout.build_table(self._load_columns, self._locate_row, context, self._number_format)

    def _infer_layout(self, sample: list[Record]) -> SheetLayout:
        line_numbers, rows = zip(*sample, strict=True)
        last_data_line = next((line for line, row in reversed(sample) if not has_comment_prefix(row)), line_numbers[-1])
        has_row_names = self._detect_row_names(next(self._records.iterate_lines(last_data_line - 1)))
        layout = infer_layout(rows, line_numbers, self._context, has_row_names=has_row_names)
        if layout.first_data_row == len(rows):
            raise make_no_rows_error()
        return layout

    def _detect_row_names(self, line: str) -> bool | None:
        """Whether a data `line` with more cells than the header starts with a row name, or None if undetermined."""
        if _QUOTED_ROW_NUMBER.match(line):
            return True
        # An unquoted decimal comma also adds a cell.
        if self._delimiter == "," and line.lstrip(" -")[:1].isdigit():
            return False
        return None

    def _find_first_data_line(self, sample: list[Record], layout: SheetLayout) -> int:
        if layout.names and not self._context.is_labelled:
            # In prediction, empty rows directly below the header are data, although the sample omits them.
            header_line, _ = sample[layout.first_data_row - 1]
            _header, first_record = islice(self._records.iterate_records(header_line), 2)
            return first_record[0]
        return sample[layout.first_data_row][0]

    def _iterate_records(self) -> Iterator[Record]:
        """Skip empty records, except full-width ones in prediction, where the output must align with the input."""
        for line_number, cells in self._records.iterate_records(self._first_line_number):
            if "".join(cells).strip() or (not self._context.is_labelled and len(cells) == self.table.width):
                yield line_number, cells

    def _locate_row(self, row: int) -> str:
        """The line numbers are cached, so that any number of calls takes one pass over the file."""
        line_numbers = self._line_numbers
        line_numbers.extend(islice(self._remaining_line_numbers, max(0, row + 1 - len(line_numbers))))
        return f"Line {line_numbers[row] if row < len(line_numbers) else self._first_line_number + row}"

    def _load_columns(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        if not self._is_normalized:
            try:
                cells = self._parse_body(numeric, verbatim)
                if not self._needs_normalization(cells, numeric):
                    return cells
            except pa.ArrowInvalid:
                pass
            self._normalize_body()
        with wrap_parser_errors("CSV"):
            return self._parse_body(numeric, verbatim)

    def _needs_normalization(self, cells: Cells, numeric: Sequence[int]) -> bool:
        """Whether `cells` may contain an irregularity that Arrow accepts silently. A false positive only costs time."""
        return (
            self._has_multiline_cells(cells)
            or (self._context.is_labelled and _has_empty_rows(cells, numeric))
            or self._has_comments()
            or self._has_repeated_header(cells, numeric)
        )

    def _has_multiline_cells(self, cells: Cells) -> bool:
        """An unclosed quote makes one cell of the rows that follow it."""
        if self._has_unbalanced_quotes:
            return True
        texts = (value for raw_column in cells.raw_columns.values() for value in raw_column.values if value)
        return self._has_quotes and any("\n" in text or "\r" in text for text in texts)

    def _has_comments(self) -> bool:
        if not self._has_hash:
            return False
        lines = (str(match[0], "utf-8") for match in _HASH_LINE.finditer(self._body))
        return any(self._line_filter.is_comment(line.split(self._delimiter)) for line in lines)

    def _has_repeated_header(self, cells: Cells, numeric: Sequence[int]) -> bool:
        """Whether every loaded column has its own name among its values."""
        names = self.table.names
        if not names or not self._line_filter.header:
            return False
        if any(column not in cells.raw_columns and is_word(names[column]) for column in numeric):
            return False
        named_values = [(names[column], raw.values) for column, raw in cells.raw_columns.items() if names[column]]
        # The smallest dictionary almost always gives the answer.
        named_values.sort(key=lambda pair: len(pair[1]))
        return bool(named_values) and all(
            set(normalize_header([name])) <= set(normalize_header(values)) for name, values in named_values
        )

    def _normalize_body(self) -> None:
        """Rewrite the body as TSV with rows of equal length, and without empty rows, comments or repeated headers."""
        width = self.table.width
        min_width = min(self._line_filter.valid_widths)
        skipped_lines = []
        buffer = io.BytesIO()
        text = io.TextIOWrapper(buffer, "utf-8", newline="")
        writer = csv.writer(text, delimiter="\t")
        for line_number, cells in self._iterate_records():
            if self._has_quotes and any(map(self._contains_rows, cells)):
                raise MalformedBody(
                    f"Line {line_number} opens a quote that runs on over the next rows. Close or remove it."
                )
            if self._line_filter.should_skip(cells):
                skipped_lines.append(line_number)
                continue
            if len(cells) < min_width or "".join(cells[width:]).strip():
                raise InvalidData(
                    f"Line {line_number} has {format_count(len(cells), 'cell')}, but "
                    f"{'the header has' if self.table.names else 'other lines have'} {width}. Correct the line, or "
                    f"put quotes around cells that hold {self._delimiter!r}. If the table was misread, set delimiter, "
                    "skip_lines or index."
                )
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
        text.detach()
        if not buffer.tell():
            raise make_no_rows_error()
        self.table.notes = describe_skipped_lines(skipped_lines)
        # `getvalue` shares the bytes without a copy. A view from `getbuffer` could outlive `buffer`.
        self._body = memoryview(buffer.getvalue())
        self._delimiter = "\t"
        self._is_normalized = True
        self._has_quotes = True
        self._block_size = _MAX_BLOCK_BYTES

    def _contains_rows(self, cell: str) -> bool:
        """Whether the later lines of `cell` have enough delimiters to be rows, and not paragraphs of text."""
        if "\n" not in cell and "\r" not in cell:
            return False
        _, *lines = cell.splitlines()
        min_count = self.table.width - 1
        if self._has_unbalanced_quotes:
            return any(line.count(self._delimiter) >= min_count for line in lines)
        # Two stray quotes enclose whole rows. In prose a comma is followed by a space, or ends its line.
        row_delimiter = re.compile(re.escape(self._delimiter) + r"(?=\S)")
        is_row = [len(row_delimiter.findall(line)) >= max(min_count, 1) for line in lines]
        return any(is_row) and all(is_row[:-1])

    def _parse_body(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        cells = None
        if self._line_count < _FLAT_PARSE_THRESHOLD < len(numeric):
            cells = self._try_parse_flat(numeric, verbatim)
        return cells or self._try_parse_typed(numeric, verbatim) or self._parse_as_text(numeric, verbatim)

    def _try_parse_flat(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells | None:
        """Parse all cells as one Arrow array. Return None unless every numeric cell is a plain number."""
        if self._has_quotes or self._context.missing_values:
            return None
        if self._number_format.infer_mark(self._sample_rows[0]) != ".":
            return None
        lines = [line for line in bytes(self._body).splitlines() if line]
        rows = pc.split_pattern(pa.array(lines, pa.large_string()), self._delimiter)
        if set(pc.list_value_length(rows).to_pylist()) != {self.table.width}:
            return None
        cells = rows.flatten()
        row_starts = self.table.width * np.arange(len(lines))
        try:
            numbers = cells.take(np.add.outer(row_starts, numeric).ravel()).cast(FLOAT64)
        except pa.ArrowInvalid:
            return None
        raw_columns = {
            column: DictionaryColumn.from_values(cells.take(row_starts + column).to_pylist()) for column in verbatim
        }
        return Cells(numbers.to_numpy().reshape(len(lines), -1).copy(), raw_columns, ".")

    def _try_parse_typed(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells | None:
        """Parse with the decimal mark and column types of the sample. Return None if they do not fit every cell."""
        sample = [(column, row[column]) for row in self._sample_rows for column in numeric if column < len(row)]
        decimal_mark = self._number_format.infer_mark(cell for _, cell in sample)
        if decimal_mark is None:
            return None
        text_columns = {column for column, cell in sample if not is_number(cell) and is_word(clean_text(cell))}
        types = dict.fromkeys(numeric, FLOAT64) | dict.fromkeys([*verbatim, *text_columns], _DICTIONARY_TYPE)
        try:
            return to_cells(self._read_csv(types, decimal_mark), numeric, verbatim, decimal_mark)
        except pa.ArrowInvalid as error:
            if "conversion error" not in str(error):
                raise
            return None

    def _parse_as_text(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        """Parse every column as text, infer the decimal mark from all cells, and convert each column separately."""
        texts = self._read_csv(dict.fromkeys(numeric, pa.string()) | dict.fromkeys(verbatim, _DICTIONARY_TYPE), ".")
        columns = texts.columns
        numeric_texts = columns[: len(numeric)]
        distinct_texts = chain.from_iterable(pc.unique(column).to_pylist() for column in numeric_texts)
        decimal_mark = self._number_format.infer_mark(distinct_texts)
        columns[: len(numeric)] = [
            try_parse_float64(column, decimal_mark, self._null_values) for column in numeric_texts
        ]
        return to_cells(pa.table(columns, texts.column_names), numeric, verbatim, decimal_mark)

    def _read_csv(self, types: dict[int, pa.DataType], decimal_mark: str) -> pa.Table:
        """Return the columns that are keys of `types`, in that order."""
        types_by_name = {str(column): data_type for column, data_type in types.items()}
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._body),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self.table.width))),
                block_size=self._block_size,
                use_threads=len(self._body) > self._block_size,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char='"' if self._has_quotes else False,
                newlines_in_values=self._has_quotes,
                ignore_empty_lines=self.table.width > 1,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types_by_name,
                include_columns=list(types_by_name) or ["0"],
                null_values=self._null_values,
                decimal_point=decimal_mark,
                check_utf8=False,
            ),
        )


def _check_sample(sample: list[Record], data: memoryview, context: ParseContext) -> None:
    """Reject an empty file, and a single unterminated line unless it is one point for the model."""
    if not sample:
        raise make_no_rows_error()
    _, first_row = sample[0]
    is_point = context.schema is not None and not context.is_labelled and len(first_row) == len(context.schema.columns)
    if len(sample) == 1 and not is_point and not re.search(rb"[\r\n]", data):
        raise InvalidData(f"The table is one line of {format_count(len(first_row), 'cell')}. {LINE_ENDS_ADVICE}")


def _choose_block_size(byte_count: int, line_count: int) -> int:
    parallel_size = min(max(byte_count // _TARGET_BLOCK_COUNT, _MIN_BLOCK_BYTES), CHUNK_BYTES)
    min_size = _MIN_ROWS_PER_BLOCK * byte_count // line_count
    return min(max(parallel_size, min_size), _MAX_BLOCK_BYTES)


def _has_empty_rows(cells: Cells, numeric: Sequence[int]) -> bool:
    """Whether some row is blank or NaN in every loaded column."""
    # The smallest dictionary almost always gives the answer.
    dictionaries = sorted((raw_column.values for raw_column in cells.raw_columns.values()), key=len)
    if not all(any(map(_is_blank, values)) for values in dictionaries):
        return False
    masks = [raw_column.match_rows(_is_blank) for raw_column in cells.raw_columns.values()]
    masks += [
        np.isnan(cells.numbers[:, index]) for index, column in enumerate(numeric) if column not in cells.raw_columns
    ]
    return bool(np.logical_and.reduce(masks).any())


def _is_blank(text: str | None) -> bool:
    return not (text and text.strip())


def _strip_trailing_empty_rows(data: memoryview) -> memoryview:
    """Remove the rows of bare delimiters that spreadsheets write below the data."""
    tail = bytes(data[-_TAIL_BYTES:])
    content_end = len(tail.rstrip(b",;| \t\r\n\x1a"))
    line_end = re.compile(rb"[\r\n]").search(tail, content_end)
    return data[: len(data) - len(tail) + line_end.end()] if line_end else data


def _count_characters(body: memoryview, characters: str) -> dict[str, int]:
    """Count the occurrences in `body` of each of the ASCII `characters`."""
    counts = dict.fromkeys(characters, 0)
    for start in range(0, len(body), CHUNK_BYTES):
        chunk = bytes(body[start : start + CHUNK_BYTES])
        for character in characters:
            if ord(character) in chunk:
                counts[character] += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character)))
    return counts
