"""The connection to the service, and progress while a command waits for it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from linsep.cli.console import ExitCode, exit_with_error, handle_errors
lazy from linsep.client import Client, Unreachable

type ProgressCallback = Callable[[str, float | None], None]
"""Takes a description of the current activity, and the fraction that is complete or None."""

_START_HINT = "Start a service with 'linsep serve', or set LINSEP_URL to one that is running."


@contextmanager
def open_client() -> Iterator[Client]:
    with open_client_with_progress(None) as (client, _):
        yield client


@contextmanager
def open_client_with_progress(activity: str | None) -> Iterator[tuple[Client, ProgressCallback]]:
    """If stderr is a terminal, show the progress of the upload and then of `activity`."""
    with handle_errors():
        try:
            with ExitStack() as stack:
                show_progress: ProgressCallback = _ignore_progress
                if activity and sys.stderr.isatty():
                    show_progress = stack.enter_context(_open_progress_bar())

                def on_upload(fraction: float) -> None:
                    if fraction < 1:
                        show_progress("Uploading", fraction)
                    else:
                        show_progress(activity or "", None)

                yield stack.enter_context(Client(on_upload=on_upload)), show_progress
        except Unreachable as error:
            exit_with_error(ExitCode.SERVICE_FAILED, error.detail, _START_HINT)


def _ignore_progress(_activity: str, _fraction: float | None) -> None:
    pass


@contextmanager
def _open_progress_bar() -> Iterator[ProgressCallback]:
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:

        def show_progress(activity: str, fraction: float | None) -> None:
            if [task.description for task in progress.tasks] != [activity]:
                for task in progress.task_ids:
                    progress.remove_task(task)
                progress.add_task(activity, total=None if fraction is None else 1)
            progress.update(progress.task_ids[0], completed=fraction)

        yield show_progress
