"""The form part `labels`: a one-dimensional npy array or a JSON list, for a file that has no label column."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.lib.format import MAGIC_PREFIX

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, wrap_parser_errors
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.request.limits import Limits
from linsep.tables.formats import npy
from linsep.tables.formats.json_body.text import decode_within_limits, parse_json
from linsep.tables.table import Bytes, Cells, Table

SUPPORTED_FORMATS = ("npy", "parquet", "feather")
"""The formats that accept the part. The others need a label column to detect their header and their rows."""
_PREFIX_BYTES = 64


def attach_labels(table: Table, part: Bytes, limits: Limits) -> Table:
    """Return `table` with the labels in `part`. Loading it checks that there is one label for each row."""
    labels = _parse_labels(part, limits)

    def load_columns(numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        cells = table.load(numeric, verbatim)
        row_count = cells.numbers.shape[0]
        if row_count != len(labels.codes):
            raise InvalidData(
                f"There are {format_count(row_count, 'row')} but {format_count(len(labels.codes), 'label')}. "
                "Give one label for each."
            )
        return cells

    return replace(table, labels=labels, load=load_columns)


def _parse_labels(part: Bytes, limits: Limits) -> DictionaryColumn:
    prefix = bytes(part[:_PREFIX_BYTES])
    if prefix.startswith(MAGIC_PREFIX):
        with wrap_parser_errors("npy"):
            array = npy.read_array(part)
            if array.ndim == 1 and array.dtype.kind in "biufU":
                limits.check_cells(len(array))
                return npy.encode_labels(array)
    elif prefix.lstrip().startswith(b"["):
        values = parse_json(decode_within_limits(part, None, limits))
        if values:
            return DictionaryColumn.from_values(values)
    raise InvalidData("The part 'labels' must be a flat npy array, or a JSON list, with a label for each row.")
