"""linsep's linear programs, passed whole to a general-purpose solver. Each peer returns the optimal objective.

Notation: X is the (n, d) matrix of points, and y_i is 1 for label 1 and -1 for label 0.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import OptimizeResult, linprog
from sklearn.preprocessing import StandardScaler

from benchmarks.runner import CORE_COUNT, Configuration, Peer, make_peer
from tests.inputs import Input

LINPROG_METHODS = {"ipm": "highs-ipm", "simplex": "highs-ds"}


class SolverFailed(Exception):
    """The solver returned no optimum for a program that has one."""


def compute_robust_weights(labels: np.ndarray) -> np.ndarray:
    """Return the weight w_i of each row's hinge loss in the robust program: 1 / the size of its class."""
    return 1 / np.bincount(labels)[labels]


def build_signed_matrix(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the (n, d + 1) matrix with rows y_i (x_i, -1). Its product with (a, b) gives y_i (a.x_i - b)."""
    return np.column_stack([points, -np.ones(len(labels))]) * (2 * labels - 1)[:, None]


def _solve_robust_primal(case: Input, solve: Callable[..., OptimizeResult], is_dense: bool = False) -> OptimizeResult:
    """Minimize w.t subject to y_i (a.x_i - b) + t_i >= 1 and t >= 0. `is_dense` selects the matrix format."""
    row_count, feature_count = case.points.shape
    signed = build_signed_matrix(case.points, case.labels)
    if is_dense:
        constraints = np.hstack([-signed, -np.eye(row_count)])
    else:
        constraints = sparse.hstack([sparse.csr_array(-signed), -sparse.eye_array(row_count)])
    objective = np.append(np.zeros(feature_count + 1), compute_robust_weights(case.labels))
    bounds = np.repeat([(-np.inf, np.inf), (0, np.inf)], [feature_count + 1, row_count], axis=0)
    return solve(objective, constraints, -np.ones(row_count), bounds=bounds)


def _solve_gap_program(case: Input, solve: Callable[..., OptimizeResult]) -> OptimizeResult:
    """Minimize beta - gamma subject to a.x_i <= beta for label 0, a.x_i >= gamma for label 1, and |a_k| <= 1.

    The columns are standardized first.
    """
    row_count, feature_count = case.points.shape
    signed = StandardScaler().fit_transform(case.points) * (2.0 * case.labels - 1)[:, None]
    constraints = np.column_stack([-signed, case.labels - 1, case.labels])
    objective = [0] * feature_count + [1, -1]
    bounds = [(-1, 1)] * feature_count + [(None, None)] * 2
    return solve(objective, constraints, np.zeros(row_count), bounds=bounds)


def _make_linprog_peer(solve_program: Callable[..., OptimizeResult], time_limit: float = np.inf) -> Peer:
    def compute_optimum(method: str, presolve: str, case: Input) -> float:
        options = {"presolve": presolve == "on", "time_limit": time_limit}
        result = solve_program(case, partial(linprog, method=method, options=options))
        if not result.success:
            raise SolverFailed(result.message)
        return result.fun

    variants = {
        f"{name}, presolve {presolve}": partial(compute_optimum, method, presolve)
        for name, method in LINPROG_METHODS.items()
        for presolve in ("off", "on")
    }
    # linprog has no option for the thread count, and both methods are single-threaded.
    return make_peer(variants, thread_counts=[1])


def _solve_robust_dual(case: Input, **options: object) -> float:
    """Maximize sum(u) subject to sum_i u_i y_i (x_i, 1) = 0 and 0 <= u <= w.

    This dual has d + 1 constraints where the primal has n, which is faster for a solver. The bounds w are scaled by n.
    """
    row_count = len(case.labels)
    scaled = StandardScaler(with_mean=False).fit_transform(case.points)
    augmented = sparse.hstack([sparse.csr_array(scaled), np.ones((row_count, 1))])
    # Each row of this matrix is a column of the dual.
    signed = sparse.csr_array(augmented * (2 * case.labels - 1)[:, None])
    constraint_count = signed.shape[1]
    upper_bounds = compute_robust_weights(case.labels) * row_count

    # HiGHS keeps the first thread count that the process requests, and linsep has requested 1.
    highspy.Highs.resetGlobalScheduler(True)
    highs = highspy.Highs()
    statuses = [highs.setOptionValue(name, value) for name, value in {"output_flag": False, **options}.items()]
    highs.addRows(constraint_count, np.zeros(constraint_count), np.zeros(constraint_count), 0, [], [], [])
    nonzeros = (signed.nnz, signed.indptr[:-1], signed.indices, signed.data)
    highs.addCols(row_count, -np.ones(row_count), np.zeros(row_count), upper_bounds, *nonzeros)
    statuses.append(highs.run())
    if highspy.HighsStatus.kError in statuses or highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise SolverFailed(highs.modelStatusToString(highs.getModelStatus()))
    return -highs.getObjectiveValue() / row_count


def _make_dual_configuration(solver: str, presolve: str, thread_count: int = 1) -> Configuration:
    parallel = "on" if thread_count > 1 else "off"
    run = partial(_solve_robust_dual, solver=solver, presolve=presolve, threads=thread_count, parallel=parallel)
    return Configuration(f"{solver}, presolve {presolve}", run, thread_count)


PRIMAL_IN_LINPROG = _make_linprog_peer(_solve_robust_primal)
SMALL_PRIMAL_IN_LINPROG = _make_linprog_peer(_solve_robust_primal, time_limit=2)
"""For programs that take milliseconds. The time limit stops an interior point method that does not converge."""
TEXTBOOK_PRIMAL_IN_LINPROG = [
    *PRIMAL_IN_LINPROG,
    *(
        replace(configuration, name=f"dense, {configuration.name}")
        for configuration in _make_linprog_peer(partial(_solve_robust_primal, is_dense=True))
    ),
]
"""Includes a dense constraint matrix, which is faster to build for a few rows."""
GAP_IN_LINPROG = _make_linprog_peer(_solve_gap_program)
DUAL_IN_HIGHS = [
    *(_make_dual_configuration(solver, presolve) for presolve in ("off", "on") for solver in ("ipm", "simplex")),
    *(_make_dual_configuration(solver, "off", CORE_COUNT) for solver in ("ipm", "simplex")),
]
