"""POST /drift."""

from collections.abc import Iterator, Sequence

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_count, format_values
from linsep.model.score_shifts import compute_score_shifts
from linsep.model.stability import StabilityCalculator
from linsep.numerics.floats import find_smallest
from linsep.schemas.answers import ColumnDrift, Drift
from linsep.schemas.model import Note
from linsep.schemas.options import DriftOptions
from linsep.store.records import ServedModel
from linsep.tables.reading import UploadReader

# The conventional threshold of a large shift.
MIN_NOTED_PSI = 0.25
# The probability that chance alone gives some column such a PSI must be below this.
MAX_FALSE_ALARM_RATE = 0.001
# Of the columns that have no PSI, only this many are listed: those with the largest shifts of the score.
MAX_UNSUMMARIZED_COLUMNS = 100
# With fewer rows, chance alone often gives a PSI above 0.1.
MIN_RELIABLE_ROWS = 50


def measure_drift(reader: UploadReader[DriftOptions], model: ServedModel) -> Drift:
    """Compare each column that `model` uses with its training distribution."""
    scorer = model.scorer
    schema = scorer.input_schema
    if scorer.distributions is None or schema.recipe.means is None:
        raise InvalidOption(
            f"The model {model.model_id} has no summaries of its training rows to compare with: it was fitted by an "
            f"earlier release, or imported without them. Its format_version is {schema.format_version}. Fit it again."
        )
    batch = reader.read_monitored_rows(schema)
    additive_model = scorer.additive_model
    shifts = compute_score_shifts(additive_model, schema.recipe, batch.points, batch.imputed)
    calculator = StabilityCalculator(scorer.distributions, schema.recipe, batch.points, batch.imputed)

    names = [*schema.columns, *(effect.name for effect in additive_model.joint_effects)]
    used = set(schema.required_columns)
    stabilities = {
        index: stability
        for index, column in enumerate(schema.columns)
        if column in used and (stability := calculator.compare_column(column))
    }
    magnitudes = np.abs(shifts)
    magnitudes[list(stabilities)] = 0
    others = [index for index in find_smallest(-magnitudes, MAX_UNSUMMARIZED_COLUMNS).tolist() if magnitudes[index]]
    ranked = sorted(stabilities, key=lambda index: -stabilities[index].psi)
    columns = [
        ColumnDrift(
            column=names[index],
            psi=stabilities[index].psi if index in stabilities else None,
            score_shift=shifts.item(index) + 0.0,
        )
        for index in (*ranked, *sorted(others, key=lambda index: -magnitudes[index]))
    ]
    drifted = [
        names[index]
        for index in ranked
        if stabilities[index].psi > MIN_NOTED_PSI and stabilities[index].p_value * len(ranked) < MAX_FALSE_ALARM_RATE
    ]
    notes = [
        *_build_drift_notes(drifted, len(batch.points)),
        *scorer.distributions.build_range_notes(batch.points),
        *batch.notes,
    ]
    return Drift(model_id=model.model_id, rows=len(batch.points), columns=columns, notes=notes)


def _build_drift_notes(drifted: Sequence[str], row_count: int) -> Iterator[Note]:
    if drifted:
        yield Note(
            code="drift",
            message=f"The distribution of {format_values(drifted)} differs from that of the training rows: the PSI is "
            f"above {MIN_NOTED_PSI}, and beyond chance. Check for a changed unit, coding or population.",
            columns=list(drifted),
        )
    if row_count < MIN_RELIABLE_ROWS:
        yield Note(
            code="few-rows",
            message=f"With {format_count(row_count, 'row')}, chance alone can give a large PSI. Send a few hundred.",
        )
