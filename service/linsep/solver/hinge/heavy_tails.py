"""Scales columns whose values span many orders of magnitude: amounts, p-values, or sentinels such as 1e30.

The median of such a column says nothing about the size of its weight. That depends on the support vectors, so each
column is scaled by its mean absolute deviation, weighted by the multipliers. The row costs stand in for them at first.
"""

from dataclasses import replace

import numpy as np

from linsep.numerics.floats import draw_uniform, round_up_to_power_of_two
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.hinge.collinearity import solve_scaled
from linsep.solver.problem import Problem
from linsep.solver.scaling.scaler import SENTINEL_THRESHOLD, RobustScaler
from linsep.solver.scaling.standard_form import StandardForm
from linsep.solver.solution import Solution, Status

# A scaling is accepted if each weighted deviation is at least this fraction of its scale. HiGHS then keeps six digits.
ACCEPTABLE_SCALE_RATIO = 1e-3
# Below this ratio, rescaling would make the other rows too large for Newton's method and for HiGHS.
MIN_SCALE_RATIO = 1e-8
MAX_RESCALINGS = 2
# The data is heavy-tailed if more than this fraction of the scaled rows exceed this magnitude.
OUTLIER_FRACTION = 0.002
OUTLIER_MAGNITUDE = 1e4
# With fewer values, the product is faster than ruling it out.
MIN_SCREENED_VALUES = 1 << 18


def has_heavy_tails(form: StandardForm) -> bool:
    """Detect extreme values by one product with random weights between 1 and 2."""
    # The row norms are needed later anyway, and they usually rule out extreme values.
    is_large = form.points.stored_count > MIN_SCREENED_VALUES
    if is_large and 2 * np.sqrt(form.dimension) * form.points.bound_scaled_norms() < OUTLIER_MAGNITUDE:
        return False
    scores = form.compute_margins(1 + draw_uniform(form.dimension))
    np.abs(scores, out=scores)
    if not scores.max() < SENTINEL_THRESHOLD:
        return True
    return int(np.count_nonzero(scores > OUTLIER_MAGNITUDE)) > OUTLIER_FRACTION * len(scores)


def solve_with_rescaling(problem: Problem, default_scaler: RobustScaler, context: SolveContext) -> Solution:
    """Return a solution that is ILL_CONDITIONED unless its multipliers confirm the scaling that was used."""
    center = default_scaler.center
    # Halved, so that the differences cannot overflow.
    deviations = problem.points.rescale_columns(np.full(len(center), 2.0), center).to_absolute()
    spreads = (problem.costs / problem.costs.sum()) @ deviations
    with context.record_step("heavy-tails") as step:
        for _ in range(MAX_RESCALINGS):
            context.count_iteration()
            scaler = RobustScaler(
                center, round_up_to_power_of_two(np.where(spreads > 0, spreads, default_scaler.scale))
            )
            solution = solve_scaled(problem, StandardForm(problem, scaler), context, max_transforms=0)
            if solution.status is Status.NOT_CONVERGED or not solution.duals.any():
                return solution
            spreads = (solution.duals / solution.duals.sum()) @ deviations
            min_ratio = (spreads / scaler.scale).min(initial=1, where=spreads > 0)
            if min_ratio >= ACCEPTABLE_SCALE_RATIO:
                return solution
            if min_ratio < MIN_SCALE_RATIO:
                break
        step.outcome = Outcome.NO_SUITABLE_SCALING
    return replace(solution, status=Status.ILL_CONDITIONED)
