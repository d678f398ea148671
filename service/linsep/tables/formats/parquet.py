"""Apache Parquet."""

import pyarrow as pa
import pyarrow.parquet as pq

from linsep.errors.messages import wrap_parser_errors
from linsep.request.limits import Limits
from linsep.tables.formats.arrow.typed import TypedFile, open_typed_file
from linsep.tables.table import Bytes, ParseContext, Table

_BATCH_ROW_COUNT = 1 << 14
_DECODED_BITS_BY_TYPE = frozendict(BOOLEAN=1, INT64=64, DOUBLE=64, INT96=96)
_DEFAULT_DECODED_BITS = 32
"""The size of a value of any other physical type, including the dictionary index of a string."""
_STRING_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def open_table(data: Bytes, context: ParseContext) -> Table:
    with wrap_parser_errors("Parquet"):
        file = pq.ParquetFile(pa.BufferReader(data))
        metadata = file.metadata
        schema = file.schema_arrow
        row_groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        _check_decoded_size(row_groups, file.schema, context.limits)
        # With dictionary encoding, a long string that every row repeats is stored once.
        string_columns = [field.name for field in schema if field.type in _STRING_TYPES]
        file = pq.ParquetFile(
            pa.BufferReader(data), metadata=metadata, read_dictionary=string_columns, page_checksum_verification=True
        )
    row_count = sum(group.num_rows for group in row_groups)
    source = TypedFile("Parquet", schema, row_count, lambda names: file.iter_batches(_BATCH_ROW_COUNT, columns=names))
    return open_typed_file(source, context)


def _check_decoded_size(row_groups: list[pq.RowGroupMetaData], schema: pq.ParquetSchema, limits: Limits) -> None:
    limits.check_bytes(sum(group.total_byte_size for group in row_groups))
    # `total_byte_size` is measured before decoding, and a run-length encoding can expand without bound.
    row_count = sum(group.num_rows for group in row_groups)
    decoded_bits = 0
    list_item_count = 0
    for index in range(len(schema)):
        column = schema.column(index)
        value_count = row_count
        # pyarrow aborts the process on the metadata of a corrupt column chunk, so read it only for list columns.
        if column.max_repetition_level > 0:
            value_count = sum(group.column(index).num_values for group in row_groups)
            list_item_count += value_count
        decoded_bits += value_count * _DECODED_BITS_BY_TYPE.get(column.physical_type, _DEFAULT_DECODED_BITS)
    limits.check_bytes(decoded_bits // 8)
    limits.check_cells(list_item_count)
