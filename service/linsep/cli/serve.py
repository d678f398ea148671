"""`linsep serve` and `linsep worker`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from linsep.errors import CannotStart
lazy from linsep.api.server import run_server
lazy from linsep.jobs.standalone import run_jobs


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs keys.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many server processes share the port.")] = 1,
) -> None:
    """Run the service. Its settings are the LINSEP_* variables."""
    with _handle_startup_errors():
        run_server(host, port, workers)


def worker() -> None:
    """Run the jobs in the database of LINSEP_DATABASE_URL, and serve no requests."""
    with _handle_startup_errors():
        run_jobs()


@contextmanager
def _handle_startup_errors() -> Iterator[None]:
    try:
        yield
    except CannotStart as error:
        typer.echo(f"linsep cannot start. {error}", err=True)
        raise typer.Exit(1) from None
