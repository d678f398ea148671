"""The simplex method of `exact/simplex.py` in floating point, for data that no single scaling makes well-conditioned.

Each basis is equilibrated on its own, and each value is compared with its own rounding error bound instead of a fixed
tolerance. So it can find a weight of 1e22 on a feature of size 1e-22.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON, draw_uniform, round_up_to_power_of_two
from linsep.numerics.matrices import to_dense
from linsep.points import Points
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.problem import Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import Block, StandardForm
from linsep.solver.solution import Solution, Status

# Each pivot reads all rows and inverts the basis, which is too slow beyond these sizes.
MAX_ENTRIES = 3_000_000
MAX_FEATURES = 250
# Targets are perturbed by up to this fraction, to remove degeneracy.
PERTURBATION = 1e-10
# The iteration limit. Ordinary inputs take two to five pivots for each dimension.
PIVOTS_PER_DIMENSION = 10
EXTRA_PIVOTS = 50
# The error bound of a sum, relative to the sum of the absolute values of its terms.
SUM_ERROR = 8 * EPSILON
# A column is centered only if its median is this many scales from 0. Centering loses the digits of its small values.
MIN_RELATIVE_OFFSET = 4
# A basis is ill-conditioned if the error bounds of its multipliers exceed this fraction of the sum of all multipliers.
MAX_MULTIPLIER_ERROR = 1e-9


def can_pivot(problem: Problem) -> bool:
    row_count, feature_count = problem.points.shape
    return row_count * feature_count <= MAX_ENTRIES and feature_count <= MAX_FEATURES


def fit_range_scaler(points: Points) -> RobustScaler:
    """Return a scaling that only removes large offsets and prevents overflow."""
    default = RobustScaler.fit(points)
    has_offset = np.abs(default.center) > MIN_RELATIVE_OFFSET * default.scale
    return RobustScaler(
        np.where(has_offset, default.center, 0.0), round_up_to_power_of_two(points.compute_column_max_abs())
    )


def pivot_to_optimum(problem: Problem, start: Solution, context: SolveContext) -> Solution:
    """Return the optimal solution, or `start` if the problem is too large or this method fails too."""
    if not can_pivot(problem) or (start.status is Status.ILL_CONDITIONED and start.is_ill_conditioned(problem)):
        return start
    with context.try_step("dual-simplex"):
        form = StandardForm(problem, fit_range_scaler(problem.points))
        improves_on_zero = problem.compute_objective(start.hyperplane) < problem.costs @ problem.target_margins
        initial_w = form.scale_hyperplane(start.hyperplane) if improves_on_zero else np.zeros(form.dimension)
        w, u, basic_rows = run_dual_simplex(form.build_block(np.arange(len(form))), initial_w, context)
        form.snap_to_breakpoints(w, basic_rows)
        objective = form.compute_objective(form.compute_slacks(w))
        bound = float(form.target @ u)
        if Status.from_duality_gap(objective, bound) is not Status.OPTIMAL:
            raise NumericalFailure(Outcome.DUALITY_GAP)
        return Solution(Status.OPTIMAL, form.unscale_hyperplane(w), objective, bound, u[: form.training_count])
    return start


def run_dual_simplex(block: Block, w: Vector, context: SolveContext) -> tuple[Vector, Vector, Indices]:
    """Run the dual simplex method with a bound-flipping ratio test. Return the optimal w, multipliers and basic rows.

    The initial basis consists of artificial rows, with multipliers fixed at 0, that are tight at the given `w`.

    The results have shapes (dimension,), (rows,) and at most (dimension,). Each iteration solves for the w at which the
    basic rows are tight, sets every other multiplier to the bound that its slack selects, and solves G u = 0 for the
    basic ones. It is optimal once those are within their bounds, up to their rounding errors.
    """
    dimension, row_count = block.G.shape
    zeros = np.zeros(dimension)
    G = np.hstack([to_dense(block.G), np.eye(dimension)])
    abs_G = np.abs(G)
    target = np.append(block.target, w)
    lower = np.append(block.lower, zeros)
    upper = np.append(block.upper, zeros)
    perturbed_target = target + PERTURBATION * np.append(block.target, zeros) * draw_uniform(len(target))
    basic_rows = row_count + np.arange(dimension)
    # Until multipliers are computed, their upper bounds weight the equilibration.
    u = upper
    is_at_upper = perturbed_target > w @ G
    for _ in range(PIVOTS_PER_DIMENSION * dimension + EXTRA_PIVOTS):
        context.count_iteration()
        basis = _FactorizedBasis(G[:, basic_rows], abs_G @ np.abs(u))
        w = basis.solve_weights(perturbed_target[basic_rows])
        slacks = perturbed_target - w @ G
        # A row whose slack is within its rounding error keeps its bound.
        is_at_upper = np.where(np.abs(slacks) > SUM_ERROR * (np.abs(w) @ abs_G), slacks > 0, is_at_upper)
        u = np.where(is_at_upper, upper, lower)
        u[basic_rows] = 0
        basic_u = basis.solve_multipliers(-G @ u)
        u[basic_rows] = basic_u
        # An error bound for each basic multiplier, from the residual of G u = 0 and the rounding error of that sum.
        errors = np.abs(basis.inverse) @ (np.abs(G @ u) + SUM_ERROR * (abs_G @ np.abs(u)))
        if not (np.isfinite(errors).all() and np.isfinite(w).all()):
            raise NumericalFailure(Outcome.OVERFLOW)
        infeasibilities = np.maximum(lower[basic_rows] - basic_u, basic_u - upper[basic_rows])
        leaving = int(np.argmax(infeasibilities / (errors + np.finfo(float).tiny)))
        if infeasibilities[leaving] <= errors[leaving]:
            is_real = basic_rows < row_count
            if errors[is_real].sum() > MAX_MULTIPLIER_ERROR * np.abs(u).sum():
                raise NumericalFailure(Outcome.ILL_CONDITIONED)
            return basis.solve_weights(target[basic_rows]), np.clip(u, lower, upper)[:row_count], basic_rows[is_real]
        # The leaving multiplier goes to the bound that it violates, and its row leaves the margin on that side.
        leaving_row = basic_rows[leaving]
        is_at_upper[leaving_row] = basic_u[leaving] > upper[leaving_row]
        target_change = np.zeros(dimension)
        target_change[leaving] = -1.0 if is_at_upper[leaving_row] else 1.0
        direction = basis.solve_weights(target_change)
        rates = direction @ G
        rates[basic_rows] = 0
        # Ratio test: pass breakpoints, flipping their bounds, for as long as the objective decreases.
        is_nonzero = np.abs(rates) > SUM_ERROR * (np.abs(direction) @ abs_G)
        breakpoints = np.flatnonzero((is_nonzero & ((rates > 0) == is_at_upper))[:row_count])
        breakpoints = breakpoints[np.argsort(slacks[breakpoints] / rates[breakpoints])]
        slope_changes = np.cumsum((upper - lower)[breakpoints] * np.abs(rates[breakpoints]))
        flip_count = int(np.searchsorted(slope_changes, infeasibilities[leaving] - errors[leaving]))
        if flip_count == len(breakpoints):
            raise NumericalFailure(Outcome.ILL_CONDITIONED)
        is_at_upper[breakpoints[:flip_count]] ^= True
        basic_rows[leaving] = breakpoints[flip_count]
    raise NumericalFailure(Outcome.ITERATION_LIMIT)


class _FactorizedBasis:
    """The square basis matrix `B`, one basic row to a column, and its inverse."""

    def __init__(self, B: Matrix, feature_sizes: Vector) -> None:
        """`feature_sizes` is the magnitude of each feature among the support vectors. It equilibrates `B`."""
        feature_scales = round_up_to_power_of_two(feature_sizes)[:, None]
        row_scales = round_up_to_power_of_two(np.abs(B / feature_scales).max(axis=0))
        self.B = B
        self.inverse = np.linalg.inv(B / feature_scales / row_scales) / row_scales[:, None] / feature_scales.T

    def solve_weights(self, targets: Vector) -> Vector:
        """Solve B' w = targets."""
        return _solve_with_refinement(self.B.T, self.inverse.T, targets)

    def solve_multipliers(self, right_side: Vector) -> Vector:
        """Solve B u = right_side."""
        return _solve_with_refinement(self.B, self.inverse, right_side)


def _solve_with_refinement(A: Matrix, inverse: Matrix, right_side: Vector) -> Vector:
    """Solve A x = right_side. Two rounds of iterative refinement make the small entries of x accurate too."""
    x: Vector = inverse @ right_side
    for _ in range(2):
        x += inverse @ (right_side - A @ x)
    return x
