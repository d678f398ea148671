"""Checks that a logistic model minimizes its objective. That is convex, so a zero subgradient suffices."""

from dataclasses import dataclass

import numpy as np

from linsep.errors.messages import format_value
from linsep.numerics.arrays import Mask, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.proof.numbers import UNDERFLOW
from linsep.schemas.model import Model
from linsep.verification.design import Design
from linsep.verification.moments import compute_standard_deviations
from linsep.verification.report import require
from linsep.verification.scores import TrainingScores

# The gradient is zero if no Newton step in one coefficient gives a decrease of this fraction of the objective.
_MAX_RELATIVE_DECREASE = 1e-9
# The rounding error of the loss may be this fraction of the objective, and of the loss of equal probabilities.
_MAX_RELATIVE_ROUNDING = 1e-3
# The absolute error of a loss that is computed from probabilities near 1.
_LOSS_ROUNDING = 1e-15
# The last step length is about EPSILON, since the curvature may be underestimated by that factor.
_BACKTRACKING_FACTOR = 0.25
_BACKTRACKING_STEPS = 27
_NONZERO_GRADIENT = "The score does not minimize the objective: its gradient is not 0, and a Newton step in"


@dataclass(frozen=True)
class _NewtonSteps:
    """The vectors have one entry for each coefficient of a score."""

    changes: Vector
    centers: Vector
    """The intercept changes with a coefficient, so that the score is unchanged at this value of its column."""
    decreases: Vector
    """The predicted decrease of the objective: gradient^2 / (2 curvature)."""
    intercept_decrease: float


def has_stated_optimum(model: Model) -> bool:
    """Return whether `model` claims to minimize the logistic objective with its `ridge` and `penalty`."""
    is_logistic = (model.options or {}).get("method") == "logistic" and model.format_version >= 3
    has_disclaimer = any(note.code == "not-optimal" for note in model.notes)
    return is_logistic and model.objective is not None and not has_disclaimer


def check_gradient(model: Model, scores: TrainingScores, design: Design) -> str | None:
    """Return the finding, or None if the scores' rounding errors are too large for the check to mean anything."""
    assert model.objective is not None
    weights = scores.data.normalize_weights()
    residuals, curvatures = _differentiate_loss(scores)
    # The loss rises as a row's own score falls, and as any other rises.
    errors = np.where(_find_own_scores(scores), -scores.error_bounds, scores.error_bounds)
    rounding = _compute_loss(scores, scores.values + errors) - _compute_loss(scores, scores.values - errors)
    magnitude = min(model.objective, np.log(len(model.classes)))
    if not rounding <= _MAX_RELATIVE_ROUNDING * magnitude:
        return None
    tolerance = _MAX_RELATIVE_DECREASE * magnitude + rounding + _LOSS_ROUNDING
    for index, a in enumerate(design.a):
        steps = _compute_newton_steps(
            model, design, a, weights * residuals[:, index], weights * curvatures[:, index], scores.has_intercept
        )
        require(
            steps.intercept_decrease <= tolerance,
            f"{_NONZERO_GRADIENT} the intercept predicts a decrease of {steps.intercept_decrease:.3g}.",
        )
        for column in np.flatnonzero(~(steps.decreases <= tolerance)).tolist():
            decrease = _search_decrease(model, scores, design, index, column, steps)
            subject = format_value(design.names[column]) if column < len(design.names) else "a curve"
            require(decrease <= tolerance, f"{_NONZERO_GRADIENT} {subject} gives a decrease of {decrease:.3g}.")
    return (
        "The gradient of the objective is 0 up to rounding: no Newton step in any one coefficient lowers the objective "
        f"by more than {tolerance:.1g}."
    )


def _search_decrease(
    model: Model, scores: TrainingScores, design: Design, score_index: int, column: int, steps: _NewtonSteps
) -> float:
    """Return the largest actual decrease of the objective, by backtracking along the Newton step in one coefficient.

    The prediction can be far too large: a saturated row with a sentinel has no curvature, yet it blocks a step.
    """
    centered = design.points.take_columns(np.array([column])).to_array()[:, 0] - steps.centers[column]
    initial = design.a[score_index, column]

    def compute_objective(coefficient: float) -> float:
        values = scores.values.copy()
        values[:, score_index] += (coefficient - initial) * centered
        size = abs(coefficient * design.scales[column])
        return float(_compute_loss(scores, values) + ((model.penalty or 0) + (model.ridge or 0) * size) * size)

    coefficients = initial + steps.changes[column] * _BACKTRACKING_FACTOR ** np.arange(_BACKTRACKING_STEPS)
    coefficients[design.directions[column] * coefficients < 0] = 0
    objectives = np.array([compute_objective(coefficient) for coefficient in [initial, *coefficients]])
    return float(objectives[0] - np.fmin.reduce(objectives))


def _find_own_scores(scores: TrainingScores) -> Mask:
    """Return whether each score is that of the row's class, shape (rows, scores)."""
    is_own_class: Mask = scores.data.codes[:, None] == np.array(scores.additive_model.positive)
    return is_own_class


def _compute_log_probabilities(scores: TrainingScores, values: Matrix) -> Matrix:
    """Return shape (rows, classes) for the scores `values`. With two classes, the negative one is last."""
    if scores.additive_model.negative is not None:
        values = np.column_stack([values, np.zeros(len(values))])
    log_probabilities: Matrix = values - np.logaddexp.reduce(values, axis=1, keepdims=True)
    return log_probabilities


def _compute_loss(scores: TrainingScores, values: Matrix) -> float:
    """Return the mean log loss of the scores `values`."""
    is_own_class = _find_own_scores(scores)
    own_indices = np.where(is_own_class.any(axis=1), is_own_class.argmax(axis=1), -1)
    losses = -_compute_log_probabilities(scores, values)[np.arange(len(values)), own_indices]
    return float(scores.data.normalize_weights() @ losses)


def _differentiate_loss(scores: TrainingScores) -> tuple[Matrix, Matrix]:
    """Return the first and the second derivative of each row's log loss by each score, both (rows, scores)."""
    log_probabilities = _compute_log_probabilities(scores, scores.values)[:, : scores.additive_model.score_count]
    probabilities = np.exp(log_probabilities)
    complements = -np.expm1(log_probabilities)
    residuals = np.where(_find_own_scores(scores), -complements, probabilities)
    # The curvature of a badly misclassified row underflows, although its gradient does not.
    return residuals, np.maximum(probabilities * complements, EPSILON * np.abs(residuals))


def _compute_newton_steps(
    model: Model, design: Design, a: Vector, residuals: Vector, curvatures: Vector, intercept: bool
) -> _NewtonSteps:
    """Return the Newton step in each coefficient of one score, with the others fixed.

    With an intercept, each column is centered at its mean under the row weights `curvatures`. No value of a column is
    squared, since that could overflow.
    """
    total_curvature = max(float(curvatures.sum()), np.finfo(float).tiny)
    row_weights = curvatures / total_curvature
    scales = design.scales
    means = row_weights @ design.points
    deviations = compute_standard_deviations(design.points, row_weights)
    intercept_gradient = float(residuals.sum()) if intercept else 0.0
    if not intercept:
        deviations = np.hypot(deviations, means)
    ridge = model.ridge or 0.0
    penalties = (model.penalty or 0.0) * scales
    gradients = residuals @ design.points - means * intercept_gradient + 2 * ridge * (a * scales) * scales
    # At 0, a coefficient moves only in a direction that its sign constraint allows, and only against the penalty.
    rates_at_zero = np.where(design.directions == 0, np.abs(gradients), -design.directions * gradients) - penalties
    rates = np.where(a == 0, rates_at_zero, np.abs(gradients + penalties * np.sign(a)))
    # Centering cancels a column's offset, but not the rounding errors that are proportional to it.
    magnitudes = np.abs(residuals) @ design.points.to_absolute() + np.abs(residuals).sum() * np.abs(means)
    rates = np.maximum(rates - len(residuals) * (EPSILON * magnitudes + UNDERFLOW), 0)
    hessian_roots = np.hypot(np.sqrt(total_curvature) * deviations, np.sqrt(2 * ridge) * scales)
    decrements = np.where(design.is_variable & (hessian_roots > 0), rates / hessian_roots, 0)
    return _NewtonSteps(
        changes=-np.sign(gradients + penalties * np.sign(a)) * decrements / hessian_roots,
        centers=means if intercept else np.zeros(len(a)),
        decreases=decrements**2 / 2,
        intercept_decrease=intercept_gradient**2 / (2 * total_curvature),
    )
