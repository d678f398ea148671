"""Weka's ARFF, dense or sparse: one declaration for each column, followed by the rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import format_count, format_value, format_values, make_no_rows_error
from linsep.numerics.arrays import Indices, to_indices
from linsep.points import should_store_sparse
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.vocabulary import normalize_category
from linsep.schemas.cell_text import MISSING_MARKERS
from linsep.tables.formats.arff_header import TOKEN, VALUE, Attribute, parse_attributes, strip_quotes
from linsep.tables.formats.arrow.cells import FLOAT64, to_dictionary_column, try_parse_float64
from linsep.tables.table import Bytes, Cells, ParseContext, Table
from linsep.tables.text import iterate_lines

_DENSE_CELL = re.compile(rf" *+({VALUE.pattern})? *+(?:(,\s*+|\t\s*+)|%.*|$)")
_SPACED_ROW = re.compile(rf"(?P<tokens>(?:(?:{TOKEN.pattern})[\s,]*+)++)(?:%.*)?")
_SPARSE_CELL = re.compile(rf"\s*+(?:([0-9]{{1,9}})\s++({VALUE.pattern}))?\s*+(?:(,)|\}}\s*+(?:%.*|$))")
_SPECIAL_CHARACTER = re.compile(r"""['"{%\t]""")
"""A line without any of these can be split at its commas."""
_MISSING_MARKER = "?"
_MAX_ONE_HOT_CELLS = 10_000_000
"""In a larger sparse file, an attribute with the values 0 and 1 is one feature, so that its zeros are not stored."""


def open_table(data: Bytes, context: ParseContext) -> Table:
    lines = ((number, line) for number, line in iterate_lines(data, context.charset) if not line.startswith("%"))
    attributes = list(parse_attributes(lines))
    rows = list(lines)
    if not rows or not attributes:
        raise make_no_rows_error()
    return _ArffReader(attributes, rows, context).build_table()


class _ArffReader:
    """Holds the cells that the file spells out, as text in row-major order. A missing value is an empty text."""

    def __init__(self, attributes: list[Attribute], rows: list[tuple[int, str]], context: ParseContext) -> None:
        self._attributes = attributes
        self._limits = context.limits
        self._line_numbers = [line_number for line_number, _ in rows]
        width = len(attributes)
        sparse_lines = [line for _, line in rows if line.startswith("{")]
        self._is_sparse = bool(sparse_lines)
        stored_count = (len(rows) - len(sparse_lines)) * width + sum(line.count(",") + 1 for line in sparse_lines)
        context.limits.check_shape(len(rows), width, stored_count if sparse_lines else None)

        texts: list[str] = []
        columns: list[int] = []
        row_starts = [0]
        for line_number, line in rows:
            if line.startswith("{"):
                cells = _parse_sparse_row(line_number, line, width)
                texts += cells.values()
                columns += cells
            else:
                texts += _parse_dense_row(line_number, line, width)
                columns += range(width if sparse_lines else 0)
            row_starts.append(len(texts))
        self._texts = pa.array(texts, pa.large_string())
        self._columns = np.array(columns, np.intp)
        """The column of each of `_texts`, if the file has a sparse row."""
        self._row_starts = np.array(row_starts)

    def build_table(self) -> Table:
        attributes = self._attributes
        is_large = self._is_sparse and len(self._line_numbers) * len(attributes) > _MAX_ONE_HOT_CELLS
        categories = {
            column: attribute.values
            for column, attribute in enumerate(attributes)
            if attribute.type == "nominal" and not (is_large and attribute.values == ["0", "1"])
        }
        strings = {column for column, attribute in enumerate(attributes) if attribute.type == "string"}
        literals = [*categories.values(), *(self._load_raw_column(column).values for column in strings)]
        return Table(
            len(attributes),
            [attribute.name for attribute in attributes],
            self._load_columns,
            self._locate_row,
            is_untyped=True,
            categorical=list(categories),
            declared_categories=categories,
            quantities={column for column, attribute in enumerate(attributes) if attribute.type == "numeric"},
            strings=strings,
            implied_options=_find_implied_options(list(categories.values()), literals),
        )

    def _locate_row(self, row: int) -> str:
        return f"Line {self._line_numbers[row]}"

    @cached_property
    def _entries_by_column(self) -> sparse.csc_array:
        """For a file with sparse rows: 1 plus each stored cell's index in `_texts`."""
        entries = np.arange(1, len(self._columns) + 1)
        shape = (len(self._line_numbers), len(self._attributes))
        return sparse.csr_array((entries, self._columns, self._row_starts), shape).tocsc()

    def _take_texts(self, column: int) -> pa.ChunkedArray:
        """Return the cells of `column`, with null for those that a sparse row omits."""
        if not self._is_sparse:
            return pa.chunked_array([self._texts.take(self._row_starts[:-1] + column)])
        entries = self._entries_by_column[:, [column]].toarray()[:, 0]
        return pa.chunked_array([self._texts.take(pa.array(entries - 1, mask=entries == 0))])

    def _load_raw_column(self, column: int) -> DictionaryColumn:
        attribute = self._attributes[column]
        raw_column = to_dictionary_column(pc.fill_null(self._take_texts(column), attribute.default))
        if attribute.type == "date":
            return DictionaryColumn(list(map(attribute.convert_date, raw_column.values)), raw_column.codes)
        undeclared = set(raw_column.values).difference(attribute.values, [""]) if attribute.values else ()
        if undeclared:
            row, value = raw_column.find_first(undeclared.__contains__)
            raise InvalidData(
                f"{self._locate_row(row)} has {format_value(value)} for {format_value(attribute.name)}, which is "
                f"declared with the values {format_values(attribute.values)}. Correct it, or declare it."
            )
        return raw_column

    def _load_columns(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        row_count = len(self._line_numbers)
        self._limits.check_cells(row_count * len(verbatim))
        raw_columns = {column: self._load_raw_column(column) for column in verbatim}
        matrix = self._try_load_sparse(to_indices(numeric)) if self._is_sparse else None
        if matrix is not None:
            return Cells(
                matrix if should_store_sparse(matrix.shape, matrix.nnz) else matrix.toarray(), raw_columns, "."
            )

        self._limits.check_cells(row_count * len(numeric))
        numbers = np.zeros((row_count, len(numeric)), order="F")
        for index, column in enumerate(numeric):
            attribute = self._attributes[column]
            parsed = try_parse_float64(pc.fill_null(self._take_texts(column), attribute.default), ".", [""])
            if parsed.type == FLOAT64 and attribute.type != "date":
                numbers[:, index] = parsed.to_numpy()
            else:
                raw_columns[column] = self._load_raw_column(column)
        return Cells(numbers, raw_columns, ".")

    def _try_load_sparse(self, columns: Indices) -> sparse.csr_array | None:
        """Return `columns` as numbers, or None unless their stored cells are numbers and their omitted cells are 0."""
        if any(self._attributes[column].default != "0" for column in columns.tolist()):
            return None
        entries = self._entries_by_column[:, columns].tocsr()
        parsed = try_parse_float64(pa.chunked_array([self._texts.take(entries.data - 1)]), ".", [""])
        if parsed.type != FLOAT64:
            return None
        return sparse.csr_array((parsed.to_numpy().copy(), entries.indices, entries.indptr), entries.shape)


def _find_implied_options(declared: Sequence[Sequence[str]], literals: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Return the options under which the `declared` values stay distinct, and none of `literals` is a missing value.

    Both have one list for each column.
    """
    options: dict[str, Any] = {}
    if any(len(set(map(normalize_category, values))) < len(set(values)) for values in declared):
        options["spelling"] = "exact"
    markers = {value for values in literals for value in values if value and value in MISSING_MARKERS}
    if markers:
        options["missing_values"] = sorted(MISSING_MARKERS - markers - {""})
    return options


def _parse_dense_row(line_number: int, line: str, width: int) -> list[str]:
    """Split `line` at its commas or, if that gives another number of cells than `width`, at its spaces too."""
    has_special_character = _SPECIAL_CHARACTER.search(line)
    if not has_special_character:
        cells = list(map(str.strip, line.split(",")))
        if len(cells) == width:
            return ["" if cell == _MISSING_MARKER else cell for cell in cells]
    spaced_row = _SPACED_ROW.fullmatch(line)
    cells = TOKEN.findall(spaced_row["tokens"]) if spaced_row else []
    if len(cells) != width:
        cells = [match[1] or "" for match in _match_cells(_DENSE_CELL, line_number, line)]
    if len(cells) != width:
        raise InvalidData(
            f"Line {line_number} has {format_count(len(cells), 'value')} for {format_count(width, 'attribute')}. "
            "Correct it."
        )
    return list(map(_parse_cell, cells))


def _parse_sparse_row(line_number: int, line: str, width: int) -> Mapping[int, str]:
    matches = _match_cells(_SPARSE_CELL, line_number, line.removeprefix("{"))
    entries = [(int(match[1]), _parse_cell(match[2])) for match in matches if match[1]]
    cells = dict(entries)
    if len(cells) < len(entries) or max(cells, default=0) >= width:
        raise InvalidData(f"Line {line_number} must give each index once, from 0 to {width - 1}. Correct it.")
    return cells


def _parse_cell(cell: str) -> str:
    """Only a question mark without quotes is a missing value."""
    return "" if cell == _MISSING_MARKER else strip_quotes(cell)


def _match_cells(pattern: re.Pattern[str], line_number: int, line: str) -> Iterator[re.Match[str]]:
    """Yield one match for each cell. The last group of `pattern` is the separator, which the final cell lacks."""
    offset = 0
    while match := pattern.match(line, offset):
        yield match
        if not match[pattern.groups]:
            return
        offset = match.end()
    raise MalformedBody(
        f"Line {line_number} cannot be read from {format_value(line[offset:])} on. "
        "Close its quote, or remove its weight in braces."
    )
