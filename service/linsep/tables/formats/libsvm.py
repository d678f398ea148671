"""LIBSVM: each line has a label, followed by `index:value` for each nonzero feature."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, make_no_rows_error
from linsep.model.input_schema import InputSchema
from linsep.numerics.arrays import Indices
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.tables.formats.sparse import SparseRows
from linsep.tables.table import Bytes, ParseContext, Table
from linsep.tables.text import CHUNK_BYTES, iterate_lines

_LABEL_AND_QID = re.compile(r"(?:([^\s:,]++)(?:\s++|$))?+(?:qid:[0-9]++(?:\s++|$))?+")
"""Both are optional. A `qid` groups rows for ranking, and is ignored."""
_PAIR = r"[0-9]{1,15}:[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_ZERO_BASED_COMMENT = "# Column indices are zero-based"
"""scikit-learn's `dump_svmlight_file` writes this line if it is given a comment."""


def open_table(data: Bytes, context: ParseContext) -> Table:
    line_numbers = array("q")
    row_lengths = array("q")
    indices = array("q")
    values = array("d")
    labels: list[str | None] = []
    reader = _LineReader(data, context)
    for chunk in reader.iterate_chunks():
        pairs = _parse_pairs(chunk)
        indices.frombytes(pairs["index"].to_numpy().tobytes())
        values.frombytes(pairs["value"].to_numpy().tobytes())
        line_numbers.extend(chunk.line_numbers)
        row_lengths.extend([row.count(":") for row in chunk.rows])
        labels += chunk.labels
        context.limits.check_cells(max(len(line_numbers), len(values)))
    if not line_numbers:
        raise make_no_rows_error()
    columns = np.frombuffer(indices, np.int64)
    index_base = _infer_index_base(columns, context.schema) if reader.index_base is None else reader.index_base
    columns -= index_base
    rows = SparseRows(
        row_starts=np.cumulative_sum(np.frombuffer(row_lengths, np.int64), include_initial=True),
        columns=columns,
        values=np.frombuffer(values),
        load_raw_column=partial(reader.load_raw_column, index_base),
        locate_row=lambda row: f"Line {line_numbers[row]}",
        index_base=index_base,
    )
    table = rows.to_table(context)
    return replace(table, is_untyped=True, labels=DictionaryColumn.from_values(labels), index_base=index_base)


def _infer_index_base(indices: Indices, schema: InputSchema | None) -> int:
    """Return 1 for LIBSVM's own convention, or 0 for scikit-learn's.

    In training either base gives the same fit. For a model that has no base, `indices` must rule one of them out.
    """
    if indices.min(initial=1) == 0:
        return 0
    if schema is None or schema.format_version < 3 or not len(indices):
        return 1
    positions = schema.origin.positions
    last_position = max(positions.columns) if positions else len(schema.columns)
    if indices.max() >= last_position:
        return 1
    raise InvalidData(
        f"The rows have neither index 0 nor index {last_position}, so the features could count from 0 or from 1, and "
        "the model was not fitted to LIBSVM. Set index_base=0 (scikit-learn) or index_base=1 (LIBSVM's own tools).",
        [{"index_base": 0}, {"index_base": 1}],
    )


@dataclass
class _Chunk:
    """Consecutive lines, as parallel lists."""

    line_numbers: list[int] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    """The `index:value` pairs of each line, separated by spaces."""


class _LineReader:
    def __init__(self, data: Bytes, context: ParseContext) -> None:
        self._data = data
        self._charset = context.charset
        self.index_base = context.index_base
        """If None, `iterate_chunks` sets it when a comment declares the base."""

    def iterate_chunks(self) -> Iterator[_Chunk]:
        chunk = _Chunk()
        size = 0
        for line_number, line in iterate_lines(self._data, self._charset):
            if self.index_base is None and line == _ZERO_BASED_COMMENT:
                self.index_base = 0
            text = line.partition("#")[0]
            if not text:
                continue
            if not text.isascii():
                # Replace Unicode whitespace.
                text = " ".join(text.split())
            prefix = _LABEL_AND_QID.match(text)
            assert prefix is not None
            chunk.line_numbers.append(line_number)
            chunk.labels.append(prefix[1])
            chunk.rows.append(text[prefix.end() :].replace("\t", " "))
            size += len(text)
            if size > CHUNK_BYTES:
                yield chunk
                chunk = _Chunk()
                size = 0
        yield chunk

    def load_raw_column(self, index_base: int, column: int) -> DictionaryColumn:
        pattern = re.compile(rf" 0*{column + index_base}:(\S+)")
        matches = (pattern.search(" " + row) for chunk in self.iterate_chunks() for row in chunk.rows)
        return DictionaryColumn.from_values([match[1] if match else "0" for match in matches])


def _parse_pairs(chunk: _Chunk) -> pa.Table:
    """Return the columns `index` and `value`. Arrow validates and converts the pairs much faster than Python."""
    is_valid = pc.match_substring_regex(pa.array(chunk.rows, pa.large_string()), rf"^(?:{_PAIR}(?: +|$))*$")
    invalid_row = pc.index(is_valid, False).as_py()
    if invalid_row >= 0:
        token = next(token for token in chunk.rows[invalid_row].split(" ") if token and not re.fullmatch(_PAIR, token))
        raise InvalidData(
            f"Line {chunk.line_numbers[invalid_row]} has {format_value(token)} where LIBSVM has index:value. "
            "Write each line as '+1 1:0.5 3:2'. With curl, use --data-binary, which keeps the line ends."
        )
    text = " ".join(["index:value", *chunk.rows, ""]).replace(" ", "\n").encode()
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text)),
        pyarrow.csv.ParseOptions(delimiter=":"),
        pyarrow.csv.ConvertOptions(column_types={"index": pa.int64(), "value": pa.float64()}),
    )
