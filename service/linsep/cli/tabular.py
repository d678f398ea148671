"""Formats values as text in aligned columns."""

from collections.abc import Container, Iterable, Mapping, Sequence

from linsep.cli.console import escape_unprintable

_MAX_ITEMS = 12


def format_list(values: Sequence[object], max_items: int = _MAX_ITEMS) -> str:
    suffix = f" and {len(values) - max_items:,} more" if len(values) > max_items else ""
    return ", ".join(map(escape_unprintable, values[:max_items])) + suffix


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.6g}" if isinstance(value, float) else escape_unprintable(value)


def format_fields(values: dict[str, object]) -> Iterable[str]:
    """Format one name and value to a line, omitting values that are None."""
    first, *others = ((name, format_cell(value)) for name, value in values.items() if value is not None)
    return format_table(first, others)


def format_records(rows: Sequence[Mapping[str, object]]) -> Iterable[str]:
    """Format a table, omitting columns in which every value is None."""
    header = [column for column in rows[0] if any(row[column] is not None for row in rows)]
    return format_table(header, ([row[column] for column in header] for row in rows))


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], right_aligned: Container[int] = ()
) -> Iterable[str]:
    """`right_aligned` holds indices of columns."""
    columns = [list(map(format_cell, column)) for column in zip(header, *rows, strict=True)]
    fields = []
    for index, column in enumerate(columns):
        width = max(map(len, column))
        if index in right_aligned:
            fields.append(f"{{:>{width}}}")
        else:
            fields.append("{}" if index == len(columns) - 1 else f"{{:{width}}}")
    return map("  ".join(fields).format, *columns, strict=True)
