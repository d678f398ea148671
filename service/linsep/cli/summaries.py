"""Formats the service's responses as human-readable summaries. `--json` prints them in full precision instead."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from linsep.cli.coefficients import format_coefficients
from linsep.cli.console import escape_unprintable, print_json, print_lines
from linsep.cli.effects import format_effects
from linsep.cli.tabular import format_cell, format_fields, format_list, format_records, format_table
from linsep.schemas.answers import Prediction, RankedClass, Reason, Separability, SeparatingColumn, Separation
from linsep.schemas.base import Label
from linsep.schemas.catalog import ModelSummary
from linsep.schemas.model import CommonPoint, Model, Note, OriginInHull, Pair, SeparatingPlane
from linsep.schemas.options import FitOptions
from linsep.schemas.text import format_option

_MAX_SEPARATING_COLUMNS = 12
_OPTIONS_WITH_OWN_COLUMN = ("name", "label", "method", "positive")
_VERDICTS = {True: "separable", False: "not separable", None: "no verdict"}
_SEPARATION_DESCRIPTIONS = {
    "complete": "complete, so logistic regression has no finite estimates",
    "quasi-complete": "quasi-complete, so logistic regression has no finite estimates",
    "overlap": "overlap, so logistic regression has finite estimates",
    None: "not known",
}


def print_model(model: Model, as_json: bool) -> None:
    if as_json:
        print_json(model.model_dump(mode="json"))
    else:
        print_lines(_format_model(model))


def _format_model(model: Model) -> Iterator[str]:
    training = model.training
    yield from _format_cross_validation(model)
    yield ""
    yield from format_fields(
        {
            "Model": model.model_id or "not stored",
            "Name": model.name,
            "Label": model.label,
            "Classes": _format_classes(model),
            "Verdict": _format_verdict(model, model.degree) + _describe_verdict_scope(model),
            "Surface": _format_surface(model),
            "Redundant": _format_redundant(model),
            "Method": model.method,
            "Objective": model.objective,
            "Lower bound": _format_lower_bound(model),
            "Given up": _format_given_up(model),
            "Margin": model.margin,
            "Penalty": model.penalty,
            "Ridge": model.ridge,
            "Selected": _format_selected(model),
            "Training": training and f"{training.errors:,} of {training.rows:,} rows misclassified",
        }
    )
    yield from format_coefficients(model) if model.coefficients else format_effects(model)
    if model.pairs:
        yield from ("", *format_records(list(map(_summarize_pair, model.pairs))))
    yield from format_notes(model.notes)


def _format_cross_validation(model: Model) -> Iterator[str]:
    held_out = model.cross_validation
    if held_out is None:
        hint = "To measure it, use --cv 5 or --method auto." if model.training else "The model was imported."
        yield f"Held-out accuracy was not measured. {hint}"
        return
    text = f"Held-out accuracy {held_out.accuracy:.1%}, by cross-validation."
    # The confusion matrix counts rows, so its baseline is not comparable with a weighted accuracy.
    if held_out.confusion and "weights" not in (model.options or ()):
        class_sizes = list(map(sum, held_out.confusion))
        majority_class = escape_unprintable(model.classes[class_sizes.index(max(class_sizes))])
        text += f" Always predicting {majority_class} gives {max(class_sizes) / sum(class_sizes):.1%}."
    yield text
    text = f"Balanced accuracy {held_out.balanced_accuracy:.1%}."
    if held_out.auc is not None:
        text += f" AUC {held_out.auc:.1%}."
    if held_out.log_loss is not None:
        text += f" Log loss {held_out.log_loss:.3g}."
    yield text


def _format_selected(model: Model) -> str | None:
    if not model.selected:
        return None
    search = model.search or "imported"
    return f"{format_list(model.selected)} ({len(model.selected):,} of {len(model.features):,}, {search} search)"


def _format_lower_bound(model: Model) -> str | None:
    if model.lower_bound is None:
        return None
    text = f"{format_cell(model.lower_bound)}, proved: no hyperplane makes fewer errors"
    return f"{text}, so this one is optimal" if model.optimal else text


def _format_given_up(model: Model) -> str | None:
    if not model.given_up:
        return None
    return f"rows {format_list(model.given_up)}, without which the hyperplane separates"


def _format_redundant(part: Model | Separation) -> str | None:
    return f"{format_list(part.redundant)}: combinations of other columns, up to rounding" if part.redundant else None


def _summarize_pair(pair: Pair) -> dict[str, object]:
    return {
        "positive": pair.positive,
        "negative": pair.negative,
        "verdict": _VERDICTS[pair.separable],
        "objective": pair.objective,
        "lower bound": pair.lower_bound,
        "margin": pair.margin,
        "rows given up": format_list(pair.given_up) if pair.given_up else None,
    }


def format_separability(answer: Separability) -> Iterator[str]:
    fields: dict[str, object] = {
        "Label": answer.label,
        "Verdict": _format_verdict(answer, answer.degree),
        "Surface": _format_surface(answer),
        "Classes": _format_classes(answer),
    }
    yield from format_fields(fields | _summarize_separation(answer))
    columns = answer.separating_columns
    if columns:
        rows = map(_summarize_separating_column, columns[:_MAX_SEPARATING_COLUMNS])
        yield from ("", *format_table(("separating column", "separation", "rows", "how"), rows))
        if len(columns) > _MAX_SEPARATING_COLUMNS:
            yield f"... and {len(columns) - _MAX_SEPARATING_COLUMNS:,} more in --json."
    for pair in answer.pairs or ():
        classes = f"{escape_unprintable(pair.positive)} (positive), {escape_unprintable(pair.negative)}"
        pair_fields = {"Pair": classes, "Verdict": _format_verdict(pair, answer.degree)}
        yield from ("", *format_fields(pair_fields | _summarize_separation(pair)))
    yield from format_notes(answer.notes)


def _summarize_separating_column(entry: SeparatingColumn) -> Sequence[object]:
    where = (
        f"above {format_cell(entry.cut)}" if entry.category is None else f"with {escape_unprintable(entry.category)}"
    )
    return entry.column, entry.separation, entry.rows, f"{where}, only {format_list(entry.classes)}"


def format_prediction(answer: Prediction, classes: Sequence[Label] | None) -> Iterator[str]:
    """`classes` is given for a multiclass model, whose probabilities, if any, are shown instead of its scores."""
    columns: list[tuple[str, Sequence[object]]] = [("row", range(len(answer.labels))), *(answer.echo or {}).items()]
    columns.append(("label", answer.labels))
    if answer.top:
        columns.append(("top", [row and ", ".join(map(_format_ranked_class, row)) for row in answer.top]))
    if classes is None:
        columns += [("score", answer.scores or ()), ("probability", answer.probabilities or ())]
    else:
        name = "probability of" if answer.probabilities else "votes for"
        rows = answer.probabilities or answer.scores or ()
        for index, label in enumerate(classes):
            numbers = [row[index] if isinstance(row, list) else None for row in rows]
            columns.append((f"{name} {escape_unprintable(label)}", numbers))
    reasons = [row and ", ".join(map(_format_reason, row)) for row in answer.reasons or ()]
    columns += [("against", answer.rivals or ()), ("reasons", reasons)]
    header, values = zip(*((name, values) for name, values in columns if values), strict=True)
    yield from format_table(header, zip(*values, strict=True))
    yield from format_notes(answer.notes)


def _format_reason(reason: Reason) -> str:
    words = f" ({', '.join(reason.words)})" if reason.words else ""
    return f"{reason.column} {reason.contribution:+.3g}{words}"


def _format_ranked_class(entry: RankedClass) -> str:
    return f"{entry.label} {entry.score if entry.probability is None else entry.probability:.3g}"


def format_model_list(models: Sequence[ModelSummary], aliases: Mapping[str, str]) -> Iterable[str]:
    if not models:
        return ["There are no models yet. Create one with 'linsep fit FILE'."]
    aliases_by_model = defaultdict(list)
    for alias, model_id in aliases.items():
        aliases_by_model[model_id].append(alias)
    rows = [
        {
            "model": model.model_id,
            "aliases": format_list(aliases_by_model[model.model_id], 3) or None,
            "name": model.name,
            "created (UTC)": f"{model.created_at:%Y-%m-%d %H:%M}",
            "label": model.label,
            "method": model.method,
            "rows": model.rows,
            "features": model.feature_count,
            "held-out": None if model.held_out_accuracy is None else f"{model.held_out_accuracy:.1%}",
            "verdict": _format_short_verdict(model),
            "classes": format_list(model.classes, 4),
            "options": _format_nondefault_options(model) or None,
        }
        for model in models
    ]
    return format_records(rows)


def _format_short_verdict(model: ModelSummary) -> str:
    if model.separable and len(model.classes) > 2:
        return "pairwise separable"
    return _VERDICTS[model.separable]


def _format_nondefault_options(model: ModelSummary) -> str:
    """Format the options that differ from the defaults for a table."""
    defaults = {name: field.default for name, field in FitOptions.model_fields.items()}
    defaults |= {"missing": "keep", "curves": "none", "interactions": "none"}
    return " ".join(
        f"{option}={format_option(value)}"
        for option, value in (model.options or {}).items()
        if option not in _OPTIONS_WITH_OWN_COLUMN and value != defaults.get(option)
    )


def _format_verdict(part: Model | Pair | Separation, degree: int) -> str:
    verdict = _VERDICTS[part.separable]
    if isinstance(part.certificate, CommonPoint):
        return f"{verdict}, proved: the convex hulls of rows {format_list(part.certificate.rows)} meet"
    if isinstance(part.certificate, OriginInHull):
        rows = format_list(part.certificate.rows)
        return f"{verdict} through the origin, proved: the hull of the signed rows {rows} contains it"
    if isinstance(part.certificate, SeparatingPlane):
        surface = "a hyperplane" if degree == 1 else "a surface"
        return f"{verdict}, proved: {surface} has every row strictly on its own side"
    # A read key's copy has no certificate that consists of rows, so a missing one does not imply pairs.
    if part.separable is None or not isinstance(part, Model | Separability) or len(part.classes) == 2:
        return verdict
    if not part.separable:
        return f"{verdict}, proved for some pair"
    joint_verdicts = {True: ", and jointly separable", False: ", but not jointly separable", None: ""}
    return f"pairwise separable, proved for every pair{joint_verdicts[part.jointly_separable]}"


def _format_surface(document: Model | Separability) -> str | None:
    """Say what the verdict is about."""
    if document.separable is None:
        return None
    selected = document.selected if isinstance(document, Model) else None
    features = format_list(selected or document.features)
    if document.degree == 1:
        return f"a hyperplane in {features}"
    return f"a polynomial in {features}, of degree {document.degree} in the numeric columns"


def _describe_verdict_scope(model: Model) -> str:
    if model.selected and model.training:
        return ", with the selected features"
    if any(note.code == "verdict-ignores-curves" for note in model.notes):
        return ", without the curves"
    return ""


def _format_classes(document: Model | Separability) -> str:
    return format_list(
        [
            f"{escape_unprintable(label)} (positive)" if label == document.positive else label
            for label in document.classes
        ]
    )


def _summarize_separation(part: Separation) -> dict[str, object]:
    return {
        "Separation": _SEPARATION_DESCRIPTIONS.get(part.separation, part.separation),
        "Redundant": _format_redundant(part),
        "Diverging": part.diverging
        and format_list([f"{feature} ({sign})" for feature, sign in part.diverging.items()]),
        "Indeterminate": format_list(part.indeterminate) if part.indeterminate else None,
        "Boundary rows": part.boundary_rows and format_list(part.boundary_rows),
        "Objective": part.objective,
    }


def format_notes(notes: Sequence[Note]) -> list[str]:
    return ["", *(f"Note: {note.message}" for note in notes)] if notes else []
