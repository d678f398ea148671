"""Least-distance programming: minimize |v|^2 / 2 under linear constraints. `kernels/least_distance.py` iterates."""

from collections.abc import Callable

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
lazy import linsep.kernels.least_distance as kernel

# Each constraint enters about once. Many more iterations mean that rounding errors cause cycling.
MAX_ITERATIONS_PER_CONSTRAINT = 10
# One call of the kernel does about this many multiplications, which take about 20 ms.
MULTIPLICATIONS_PER_CALL = 10**8


def solve_least_distance(
    normals: Matrix, bounds: Vector, is_equality: Mask, tolerances: Vector, on_iteration: Callable[[], None]
) -> tuple[Vector, Vector]:
    """Minimize |v|^2 / 2 subject to  normals @ v >= bounds,  with equality where `is_equality`.

    `normals` has shape (m, d). Return v and the m Lagrange multipliers, with 0 for each equality. The constraints must
    be feasible. An inequality is ignored if it is violated by less than its tolerance, or if rounding errors make it
    inconsistent with the active ones.
    """
    if normals.shape[1] > 2 * len(normals):
        # The solution lies in the row space.
        row_space, R = np.linalg.qr(normals.T)
        v, multipliers = solve_least_distance(R.T, bounds, is_equality, tolerances, on_iteration)
        return row_space @ v, multipliers
    normals, norms = _normalize_rows(normals)
    bounds = bounds / norms
    multipliers = np.zeros(len(bounds))

    # 1. Eliminate the equalities: v = particular_solution + a vector in their null space.
    _, particular_solution, null_space = _solve_equalities(
        normals[is_equality], bounds[is_equality], kernel.RANK_TOLERANCE
    )
    inequalities = np.flatnonzero(~is_equality)
    normals = normals[inequalities]
    reduced_normals = normals @ null_space.T
    reduced_bounds = bounds[inequalities] - normals @ particular_solution
    is_independent = np.vecdot(reduced_normals, reduced_normals) > kernel.RANK_TOLERANCE**2
    inequalities = inequalities[is_independent]
    if not len(inequalities):
        return particular_solution, multipliers

    # 2. Add the most violated inequality until none is violated.
    program = LeastDistanceProgram(len(null_space), on_iteration)
    reduced_tolerances = tolerances[inequalities] / norms[inequalities]
    program.replace_inactive(reduced_normals[is_independent], reduced_bounds[is_independent], reduced_tolerances)
    while (inconsistent := program.solve()) is not None:
        program.ignore_constraint(inconsistent)
    multipliers[inequalities[program.active_constraints]] = program.multipliers
    return particular_solution + program.v @ null_space, multipliers / norms


def select_independent_rows(matrix: Matrix, weights: Vector, tolerance: float) -> tuple[Indices, Matrix]:
    """Return a maximal set of rows that are linearly independent, and rows that span their null space.

    Each row is scaled to the norm in `weights`, at most 1. Longer ones are preferred, and `tolerance` applies to those.
    """
    rows, _, null_space = _solve_equalities(
        _normalize_rows(matrix)[0] * weights[:, None], np.zeros(len(matrix)), tolerance
    )
    return rows, null_space


def find_infeasible_subsystem(normals: Matrix, on_iteration: Callable[[], None]) -> tuple[Indices, Vector] | None:
    """Return rows of `normals` and weights >= 0 with which they sum to 0, so that  normals @ v >= 1  is infeasible.

    All but the last of those rows are linearly independent. Return None if the method finds none.
    """
    normals, _ = _normalize_rows(normals)
    if normals.shape[1] > 2 * len(normals):
        # Coordinates in the row space have the same inner products.
        normals, _ = _normalize_rows(np.linalg.qr(normals.T, mode="r").T)
    program = LeastDistanceProgram(normals.shape[1], on_iteration)
    program.replace_inactive(normals, np.ones(len(normals)), np.full(len(normals), 0.5))
    inconsistent = program.solve()
    if inconsistent is None:
        return None
    return np.append(program.active_constraints, inconsistent), np.append(-program.dual_direction, 1)


def _normalize_rows(matrix: Matrix) -> tuple[Matrix, Vector]:
    """Return the rows divided by their norms, in C order, and those norms, with 1 for a row of zeros."""
    norms = np.sqrt(np.vecdot(matrix, matrix))
    norms[norms == 0] = 1
    return np.divide(matrix, norms[:, None], order="C"), norms


def _solve_equalities(normals: Matrix, values: Vector, tolerance: float) -> tuple[Indices, Vector, Matrix]:
    """Return the indices of independent equations, their solution of least norm, and rows that span the null space."""
    dimension = normals.shape[1]
    basis = np.eye(dimension)
    solution = np.zeros(dimension)
    independent = np.empty(dimension, dtype=np.intp)
    rank = kernel.add_equalities(normals, values, tolerance, basis, solution, independent)
    return independent[:rank], solution, basis[rank:]


class LeastDistanceProgram:
    """Minimizes |v|^2 / 2 subject to inequalities, which may change between solves. Each normal has a norm up to 1."""

    def __init__(self, dimension: int, on_iteration: Callable[[], None]) -> None:
        self._active = kernel.ActiveSet(
            basis=np.eye(dimension),
            factor=np.empty((dimension, dimension)),
            size=np.zeros(1, dtype=np.intp),
            v=np.zeros(dimension),
            constraints=np.empty(dimension, dtype=np.intp),
            multipliers=np.empty(dimension),
            dual_direction=np.empty(dimension),
        )
        self._on_iteration = on_iteration
        self._normals = np.empty((0, dimension))
        self._bounds = np.empty(0)
        self._thresholds = np.empty(0)

    @property
    def v(self) -> Vector:
        return self._active.v

    @property
    def active_constraints(self) -> Indices:
        return self._active.constraints[: self._active.size[0]]

    @property
    def multipliers(self) -> Vector:
        """One for each active constraint."""
        return self._active.multipliers[: self._active.size[0]]

    @property
    def dual_direction(self) -> Vector:
        """After `solve` returns an inconsistent constraint: its normal, as a combination of the active ones."""
        return self._active.dual_direction[: self._active.size[0]]

    def replace_inactive(self, normals: Matrix, bounds: Vector, tolerances: Vector) -> None:
        """Keep only the active constraints, numbered from 0, and append  normals @ v >= bounds  after them."""
        active = self.active_constraints
        self._normals = np.ascontiguousarray(np.concatenate([self._normals[active], normals]))
        self._bounds = np.concatenate([self._bounds[active], bounds])
        self._thresholds = np.concatenate([self._thresholds[active], bounds - tolerances])
        active[:] = np.arange(len(active))

    def ignore_constraint(self, constraint: int) -> None:
        self._thresholds[constraint] = -np.inf

    def solve(self) -> int | None:
        """Return a constraint that is inconsistent with the active ones. None at the optimum or the iteration limit."""
        count, dimension = self._normals.shape
        max_iterations = MAX_ITERATIONS_PER_CONSTRAINT * count
        call_iterations = min(1 + MULTIPLICATIONS_PER_CALL // (dimension * (count + 4 * dimension)), max_iterations)
        for _ in range(0, max_iterations, call_iterations):
            self._on_iteration()
            result = kernel.add_inequalities(
                self._active, self._normals, self._bounds, self._thresholds, call_iterations
            )
            if result != kernel.ITERATION_LIMIT:
                return None if result == kernel.OPTIMAL else result
        return None
