"""The misclassified training rows, and the notes on them and on classes that a model never predicts."""

from collections.abc import Iterator

import numpy as np

from linsep.errors.messages import format_value, format_values
from linsep.model import AdditiveModel, Predictions
from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import count_codes, find_smallest
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Note, Training
from linsep.schemas.options import FitOptions

MAX_WORST_ROWS = 10
# Up to this fraction of the rows, or this many, errors may be mistakes in the data.
MAX_SUSPECT_FRACTION = 0.05
MAX_SUSPECT_COUNT = 2


def summarize_training_errors(data: Dataset, predictions: Predictions) -> Training:
    """Rank the misclassified rows by |score| with two classes, and else by highest class score - own class score."""
    misclassified = np.flatnonzero(predictions.class_indices != data.codes)
    scores = predictions.scores[misclassified]
    if scores.ndim == 1:
        deficits = np.abs(scores)
    else:
        deficits = scores.max(axis=1) - scores[np.arange(len(scores)), data.codes[misclassified]]
    worst_rows = rank_worst_rows(data, misclassified, deficits)
    return Training(rows=len(data.codes), errors=len(misclassified), worst_rows=worst_rows)


def rank_worst_rows(data: Dataset, rows: Indices, deficits: Vector) -> list[int]:
    """Return the input row numbers of the MAX_WORST_ROWS `rows` with the largest score `deficits`, largest first."""
    worst = np.sort(find_smallest(-deficits, MAX_WORST_ROWS))
    ranked = worst[np.argsort(-deficits[worst], kind="stable")]
    row_numbers: list[int] = data.get_input_rows(rows[ranked]).tolist()
    return row_numbers


def build_worst_rows_note(rows: list[int], error_count: int, row_count: int, has_other_cause: bool = False) -> Note:
    """Suggest checking the data only for a few errors, and not if a threshold or a constraint may explain them."""
    max_suspect_count = max(MAX_SUSPECT_FRACTION * row_count, min(MAX_SUSPECT_COUNT, row_count // 4))
    if has_other_cause or error_count > max_suspect_count:
        finding = f"The model misclassifies {error_count:,} of {row_count:,} rows. The furthest on the wrong side"
    else:
        finding = "1 row is" if error_count == 1 else f"{error_count:,} rows are"
        finding += " on the wrong side. Check the worst first, for a wrong label or a typing error"
    return Note(code="worst-rows", message=f"{finding}: {', '.join(map(str, rows))}.", rows=rows)


def build_unpredicted_notes(
    data: Dataset, options: FitOptions, additive_model: AdditiveModel, predictions: Predictions
) -> Iterator[Note]:
    """`predictions` are those of `additive_model` for the training rows."""
    unpredicted = np.flatnonzero(count_codes(predictions.class_indices, len(data.classes)) == 0)
    if not len(unpredicted):
        return
    labels = format_values([data.classes[index] for index in unpredicted.tolist()])
    row_count = int(data.class_sizes[unpredicted].sum())
    message = (
        f"The model never predicts {labels} on its training data, which misclassifies {row_count:,} of "
        f"{len(data.codes):,} rows."
    )
    if len(data.classes) == 2:
        message += " " + _suggest_threshold(data, options, additive_model, predictions)
    elif options.method != "robust":
        message += " threshold applies only to two classes: raise those rows' weights, or use method=robust."
    yield Note(code="class-never-predicted", message=message)


def _suggest_threshold(
    data: Dataset, options: FitOptions, additive_model: AdditiveModel, predictions: Predictions
) -> str:
    """Say how a two-class model that gives every row one label can be made to predict the other."""
    if options.method == "fewest-errors":
        return "Raise those rows' weights, or use method=logistic with a threshold."
    values = predictions.scores if predictions.probabilities is None else predictions.probabilities
    if values.min() == values.max():
        quantity = "score" if predictions.probabilities is None else "probability"
        return f"Every row has the same {quantity}, so no threshold distinguishes them."
    positive = additive_model.positive[0]
    definition = f"threshold is the probability above which the label is {format_value(data.classes[positive])}"
    if predictions.probabilities is None:
        fraction = data.normalize_weights()[data.codes == positive].sum()
        return f"{definition}: fit with one near that class's frequency, {fraction:.3g}."
    verb = "raise" if predictions.class_indices[0] == positive else "lower"
    return f"{definition}: {verb} it. The rows' probabilities range from {values.min():.3g} to {values.max():.3g}."
