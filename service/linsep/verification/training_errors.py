"""Checks `training.errors` and `training.worst_rows` against the model's predictions."""

from collections.abc import Iterator

import numpy as np

from linsep.errors.messages import format_count
from linsep.model import Predictions
from linsep.numerics.arrays import Mask, Vector
from linsep.schemas.model import Training
from linsep.verification.coverage import FieldCoverage
from linsep.verification.report import Rejected, require
from linsep.verification.scores import TrainingScores

# Rounding decides the order of votes, class scores or probabilities that differ by less.
_TIE_TOLERANCE = 1e-6
_MAX_WORST_ROWS = 10


def check_error_count(training: Training, scores: TrainingScores, coverage: FieldCoverage) -> Iterator[str]:
    predictions = scores.additive_model.classify_scores(scores.values)
    is_misclassified = predictions.class_indices != scores.data.codes
    is_tied = _find_ties(scores, predictions)
    error_count = int(is_misclassified.sum())
    require(
        (is_misclassified & ~is_tied).sum() <= training.errors <= (is_misclassified | is_tied).sum(),
        f"The model misclassifies {format_count(error_count, 'row')} of this data, but training.errors is "
        f"{training.errors:,}.",
    )
    if training.errors == error_count:
        coverage.mark(training, "errors")
        yield f"The model misclassifies {format_count(error_count, 'row')}, which is training.errors."


def check_worst_rows(training: Training, scores: TrainingScores, coverage: FieldCoverage) -> Iterator[str]:
    data = scores.data
    expected_count = min(training.errors, _MAX_WORST_ROWS)
    require(
        len(set(training.worst_rows)) == len(training.worst_rows) == expected_count,
        f"training.worst_rows is {training.worst_rows[: _MAX_WORST_ROWS + 1]}; "
        f"expected {format_count(expected_count, 'distinct row')}.",
    )
    predictions = scores.additive_model.classify_scores(scores.values)
    is_misclassified = predictions.class_indices != data.codes
    is_tied = _find_ties(scores, predictions)
    row_numbers = data.get_input_rows(np.arange(len(data.codes)))
    for row_number in training.worst_rows:
        require(
            ((row_numbers == row_number) & (is_misclassified | is_tied)).any(),
            f"training.worst_rows has {row_number}, not a misclassified row.",
        )

    def find_order_violation(floor: float) -> str | None:
        deficits = _compute_score_deficits(scores, predictions, floor)
        tolerances = _TIE_TOLERANCE + scores.error_bounds.max(axis=1)
        is_remaining = is_misclassified & ~is_tied
        for row_number in training.worst_rows:
            is_row = row_numbers == row_number
            is_remaining &= ~is_row
            is_worse = is_remaining & (deficits - tolerances > (deficits + tolerances)[is_row])
            if is_worse.any():
                worse_row = row_numbers[is_worse.argmax()]
                return f"training.worst_rows has row {row_number} before row {worse_row}, which is worse."
        return None

    violation = find_order_violation(floor=-np.inf)
    # Earlier releases clamped the highest class score at 0, and their stored models must still verify.
    if violation and find_order_violation(floor=0.0):
        raise Rejected(violation)
    coverage.mark(training, "worst_rows")
    if training.worst_rows:
        yield "training.worst_rows are the misclassified rows with the worst scores, in order."


def _find_ties(scores: TrainingScores, predictions: Predictions) -> Mask:
    """Return the rows whose predicted class may depend on rounding."""
    additive_model = scores.additive_model
    is_tied = np.zeros(len(scores.values), bool)
    if predictions.scores.ndim > 1:
        is_tied |= np.ptp(np.sort(predictions.scores)[:, -2:], axis=1) < _TIE_TOLERANCE
    if additive_model.threshold is not None and predictions.probabilities is not None:
        is_tied |= np.abs(predictions.probabilities - additive_model.threshold) < _TIE_TOLERANCE
    if additive_model.negative is not None:
        is_tied |= (np.abs(scores.values) <= scores.error_bounds).any(axis=1)
    return is_tied


def _compute_score_deficits(scores: TrainingScores, predictions: Predictions, floor: float) -> Vector:
    """Return |score| with two classes, and otherwise max(floor, highest class score) - the score of the row's class."""
    if predictions.scores.ndim == 1:
        return np.abs(predictions.scores)
    codes = scores.data.codes
    deficits: Vector = predictions.scores.max(axis=1, initial=floor) - predictions.scores[np.arange(len(codes)), codes]
    return deficits
