"""Finds the columns that are linear combinations of others up to the rounding of a double: totals, shares, rotations.

The solver leaves them out, since large weights would otherwise fit their rounding error. No verdict relies on this. An
exact combination stays, so that no one-hot column or duplicate is preferred to another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack, qr

from linsep import proof
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import draw_uniform, find_smallest, merge_indices, sample_row_indices
from linsep.numerics.spans import NEAR_NULL_TOLERANCE
from linsep.points import Points
from linsep.solver import Hyperplane, Problem, SolveContext

# A sample has this many rows per feature, plus the extra ones. In a wide table it has as many columns per row.
OVERSAMPLING = 1.25
EXTRA_ROWS = 32
# The search is cubic. It is skipped for a larger sample, and for a large one with a lower density.
MAX_CELLS = 5_000_000
MAX_SPARSE_CELLS = 100_000
MIN_DENSITY = 0.1
# The quick test takes a column for exact if this many rows have at most this many digits.
SCREENED_ROWS = 32
SHORT_DIGITS = 7
# The numerical rank counts the directions in which the rows extend by over this fraction of the columns' magnitudes.
RANK_TOLERANCE = 128 * proof.UNIT_ROUNDOFF
# Of dependent columns, exact ones are kept first. Ties are broken by the columns' values, not by their order.
EXACT_PRIORITY = 1e3
TIE_BREAK = 1e-3
# A column below this fraction of the median size is left out first. A rotation of rank-deficient data has such columns.
TINY_COLUMN = 1e-10
MIN_DEGREES_OF_FREEDOM = 2
# Residuals carry information if their correlation with the classes has this z-score, and they exceed this fraction of
# the tolerance. Smaller ones are the rounding error of the residual itself, which depends on the other columns.
MAX_Z_SCORE = 4.5
MIN_INFORMATIVE_RESIDUAL = 1 / 8
# A row this many scales of RANK_TOLERANCE from the span of a sample is added to the sample.
OUTLIER_DISTANCE = 4
MAX_ITERATIONS = 4


@dataclass(frozen=True)
class ReducedProblem:
    """`problem` is `original` without its redundant features."""

    original: Problem
    problem: Problem
    kept: Indices
    redundant: Indices

    @classmethod
    def from_problem(cls, problem: Problem, context: SolveContext) -> Self:
        return cls.from_redundant_columns(problem, _find_redundant_columns(problem, context))

    @classmethod
    def from_redundant_columns(cls, problem: Problem, redundant: Indices) -> Self:
        columns = np.arange(problem.points.feature_count)
        if not len(redundant):
            return cls(problem, problem, columns, redundant)
        kept = np.delete(columns, redundant)
        return cls(problem, problem.take_columns(kept), kept, redundant)

    def expand_hyperplane(self, hyperplane: Hyperplane) -> Hyperplane:
        return hyperplane.expand_columns(self.kept, self.original.points.feature_count)


def _find_redundant_columns(problem: Problem, context: SolveContext) -> Indices:
    no_columns = np.empty(0, dtype=np.intp)
    rows = _sample_rows(problem)
    if len(rows) * problem.points.feature_count > MAX_CELLS or not _may_have_redundant_columns(problem, rows):
        return no_columns
    with context.try_step("redundant-columns"):
        columns, rank = _select_candidates(problem, problem.points.take_rows(rows).to_array(), context)
        degrees_of_freedom = len(problem.unique_rows) - _count_parameters(problem, rank)
        for _ in range(MAX_ITERATIONS):
            if degrees_of_freedom < MIN_DEGREES_OF_FREEDOM or not 0 < len(columns) < problem.points.feature_count:
                break
            context.count_iteration()
            is_redundant = _check_candidates(problem, columns, degrees_of_freedom)
            if is_redundant.all():
                return columns
            columns = columns[is_redundant]
    return no_columns


def _count_parameters(problem: Problem, coefficient_count: int) -> int:
    return coefficient_count + 1 if problem.intercept else coefficient_count


def _sample_rows(problem: Problem) -> Indices:
    size = int(OVERSAMPLING * problem.points.feature_count) + EXTRA_ROWS
    if len(problem.points) > 4 * size:
        return sample_row_indices(len(problem.points), size)
    return problem.unique_rows[draw_uniform(len(problem.unique_rows)).argsort()[:size]]


def _may_have_redundant_columns(problem: Problem, rows: Indices) -> bool:
    """A quick filter: return False if no column with long decimals is near the span of the others."""
    points = problem.points
    if points.is_sparse:
        return False
    row_count = len(rows)
    is_large = row_count * points.feature_count > MAX_SPARSE_CELLS
    is_wide = row_count <= _count_parameters(problem, points.feature_count)
    if is_wide:
        stride = max(1, points.feature_count // (int(OVERSAMPLING * row_count) + EXTRA_ROWS))
        points = points.take_columns(np.arange(0, points.feature_count, stride))
    sample = points.take_rows(rows).to_array()
    if is_large and np.count_nonzero(sample != 0) < MIN_DENSITY * sample.size:
        return False
    screened = sample[:SCREENED_ROWS]
    shifts = 10.0 ** (SHORT_DIGITS - 1 - np.floor(np.log10(np.where(screened == 0, 1, np.abs(screened)))))
    is_long = (np.rint(screened * shifts) / shifts != screened).any(axis=0)
    if not is_long.any():
        return False
    magnitudes = np.abs(sample).max(axis=0)
    constant = np.full(row_count, 1.0 if problem.intercept else 0.0)
    scaled = np.column_stack([sample / np.where(magnitudes > 0, magnitudes, 1), constant])
    # In a wide table every column is a combination of others, so the test is whether the rows are dependent too.
    gram = scaled @ scaled.T / scaled.shape[1] if is_wide else scaled.T @ scaled / row_count
    # The Cholesky factorization of the shifted matrix fails if a near dependence involves a column with long decimals.
    diagonal_shifts = 1.0 if is_wide else np.where(np.append(is_long, False), 1, -0.01)
    gram.flat[:: len(gram) + 1] -= NEAR_NULL_TOLERANCE**2 * diagonal_shifts
    _, status = lapack.dpotrf(gram, overwrite_a=True, clean=False)
    return bool(status != 0)


def _select_candidates(problem: Problem, sample: Matrix, context: SolveContext) -> tuple[Indices, int]:
    """Return the rounded columns outside a basis, and the numerical rank.

    Of the columns in one relation, the one with the largest term is left out: as a rule, the total.
    """
    points = problem.points
    is_rounded = np.array([proof.is_rounded(column) for column in sample.T])
    magnitudes = points.compute_column_max_abs()
    _, unique, inverse = np.unique(sample + 0.0, axis=1, return_index=True, return_inverse=True)
    scales = RANK_TOLERANCE * np.where(magnitudes > 0, magnitudes, 1)[unique]
    axes = _compute_row_space(points.take_columns(unique), sample[:, unique], scales, problem.intercept, context)
    rank = len(axes)

    order = np.lexsort([(np.ones(len(points)) @ points)[unique], magnitudes[unique]])
    priorities = np.where(is_rounded[unique], 1, EXACT_PRIORITY) * (1 - TIE_BREAK * np.argsort(order) / len(order))
    priorities[magnitudes[unique] < TINY_COLUMN * np.median(magnitudes)] /= EXACT_PRIORITY
    is_kept = np.zeros(len(unique), dtype=bool)
    if rank:
        is_kept[qr(axes * priorities, mode="r", pivoting=True)[1][:rank]] = True
    return np.flatnonzero(~is_kept[inverse] & is_rounded), rank


def _compute_row_space(
    points: Points, sample: Matrix, scales: Vector, intercept: bool, context: SolveContext
) -> Matrix:
    """Return orthonormal rows along which points / scales extend by over 1/2, adding outliers to `sample` as needed."""
    batch_size = len(sample)
    for _ in range(MAX_ITERATIONS + 1):
        context.count_iteration()
        center = sample.mean(axis=0) if intercept else np.zeros(len(scales))
        _, singular_values, all_axes = np.linalg.svd((sample - center) / scales, full_matrices=False)
        axes: Matrix = all_axes[singular_values > np.sqrt(batch_size) / 2]
        # A row outside the span has a component along a random normal vector.
        normal = np.random.default_rng(0).standard_normal(len(scales))
        for _ in range(2):
            normal -= (axes @ normal) @ axes
        normal /= (np.linalg.norm(normal) or 1) * scales
        distances = np.abs(points @ normal - center @ normal)
        outliers = np.flatnonzero(distances > OUTLIER_DISTANCE)
        if len(axes) == len(scales) or not len(outliers):
            break
        farthest = outliers[find_smallest(-distances[outliers], batch_size // 2)]
        added = merge_indices(farthest, outliers[:: 1 + 2 * len(outliers) // batch_size])
        sample = np.vstack([sample, points.take_rows(added).to_array()])
    return axes


def _check_candidates(problem: Problem, columns: Indices, degrees_of_freedom: int) -> Mask:
    """Return which `columns` have residuals that are within the tolerance and uncorrelated with the classes."""
    residuals = proof.compute_relative_residuals(problem.points, columns, problem.intercept)
    is_redundant: Mask = np.abs(residuals).max(axis=0) <= 1
    centered = residuals[:, is_redundant] - residuals[:, is_redundant].mean(axis=0)
    signs = problem.signs - problem.signs.mean()
    z_scores = np.abs(signs @ centered) / np.linalg.norm(signs) * np.sqrt(degrees_of_freedom)
    is_correlated = z_scores > MAX_Z_SCORE * np.linalg.norm(centered, axis=0)
    is_redundant[is_redundant] = ~is_correlated | (np.abs(centered).max(axis=0) < MIN_INFORMATIVE_RESIDUAL)
    return is_redundant
