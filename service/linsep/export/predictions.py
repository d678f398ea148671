"""Serializes predictions as JSON or CSV. They are computed and written one block of rows at a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import compress
from typing import Any

import numpy as np
from pydantic_core import to_json

from linsep.errors import InvalidOption
from linsep.export.json_chunks import ChunkedArray, iterate_json, render_items
from linsep.model import Answers, Scorer
from linsep.request.limits import Limits
from linsep.runtime.spool import Spool
from linsep.schemas.base import Label
from linsep.schemas.options import PredictOptions
from linsep.tables.inference.prediction_input import Batch

type LabelCounts = dict[Label, int]
"""How many rows got each label."""

# A block is about this many nanoseconds of work, which keeps its arrays and lists to some tens of megabytes.
_BLOCK_COST = 2e7
_RANKED_CLASS_COST = 4000
"""Enough to bound a block's memory even with the longest labels."""
# A spreadsheet that splits at another delimiter than the comma may start a cell inside one of these cells.
_FORMULA = re.compile(r'^(?=\s)|(?:^|(?<=[;\t\r\n]))(?=[ "]*[-=+@\uff0d\uff1d\uff0b\uff20])')
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$')
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


def render_predictions_json(
    model_id: str, scorer: Scorer, batch: Batch, options: PredictOptions, limits: Limits, label_counts: LabelCounts
) -> Iterable[bytes]:
    """Return a `Prediction` as chunks of JSON, without the cost of validating it."""
    extra_fields: dict[str, Any] = {"echo": batch.echo} if batch.echo else {}
    if batch.notes:
        extra_fields["notes"] = batch.notes
    if len(batch.points) == 1 and batch.skipped is None and not options.top_k:
        answers = scorer.predict(batch.points, options.threshold, options.explain, imputed=batch.imputed)
        label_counts[answers["labels"][0]] = 1
        return (to_json({"model_id": model_id, **answers, **extra_fields}),)
    blocks = (
        _clear_rows(answers, _find_skipped_rows(batch, rows))
        for rows, answers in predict_blocks(scorer, batch, options, label_counts)
    )
    if len(batch.points) <= _choose_block_size(scorer, batch, options):
        return (to_json({"model_id": model_id, **next(blocks), **extra_fields}),)
    return _concatenate_blocks(model_id, blocks, extra_fields, limits)


def render_predictions_csv(
    scorer: Scorer, batch: Batch, options: PredictOptions, label_counts: LabelCounts
) -> Iterator[bytes]:
    """Yield chunks of CSV: the echoed columns, then the predictions, with a column for each class and reason."""
    for rows, answers in predict_blocks(scorer, batch, options, label_counts):
        names, columns = map(list, zip(*_format_csv_columns(answers, scorer.input_schema.classes), strict=True))
        lines = list(map(",".join, zip(*columns, strict=True)))
        for row in _find_skipped_rows(batch, rows):
            lines[row] = "," * (len(names) - 1)
        if batch.echo:
            names[:0] = [f"input_{name}" if name in names else name for name in batch.echo]
            echoed = (map(_format_echoed_cell, values[rows]) for values in batch.echo.values())
            lines = list(map(",".join, zip(*echoed, lines, strict=True)))
        header = [] if rows.start else [",".join(map(_escape_cell, names))]
        yield "\n".join([*header, *lines, ""]).encode()


def _choose_block_size(scorer: Scorer, batch: Batch, options: PredictOptions) -> int:
    row_cost = scorer.estimate_row_cost(options.explain, batch.points.stored_count / max(1, len(batch.points)))
    row_cost += _RANKED_CLASS_COST * min(options.top_k or 0, len(scorer.input_schema.classes))
    return 1 + int(_BLOCK_COST / row_cost)


def predict_blocks(
    scorer: Scorer, batch: Batch, options: PredictOptions, label_counts: LabelCounts
) -> Iterator[tuple[slice, Answers]]:
    if options.top_k and len(scorer.input_schema.classes) == 2:
        raise InvalidOption("top_k requires three or more classes, and this model has 2. Leave it out.")
    block_size = _choose_block_size(scorer, batch, options)
    for start in range(0, len(batch.points), block_size):
        rows = slice(start, start + block_size)
        imputed = None if batch.imputed is None else batch.imputed.take_rows(rows)
        answers = scorer.predict(batch.points.slice_rows(rows), options.threshold, options.explain, start, imputed)
        labels = answers["labels"] if batch.skipped is None else compress(answers["labels"], ~batch.skipped[rows])
        for label, count in Counter(labels).items():
            label_counts[label] = label_counts.get(label, 0) + count
        yield rows, _select_top_classes(answers, scorer, options.top_k) if options.top_k else answers


def _select_top_classes(answers: Answers, scorer: Scorer, top_k: int) -> Answers:
    """Replace `scores` and `probabilities` by `top`. Ties go to the earlier class, as they do for the label."""
    classes = scorer.input_schema.classes
    scores = answers.pop("scores")
    probabilities = answers.pop("probabilities", None)
    rankings = np.argsort(-np.array(scores), axis=1, kind="stable")[:, :top_k].tolist()
    top = [
        [{"label": classes[index], "score": row_scores[index]} for index in ranking]
        for row_scores, ranking in zip(scores, rankings, strict=True)
    ]
    if probabilities is not None:
        for entries, row_probabilities, ranking in zip(top, probabilities, rankings, strict=True):
            for entry, index in zip(entries, ranking, strict=True):
                entry["probability"] = row_probabilities[index]
    return {"labels": answers.pop("labels"), "top": top, **answers}


def _find_skipped_rows(batch: Batch, rows: slice) -> Sequence[int]:
    return () if batch.skipped is None else np.flatnonzero(batch.skipped[rows]).tolist()


def _clear_rows(answers: Answers, skipped: Sequence[int]) -> Answers:
    for values in answers.values():
        for row in skipped:
            values[row] = None
    return answers


def _concatenate_blocks(
    model_id: str, blocks: Iterable[Answers], extra_fields: dict[str, Any], limits: Limits
) -> Iterator[bytes]:
    """Concatenate `blocks` field by field. The JSON is column-oriented, so each field is spooled until the end."""
    with ExitStack() as stack:
        spools = defaultdict[str, Spool](lambda: stack.enter_context(closing(Spool())))
        for index, answers in enumerate(blocks):
            for field, values in answers.items():
                spools[field].extend([render_items(values, index == 0)])
            limits.check_response(sum(spool.size for spool in spools.values()))
        arrays = {field: ChunkedArray(spool.iter_chunks()) for field, spool in spools.items()}
        yield from iterate_json({"model_id": model_id, **arrays, **extra_fields})


def _format_csv_columns(answers: Answers, classes: Sequence[Label]) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield the header and the cells of each CSV column."""
    cells = {label: _escape_cell(label) if isinstance(label, str) else _format_text(label) for label in classes}
    yield "label", map(cells.__getitem__, answers["labels"])
    for name, values in (("score", answers.get("scores")), ("probability", answers.get("probabilities"))):
        if values and len(classes) == 2:
            yield name, map(repr, values)
        elif values:
            for label, class_values in zip(classes, zip(*values, strict=True), strict=True):
                yield f"{name}_{_format_text(label)}", map(repr, class_values)
    for rank, ranked in enumerate(zip(*answers.get("top", ()), strict=True), 1):
        yield f"label_{rank}", [cells[entry["label"]] for entry in ranked]
        for name in filter(ranked[0].__contains__, ("score", "probability")):
            yield f"{name}_{rank}", [repr(entry[name]) for entry in ranked]
    if "rivals" in answers:
        yield "rival", map(cells.__getitem__, answers["rivals"])
    for rank, reasons in enumerate(zip(*answers.get("reasons", ()), strict=True), 1):
        names = list(map(_format_reason_name, reasons))
        yield f"reason_{rank}", map({name: _escape_cell(name) for name in set(names)}.__getitem__, names)
        yield f"contribution_{rank}", [repr(reason["contribution"]) for reason in reasons]


def _format_reason_name(reason: dict[str, Any]) -> str:
    """Return the reason's column, followed by the words if that is free text."""
    column: str = reason["column"]
    return f"{column}: {', '.join(reason['words'])}" if reason.get("words") else column


def _format_text(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def _format_echoed_cell(value: object) -> str:
    if value is None or value == "":
        return ""
    text = _format_text(value)
    return text if type(value) is float or _PLAIN_NUMBER.fullmatch(text) else _escape_cell(text)


def _escape_cell(text: str) -> str:
    """Quote `text` for CSV. An apostrophe before a formula makes a spreadsheet display it, not evaluate it."""
    text = _FORMULA.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
