"""The only module that imports highspy. HiGHS reports errors by return value, so every status is checked."""

import threading
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

import highspy
import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.matrices import AnyMatrix
from linsep.runtime.deadline import Deadline
from linsep.solver.context import NumericalFailure, Outcome

type Options = dict[str, bool | int | float | str]

# The absolute primal and dual feasibility tolerance.
FEASIBILITY_TOLERANCE = 1e-9
BASE_OPTIONS: Options = {
    "output_flag": False,
    "threads": 1,
    "solver": "simplex",
    # Most programs are small, dense and already scaled.
    "presolve": "off",
    "simplex_scale_strategy": 0,
    "small_matrix_value": 1e-12,
    "primal_feasibility_tolerance": FEASIBILITY_TOLERANCE,
    "dual_feasibility_tolerance": FEASIBILITY_TOLERANCE,
}
# On a sparse program with this many constraints, the interior point method with crossover is up to ten times faster.
MIN_INTERIOR_POINT_CONSTRAINTS = 1000
# The value of simplex_strategy for the primal simplex method.
PRIMAL_SIMPLEX = 4
# The simplex method needs a few pivots for each basic variable. Many more mean that rounding errors make it cycle.
PIVOTS_PER_BASIC_VARIABLE = 8
EXTRA_PIVOTS = 100
MAX_REUSED_NONZEROS = 100_000
# A hyperplane with large weights misses the absolute tolerances of HiGHS even if it is optimal. So a solution with one
# of these statuses is returned, and the caller checks its duality gap.
_USABLE_STATUSES = (
    highspy.HighsModelStatus.kOptimal,
    highspy.HighsModelStatus.kUnknown,
    highspy.HighsModelStatus.kIterationLimit,
)
_thread_state = threading.local()


@dataclass(frozen=True)
class LinearProgram:
    """Minimize  costs.x  subject to  row_lower <= A x <= row_upper  and  lower <= x <= upper."""

    costs: Vector
    lower: Vector
    upper: Vector
    columns: AnyMatrix
    """A transposed, with shape (variables, constraints)."""
    row_lower: Vector
    row_upper: Vector


@dataclass(frozen=True)
class Vertex:
    """A basic solution."""

    x: Vector
    duals: Vector
    """One for each constraint."""
    basic: Indices
    """The basic variables, without slacks."""


@dataclass(frozen=True)
class Basis:
    """A starting basis. Each nonbasic variable starts at the bound that its cost favors."""

    variables: Indices
    constraints: Indices | None = None
    """The constraints whose slacks complete `variables` to a nonsingular basis. If None, HiGHS chooses them."""


def solve_lp(program: LinearProgram, deadline: Deadline, basis: Basis | None = None) -> Vertex:
    """Solve `program` in HiGHS. Raise NumericalFailure if it fails, and TimeLimit at `deadline`."""
    deadline.check_expired()
    with _borrow_solver() as highs:
        _set_options(highs, _choose_options(program, basis))
        _load_program(highs, program)
        if basis is not None:
            _set_basis(highs, program, basis)
        _run_solver(highs, deadline)
        solution = highs.getSolution()
        # HiGHS does not postsolve an unfinished solve, and then returns zeros.
        if not solution.value_valid:
            raise NumericalFailure(Outcome.ITERATION_LIMIT)
        # A negative index denotes the slack of a constraint. HiGHS builds no basis for a matrix with no nonzeros.
        basic = highs.getBasicVariables()[1] if highs.getNumNz() else np.empty(0)  # type: ignore[attr-defined]
        return Vertex(np.array(solution.col_value), np.array(solution.row_dual), basic[basic >= 0].astype(np.intp))


@contextmanager
def _borrow_solver() -> Generator[highspy.Highs]:
    """Yield this thread's solver, since creating one takes as long as a small solve. After an error it is discarded."""
    highs = vars(_thread_state).pop("solver", None) or _create_solver(BASE_OPTIONS)
    yield highs
    # A solver keeps its work arrays, so only one that had a small program is worth its memory.
    if highs.getNumNz() <= MAX_REUSED_NONZEROS:
        _thread_state.solver = highs


def release_scheduler() -> None:
    """End this thread's scheduler. The first solve fixes its thread count, also for any other user of highspy."""
    highspy.Highs.resetGlobalScheduler(False)


def _create_solver(options: Options) -> highspy.Highs:
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    _set_options(highs, options)
    return highs


def _set_options(highs: highspy.Highs, options: Options) -> None:
    for name, value in options.items():
        _check_status(highs.setOptionValue(name, value))


def _choose_options(program: LinearProgram, basis: Basis | None) -> Options:
    shape = program.columns.shape
    iteration_limit = PIVOTS_PER_BASIC_VARIABLE * min(shape) + max(shape) // 4 + EXTRA_PIVOTS
    # Presolve removes much of a sparse program, but it would discard a starting basis.
    uses_presolve = basis is None and sparse.issparse(program.columns)
    is_large = len(program.row_lower) >= MIN_INTERIOR_POINT_CONSTRAINTS
    return {
        "simplex_iteration_limit": iteration_limit,
        "presolve": "on" if uses_presolve else "off",
        "solver": "ipm" if uses_presolve and is_large else "simplex",
    }


def _load_program(highs: highspy.Highs, program: LinearProgram) -> None:
    starts, indices, values = _compress_rows(program.columns)
    # HiGHS reports a program that contains NaN as optimal.
    if not (np.isfinite(values).all() and np.isfinite(program.costs).all()):
        raise NumericalFailure(Outcome.OVERFLOW)
    variable_count, constraint_count = program.columns.shape
    objective_offset = 0.0
    integrality = np.zeros(variable_count, dtype=np.int32)
    status = highs.passModel(
        variable_count,
        constraint_count,
        int(starts[-1]),
        int(highspy.MatrixFormat.kColwise),
        int(highspy.ObjSense.kMinimize),
        objective_offset,
        program.costs,
        program.lower,
        program.upper,
        program.row_lower,
        program.row_upper,
        starts.astype(np.int32),
        indices.astype(np.int32),
        values,
        integrality,
    )
    _check_status(status)


def _compress_rows(matrix: AnyMatrix) -> tuple[Indices, Indices, Vector]:
    """Return the CSR arrays indptr, indices and data. On a small dense matrix this is faster than SciPy."""
    if isinstance(matrix, np.ndarray):
        is_nonzero = matrix != 0
        return np.append(0, np.cumsum(is_nonzero.sum(axis=1))), np.nonzero(is_nonzero)[1], matrix[is_nonzero]
    csr = matrix.tocsr()
    return csr.indptr, csr.indices, csr.data


def _set_basis(highs: highspy.Highs, program: LinearProgram, basis: Basis) -> None:
    status = highspy.HighsBasisStatus
    variable_statuses = [status.kUpper if cost < 0 else status.kLower for cost in program.costs.tolist()]
    for index in basis.variables.tolist():
        variable_statuses[index] = status.kBasic
    constraint_statuses = [status.kLower] * len(program.row_lower)
    if basis.constraints is not None:
        for index in basis.constraints.tolist():
            constraint_statuses[index] = status.kBasic
    highs_basis = highspy.HighsBasis()
    highs_basis.col_status = variable_statuses
    highs_basis.row_status = constraint_statuses
    # HiGHS completes an alien basis, and repairs it if it is singular, at the cost of one more factorization.
    highs_basis.alien = basis.constraints is None
    _check_status(highs.setBasis(highs_basis))


def _run_solver(highs: highspy.Highs, deadline: Deadline) -> None:
    # time_limit applies to the sum of all runs of one Highs object.
    _check_status(highs.setOptionValue("time_limit", highs.getRunTime() + max(deadline.remaining, 0.0)))
    if highs.run() == highspy.HighsStatus.kError and highs.getModelStatus() == highspy.HighsModelStatus.kNotset:
        # The first run in a process fixes the thread count, and another library may have chosen a different one.
        _check_status(highs.setOptionValue("threads", 0))
        highs.run()
    status = highs.getModelStatus()
    if status == highspy.HighsModelStatus.kTimeLimit:
        raise deadline.make_error()
    if status == highspy.HighsModelStatus.kInfeasible:
        raise NumericalFailure(Outcome.INFEASIBLE)
    if status not in _USABLE_STATUSES:
        failure = NumericalFailure(Outcome.HIGHS_ERROR)
        failure.add_note(f"model status is {highs.modelStatusToString(status)}; expected Optimal")
        raise failure


def _check_status(status: highspy.HighsStatus) -> None:
    if status == highspy.HighsStatus.kError:
        raise NumericalFailure(Outcome.HIGHS_ERROR)


class PackingProgram:
    """Maximize  sum_j x_j  subject to  A x <= capacities  and  0 <= x <= max_value,  for a 0/1 matrix A.

    This is the restricted master problem of column generation. New columns leave the basis primal feasible, so each
    solve continues from the previous basis with the primal simplex method. Empty rows of A are not passed to HiGHS.
    """

    def __init__(self, capacities: Vector, max_value: float) -> None:
        self._capacities = capacities
        self._max_value = max_value
        self._constraint_indices = np.full(len(capacities), -1)
        """For each row of A, the index of its constraint in HiGHS, or -1."""
        self._loaded_rows = np.empty(0, dtype=np.intp)
        """The inverse of that map."""
        self._highs = _create_solver(BASE_OPTIONS | {"simplex_strategy": PRIMAL_SIMPLEX})

    def add_columns(self, rows: Indices, is_nonzero: Mask) -> None:
        """Append columns to A. Column j has a 1 in row `rows[j, k]` wherever `is_nonzero[j, k]` is set."""
        entry_rows = rows[is_nonzero]
        self._load_rows(np.unique(entry_rows[self._constraint_indices[entry_rows] < 0]))
        column_count = len(rows)
        entry_counts = is_nonzero.sum(axis=1)
        status = self._highs.addCols(
            column_count,
            np.full(column_count, -1.0),
            np.zeros(column_count),
            np.full(column_count, self._max_value),
            len(entry_rows),
            (entry_counts.cumsum() - entry_counts).astype(np.int32),
            self._constraint_indices[entry_rows].astype(np.int32),
            np.ones(len(entry_rows)),
        )
        _check_status(status)

    def remove_columns(self, columns: Indices) -> None:
        _check_status(self._highs.deleteCols(len(columns), columns.astype(np.int32)))

    def solve(self, deadline: Deadline) -> tuple[Vector, Vector, int]:
        """Return x, the dual price of each row of A, and the pivot count times the constraint count."""
        _run_solver(self._highs, deadline)
        solution = self._highs.getSolution()
        prices = np.zeros(len(self._capacities))
        prices[self._loaded_rows] = np.maximum(-np.array(solution.row_dual), 0)
        pivot_count = int(self._highs.getInfoValue("simplex_iteration_count")[1])
        return np.array(solution.col_value), prices, pivot_count * len(self._loaded_rows)

    def _load_rows(self, rows: Indices) -> None:
        """Add an empty constraint for each of `rows`."""
        self._constraint_indices[rows] = len(self._loaded_rows) + np.arange(len(rows))
        self._loaded_rows = np.append(self._loaded_rows, rows)
        lower = np.full(len(rows), -np.inf)
        no_indices = np.empty(0, dtype=np.int32)
        status = self._highs.addRows(len(rows), lower, self._capacities[rows], 0, no_indices, no_indices, np.empty(0))
        _check_status(status)
