"""Weighted samples of a large data set, for choices that need not be exact."""

from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.solver import Problem


def sample_rows(codes: Indices, weights: Vector, max_rows: int, random: np.random.Generator) -> tuple[Indices, Vector]:
    """Return at most `max_rows` row indices, ascending, and weights that keep each class's total weight.

    The classes get equal quotas, so a rare class keeps all of its rows.
    """
    class_sizes = np.bincount(codes)
    sorted_sizes = np.sort(class_sizes)
    smaller_totals = np.cumsum(sorted_sizes) - sorted_sizes
    # The largest quota with sum(min(class_sizes, quota)) <= max_rows, but at least 1. Entry j of the array keeps the j
    # smallest classes whole, and divides the remaining rows among the others.
    quota = max(int(((max_rows - smaller_totals) / np.arange(len(class_sizes), 0, -1)).max()), 1)
    sample_weights = weights.copy()
    for code in np.flatnonzero(class_sizes > quota):
        members = np.flatnonzero(codes == code)
        sample_weights[members] = _sample_by_priority(weights[members], quota, random)
    rows = np.flatnonzero(sample_weights)
    return rows, sample_weights[rows]


def subsample_problem(problem: Problem, max_rows: int, random: np.random.Generator) -> tuple[Problem, Indices]:
    """Return `problem` on a sample of at most `max_rows` rows, and the indices of those rows."""
    if len(problem.signs) <= max_rows:
        return problem, np.arange(len(problem.signs))
    rows, costs = sample_rows(problem.get_class_indices(), problem.costs, max_rows, random)
    return replace(problem.take_rows(rows), costs=costs), rows


def _sample_by_priority(weights: Vector, size: int, random: np.random.Generator) -> Vector:
    """Return new weights with the same sum, of which `size` are nonzero (Duffield, Lund and Thorup 2007).

    The rows of highest priority w / u are kept, for uniform u, so a row that aggregates many duplicates is not lost.
    """
    scale = weights.max()
    weights = weights / scale
    priorities = weights / (1 - random.random(len(weights)))
    threshold = np.partition(priorities, -size - 1)[-size - 1]
    sample_weights = np.where(priorities > threshold, np.maximum(weights, threshold), 0)
    rescaled: Vector = sample_weights * (weights.sum() / sample_weights.sum()) * scale
    return rescaled
