"""JSON. Unlike the other formats it may also hold options, so parsing and opening the table are separate steps."""

from linsep.tables.formats.json_body.forms import make_no_points_error, open_table, parse_fields
from linsep.tables.formats.json_body.matrices import NumberRows
from linsep.tables.formats.json_body.sparse_rows import is_sparse

__all__ = ["NumberRows", "is_sparse", "make_no_points_error", "open_table", "parse_fields"]
