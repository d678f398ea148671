"""Estimates the optimum of a hinge loss with many dimensions, by the interior point method.

There nearly all the time goes into Hessians, and this method needs about twenty, whatever the norm of the optimum.
"""

import numpy as np

from linsep.numerics.arrays import Matrix
from linsep.numerics.floats import MAX_FLOAT
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.interior_point import InteriorPointMethod
from linsep.solver.scaling.standard_form import StandardForm
lazy from linsep.kernels.split_matrix import SplitMatrix

# At this duality gap, relative to the objective at w = 0, the tight rows can be told from the others.
GAP_TOLERANCE = 1e-10
# Above this relative gap, the Hessian is computed in single precision.
SINGLE_PRECISION_GAP = 1e-3
# Proximal term, as a fraction of the gap. It stops drift along directions that do not change the objective.
DAMPING = 1e-10
MAX_CORRECTORS = 2
# A denser matrix is faster as a NumPy array, whose Hessian is truncated and computed on several cores.
MAX_SPLIT_DENSITY = 0.5
# Ordinary inputs take 12 to 30.
MAX_ITERATIONS = 60


def _build_matrix(form: StandardForm) -> Matrix | SplitMatrix:
    if form.points.stored_count < MAX_SPLIT_DENSITY * form.dimension * form.training_count:
        return form.gather_block(np.arange(len(form))).G
    return form.build_dense_matrix()


def follow_central_path(form: StandardForm, context: SolveContext) -> Estimate:
    """Iterate until the duality gap closes or the hyperplane separates the rows."""
    margin = float(form.target[: form.training_count].mean())
    objective_at_zero = float(form.upper[: form.training_count] @ form.target[: form.training_count])
    # The method divides by the distances to the bounds, so every range must be positive.
    ranges = np.maximum(form.upper - form.lower, 1 / MAX_FLOAT**0.25)
    # Start with each multiplier midway between its bounds, and bound duals whose difference is the slack at w = 0.
    method = InteriorPointMethod(
        _build_matrix(form),
        form.target,
        form.lower,
        distances=np.array([ranges, ranges]) / 2,
        bound_duals=np.maximum([-form.target, form.target], 0) + margin,
    )
    for _ in range(MAX_ITERATIONS):
        context.count_iteration()
        gap = method.compute_duality_gap()
        relative_gap = gap / objective_at_zero
        if form.is_separating(method.slacks) or relative_gap < GAP_TOLERANCE:
            # A row is tight if its multiplier is further from its bounds than its slack is from 0, both relative. The
            # larger bound dual approximates |slack|.
            tight = np.flatnonzero(method.distances.min(axis=0) / ranges > method.bound_duals.max(axis=0) / margin)
            multipliers = np.where(method.slacks > 0, form.upper, form.lower)
            multipliers[tight] = np.minimum(method.compute_multipliers(), form.upper)[tight]
            return Estimate(method.w, method.slacks, multipliers, tight, method.compute_curvatures()[tight])
        method.step(
            single_precision=relative_gap > SINGLE_PRECISION_GAP,
            damping=DAMPING * gap / margin**2,
            max_correctors=MAX_CORRECTORS,
        )
        if not np.isfinite(method.slacks).all():
            raise NumericalFailure(Outcome.OVERFLOW)
    raise NumericalFailure(Outcome.ITERATION_LIMIT)
