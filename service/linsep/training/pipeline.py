"""Trains a model: the verdicts, the cross-validation folds, the final fit on all rows, and then the calibration.

A *verdict* says whether one pair of classes is linearly separable. The *canonical form* of the data has its rows sorted
by their contents, and duplicates merged into weights (`rows/aggregation.py`), so that no fold depends on the row order.
*Calibration* maps the scores of a linear program to probabilities, and is fitted to the folds' held-out scores.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value
from linsep.model import AdditiveModel
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.analysis.joint import JointFinding, decide_multinomial, get_joint_answer
from linsep.training.analysis.verdicts import PairVerdict, combine_verdicts, decide_class_pairs, get_pair_verdicts
from linsep.training.fitted import FittedModel, SeparabilityRequired
from linsep.training.interactions.purification import purify_tables
from linsep.training.interactions.trainer import PairSearchTrainer
from linsep.training.methods import auto
from linsep.training.methods.logistic.coefficients import require_two_classes
from linsep.training.methods.positive_class import require_positive_class
from linsep.training.methods.registry import TRAINERS
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult, TrainingTask
from linsep.training.model_selection.calibration import Calibrator
from linsep.training.model_selection.cross_validation import FoldResult, cross_validate
from linsep.training.model_selection.folds import DEFAULT_FOLD_COUNT, Fold, find_fold_observations, generate_folds
from linsep.training.rows.aggregation import Aggregation, aggregate_rows
from linsep.training.rows.disaggregation import disaggregate_error, disaggregate_fit
from linsep.training.rows.observations import count_repeats

# Up to this many stored values, sorting and copying the rows takes under a millisecond.
MAX_VALUES_ALWAYS_AGGREGATED = 20_000


@dataclass(frozen=True)
class TrainingResult:
    fitted: FittedModel
    verdicts: Sequence[PairVerdict]
    """Empty if `joint` implies the pairwise verdict of a model with many classes."""
    fold_results: Sequence[FoldResult]
    """Of the cross-validation or, if there was none, of the method's own model selection."""
    skipped_fold_count: int = 0
    """The folds that were skipped after the deadline, by a method that returns its incumbent on a timeout."""
    joint: JointFinding | None = None
    """Set for a multinomial model."""

    @property
    def separable(self) -> bool | None:
        """Whether every pair of classes is linearly separable."""
        if self.joint is not None and not self.verdicts:
            return get_joint_answer(self.joint)
        return combine_verdicts(pair_verdict.verdict for pair_verdict in self.verdicts)


def train_model(
    data: Dataset, options: FitOptions, context: SolveContext, report_progress: ProgressCallback
) -> TrainingResult:
    """Return the model for `options`, with its verdicts and held-out results.

    Raise SeparabilityRequired if `options.method` is undefined on inseparable classes, and `data` has them.
    """
    _validate_options(data, options)
    # Lazy, since a large plain linear program needs no canonical form.
    get_aggregation = cache(partial(aggregate_rows, data))
    fold_count = _choose_fold_count(options, get_aggregation)
    total_fold_count = fold_count * options.repeats
    fit_callbacks = _split_progress(report_progress, total_fold_count + 1)

    # The optimum of a linear program on the recipe's own features leads to the verdict at little extra cost.
    fit_gives_verdicts = options.is_linear_program and not options.is_nonlinear
    is_multinomial = len(data.classes) > 2 and not options.is_linear_program
    verdicts: Sequence[PairVerdict] = []
    if not (fit_gives_verdicts or is_multinomial):
        verdicts = decide_class_pairs(data, options, context)
    is_separable = bool(verdicts) and all(pair_verdict.verdict.separable for pair_verdict in verdicts)
    task = TrainingTask(options, context, len(data.classes), total_fold_count, is_separable)
    trainer = PairSearchTrainer(task) if _needs_separate_pair_search(options) else TRAINERS[options.method](task)

    fold_results: list[FoldResult] = []
    skipped_fold_count = 0
    if fold_count:
        folds = _generate_checked_folds(get_aggregation().canonical, options, fold_count)
        fold_results, is_complete = _cross_validate_trainer(trainer, folds, fit_callbacks)
        if not is_complete:
            skipped_fold_count = total_fold_count - len(fold_results)

    if _needs_canonical_form(data, options):
        fitted, selection_results = _fit_canonical(trainer, get_aggregation(), next(fit_callbacks))
    else:
        fitted, selection_results = trainer.fit(data, next(fit_callbacks), is_final=True)
    joint = None
    if fit_gives_verdicts:
        verdicts = get_pair_verdicts(fitted)
    elif is_multinomial:
        verdicts, joint = decide_multinomial(data, options, fitted.additive_model, context)

    if _needs_calibration(options):
        canonical = get_aggregation().canonical
        calibrator = Calibrator.fit(fold_results, canonical, trainer.get_calibration_context())
        fitted = calibrator.calibrate_model(fitted, canonical)
        fold_results = [calibrator.calibrate_fold(result) for result in fold_results]

    result = TrainingResult(fitted, verdicts, fold_results or selection_results, skipped_fold_count, joint)
    return result if options.threshold is None else _apply_threshold(result, options.threshold)


def _validate_options(data: Dataset, options: FitOptions) -> None:
    if options.threshold is not None and len(data.classes) > 2:
        raise InvalidOption(
            f"threshold={options.threshold} requires two classes; the data has {len(data.classes)}. Omit threshold."
        )
    require_two_classes(data, options)
    require_positive_class(data.classes, options)


def _needs_separate_pair_search(options: FitOptions) -> bool:
    return options.interactions == "auto" and not options.chooses_curves


def _needs_calibration(options: FitOptions) -> bool:
    return options.is_linear_program and (options.probabilities or options.threshold is not None)


def _choose_fold_count(options: FitOptions, get_aggregation: Callable[[], Aggregation]) -> int:
    """Return the number of cross-validation folds in each repeat, or 0 for no cross-validation."""
    if options.cv:
        return options.cv
    if _needs_calibration(options):
        return DEFAULT_FOLD_COUNT
    if _needs_separate_pair_search(options) and not options.is_linear_program:
        # The folds of the method's own model selection would not count the search.
        return DEFAULT_FOLD_COUNT
    if options.method == "auto" and auto.needs_nested_cv(get_aggregation().canonical):
        return DEFAULT_FOLD_COUNT
    return 0


def _split_progress(report_progress: ProgressCallback, fit_count: int) -> Iterator[ProgressCallback]:
    """Yield a callback for each of `fit_count` consecutive fits, which maps its progress to the overall progress."""

    def report_fit_progress(fit_index: int, fraction: float) -> None:
        report_progress((fit_index + fraction) / fit_count)

    for fit_index in range(fit_count):
        yield partial(report_fit_progress, fit_index)


def _generate_checked_folds(data: Dataset, options: FitOptions, fold_count: int) -> Iterator[Fold]:
    """Raise InvalidOption if a class has too few rows. A linear program needs every class in each training set."""
    class_sizes = np.bincount(data.codes, count_repeats(data)).astype(np.intp)
    if options.cv and fold_count > class_sizes.min() and options.method != "auto":
        smallest_class = data.classes[int(class_sizes.argmin())]
        raise InvalidOption(
            f"cv={fold_count} needs a row of each class in each fold, and class {format_value(smallest_class)} "
            f"has only {class_sizes.min()}. Use fewer folds, or more rows."
        )
    if options.is_linear_program:
        observations = find_fold_observations(data)
        for code, label in enumerate(data.classes):
            if observations.count_independent(data.codes == code) < 2:
                raise InvalidOption(
                    "Cross-validation needs two rows of each class that are neither duplicates nor of one group, and "
                    f"class {format_value(label)} has only one. Omit cv, probabilities and threshold, or use "
                    "method=auto."
                )
    return generate_folds(data, fold_count, options.repeats, options.seed)


def _cross_validate_trainer(
    trainer: Trainer, folds: Iterator[Fold], fit_callbacks: Iterator[ProgressCallback]
) -> tuple[list[FoldResult], bool]:
    """Return the results of the folds that `trainer` has time for, and whether those are all of `folds`."""
    is_complete = True

    def generate_allowed_folds() -> Iterator[Fold]:
        nonlocal is_complete
        for fold_index, fold in enumerate(folds):
            if not trainer.can_start_fold(fold_index):
                is_complete = False
                return
            yield fold

    def fit_fold(training: Dataset) -> FittedModel:
        return trainer.fit(training, next(fit_callbacks), is_final=False).fitted

    results = cross_validate(fit_fold, generate_allowed_folds())
    return results, is_complete


def _needs_canonical_form(data: Dataset, options: FitOptions) -> bool:
    """Whether to aggregate the rows of the final fit, which makes it invariant to row order to the last bit.

    A large, plain hinge loss skips that copy. Its solution of least norm is unique, so only rounding can differ.
    """
    if (
        options.method not in ("robust", "perceptron")
        or options.penalty
        or options.max_features
        or options.is_nonlinear
    ):
        return True
    return data.points.stored_count <= MAX_VALUES_ALWAYS_AGGREGATED


def _fit_canonical(trainer: Trainer, aggregation: Aggregation, report_progress: ProgressCallback) -> TrainerResult:
    """Fit the canonical rows, and return a result whose row indices refer to the source rows."""
    try:
        fitted, selection_results = trainer.fit(aggregation.canonical, report_progress, is_final=True)
    except SeparabilityRequired as error:
        raise disaggregate_error(error, aggregation) from None
    additive_model = purify_tables(fitted.additive_model, aggregation.canonical, trainer.options)
    fitted = replace(fitted, additive_model=additive_model)
    return TrainerResult(disaggregate_fit(fitted, aggregation), selection_results)


def _apply_threshold(result: TrainingResult, threshold: float) -> TrainingResult:
    """Set the probability above which the positive class is predicted, in the final model and in each fold's."""

    def with_threshold(additive_model: AdditiveModel) -> AdditiveModel:
        return replace(additive_model, threshold=threshold)

    fitted = replace(result.fitted, additive_model=with_threshold(result.fitted.additive_model))
    fold_results = [replace(fold, additive_model=with_threshold(fold.additive_model)) for fold in result.fold_results]
    return replace(result, fitted=fitted, fold_results=fold_results)
