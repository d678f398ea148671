"""What a read key may see of a model or a job.

It sees the parameters that prediction needs, statistics over all the training rows, and the options of the fit. It sees
no values of a row, no list of rows or of one value per row, and no text that may quote a cell.

A model is edited as parsed JSON. That is faster than validating it, and works on every `format_version`.
"""

from collections.abc import Iterator
from typing import Any

from linsep.schemas.catalog import ModelSummary
from linsep.schemas.job import Job
from linsep.schemas.problem import ProblemDetails

REDACTED = "redacted"
"""The code of the note that lists the fields that were withheld from a model."""

_PER_ROW_OPTIONS = ("groups", "margins", "weights")
_ROW_LIST_FIELDS = ("given_up", "bound_certificate", "optimum_certificate")
_WITHHELD_TEXT = "The text may quote training data, so only a write key can read it."
_PUBLIC_NOTE_CODES = frozenset(
    {
        "aliased",
        "bound-open",
        "class-never-predicted",
        "coarse-scores",
        "columns-converted",
        "columns-skipped",
        "cut-short",
        "decimal-differs",
        "effects-replaced",
        "equal-means",
        "folds-left-out",
        "groups-ignored",
        "groups-inferred",
        "hidden-columns",
        "high-dimension",
        "imported",
        "inference-incomplete",
        "label-guessed",
        "last-digits",
        "missing-kept",
        "no-coefficients",
        "not-optimal",
        "not-widest",
        "optimal",
        "overfitting",
        "pairs-omitted",
        "pairwise-verdict",
        "redundant-columns",
        "rounding",
        "row-counter",
        "rows-sampled",
        "separable-on-all",
        "separating-columns",
        "separation",
        "sign-conflict",
        "thin-gap",
        "time-limit",
        "try-degree",
        "verdict-ignores-curves",
        "weights-as-counts",
        "zero-plane",
    }
)
"""Notes whose message has named only columns, classes and statistics, in every release. Any other is withheld."""


def redact_model(model: dict[str, Any]) -> None:
    """Withhold the training data in `model`, in place. If there was any, append a note that names its fields."""
    withheld = {*_redact_training(model), *_redact_options(model.get("options") or {})}
    if model.get("recipe", {}).pop("variants", None):
        withheld.add("recipe.variants")
    for verdict in (model, *model.get("pairs", ())):
        withheld.update(_redact_proofs(verdict))
    notes = [_redact_note(note) for note in model["notes"]]
    if notes != model["notes"]:
        withheld.add("notes")
    if withheld:
        message = (
            f"This copy was fetched with a read key, so training data is withheld from: {', '.join(sorted(withheld))}. "
            "It predicts as the original does. To verify the model, fetch it with a write key."
        )
        model["notes"] = [*notes, {"code": REDACTED, "message": message}]


def redact_summary(summary: ModelSummary) -> ModelSummary:
    if summary.options is None:
        return summary
    return summary.model_copy(update={"options": summary.options | _build_empty_per_row_options(summary.options)})


def redact_job(job: Job) -> Job:
    if job.error is None:
        return job
    error = ProblemDetails(type=job.error.type, title=job.error.title, status=job.error.status, detail=_WITHHELD_TEXT)
    return job.model_copy(update={"error": error})


def _redact_training(model: dict[str, Any]) -> Iterator[str]:
    training = model["training"]
    if training and training["worst_rows"]:
        training["worst_rows"] = []
        yield "training.worst_rows"


def _redact_options(options: dict[str, Any]) -> Iterator[str]:
    emptied = _build_empty_per_row_options(options)
    options.update(emptied)
    return (f"options.{name}" for name in emptied)


def _build_empty_per_row_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `[]` for each per-row list. Were the option omitted, a refit would silently give another model."""
    return {name: [] for name in _PER_ROW_OPTIONS if isinstance(options.get(name), list)}


def _redact_proofs(verdict: dict[str, Any]) -> Iterator[str]:
    """`verdict` is a model or one of its pairs. Every certificate but a separating hyperplane consists of rows."""
    certificate = verdict["certificate"]
    if certificate and certificate["kind"] != "separating-plane":
        verdict["certificate"] = None
        yield "certificate"
    # `changes` are multiples of the few rows that the model's own scores misclassify.
    if not {"rows", "changes"}.isdisjoint(verdict.get("joint_certificate", ())):
        del verdict["joint_certificate"]
        yield "joint_certificate"
    for name in _ROW_LIST_FIELDS:
        if verdict.get(name):
            del verdict[name]
            yield name


def _redact_note(note: dict[str, Any]) -> dict[str, Any]:
    if note["code"] in _PUBLIC_NOTE_CODES and "rows" not in note:
        return note
    columns = {"columns": note["columns"]} if "columns" in note else {}
    return {"code": note["code"], "message": f"{note['code']}: {_WITHHELD_TEXT}", **columns}
