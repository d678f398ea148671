"""Reads pandas' intervals, such as `pandas.cut` gives, as the text that pandas writes for them: `(0, 10]`."""

import json

import pyarrow as pa

_EXTENSION_NAME = "pandas.interval"
_BRACKETS_BY_CLOSED_SIDE = frozendict(left="[)", right="(]", both="[]", neither="()")


def find_interval_brackets(schema: pa.Schema) -> dict[str, str]:
    """Return the opening and the closing bracket of each field that holds intervals."""
    brackets = {}
    for field in schema:
        value_type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        # The extension type exists only in a process that has imported pandas. Elsewhere it is the field's metadata.
        if getattr(value_type, "extension_name", None) == _EXTENSION_NAME:
            brackets[field.name] = _BRACKETS_BY_CLOSED_SIDE[value_type.closed]
        elif (field.metadata or {}).get(b"ARROW:extension:name") == _EXTENSION_NAME.encode():
            closed_side = json.loads(field.metadata[b"ARROW:extension:metadata"])["closed"]
            brackets[field.name] = _BRACKETS_BY_CLOSED_SIDE[closed_side]
    return brackets


def format_intervals(intervals: pa.Array, brackets: str) -> pa.Array:
    intervals.validate(full=True)
    if pa.types.is_dictionary(intervals.type):
        return format_intervals(intervals.dictionary, brackets).take(intervals.indices)
    ends = intervals.storage if isinstance(intervals, pa.ExtensionArray) else intervals
    opening, closing = tuple(brackets)
    texts = [interval and f"{opening}{interval['left']}, {interval['right']}{closing}" for interval in ends.to_pylist()]
    return pa.array(texts, pa.string())
