"""The candidates of `method=auto` for three or more classes on wide, sparse data such as text.

Each is a multinomial ridge regression whose scores are multiplied by one *slope*, which is fitted to held-out rows
(temperature scaling). On such data the ridge that ranks the classes best gives underconfident probabilities, so the
slope improves both the accuracy and the log loss. The stronger ridge also converges in far fewer epochs.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.base import Scaling
from linsep.schemas.options import FitOptions
from linsep.solver import DualAscent, SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import FittedModel
from linsep.training.methods.logistic.fitting import build_log_odds_model, build_logistic_problem
from linsep.training.model_selection.calibration import fit_softmax_slope
from linsep.training.model_selection.candidates import Candidate
from linsep.training.model_selection.cross_validation import FoldResult
from linsep.training.model_selection.folds import Fold
from linsep.training.rows.observations import compute_effective_size, get_weights

# The path of prior variances of a typical row's score. Below the first, only the scale of the weights changes much.
PRIOR_VARIANCES = (1, 4, 16, 64, 256, 1024, 4096)
# The designs are compared at this prior variance, on one fold.
SCREENING_PRIOR_VARIANCE = 4
# The path ends at a step that lowers the held-out log loss by less than this fraction.
MIN_RELATIVE_GAIN = 0.01
# A weight is rounded to the fewest decimals that change no training row's score by more than this.
MAX_ROUNDING_EFFECT = 1e-3
# A power of ten with a larger exponent is not exactly a double.
MAX_DECIMALS = 22

type DesignBuilder = Callable[[Dataset], DesignMatrix]


def generate_tempered_candidates(
    folds: Sequence[Fold], design_options: Sequence[FitOptions], context: SolveContext
) -> Iterator[Candidate]:
    """Choose one of `design_options` and a column scaling on the first fold, and yield the steps of its path."""
    scalings: list[Scaling | None] = ["none", "pareto", None] if design_options[0].standardize else [None]
    builders = [
        partial(DesignMatrix.from_options, options=options, scaling=scaling)
        for options in design_options
        for scaling in scalings
    ]

    def compute_screening_loss(build_design: DesignBuilder) -> float:
        return next(_evaluate_path(folds[:1], build_design, [SCREENING_PRIOR_VARIANCE], context)).total_loss

    best_builder = min(builders, key=compute_screening_loss) if len(builders) > 1 else builders[0]
    previous_loss = math.inf
    for candidate in _evaluate_path(folds, best_builder, PRIOR_VARIANCES, context):
        yield candidate
        if candidate.total_loss > (1 - MIN_RELATIVE_GAIN) * previous_loss:
            return
        previous_loss = candidate.total_loss


@dataclass(frozen=True)
class _RidgeFit:
    design: DesignMatrix
    a: Matrix
    b: Vector
    log_priors: Vector
    """The scores of the constant model. The slope applies only to the differences from them."""

    def apply_slope(self, slope: float) -> Self:
        return replace(self, a=slope * self.a, b=slope * (self.b + self.log_priors) - self.log_priors)

    def build_model(self) -> FittedModel:
        return build_log_odds_model(self.design, self.a, self.b)


def fit_ridge_path(
    design: DesignMatrix, prior_variances: Sequence[float], context: SolveContext
) -> Iterator[_RidgeFit]:
    units = design.compute_scales()
    if design.options.standardize:
        # No scaling suits words and indicators, but it must not let an amount dominate the norm of its row.
        units = np.maximum(units, np.where(design.standard_deviations > 1, design.standard_deviations, 0))
    problem = replace(build_logistic_problem(design), scale=lambda: units)
    solver = DualAscent(problem, compute_effective_size(design.data), context)
    for prior_variance in prior_variances:
        yield _RidgeFit(design, *solver.fit_hyperplanes(prior_variance), solver.log_priors)


def _evaluate_path(
    folds: Sequence[Fold], build_design: DesignBuilder, prior_variances: Sequence[float], context: SolveContext
) -> Iterator[Candidate]:
    codes = np.concatenate([fold.held_out.codes for fold in folds])
    sample_size = sum(compute_effective_size(fold.held_out) for fold in folds)
    weights = np.concatenate([get_weights(fold.held_out) for fold in folds])
    fold_paths = [fit_ridge_path(build_design(fold.training), prior_variances, context) for fold in folds]
    for prior_variance, *fits in zip(prior_variances, *fold_paths, strict=True):
        scores = [
            fit.build_model().additive_model.compute_scores(fold.held_out.points) - fit.log_priors
            for fold, fit in zip(folds, fits, strict=True)
        ]
        slope = fit_softmax_slope(np.vstack(scores), fits[0].log_priors, codes, weights, sample_size)
        results = [
            FoldResult.from_fit(fold, fit.apply_slope(slope).build_model())
            for fold, fit in zip(folds, fits, strict=True)
        ]
        yield Candidate.from_results(partial(_fit_final_model, build_design, prior_variance, slope, context), results)


def _fit_final_model(
    build_design: DesignBuilder, prior_variance: float, slope: float, context: SolveContext, data: Dataset
) -> FittedModel:
    design = build_design(data)
    [fit] = fit_ridge_path(design, [prior_variance], context)
    fit = fit.apply_slope(slope)
    return replace(fit, a=_round_weights(fit.a, design.points.compute_column_max_abs())).build_model()


def _round_weights(a: Matrix, column_max_abs: Vector) -> Matrix:
    """Drop the digits of `a` (classes, features) that the approximate fit does not determine. That shrinks the JSON."""
    decimals = np.ceil(np.log10(np.maximum(column_max_abs / (2 * MAX_ROUNDING_EFFECT), 1)))
    factors = 10.0 ** np.minimum(decimals, MAX_DECIMALS)
    rounded = a * factors
    np.rint(rounded, out=rounded)
    rounded /= factors
    rounded[:, decimals > MAX_DECIMALS] = a[:, decimals > MAX_DECIMALS]
    # Adding 0.0 converts -0.0 to 0.0.
    rounded += 0.0
    return rounded
