"""Finds irreducible infeasible subsystems (IISs) of  G w > 0:  minimal sets of rows that are inseparable.

They are the supports of the vertices of the alternative polytope  {u >= 0 : sum_i u_i G_i = 0, sum_i u_i = 1}
(Gleeson and Ryan 1990). HiGHS finds one vertex, and simplex pivots lead from it to many more.

This is the pricing step of `iis-packing`. A row's price is its dual in the master problem, and an IIS can improve the
packing if the prices of its rows sum to less than 1. G has shape (rows, dimension), with G_i as row i.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.numerics.floats import find_smallest, merge_indices
from linsep.numerics.spans import find_independent_columns
from linsep.solver import highs
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.generation import solve_on_working_set

# A smaller u_i counts as zero, and so does a smaller singular value relative to the largest.
ZERO_TOLERANCE = 1e-11
# A smaller pivot element would make the basis nearly singular.
PIVOT_TOLERANCE = 1e-6
REDUCED_COST_TOLERANCE = 1e-6
# Partial pricing: each of this many random groups of rows proposes one entering row, and the best of them enters.
GROUP_COUNT = 12
MAX_GROUP_SIZE = 64
# A pivot's merit is the price that leaves the support, plus this multiple of the decrease in sum_i prices_i u_i.
LP_OBJECTIVE_WEIGHT = 2.0
# Random noise of this size breaks ties between prices.
TIE_BREAK_NOISE = 0.02
# The pricing LP starts with this many rows, and adds at most as many in each round.
BATCH_ROWS_PER_DIMENSION = 8
BATCH_EXTRA_ROWS = 60
# The cost of the pricing LP's artificial variable for  sum_i u_i = 1.  It exceeds the price of any row.
ARTIFICIAL_COST = 4.0


@dataclass(frozen=True)
class AlternativePolytope:
    """The polytope  {u >= 0 : u @ vectors = (0, ..., 0, 1)}.  A basis is the indices of rank + 1 rows."""

    vectors: Matrix
    """(rows, rank + 1): each G_i in whitened coordinates and of unit length, followed by a 1."""
    whitening: Matrix
    """(dimension, rank). It also maps a hyperplane from the whitened coordinates to those of G."""

    @classmethod
    def from_constraints(cls, G: Matrix) -> Self:
        """Whiten G by its SVD. Neither that nor the scaling of rows changes which subsystems are infeasible."""
        _, singular_values, right_vectors = np.linalg.svd(G, full_matrices=False)
        nonzero = singular_values > ZERO_TOLERANCE * singular_values[0]
        whitening = right_vectors[nonzero].T / singular_values[nonzero]
        vectors = G @ whitening
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return cls(np.column_stack([vectors, np.ones(len(G))]), whitening)

    @property
    def basis_size(self) -> int:
        return int(self.vectors.shape[1])

    def flip_labels(self, rows: Indices) -> Self:
        """Return the polytope with G_i negated for `rows`, which a node fixes as misclassified."""
        vectors = self.vectors.copy()
        vectors[rows, :-1] *= -1
        return type(self)(vectors, self.whitening)

    def solve_pricing_lp(
        self, prices: Vector, initial_rows: Indices, context: SolveContext
    ) -> tuple[Indices | None, Vector]:
        """Minimize  sum_i prices_i u_i  over the polytope, on a growing working set of rows.

        Return an optimal basis, or None if the polytope is empty, and the hyperplane w that the duals define. If the
        minimum is positive, w classifies every row of price 0 correctly.
        """
        batch_size = BATCH_ROWS_PER_DIMENSION * self.basis_size + BATCH_EXTRA_ROWS
        rhs = np.eye(self.basis_size)[-1]

        def solve_restricted(rows: Indices) -> tuple[Indices, highs.Vertex]:
            costs = np.append(prices[rows], ARTIFICIAL_COST)
            columns = np.vstack([self.vectors[rows], rhs])
            program = highs.LinearProgram(costs, np.zeros_like(costs), np.full_like(costs, np.inf), columns, rhs, rhs)
            return rows, highs.solve_lp(program, context.deadline)

        def find_entering_rows(result: tuple[Indices, highs.Vertex], rows: Indices) -> Indices | None:
            _, vertex = result
            reduced_costs = prices - self.vectors @ vertex.duals
            reduced_costs[rows] = 0
            lowest = find_smallest(reduced_costs, batch_size)
            entering = lowest[reduced_costs[lowest] < -REDUCED_COST_TOLERANCE]
            return entering if len(entering) else None

        working_set = merge_indices(initial_rows, find_smallest(prices, batch_size))
        rows, vertex = solve_on_working_set(working_set, solve_restricted, find_entering_rows, context)
        support = rows[vertex.x[:-1] > ZERO_TOLERANCE]
        basis = self._complete_basis(support) if len(support) else None
        return basis, self.whitening @ -vertex.duals[:-1]

    def price_columns(
        self, bases: Indices, prices: Vector, pivot_count: int, random: np.random.Generator, context: SolveContext
    ) -> tuple[Indices, Mask]:
        """Heuristically minimize the total price of a vertex's support, by simplex pivots from each of `bases`.

        `bases` is (starts, basis_size). Return the best basis of each start, and which of its rows have u_i > 0.
        """
        simplex = _BatchedSimplex(self.vectors, bases, prices, random)
        best_bases = bases.copy()
        best_supports = simplex.vertices > ZERO_TOLERANCE
        best_prices = (prices[bases] * best_supports).sum(axis=1)
        for _ in range(pivot_count):
            context.deadline.check_expired()
            simplex.apply_pivots()
            supports = simplex.vertices > ZERO_TOLERANCE
            total_prices = (prices[simplex.bases] * supports).sum(axis=1)
            is_feasible = simplex.vertices.min(axis=1) > -ZERO_TOLERANCE
            improved = (total_prices <= best_prices) & is_feasible
            best_bases[improved] = simplex.bases[improved]
            best_supports[improved] = supports[improved]
            best_prices[improved] = total_prices[improved]
        return best_bases, best_supports

    def _complete_basis(self, support: Indices) -> Indices:
        """Extend the support of a degenerate vertex to a basis, with linearly independent rows."""
        missing_count = self.basis_size - len(support)
        basis = support
        if missing_count > 0:
            complement = np.linalg.svd(self.vectors[support]).Vh[len(support) :]
            residuals = complement @ self.vectors.T
            residuals[:, support] = 0
            basis = np.append(support, find_independent_columns(residuals)[:missing_count])
        if len(basis) != self.basis_size:
            raise NumericalFailure(Outcome.DEGENERATE_BASIS)
        return basis


class _BatchedSimplex:
    """The revised simplex method on several bases of the polytope at once, with explicit basis inverses."""

    def __init__(self, vectors: Matrix, bases: Indices, prices: Vector, random: np.random.Generator) -> None:
        self._vectors = vectors
        self._prices = prices
        self._random = random
        self.bases = bases.copy()
        """(starts, basis_size)"""
        self._inverses = np.asarray(np.linalg.inv(vectors[bases].transpose(0, 2, 1)), dtype=float)
        self._starts = np.arange(len(bases))
        self._groups = _draw_pricing_groups(len(vectors), random)
        group_rows = self._groups.ravel()
        self._group_vectors = np.ascontiguousarray(vectors[group_rows].T)
        self._group_prices = prices[group_rows] + TIE_BREAK_NOISE / 2 * random.random((len(bases), len(group_rows)))

    @property
    def vertices(self) -> Matrix:
        """The basic variables u, (starts, basis_size). The right-hand side is the last unit vector."""
        return self._inverses[:, :, -1]

    def apply_pivots(self) -> None:
        """Make the pivot of highest merit in each basis."""
        starts = self._starts
        each_start = starts[:, None]
        u = np.maximum(self.vertices, ZERO_TOLERANCE / 100)
        basic_prices = self._prices[self.bases]
        entering = self._propose_entering_rows(u, basic_prices)
        entering_prices = self._prices[entering]
        # The tableau column of each proposal, (starts, GROUP_COUNT, basis_size), and its ratio test.
        tableau = self._vectors[entering] @ self._inverses.transpose(0, 2, 1)
        # The largest tableau_j / u_j is the least ratio u_j / tableau_j among the positive entries.
        leaving = (tableau / u[:, None]).argmax(axis=2)
        pivot_elements = tableau[each_start, np.arange(GROUP_COUNT), leaving]
        negated_reduced_costs = (tableau @ basic_prices[:, :, None])[:, :, 0] - entering_prices
        lp_decrease = negated_reduced_costs * u[each_start, leaving] / pivot_elements
        merits = basic_prices[each_start, leaving] - entering_prices + LP_OBJECTIVE_WEIGHT * lp_decrease
        merits += TIE_BREAK_NOISE * self._random.random(merits.shape)
        merits[(pivot_elements < PIVOT_TOLERANCE) | (self.bases[each_start, leaving] == entering)] = -np.inf
        chosen = (starts, merits.argmax(axis=1))
        self._exchange_rows(entering[chosen], leaving[chosen], tableau[chosen], merits[chosen] > -np.inf)

    def _propose_entering_rows(self, u: Matrix, basic_prices: Matrix) -> Indices:
        """Return each group's row of least reduced cost, as (starts, GROUP_COUNT)."""
        # A row's price is saved only once its u_i reaches 0, so rows with small u_i get a higher cost.
        costs = basic_prices / (1 + u.shape[1] * u)
        duals = (costs[:, None] @ self._inverses)[:, 0]
        gains = (duals @ self._group_vectors - self._group_prices).reshape(len(u), *self._groups.shape)
        entering: Indices = self._groups[np.arange(GROUP_COUNT), gains.argmax(axis=2)]
        return entering

    def _exchange_rows(self, entering: Indices, leaving: Indices, tableau_columns: Matrix, is_valid: Mask) -> None:
        """Update each basis and its inverse. `leaving` indexes the basis. An invalid pivot becomes the identity."""
        starts = self._starts
        unit_columns = np.arange(self.bases.shape[1]) == leaving[:, None]
        columns = np.where(is_valid[:, None], tableau_columns, unit_columns)
        pivot_rows = self._inverses[starts, leaving] / columns[starts, leaving, None]
        self._inverses -= columns[:, :, None] * pivot_rows[:, None]
        self._inverses[starts, leaving] = pivot_rows
        self.bases[starts, leaving] = np.where(is_valid, entering, self.bases[starts, leaving])


def _draw_pricing_groups(row_count: int, random: np.random.Generator) -> Indices:
    """Return (GROUP_COUNT, group size) rows that may enter a basis. If not all fit, later rows are drawn more often."""
    sample_size = min(row_count, GROUP_COUNT * MAX_GROUP_SIZE)
    suffix_length = round(sample_size * (row_count / sample_size) ** random.random())
    rows = row_count - 1 - random.choice(suffix_length, sample_size, replace=False)
    return np.resize(rows, (GROUP_COUNT, math.ceil(sample_size / GROUP_COUNT)))
