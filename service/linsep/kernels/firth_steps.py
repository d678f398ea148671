"""The steps that maximize Firth's penalized likelihood, or that follow one of its profiles.

The *profile* of a contrast c is the greatest value at each position t = c @ w. Each step has two parts: a quasi-Newton
step that keeps t, and a move along the profile's tangent. So an end of an interval is found in the same iteration as
the other coefficients, as by Venzon and Moolgavkar (1988).

The negative Hessian is the information matrix plus the curvature of the penalty. The first is exact at every point. The
second would cost a factor of the dimension more, so BFGS updates supply it from the last steps.
"""

import math
from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import (
    Indices,
    Matrix,
    OutputIndices,
    OutputMask,
    OutputMatrix,
    OutputTensor,
    OutputVector,
    Vector,
)
from linsep.kernels.compilation import compile_kernel, compile_subroutine
from linsep.kernels.firth_likelihood import Evaluations

EPSILON = float(np.finfo(np.float64).eps)
# A past step is left out of the update if its curvature is below this fraction of that of the information matrix.
MIN_CURVATURE_RATIO = 0.02
# The position moves toward the end of an interval only if the squared Newton decrement is below this.
MAX_DECREMENT_TO_MOVE = 0.3
# A step changes the scores by at most this root mean square, plus that of the scores themselves.
MAX_STEP_NORM = 5.0
BACKTRACKING_FACTOR = 0.4
# A step must gain this fraction of the predicted gain of its Newton part, less this multiple of its move's loss.
SUFFICIENT_INCREASE = 0.05
MAX_LOSS_RATIO = 2.0


class Goals(NamedTuple):
    """Where on its profile each search ends."""

    contrasts: OutputMatrix
    """Shape (searches, dimension). A search with a contrast of 0 is unconstrained."""
    roots: OutputVector
    """The signed root of the likelihood ratio statistic at an interval's end. Where it is 0, the goal is t = 0."""
    start_positions: OutputVector
    start_value: float
    """Every search starts at one point, which must be the maximum if any goal is the end of an interval."""
    rounding: float
    """The rounding error of the log-likelihood."""
    tolerance: float
    """A search ends with a step whose successor is predicted to be below this, in squared standard errors."""


class Searches(NamedTuple):
    """The first axis of each array has one entry for each search."""

    steps: OutputMatrix
    step_sizes: OutputVector
    """The squared length of each full step, in standard errors."""
    lengths: OutputVector
    """The fraction of each step to try next."""
    predicted_changes: OutputVector
    required_changes: OutputVector
    penalty_errors: OutputVector
    """The rounding error of the penalty, which grows with the condition number of the information matrix."""
    has_converged: OutputMask
    step_counts: OutputIndices
    past_steps: OutputTensor
    """Shape (searches, history length, dimension): a ring buffer of the accepted steps."""
    past_changes: OutputTensor
    """Their changes in the gradient of the penalty."""


@compile_subroutine(fastmath=True)
def _compute_dot_product(first: Vector, second: Vector) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@compile_subroutine()
def _multiply_by_vector(matrix: Matrix, vector: Vector) -> Vector:
    product = np.empty(len(matrix))
    for index in range(len(matrix)):
        product[index] = _compute_dot_product(matrix[index], vector)
    return product


@compile_subroutine()
def _estimate_inverse_hessian(current: Evaluations, searches: Searches, search: int) -> Matrix:
    """Return the inverse information matrix after a BFGS update for each past step, oldest first."""
    inverse: Matrix = current.inverse_information[search].copy()
    count = searches.step_counts[search]
    history_length = searches.past_steps.shape[1]
    for age in range(max(count - history_length, 0), count):
        step = searches.past_steps[search, age % history_length]
        change = _multiply_by_vector(current.information[search], step)
        min_curvature = MIN_CURVATURE_RATIO * _compute_dot_product(step, change)
        for i in range(len(step)):
            change[i] -= searches.past_changes[search, age % history_length, i]
        curvature = _compute_dot_product(step, change)
        if curvature > min_curvature:
            image = _multiply_by_vector(inverse, change)
            factor = 1 + _compute_dot_product(change, image) / curvature
            for i in range(len(step)):
                for j in range(len(step)):
                    inverse[i, j] += (step[i] * (factor * step[j] - image[j]) - image[i] * step[j]) / curvature
    return inverse


@compile_subroutine()
def _compute_interval_move(root: float, distance: float, drop: float, slope: float, rounding: float) -> float:
    """Return Newton's step for r(t) = `root`, where r^2 = 2 `drop` of the profile, since r is nearly linear.

    The step at most halves or doubles `distance`, that of the position from the maximum.
    """
    side = math.copysign(1.0, root)
    current_root = math.sqrt(2 * max(drop, rounding))
    error = abs(root) - current_root
    if abs(error) <= rounding:
        return 0.0
    # Where the profile does not fall outward, the bounds determine the step.
    descent_rate = max(-side * slope, EPSILON)
    return side * min(max(error * current_root / descent_rate, -distance / 2), distance)


@compile_subroutine()
def _plan_step(goals: Goals, current: Evaluations, searches: Searches, search: int) -> None:
    """Compute the next step, and test for convergence."""
    w = current.w[search]
    gradient = current.gradients[search]
    contrast = goals.contrasts[search]
    inverse_hessian = _estimate_inverse_hessian(current, searches, search)

    # 1. Along tangent / variance, the position changes by 1 and the other coefficients stay optimal, to first order.
    tangent = _multiply_by_vector(inverse_hessian, contrast)
    variance = _compute_dot_product(tangent, contrast) or 1.0
    slope = _compute_dot_product(gradient, tangent) / variance

    # 2. The Newton step at the current position.
    projected = np.empty(len(w))
    for i in range(len(w)):
        projected[i] = gradient[i] - slope * contrast[i]
    newton_step = _multiply_by_vector(inverse_hessian, projected)
    decrement = max(_compute_dot_product(newton_step, projected), 0.0)

    # 3. The move along the profile.
    position = _compute_dot_product(contrast, w)
    root = goals.roots[search]
    if root == 0:
        move = -position
    elif searches.step_counts[search] == 0:
        move = root * math.sqrt(variance)
    elif decrement > MAX_DECREMENT_TO_MOVE:
        move = 0.0
    else:
        drop = goals.start_value - current.values[search] - decrement / 2
        move = _compute_interval_move(root, abs(position - goals.start_positions[search]), drop, slope, goals.rounding)
    move_size = move * move / variance
    step = searches.steps[search]
    information_trace = 0.0
    inverse_trace = 0.0
    for i in range(len(w)):
        step[i] = newton_step[i] + move / variance * tangent[i]
        information_trace += current.information[search, i, i]
        inverse_trace += inverse_hessian[i, i]

    # 4. The sizes shrink at least geometrically near the solution, which predicts the next one.
    size = decrement + move_size
    error = EPSILON * information_trace * inverse_trace
    is_short = size * size <= goals.tolerance * min(max(searches.step_sizes[search], size), 1.0)
    searches.has_converged[search] = is_short or size <= min(error * error, math.sqrt(goals.tolerance))
    searches.penalty_errors[search] = error
    searches.step_sizes[search] = size
    searches.predicted_changes[search] = (decrement - move_size) / 2 + slope * move
    move_loss = abs(slope * move) + move_size / 2
    searches.required_changes[search] = SUFFICIENT_INCREASE * decrement / 2 - MAX_LOSS_RATIO * move_loss
    max_norm = MAX_STEP_NORM + math.sqrt(_compute_dot_product(w, w))
    searches.lengths[search] = max_norm / max(math.sqrt(_compute_dot_product(step, step)), max_norm)


@compile_subroutine()
def _accept_trial(current: Evaluations, trial: Evaluations, searches: Searches, search: int) -> None:
    slot = searches.step_counts[search] % searches.past_steps.shape[1]
    searches.step_counts[search] += 1
    current.values[search] = trial.values[search]
    for i in range(current.w.shape[1]):
        searches.past_steps[search, slot, i] = searches.lengths[search] * searches.steps[search, i]
        penalty_gradient = trial.penalty_gradients[search, i]
        searches.past_changes[search, slot, i] = penalty_gradient - current.penalty_gradients[search, i]
        current.penalty_gradients[search, i] = penalty_gradient
        current.w[search, i] = trial.w[search, i]
        current.gradients[search, i] = trial.gradients[search, i]
        for j in range(current.w.shape[1]):
            current.information[search, i, j] = trial.information[search, i, j]
            current.inverse_information[search, i, j] = trial.inverse_information[search, i, j]


@compile_kernel()
def advance_searches(
    goals: Goals, current: Evaluations, trial: Evaluations, searches: Searches, indices: Indices, is_first: bool
) -> None:
    """Accept each search's `trial` point or backtrack, and then set `trial.w` to the next point to evaluate.

    If `is_first`, there is no trial point yet.
    """
    for search in indices:
        slack = goals.rounding + searches.penalty_errors[search]
        required_change = searches.lengths[search] * searches.required_changes[search] - slack
        if is_first or trial.values[search] - current.values[search] >= required_change:
            if not is_first:
                _accept_trial(current, trial, searches, search)
            _plan_step(goals, current, searches, search)
        else:
            searches.lengths[search] *= BACKTRACKING_FACTOR
        for i in range(current.w.shape[1]):
            trial.w[search, i] = current.w[search, i] + searches.lengths[search] * searches.steps[search, i]
