"""The standardized design matrix, and the spectrum of its covariance matrix."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import eigvalsh, qr

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.points import Points, split_points
from linsep.solver.context import SolveContext
from linsep.solver.problem import Problem

# A column whose standard deviation is at most this fraction of its mean differs from a constant only by rounding.
CONSTANT_TOLERANCE = 4 * EPSILON
# Eigenvalues of a Gram matrix below this fraction of the largest are rounding error.
GRAM_TOLERANCE = 1e-14
# Factorizations are cubic in the column count, and are limited to this many columns.
MAX_FACTORIZED_COLUMNS = 2000
# In a sparse matrix, the spectrum is computed for the columns with at least this fraction of nonzero values.
MIN_COLUMN_DENSITY = 0.1
# Rows are standardized in dense chunks of about this many values.
CHUNK_CELLS = 1 << 20


def standardize_columns(problem: Problem) -> tuple[Indices, Points, Vector, Vector]:
    """Return the columns that can affect the loss, the points on those columns, and their centers and scales.

    With an intercept these are the non-constant columns, with their means and standard deviations weighted by `costs`.
    Without one they are the nonzero columns, with centers of 0 and their root mean squares.
    """
    columns, points = split_points(problem.points).drop_empty_columns()
    fractions = problem.costs / problem.costs.sum()
    means, deviations, _, _ = points.compute_statistics(fractions) if np.ptp(fractions) > 0 else points.statistics
    centers = means if problem.intercept else np.zeros(len(means))
    scales = deviations if problem.intercept else np.hypot(means, deviations)
    kept = np.flatnonzero(scales > CONSTANT_TOLERANCE * np.abs(centers))
    if len(kept) == len(columns):
        return columns, points, centers, scales
    return columns[kept], points.take_columns(kept), centers[kept], scales[kept]


def compute_min_eigenvalue(problem: Problem) -> float | None:
    """Return the least nonzero eigenvalue of the covariance matrix of the features, each divided by its unit.

    It is the variance along the direction that regularization shrinks most. Return None if there are more columns than
    rows. Of a sparse or very wide matrix only some columns are used, which gives an upper bound.
    """
    columns, points, centers, scales = standardize_columns(problem)
    if points.feature_count >= len(problem.unique_rows):
        return None
    selected = np.arange(points.feature_count)
    if points.is_sparse:
        nonzero = points.to_sparse().astype(bool)
        selected = np.flatnonzero(problem.costs @ nonzero >= MIN_COLUMN_DENSITY * problem.costs.sum())
    selected = selected[:MAX_FACTORIZED_COLUMNS]
    if not len(selected):
        return 1.0
    if len(selected) < points.feature_count:
        points = points.take_columns(selected)
    eigenvalues = eigvalsh(compute_covariance(points, centers[selected], scales[selected], problem.costs))
    min_eigenvalue = eigenvalues[eigenvalues > GRAM_TOLERANCE * len(selected) ** 0.5 * eigenvalues[-1]][0]
    # That is an eigenvalue for the standardized columns. The factor converts it to the features' units: exactly if
    # scale / unit is the same for all columns, and otherwise by the least ratio, which can only understate it.
    return float(min_eigenvalue * (scales / problem.get_feature_scales()[columns]).min() ** 2)


def compute_covariance(points: Points, centers: Vector, scales: Vector, costs: Vector) -> Matrix:
    """Return Z' diag(costs / sum(costs)) Z for Z = (points - centers) / scales. Its shape is (columns, columns)."""
    gram = np.zeros((points.feature_count, points.feature_count))
    roots = np.sqrt(costs / costs.sum())
    for rows, chunk in iter_standardized_chunks(points, centers, scales):
        chunk *= roots[rows, None]
        gram += chunk.T @ chunk
    return gram


def compute_triangular_factor(
    points: Points, centers: Vector, scales: Vector, costs: Vector, context: SolveContext
) -> Matrix:
    """Return R such that R' R is the result of `compute_covariance`, by QR, which loses half as many digits."""
    roots = np.sqrt(costs / costs.sum())
    R = np.empty((0, points.feature_count))
    for rows, chunk in iter_standardized_chunks(points, centers, scales):
        context.deadline.check_expired()
        stacked = np.vstack([R, roots[rows, None] * chunk])
        R = qr(stacked, mode="r", overwrite_a=True)[0][: points.feature_count]
    return R


def iter_standardized_chunks(points: Points, centers: Vector, scales: Vector) -> Iterator[tuple[slice, Matrix]]:
    """Yield consecutive row ranges, each with its dense block of (points - centers) / scales."""
    chunk_rows = max(CHUNK_CELLS // points.feature_count, 2 * points.feature_count)
    for start in range(0, len(points), chunk_rows):
        rows = slice(start, start + chunk_rows)
        yield rows, points.slice_rows(rows).to_array() / scales - centers / scales
