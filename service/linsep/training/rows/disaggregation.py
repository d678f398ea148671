"""Translates the row indices in a fit of the canonical data set to those of the source data set."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from linsep import proof
from linsep.numerics.arrays import Indices
from linsep.numerics.floats import find_first_indices
from linsep.separability import Verdict
from linsep.solver import Problem
from linsep.training.fitted import ErrorCount, FittedModel, PairFit, SeparabilityRequired
from linsep.training.methods.programs.pairs import ClassPair
from linsep.training.rows.aggregation import Aggregation
from linsep.training.rows.observations import get_weights


def disaggregate_fit(fitted: FittedModel, aggregation: Aggregation) -> FittedModel:
    pair_fits = [_PairTranslator(fit.pair, aggregation).translate_fit(fit) for fit in fitted.pair_fits]
    return replace(fitted, pair_fits=pair_fits)


def disaggregate_error(error: SeparabilityRequired, aggregation: Aggregation) -> SeparabilityRequired:
    translator = _PairTranslator(error.pair, aggregation)
    return replace(error, pair=translator.source_pair, verdict=translator.translate_verdict(error.verdict))


class _PairTranslator:
    """Row indices are relative to the pair of classes, on both sides."""

    def __init__(self, pair: ClassPair, aggregation: Aggregation) -> None:
        self._pair = pair
        codes = aggregation.source.codes
        self._source_rows = np.flatnonzero((codes == pair.positive) | (codes == pair.negative))
        """The index in the source data set of each of the pair's source rows."""
        self._canonical_rows = pair.rows.searchsorted(aggregation.canonical_rows[self._source_rows])
        """For each of those source rows, the pair's canonical row that contains it."""
        self._first_source_rows = find_first_indices(self._canonical_rows, len(pair.rows))
        """For each canonical row of the pair, the first source row that it contains."""
        weights = get_weights(aggregation.source)[self._source_rows]
        self._weight_fractions = weights / np.bincount(self._canonical_rows, weights)[self._canonical_rows]
        """Each source row's fraction of the weight of its canonical row."""

    @cached_property
    def source_pair(self) -> ClassPair:
        return replace(self._pair, rows=self._source_rows, problem=self._translate_problem(self._pair.problem))

    def translate_fit(self, fit: PairFit) -> PairFit:
        is_same_problem = fit.problem is fit.pair.problem
        return replace(
            fit,
            pair=self.source_pair,
            problem=self.source_pair.problem if is_same_problem else self._translate_problem(fit.problem),
            verdict=fit.verdict and self.translate_verdict(fit.verdict),
            error_count=fit.error_count and self._translate_error_count(fit.error_count),
            optimum=fit.optimum and fit.optimum.expand_rows(self._first_source_rows, len(self._source_rows)),
        )

    def translate_verdict(self, verdict: Verdict) -> Verdict:
        if verdict.witness is None:
            return verdict
        rows = self._first_source_rows[verdict.witness.rows]
        order = np.argsort(rows)
        witness = replace(verdict.witness, rows=rows[order], weights=verdict.witness.weights[order])
        return replace(verdict, witness=witness)

    def _translate_problem(self, problem: Problem) -> Problem:
        expanded = problem.take_rows(self._canonical_rows)
        return replace(expanded, costs=expanded.costs * self._weight_fractions)

    def _translate_error_count(self, count: ErrorCount) -> ErrorCount:
        # A member past the last row stands for the sign constraint of a feature.
        sign_members = len(self._source_rows) + np.arange(self._pair.problem.points.feature_count)
        members: list[int] = np.append(self._find_representatives(), sign_members).tolist()

        def translate_node(node: int | proof.Packing) -> int | proof.Packing:
            if isinstance(node, int):
                return members[node]
            return [([members[member] for member in witness], value) for witness, value in node]

        return replace(
            count,
            misclassified_rows=self._expand_rows(count.misclassified_rows),
            alternative_rows=None if count.alternative_rows is None else self._expand_rows(count.alternative_rows),
            certificate=[translate_node(node) for node in count.certificate],
        )

    def _expand_rows(self, canonical_rows: Indices) -> Indices:
        return np.flatnonzero(np.isin(self._canonical_rows, canonical_rows))

    def _find_representatives(self) -> Indices:
        """For each canonical row, the first source row with its point and label, which `proof.ErrorBounds` expects."""
        problem = self._pair.problem
        if problem.points.first_occurrences is None:
            return self._first_source_rows
        cells: Indices = 2 * problem.points.first_occurrences + problem.get_class_indices()
        representatives: Indices = np.full(2 * len(cells), len(self._source_rows))
        np.minimum.at(representatives, cells, self._first_source_rows)
        return representatives[cells]
