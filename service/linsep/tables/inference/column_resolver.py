"""Converts between column references and column indices."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from linsep.errors import InvalidData, InvalidOption
from linsep.errors.messages import format_value, format_values, suggest_name
from linsep.tables.cell_syntax import PLAIN_INTEGER, normalize_name
from linsep.tables.table import Table


class ColumnResolver:
    """A reference is a column's name or its one-based number, as an option gives it. An index is zero-based."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._names = table.names or ()

    @cached_property
    def _columns_by_name(self) -> dict[str, list[int]]:
        return _group_indices(self._names)

    @cached_property
    def _columns_by_normalized_name(self) -> dict[str, list[int]]:
        return _group_indices(map(normalize_name, self._names))

    @cached_property
    def _duplicate_names(self) -> set[str]:
        if len(set(self._names)) == len(self._names):
            return set()
        return {name for name, count in Counter(self._names).items() if count > 1}

    def find_by_name(self, name: str, ignored: Collection[int] = ()) -> int | None:
        """Return the column named exactly `name`, or else the one whose name differs only in case or whitespace."""
        matches = self._columns_by_name.get(name) or self._columns_by_normalized_name.get(normalize_name(name), [])
        matches = [column for column in matches if column not in ignored]
        if len(matches) > 1:
            raise InvalidData(
                f"Columns {format_values([column + 1 for column in matches])} are each named {format_value(name)}. "
                "Rename them, or ignore all but one by number."
            )
        return matches[0] if matches else None

    def resolve_all(self, option: str, references: Iterable[str | int] | None) -> list[int]:
        """Return the columns for `references`. `option` is the option's name, for error messages."""
        return [column for reference in references or () for column in self._resolve_reference(option, reference)]

    def resolve_one(self, option: str, reference: str | int) -> int:
        """Return the column for `reference`, which must not be a list column."""
        column, *others = self._resolve_reference(option, reference)
        if others:
            raise InvalidOption(
                f"{option}: the column {format_value(reference)} holds lists. Name one of single values."
            )
        return column

    def get_reference(self, column: int) -> str | int:
        """Return the name of `column` if it is unique, or else its number."""
        name = self._names[column] if self._names else ""
        return name if name and name not in self._duplicate_names else column + 1

    def _resolve_reference(self, option: str, reference: str | int) -> Sequence[int]:
        if isinstance(reference, str):
            column = self.find_by_name(reference)
            if column is not None:
                return [column]
            for name, members in self._table.list_columns.items():
                if normalize_name(name) == normalize_name(reference):
                    return members
        text = str(reference).strip()
        columns = self._table.resolve_column_number(int(text)) if PLAIN_INTEGER.fullmatch(text) else []
        if columns:
            return columns
        if self._names:
            expected = f"The columns are {format_values(self._names)}.{suggest_name(text, self._names)}"
        else:
            expected = f"The columns have no names: give a number from 1 to {self._table.width}."
        raise InvalidOption(f"{option}: there is no column {format_value(reference)}. {expected}")


def _group_indices(names: Iterable[str]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, name in enumerate(names):
        indices[name].append(index)
    return indices
