"""Local search over sets of misclassified rows, with one LP for each move: restore a row, or exchange it for another.

The solver's heuristic moves hyperplanes, so in many dimensions it misses sets that only a thin margin separates.

To restore a misclassified row, solve on it and the correct rows. If those are inseparable, an exchange also omits one
of the correct rows.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.errors import TimeLimit
from linsep.numerics.arrays import Mask, Vector
from linsep.solver import Hyperplane, Problem, SearchLimits, SolveContext, solve
from linsep.training.methods.fewest_errors.alternative import is_alternative
from linsep.training.methods.fewest_errors.budget import compute_followup_work
from linsep.training.methods.fewest_errors.max_margin import build_constant_classifier, find_correct_rows

# The work of one LP, in the units of `SearchLimits.max_work`.
WORK_PER_LP = 2e-3
WORK_PER_VALUE = 2e-7


class ExchangeSearch:
    """Improves the hyperplane `start` within a budget of LPs. The results are `incumbent` and `alternative`.

    `bounds` only sums the weights of rows exactly.
    """

    def __init__(
        self,
        problem: Problem,
        start: Hyperplane,
        bounds: proof.ErrorBounds,
        limits: SearchLimits,
        context: SolveContext,
    ) -> None:
        self._problem = problem
        self._bounds = bounds
        self._deadline = limits.search_deadline
        self._context = context
        max_work = compute_followup_work(limits)
        self._remaining_lp_count = int(max_work / (WORK_PER_LP + WORK_PER_VALUE * problem.points.stored_count))
        self.incumbent = start
        self._misclassified = ~find_correct_rows(problem, start)
        self.alternative: Mask | None = None
        """The rows that another hyperplane misclassifies, whose total weight equals the incumbent's errors."""

    def improve_incumbent(self, lower_bound: Fraction, find_alternative: bool) -> None:
        """Improve the incumbent until no move does, one ties with it, or the LPs or the time run out.

        Unless `find_alternative` is set, also stop when its errors reach `lower_bound`. Do nothing if the budget has
        fewer LPs than there are misclassified rows.
        """
        if not 0 < np.count_nonzero(self._misclassified) <= self._remaining_lp_count:
            return
        with (
            suppress(TimeLimit),
            self._context.limit_time(self._deadline.remaining),
            self._context.try_step("row-exchange"),
        ):
            while find_alternative or self._count_errors() > lower_bound:
                if not self._try_moves():
                    return

    def _count_errors(self) -> Fraction:
        return self._bounds.sum_weights(self._misclassified)

    def _try_moves(self) -> bool:
        """Return whether the incumbent improved. Stop at the first neighbor that is at least as good."""
        for hyperplane in self._generate_neighbors():
            misclassified = ~find_correct_rows(self._problem, hyperplane)
            if self._bounds.sum_weights(misclassified) < self._count_errors():
                self.incumbent = hyperplane
                self._misclassified = misclassified
                return True
            if is_alternative(misclassified, self._misclassified, self._bounds):
                self.alternative = misclassified
                return False
        return False

    def _generate_neighbors(self) -> Iterator[Hyperplane]:
        """Yield the LP's hyperplane for each move: all restorations first, since they lower the errors."""
        subsystems = []
        for row in np.flatnonzero(self._misclassified).tolist():
            if not self._remaining_lp_count:
                return
            included = ~self._misclassified
            included[row] = True
            hyperplane, duals = self._solve_on_rows(included)
            subsystems.append((row, included, duals))
            yield hyperplane
        for row, included, duals in subsystems:
            yield from self._generate_exchanges(row, included, duals)

    def _generate_exchanges(self, row: int, included: Mask, duals: Vector) -> Iterator[Hyperplane]:
        """Drop one other row, no heavier than `row`, from `included`. It must lie in every infeasible subsystem."""
        candidates = (duals > 0) & (self._problem.costs <= self._problem.costs[row])
        candidates[row] = False
        while candidates.any() and self._remaining_lp_count:
            exchanged = included.copy()
            exchanged[np.argmax(duals * candidates)] = False
            hyperplane, remaining_duals = self._solve_on_rows(exchanged)
            candidates &= remaining_duals > 0
            yield hyperplane

    def _solve_on_rows(self, included: Mask) -> tuple[Hyperplane, Vector]:
        """Minimize the hinge loss of these rows. Unless it is 0, those with positive duals are infeasible together."""
        self._remaining_lp_count -= 1
        self._context.count_iteration()
        rows = np.flatnonzero(included)
        duals = np.zeros(len(included))
        signs = self._problem.signs[rows]
        if np.ptp(signs) == 0:
            return build_constant_classifier(self._problem, signs[0]), duals
        solution = solve(replace(self._problem.take_rows(rows), costs=np.ones(len(rows))), self._context)
        duals[rows] = solution.duals
        return solution.hyperplane, duals
