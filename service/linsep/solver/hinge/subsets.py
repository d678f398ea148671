"""Bounds on the objective and the margin of many small feature subsets, computed in batches.

Multipliers that are feasible for the dual of a subset give a lower bound on its objective. Any nonnegative multipliers
define a point in the convex hull of each class, and the margin is at most half the distance between those points.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.spans import NEAR_NULL_TOLERANCE
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.newton import RIDGE
from linsep.solver.problem import Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import Block, StandardForm
lazy from linsep.kernels.smoothed_hinge import step_programs

# The smoothing parameter for each Newton step. Most subsets are pruned within the first few steps.
SMOOTHING_SCHEDULE = (1.0,) * 4 + (0.5,) * 3 + (0.2,) * 3 + (0.05,) * 4 + (0.01,) * 4 + (0.002,) * 4
# Earlier steps give no useful bound.
FIRST_BOUND_STEP = 2
# At every other step, a multiplier below this fraction of its upper bound is set to 0. Rows of a category that occurs
# in only one class are feasible only at 0, while far outliers need their small multipliers.
TRUNCATION_FRACTION = 0.01
# The largest relative error that the ridge causes in a correction, if the rows are not rank-deficient.
RIDGE_ERROR = 0.01
# A correction of 1 would take a multiplier to its bound, and the ridge makes it inexact.
MAX_CORRECTION = 0.9
# The largest diagonal entry of the inverse of a Gram matrix, scaled to a unit diagonal, that is trusted.
MAX_VARIANCE_INFLATION = NEAR_NULL_TOLERANCE**-2 / 100
# The support vectors of this many earlier subsets are kept beside the latest.
HISTORY_SIZE = 20


class SubsetBounds:
    """Bounds for the subsets of one problem's features. `subsets` is always an index array (subset count, size)."""

    def __init__(self, problem: Problem) -> None:
        self._form = StandardForm(problem, RobustScaler.fit(problem.points))
        self._is_positive = problem.signs > 0
        self._target_margins = problem.target_margins
        # Converts a difference in the solver's scaling to the feature scales in which the margin is measured.
        self._unit_ratios = self._form.scaler.scale / problem.get_feature_scales()
        # For each recorded support, the squared half-difference of its two hull points in each feature.
        self._squared_differences = np.empty((0, problem.points.feature_count))

    def record_support(self, support: Vector) -> None:
        """Record the multipliers of a maximum-margin hyperplane. They bound the margin of every subset."""
        differences = self._form.training_block.G[:-1] @ self._normalize_multipliers(support) * self._unit_ratios
        self._squared_differences = np.vstack([self._squared_differences[-HISTORY_SIZE:], differences**2])

    def get_margin_bounds(self, subsets: Indices) -> Vector:
        """Return the upper bounds on the margin that the recorded multipliers give, one for each row of `subsets`."""
        margins: Vector = np.sqrt(self._squared_differences[:, subsets].sum(axis=2).min(axis=0, initial=np.inf))
        return margins

    def compute_bounds(
        self, subsets: Indices, objective_cutoffs: Vector, margin_cutoff: float, context: SolveContext
    ) -> tuple[Vector, Vector]:
        """Return for each subset a lower bound on its objective and an upper bound on its margin.

        A subset is pruned once its bounds are worse than `objective_cutoffs` or `margin_cutoff`.
        """
        objectives = np.zeros(len(subsets))
        margins = np.full(len(subsets), np.inf)
        active = np.arange(len(subsets))
        block = self._form.build_subset_batch(subsets)
        row_count = self._form.training_count
        mean_margin = float(self._target_margins.mean())
        w = np.zeros(block.G.shape[:2])
        p = np.tile(block.target / np.hypot(block.target, 2 * mean_margin), (len(subsets), 2, 1))
        with context.try_step("subset-bounds"):
            for step_index, smoothing in enumerate(SMOOTHING_SCHEDULE):
                context.count_iteration()
                if not step_programs(block.G, block.target, block.lower, block.upper, smoothing * mean_margin, w, p):
                    raise NumericalFailure(Outcome.SINGULAR_MATRIX)
                if step_index < FIRST_BOUND_STEP:
                    continue
                truncation = TRUNCATION_FRACTION if step_index % 2 == 1 else 0.0
                u, bounds = _compute_dual_bounds(block, p[:, 1], truncation)
                objectives[active] = np.fmax(objectives[active], bounds)
                if margin_cutoff > 0:
                    differences = np.matvec(block.G[:, :-1, :row_count], self._normalize_multipliers(u[:, :row_count]))
                    distances = np.linalg.norm(differences * self._unit_ratios[subsets[active]], axis=1)
                    margins[active] = np.fmin(margins[active], distances)
                is_kept = (objectives[active] <= objective_cutoffs[active]) & (margins[active] >= margin_cutoff)
                if not is_kept.any():
                    break
                if not is_kept.all():
                    active = active[is_kept]
                    block = Block(block.G[is_kept], block.target, block.lower[is_kept], block.upper[is_kept])
                    w = w[is_kept]
                    p = p[is_kept]
        return objectives, margins

    def _normalize_multipliers(self, u: Matrix) -> Matrix:
        """Scale `u` to the same sum in each class, and to u.margins = 1."""
        is_positive = self._is_positive
        u = u / np.where(is_positive, (u @ is_positive)[..., None], (u @ ~is_positive)[..., None])
        normalized: Matrix = u / (u @ self._target_margins)[..., None]
        return normalized


def _compute_dual_bounds(block: Block[Matrix], p: Matrix, truncation: float) -> tuple[Matrix, Vector]:
    """Return the multipliers that `p` locates, and the lower bound that they give after projection onto G u = 0.

    The projection is u - W G' (G W G')^-1 G u. The diagonal W is at most each multiplier's distance from its bounds,
    so a correction below 1 keeps it feasible. If the result is infeasible or ill-conditioned, the bound is 0.
    """
    G, target, lower, upper = block.G, block.target, block.lower, block.upper
    u = lower + (upper - lower) * np.clip((1 + p) / 2, 0, 1)
    u *= (u > truncation * upper) | (lower < 0)
    weights = (u - lower) * (upper - u) / np.where(upper > lower, upper - lower, 1)
    gram = (G * weights[:, None, :]) @ G.swapaxes(1, 2)
    residual = np.matvec(G, u)
    diagonal = np.einsum("...ii->...i", gram)
    is_unused = diagonal == 0
    diagonal += np.where(is_unused, 1, RIDGE * diagonal)
    inverse = np.linalg.inv(gram)
    is_well_conditioned = np.abs(np.einsum("...ii->...i", inverse) * diagonal).max(axis=1) < MAX_VARIANCE_INFLATION
    corrections = np.vecmat(np.matvec(inverse, residual), G) * (weights > 0)
    is_feasible = (np.abs(corrections).max(axis=1) < MAX_CORRECTION) & ~(is_unused & (residual != 0)).any(axis=1)
    corrections *= weights
    bounds = (u - corrections) @ target - RIDGE_ERROR * np.abs(corrections) @ target
    return u, np.where(is_well_conditioned & is_feasible, bounds, 0)
