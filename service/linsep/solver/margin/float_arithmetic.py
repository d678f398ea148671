"""The floating-point implementation of `wolfe.Arithmetic`."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.points import Points
from linsep.solver.problem import Hyperplane, Problem

# A constraint counts as satisfied if it is violated by less than this fraction of its target margin.
MARGIN_TOLERANCE = 1e-10
# An edge is linearly dependent if at most this fraction of its norm is orthogonal to the preceding edges.
RANK_TOLERANCE = 8 * EPSILON


class FloatArithmetic:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _absolute_points(self) -> Points:
        return self._problem.points.to_absolute()

    def get_rows(self, rows: Indices) -> tuple[Matrix, Vector, Vector]:
        problem = self._problem
        return problem.points.take_rows(rows).to_array(), problem.signs[rows], problem.target_margins[rows]

    def project_origin(self, base_point: Vector, edges: Matrix) -> tuple[Vector, Vector | None]:
        """Solve the least-squares problem by QR factorization. A p within its own rounding error counts as 0."""
        dimension = len(base_point)
        y = np.zeros(len(edges))
        p = base_point
        term_magnitudes = np.abs(base_point)
        independent = np.arange(min(len(edges), dimension))
        while len(independent):
            Q, R = np.linalg.qr(edges[independent].T)
            is_dependent = np.abs(R.diagonal()) <= RANK_TOLERANCE * np.linalg.norm(R, axis=0)
            if is_dependent.any():
                independent = independent[~is_dependent]
                continue
            coordinates = base_point @ Q
            y[independent] = lapack.dtrtrs(R, -coordinates)[0]
            term_magnitudes = term_magnitudes + np.abs(y) @ np.abs(edges)
            p = base_point - Q @ coordinates
            # Reorthogonalize, so that even a very short p is orthogonal to the edges to full relative precision.
            p -= Q @ (p @ Q)
            break
        norm = np.linalg.norm(p)
        if len(independent) == dimension or norm <= EPSILON * np.linalg.norm(term_magnitudes):
            return y, None
        return y, p / norm / norm

    def find_violated_row(self, hyperplane: Hyperplane) -> int | None:
        """Return the row whose violation exceeds its tolerance, which includes its rounding error, by the most."""
        target_margins = self._problem.target_margins
        violations = target_margins - self._problem.compute_margins(hyperplane)
        rounding_errors = 2 * EPSILON * (self._absolute_points @ np.abs(hyperplane.a) + abs(hyperplane.b))
        tolerances = MARGIN_TOLERANCE * target_margins + rounding_errors
        row = int(np.argmax(violations - tolerances))
        return row if violations[row] > tolerances[row] else None
