"""Expands a column of equally long lists of numbers, such as an embedding, into the columns `name[i]`."""

from collections.abc import Mapping, Sequence

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_value
from linsep.tables.table import ParseContext

_MAX_INDEX_DIGITS = 9


def expand_names(names: Sequence[str], lengths: Mapping[str, int]) -> tuple[list[str], dict[str, range]]:
    """Return the expanded column names, and the range of columns for each list column in `lengths`."""
    expanded: list[str] = []
    members_by_name = {}
    for name in names:
        if name in lengths:
            members_by_name[name] = range(len(expanded), len(expanded) + lengths[name])
            expanded += (f"{name}[{index}]" for index in range(lengths[name]))
        else:
            expanded.append(name)
    return expanded, members_by_name


def get_training_length(name: str, context: ParseContext) -> int:
    """Return the length that the lists of column `name` had in training, or 0 if it is unknown."""
    schema = context.schema
    if schema is None:
        return 0
    prefix = f"{name}["
    references = (*(schema.options.get("features") or ()), *(schema.options.get("ignore") or ()))
    if any(str(reference).startswith(prefix) for reference in references):
        # The model has only some of the items.
        return 0
    subscripts = (column[len(prefix) : -1] for column in schema.columns if column.startswith(prefix))
    indices = (int(text) for text in subscripts if text.isdecimal() and len(text) <= _MAX_INDEX_DIGITS)
    return max(indices, default=-1) + 1


def make_column_error(name: str, reason: str, context: ParseContext) -> InvalidData:
    return InvalidData(
        f"Column {format_value(name)} {reason}. A column holds single values, or lists of numbers of one length. "
        "Change it, or skip it with ignore.",
        [{"ignore": [*(context.options.ignore or ()), name]}],
    )


def make_length_error(name: str, expected_length: int, row: int, context: ParseContext) -> InvalidData:
    reason = f"should hold lists of {format_count(expected_length, 'number')}, but row {row} does not"
    return make_column_error(name, reason, context)
