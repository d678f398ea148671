"""One module for each format, whose `open_table` parses bytes as a `Table`. `catalog` lists the formats."""

from importlib import import_module

from linsep.tables.table import Bytes, ParseContext, Table


def open_table(format_name: str, data: Bytes, context: ParseContext) -> Table:
    # The module is imported on first use, so that a process that receives only JSON never loads pyarrow.
    table: Table = import_module(f"{__name__}.{format_name}").open_table(data, context)
    return table
