"""Writes the `optimum_certificate` of a linear program, from the solver's multipliers. `linsep verify` checks it."""

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.optimum import OptimumCertificate
from linsep.solver import DUALITY_GAP_TOLERANCE, Loss, Solution, Status
from linsep.training.methods.programs.pairs import ClassPair

# The initial `tolerance` is the sum of these fractions of a target margin and of the intercept.
_MARGIN_FRACTION = 1e-7
_INTERCEPT_FRACTION = 1e-13
_TOLERANCE_GROWTH = 100
# The multipliers that the certificate implies may exceed the solver's by this fraction of their sum.
_MAX_RELATIVE_EXCESS = 1e-9


def build_optimum_certificate(
    data: Dataset, pair: ClassPair, optimum: Solution, margins: Vector
) -> OptimumCertificate | None:
    """Return None if the objective is 0, which needs no proof, or if the multipliers do not attain it.

    `margins` are the functional margins of the pair's rows under the hyperplane that the document gives.
    """
    if optimum.status is not Status.OPTIMAL or optimum.objective == 0:
        return None
    problem = pair.problem
    duals = optimum.duals
    is_gap = problem.loss is Loss.GAP
    lower_bound = optimum.lower_bound if is_gap else float(duals @ problem.target_margins)
    if not abs(optimum.objective - lower_bound) <= DUALITY_GAP_TOLERANCE * abs(optimum.objective):
        return None
    is_listed = duals > 0
    tolerance = 0.0
    if not is_gap:
        slacks = problem.target_margins - margins
        tolerance = _choose_tolerance(pair, optimum, slacks)
        is_listed &= slacks <= 2 * tolerance
    rows = is_listed.nonzero()[0]
    return OptimumCertificate(
        rows=data.get_input_rows(pair.rows[rows]).tolist(), multipliers=duals[rows].tolist(), tolerance=tolerance
    )


def _choose_tolerance(pair: ClassPair, optimum: Solution, slacks: Vector) -> float:
    """Return a tolerance such that each row with a slack above half of it has its cost as its multiplier.

    The test is on the sum of those rows, since the first of several duplicate rows has the multipliers of all. The
    factors of 2, here and in the caller, allow for scores that are rounded differently on another machine.
    """
    problem = pair.problem
    target_margin = problem.target_margins.item(0)
    tolerance = _MARGIN_FRACTION * target_margin + _INTERCEPT_FRACTION * abs(optimum.hyperplane.b)
    excesses = problem.costs - optimum.duals
    max_excess = _MAX_RELATIVE_EXCESS * optimum.duals.sum()
    while tolerance > 0 and np.dot(excesses, slacks > tolerance / 2) > max_excess:
        tolerance *= _TOLERANCE_GROWTH
    return tolerance
