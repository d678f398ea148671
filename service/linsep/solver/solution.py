"""The output of the solver: a hyperplane, and the multipliers and duality gap that show whether it is optimal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.numerics.floats import EPSILON
from linsep.solver.context import Step
from linsep.solver.problem import Hyperplane, Loss, Problem

# The largest duality gap of an optimal solution. It is relative if the lower bound exceeds 1, and otherwise absolute.
DUALITY_GAP_TOLERANCE = 1e-7
# A weight that changes the scores by less than this fraction of the target margin is rounding error, and is set to 0.
ZERO_TOLERANCE = 1e-11


class Status(Enum):
    OPTIMAL = auto()
    """The duality gap is within the tolerance."""
    ILL_CONDITIONED = auto()
    """The computed duality gap is within the tolerance, but rounding errors may hide a better hyperplane."""
    NOT_CONVERGED = auto()
    """The duality gap exceeds the tolerance. The hyperplane is the best that was found."""
    INFEASIBLE = auto()
    """For `Loss.NORM`: the classes are inseparable. The duals weight a point that is in both convex hulls."""

    @classmethod
    def from_duality_gap(cls, objective: float, lower_bound: float) -> Status:
        tolerance = DUALITY_GAP_TOLERANCE * max(1, abs(lower_bound))
        return cls.OPTIMAL if abs(objective - lower_bound) <= tolerance else cls.NOT_CONVERGED


@dataclass(frozen=True)
class Solution:
    status: Status
    hyperplane: Hyperplane
    objective: float
    """The primal objective of `hyperplane`."""
    lower_bound: float
    """The dual objective. The duality gap is `objective - lower_bound`."""
    duals: Vector
    """The multiplier of each row. The support vectors are the rows where it is positive. Of duplicate rows, the first
    may have the sum of all their multipliers."""
    support: Vector | None = None
    """Set if the objective is 0 and `hyperplane` has the maximum margin: the multipliers of that quadratic program."""
    class_hyperplanes: Sequence[Hyperplane] = ()
    """For the multinomial loss, one for each class. `hyperplane` is the first."""
    trace: Sequence[Step] = ()
    is_unique: bool = False
    """Whether `hyperplane` is known to be the only optimum."""

    @classmethod
    def with_zero_objective(cls, hyperplane: Hyperplane, row_count: int, support: Vector | None = None) -> Self:
        """Return the solution for a hyperplane under which every row reaches its target margin."""
        return cls(Status.OPTIMAL, hyperplane, 0.0, 0.0, np.zeros(row_count), support)

    @classmethod
    def from_hyperplane(cls, hyperplane: Hyperplane, problem: Problem) -> Self:
        """Return a solution with an infinite duality gap, for use as a warm start."""
        return cls(Status.NOT_CONVERGED, hyperplane, np.inf, -np.inf, np.zeros(len(problem.signs)))

    @classmethod
    def unsolved(cls, problem: Problem) -> Self:
        return cls.from_hyperplane(Hyperplane.zero(problem.points.feature_count), problem)

    def is_ill_conditioned(self, problem: Problem) -> bool:
        """Return whether rounding the points can change the objective by a tenth of DUALITY_GAP_TOLERANCE.

        To first order, that change is at most  EPSILON sum_i duals_i |x_i|.|a|.
        """
        support_vectors = np.flatnonzero(self.duals != 0)
        score_magnitudes = problem.points.take_rows(support_vectors).to_absolute() @ np.abs(self.hyperplane.a)
        rounding_error = EPSILON * self.duals[support_vectors] @ score_magnitudes
        return not rounding_error < DUALITY_GAP_TOLERANCE / 10

    def take_rows(self, rows: Indices) -> Self:
        return replace(self, duals=self.duals[rows], support=None if self.support is None else self.support[rows])

    def expand_rows(self, rows: Indices, row_count: int) -> Self:
        """Invert `take_rows(rows)` on a problem of `row_count` rows. The other rows get multipliers of 0."""

        def expand_vector(values: Vector) -> Vector:
            expanded = np.zeros(row_count)
            expanded[rows] = values
            return expanded

        support = None if self.support is None else expand_vector(self.support)
        return replace(self, duals=expand_vector(self.duals), support=support)

    def expand_columns(self, columns: Indices, feature_count: int) -> Self:
        """Return the solution in `feature_count` features, with weights of 0 outside `columns`."""
        return replace(self, hyperplane=self.hyperplane.expand_columns(columns, feature_count))

    def add_origin_row(self, problem: Problem) -> Self:
        """Convert a solution of `problem`, which has no intercept, to one of `problem.with_origin_row`."""
        b = float(problem.with_origin_row.target_margins[-1])
        min_ratio = float((problem.compute_margins(self.hyperplane) / problem.target_margins).min())
        if 0 < min_ratio < 1:
            # A smaller b keeps a separating hyperplane separating.
            b *= min_ratio
        support = None if self.support is None else np.append(self.support, self.support.sum())
        duals = np.append(self.duals, self.duals.sum())
        return replace(self, hyperplane=Hyperplane(self.hyperplane.a, b), duals=duals, support=support)

    def remove_origin_row(self, problem: Problem) -> Self:
        """Convert a solution of `problem.with_origin_row` to one of `problem`."""
        # In the minimax programs, the origin has the same slack variable as the other rows, which halves its value.
        factor = 2 if problem.loss in (Loss.MINIMAX, Loss.GAP) else 1
        solution = self.take_rows(np.arange(len(problem.signs)))
        return replace(
            solution,
            hyperplane=Hyperplane(self.hyperplane.a, 0.0),
            objective=factor * self.objective,
            lower_bound=factor * self.lower_bound,
            duals=factor * solution.duals,
        )
