"""The commands that send a file: `fit`, `predict` and `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from linsep.cli.console import (
    ExitCode,
    escape_unprintable,
    exit_with_error,
    print_json,
    print_lines,
    print_text,
    read_stdin,
)
from linsep.cli.flags import AsJson, Fields, File, ModelName, add_option_flags
from linsep.cli.service import ProgressCallback, open_client, open_client_with_progress
lazy from linsep.cli import summaries
lazy from linsep.client import Client
lazy from linsep.schemas.job import Job
lazy from linsep.schemas.model import Model


@add_option_flags
def fit(
    file: File,
    as_json: AsJson = False,
    alias: Annotated[str | None, typer.Option(metavar="NAME", help="Point this alias to the new model.")] = None,
    job: Annotated[bool, typer.Option("--job", help="Run it as a durable job, and show its progress.")] = False,
    fields: Fields = None,
    **options: Any,
) -> None:
    """Fit a model to labelled rows."""
    if alias and options["store"] is False:
        exit_with_error(ExitCode.BAD_INPUT, "--alias requires a stored model. Leave out --alias or --no-store.")
    data = resolve_input(file)
    with open_client_with_progress("Fitting") as (client, show_progress):
        model: Model | dict[str, Any]
        if job:
            model = _wait_for_job(client, client.submit(data, **options), show_progress)
            if fields is not None:
                model = client.get_model(model, fields=fields)
        else:
            model = client.fit(data, fields=fields, **options)
    # Print first, so that the model id is shown even if setting the alias fails.
    if isinstance(model, dict):
        print_json(model)
    else:
        summaries.print_model(model, as_json)
    if alias:
        with open_client() as client:
            move = client.move_alias(alias, model["model_id"] if isinstance(model, dict) else model)
        for note in move.notes:
            typer.echo(f"{alias}: {escape_unprintable(note.message)}", err=True)


def _wait_for_job(client: Client, job: Job, show_progress: ProgressCallback) -> Model:
    def on_progress(job: Job) -> None:
        if job.state == "pending":
            show_progress("Waiting for a worker", None)
        else:
            show_progress(f"Job {job.job_id}", job.progress)

    try:
        return client.wait(job, on_progress=on_progress)
    except KeyboardInterrupt:
        client.cancel_job(job)
        raise


@add_option_flags
def predict(
    model: ModelName,
    file: File,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    **options: Any,
) -> None:
    """Classify rows with a stored model."""
    if as_json and as_csv:
        exit_with_error(ExitCode.BAD_INPUT, "Give --json or --csv, not both.")
    data = resolve_input(file)
    if as_csv:
        with open_client_with_progress("Predicting") as (client, _):
            table = client.predict_csv(model, data, **options)
        print_text(table)
        return
    with open_client_with_progress("Predicting") as (client, _):
        response = client.predict(model, data, **options)
        is_multiclass = any(isinstance(score, list) for score in response.scores or ())
        classes = client.get_model(response.model_id).classes if is_multiclass and not as_json else None
    if as_json:
        print_json(response.model_dump(mode="json"))
    else:
        print_lines(summaries.format_prediction(response, classes))


@add_option_flags
def check(file: File, as_json: AsJson = False, **options: Any) -> None:
    """Prove whether the classes are linearly separable.

    Stores nothing. Exits with 0 if they are, 1 if they are not, and 3 if there is no verdict.
    """
    data = resolve_input(file)
    with open_client_with_progress("Checking") as (client, _):
        response = client.separability(data, **options)
    if as_json:
        print_json(response.model_dump(mode="json"))
    else:
        print_lines(summaries.format_separability(response))
    raise typer.Exit({True: ExitCode.SUCCESS, False: ExitCode.NEGATIVE, None: ExitCode.NO_VERDICT}[response.separable])


def resolve_input(file: str) -> Path | bytes:
    return read_stdin() if file == "-" else Path(file)
