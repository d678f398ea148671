"""Describes a table's columns and row locations without loading its cells."""

from linsep.errors import InvalidOption
from linsep.schemas.answers import TableOutline
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH, FeatureCount
from linsep.schemas.options import ColumnsOptions
from linsep.tables.inference.column_resolver import ColumnResolver
from linsep.tables.table import Table


def build_outline(table: Table, options: ColumnsOptions) -> TableOutline:
    """Return the outline of `table`. A list column appears once, under its own name, and padding is omitted."""
    return TableOutline(
        columns=_list_columns(table),
        labels_apart=table.labels is not None,
        options=options.model_dump(mode="json", exclude_unset=True, exclude={"locate"}),
        places=None if options.locate is None else [_locate_row(table, row) for row in options.locate],
    )


def _list_columns(table: Table) -> list[str | int] | FeatureCount:
    if table.names is None and table.width > MAX_UNABRIDGED_LENGTH:
        return FeatureCount(count=table.width)
    resolver = ColumnResolver(table)
    list_names = {members[0]: name for name, members in table.list_columns.items()}
    omitted = {*table.padding, *(column for members in table.list_columns.values() for column in members[1:])}
    columns = (column for column in range(table.width) if column not in omitted)
    return [list_names.get(column) or resolver.get_reference(column) for column in columns]


def _locate_row(table: Table, row: int) -> str:
    try:
        return table.locate_row(row)
    except IndexError:
        raise InvalidOption(f"locate: the table has no row {row}. Rows count from 0.") from None
