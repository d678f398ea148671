"""Notes on how well a model is likely to do on new rows."""

from collections.abc import Iterator

import numpy as np

from linsep.model import AdditiveModel
from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.floats import merge_indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import CrossValidation, Note
from linsep.schemas.options import FitOptions
from linsep.training.pipeline import TrainingResult
from linsep.training.rows.observations import compute_min_class_sizes, find_observations, get_weights

# Tied scores are counted in a sample of about this many rows, which must have at least this many distinct points.
TIE_SAMPLE_SIZE = 1000
MIN_DISTINCT_POINTS = 30
# Scores are coarse if this fraction of the distinct points is tied with others, excluding the support vectors.
MIN_TIED_FRACTION = 0.4
# Scores that agree to this many decimals are tied.
TIE_DECIMALS = 7
# With fewer rows in a class than this for each parameter, a model tends to overfit (Vittinghoff and McCulloch 2007).
MIN_ROWS_PER_PARAMETER = 5
# A model with fewer parameters than this gets no overfitting note: its data is evidently small.
MIN_PARAMETER_COUNT = 5
# A model overfits if its held-out accuracy is more than this below its training accuracy.
MAX_ACCURACY_DROP = 0.05
_AUTO_SUGGESTION = "For a model that is selected by its loss on held-out rows, use method=auto."


def build_generalization_notes(
    data: Dataset,
    options: FitOptions,
    result: TrainingResult,
    scores: Matrix,
    error_count: int,
    cross_validation: CrossValidation | None,
) -> Iterator[Note]:
    """`scores`, of shape (rows, scores of the model), and `error_count` are those of the training rows."""
    fitted = result.fitted
    if fitted.sampled_row_count:
        yield Note(
            code="rows-sampled",
            message=f"The curves and weights were fitted on {fitted.sampled_row_count:,} of the {len(data.codes):,} "
            "rows, with every row of the rare classes. The verdict is about all the rows.",
        )
    if result.skipped_fold_count:
        completed_count = len(result.fold_results)
        yield Note(
            code="folds-left-out",
            message=f"The time limit expired after {completed_count:,} of "
            f"{completed_count + result.skipped_fold_count:,} folds. cross_validation and any probabilities use only "
            "those. Raise time_limit.",
        )
    if options.method in ("auto", "firth"):
        return
    if len(fitted.pair_fits) == 1:
        yield from _build_coarse_score_notes(data, scores[:, 0], fitted.pair_fits[0].hyperplane.a)
    is_regularized = fitted.penalty or fitted.ridge or fitted.feature_selection or options.penalty
    if not is_regularized:
        yield from _build_overfitting_notes(data, fitted.additive_model, error_count, cross_validation)


def _build_coarse_score_notes(data: Dataset, scores: Vector, coefficients: Vector) -> Iterator[Note]:
    if len(scores) < MIN_DISTINCT_POINTS or not coefficients.any():
        return
    rows = np.arange(0, len(scores), 1 + len(scores) // TIE_SAMPLE_SIZE)
    if data.points.first_occurrences is not None:
        rows = merge_indices(data.points.first_occurrences[rows])
    # At a vertex of the linear program, this many rows lie exactly on the margin, and so are tied on any data.
    support_vector_count = np.count_nonzero(coefficients) + 1
    tie_count = len(rows) - _count_distinct_scores(scores[rows]) - support_vector_count
    if len(rows) >= MIN_DISTINCT_POINTS and tie_count > MIN_TIED_FRACTION * len(rows):
        yield Note(
            code="coarse-scores",
            message=f"The {len(scores):,} rows get only {_count_distinct_scores(scores):,} different scores, so they "
            f"are ranked poorly. A linear program does this on binary and categorical columns. {_AUTO_SUGGESTION}",
        )


def _count_distinct_scores(scores: Vector) -> int:
    rounded = np.sort(scores.round(TIE_DECIMALS))
    return 1 + int(np.count_nonzero(rounded[1:] != rounded[:-1]))


def _build_overfitting_notes(
    data: Dataset, additive_model: AdditiveModel, error_count: int, cross_validation: CrossValidation | None
) -> Iterator[Note]:
    parameter_count = additive_model.count_parameters()
    if parameter_count < MIN_PARAMETER_COUNT:
        return
    if cross_validation:
        training_accuracy = 1 - error_count / len(data.codes)
        # The held-out accuracy is weighted, and `error_count` is not.
        overfits = data.weights is None and training_accuracy - cross_validation.accuracy > MAX_ACCURACY_DROP
        finding = (
            f"The accuracy is {training_accuracy:.1%} on the training rows, "
            f"but {cross_validation.accuracy:.1%} on held-out rows"
        )
    else:
        min_size = MIN_ROWS_PER_PARAMETER * parameter_count
        if np.sort(compute_min_class_sizes(data))[-2] >= min_size:
            return
        class_sizes = find_observations(data).compute_effective_sizes(get_weights(data), data.codes)
        second_largest_size = round(np.sort(class_sizes)[-2])
        overfits = second_largest_size < min_size
        finding = (
            f"With {parameter_count:,} weights, a class of {second_largest_size:,} independent rows and no penalty, "
            "the model probably overfits"
        )
    if overfits:
        yield Note(code="overfitting", message=f"{finding}. {_AUTO_SUGGESTION}")
