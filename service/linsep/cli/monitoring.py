"""The commands that check a stored model on new rows: `evaluate` and `drift`."""

from collections.abc import Iterator
from typing import Any

import typer

from linsep.cli.console import ExitCode, print_json, print_lines
from linsep.cli.data import resolve_input
from linsep.cli.flags import AsJson, File, ModelName, add_option_flags
from linsep.cli.service import open_client_with_progress
from linsep.cli.tabular import format_fields, format_records, format_table
lazy from linsep.cli.summaries import format_notes
lazy from linsep.schemas.answers import Drift, Evaluation

_MAX_COLUMNS = 40


@add_option_flags
def evaluate(model: ModelName, file: File, as_json: AsJson = False, **options: Any) -> None:
    """Measure a stored model on labelled rows, or compare it --against another."""
    data = resolve_input(file)
    options["model_id"] = model
    with open_client_with_progress("Evaluating") as (client, _):
        response = client.evaluate(data, **options)
    if as_json:
        print_json(response.model_dump(mode="json"))
    else:
        print_lines(_format_evaluation(response))


@add_option_flags
def drift(model: ModelName, file: File, as_json: AsJson = False, **options: Any) -> None:
    """Compare rows with a model's training rows.

    Exits with 1 if some column has drifted.
    """
    data = resolve_input(file)
    with open_client_with_progress("Comparing") as (client, _):
        response = client.drift(model, data, **options)
    if as_json:
        print_json(response.model_dump(mode="json"))
    else:
        print_lines(_format_drift(response))
    raise typer.Exit(ExitCode.NEGATIVE if any(note.code == "drift" for note in response.notes) else ExitCode.SUCCESS)


def _format_evaluation(evaluation: Evaluation) -> Iterator[str]:
    yield from format_fields({"Model": evaluation.model_id, "Against": evaluation.against, "Rows": evaluation.rows})
    records = []
    for name in ("auc", "accuracy", "balanced_accuracy", "log_loss"):
        value = getattr(evaluation, name)
        difference = getattr(evaluation.difference, name, None)
        interval = None
        if difference is not None and difference.low is not None:
            interval = f"{difference.low:+.4f} to {difference.high:+.4f}"
        if value is not None:
            records.append(
                {
                    "metric": name,
                    "value": f"{value:.4f}",
                    "difference": difference and f"{difference.estimate:+.4f}",
                    "95% interval": interval,
                }
            )
    yield from ("", *format_records(records), *format_notes(evaluation.notes))


def _format_drift(response: Drift) -> Iterator[str]:
    yield from format_fields({"Model": response.model_id, "Rows": response.rows})
    rows = [
        (entry.column, None if entry.psi is None else f"{entry.psi:.3f}", f"{entry.score_shift:+.3g}")
        for entry in response.columns[:_MAX_COLUMNS]
    ]
    yield from ("", *format_table(("column", "PSI", "score shift"), rows, right_aligned=(1, 2)))
    if len(response.columns) > _MAX_COLUMNS:
        yield f"... and {len(response.columns) - _MAX_COLUMNS:,} more in --json."
    yield from format_notes(response.notes)
