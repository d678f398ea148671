"""`linsep verify`."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from linsep.cli.console import ExitCode, exit_with_error, handle_errors, print_json, print_lines, read_stdin
from linsep.cli.flags import AsJson, File, add_option_flags
lazy from linsep import verification
lazy from linsep.request.upload import Upload

_FIELD_LIST_WIDTH = 100
_OUTCOMES = {
    "proved": ("Proved", ExitCode.SUCCESS),
    "rejected": ("Rejected", ExitCode.NEGATIVE),
    "nothing-to-check": ("Nothing to check", ExitCode.NO_VERDICT),
}


@add_option_flags
def verify(
    model: Annotated[
        str, typer.Argument(metavar="MODEL.json", help="A model, or an answer of /separability. - is standard input.")
    ],
    file: File,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Check a model's verdict and fields against the data, with no service.

    Exits with 0 if the verdict is proved, 1 if it is rejected, 2 for bad usage, and 3 if there is nothing to check.
    """
    if model == file == "-":
        exit_with_error(ExitCode.BAD_INPUT, "Only one of the two files can be standard input.")
    query = [(name, str(value)) for name, value in options.items() if value is not None]
    with handle_errors():
        report = verification.verify(_read_input(model), Upload(_read_input(file), query=query, filename=file))
    heading, code = _OUTCOMES[report.outcome]
    if as_json:
        print_json(asdict(report))
    else:
        print_lines([f"{heading}. {report.conclusion}"])
        field_lines = textwrap.wrap(", ".join(report.not_checked), _FIELD_LIST_WIDTH, break_long_words=False)
        for title, lines in (("Checked", report.checked), ("Not checked", field_lines), ("Caveats", report.caveats)):
            if lines:
                print_lines(["", f"{title}:", *(f"  {line}" for line in lines)])
    raise typer.Exit(code)


def _read_input(file: str) -> bytes:
    return read_stdin() if file == "-" else Path(file).read_bytes()
