"""Two local search steps for the 0-1 loss: Newton's method on a smoothed loss, and exact line search.

Both move a batch of hyperplanes W, (hyperplanes, dimension), at once. Row i is correct for w if G_i.w > 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.numerics.arrays import Mask, Matrix, Vector
from linsep.solver.context import SolveContext

# Added to the Hessian's diagonal, relative to its mean, since columns may be linearly dependent.
RIDGE = 1e-9
# Added instead for a coefficient whose sign constraint is active, which fixes that coefficient.
ACTIVE_BOUND_RIDGE = 1e9
# Breakpoints of a line search whose angles differ by less than this coincide.
ANGLE_TOLERANCE = 1e-9
# The line search draws this many directions from each Cholesky factorization.
LINES_PER_FACTORIZATION = 4
# In the metric for those directions, scaled margins are in effect at least this large.
MIN_METRIC_MARGIN = 0.1
# The probability that a direction leaves a coefficient at its bound. If all moved, some would block both ways.
KEEP_ACTIVE_PROBABILITY = 0.8
# Random noise up to this fraction of the mean row cost breaks ties between intervals of a line.
TIE_BREAK_NOISE = 0.3


@dataclass(frozen=True)
class LocalSearch:
    G: Matrix
    """(rows, dimension), with rows of unit length."""
    costs: Vector
    directions: Vector
    """The required sign of each coordinate of w, or 0 if it is free."""

    @cached_property
    def _transposed(self) -> Matrix:
        return np.ascontiguousarray(self.G.T)

    def run_newton(
        self, W: Matrix, costs: Matrix, band_sizes: Vector, step_length: float, context: SolveContext
    ) -> Matrix:
        """Take one step for each of `band_sizes`, on the smoothed loss  -sum_i costs_i sigmoid(G_i.w).

        The sigmoid has the derivative 1 / (1 + g^2)^2, and the Hessian is approximated by G' diag(slopes) G. Before
        each step w is scaled so that `band_size` rows have |g| <= 1. `costs` is (rows,) or (hyperplanes, rows).
        """
        for band_size in band_sizes.astype(int):
            context.deadline.check_expired()
            W, margins = self._scale_to_band(W, band_size)
            slopes = costs / np.square(1 + margins * margins)
            descent = slopes @ self.G
            active = (W * self.directions <= 0) & (descent * self.directions < 0)
            step = np.linalg.solve(self._compute_hessians(slopes, active), descent[..., None])[..., 0]
            # Scaling w changes no prediction, so the component of the step along w is removed.
            moments = slopes * margins
            radial = moments.sum(axis=1) / np.einsum("ki,ki->k", moments, margins)
            W = self._apply_steps(W, step_length * (step - radial[:, None] * W))
        return W

    def run_line_searches(
        self, W: Matrix, line_count: int, random: np.random.Generator, context: SolveContext
    ) -> Matrix:
        """Minimize the 0-1 loss along `line_count` random directions in turn.

        Directions are drawn from N(0, H^-1) with  H = sum_i G_i G_i' / (g_i^2 + MIN_METRIC_MARGIN^2),  so they hardly
        change the margins of the rows nearest to the hyperplane.
        """
        for _ in range(line_count // LINES_PER_FACTORIZATION):
            context.deadline.check_expired()
            W, margins = self._scale_to_band(W, W.shape[1])
            active = (W == 0) & (self.directions != 0) & (random.random(W.shape) < KEEP_ACTIVE_PROBABILITY)
            metrics = self._compute_hessians(1 / (margins * margins + MIN_METRIC_MARGIN**2), active)
            factors = np.linalg.cholesky(metrics)
            noise = random.standard_normal((*W.shape, LINES_PER_FACTORIZATION))
            for D in np.linalg.solve(factors.transpose(0, 2, 1), noise).transpose(2, 0, 1):
                W = self._minimize_on_lines(W, np.where(active, 0, D), random)
        return W

    def _minimize_on_lines(self, W: Matrix, D: Matrix, random: np.random.Generator) -> Matrix:
        """Minimize over w + t d by sorting the breakpoints t at which rows change side, as angles arctan(t)."""
        margins = W @ self._transposed
        rates = D @ self._transposed
        rates[rates == 0] = np.finfo(float).tiny
        breakpoints = np.arctan(-margins / rates)
        flat_order = breakpoints.argsort(axis=1)
        flat_order += np.arange(len(W))[:, None] * flat_order.shape[1]
        breakpoints = breakpoints.take(flat_order)
        if self.directions.any():
            breakpoints = self._clip_to_feasible_angles(breakpoints, W, D)
        # The decrease of the loss in each interval between consecutive breakpoints.
        gains = np.copysign(self.costs, rates).take(flat_order).cumsum(axis=1)[:, :-1]
        gains[np.diff(breakpoints, axis=1) < ANGLE_TOLERANCE] = -np.inf
        gains += TIE_BREAK_NOISE * self.costs.mean() * random.random(gains.shape[1])
        batch = np.arange(len(W))
        best = gains.argmax(axis=1)
        midpoints = np.tan((breakpoints[batch, best] + breakpoints[batch, best + 1]) / 2)
        t = np.where(gains[batch, best] > -np.inf, midpoints, 0)
        return self._apply_steps(W, t[:, None] * D)

    def _clip_to_feasible_angles(self, angles: Matrix, W: Matrix, D: Matrix) -> Matrix:
        """Clip to the interval of arctan(t) in which w + t d satisfies the sign constraints."""
        limits = np.arctan(-W / D)
        signed_rates = D * self.directions
        lower = limits.max(axis=1, where=signed_rates > 0, initial=-np.pi / 2)
        upper = limits.min(axis=1, where=signed_rates < 0, initial=np.pi / 2)
        clipped: Matrix = np.clip(angles, lower[:, None], upper[:, None])
        return clipped

    def _scale_to_band(self, W: Matrix, band_size: int) -> tuple[Matrix, Matrix]:
        """Return W and its margins, (hyperplanes, rows), scaled so that `band_size` rows have |margin| <= 1."""
        margins = W @ self._transposed
        distances = np.abs(margins)
        rank = min(band_size, len(self.G) - 1)
        distances.partition(rank, axis=1)
        scales = np.maximum(distances[:, rank], ANGLE_TOLERANCE * np.abs(W).max(axis=1))[:, None]
        return W / scales, margins / scales

    def _compute_hessians(self, weights: Matrix, active: Mask) -> Matrix:
        """Return  sum_i weights_i G_i G_i'  plus a ridge, as (hyperplanes, dimension, dimension)."""
        H: Matrix = (self._transposed * weights[:, None, :]) @ self.G
        diagonal_view = np.einsum("kii->ki", H)
        ridges = diagonal_view.mean(axis=1, keepdims=True) * np.where(active, ACTIVE_BOUND_RIDGE, RIDGE)
        diagonal_view += ridges + np.finfo(float).tiny
        return H

    def _apply_steps(self, W: Matrix, steps: Matrix) -> Matrix:
        """Project W + steps on the sign constraints. Reject a step whose result is zero or not finite."""
        moved = W + steps
        moved = np.where(moved * self.directions < 0, 0, moved)
        is_valid = np.isfinite(moved).all(axis=1, keepdims=True) & moved.any(axis=1, keepdims=True)
        return np.where(is_valid, moved, W)
