"""Cross-validates a regularization path. The criterion depends on the loss.

The held-out log loss is smooth, so `evaluate_path` stops early, and its caller takes the minimum. The held-out hinge
loss is noisy, so `select_hinge_penalty` evaluates the whole path, and averages the penalties near the minimum.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from linsep.errors import InvalidOption
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.solver import Problem, SolveContext, compute_path_margins
from linsep.training.fitted import FittedModel
from linsep.training.model_selection.candidates import Candidate
from linsep.training.model_selection.cross_validation import FoldResult
from linsep.training.model_selection.folds import DEFAULT_FOLD_COUNT, Fold, draw_held_out_counts
from linsep.training.model_selection.regularization_path import (
    Regularization,
    RegularizationPath,
    compute_hinge_path,
    round_strength,
)
from linsep.training.model_selection.sampling import subsample_problem
from linsep.training.rows.observations import Observations, compute_effective_size, get_weights

# A path has stalled if its loss is this fraction above its minimum, or its gains are shrinking and below this fraction.
MAX_RELATIVE_EXCESS = 0.003
MIN_RELATIVE_GAIN = 0.001
# After a stall, a weaker regularization must raise the held-out log-likelihood by this many nats to be a candidate.
# A direction of pure noise does so about 5% of the time: its chi-squared statistic must exceed 4.
MIN_LOG_LIKELIHOOD_GAIN = 1.0
# A model overfits if its training objective is below this fraction of the path's least held-out loss.
OVERFIT_LOSS_RATIO = 0.5

# The hinge loss is cross-validated on a sample of this many rows, or this many for each feature if that is more.
HINGE_SAMPLE_SIZE = 2000
HINGE_ROWS_PER_FEATURE = 40
# With fewer observations than HINGE_SAMPLE_SIZE, the cross-validation is repeated this many times.
HINGE_REPEAT_COUNT = 3
# The hinge loss of a held-out row is clipped at this many target margins, so that one outlier cannot dominate.
MAX_HINGE_LOSS = 3


def evaluate_path(
    path: RegularizationPath,
    folds: Sequence[Fold],
    fold_fits: Sequence[Iterator[FittedModel]],
    fit_step: Callable[[Regularization, Dataset], FittedModel],
) -> Iterator[Candidate]:
    """Yield a candidate for each step of `path`, until no weaker regularization can lower the held-out log loss.

    `fold_fits` has, for each fold, a lazy iterator of its fits along `path`. `fit_step` refits a selected step.

    With correlated columns the loss can stall and then fall again, when a direction of low variance is no longer
    suppressed. So a stall ends the search only after `path.suppressed_step_count` steps, or if the model overfits.
    """
    held_out_weight = sum(float(get_weights(fold.held_out).sum()) for fold in folds)
    mean_losses: list[float] = []
    max_accepted_loss = math.inf
    for regularization, *fits in zip(path.steps, *fold_fits, strict=True):
        results = [FoldResult.from_fit(fold, fitted) for fold, fitted in zip(folds, fits, strict=True)]
        candidate = Candidate.from_results(partial(fit_step, regularization), results)
        mean_losses.append(candidate.total_loss / held_out_weight)
        if mean_losses[-1] <= max_accepted_loss:
            yield candidate
        if not _has_stalled(mean_losses):
            continue
        min_loss = min(mean_losses)
        overfits = all((fitted.objective or 0) < OVERFIT_LOSS_RATIO * min_loss for fitted in fits)
        if overfits or len(mean_losses) > path.suppressed_step_count:
            return
        if max_accepted_loss == math.inf:
            held_out_size = sum(compute_effective_size(fold.held_out) for fold in folds)
            max_accepted_loss = min_loss - MIN_LOG_LIKELIHOOD_GAIN / held_out_size


def _has_stalled(losses: Sequence[float]) -> bool:
    """Whether the last step raised the loss well above its minimum, or continued a run of diminishing gains."""
    gains = -np.diff(losses[-3:])
    if losses[-1] > (1 + MAX_RELATIVE_EXCESS) * min(losses) and gains[-1] < 0:
        return True
    return len(gains) == 2 and bool(gains[1] < min(gains[0], MIN_RELATIVE_GAIN * losses[-1]))


def select_hinge_penalty(problem: Problem, observations: Observations, seed: int, context: SolveContext) -> float:
    """Return the cross-validated 1-norm penalty for a two-class `problem`, whose rows `observations` describes.

    The solver fits all folds at once, so a fold is a vector of row costs here, and not a `Dataset`.
    """
    random = np.random.default_rng(seed)
    observation_count = observations.counts.sum()
    feature_count = problem.points.feature_count
    problem, rows = subsample_problem(problem, max(HINGE_SAMPLE_SIZE, HINGE_ROWS_PER_FEATURE * feature_count), random)
    observations = observations.select_rows(rows)
    is_wide = feature_count > len(rows)
    repeat_count = HINGE_REPEAT_COUNT if observation_count < HINGE_SAMPLE_SIZE and not is_wide else 1
    held_out_fractions = _draw_held_out_fractions(problem.get_class_indices(), observations, repeat_count, random)

    penalties = compute_hinge_path(problem)
    if not 0 < penalties[-1] < np.inf:
        return 0.0
    fold_costs = _compute_fold_costs(problem, held_out_fractions)
    path_margins = compute_path_margins(problem, fold_costs, np.append(penalties, 0) if is_wide else penalties, context)
    margins = [np.nan_to_num(step_margins / problem.target_margins) for step_margins in path_margins]

    def average_held_out(values: Matrix) -> Vector:
        """Return each row's cost times the mean of its `values`, shape (folds, rows), where it is held out."""
        means: Vector = (held_out_fractions * values).sum(axis=0) / repeat_count
        return problem.costs * means

    losses = np.array([average_held_out(np.clip(1 - step, 0, MAX_HINGE_LOSS)) for step in margins[: len(penalties)]])
    best = int(np.argmin(losses.sum(axis=1)))
    # With more features than rows, a penalty of 0 gives the maximum-margin hyperplane, which pools many weak features
    # as no 1-norm can. The best of ten penalties is optimistic, so it must be better by more than a standard error.
    if is_wide:
        accuracy_gains = average_held_out(np.sign(margins[best]) - np.sign(margins[-1]))
        if _compute_z_scores(accuracy_gains[None], observations.counts)[0] <= 1:
            return 0.0
    # The differences among several good penalties are mostly noise, so average them by their likelihood.
    likelihoods = np.exp(-(_compute_z_scores(losses - losses[best], observations.counts) ** 2) / 2)
    penalty = np.exp(np.average(np.log(penalties), weights=likelihoods))
    # The best penalty is inversely proportional to the square root of the sample size.
    return round_strength(penalty * np.sqrt(observations.counts.sum() / observation_count))


def _draw_held_out_fractions(
    codes: Indices, observations: Observations, repeat_count: int, random: np.random.Generator
) -> Matrix:
    """Return the fraction of each row that each fold holds out, shape (repeats * folds, rows)."""
    fold_count = min(DEFAULT_FOLD_COUNT, *(observations.count_independent(codes == code) for code in (0, 1)))
    if fold_count < 2:
        raise InvalidOption(
            "penalty=auto cross-validates, so it needs two rows of each class that are neither duplicates nor of one "
            f"group; the smaller class has {fold_count}. Set penalty to a number."
        )
    held_out_counts = [
        counts for _ in range(repeat_count) for counts in draw_held_out_counts(codes, observations, fold_count, random)
    ]
    return np.array(held_out_counts) / observations.counts


def _compute_fold_costs(problem: Problem, held_out_fractions: Matrix) -> Matrix:
    """Return each fold's training costs, shape (folds, rows), rescaled so that each class keeps its total cost."""
    fold_costs = problem.costs * (1 - held_out_fractions)
    for in_class in (problem.signs < 0, problem.signs > 0):
        fold_costs[:, in_class] *= problem.costs[in_class].sum() / fold_costs[:, in_class].sum(axis=1, keepdims=True)
    return fold_costs


def _compute_z_scores(differences: Matrix, counts: Indices) -> Vector:
    """Return the sum of each row of `differences` in standard errors. Column j sums `counts[j]` observations."""
    standard_errors = np.linalg.norm(differences / np.sqrt(counts), axis=1)
    sums: Vector = differences.sum(axis=1)
    return sums / np.where(standard_errors > 0, standard_errors, 1)
