"""The passive-aggressive multiclass perceptron (Crammer and others 2006), for problems too wide for Newton's method.

It changes only the weights of rows that have a small margin, so from good scores it makes a sparse correction.
"""

import numpy as np

from linsep.numerics.arrays import Indices
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.multicategory.problem import ClassScores, MulticlassProblem
from linsep.solver.scaling.normalized_rows import NormalizedRows
lazy from linsep.kernels.class_margins import run_perceptron_epoch

# A row is updated if its margin is below this. The update makes the margin 1.
MIN_MARGIN = 0.01
# The limit on the work, in passes over all rows.
MAX_PERCEPTRON_PASSES = 100
# After each pass over all rows, the rows that were ever updated get up to this many passes of their own.
MAX_INNER_PASSES = 100


def run_perceptron(problem: MulticlassProblem, start: ClassScores, context: SolveContext) -> ClassScores:
    """Return scores that separate the classes in single precision, or else the last iterate."""
    points = problem.points
    row_count = len(points)
    rows = NormalizedRows(points, points.column_scales, np.full(row_count, 1 / row_count), problem.intercept)
    offsets = np.ascontiguousarray(points @ start.a.T - start.b)
    weights = np.zeros((points.feature_count + 1, problem.class_count), np.float32)
    is_updated = np.zeros(row_count, dtype=bool)
    random = np.random.default_rng(0)
    remaining_visits = MAX_PERCEPTRON_PASSES * row_count

    def run_epoch(subset: Indices) -> int:
        nonlocal remaining_visits
        context.count_iteration()
        remaining_visits -= len(subset)
        order = random.permutation(subset)
        return run_perceptron_epoch(*rows.csr_arrays, order, problem.codes, offsets, MIN_MARGIN, weights, is_updated)

    with context.record_step("multicategory-perceptron") as step:
        while run_epoch(np.arange(row_count)):
            working_set = np.flatnonzero(is_updated)
            for _ in range(MAX_INNER_PASSES):
                if remaining_visits <= 0 or not run_epoch(working_set):
                    break
            if remaining_visits <= 0:
                step.outcome = Outcome.NOT_SEPARATED
                break
    a, b = rows.unscale_weights(weights)
    return ClassScores(start.a + a, start.b + b)
