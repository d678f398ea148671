"""Primal-dual Newton method on the smoothed hinge loss (Chan, Golub and Mulet 1999). Its results are only estimates.

|t| is replaced by rho = sqrt(t^2 + mu^2), where t is a row's slack and mu the smoothing parameter. The dual variable p
estimates t / rho, and locates the row's multiplier between its bounds. Unlike an interior point method, this can be
warm-started from any hyperplane, and no single outlier can block a step.

The loss of a row is midpoint t + half_range rho, and its multiplier is u = midpoint + half_range p, with |p| <= 1.
Newton's method is applied to the optimality conditions  G u = 0  and  rho p = t.  With q = t / rho, a step is

    G diag(half_range (1 - p q) / rho) G' dw = G (midpoint + half_range q)
    dt = -G' dw
    new p = q + (1 - p q) / rho dt

The notation is that of `solver/scaling/standard_form.py`.
"""

from typing import NamedTuple

import numpy as np

from linsep.kernels.arrays import Matrix, OutputBatch, OutputMatrix, OutputVector, Vector
from linsep.kernels.blas import factorize_cholesky, solve_cholesky
from linsep.kernels.compilation import compile_kernel, compile_subroutine
from linsep.kernels.split_matrix import SplitMatrix, combine_rows, compute_gram, compute_scores

# Proximal term. It stops drift along directions that do not change the objective, such as a one-class category.
DAMPING = 1e-7
# These fractions of the diagonal are added to a Hessian, so that it is invertible even if features are collinear.
RIDGE = 1e-11
SINGLE_PRECISION_RIDGE = 2e-6
# If the factorization fails nonetheless, it is repeated with a ridge that is larger by this factor.
RIDGE_GROWTH = 1e3
MAX_FACTORIZATION_ATTEMPTS = 4
# p covers at most this fraction of its distance to a bound, so that a row that has just changed sides keeps curvature.
BOUNDARY_FRACTION = 0.95
# A multiplier counts as within its bounds if |p| exceeds 1 by less than this.
DUAL_FEASIBILITY_TOLERANCE = 1e-3
# mu is multiplied by the first factor when the relative decrement is below 1, and by the second if below the first.
SMOOTHING_REDUCTION = 0.3
FAST_SMOOTHING_REDUCTION = 0.1
# The line search multiplies the step length by this factor until the objective does not increase.
BACKTRACKING_FACTOR = 0.4
MAX_BACKTRACKING_STEPS = 12
# The relative rounding error of an objective value.
OBJECTIVE_ROUNDING = 1e-14

# Why `run_newton` returned.
CONVERGED = 0
SEPARATED = 1
DIVERGING = 2
"""The decrement grew in two consecutive steps, as it does when the program is unbounded."""
STEP_LIMIT = 3
SINGULAR = 4

# The entries of `NewtonState.scalars`.
MU = 0
SMOOTHING_ERROR = 1
"""An estimate of how much the smoothing adds to the objective."""
_DAMPING = 2
_LAST_DECREMENT = 3
_GROWTH_COUNT = 4
_EXTRA_STEP_COUNT = 5


class NewtonState(NamedTuple):
    """A program and its iterate. `w` has shape (d,), `factor` (d, d), and the other vectors one entry for each row."""

    G: SplitMatrix
    target: OutputVector
    midpoint: OutputVector
    half_range: OutputVector
    w: OutputVector
    slacks: OutputVector
    p: OutputVector
    unclipped_p: OutputVector
    """From the last step. Its multipliers satisfy G u = 0, but may violate their bounds."""
    curvature: OutputVector
    """The weight of each row in the last Hessian."""
    factor: OutputMatrix
    """The Cholesky factor of that Hessian."""
    scalars: OutputVector


class StoppingRule(NamedTuple):
    target_mu: float
    tolerance: float
    """The iteration has converged when the Newton decrement is below this fraction of the smoothing error."""
    max_steps: int
    max_extra_steps: int
    """The number of steps after convergence while the multipliers violate their bounds."""
    stop_if_separated: bool


@compile_kernel(fastmath=True)
def start_newton(G: SplitMatrix, target: Vector, lower: Vector, upper: Vector, w: Vector, mu: float) -> NewtonState:
    """Return the state at `w`, for multipliers between `lower` and `upper`."""
    row_count = len(target)
    vectors = np.empty((7, row_count))
    state = NewtonState(
        G,
        vectors[0],
        vectors[1],
        vectors[2],
        np.empty(len(w)),
        vectors[3],
        vectors[4],
        vectors[5],
        vectors[6],
        np.empty((len(w), len(w))),
        np.zeros(_EXTRA_STEP_COUNT + 1),
    )
    compute_scores(G, w, state.slacks)
    total_range = 0.0
    for row in range(row_count):
        state.target[row] = target[row]
        state.midpoint[row] = (upper[row] + lower[row]) / 2
        state.half_range[row] = (upper[row] - lower[row]) / 2
        total_range += state.half_range[row]
    for row in range(row_count):
        t = target[row] - state.slacks[row]
        state.slacks[row] = t
        # Twice mu keeps the initial p further from its bounds, -1 and 1.
        state.p[row] = t / np.sqrt(t * t + 4 * mu * mu)
    squared_norm = 0.0
    for index in range(len(w)):
        state.w[index] = w[index]
        squared_norm += w[index] * w[index]
    state.scalars[MU] = mu
    state.scalars[_DAMPING] = DAMPING * total_range / (1 + squared_norm)
    return state


@compile_subroutine(fastmath=True)
def _factorize_hessian(state: NewtonState, single_precision: bool) -> bool:
    ridge = SINGLE_PRECISION_RIDGE if single_precision else RIDGE
    for _ in range(MAX_FACTORIZATION_ATTEMPTS):
        compute_gram(state.G, state.curvature, single_precision, state.factor)
        for index in range(len(state.factor)):
            state.factor[index, index] += ridge * state.factor[index, index] + state.scalars[_DAMPING]
        if factorize_cholesky(state.factor):
            return True
        ridge *= RIDGE_GROWTH
    return False


@compile_subroutine(fastmath=True)
def _search_step_length(state: NewtonState, rho: OutputVector, score_changes: OutputVector) -> float:
    """Backtrack until the objective does not increase, or MAX_BACKTRACKING_STEPS times."""
    squared_mu = state.scalars[MU] ** 2
    length = 1.0
    for _ in range(MAX_BACKTRACKING_STEPS):
        increase = 0.0
        for row in range(len(rho)):
            dt = -length * score_changes[row]
            t = state.slacks[row] + dt
            rho_change = np.sqrt(t * t + squared_mu) - (1 + OBJECTIVE_ROUNDING) * rho[row]
            increase += state.midpoint[row] * dt + state.half_range[row] * rho_change
        if increase <= 0:
            break
        length *= BACKTRACKING_FACTOR
    return length


@compile_subroutine(fastmath=True)
def _take_step(state: NewtonState, single_precision: bool, workspace: OutputMatrix) -> float:
    """Return the Newton decrement divided by the smoothing error, or -1 if the Hessian is singular."""
    rho = workspace[0]
    multipliers = workspace[1]
    score_changes = workspace[2]
    squared_mu = state.scalars[MU] ** 2
    smoothing_error = 0.0
    for row in range(len(rho)):
        t = state.slacks[row]
        rho[row] = np.sqrt(t * t + squared_mu)
        weight = state.half_range[row] / rho[row]
        state.curvature[row] = weight * (1 - state.p[row] * t / rho[row])
        multipliers[row] = state.midpoint[row] + weight * t
        smoothing_error += squared_mu * weight
    if not _factorize_hessian(state, single_precision):
        return -1.0

    negative_gradient = np.empty(len(state.w))
    combine_rows(state.G, multipliers, negative_gradient)
    dw = negative_gradient.copy()
    solve_cholesky(state.factor, dw)
    compute_scores(state.G, dw, score_changes)
    length = _search_step_length(state, rho, score_changes)

    for row in range(len(rho)):
        inverse_rho = 1 / rho[row]
        q = state.slacks[row] * inverse_rho
        p = q - (1 - state.p[row] * q) * inverse_rho * score_changes[row]
        state.unclipped_p[row] = p
        # Clip to  p + BOUNDARY_FRACTION (bound - p),  for the bounds -1 and 1.
        retained_p = (1 - BOUNDARY_FRACTION) * state.p[row]
        p = min(max(p, retained_p - BOUNDARY_FRACTION), retained_p + BOUNDARY_FRACTION)
        t = state.slacks[row] - length * score_changes[row]
        # p stays about as far from its bounds as t / rho does. Otherwise a distant row would lose all its curvature.
        limit = 1 - squared_mu / (2 * (t * t + squared_mu))
        state.p[row] = min(max(p, -limit), limit)
        state.slacks[row] = t
    decrement = 0.0
    for index in range(len(dw)):
        state.w[index] += length * dw[index]
        decrement += negative_gradient[index] * dw[index]
    state.scalars[SMOOTHING_ERROR] = smoothing_error
    return max(decrement, 0.0) / smoothing_error


@compile_subroutine()
def _is_separated(state: NewtonState) -> bool:
    row = 0
    while row < len(state.slacks) and state.slacks[row] < state.target[row]:
        row += 1
    return row == len(state.slacks)


@compile_subroutine()
def _is_dual_feasible(state: NewtonState) -> bool:
    row = 0
    while row < len(state.p) and abs(state.unclipped_p[row]) < 1 + DUAL_FEASIBILITY_TOLERANCE:
        row += 1
    return row == len(state.p)


@compile_kernel()
def run_newton(state: NewtonState, rule: StoppingRule, min_single_precision_mu: float) -> tuple[int, int]:
    """Take steps, and reduce mu whenever the decrement is small. Return the reason for stopping and the step count.

    Another call continues the iteration. The Hessian is in single precision while mu > `min_single_precision_mu`.
    """
    scalars = state.scalars
    workspace = np.empty((3, len(state.slacks)))
    for step_count in range(1, rule.max_steps + 1):
        mu = scalars[MU]
        decrement = _take_step(state, mu > min_single_precision_mu, workspace)
        if decrement < 0:
            return SINGULAR, step_count
        if rule.stop_if_separated and _is_separated(state):
            return SEPARATED, step_count
        scalars[_GROWTH_COUNT] = scalars[_GROWTH_COUNT] + 1 if decrement > scalars[_LAST_DECREMENT] > 0 else 0
        scalars[_LAST_DECREMENT] = decrement
        if mu > rule.target_mu and decrement < 1:
            reduction = FAST_SMOOTHING_REDUCTION if decrement < SMOOTHING_REDUCTION else SMOOTHING_REDUCTION
            scalars[MU] = max(rule.target_mu, mu * reduction)
            scalars[_LAST_DECREMENT] = 0
        elif mu <= rule.target_mu and decrement < rule.tolerance:
            if scalars[_EXTRA_STEP_COUNT] >= rule.max_extra_steps or _is_dual_feasible(state):
                return CONVERGED, step_count
            scalars[_EXTRA_STEP_COUNT] += 1
        if scalars[_GROWTH_COUNT] >= 2:
            return DIVERGING, step_count
    return STEP_LIMIT, rule.max_steps


@compile_kernel()
def step_programs(
    G: OutputBatch, target: Vector, lower: Matrix, upper: Matrix, mu: float, w: OutputMatrix, p: OutputBatch
) -> bool:
    """Take one step on each of a batch of dense programs. Return False if a Hessian is singular.

    `G` has shape (programs, d, rows). `w` and `p` are updated, where p[k] holds `p` and `unclipped_p` of program k.
    """
    indptr = np.zeros(len(target) + 1, np.uint32)
    coordinates = np.empty(G.shape[1], np.intp)
    for index in range(len(coordinates)):
        coordinates[index] = index
    one_step = StoppingRule(mu, 0.0, 1, 0, stop_if_separated=False)
    for program in range(len(G)):
        matrix = SplitMatrix(G[program], coordinates, indptr, indptr[:0], np.empty(0), len(coordinates))
        state = start_newton(matrix, target, lower[program], upper[program], w[program], mu)
        for row in range(len(target)):
            state.p[row] = p[program, 0, row]
        if run_newton(state, one_step, np.inf)[0] == SINGULAR:
            return False
        for index in range(len(coordinates)):
            w[program, index] = state.w[index]
        for row in range(len(target)):
            p[program, 0, row] = state.p[row]
            p[program, 1, row] = state.unclipped_p[row]
    return True
