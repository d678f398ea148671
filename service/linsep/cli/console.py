"""Input, output and exit codes."""

import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import NoReturn

import typer

from linsep.cli.flags import OPTIONS, format_flag
from linsep.errors import BadRequest, Fix, Forbidden, InUse, LinsepError, Unauthorized
lazy from linsep.schemas.text import format_option


class ExitCode(IntEnum):
    SUCCESS = 0
    NEGATIVE = 1
    """Not separable, or a certificate that is rejected."""
    BAD_INPUT = 2
    NO_VERDICT = 3
    SERVICE_FAILED = 4
    NOT_ALLOWED = 5


def escape_unprintable(value: object) -> str:
    """Return `value` as text, with control characters escaped so that a terminal does not interpret them."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_lines(lines: Iterable[str]) -> None:
    _write_stdout("".join(f"{escape_unprintable(line)}\n" for line in lines))


def print_text(text: str) -> None:
    """Escape control characters for a terminal, and write `text` unchanged to a pipe or a file."""
    if sys.stdout.isatty():
        print_lines(text.removesuffix("\n").split("\n"))
    else:
        _write_stdout(text)


def print_json(document: object) -> None:
    """Print ASCII-only JSON, indented if stdout is a terminal."""
    _write_stdout(json.dumps(document, indent=2 if sys.stdout.isatty() else None) + "\n")


def _write_stdout(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding if sys.stdout.isatty() else "utf-8", "backslashreplace"))
    sys.stdout.flush()


def read_stdin() -> bytes:
    if sys.stdin.isatty():
        exit_with_error(ExitCode.BAD_INPUT, "- reads standard input, but nothing is piped in. Name a file.")
    return sys.stdin.buffer.read()


def exit_with_error(code: ExitCode, *lines: str) -> NoReturn:
    typer.echo("linsep: " + "\n".join(map(escape_unprintable, lines)), err=True)
    raise typer.Exit(code)


def _suggest_flags(error: LinsepError) -> list[str]:
    """Translate the options that `error` suggests from query parameters to flags."""
    if error.fixes:
        first, *others = map(_format_fix, error.fixes)
        return [f"Try again with: {first}", *(f"Or with: {other}" for other in others)]
    flags = [
        format_flag(name, negated=value == "false")
        for name, value in re.findall(r"(\w+)=(\w*)", error.detail)
        if any(name in options for options in OPTIONS.values())
    ]
    return [f"Here, options are flags: {', '.join(dict.fromkeys(flags))}."] if flags else []


def _format_fix(fix: Fix) -> str:
    arguments = []
    for option, value in fix.items():
        arguments.append(format_flag(option, negated=value is False))
        if not isinstance(value, bool):
            arguments.append(format_option(value))
    return shlex.join(arguments)


@contextmanager
def handle_errors() -> Iterator[None]:
    """Convert an expected exception to a message on stderr and an exit code."""
    try:
        yield
    except (Unauthorized, Forbidden) as error:
        exit_with_error(ExitCode.NOT_ALLOWED, error.detail, "This command sends the key in LINSEP_API_KEY.")
    except InUse as error:
        exit_with_error(
            ExitCode.BAD_INPUT, error.detail, "Here that is 'linsep models alias' or 'linsep models unalias'."
        )
    except LinsepError as error:
        code = ExitCode.BAD_INPUT if isinstance(error, BadRequest) else ExitCode.SERVICE_FAILED
        exit_with_error(code, error.detail, *_suggest_flags(error))
    except OSError as error:
        if error.filename is None:
            raise
        exit_with_error(ExitCode.BAD_INPUT, f"Cannot read {error.filename}: {error.strerror}.")
