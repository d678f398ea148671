"""The `linsep` command. Its modules import slow dependencies with `lazy import`, so that `--help` starts quickly."""

from typing import Annotated

import typer

from linsep import __version__
from linsep.cli import data, models, monitoring, serve, verify

app = typer.Typer(
    help="Linear separability with proofs, and exact linear classifiers, over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Plain help, because loading rich takes longer than all other imports together.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"linsep {__version__}")
        raise typer.Exit


@app.callback()
def _take_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (
    serve.serve,
    serve.worker,
    data.fit,
    data.predict,
    data.check,
    monitoring.evaluate,
    monitoring.drift,
    models.sql,
    verify.verify,
):
    app.command()(command)
app.add_typer(models.app, name="models")


def main() -> None:
    app(prog_name="linsep")
