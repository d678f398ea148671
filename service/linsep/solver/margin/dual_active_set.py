"""Estimates the support vectors of the maximum-margin hyperplane, by the dual active set method on all rows.

The method needs every variable in the norm. So the intercept's column is scaled up until it adds almost nothing.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import compute_median, find_smallest
from linsep.numerics.polyhedra import LeastDistanceProgram
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.problem import Hyperplane, Problem

# The intercept's column is this multiple of the median row norm.
INTERCEPT_SCALE = 1e4
# A row is added if it misses its target margin by this fraction.
FEASIBILITY_TOLERANCE = 1e-9
# A round adds up to this many violated rows for each feature, and this many more.
BATCH_ROWS_PER_FEATURE = 1
BATCH_EXTRA_ROWS = 100
# Ordinary inputs take 5 to 20.
MAX_ROUNDS = 60


def select_batch(margins: Vector, threshold: float, batch_size: int) -> Indices:
    """Return about `batch_size` rows with margins below `threshold`: half the smallest, half evenly spaced.

    The smallest alone would be poor constraints in one-hot data, where they are nearly identical rows.
    """
    candidates = np.flatnonzero(margins < threshold)
    if len(candidates) <= batch_size:
        return candidates
    smallest = candidates[find_smallest(margins[candidates], batch_size // 2)]
    stride = 1 + 2 * len(candidates) // batch_size
    return np.append(smallest, candidates[::stride])


def find_active_rows(problem: Problem, margins: Vector, origin_row: int, context: SolveContext) -> Indices:
    """Return the estimated support vectors, starting with rows that have small `margins` under another hyperplane.

    `origin_row` is near that hyperplane. Raise NumericalFailure if the rows seem inseparable.
    """
    points = problem.points
    scales = problem.get_feature_scales()
    origin = points.get_row(origin_row)
    batch_size = BATCH_ROWS_PER_FEATURE * points.feature_count + BATCH_EXTRA_ROWS
    program = LeastDistanceProgram(points.feature_count + 1, context.deadline.check_expired)
    active_rows = np.empty(0, dtype=np.intp)
    rows = select_batch(margins, np.inf, batch_size)
    intercept_scale = 0.0
    for _ in range(MAX_ROUNDS):
        context.count_iteration()
        offsets = (points.take_rows(rows).to_array() - origin) / scales
        squared_norms = np.vecdot(offsets, offsets)
        intercept_scale = intercept_scale or INTERCEPT_SCALE * (compute_median(squared_norms) ** 0.5 or 1.0)
        norms = np.sqrt(squared_norms + intercept_scale**2)
        normals = np.column_stack([offsets, np.full(len(rows), intercept_scale)])
        normals *= (problem.signs[rows] / norms)[:, None]
        bounds = problem.target_margins[rows] / norms
        program.replace_inactive(normals, bounds, FEASIBILITY_TOLERANCE / 2 * bounds)
        if program.solve() is not None:
            raise NumericalFailure(Outcome.NOT_SEPARATED)
        active_rows = np.concatenate([active_rows, rows])[program.active_constraints]

        a = program.v[:-1] / scales
        ratios = problem.compute_margins(Hyperplane(a, a @ origin - intercept_scale * program.v[-1]))
        ratios /= problem.target_margins
        ratios[active_rows] = np.inf
        rows = select_batch(ratios, 1 - FEASIBILITY_TOLERANCE, batch_size)
        if not len(rows):
            break
    if np.unique(problem.signs[active_rows]).size < 2:
        raise NumericalFailure(Outcome.ILL_CONDITIONED)
    return active_rows
