"""Excel workbooks."""

from linsep.tables.formats.xlsx.reader import open_table

__all__ = ["open_table"]
