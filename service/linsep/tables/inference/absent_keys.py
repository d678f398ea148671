"""A key that a JSON object lacks is a missing value, whether or not another object in the batch has that key."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from linsep.errors.messages import format_values
from linsep.model.input_schema import InputSchema
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.request.limits import Limits
from linsep.schemas.model import Note
from linsep.schemas.reading import Unknown
from linsep.tables.cell_syntax import normalize_name
from linsep.tables.table import Cells, Table


def append_absent_columns(table: Table, schema: InputSchema, policy: Unknown, limits: Limits) -> Table:
    """Return `table` with a column of missing values for each column that the model needs and no object has.

    `table` is returned unchanged, to be refused for its absent columns, if `policy` refuses those missing values or if
    it has none of the model's columns.
    """
    if not table.has_optional_keys or table.names is None or set(table.names).issuperset(schema.required_columns):
        return table
    keys = set(map(normalize_name, table.names))
    absent = [name for name in schema.required_columns if normalize_name(name) not in keys]
    if not absent or keys.isdisjoint(map(normalize_name, schema.columns)):
        return table
    if policy == "error" and any(schema.recipe.get_encoder(name).fill is None for name in absent):
        return table
    message = f"No row has the key {format_values(absent)}, so those values were read as missing."
    return replace(
        table,
        width=table.width + len(absent),
        names=[*table.names, *absent],
        load=partial(_load_columns, table, limits),
        notes=[*table.notes, Note(code="columns-absent", message=message, columns=[*absent])],
    )


def _load_columns(table: Table, limits: Limits, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
    """`Table.load`, in which the columns from `table.width` on hold only missing values."""
    present = [index for index, column in enumerate(numeric) if column < table.width]
    cells = table.load([numeric[index] for index in present], [column for column in verbatim if column < table.width])
    row_count = cells.numbers.shape[0]
    limits.check_cells(row_count * (len(numeric) + len(verbatim)))
    numbers = np.full((row_count, len(numeric)), np.nan, order="F")
    numbers[:, present] = cells.numbers
    missing = DictionaryColumn([None], np.zeros(row_count, np.intp))
    return Cells(numbers, cells.raw_columns | {column: missing for column in verbatim if column >= table.width})
