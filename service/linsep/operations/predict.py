"""Prediction: score the rows, and serialize the result."""

from collections.abc import Iterable

from linsep.export.predictions import LabelCounts, render_predictions_csv, render_predictions_json
from linsep.request.limits import Limits
from linsep.schemas.options import PredictOptions
from linsep.store.records import ServedModel
from linsep.tables.inference.prediction_input import Batch


def predict_rows(
    batch: Batch, model: ServedModel, options: PredictOptions, limits: Limits, as_csv: bool, label_counts: LabelCounts
) -> tuple[Iterable[bytes], dict[str, str] | None]:
    """Return the body in chunks, and extra headers. CSV cannot hold notes, so a header lists their codes.

    The predicted labels are added to `label_counts` as the chunks are consumed.
    """
    scorer = model.scorer
    if options.threshold is not None:
        scorer.check_threshold()
    if scorer.distributions is not None and (range_notes := scorer.distributions.build_range_notes(batch.points)):
        batch.notes = [*batch.notes, *range_notes]
    if options.explain:
        batch.notes = [*batch.notes, *scorer.get_reason_notes()]
    if as_csv:
        headers = {"Linsep-Notes": ", ".join(note.code for note in batch.notes)} if batch.notes else None
        return render_predictions_csv(scorer, batch, options, label_counts), headers
    return render_predictions_json(model.model_id, scorer, batch, options, limits, label_counts), None
