"""The signs that linear functions take on a polyhedral cone {y: A y >= 0} that has an interior point."""

import numpy as np
from scipy.linalg import qr, solve_triangular

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import find_smallest
from linsep.solver import highs
from linsep.solver.context import SolveContext
from linsep.solver.generation import solve_on_working_set

# A function of norm 1 is negative at a point of norm 1 if it is below minus this.
SIGN_TOLERANCE = 1e-7
# The working set starts with this many constraints for each dimension, and grows by as many.
CONSTRAINTS_PER_DIMENSION = 3


def find_sign_changes(A: Matrix, functions: Matrix, context: SolveContext) -> Mask:
    """Return whether each row of `functions` is positive somewhere on the cone, and negative somewhere.

    `A` has full column rank, and its rows are scaled so that A y = 1 for some y. No row of `functions` is 0.
    """
    # With A = Q R and u = R y, the cone is Q u >= 0, and it is well rounded around its interior point Q' 1.
    Q, R = qr(A, mode="economic")
    functions = solve_triangular(R, functions.T, trans="T").T
    functions /= np.linalg.norm(functions, axis=1, keepdims=True)
    interior = Q.sum(axis=0)
    functions *= np.where(functions @ interior < 0, -1, 1)[:, None]

    # A function is the combination of the constraints with these multipliers. If none is negative, it never is.
    multipliers = Q @ functions.T
    is_nonnegative = multipliers.min(axis=0) >= -SIGN_TOLERANCE
    # Otherwise, descend it from the interior point until the first constraint is tight.
    points = interior * multipliers.max(axis=0)[:, None] - functions
    changes_sign = _find_negative_functions(functions[~is_nonnegative], points[~is_nonnegative])

    open_functions = functions[~is_nonnegative]
    program = _ConeProgram(Q, interior, context)
    for index, function in enumerate(open_functions):
        if not changes_sign[index]:
            point = program.find_negative_point(function)
            changes_sign |= _find_negative_functions(open_functions, point[None, :])
    result = np.zeros(len(functions), dtype=bool)
    result[~is_nonnegative] = changes_sign
    return result


def _find_negative_functions(functions: Matrix, points: Matrix) -> Mask:
    is_negative: Mask = (functions @ points.T < -SIGN_TOLERANCE * np.linalg.norm(points, axis=1)).any(axis=1)
    return is_negative


class _ConeProgram:
    """Minimizes a function f over the section  Q u >= 0,  interior.u = |interior|,  |u_k| <= |interior|.

    Every point of the cone's section satisfies those bounds, which keep a relaxation bounded. HiGHS gets the dual, in
    which f is the right-hand side, so that one function's basis is a dual feasible start for the next.
    """

    def __init__(self, Q: Matrix, interior: Vector, context: SolveContext) -> None:
        self._context = context
        self._radius = float(np.linalg.norm(interior))
        self._center = interior / self._radius
        self._constraints = Q / np.linalg.norm(Q, axis=1, keepdims=True)
        self._center_slacks = self._constraints @ self._center
        self._growth = CONSTRAINTS_PER_DIMENSION * len(interior)
        self._rows = np.sort(find_smallest(self._center_slacks, self._growth))
        self._basis: highs.Basis | None = None

    def find_negative_point(self, function: Vector) -> Vector:
        """Return a point of the cone, at which `function` is negative if there is such a point."""

        def find_violated(point: Vector, rows: Indices) -> Indices | None:
            is_relaxation_negative = _find_negative_functions(function[None, :], point[None, :])[0]
            if (
                not is_relaxation_negative
                or _find_negative_functions(function[None, :], self._clip_point(point)[None, :])[0]
            ):
                return None
            slacks = self._constraints @ point
            slacks[rows] = np.inf
            return find_smallest(slacks, self._growth) if slacks.min() < -highs.FEASIBILITY_TOLERANCE else None

        return self._clip_point(
            solve_on_working_set(
                self._rows, lambda rows: self._solve_restricted(function, rows), find_violated, self._context
            )
        )

    def _clip_point(self, point: Vector) -> Vector:
        """Return the last point of the cone on the segment from the center to `point`."""
        max_decrease = max(1 - (self._constraints @ point / self._center_slacks).min(), 1)
        clipped: Vector = self._center + (point - self._center) / max_decrease
        return clipped

    def _solve_restricted(self, function: Vector, rows: Indices) -> Vector:
        dimension = len(function)
        identity = np.eye(dimension)
        variable_count = 1 + 2 * dimension + len(rows)
        program = highs.LinearProgram(
            costs=np.concatenate([[-1], np.full(2 * dimension, self._radius), np.zeros(len(rows))]),
            lower=np.append(-np.inf, np.zeros(variable_count - 1)),
            upper=np.full(variable_count, np.inf),
            columns=np.vstack([self._center, identity, -identity, self._constraints[rows]]),
            row_lower=function,
            row_upper=function,
        )
        basis = self._basis if len(rows) == len(self._rows) else None
        vertex = highs.solve_lp(program, self._context.deadline, basis)
        self._rows = rows
        self._basis = highs.Basis(vertex.basic)
        return -vertex.duals
