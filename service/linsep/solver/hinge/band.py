"""Estimates the optimum of a tall program from few of its rows (after Portnoy and Koenker 1997).

Fit a sample. Keep the band of rows whose slack may still change sign, aggregate the others into one row, and fit that
with less smoothing. Repeat until the band is small. If aggregated rows do change sign, widen the band and fit again.

`kernels/smoothed_hinge.py` defines the smoothing parameter mu and the dual variable p. In this module, `margin` is the
mean target margin of the training rows: the unit of mu and of the slacks.
"""

from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import compute_median, find_smallest
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.hinge.central_path import follow_central_path
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.hinge.slack_errors import MEDIAN_SAMPLE_SIZE, SlackErrorEstimator
from linsep.solver.hinge.smoothed import STRICT_DECREMENT_TOLERANCE, SmoothedHinge
from linsep.solver.scaling.standard_form import Block, StandardForm
lazy from linsep.kernels.band import select_band
lazy from linsep.kernels.split_matrix import SplitMatrix

# Up to this many matrix entries, HiGHS solves the whole dual as fast as Newton's method and a warm start do together.
MAX_WHOLE_LP_ENTRIES = 2000
# With this many dimensions and this few rows for each, the interior point method is faster, by taking fewer Hessians.
MIN_INTERIOR_POINT_DIMENSION = 250
MAX_INTERIOR_POINT_ROWS_PER_DIMENSION = 25
# Beyond this many dimensions, a dense Hessian takes too much memory for a sparse table.
MAX_SPARSE_DIMENSION = 3000

# Values of the smoothing parameter mu, as fractions of the mean margin. At the final one, tight rows can be identified.
INITIAL_SMOOTHING = 1.0
SAMPLE_SMOOTHING = 0.2
UNSAMPLED_SMOOTHING = 0.04
FINAL_SMOOTHING = 1e-7
# mu is multiplied by this from one band to the next.
SMOOTHING_REDUCTION = 0.15
# A band that keeps this fraction of the previous one is mostly degenerate rows, so it takes three reductions at once.
STALL_FRACTION = 0.6
# The sample has this multiple of (rows * dimension)^(2/3) rows.
SAMPLE_SIZE_FACTOR = 0.4
# A sample is drawn only if it is smaller than this fraction of the rows.
MAX_SAMPLE_FRACTION = 0.25
# The multiplier of a sampled row has at least this relative variance, even if its inclusion probability is 1.
MIN_RELATIVE_VARIANCE = 0.01
# After a band is widened, mu is set so that the smoothing error is this multiple of the aggregation error.
BACKOFF_FACTOR = 3
# A row is in the band if its slack is within this many standard errors of 0.
BAND_STANDARD_ERRORS = 3.0
# Below this many rows, or this many for each dimension, the time of a Newton step is mostly overhead.
MIN_BAND_SIZE = 500
MIN_BAND_SIZE_PER_DIMENSION = 5
# A row is tight if its slack is within this multiple of mu.
TIGHT_SLACK_FACTOR = 100
# A Hessian in single precision needs mu above this fraction of the margin, and weights below this multiple of it.
SINGLE_PRECISION_MIN_SMOOTHING = 1e-3
SINGLE_PRECISION_MAX_WEIGHT = 100.0
# Extra steps at the end while the multipliers violate their bounds. They cost less than the pivots that they save.
MAX_EXTRA_STEPS = 3
# At this limit, the estimate is returned as it is.
MAX_STEPS = 250


def estimate_optimum(form: StandardForm, context: SolveContext) -> Estimate | None:
    """Estimate the optimal basis of `form`, by the step `central-path` or `newton-band`.

    Return None if HiGHS is faster without an estimate, if the Hessian is too large, or if the estimate fails.
    """
    is_small = len(form) * form.dimension <= MAX_WHOLE_LP_ENTRIES
    is_wide_and_sparse = form.is_sparse and form.training_count < form.dimension
    if is_small or is_wide_and_sparse or not can_store_hessian(form):
        return None
    if (
        form.dimension >= MIN_INTERIOR_POINT_DIMENSION
        and len(form) < MAX_INTERIOR_POINT_ROWS_PER_DIMENSION * form.dimension
    ):
        with context.try_step("central-path"):
            return follow_central_path(form, context)
    with context.try_step("newton-band") as step:
        solver = _BandSolver(form, context)
        estimate = solver.solve()
        if not np.isfinite(estimate.w).all():
            step.outcome = Outcome.OVERFLOW
            return None
        if solver.step_count >= MAX_STEPS:
            step.outcome = Outcome.ITERATION_LIMIT
        return estimate
    return None


def can_store_hessian(form: StandardForm) -> bool:
    return not form.is_sparse or form.dimension <= MAX_SPARSE_DIMENSION


def _compute_check_interval(form: StandardForm, G: SplitMatrix) -> int:
    """Return the number of Newton steps on `G` between passes over all rows, so that those take a fifth of the time.

    Both times are rough, in nanoseconds.
    """
    step_time = 2 * G.stored_count + 20 * G.shape[1] + G.dimension**3 / 40
    pass_time = form.points.stored_count + 3 * len(form) + 50_000
    return max(6, int(4 * pass_time / step_time))


class _BandSolver:
    """`w`, `mu` and `slacks` belong to the last iterate that was checked on all rows. `rows` is the band."""

    def __init__(self, form: StandardForm, context: SolveContext) -> None:
        self.form = form
        self.context = context
        self.min_band_size = max(MIN_BAND_SIZE, MIN_BAND_SIZE_PER_DIMENSION * form.dimension)
        # Portnoy and Koenker's size, at which the sample and the band that it leaves cost about the same.
        self.sample_size = max(
            self.min_band_size, int(SAMPLE_SIZE_FACTOR * (form.training_count * form.dimension) ** (2 / 3))
        )
        self.margin = float(form.target[: form.training_count].mean())
        self.w = np.zeros(form.dimension)
        self.mu = INITIAL_SMOOTHING * self.margin
        self.slacks = form.target
        self.rows = np.arange(len(form))
        self.aggregate_multipliers = form.lower
        """For every row, the bound at which its multiplier is fixed while it is outside the band."""
        self.error_estimator = SlackErrorEstimator(form, self.sample_size, self.margin)
        self.step_count = 0

    def solve(self) -> Estimate:
        """Fit ever narrower bands until mu is final, the hyperplane separates the rows, or MAX_STEPS is reached.

        Only in the first case does the estimate have tight rows.
        """
        form = self.form
        final_mu = FINAL_SMOOTHING * self.margin
        if self.sample_size < MAX_SAMPLE_FRACTION * form.training_count:
            target_mu = self._fit_sample()
        else:
            target_mu = UNSAMPLED_SMOOTHING * self.margin
        while self.step_count < MAX_STEPS and not form.is_separating(self.slacks):
            target_mu = final_mu if len(self.rows) <= 2 * self.min_band_size else max(target_mu, final_mu)
            newton = self._fit_band(target_mu)
            if newton is None:
                continue
            if target_mu == final_mu:
                return self._build_estimate(newton)
            previous_size = len(self.rows)
            # Smoothing makes a multiplier uncertain where it is far from both bounds. That of the aggregate is exact.
            multiplier_errors = 0.5 * newton.state.half_range * (1 - newton.state.p**2)
            multiplier_errors[previous_size:] = 0
            errors = self.error_estimator.estimate_errors(self.slacks, newton, self.rows, multiplier_errors)
            self._narrow_band(errors, padding=2 * target_mu)
            self.mu = target_mu / 2
            has_stalled = len(self.rows) >= STALL_FRACTION * previous_size
            target_mu = self.mu * (SMOOTHING_REDUCTION**3 if has_stalled else SMOOTHING_REDUCTION)
        return Estimate(self.w, self.slacks, self._compute_bound_multipliers())

    def _fit_sample(self) -> float:
        """Set the first band, and return the target value of mu for it."""
        form = self.form
        target_mu = SAMPLE_SMOOTHING * self.margin
        sample, probabilities = self.error_estimator.draw_sample()
        block = form.gather_block(sample)
        # Dividing the costs by the inclusion probabilities makes the sample's loss unbiased (Horvitz-Thompson).
        newton = self._start_newton(replace(block, upper=block.upper / probabilities))
        newton.take_steps(
            target_mu,
            MAX_STEPS,
            self.context,
            tolerance=STRICT_DECREMENT_TOLERANCE,
            stop_if_separated=not form.is_regularized,
        )
        self.step_count = newton.step_count
        self.w = newton.state.w
        self.slacks = form.compute_slacks(self.w)
        if newton.is_separated:
            self.rows = self._select_violated_rows(self.sample_size)
            return UNSAMPLED_SMOOTHING * self.margin
        multipliers = newton.state.midpoint + newton.state.half_range * newton.state.p
        multiplier_errors = multipliers * np.sqrt(1 - probabilities + MIN_RELATIVE_VARIANCE)
        errors = self.error_estimator.estimate_errors(self.slacks, newton, sample, multiplier_errors)
        self.mu = min(target_mu, self._narrow_band(errors, padding=0))
        return self.mu * SMOOTHING_REDUCTION

    def _fit_band(self, target_mu: float) -> SmoothedHinge | None:
        """Reduce mu to `target_mu`. If the band proves too narrow, widen it and return None."""
        form = self.form
        has_all_rows = len(self.rows) == len(form)
        had_loss = self.slacks > 0
        self.aggregate_multipliers = self._compute_bound_multipliers()
        newton = self._start_newton(form.gather_block(self.rows, None if has_all_rows else self.aggregate_multipliers))
        has_aggregate = len(newton.state.slacks) > len(self.rows)
        check_interval = MAX_STEPS if has_all_rows else _compute_check_interval(form, newton.state.G)
        previous_step_count = self.step_count
        while True:
            newton.take_steps(
                target_mu,
                min(check_interval, MAX_STEPS - self.step_count),
                self.context,
                max_extra_steps=MAX_EXTRA_STEPS if target_mu == FINAL_SMOOTHING * self.margin else 0,
                stop_if_separated=not form.is_regularized,
                stop_if_diverging=not has_all_rows,
            )
            self.step_count = previous_step_count + newton.step_count
            # The band is separated and no other row had a loss, so add the violated rows and restart mu.
            if newton.is_separated and not has_aggregate:
                self.w = newton.state.w
                self.slacks = form.compute_slacks(self.w)
                self.mu = INITIAL_SMOOTHING * self.margin
                self._add_rows(self._select_violated_rows(len(self.rows)))
                return None
            if not self._check_all_rows(newton, had_loss):
                return None
            if newton.has_converged or newton.is_separated or self.step_count >= MAX_STEPS:
                return newton

    def _check_all_rows(self, newton: SmoothedHinge, had_loss: Mask) -> bool:
        """Accept the iterate and return True, unless the aggregation error exceeds the smoothing error.

        In that case widen the band, and keep the iterate only if it lowers the objective. `had_loss` marks the rows
        whose slack was positive when they were aggregated. The aggregation error is the loss that the aggregate row
        omits, because rows outside the band have changed sign since.
        """
        form = self.form
        w = newton.state.w.copy()
        slacks = form.compute_slacks(w)
        has_crossed = (slacks > 0) != had_loss
        has_crossed[self.rows] = False
        crossed_rows = np.flatnonzero(has_crossed)
        aggregation_error = (form.upper[crossed_rows] - form.lower[crossed_rows]) @ np.abs(slacks[crossed_rows])
        if aggregation_error > newton.smoothing_error:
            self._widen_band(slacks, len(crossed_rows))
            if form.compute_objective(slacks) < form.compute_objective(self.slacks):
                self.w = w
                self.slacks = slacks
                self.mu = min(self.mu, float(BACKOFF_FACTOR * newton.mu * aggregation_error / newton.smoothing_error))
            return False
        self.w = w
        self.slacks = slacks
        self.mu = newton.mu
        return True

    def _start_newton(self, block: Block[SplitMatrix]) -> SmoothedHinge:
        allows_single_precision = (
            self.step_count < MAX_STEPS // 5 and np.abs(self.w).max() < SINGLE_PRECISION_MAX_WEIGHT * self.margin
        )
        min_mu = SINGLE_PRECISION_MIN_SMOOTHING * self.margin if allows_single_precision else np.inf
        return SmoothedHinge(block, self.w, self.mu, min_mu)

    def _narrow_band(self, errors: Vector, padding: float) -> float:
        """Keep the rows with |slack| < BAND_STANDARD_ERRORS * errors + padding. Return their median error."""
        padding /= BAND_STANDARD_ERRORS
        rows = np.empty(len(errors), dtype=np.intp)
        width = BAND_STANDARD_ERRORS
        self.rows = rows[: select_band(self.slacks, errors, width, padding, rows)]
        if len(self.rows) < self.min_band_size:
            self.rows = np.sort(find_smallest(np.abs(self.slacks) / (errors + padding), self.min_band_size))
        return compute_median(errors[self.rows[:: 1 + len(self.rows) // (2 * MEDIAN_SAMPLE_SIZE)]]) + padding

    def _widen_band(self, slacks: Vector, crossed_count: int) -> None:
        """Add the aggregated rows whose slack reaches 0 first, on the line from `self.slacks` to `slacks`."""
        ratios = np.abs(self.slacks) / (np.abs(slacks - self.slacks) + np.finfo(float).tiny)
        ratios[self.rows] = np.inf
        self._add_rows(find_smallest(ratios, min(len(self.rows) // 2, self.min_band_size + 2 * crossed_count)))

    def _add_rows(self, rows: Indices) -> None:
        is_in_band = np.zeros(len(self.form), dtype=bool)
        is_in_band[self.rows] = True
        is_in_band[rows] = True
        self.rows = np.flatnonzero(is_in_band)

    def _select_violated_rows(self, max_count: int) -> Indices:
        """For data that may be separable, return the rows with positive slack and the next nearest ones."""
        violated_count = int((self.slacks > 0).sum())
        return np.sort(find_smallest(-self.slacks, min(max_count, self.min_band_size + 3 * violated_count)))

    def _compute_bound_multipliers(self) -> Vector:
        """Return `upper` for the rows with positive slack, and `lower` for the others."""
        form = self.form
        has_loss = self.slacks > 0
        # np.where is several times slower on an unpredictable mask.
        multipliers: Vector = form.upper * has_loss
        if form.is_regularized:
            multipliers += form.lower * ~has_loss
        return multipliers

    def _build_estimate(self, newton: SmoothedHinge) -> Estimate:
        """Return the final iterate. Tight rows get the multipliers of `newton`, and all others one of their bounds."""
        form = self.form
        rows = self.rows
        # Aggregated rows keep the multipliers that Newton's method balanced, even if a degenerate one changed sign.
        multipliers = self.aggregate_multipliers.copy()
        multipliers[rows] = np.where(self.slacks[rows] > 0, form.upper[rows], form.lower[rows])
        band_indices = np.flatnonzero(np.abs(newton.state.slacks[: len(rows)]) < TIGHT_SLACK_FACTOR * newton.mu)
        tight = rows[band_indices]
        multipliers[tight] = np.clip(newton.compute_multipliers()[band_indices], form.lower[tight], form.upper[tight])
        return Estimate(self.w, self.slacks, multipliers, tight, newton.state.curvature[band_indices])
