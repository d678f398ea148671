"""Matches a model's input columns to the columns of a table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_values
from linsep.model.input_schema import InputSchema
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.names import NameIndex
from linsep.recipe.vocabulary import Vocabulary
from linsep.schemas.model import Note
from linsep.tables.inference.column_lists import filter_columns
from linsep.tables.inference.column_resolver import ColumnResolver
from linsep.tables.table import Table

_MAX_NOTED_COLUMNS = 1000


@dataclass(frozen=True)
class ColumnMatch:
    columns: NameIndex
    """Maps the model's column names, in the model's order, to column indices of the table."""
    notes: list[Note] = field(default_factory=list)


def match_columns(
    table: Table, schema: InputSchema, candidates: Sequence[int], ignored: Collection[int], echoed: Collection[int] = ()
) -> ColumnMatch:
    """Match by name if `table` has names, and otherwise by position among `candidates`.

    Matching by name needs only `schema.required_columns`. Matching by position reads all of the model's columns,
    because only a type error can reveal a misaligned row.
    """
    if table.names is not None and not _has_positional_names(table.names, schema, candidates):
        columns = _match_by_name(table, table.names, schema, ignored)
        return ColumnMatch(NameIndex(list(columns), list(columns.values())))
    training_columns = _match_training_positions(table, schema, candidates)
    if training_columns is not None:
        kept = {*training_columns, *echoed}
        skipped_numbers = list(islice((column + 1 for column in candidates if column not in kept), _MAX_NOTED_COLUMNS))
        return ColumnMatch(NameIndex(schema.columns, training_columns), _describe_skipped_columns(skipped_numbers))
    expected_count = len(schema.columns)
    if len(candidates) != expected_count and len(candidates) - len(set(echoed)) == expected_count:
        candidates = [column for column in candidates if column not in echoed]
    if len(candidates) != expected_count:
        raise InvalidData(
            f"{table.locate_row(0)} has {format_count(len(candidates), 'feature')}, but the model expects "
            f"{expected_count}: {format_values(schema.columns)}. "
            "Send exactly those, in that order, or name the columns."
        )
    return ColumnMatch(NameIndex(schema.columns, candidates))


def _describe_skipped_columns(numbers: Sequence[int]) -> list[Note]:
    if not numbers:
        return []
    message = (
        "The rows have no names, and are as wide as the training table, so its unused columns were left "
        f"out: {format_values(numbers)}."
    )
    return [Note(code="columns-skipped", message=message, columns=[*numbers])]


def _has_positional_names(names: Sequence[str], schema: InputSchema, candidates: Sequence[int]) -> bool:
    """Whether the names are 0, 1, 2, ..., the header that pandas writes for unnamed columns."""
    return (
        len(candidates) == len(schema.columns)
        and all(names[column] == str(index) for index, column in enumerate(candidates))
        and set(names).isdisjoint(schema.columns)
    )


def _match_training_positions(table: Table, schema: InputSchema, candidates: Sequence[int]) -> list[int] | None:
    """Return the model's columns if `table` has the layout of the training table, with or without its label."""
    positions = schema.origin.positions
    if positions is None or table.width == len(schema.columns):
        return None
    columns = [position - 1 for position in positions.columns]
    label_column = schema.origin.label - 1 if isinstance(schema.origin.label, int) else None
    if label_column is not None and table.width == positions.width - 1:
        columns = [column - 1 if column > label_column else column for column in columns]
    elif table.width != positions.width or (
        label_column is not None and label_column in candidates and not _contains_classes(table, schema, label_column)
    ):
        return None
    return columns if len(filter_columns(candidates, columns)) == len(set(columns)) else None


def _contains_classes(table: Table, schema: InputSchema, column: int) -> bool:
    """Whether most rows of `column` hold one of the model's classes or a missing value."""
    classes = Vocabulary(schema.classes, "loose")
    markers = MissingValueMarkers(schema.origin.missing_values)
    labels = table.load_column(column)
    if len(labels.values) > len(labels.codes) / 2 + len(schema.classes) + 1:
        return False
    is_label = labels.match_rows(lambda value: markers.is_missing(value) or classes.find_index(value) is not None)
    return bool(is_label.mean() > 0.5)


def _match_by_name(table: Table, names: Sequence[str], schema: InputSchema, ignored: Collection[int]) -> dict[str, int]:
    column_by_name = dict(zip(names, range(table.width), strict=True))
    has_unique_names = len(column_by_name) == table.width
    if has_unique_names and not ignored and all(map(column_by_name.__contains__, schema.required_columns)):
        return {name: column_by_name[name] for name in schema.required_columns}
    resolver = ColumnResolver(table)
    model_names = set(schema.columns)
    matched = {}
    for name in schema.required_columns:
        column = resolver.find_by_name(name, ignored)
        # If the model has both `a` and `A`, neither may substitute for the other.
        if column is not None and (names[column] == name or names[column] not in model_names):
            matched[name] = column
    if absent := [name for name in schema.required_columns if name not in matched]:
        available = format_values([name for column, name in enumerate(names) if column not in ignored])
        if ignored:
            available += " besides those in ignore"
        advice = "set" if table.has_optional_keys else "add it with empty cells and set"
        raise InvalidData(
            f"The data lacks {format_count(len(absent), 'column')} that the model needs: {format_values(absent)}. "
            f"It has {available}. Add or rename the columns. "
            f"To score rows without a column's values, {advice} unknown=average."
        )
    if len(set(matched.values())) < len(matched):
        raise InvalidData("The model has columns whose names differ only in case. Spell each as the model does.")
    return matched
