"""Arrow's IPC formats: the file format, which is Feather version 2, and the stream format."""

import pyarrow as pa
import pyarrow.compute as pc

from linsep.errors import TooLarge
from linsep.errors.messages import wrap_parser_errors
from linsep.tables.formats.arrow.typed import LIST_TYPES, TypedFile, open_typed_file
from linsep.tables.table import Bytes, ParseContext, Table

_FILE_MAGIC = b"ARROW1"


def open_table(data: Bytes, context: ParseContext) -> Table:
    with wrap_parser_errors("Feather"):
        table = _read_table(data)
        context.limits.check_bytes(table.get_total_buffer_size())
        context.limits.check_shape(table.num_rows, table.num_columns)
        # The IPC reader does not validate offsets.
        table.validate(full=True)
        context.limits.check_cells(_count_list_items(table))
    file = TypedFile("Feather", table.schema, table.num_rows, lambda names: table.select(names).to_batches())
    return open_typed_file(file, context)


def _read_table(data: Bytes) -> pa.Table:
    """Arrow cannot report the decompressed size in advance, so only the worker's memory limit bounds this call."""
    open_reader = pa.ipc.open_file if data[: len(_FILE_MAGIC)] == _FILE_MAGIC else pa.ipc.open_stream
    try:
        return open_reader(pa.py_buffer(data)).read_all()
    except pa.ArrowMemoryError as error:
        raise TooLarge(
            f"The Feather file declares a buffer that does not fit in memory ({error}). "
            "Check that the file is intact, or send fewer rows."
        ) from None


def _count_list_items(table: pa.Table) -> int:
    list_columns = (
        table.column(index) for index, field in enumerate(table.schema) if isinstance(field.type, LIST_TYPES)
    )
    return sum(pc.sum(pc.list_value_length(column), min_count=0).as_py() for column in list_columns)
