"""`method=auto`: fits the candidate models that suit the data's shape, and selects one by held-out log loss.

A `Candidate` is a fit function with its held-out results on the folds that all candidates share. The best one is
refitted on all rows. A *curve* is a piecewise linear function of one numeric column. It is fitted as one *ramp* for
each segment between two knots: a feature that rises from 0 to 1 along that segment.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from linsep.points import Points
from linsep.recipe.dataset import Dataset
from linsep.schemas.base import Scaling
from linsep.schemas.options import FitOptions
from linsep.solver import SolveContext
from linsep.training.features.design import DesignMatrix, find_curve_features
from linsep.training.fitted import FittedModel
from linsep.training.interactions.evidence_models import (
    MAIN_COLUMN_COUNT,
    MAX_EVIDENCE_FEATURES,
    MAX_EVIDENCE_VALUES,
    MIN_MAIN_FRACTION,
    EvidenceModels,
    choose_main_columns,
    estimate_design_width,
    evaluate_evidence_models,
)
from linsep.training.interactions.fitting import MAX_SEARCHED_COLUMNS
from linsep.training.methods.logistic.fitting import build_logistic_problem, evaluate_logistic_path
from linsep.training.methods.logistic.tempered import generate_tempered_candidates
from linsep.training.methods.programs.trainer import fit_linear_programs
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult, ignore_progress
from linsep.training.model_selection.calibration import Calibrator
from linsep.training.model_selection.candidates import Candidate, generate_selection_folds, select_candidate
from linsep.training.model_selection.cross_validation import cross_validate
from linsep.training.model_selection.folds import DEFAULT_FOLD_COUNT, Fold
from linsep.training.model_selection.regularization_path import Strength, compute_logistic_path

# With more numeric columns than this, the data is taken for an embedding, an image or a spectrum: its columns get no
# curves, and may have a common unit.
MAX_TABULAR_COLUMNS = 100
# Evidence maximization learns a ridge for each term of a text, which more terms than this are too rare to determine.
MAX_EVIDENCE_TERMS = 250
# Up to this many values, a linear program in each fold, or a 1-norm path, takes about a second.
MAX_SMALL_PROBLEM_VALUES = 1_000_000
# With more rows than this, selection bias changes the selected model's accuracy by at most about 0.02.
MAX_NESTED_CV_ROWS = 150


def needs_nested_cv(data: Dataset) -> bool:
    """Whether the selection's own held-out estimate is biased enough that the selection must be cross-validated.

    With few rows and more features, some candidate does well on all the folds by chance.
    """
    row_count, feature_count = data.points.shape
    return DEFAULT_FOLD_COUNT <= row_count <= min(MAX_NESTED_CV_ROWS, feature_count)


class AutoTrainer(Trainer):
    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        """Return the best candidate, refitted on `data`, and the held-out results of the selection."""
        folds = generate_selection_folds(data, self.options.seed)
        candidates = []
        for candidate in _generate_logistic_candidates(data, folds, self.options, self.context):
            candidates.append(candidate)
            # The number of candidates is not known in advance.
            report_progress(len(candidates) / (len(candidates) + len(folds)))
        if self._should_try_max_margin(data, folds):
            max_margin = _evaluate_max_margin(data, folds, self.options, self.context)
            # It depends on a few support vectors, and is calibrated on the rows that evaluate it. So a small
            # advantage is mostly noise.
            if max_margin.is_significantly_better(candidates):
                candidates.append(max_margin)
        best, selection_results = select_candidate(candidates)
        return TrainerResult(best.fit(data), selection_results)

    def _should_try_max_margin(self, data: Dataset, folds: Sequence[Fold]) -> bool:
        """On separable classes the logistic loss has no errors to learn from, and the maximum margin may do better."""
        return (
            self.task.is_separable
            and len(data.classes) == 2
            and data.points.stored_count <= MAX_SMALL_PROBLEM_VALUES
            and all(fold.training.class_sizes.all() for fold in folds)
        )


def _generate_logistic_candidates(
    data: Dataset, folds: Sequence[Fold], options: FitOptions, context: SolveContext
) -> Iterator[Candidate]:
    """Yield the logistic candidates. A regularization path contributes one for each step that it evaluates.

    1. A path of ridges, with no automatic curves.
    2. With TF-IDF or above MAX_TABULAR_COLUMNS, the same on unscaled columns, and for sparse data also with Pareto
       scaling, which divides a column by the square root of its standard deviation.
    3. For a small table with more features than rows, a path of 1-norm penalties.
    4. One fit by evidence maximization, with curves if the data is tabular. Above MAX_EVIDENCE_FEATURES, a path of
       ridges with curves instead, if the ramps have at most MAX_EVIDENCE_VALUES values.
    5. That fit with the pairs that a search finds in each fold. Pairs that `interactions` lists are in every candidate.
    6. If there are too many columns for curves or for that search, 4 and 5 on the main columns alone.

    For three or more classes with over MAX_EVIDENCE_FEATURES features, mostly 0, `logistic/tempered.py` replaces
    1 to 5, and 6 applies only if categories or text make the table so wide.
    """
    row_count, feature_count = data.points.shape
    is_tabular = len(find_curve_features(data, "auto")) <= MAX_TABULAR_COLUMNS
    has_automatic_curves = is_tabular and options.chooses_curves
    linear_options = _remove_automatic_terms(options)
    curve_options = linear_options.model_copy(update={"curves": "auto"}) if has_automatic_curves else linear_options
    design_width = estimate_design_width(data, curve_options)
    can_add_curves = has_automatic_curves and 0 < row_count * (design_width - feature_count) <= MAX_EVIDENCE_VALUES
    if len(data.classes) > 2 and feature_count > MAX_EVIDENCE_FEATURES and _is_mostly_zero(data.points):
        design_options = [linear_options, curve_options] if can_add_curves else [linear_options]
        tempered = list(generate_tempered_candidates(folds, design_options, context))
        yield from tempered
        # A matrix of word weights is wide in its own columns. Its frequent words would pass for main columns.
        if len(data.recipe.columns) <= MAX_EVIDENCE_FEATURES:
            yield from _generate_main_column_candidates(tempered, folds, options, context)
        return

    def evaluate_path(
        design_options: FitOptions, penalty: Strength = 0.0, scaling: Scaling | None = None
    ) -> Iterator[Candidate]:
        """Choose a path from the first fold's training rows, and evaluate it on all folds."""
        build_design = partial(DesignMatrix.from_options, options=design_options, scaling=scaling)
        design = build_design(folds[0].training)
        path = compute_logistic_path(build_logistic_problem(design), design, ridge="auto", penalty=penalty)
        return evaluate_logistic_path(folds, build_design, path, context)

    has_tf_idf = options.standardize and any(encoder.idf is not None for encoder in data.recipe.texts.values())
    is_only_tf_idf = has_tf_idf and len(data.recipe.texts) == len(data.recipe.columns)
    linear = [] if is_only_tf_idf else list(evaluate_path(linear_options))
    if has_tf_idf or (options.standardize and not is_tabular):
        linear += evaluate_path(linear_options, scaling="none")
        if data.points.is_sparse:
            # Standardization inflates rare words, and no scaling favors common ones. Pareto scaling lies between.
            linear += evaluate_path(linear_options, scaling="pareto")
    if feature_count > row_count and row_count * feature_count <= MAX_SMALL_PROBLEM_VALUES:
        linear += evaluate_path(linear_options, penalty="auto")
    yield from linear

    fits_evidence = design_width <= MAX_EVIDENCE_FEATURES and len(data.recipe.text_features) <= MAX_EVIDENCE_TERMS
    is_narrow = is_tabular and fits_evidence and len(data.recipe.columns) <= MAX_SEARCHED_COLUMNS
    if fits_evidence:
        evidence_options = _resolve_automatic_terms(options) if is_narrow and has_automatic_curves else curve_options
        models = EvidenceModels(evidence_options, context, design_width)
        yield from evaluate_evidence_models([models] * len(folds), folds)
    elif can_add_curves:
        # Ramps and indicators all range from 0 to 1. Standardization would weigh a rare category like a whole column.
        yield from evaluate_path(curve_options, scaling="none")
    if not is_narrow:
        yield from _generate_main_column_candidates(linear, folds, options, context)


def _is_mostly_zero(points: Points) -> bool:
    return 2 * points.stored_count < len(points) * points.feature_count


def _remove_automatic_terms(options: FitOptions) -> FitOptions:
    """Keep only the curves and the pairs that `options` lists by column."""
    automatic = [name for name in ("curves", "interactions") if not isinstance(getattr(options, name), list)]
    return options.model_copy(update=dict.fromkeys(automatic, "none"))


def _resolve_automatic_terms(options: FitOptions) -> FitOptions:
    return options.model_copy(update={"curves": "auto", "interactions": options.resolve_interactions()})


def _generate_main_column_candidates(
    candidates: Sequence[Candidate], folds: Sequence[Fold], options: FitOptions, context: SolveContext
) -> Iterator[Candidate]:
    """Yield the evidence models of the columns that matter most in the best linear one of `candidates`.

    There are none unless those columns dominate it, and `options` leaves the curves and the pairs to the search.
    """
    linear_candidates = [candidate for candidate in candidates if candidate.results[0].additive_model.is_linear]
    if not options.chooses_curves or not linear_candidates:
        return
    options = _resolve_automatic_terms(options)
    if options.interactions == "auto" and len(folds[0].training.codes) <= MAIN_COLUMN_COUNT:
        # The main columns alone can interpolate so few rows, which leaves no evidence for a pair.
        options = options.model_copy(update={"interactions": "none"})
    linear = min(linear_candidates, key=lambda candidate: candidate.total_loss)
    fold_models = []
    for fold, result in zip(folds, linear.results, strict=True):
        columns, variance_fraction = choose_main_columns(fold.training, result.additive_model)
        if not columns or (fold is folds[0] and variance_fraction < MIN_MAIN_FRACTION):
            return
        fold_models.append(EvidenceModels(options, context, MAX_EVIDENCE_FEATURES, columns))
    yield from evaluate_evidence_models(fold_models, folds)


def _evaluate_max_margin(data: Dataset, folds: Sequence[Fold], options: FitOptions, context: SolveContext) -> Candidate:
    """Return the calibrated robust LP as a candidate. On separable classes that is the maximum-margin hyperplane."""
    robust_options = _remove_automatic_terms(options).model_copy(update={"method": "robust"})

    def fit_uncalibrated(training: Dataset) -> FittedModel:
        return fit_linear_programs(training, robust_options, context, ignore_progress, prove=False)

    results = cross_validate(fit_uncalibrated, folds)
    calibrator = Calibrator.fit(results, data, context)

    def fit_calibrated(training: Dataset) -> FittedModel:
        return calibrator.calibrate_model(fit_uncalibrated(training), training)

    return Candidate.from_results(fit_calibrated, [calibrator.calibrate_fold(result) for result in results])
