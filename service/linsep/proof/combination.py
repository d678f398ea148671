"""Measures how far columns are from linear combinations of the other columns."""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.proof.numbers import UNDERFLOW, UNIT_ROUNDOFF
from linsep.proof.precision import is_rounded

# The relative error of a double after a few arithmetic operations: 8 units in the last place.
TOLERANCE = 16 * UNIT_ROUNDOFF
# The terms count for at most this multiple of the column's own magnitude. Large terms that cancel, or a sentinel's
# indicator column, would otherwise allow any residual.
MAX_CANCELLATION = 100
# The combination is fitted on a sample, to which the rows with the largest residuals are added.
ROWS_PER_COLUMN = 4
EXTRA_ROWS = 200
MAX_FITS = 4


def compute_relative_residuals(points: Points, columns: Indices, intercept: bool) -> Matrix:
    """Return the least-squares residuals of `columns` on the others, in units of TOLERANCE times the terms' magnitudes.

    The shape is (rows, columns). Each term includes its column's typical magnitude, since a small value is often the
    difference of larger ones. A column that was not rounded has no tolerance, so its residuals are infinite.
    """
    predictors = points.take_columns(np.delete(np.arange(points.feature_count), columns))
    targets = points.take_columns(columns).to_array()
    batch_size = ROWS_PER_COLUMN * predictors.feature_count + EXTRA_ROWS
    rows = np.arange(0, len(targets), 1 + len(targets) // batch_size)
    typical_sizes = _compute_typical_sizes(predictors.take_rows(rows).to_array())
    predictor_sizes = predictors.to_absolute()
    target_sizes = np.abs(targets) + _compute_typical_sizes(targets[rows])
    tolerances = np.array([TOLERANCE if is_rounded(column) else 0.0 for column in targets.T])
    for _ in range(MAX_FITS):
        constant = np.full(len(rows), 1.0 if intercept else 0.0)
        sample = np.column_stack([predictors.take_rows(rows).to_array(), constant])
        # An outlier has a large rounding error, which must not dominate the fit.
        row_weights = 1 / np.maximum((target_sizes[rows] / target_sizes.mean(axis=0)).max(axis=1, keepdims=True), 1)
        solution = _solve_least_squares(sample * row_weights, targets[rows] * row_weights)
        slopes = solution[:-1]
        offsets = solution[-1]
        terms = predictor_sizes @ np.abs(slopes) + typical_sizes @ np.abs(slopes)
        allowed = tolerances * np.minimum(target_sizes + terms, MAX_CANCELLATION * target_sizes) + UNDERFLOW
        is_measurable = UNIT_ROUNDOFF * (terms + np.abs(offsets)) <= allowed
        with np.errstate(all="ignore"):
            residuals: Matrix = np.where(is_measurable, targets - predictors @ slopes - offsets, np.inf) / allowed
        residuals[np.isnan(residuals)] = np.inf
        largest = np.abs(residuals).max(axis=1)
        largest[rows] = 0
        outliers = np.flatnonzero(largest > 1)
        if not len(outliers):
            break
        rows = np.append(rows, outliers[np.argsort(-largest[outliers])[:batch_size]])
    return residuals


def _compute_typical_sizes(sample: Matrix) -> Vector:
    """Return the median of each column's distinct nonzero magnitudes, so that a frequent sentinel counts once."""
    sizes = np.sort(np.abs(sample), axis=0)
    ranks = np.cumsum(np.diff(sizes, axis=0, prepend=0) > 0, axis=0)
    typical: Vector = sizes[np.argmax(2 * ranks >= ranks[-1], axis=0), np.arange(sizes.shape[1])]
    return typical


def _solve_least_squares(A: Matrix, B: Matrix) -> Matrix:
    """Return an X that minimizes |A X - B|, by a truncated SVD and one step of iterative refinement."""
    units = np.abs(A).max(axis=0)
    units[units == 0] = 1
    A = A / units
    U, values, Vt = np.linalg.svd(A, full_matrices=False)
    inverses = np.divide(1, values, out=np.zeros(len(values)), where=values > 8 * UNIT_ROUNDOFF * values[0])[:, None]
    X = Vt.T @ (inverses * (U.T @ B))
    X += Vt.T @ (inverses * (U.T @ (B - A @ X)))
    solution: Matrix = X / units[:, None]
    return solution
