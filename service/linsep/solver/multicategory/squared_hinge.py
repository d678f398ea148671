"""The finite Newton method (Mangasarian 2002) for the squared hinge loss of all classes together:

    minimize  sum over rows i and rivals j of  max(0, t_ij)^2,   with the slack  t_ij = 1 - (w_{y_i} - w_j).z_i

z_i is the scaled row (x_i, 1), divided by its norm. The minimum is 0 exactly if a linear machine exists. Otherwise the
gradient vanishes, so the positive slacks are multipliers under which the rows balance.
"""

from dataclasses import dataclass

import numpy as np

from linsep.numerics.arrays import Indices, Matrix
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.multicategory.problem import ClassScores, MulticlassProblem
from linsep.solver.newton import solve_newton_system
from linsep.solver.scaling.scaler import RobustScaler
lazy from linsep.kernels.class_margins import add_negative_gradient, add_pair_grams, move_slacks

# It takes 5 to 30 iterations.
MAX_NEWTON_ITERATIONS = 100
# The iteration stops once every slack is below this, so that every margin is clearly positive.
MAX_SEPARATING_SLACK = 0.99
# It also stops if a step lowers the objective by less than this fraction.
MIN_RELATIVE_DECREASE = 1e-12
# This multiple of the identity makes the Hessian invertible while few slacks are positive. The rows have norm 1.
DAMPING = 1e-10


@dataclass(frozen=True)
class SquaredHingeSolution:
    scores: ClassScores
    slacks: Matrix
    """Shape (rows, classes). A row's own class has a slack of 0."""
    z: Matrix
    """The scaled rows, shape (rows, features + 1), or (rows, features) with no intercept."""

    @property
    def is_separating(self) -> bool:
        return bool(self.slacks.max() < 1)


def minimize_squared_hinge(problem: MulticlassProblem, context: SolveContext) -> SquaredHingeSolution:
    """Return the minimizer, the first iterate that separates the classes, or else the last iterate."""
    with context.record_step("multicategory-newton") as step:
        scaler = RobustScaler.fit(problem.points)
        center = scaler.center if problem.intercept else np.zeros(len(scaler.center))
        z = _normalize_rows(problem.points.rescale_columns(scaler.scale, center).to_array(), problem.intercept)
        solver = _FiniteNewton(z, problem.codes, problem.class_count)
        for _ in range(MAX_NEWTON_ITERATIONS):
            context.count_iteration()
            if not solver.take_step() or solver.slacks.max() < MAX_SEPARATING_SLACK:
                break
        else:
            step.outcome = Outcome.ITERATION_LIMIT
        a = solver.w[:, : len(center)] / scaler.scale
        b = a @ center - solver.w[:, -1] if problem.intercept else np.zeros(len(a))
        return SquaredHingeSolution(ClassScores(a, b), solver.slacks, z)


def _normalize_rows(scaled: Matrix, intercept: bool) -> Matrix:
    """A positive multiple of a row is the same constraint. With norm 1, no outlier dominates the Hessian."""
    z = np.column_stack([scaled, np.ones(len(scaled))]) if intercept else scaled
    norms = np.sqrt(np.einsum("ij,ij->i", z, z))
    if not np.isfinite(norms).all():
        raise NumericalFailure(Outcome.OVERFLOW)
    return np.divide(z, np.where(norms > 0, norms, 1)[:, None], order="C")


class _FiniteNewton:
    def __init__(self, z: Matrix, codes: Indices, class_count: int) -> None:
        self._z = z
        self._codes = np.ascontiguousarray(codes)
        self.w = np.zeros((class_count, z.shape[1]))
        self.slacks = np.ones((len(codes), class_count))
        self.slacks[np.arange(len(codes)), codes] = 0
        self._is_first_step = True

    def take_step(self) -> bool:
        """Move to the minimum along the Newton direction. Return whether the objective decreased."""
        negative_gradient = np.zeros(self.w.shape)
        objective = add_negative_gradient(self._z, self._codes, self.slacks, negative_gradient)
        direction = self._compute_direction(negative_gradient)
        step_length, new_objective = move_slacks(self._z @ direction.T, self._codes, self.slacks)
        self.w += step_length * direction
        return new_objective < (1 - MIN_RELATIVE_DECREASE) * objective

    def _compute_direction(self, negative_gradient: Matrix) -> Matrix:
        class_count, dimension = self.w.shape
        if self._is_first_step:
            # Every slack is positive. The pooled Gram matrix approximates each pair's, at a fraction of the cost.
            self._is_first_step = False
            gram = 2 * self._z.T @ self._z + DAMPING * np.eye(dimension)
            return np.linalg.solve(gram, negative_gradient.T).T
        grams = np.zeros((class_count, class_count, dimension, dimension))
        add_pair_grams(self._z, self._codes, self.slacks, grams.reshape(class_count**2, -1))
        blocks = -(grams + grams.swapaxes(0, 1))
        classes = np.arange(class_count)
        blocks[classes, classes] = DAMPING * np.eye(dimension) - blocks.sum(axis=1)
        # Only differences of scores matter, so the last class does not move.
        hessian = blocks[:-1, :-1].swapaxes(1, 2).reshape((class_count - 1) * dimension, -1)
        direction = np.zeros(self.w.shape)
        direction[:-1] = solve_newton_system(hessian, negative_gradient[:-1].ravel()).reshape(-1, dimension)
        return direction
