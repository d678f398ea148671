"""The sequences of ridges or penalties that `ridge=auto` and `penalty=auto` select from, strongest first."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.solver import Problem, compute_min_eigenvalue
from linsep.training.features.design import DesignMatrix
from linsep.training.rows.observations import compute_effective_size

# The penalties for the hinge loss, as fractions of lambda_max: the least 1-norm penalty at which a = 0 is optimal.
HINGE_PENALTY_FRACTIONS = np.geomspace(0.5, 5e-4, 10)

# The remaining constants are for the logistic loss.
# The ratio of consecutive ridges, and of consecutive penalties. Halving a prior's deviation changes the loss little.
RIDGE_RATIO = 0.25
PENALTY_RATIO = 0.5
# The path length for uncorrelated columns, and the limit on its extension for nearly collinear ones.
BASE_STEP_COUNT = 12
MAX_STEP_COUNT = 48
# Under the first ridge, the prior deviation of the log odds is at most this for one column, and this for all of them.
INITIAL_COLUMN_EFFECT = 0.03
INITIAL_TOTAL_EFFECT = 0.5
# With a 1-norm penalty, the ridge only makes the optimum unique. It is a prior of this variance on the log odds.
WEAK_PRIOR_VARIANCE = 100.0
# A penalty admits a direction once an effect of this size on the log odds would give it a nonzero coefficient.
MIN_ADMITTED_EFFECT = 0.1

type Strength = float | Literal["auto"]


@dataclass(frozen=True)
class Regularization:
    ridge: float
    """The weight of the squared 2-norm of the scaled coefficients."""
    penalty: float
    """The weight of their 1-norm."""


@dataclass(frozen=True)
class RegularizationPath:
    steps: Sequence[Regularization]
    """Strongest first."""
    suppressed_step_count: int = 0
    """This many leading steps suppress the direction of least variance. A plateau of the loss there is inconclusive."""


def compute_hinge_path(problem: Problem) -> Vector:
    """Return the 1-norm penalties to try for the hinge loss."""
    penalties: Vector = HINGE_PENALTY_FRACTIONS * compute_hinge_lambda_max(problem)
    return penalties


def compute_logistic_path(
    problem: Problem, design: DesignMatrix, ridge: Strength, penalty: Strength
) -> RegularizationPath:
    """Return the path from a nearly constant model to a nearly unregularized one, for the `problem` of `design`.

    The path varies the penalty if that is "auto", and otherwise the ridge. Along a direction of variance v, a ridge r
    shrinks the coefficient by h v / (h v + 2 r), where h is the loss's curvature. So the least eigenvalue of the
    covariance matrix determines how far the path must extend.
    """
    mean_variance = (
        float(np.nan_to_num(np.mean((design.standard_deviations / problem.get_feature_scales()) ** 2))) or 1.0
    )
    # A ridge r is a normal prior of variance 1 / (2 n r) on each scaled coefficient, for n observations.
    unit_prior_ridge = mean_variance / (2 * compute_effective_size(design.data))
    # method=auto tries other scalings only after the standardized path, which covers directions of low variance.
    min_eigenvalue = mean_variance if design.scaling else compute_min_eigenvalue(problem)
    variance_ratio = 1.0 if min_eigenvalue is None else _clip_variance_ratio(min_eigenvalue / mean_variance)
    # One more step for each factor of RIDGE_RATIO by which the least variance is below the mean variance.
    exponents = np.arange(BASE_STEP_COUNT + math.floor(math.log(variance_ratio, RIDGE_RATIO)))
    class_fractions = np.bincount(problem.get_class_indices(), problem.costs)
    # h = p (1 - p) for the constant model, in the class where that is least.
    curvature = min(fraction * (1 - fraction) for fraction in class_fractions if fraction > 0)
    if penalty != "auto":
        initial_variance = min(INITIAL_COLUMN_EFFECT**2, INITIAL_TOTAL_EFFECT**2 / problem.points.feature_count)
        ridges = unit_prior_ridge / initial_variance * RIDGE_RATIO**exponents
        steps = [Regularization(round_strength(value), penalty) for value in ridges]
        # 2 r > h v: the direction of least variance is shrunk by more than half.
        is_suppressed = 2 * ridges > curvature * variance_ratio * mean_variance
    else:
        if ridge == "auto":
            ridge = round_strength(unit_prior_ridge * min(1 / WEAK_PRIOR_VARIANCE, variance_ratio))
        penalties = compute_logistic_lambda_max(problem) * PENALTY_RATIO ** (exponents + 1)
        steps = [Regularization(ridge, round_strength(value)) for value in penalties]
        # An effect e on the log odds along that direction has a gradient of about e h sqrt(v).
        is_suppressed = penalties > MIN_ADMITTED_EFFECT * curvature * math.sqrt(variance_ratio * mean_variance)
    if design.scaling:
        return RegularizationPath(steps)
    return RegularizationPath(steps, len(steps) if min_eigenvalue is None else int(is_suppressed.sum()))


def compute_hinge_lambda_max(problem: Problem) -> float:
    """Return the least 1-norm penalty at which a = 0 is optimal. It is exact if both classes have equal total cost."""
    scales = problem.get_feature_scales()
    if not problem.intercept:
        return float(np.abs((problem.costs * problem.signs) @ problem.points / scales).max())
    class_totals = [problem.costs[problem.signs == sign].sum() for sign in (1, -1)]
    signed_fractions = problem.costs / np.where(problem.signs > 0, *class_totals) * problem.signs
    standardized = problem.points.rescale_columns(scales, problem.points.compute_center())
    mean_differences = signed_fractions @ standardized
    return float(min(class_totals) * np.abs(mean_differences).max())


def round_strength(value: float) -> float:
    """Round to three significant digits, so that the reported value can be sent back as an option."""
    return float(f"{value:.3g}")


def compute_logistic_lambda_max(problem: Problem) -> float:
    """Return the least 1-norm penalty at which every coefficient is 0: the largest gradient of the constant model.

    That model predicts the class frequencies if `problem` has an intercept, and equal probabilities if it has none.
    """
    indicators = problem.get_class_indices() == np.arange(problem.class_count)[:, None]
    if problem.intercept:
        probabilities = indicators @ problem.costs
    else:
        probabilities = np.full(problem.class_count, 1 / problem.class_count)
    residuals = problem.costs * (indicators - probabilities[:, None])
    return float(np.abs(residuals @ problem.points / problem.get_feature_scales()).max())


def _clip_variance_ratio(ratio: float) -> float:
    return float(np.clip(np.nan_to_num(ratio, nan=1.0), RIDGE_RATIO ** (MAX_STEP_COUNT - BASE_STEP_COUNT), 1))
