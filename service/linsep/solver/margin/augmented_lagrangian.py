"""The augmented Lagrangian method for the hyperplane of least norm, using only matrix-vector products.

    minimize |a|^2 / 2   subject to   senses_i (g_i - target_margins_i) >= 0,   with equality where senses_i = 0

The outer loop is the method of multipliers (Rockafellar 1976), with a proximal term for the intercept. Each subproblem
is piecewise quadratic, and is minimized by the finite Newton method (Keerthi and DeCoste 2005). The Newton systems are
solved in their dual form, by conjugate gradients on the active rows. Memory is linear in the number of nonzero values.

Each constraint is divided by its norm, which gives the matrix G (`_ConstraintMatrix`) and the `targets`. Unlike a
`Block`, G has G_i as row i. With w = (a, -b / intercept_value) and the multipliers u, a subproblem minimizes over w

    |w - proximal_center|^2 / 2  +  |clip(u + penalty (targets - G w), lower, upper)|^2 / (2 penalty)

where `lower` and `upper` are the bounds of u. A row is *active* if it is not clipped. For the active rows A, the Newton
step leads to w = proximal_center + G_A' v, where v estimates their next multipliers, and solves

    (G_A G_A' + I / penalty) v = targets_A + u_A / penalty - G_A proximal_center
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.points import Points
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.problem import Hyperplane

# The penalty parameter, for rows of unit norm. A larger one needs fewer multiplier updates, but is worse conditioned.
INITIAL_PENALTY = 3.0
PENALTY_GROWTH = 4.0
MAX_PENALTY = 1e8
# The penalty grows only if the norm of a multiplier update exceeds this fraction of the previous update's.
SLOW_CONVERGENCE_RATIO = 0.3
# The multipliers are updated once the subproblem's error is below this fraction of the norm of the update.
SUBPROBLEM_TOLERANCE = 0.5
# The relative tolerance of the optimality (KKT) conditions.
KKT_TOLERANCE = 3e-10
# Conjugate gradients stop at this fraction of the initial residual norm.
CG_TOLERANCE = 0.03
MAX_CG_ITERATIONS = 500
# The derivative along a step is piecewise linear, so Newton's method finds its root in a few iterations.
MAX_LINE_SEARCH_ITERATIONS = 8
# The value of the intercept column, as a fraction of the median row norm.
INTERCEPT_SCALE = 0.3
# Callers stop at this `product_count`. Text data takes 1,000 to 2,000.
MAX_PRODUCTS = 20_000


@dataclass(frozen=True)
class Constraints:
    """One constraint on g_i = signs_i (a.x_i - b) for each row of `points`."""

    points: Points
    signs: Vector
    target_margins: Vector
    senses: Vector
    """+1 for g_i >= target_margins_i, -1 for <=, and 0 for equality."""
    first_bound_row: int
    """Rows from this index on are bounds on coefficients, and their g_i has no b."""


@dataclass(frozen=True)
class Iterate:
    """The state after one Newton step, in the units of `Constraints`. The vectors have one entry for each row."""

    hyperplane: Hyperplane
    multipliers: Vector
    margins: Vector
    """g_i for each constraint."""
    product_count: int
    """The number of products with G G' so far."""
    has_converged: bool


def iter_augmented_lagrangian(constraints: Constraints, context: SolveContext) -> Iterator[Iterate]:
    """Yield the iterate after each Newton step, without end. With infeasible constraints it never converges."""
    row_count, feature_count = constraints.points.shape
    G = _ConstraintMatrix.from_constraints(constraints)
    row_scales = np.abs(G.row_factors)
    targets = constraints.target_margins * row_scales
    tolerances = KKT_TOLERANCE * np.abs(constraints.target_margins).mean() * row_scales
    # The bounds of the multipliers.
    lower = np.where(constraints.senses > 0, 0, -np.inf)
    upper = np.where(constraints.senses < 0, 0, np.inf)

    w = np.zeros(feature_count + 1)
    # G w, which is updated along with w.
    scores = np.zeros(row_count)
    # The quadratic term is |w - proximal_center|^2 / 2. Only the intercept's entry is ever nonzero.
    proximal_center = np.zeros(feature_count + 1)
    multipliers = np.zeros(row_count)
    # v, with 0 for the inactive rows.
    dual_solution = np.zeros(row_count)
    penalty = INITIAL_PENALTY
    previous_update_norm = 0.0
    product_count = 0
    while True:
        context.count_iteration()

        # 1. Solve the Newton system on the active rows, warm-started from the previous solution.
        shifted_multipliers = multipliers + penalty * (targets - scores)
        active = np.flatnonzero((shifted_multipliers > lower) & (shifted_multipliers < upper))
        G_active = G.take_rows(active)
        right_hand_side = (targets + multipliers / penalty - G.intercept_column * proximal_center[-1])[active]
        active_solution, cg_iterations = _run_conjugate_gradients(
            G_active, 1 / penalty, right_hand_side, dual_solution[active], context
        )
        dual_solution = np.zeros(row_count)
        dual_solution[active] = active_solution
        direction = proximal_center + G_active.multiply_transposed(active_solution) - w
        score_changes = G.multiply_vector(direction)
        product_count += cg_iterations + 2

        # 2. Minimize the augmented Lagrangian along the direction.
        slope = float((w - proximal_center) @ direction)
        curvature = float(direction @ direction)
        length = _search_step_length(slope, curvature, shifted_multipliers, score_changes, penalty, lower, upper)
        w = w + length * direction
        scores = scores + length * score_changes
        if not np.isfinite(scores).all():
            raise NumericalFailure(Outcome.OVERFLOW)

        # 3. Test feasibility and complementarity, then stationarity: G' multipliers = (a, 0).
        new_multipliers = np.clip(dual_solution, lower, upper)
        residuals = targets - scores
        # A row with a nonzero multiplier must be tight. Any other row must only be feasible.
        violations = np.where(new_multipliers == 0, np.clip(residuals, lower, upper), residuals)
        a = w[:-1]
        has_converged = False
        if (np.abs(violations) < tolerances).all():
            combination = G.multiply_transposed(new_multipliers)
            has_converged = bool(np.linalg.norm(combination - np.append(a, 0)) <= KKT_TOLERANCE * np.linalg.norm(w))
            if has_converged:
                # A feature that occurs in no support vector has a coefficient of exactly 0.
                a = np.where(combination[:-1] == 0, 0.0, a)
        hyperplane = Hyperplane(a, -G.intercept_value * float(w[-1]))
        yield Iterate(hyperplane, new_multipliers * row_scales, scores / row_scales, product_count, has_converged)

        # 4. Update the multipliers if the subproblem is solved accurately enough.
        update_norm = float(np.linalg.norm(new_multipliers - multipliers))
        subproblem_error = np.linalg.norm(np.clip(multipliers + penalty * residuals, lower, upper) - new_multipliers)
        if subproblem_error <= SUBPROBLEM_TOLERANCE * update_norm:
            if update_norm > SLOW_CONVERGENCE_RATIO * previous_update_norm:
                penalty = min(PENALTY_GROWTH * penalty, MAX_PENALTY)
            multipliers = new_multipliers
            proximal_center[-1] = w[-1]
            previous_update_norm = update_norm


@dataclass(frozen=True)
class _ConstraintMatrix:
    """The matrix G of shape (m, n + 1), whose rows (row_factors_i x_i, intercept_column_i) are signed unit vectors."""

    points: Points
    row_factors: Vector
    intercept_column: Vector
    intercept_value: float
    """The value of the intercept column before the rows are normalized."""

    @classmethod
    def from_constraints(cls, constraints: Constraints) -> _ConstraintMatrix:
        squared_norms = constraints.points.compute_squared_norms()
        has_intercept = np.arange(len(squared_norms)) < constraints.first_bound_row
        nonzero_squares = squared_norms[has_intercept & (squared_norms > 0)]
        intercept_value = INTERCEPT_SCALE * float(np.sqrt(np.median(nonzero_squares))) if len(nonzero_squares) else 1.0
        row_factors = constraints.signs / np.sqrt(squared_norms + np.where(has_intercept, intercept_value**2, 0.0))
        intercept_column = np.where(has_intercept, row_factors * intercept_value, 0.0)
        return cls(constraints.points, row_factors, intercept_column, intercept_value)

    def take_rows(self, rows: Indices) -> _ConstraintMatrix:
        return _ConstraintMatrix(
            self.points.take_rows(rows), self.row_factors[rows], self.intercept_column[rows], self.intercept_value
        )

    def multiply_vector(self, w: Vector) -> Vector:
        """Return G w."""
        scores: Vector = self.row_factors * (self.points @ w[:-1]) + self.intercept_column * w[-1]
        return scores

    def multiply_transposed(self, v: Vector) -> Vector:
        """Return G' v."""
        return np.append((v * self.row_factors) @ self.points, v @ self.intercept_column)


def _run_conjugate_gradients(
    G: _ConstraintMatrix, ridge: float, right_hand_side: Vector, v: Vector, context: SolveContext
) -> tuple[Vector, int]:
    """Approximately solve (G G' + ridge I) v = right_hand_side from the initial `v`. Return v and the iterations."""
    residual = right_hand_side - G.multiply_vector(G.multiply_transposed(v)) - ridge * v
    direction = residual
    squared_norm = float(residual @ residual)
    target_squared_norm = CG_TOLERANCE**2 * squared_norm
    iteration_count = 0
    while squared_norm > target_squared_norm and iteration_count < MAX_CG_ITERATIONS:
        context.deadline.check_expired()
        product = G.multiply_vector(G.multiply_transposed(direction)) + ridge * direction
        length = squared_norm / float(direction @ product)
        v = v + length * direction
        residual = residual - length * product
        previous_squared_norm = squared_norm
        squared_norm = float(residual @ residual)
        direction = residual + squared_norm / previous_squared_norm * direction
        iteration_count += 1
    return v, iteration_count


def _search_step_length(
    slope: float,
    curvature: float,
    shifted_multipliers: Vector,
    score_changes: Vector,
    penalty: float,
    lower: Vector,
    upper: Vector,
) -> float:
    """Return the step length in [0, 1] that minimizes the augmented Lagrangian, by Newton's method on its derivative.

    `slope` and `curvature` are the derivatives of the quadratic term alone, at length 0.
    """
    length = 1.0
    for _ in range(MAX_LINE_SEARCH_ITERATIONS):
        multipliers = np.clip(shifted_multipliers - length * penalty * score_changes, lower, upper)
        derivative = slope + length * curvature - float(multipliers @ score_changes)
        second_derivative = curvature + penalty * float((score_changes * score_changes) @ (multipliers != 0))
        previous_length = length
        length = min(max(length - derivative / (second_derivative or 1), 0.0), 1.0)
        if length == previous_length:
            break
    return length
