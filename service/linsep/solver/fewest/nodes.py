"""A branch-and-bound node: the hyperplanes that classify some fixed rows correctly, and misclassify others.

Rows are indexed in three ways: in the original problem, as in the certificate; in the `ErrorCounter`, which merges
duplicates; and in a `Subproblem`, which has some of the counter's rows, followed by one for each sign constraint.

Errors have three units: the user's weights, as in the certificate; the counter's integer weights, as in `Node.bound`;
and a packing's costs, which are the integer weights divided by `cost_scale`, the incumbent's errors.
"""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.solver.context import SolveContext
from linsep.solver.fewest.counting import ErrorCounter, normalize_rows
from linsep.solver.fewest.iis import AlternativePolytope
from linsep.solver.fewest.packing import MAX_RELATIVE_COST, ColumnPool, Packing
from linsep.solver.problem import Hyperplane

type Leaf = list[tuple[list[int], float]]
"""A node's certificate: IISs with their values y_S. Index `row count + k` stands for the sign of feature k."""
type InfeasibilityCheck = Callable[[Sequence[int], Collection[int]], bool]
"""Whether a subsystem is infeasible in exact arithmetic, with the labels of the second argument's rows flipped."""

# A certificate's values are rounded to this many digits.
CERTIFICATE_DIGITS = 9
# A bound is reduced by this fraction, to cover that rounding and the LP's feasibility tolerance.
BOUND_SAFETY_MARGIN = 2e-6


@dataclass(eq=False)
class Node:
    correct_rows: tuple[int, ...] = ()
    """Indices in the subproblem, as are `misclassified_rows` and `branching_row`."""
    misclassified_rows: tuple[int, ...] = ()
    bound: int = 0
    """A lower bound on the errors of the node's hyperplanes, including its `misclassified_rows`."""
    fractional_bound: float = 0.0
    """`bound` before it was rounded up, relative to the incumbent's errors at the root."""
    leaf: Leaf = field(default_factory=list)
    """The certificate of `bound`."""
    warm_start: ColumnPool | None = None
    """The initial columns of the children."""
    branching_row: int | None = None
    original_branching_row: int = 0
    """The index of `branching_row` in the original problem."""
    children: tuple[Node, Node] | None = None
    """With `branching_row` correct, and with it misclassified."""


class Subproblem:
    """A subset of the rows, as a dense matrix. A lower bound on their errors also bounds the errors of all rows."""

    def __init__(self, counter: ErrorCounter, rows: Indices, is_infeasible: InfeasibilityCheck) -> None:
        """`rows` holds indices in `counter`."""
        self._counter = counter
        self._is_infeasible = is_infeasible
        self.weights = counter.weights[rows]
        """The integer weight of each of `rows`. The sign constraints have none."""
        columns = counter.columns
        directions = counter.directions[columns]
        # A sign constraint is one more row, along its feature's axis, that must be correct.
        constrained = np.flatnonzero(directions)
        sign_rows = (np.eye(len(columns), len(columns) + 1) * directions[:, None])[constrained]
        G = np.vstack([counter.build_constraints(rows, columns), sign_rows])
        self._polytope = AlternativePolytope.from_constraints(normalize_rows(G))
        self.original_rows: Indices = np.append(counter.rows[rows], counter.original_row_count + columns[constrained])
        """For each row of G, including the sign constraints, its index in a `Leaf`."""

    def create_packing(self, node: Node, cost_scale: int, warm_start: ColumnPool | None = None) -> Packing:
        """Return the node's packing problem, unsolved. Its costs are the integer weights divided by `cost_scale`.

        Sign constraints and fixed rows cannot be violated, so they have infinite cost. A row that is fixed as
        misclassified must be correct with its label flipped.
        """
        costs = np.full(len(self.original_rows), np.inf)
        costs[: len(self.weights)] = np.minimum(self.weights, int(MAX_RELATIVE_COST) * cost_scale) / cost_scale
        costs[[*node.correct_rows, *node.misclassified_rows]] = np.inf
        polytope = self._polytope.flip_labels(np.array(node.misclassified_rows, dtype=np.intp))
        return Packing(polytope, costs, warm_start)

    def count_fixed_errors(self, node: Node) -> int:
        """Return the total integer weight of `node.misclassified_rows`."""
        return int(self.weights[list(node.misclassified_rows)].sum())

    def certify_packing(
        self, node: Node, packing: Packing, cost_scale: int, context: SolveContext, max_size: float = math.inf
    ) -> tuple[Leaf, float]:
        """Keep the IISs that pass the exact check and fit in `max_size` numbers, largest value first.

        Return them with their values in the user's weights, and their total in the packing's units.
        """
        leaf: Leaf = []
        objective = 0.0
        user_scale = float(cost_scale * self._counter.unit)
        flipped_rows = set(self.original_rows[list(node.misclassified_rows)].tolist())
        values = packing.values
        for index in np.argsort(-values, kind="stable")[: np.count_nonzero(values)].tolist():
            context.deadline.check_expired()
            support = packing.columns.bases[index][packing.columns.supports[index]]
            iis = sorted(self.original_rows[support].tolist())
            if len(iis) < max_size and self._is_infeasible(iis, flipped_rows):
                leaf.append((iis, float(f"{values[index] * user_scale:.{CERTIFICATE_DIGITS}g}")))
                objective += values[index]
                max_size -= compute_leaf_size(leaf[-1:])
        return leaf, objective

    def unscale_hyperplane(self, w: Vector) -> Hyperplane:
        """Project w, shape (len(counter.columns) + 1,), on the sign constraints, and convert it to the user's units."""
        counter = self._counter
        directions = np.append(counter.directions[counter.columns], 0)
        return counter.unscale_hyperplane(np.where(w * directions < 0, 0, w), counter.columns)


def compute_leaf_size(leaf: Leaf) -> int:
    """Return how many numbers the leaf adds to the certificate."""
    return sum(len(iis) + 1 for iis, _ in leaf)


def round_up_bound(objective: float, cost_scale: int) -> int:
    """Return the integer lower bound that a packing with this objective proves."""
    return math.ceil(Fraction(objective * (1 - BOUND_SAFETY_MARGIN)) * cost_scale)
