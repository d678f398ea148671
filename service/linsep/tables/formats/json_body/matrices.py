"""Parses a large JSON matrix of numbers in chunks with simdjson, without creating a Python object for each value.

This module raises only for the size limits. Any other input falls back to the general parser, which reports errors.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np
import simdjson

from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.request.limits import Limits
from linsep.tables.table import Cells, select_columns

_CHUNK_BYTES = 1 << 18
"""A chunk and the parser's buffers fit in the CPU cache."""
_CLOSING_BRACKET = re.compile(rb"\]")
_ROW_TERMINATOR = re.compile(rb"[ \t\r\n]*+([,\]])")


@dataclass(slots=True)
class NumberRows:
    width: int
    row_count: int
    _chunks: list[memoryview]
    """Each is the text of whole rows, separated by commas."""
    _blocks: list[Matrix]
    """The parsed numbers of each chunk, until `_take_blocks` releases them."""

    @classmethod
    def parse(cls, text: memoryview, start: int, limits: Limits) -> tuple[Self, int] | None:
        """Parse from `start`, the offset after the opening bracket. Also return the offset after the closing one."""
        parser = simdjson.Parser()
        matrix = cls(0, 0, [], [])
        while extent := _find_next_chunk(text, start):
            row_count, end = extent
            block = _try_parse_block(parser, text[start:end], row_count)
            if block is None or matrix.width not in (0, block.shape[1]):
                return None
            matrix.width = block.shape[1]
            matrix.row_count += row_count
            limits.check_shape(matrix.row_count, matrix.width)
            matrix._chunks.append(text[start:end])
            matrix._blocks.append(block)
            terminator = _ROW_TERMINATOR.match(text, end)
            if terminator is None:
                return None
            start = terminator.end()
            if terminator[1] == b"]":
                return matrix, start
        return None

    def __len__(self) -> int:
        return self.row_count

    def __add__(self, other: Self) -> Self:
        blocks = self._take_blocks() + other._take_blocks()
        return type(self)(self.width, self.row_count + other.row_count, self._chunks + other._chunks, blocks)

    def load_columns(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        """Implement `Table.load`. Each block is freed as soon as it has been copied."""
        numbers = np.empty((self.row_count, len(numeric)))
        blocks = self._take_blocks() if numeric else []
        end = self.row_count
        while blocks:
            block = select_columns(blocks.pop(), numeric)
            numbers[end - len(block) : end] = block
            end -= len(block)
        raw_columns = {column: DictionaryColumn.from_values(list(self._iterate_values(column))) for column in verbatim}
        return Cells(numbers, raw_columns)

    def _take_blocks(self) -> list[Matrix]:
        """Transfer ownership of the blocks, so that the numbers are in memory once. A second call parses them again."""
        blocks = self._blocks
        self._blocks = []
        if blocks:
            return blocks
        parser = simdjson.Parser()
        return [_flatten_rows(_parse_chunk(parser, chunk)).reshape(-1, self.width) for chunk in self._chunks]

    def _iterate_values(self, column: int) -> Iterator[int | float]:
        parser = simdjson.Parser()
        for chunk in self._chunks:
            yield from list(map(itemgetter(column), _parse_chunk(parser, chunk)))


def _find_next_chunk(text: memoryview, start: int) -> tuple[int, int] | None:
    """Return the row count and the end offset of the chunk at `start`, or None if its lists are nested."""
    first_closing = _CLOSING_BRACKET.search(text, start)
    if first_closing is None:
        return None
    window = np.frombuffer(text[start : max(start + _CHUNK_BYTES, first_closing.end())], np.uint8)
    closing = np.flatnonzero(window == ord("]"))
    opening = np.flatnonzero(window == ord("["))[: len(closing)]
    # The first unmatched closing bracket ends the matrix.
    unmatched = np.flatnonzero(closing[: len(opening)] < opening)
    row_count = int(unmatched[0]) if len(unmatched) else len(opening)
    if row_count == 0 or (closing[: row_count - 1] > opening[1:row_count]).any():
        return None
    return row_count, start + int(closing[row_count - 1]) + 1


def _try_parse_block(parser: simdjson.Parser, chunk: memoryview, row_count: int) -> Matrix | None:
    """Return None unless `chunk` is `row_count` equally long lists of numbers."""
    try:
        rows = _parse_chunk(parser, chunk)
        numbers = _flatten_rows(rows)
        widths = set(map(len, rows))
    except ValueError, TypeError, RuntimeError:
        return None
    return numbers.reshape(row_count, -1) if len(rows) == row_count and len(widths) == 1 and len(numbers) else None


def _flatten_rows(rows: Any) -> Vector:
    return np.frombuffer(rows.as_buffer(of_type="d"))


def _parse_chunk(parser: simdjson.Parser, chunk: memoryview) -> Any:
    return parser.parse(b"".join((b"[", chunk, b"]")))
