"""The interface of a term whose effects depend on several columns. Shapes use n rows, k scores and e effects."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from linsep.model.terms.base import ContributionStatistics
from linsep.numerics.arrays import Indices, Mask, Matrix
from linsep.points import Points, make_points
from linsep.recipe import Recipe, sql
from linsep.recipe.missing_values import ImputedValues
from linsep.recipe.names import format_joint_name

# Effects are evaluated in blocks of rows with about this many values, which fit in the CPU cache.
_BLOCK_SIZE = 1 << 16
_MIN_BLOCK_ROWS = 16


class JointTerm(ABC):
    """A summand of each score that consists of e joint effects.

    Unlike a `Term`, it does not amend the effects of single columns. Each joint effect is an entry of its own in
    `effects`, and a reason of its own in `explain`.
    """

    def __init__(self, recipe: Recipe, effect_columns: Sequence[tuple[str, ...]], means: Matrix) -> None:
        self.recipe = recipe
        self.effect_columns = effect_columns
        """For each effect, the names of its columns."""
        self.means = means
        """(k, e): the mean contribution over the training rows. `measure` computes it for a fitted term."""

    @property
    @abstractmethod
    def coefficients(self) -> Matrix:
        """(k, p): the coefficients of the term's p basis functions."""

    @abstractmethod
    def evaluate_effects(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        """Return each effect's contribution to each score, as a new array (n, e, k)."""

    @abstractmethod
    def build_effect(self, effect_index: int, score_index: int) -> dict[str, Any]:
        """Return the fields of the `Effect` that define its contribution."""

    @abstractmethod
    def bound_rounding_errors(self, points: Points) -> Matrix:
        """Return a bound on the rounding error of `compute_scores`, which broadcasts to (n, k)."""

    @abstractmethod
    def render_sql(self, context: sql.Context, averages_unknown: bool) -> Iterator[sql.Expression]:
        """Yield the SQL expression for each effect, for k = 1. An unknown value gives NULL, or else the mean."""

    @property
    def derived_feature_count(self) -> int:
        """The number of basis functions that the term computes for each row."""
        return int(self.coefficients.shape[1])

    def count_parameters(self) -> int:
        return int(np.count_nonzero(self.coefficients, axis=1).max())

    def find_used_features(self) -> Mask:
        """Return (k, d): whether each feature belongs to a column of some effect."""
        is_used = np.zeros((len(self.means), len(self.recipe.features)), bool)
        for column in {*columns for columns in self.effect_columns}:
            is_used[:, self.recipe.feature_indices[column]] = True
        return is_used

    def compute_scores(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        """Return the term's part of the scores as a new array (n, k)."""
        scores = np.empty((len(points), len(self.means)))
        for rows, contributions in self.iter_contributions(points, imputed):
            scores[rows] = contributions.sum(axis=1)
        return scores

    def score_row(self, point: Matrix, imputed: ImputedValues | None) -> float:
        """Return `compute_scores` for one dense `point` (1, d) and k = 1."""
        return float(self.evaluate_effects(make_points(point), imputed).sum())

    def compute_deviations(self, points: Points, imputed: ImputedValues | None, score_indices: Indices) -> Matrix:
        """Return (n, e): each effect's contribution to score `score_indices[i]` of row i, minus its mean."""
        deviations = np.empty((len(points), len(self.effect_columns)))
        for rows, contributions in self.iter_contributions(points, imputed):
            deviations[rows] = contributions[np.arange(len(contributions)), :, score_indices[rows]]
        deviations -= self.means[score_indices]
        return deviations

    def measure(self, statistics: ContributionStatistics) -> tuple[Self, Matrix]:
        """Return the term with its `means`, and the variance (k, e) of each effect over the training rows."""
        points = statistics.data.points
        weights = statistics.data.normalize_weights()
        # The moments are about the first row, so that a large mean does not cancel the variance.
        origin = self.evaluate_effects(points.slice_rows(slice(0, 1)), None)[0]
        offsets = np.zeros(origin.shape)
        second_moments = np.zeros(origin.shape)
        for rows, contributions in self.iter_contributions(points, None):
            contributions -= origin
            offsets += np.tensordot(weights[rows], contributions, 1)
            if statistics.is_relative:
                contributions -= contributions.mean(axis=2, keepdims=True)
            second_moments += np.tensordot(weights[rows], contributions**2, 1)
        measured = copy.copy(self)
        measured.means = (origin + offsets).T
        return measured, second_moments.T - statistics.center_scores(offsets.T) ** 2

    def iter_contributions(self, points: Points, imputed: ImputedValues | None) -> Iterator[tuple[slice, Matrix]]:
        """Yield consecutive ranges of rows, each with its `evaluate_effects`."""
        block_rows = max(_BLOCK_SIZE // self.means.size, _MIN_BLOCK_ROWS)
        if len(points) <= block_rows:
            yield slice(None), self.evaluate_effects(points, imputed)
            return
        for start in range(0, len(points), block_rows):
            rows = slice(start, start + block_rows)
            block_imputed = None if imputed is None else imputed.take_rows(rows)
            yield rows, self.evaluate_effects(points.slice_rows(rows), block_imputed)


@dataclass(frozen=True)
class JointEffect:
    """The effect at `index` in `term`."""

    term: JointTerm
    index: int

    @property
    def columns(self) -> tuple[str, ...]:
        return self.term.effect_columns[self.index]

    @property
    def name(self) -> str:
        return format_joint_name(self.columns)

    def build_fields(self, score_index: int) -> dict[str, Any]:
        """Return the fields of the `Effect` that describe its contribution to one score."""
        mean = self.term.means.item(score_index, self.index)
        return self.term.build_effect(self.index, score_index) | {"mean": mean}
