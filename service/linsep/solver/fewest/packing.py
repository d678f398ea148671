"""The lower bound at one node: a fractional packing of IISs, solved by column generation.

Every hyperplane misclassifies a row of each IIS, so its errors are at least the optimum of

    maximize  sum_S y_S   subject to   sum_{S containing i} y_S <= cost_i,   y >= 0,

which is the dual of the LP relaxation of the IIS covering problem (Pfetsch 2008). The duals of the row constraints are
the rows' prices. An IIS improves the restricted master problem if the total price of its rows is below 1.

A *column* is an IIS S, with its variable y_S. *Pricing* searches for improving columns among the vertices of the
alternative polytope (`iis.py`), whose supports are the IISs. A *basis* of that polytope is `basis_size` row indices.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.solver import highs
from linsep.solver.context import SolveContext
from linsep.solver.fewest import work
from linsep.solver.fewest.iis import ZERO_TOLERANCE, AlternativePolytope

# A column is added only if its total price is below 1 by this much.
PRICING_TOLERANCE = 1e-3
# Costs are relative to the incumbent's errors, so a larger cost or y_S cannot improve the bound.
MAX_RELATIVE_COST = 2.0
# A column with y_S = 0 is dropped if its total price exceeds this.
MAX_COLUMN_PRICE = 1.15
# A pricing round pivots from at most this many bases, whose inverses hold at most this many values in total.
MAX_START_COUNT = 48
MAX_INVERSE_VALUES = 150_000
# From each basis it makes this many pivots for each row of the basis, up to MAX_PIVOT_COUNT.
PIVOTS_PER_BASIS_ROW = 1.5
MAX_PIVOT_COUNT = 60
# Pricing adds this to a row's price, times the fraction of its cost that the packing uses. A row whose constraint is
# tight, or nearly so, is about to get a positive price.
TIGHT_ROW_PRICE = 0.02


@dataclass(frozen=True)
class ColumnPool:
    """IISs, each with a basis of the alternative polytope."""

    bases: Indices
    """Shape (columns, basis_size): the row indices of each basis."""
    supports: Mask
    """Shape (columns, basis_size): which rows of each basis belong to the IIS."""

    def __len__(self) -> int:
        return len(self.bases)

    def __getitem__(self, selection: Indices | Mask) -> Self:
        return type(self)(self.bases[selection], self.supports[selection])

    def __add__(self, other: Self) -> Self:
        return type(self)(np.vstack([self.bases, other.bases]), np.vstack([self.supports, other.supports]))

    def sum_prices(self, row_prices: Vector) -> Vector:
        """Return the total price of the rows of each IIS, shape (columns,). `row_prices` has shape (rows,)."""
        totals: Vector = (row_prices[self.bases] * self.supports).sum(axis=1)
        return totals

    def drop_duplicates(self) -> Self:
        """Return one column for each distinct IIS. A degenerate vertex has several bases with the same support."""
        sorted_rows = np.sort(np.where(self.supports, self.bases, -1), axis=1)
        index_by_iis = {rows.tobytes(): index for index, rows in enumerate(sorted_rows)}
        return self[np.array(list(index_by_iis.values()), dtype=np.intp)]

    def drop_containing(self, row: int) -> Self:
        """Return the columns whose IIS does not contain `row`."""
        return self[~(self.supports & (self.bases == row)).any(axis=1)]


class Packing:
    """The restricted master problem of one node, and its solution. Each `generate_columns` call is one round."""

    def __init__(self, polytope: AlternativePolytope, costs: Vector, warm_start: ColumnPool | None) -> None:
        """Start with no columns. The first round adds `warm_start`, which must hold IISs of `polytope`.

        `costs` has shape (rows,). It is infinite for the rows that the node has fixed, which have no constraint.
        """
        self._polytope = polytope
        self._is_free = np.isfinite(costs)
        self._costs = np.minimum(costs, MAX_RELATIVE_COST)
        self._master = highs.PackingProgram(self._costs, MAX_RELATIVE_COST)
        self._warm_start = warm_start
        shape = (0, polytope.basis_size)
        self.columns = ColumnPool(np.empty(shape, dtype=np.intp), np.empty(shape, dtype=bool))
        self.values = np.empty(0)
        """y_S for each of `columns`."""
        self.prices = np.zeros(len(costs))
        """Shape (rows,): the duals of the master problem."""
        self._smoothed_prices = self.prices
        """An exponential moving average, which stabilizes column generation."""
        self.dual_hyperplane: Vector | None = None
        """From the last pricing LP: a candidate for the incumbent."""
        self.work = 0.0
        """The estimated work of all rounds so far, in the units of `work.py`."""

    @property
    def objective(self) -> float:
        """sum_S y_S: a lower bound on the total cost of the misclassified rows that the node has not fixed."""
        return float(self.values.sum())

    def generate_columns(self, random: np.random.Generator, context: SolveContext) -> bool:
        """Add improving columns, drop inactive ones, and solve the master problem. Return False if none was found."""
        new_columns = self._find_columns(random, context)
        if not new_columns:
            return False
        inactive = (self.values == 0) & (self.columns.sum_prices(self.prices) > MAX_COLUMN_PRICE)
        self._master.remove_columns(np.flatnonzero(inactive))
        self._master.add_columns(new_columns.bases, new_columns.supports & self._is_free[new_columns.bases])
        values, self.prices, pivots_times_rows = self._master.solve(context.deadline)
        self.columns = self.columns[~inactive] + new_columns
        self.values = np.where(values > ZERO_TOLERANCE, values, 0)
        if self._smoothed_prices.any():
            self._smoothed_prices = (self._smoothed_prices + self.prices) / 2
        else:
            self._smoothed_prices = self.prices
        self.work += work.estimate_master_lp(pivots_times_rows)
        return True

    def select_promising_columns(self) -> ColumnPool:
        """Return the columns to warm-start a child node with."""
        return self.columns[self.columns.sum_prices(self.prices) < MAX_COLUMN_PRICE]

    def _find_columns(self, random: np.random.Generator, context: SolveContext) -> ColumnPool | None:
        """Return new columns, or None or an empty pool if pricing finds none.

        Try the warm start, then pivots from the columns with y_S > 0, then pivots from the optimum of the pricing LP,
        which minimizes  sum_i prices_i u_i  over the polytope.
        """
        columns = self._warm_start
        self._warm_start = None
        active_bases = self.columns.bases[self.values > 0]
        if not columns and len(active_bases):
            columns = self._price_from_bases(active_bases, self._smoothed_prices, random, context)
        if columns:
            return columns
        basis, self.dual_hyperplane = self._polytope.solve_pricing_lp(self.prices, active_bases.ravel(), context)
        self.work += work.estimate_pricing_lp(self._polytope.basis_size)
        return None if basis is None else self._price_from_bases(basis[None], self.prices, random, context)

    def _price_from_bases(
        self, bases: Indices, prices: Vector, random: np.random.Generator, context: SolveContext
    ) -> ColumnPool:
        """Return the improving columns that pivots reach from a sample of `bases`, of shape (count, basis_size).

        `prices` only guides the pivots. Whether a column improves is decided by the current duals, `self.prices`.
        """
        basis_size = self._polytope.basis_size
        start_count = min(MAX_START_COUNT, 1 + MAX_INVERSE_VALUES // basis_size**2)
        starts = bases[random.integers(len(bases), size=start_count)]
        # The activity of row i is the left-hand side of its constraint, sum_{S containing i} y_S.
        entry_values = self.columns.supports * self.values[:, None]
        row_activities = np.bincount(self.columns.bases.ravel(), entry_values.ravel(), len(self.prices))
        guide_prices = prices + TIGHT_ROW_PRICE * self._is_free * row_activities / self._costs
        pivot_count = min(int(PIVOTS_PER_BASIS_ROW * basis_size), MAX_PIVOT_COUNT)
        columns = ColumnPool(*self._polytope.price_columns(starts, guide_prices, pivot_count, random, context))
        self.work += work.estimate_pricing_pivots(pivot_count, start_count, basis_size)
        return columns[columns.sum_prices(self.prices) < 1 - PRICING_TOLERANCE].drop_duplicates()
