"""Proves a lower bound on an unregularized hinge loss in floating point, which is much faster than `optimum` is.

It needs a nondegenerate basis: one multiplier strictly between its bounds for each equation of the dual. An enclosure
shows that exact multipliers exist there. They balance exactly, so for any hyperplane the dual objective equals
sum_i u_i (targets_i - g_i), to which the basis adds almost nothing if that hyperplane is optimal.
"""

import math

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.points import Points
from linsep.proof.enclosure import find_positive_solution
from linsep.proof.hyperplane import compute_rounding_bound
from linsep.proof.numbers import UNDERFLOW, UNIT_ROUNDOFF
from linsep.proof.optimum import HingeProgram

# Rows are summed in blocks of this many, so that the error bound grows with this plus the number of blocks.
BLOCK_ROWS = 1024
# Above this a cost is a normal double, so its rounding error is relative.
MIN_COST = 1e-300


def enclose_hinge_bound(program: HingeProgram, cost_fractions: Vector, a: Vector, b: float) -> float | None:
    """Return a lower bound on the optimum, or None. The arguments are those of `prove_hinge_bound`, and the offset."""
    basis = np.flatnonzero((cost_fractions > 0) & (cost_fractions < 1))
    # The first equation is the intercept's.
    equations = slice(0 if program.intercept else 1, None)
    is_square = len(basis) == program.points.feature_count + (1 if program.intercept else 0)
    if not is_square or program.points.is_sparse or program.penalties.any() or program.directions.any():
        return None
    costs = program.costs.astype(float)
    if not costs.min() > MIN_COST:
        return None
    fixed_multipliers = np.where(cost_fractions == 1, costs, 0)
    sums, sum_radii = _sum_rows(program.points, fixed_multipliers * program.signs)
    G, G_radius = _build_interval_rows(program.points.take_rows(basis))
    A = (G * program.signs[basis, None]).T
    tolerances = (1 - cost_fractions[basis]) * costs[basis] / 2
    u = find_positive_solution(A[equations], G_radius.T[equations], -sums[equations], sum_radii[equations], tolerances)
    if u is None or not (u + tolerances < costs[basis] * (1 - 8 * UNIT_ROUNDOFF)).all():
        return None

    b = b if program.intercept else 0.0
    targets = program.targets.astype(float)
    slacks = targets - program.signs * (program.points @ a - b)
    errors = compute_rounding_bound(program.points, a, b) + 16 * UNIT_ROUNDOFF * (np.abs(slacks) + targets)
    terms = fixed_multipliers * (slacks - errors)
    terms[basis] = -costs[basis] * (np.abs(slacks) + errors)[basis]
    if not np.isfinite(terms).all():
        return None
    return math.nextafter(math.fsum(terms), -math.inf) - len(terms) * UNDERFLOW


def _build_interval_rows(points: Points) -> tuple[Matrix, Matrix]:
    """Return the rows (1, x_i), and a bound on each entry's distance from its exact value."""
    rows = np.column_stack([np.ones(len(points)), points.to_array()])
    radii = UNIT_ROUNDOFF * np.abs(rows) + UNDERFLOW
    radii[:, 1:] += points.compute_error_bounds()
    return rows, radii


def _sum_rows(points: Points, weights: Vector) -> tuple[Vector, Vector]:
    """Return sum_i weights_i (1, x_i), and a bound on its error that allows for two roundings of each weight."""
    sums = np.zeros(1 + points.feature_count)
    radii = np.full(len(sums), len(points) * UNDERFLOW)
    relative_error = (BLOCK_ROWS + len(points) // BLOCK_ROWS + 4) * UNIT_ROUNDOFF
    for start in range(0, len(points), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        rows, row_radii = _build_interval_rows(points.slice_rows(block))
        sums += weights[block] @ rows
        radii += np.abs(weights[block]) @ (relative_error * np.abs(rows) + row_radii)
    # The factor covers the rounding of the bound itself.
    return sums, 2 * radii
