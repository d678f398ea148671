"""JSON Lines: one object on each line."""

from linsep.tables.formats.json_body.rows import build_file_table
from linsep.tables.formats.json_body.text import decode_within_limits, parse_json_lines
from linsep.tables.table import Bytes, ParseContext, Table


def open_table(data: Bytes, context: ParseContext) -> Table:
    text = decode_within_limits(data, context.charset, context.limits)
    return build_file_table(parse_json_lines(text), None, context)
