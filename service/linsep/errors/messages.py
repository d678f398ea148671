"""Formats values for error messages, at a bounded length."""

import reprlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from linsep.errors import InvalidData, LinsepError, MalformedBody

_MAX_VALUE_LENGTH = 60


def truncate_text(text: str, max_length: int = _MAX_VALUE_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def format_value(value: object) -> str:
    """Return `value` as a user would write it, truncated."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | dict):
        return truncate_text(reprlib.repr(value))
    return truncate_text(repr(value[:_MAX_VALUE_LENGTH]) if isinstance(value, str) else str(value))


def format_values(values: Collection[object], max_count: int = 6) -> str:
    more = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(format_value, islice(values, max_count))) + more


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest_name(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(
        name[:_MAX_VALUE_LENGTH], [other[:_MAX_VALUE_LENGTH] for other in islice(known, 500)], n=1
    )
    return f" Did you mean {format_value(close[0])}?" if close else ""


def make_no_rows_error() -> InvalidData:
    return InvalidData("The table has no rows of data. Check that the whole file was saved and sent.")


@contextmanager
def wrap_parser_errors(kind: str) -> Iterator[None]:
    """Convert any exception that a library's parser raises for a damaged file to MalformedBody."""
    try:
        yield
    except LinsepError, MemoryError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    # The panic of a Rust extension is not an `Exception`.
    except BaseException as error:
        reason = truncate_text(ascii(str(error))[1:-1], 160)
        raise MalformedBody(
            f"The file cannot be read as {kind} ({reason}). "
            "Check its type, and send it whole: with curl, use --data-binary @FILE or -F file=@FILE."
        ) from error


def describe_validation_error(error: ValidationError) -> str:
    """Return the first error's location and message, without the input value."""
    problems = error.errors(include_url=False, include_input=False, include_context=False)[:20]
    # A union fails once for each of its members. The member with the deepest location is the intended one.
    path = max((_get_error_path(p) for p in problems if p["loc"][:1] == problems[0]["loc"][:1]), key=len)
    first, *others = dict.fromkeys(
        p["msg"].removeprefix("Value error, ") for p in problems if _get_error_path(p) == path
    )
    reason = truncate_text(", or ".join([first, *(other.removeprefix("Input should be ") for other in others)]), 300)
    location = "".join(f"[{step}]" if isinstance(step, int) else f".{truncate_text(step)}" for step in path[:8])
    return f"{location.removeprefix('.')}: {reason}." if location else f"{reason}."


def _get_error_path(problem: ErrorDetails) -> tuple[int | str, ...]:
    """Return an error's location, without the names that pydantic gives to the members of a union."""
    if problem["type"] == "extra_forbidden":
        return problem["loc"]
    return tuple(
        step
        for step in problem["loc"]
        if isinstance(step, int) or (step.isidentifier() and step not in ("bool", "int", "float", "str"))
    )
