"""CSV, TSV and aligned columns."""

from linsep.tables.formats.delimited.reader import open_table

__all__ = ["open_table"]
