"""Replaces collinear columns by an orthonormal basis of their span, when no regularization makes the optimum unique."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import eigvalsh, svd

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import DensePoints, Points
from linsep.solver.context import SolveContext
from linsep.solver.logistic.spectrum import (
    MAX_FACTORIZED_COLUMNS,
    compute_covariance,
    compute_triangular_factor,
    iter_standardized_chunks,
    standardize_columns,
)
from linsep.solver.problem import Hyperplane, Problem, Regularizer
from linsep.solver.solution import Solution

# The single-precision preconditioner is accurate if every eigenvalue of the correlation matrix is above this.
MIN_EIGENVALUE = 1e-5
# A combination of columns is zero if it is below this fraction of its terms. That allows for 15-digit input.
RANK_TOLERANCE = 1e-13


@dataclass(frozen=True)
class WhitenedProblem:
    """A problem whose columns are (x[free_columns] - centers) / scales @ whitening, then x[bounded_columns]."""

    problem: Problem
    feature_count: int
    free_columns: Indices
    bounded_columns: Indices
    centers: Vector
    scales: Vector
    whitening: Matrix

    def restore_solution(self, solution: Solution) -> Solution:
        """Return `solution` in the original features."""
        class_hyperplanes = [self._restore_hyperplane(hyperplane) for hyperplane in solution.class_hyperplanes]
        return replace(
            solution, hyperplane=self._restore_hyperplane(solution.hyperplane), class_hyperplanes=class_hyperplanes
        )

    def _restore_hyperplane(self, hyperplane: Hyperplane) -> Hyperplane:
        rank = self.whitening.shape[1]
        a = np.zeros(self.feature_count)
        a[self.free_columns] = self.whitening @ hyperplane.a[:rank] / self.scales
        a[self.bounded_columns] = hyperplane.a[rank:]
        return Hyperplane(a, hyperplane.b + float(a[self.free_columns] @ self.centers))


def whiten_problem(problem: Problem, context: SolveContext) -> WhitenedProblem | None:
    """Return an equivalent problem, or None if `problem` is regularized, well-conditioned or too large to factorize."""
    regularizer = problem.regularizer
    if regularizer.penalties.any() or regularizer.ridge_roots.any():
        return None
    columns, points, centers, scales = standardize_columns(problem)
    is_free = np.isinf(regularizer.lower[columns]) & np.isinf(regularizer.upper[columns])
    if not (1 < is_free.sum() <= MAX_FACTORIZED_COLUMNS and points.can_densify):
        return None
    free_points = points if is_free.all() else points.take_columns(np.flatnonzero(is_free))
    centers = centers[is_free]
    scales = scales[is_free]
    if eigvalsh(compute_covariance(free_points, centers, scales, problem.costs))[0] > MIN_EIGENVALUE:
        return None
    whitening = _compute_whitening(free_points, centers, scales, problem.costs, context)
    rank = whitening.shape[1]
    bounded_columns = columns[~is_free]
    values = np.empty((len(points), rank + len(bounded_columns)))
    for rows, chunk in iter_standardized_chunks(free_points, centers, scales):
        values[rows, :rank] = chunk @ whitening
    values[:, rank:] = problem.points.take_columns(bounded_columns).to_array()
    bounds = Regularizer.unconstrained(values.shape[1])
    bounds.lower[rank:] = regularizer.lower[bounded_columns]
    bounds.upper[rank:] = regularizer.upper[bounded_columns]
    whitened = replace(problem, points=DensePoints(values), regularizer=bounds, scale=None)
    return WhitenedProblem(
        whitened, problem.points.feature_count, columns[is_free], bounded_columns, centers, scales, whitening
    )


def _compute_whitening(points: Points, centers: Vector, scales: Vector, costs: Vector, context: SolveContext) -> Matrix:
    """Return T, of shape (columns, rank), such that Z T has orthonormal columns under the weights `costs`.

    T = V / s for the singular value decomposition of Z = (points - centers) / scales, without the singular values that
    are rounding error. Its range is the row space of Z, so T v has the least norm of all coefficients with its scores.
    """
    R = compute_triangular_factor(points, centers, scales, costs, context)
    _, singular_values, right_vectors = svd(R, full_matrices=False)
    term_magnitudes = np.abs(right_vectors) @ np.hypot(1, centers / scales)
    is_nonzero = singular_values > RANK_TOLERANCE * term_magnitudes
    # A direction of ordinary variance is kept even if its columns have a large offset.
    is_nonzero |= singular_values**2 > MIN_EIGENVALUE
    whitening: Matrix = right_vectors[is_nonzero].T / singular_values[is_nonzero]
    return whitening
