"""The columns whose coefficients the data determine, and orthonormal coordinates for those coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.solver.context import SolveContext
from linsep.solver.logistic.spectrum import (
    compute_covariance,
    compute_triangular_factor,
    iter_standardized_chunks,
    standardize_columns,
)
from linsep.solver.logistic.whitening import MIN_EIGENVALUE, RANK_TOLERANCE
from linsep.solver.problem import Hyperplane, Problem


@dataclass(frozen=True)
class EstimableBasis:
    """Coordinates w in which a row's score is ((x[columns] - centers) / scales @ whitening, 1) @ w.

    The 1 is omitted without an intercept. Those basis columns are orthonormal under the problem's costs. The
    *coefficients* are the weights of `columns`, followed by the intercept -b.
    """

    columns: Indices
    """The features that are not aliased: none is a linear combination of the intercept and the preceding ones."""
    points: Points
    """On `columns`."""
    centers: Vector
    scales: Vector
    whitening: Matrix
    intercept: bool

    @classmethod
    def from_problem(cls, problem: Problem, candidates: Indices, context: SolveContext) -> Self:
        """`candidates` are the features to use, in order of precedence: of dependent ones, the last is aliased."""
        varying, points, centers, scales = standardize_columns(problem)
        columns = candidates[np.isin(candidates, varying)]
        if not np.array_equal(columns, varying):
            indices = varying.searchsorted(columns)
            points, centers, scales = points.take_columns(indices), centers[indices], scales[indices]
        if not len(columns):
            return cls(columns, points, centers, scales, np.empty((0, 0)), problem.intercept)
        eigenvalues, eigenvectors = eigh(compute_covariance(points, centers, scales, problem.costs))
        if eigenvalues[0] > MIN_EIGENVALUE:
            return cls(columns, points, centers, scales, eigenvectors / np.sqrt(eigenvalues), problem.intercept)
        factor = compute_triangular_factor(points, centers, scales, problem.costs, context)
        kept, whitening = _orthonormalize_in_order(factor, np.hypot(1, centers / scales), context)
        return cls(columns[kept], points.take_columns(kept), centers[kept], scales[kept], whitening, problem.intercept)

    @property
    def dimension(self) -> int:
        return len(self.columns) + int(self.intercept)

    @cached_property
    def _standardized_map(self) -> Matrix:
        """Maps w to the coefficients, with each weight multiplied by its column's scale."""
        if not self.intercept:
            return self.whitening
        matrix = np.eye(self.dimension)
        matrix[:-1, :-1] = self.whitening
        matrix[-1, :-1] = -(self.centers / self.scales) @ self.whitening
        return matrix

    @cached_property
    def contrasts(self) -> Matrix:
        """Shape (dimension, dimension), with rows of norm 1. Coefficient j is `units[j] * contrasts[j] @ w`."""
        contrasts: Matrix = self._standardized_map / np.linalg.norm(self._standardized_map, axis=1, keepdims=True)
        return contrasts

    @cached_property
    def units(self) -> Vector:
        """Separate from `contrasts`, since the square of a unit can overflow."""
        units: Vector = np.linalg.norm(self._standardized_map, axis=1)
        units[: len(self.scales)] /= self.scales
        return units

    def compute_log_determinant(self) -> float:
        """Return log |det| of the linear map from w to the coefficients."""
        return float(np.linalg.slogdet(self.whitening)[1] - np.log(self.scales).sum())

    def iter_chunks(self) -> Iterator[tuple[slice, Matrix]]:
        """Yield consecutive row ranges, each with its rows of the basis, of shape (rows, dimension)."""
        if not len(self.columns):
            yield slice(None), np.ones((len(self.points), self.dimension))
            return
        for rows, standardized in iter_standardized_chunks(self.points, self.centers, self.scales):
            chunk = np.ones((len(standardized), self.dimension))
            chunk[:, : len(self.columns)] = standardized @ self.whitening
            yield rows, chunk

    def build_signed_rows(self, signs: Vector) -> Matrix:
        """Return G, of shape (dimension, rows), such that the functional margins are w @ G."""
        G = np.empty((self.dimension, len(signs)))
        for rows, chunk in self.iter_chunks():
            np.multiply(chunk.T, signs[rows], out=G[:, rows])
        return G

    def to_hyperplane(self, coefficients: Vector, feature_count: int) -> Hyperplane:
        b = -float(coefficients[-1]) if self.intercept else 0.0
        return Hyperplane(coefficients[: len(self.columns)], b).expand_columns(self.columns, feature_count)

    def extract_coefficients(self, hyperplane: Hyperplane) -> Vector:
        """Invert `to_hyperplane`."""
        weights = hyperplane.a[self.columns]
        return np.append(weights, -hyperplane.b) if self.intercept else weights


def _orthonormalize_in_order(factor: Matrix, magnitudes: Vector, context: SolveContext) -> tuple[Indices, Matrix]:
    """Run Gram-Schmidt on the columns of `factor`, and skip each one whose residual is rounding error.

    `magnitudes` has the size of each column's values before centering. Return the indices of the other columns, and
    the matrix T for which factor[:, indices] @ T is orthonormal.
    """
    column_count = factor.shape[1]
    orthonormal = np.zeros((column_count, len(factor)))
    combinations = np.zeros((column_count, column_count))
    kept: list[int] = []
    for column in range(column_count):
        context.deadline.check_expired()
        rank = len(kept)
        residual = factor[:, column].copy()
        combination = np.zeros(column_count)
        combination[column] = 1
        # The second pass restores the orthogonality that the first loses to cancellation.
        for _ in range(2):
            projections = orthonormal[:rank] @ residual
            residual -= projections @ orthonormal[:rank]
            combination -= projections @ combinations[:rank]
        norm = np.linalg.norm(residual)
        if norm > min(RANK_TOLERANCE * (np.abs(combination) @ magnitudes), MIN_EIGENVALUE**0.5):
            orthonormal[rank] = residual / norm
            combinations[rank] = combination / norm
            kept.append(column)
    return np.array(kept, dtype=np.intp), combinations[: len(kept), kept].T
