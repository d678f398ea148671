"""Solves the unregularized hinge loss of many small problems that take their rows from one dense matrix.

A fit's fixed overhead is several times the arithmetic of such a problem. So one compiled loop finds each problem's
maximum-margin hyperplane, or else a witness and the optimal basis. HiGHS then solves the working sets of all problems
as one block-diagonal program. A problem that is degenerate or ill-conditioned gets no result, and is left to `solve`.
"""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.points import Points
from linsep.solver import highs
from linsep.solver.context import SolveContext
from linsep.solver.problem import Hyperplane, Loss, Problem
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, Solution, Status
lazy from linsep.kernels.dual_active_set import FAILED, INSEPARABLE, SEPARABLE
lazy from linsep.kernels.pair_programs import PairResults, solve_pairs

# The simplex method takes a few times rows * dimension^2 operations. Above this, `solve` is faster.
MAX_BATCHED_WORK = 10_000_000
# One call of the kernel and of HiGHS covers about this much of that work, which takes some tens of milliseconds.
WORK_PER_CALL = 50_000_000
# There are at least this many calls, so that a failure of HiGHS sends few problems to `solve`.
MIN_CALL_COUNT = 6
# A column may lie this many units from 0. Beyond that, its rounding errors need the care that `solve` takes.
MAX_SCALED_MAGNITUDE = 1e5
# The optimum is unique if each basic multiplier is this fraction of its cost away from both bounds.
MIN_MULTIPLIER_CLEARANCE = 1e-6
MAX_RELATIVE_GAP = DUALITY_GAP_TOLERANCE / 100


class BatchSolution(NamedTuple):
    solution: Solution
    """The only optimum or, at objective 0, the maximum-margin hyperplane."""
    witness_rows: Indices | None
    """A candidate witness, if the objective is positive."""


def solve_batch(
    points: Points, row_sets: Sequence[Indices], problems: Sequence[Problem], context: SolveContext
) -> Iterator[BatchSolution | None]:
    """Yield a result for each of `problems`, whose points are those of `row_sets` in `points`.

    The problems must have the same loss, regularizer, scale and intercept.
    """
    is_suitable = [len(problems) > 1 and _is_suitable(problem) for problem in problems]
    if not any(is_suitable) or points.is_sparse or points.exact is not None:
        yield from [None] * len(problems)
        return
    scale = problems[0].get_feature_scales()
    column_max_abs = points.compute_column_max_abs()
    if not (column_max_abs / MAX_SCALED_MAGNITUDE < scale).all():
        yield from [None] * len(problems)
        return
    z = np.divide(points.to_array(), scale, order="C")
    mean_work = sum(map(len, row_sets)) * (points.feature_count + 1) ** 2 // len(problems)
    batch_size = max(min(WORK_PER_CALL // mean_work, len(problems) // MIN_CALL_COUNT), 1)
    for indices in batched(range(len(problems)), batch_size, strict=False):
        suitable = [index for index in indices if is_suitable[index]]
        solutions: dict[int, BatchSolution | None] = {}
        if suitable:
            with context.try_step("highs-pair-batch"):
                context.count_iteration()
                batch = _Batch(z, [row_sets[index] for index in suitable], [problems[index] for index in suitable])
                solutions = dict(zip(suitable, batch.solve(scale, column_max_abs, context), strict=True))
        yield from map(solutions.get, indices)


def _is_suitable(problem: Problem) -> bool:
    """At objective 0, the loss MINIMAX has the solutions of the hinge loss."""
    row_count, feature_count = problem.points.shape
    return (
        feature_count < row_count <= MAX_BATCHED_WORK / (feature_count + 1) ** 2
        and problem.loss in (Loss.HINGE, Loss.MINIMAX)
        and problem.intercept
        and problem.regularizer.is_unconstrained
        and bool((problem.target_margins == 1).all())
    )


class _Batch:
    def __init__(self, z: Matrix, row_sets: Sequence[Indices], problems: Sequence[Problem]) -> None:
        self._problems = problems
        count = len(problems)
        dimension = z.shape[1] + 1
        self._bounds = np.cumsum([0, *map(len, row_sets)])
        self._costs = np.concatenate([problem.costs for problem in problems])
        self._results = PairResults(
            statuses=np.zeros(count, np.intp),
            centers=np.zeros((count, dimension - 1)),
            w=np.zeros((count, dimension)),
            active_counts=np.zeros(count, np.intp),
            active_rows=np.zeros(count * (dimension + 1), np.intp),
            basis_rows=np.full(count * (dimension + 1), -1),
            blocks=np.zeros((count, dimension + 1, dimension)),
            duals=np.zeros(len(self._costs)),
        )
        signs = np.concatenate([problem.signs for problem in problems])
        solve_pairs(z, self._bounds, np.concatenate(row_sets), signs, self._costs, self._results)

    def solve(self, scale: Vector, column_max_abs: Vector, context: SolveContext) -> Iterator[BatchSolution | None]:
        results = self._results
        is_valid = results.statuses != FAILED
        if not is_valid.any():
            yield from [None] * len(is_valid)
            return
        is_separable = results.statuses == SEPARABLE
        vertex_w, is_unique = self._solve_working_sets(context)
        w = np.where(is_separable[:, None], results.w, vertex_w)
        a = w[:, :-1] / scale
        b = np.einsum("ij,ij->i", w[:, :-1], results.centers) - w[:, -1]
        # This bounds the test of `Solution.is_ill_conditioned`, for each unit of the objective.
        is_valid &= EPSILON * (np.abs(a) @ column_max_abs) < MAX_RELATIVE_GAP
        active_rows = results.active_rows.reshape(len(w), -1)
        for index, problem in enumerate(self._problems):
            hyperplane = Hyperplane(a[index], b.item(index))
            if is_valid[index] and is_separable[index]:
                yield BatchSolution(Solution.with_zero_objective(hyperplane, len(problem.signs)), None)
            elif is_valid[index] and is_unique[index] and problem.loss is Loss.HINGE:
                witness_rows = np.sort(active_rows[index, : results.active_counts[index]])
                yield self._check_duality_gap(index, hyperplane, witness_rows)
            else:
                yield None

    def _solve_working_sets(self, context: SolveContext) -> tuple[Matrix, Mask]:
        """Solve each dual on its basic rows and one aggregate row, and complete `duals`.

        Return each problem's w, and whether its multipliers prove that to be the only optimum.
        """
        results = self._results
        count, _, dimension = results.blocks.shape
        basis_rows = results.basis_rows.reshape(count, -1)
        is_basic = (basis_rows >= 0) & (results.statuses != FAILED)[:, None]
        basic_entries = (basis_rows + self._bounds[:-1, None])[is_basic]
        upper = np.ones(is_basic.shape)
        upper[is_basic] = self._costs[basic_entries]
        targets = np.ones(is_basic.shape)
        targets[:, -1] = np.add.reduceat(results.duals, self._bounds[:-1])
        is_variable = is_basic.copy()
        is_variable[:, -1] = results.statuses == INSEPARABLE

        constraints = dimension * is_variable.nonzero()[0][:, None] + np.arange(dimension)
        indptr = np.arange(0, constraints.size + 1, dimension)
        shape = (len(constraints), count * dimension)
        columns = sparse.csr_array((results.blocks[is_variable].ravel(), constraints.ravel(), indptr), shape=shape)
        zeros = np.zeros(shape[1])
        program = highs.LinearProgram(
            -targets[is_variable], np.zeros(shape[0]), upper[is_variable], columns, zeros, zeros
        )
        vertex = highs.solve_lp(program, context.deadline, highs.Basis(np.flatnonzero(is_basic[is_variable])))

        fractions = np.zeros(is_basic.shape)
        fractions[is_variable] = vertex.x / upper[is_variable]
        results.duals[basic_entries] = fractions[is_basic] * upper[is_basic]
        is_interior = np.abs(fractions[:, :-1] - 0.5) < 0.5 - MIN_MULTIPLIER_CLEARANCE
        return -vertex.duals.reshape(count, dimension), is_interior.all(axis=1) & (fractions[:, -1] == 1)

    def _check_duality_gap(self, index: int, hyperplane: Hyperplane, witness_rows: Indices) -> BatchSolution | None:
        problem = self._problems[index]
        duals = self._results.duals[self._bounds[index] : self._bounds[index + 1]]
        objective = float(problem.costs @ np.maximum(1 - problem.compute_margins(hyperplane), 0))
        lower_bound = float(duals.sum())
        if not abs(objective - lower_bound) <= MAX_RELATIVE_GAP * lower_bound:
            return None
        solution = Solution(Status.OPTIMAL, hyperplane, objective, lower_bound, duals, is_unique=True)
        return BatchSolution(solution, witness_rows)
