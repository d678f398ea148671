"""Adds the tables of pairs of columns to a logistic model whose ridges are learned by evidence maximization."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linsep.model import AxisLocator
from linsep.solver import AxisPair, Grid, SolveContext, TableFeatures
from linsep.training.features.design import DesignMatrix
from linsep.training.features.tables import FINE, ColumnPair, TableBasis, build_axes, can_be_paired
from linsep.training.fitted import FittedModel
from linsep.training.interactions.search import PairSearch, Proposal
from linsep.training.methods.logistic.evidence import build_evidence_maximizer
from linsep.training.methods.logistic.fitting import build_logistic_model

# Each round searches the residuals of the fit with the earlier rounds' pairs. A third round finds almost none.
ROUND_COUNT = 2
MAX_PAIRS_PER_ROUND = 24
# The search takes time in proportion to the square of the number of columns.
MAX_SEARCHED_COLUMNS = 128


class EvidenceFitter:
    """Fits `design`, which must be built `with_trend` and have no tables. It can then add pairs, and resume."""

    def __init__(self, design: DesignMatrix, effective_size: float, context: SolveContext) -> None:
        self._design = design
        self._row_weights = effective_size * design.data.normalize_weights()
        self._context = context
        self._maximizer = build_evidence_maximizer(design, effective_size, context)
        self._tables: list[TableBasis] = []
        self._solution = self._maximizer.solve()

    def build_model(self) -> FittedModel:
        """Return the current fit. Its tables are not yet purified."""
        return build_logistic_model(replace(self._design, tables=list(self._tables)), self._solution)

    def add_named_pairs(self, pairs: Sequence[ColumnPair]) -> None:
        """A pair with a constant column is skipped."""
        self._build_grid(list(dict.fromkeys(column for pair in pairs for column in pair)))
        indices = {axis.column: index for index, axis in enumerate(self._axes)}
        axis_pairs = [(indices[a], indices[b]) for a, b in pairs if a in indices and b in indices]
        if axis_pairs:
            self._add_proposals(list(map(self._start_search().propose_table, axis_pairs)))

    def search_pairs(self) -> None:
        """Add the pairs that raise the evidence, if any."""
        recipe = self._design.data.recipe
        is_in_design = np.zeros(len(recipe.features), bool)
        is_in_design[self._design.ramps.sources] = True
        columns = [column for column in recipe.find_source_columns(is_in_design) if can_be_paired(recipe, column)]
        if not 2 <= len(columns) <= MAX_SEARCHED_COLUMNS:
            return
        self._build_grid(columns)
        pairs: set[AxisPair] = set()
        for _ in range(ROUND_COUNT if len(self._axes) > 1 else 0):
            with self._context.record_step("pair-search"):
                proposals = list(self._start_search().select_pairs(pairs, MAX_PAIRS_PER_ROUND, self._context.deadline))
            if not proposals:
                return
            pairs.update(proposal.pair for proposal in proposals)
            self._add_proposals(proposals)

    def _build_grid(self, columns: Sequence[str]) -> None:
        data = self._design.data
        self._axes = list(build_axes(data, columns, self._design.ramps.knots, FINE).values())
        locator = AxisLocator(data.recipe, self._axes)
        self._grid = Grid(*locator.locate_points(data.points), locator.level_counts)

    def _start_search(self) -> PairSearch:
        return PairSearch(self._grid, self._axes, *self._maximizer.compute_row_derivatives(), self._row_weights)

    def _add_proposals(self, proposals: Sequence[Proposal]) -> None:
        features = []
        variances = []
        for proposal in proposals:
            first, second = (self._axes[index] for index in proposal.pair)
            table = TableBasis((first, second), proposal.cells)
            variance = proposal.variance
            if self._design.get_direction(first.column) or self._design.get_direction(second.column):
                table = self._design.build_product_basis(first, second)
                # Keep the total prior variance of the cells.
                variance *= float((proposal.cells**2).sum() / (table.cells**2).sum())
            self._tables.append(table)
            features.append(TableFeatures(proposal.pair, table.cells, table.is_nonnegative))
            variances.append(variance)
        self._maximizer.add_tables(self._grid, features, variances)
        self._solution = self._maximizer.solve()
