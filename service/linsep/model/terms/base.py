"""The interface of a term. Shapes use n rows, d features and k scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import Points
from linsep.recipe import Recipe, sql
from linsep.recipe.dataset import Dataset
from linsep.recipe.missing_values import ImputedValues


@dataclass(frozen=True)
class ExplainedRows:
    """The input of `Term.write_contributions`."""

    values: Matrix
    """(n, m): the columns `features` of the points."""
    features: Indices | None
    """(m,), increasing. None for all features."""
    score_indices: Indices
    """(n,): the score to explain in each row."""
    means: Vector | None
    """(d,): the training means. None means zeros."""
    imputed: ImputedValues | None


@dataclass(slots=True)
class ColumnEffect:
    """The `Effect` of one column on one score, while the terms are writing it."""

    column: str
    features: Sequence[int]
    fields: dict[str, Any]


@dataclass
class ContributionStatistics:
    """Statistics of each feature's contribution over the training rows, which `Term.measure` fills in."""

    data: Dataset
    is_relative: bool
    """True for one score per class, where only the differences between the scores matter."""
    variances: Matrix
    """(k, d)."""
    fill_deviations: dict[int, Vector] = field(default_factory=dict)
    """For each numeric feature with a fill, (k,): the contribution at the fill minus the mean contribution."""

    @cached_property
    def means(self) -> Vector:
        return self.data.compute_means()

    def center_scores(self, values: Matrix) -> Matrix:
        """Subtract from `values` (k, m) their mean over the scores, if `is_relative`."""
        return values - values.mean(axis=0) if self.is_relative else values


class Term(ABC):
    """One summand of each of a model's k scores. A term holds all the features of its kind, as arrays.

    A model calls the `write_` methods and `measure` in the order of its terms. The linear term is first and covers
    every feature, and a later term amends the entries of its own features.
    """

    @property
    @abstractmethod
    def coefficients(self) -> Matrix:
        """(k, p): the coefficients of the term's p basis functions."""

    @property
    @abstractmethod
    def derived_feature_count(self) -> int:
        """The number of basis functions that the term computes for each row, other than the features themselves."""

    @abstractmethod
    def count_parameters(self) -> int:
        """Return the largest number of fitted coefficients in any one score."""

    @abstractmethod
    def find_used_features(self) -> Mask:
        """Return (k, d): whether the term's part of each score depends on each feature."""

    @abstractmethod
    def compute_scores(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        """Return the term's part of the scores as a new array (n, k)."""

    @abstractmethod
    def score_row(self, point: Matrix, imputed: ImputedValues | None) -> float:
        """Return `compute_scores` for one dense `point` (1, d) and k = 1, with minimal overhead."""

    @abstractmethod
    def mark_reason_candidates(
        self, is_candidate: Mask, means: Vector | None, score_indices: Indices, reason_count: int
    ) -> None:
        """Mark in `is_candidate` (d,) the features that can be among the top reasons although they are 0 in a row."""

    @abstractmethod
    def write_contributions(self, contributions: Matrix, rows: ExplainedRows) -> None:
        """Write into `contributions` (n, m) each feature's contribution minus its mean over the training rows."""

    @abstractmethod
    def measure(self, statistics: ContributionStatistics) -> Self:
        """Fill in `statistics`, and return the term with the training statistics that its effects include."""

    @abstractmethod
    def write_effects(self, effects: Sequence[ColumnEffect], recipe: Recipe, score_index: int) -> None:
        """Write the term's part of each of `effects` into its `fields`."""

    @abstractmethod
    def render_sql(
        self, effect: ColumnEffect, recipe: Recipe, context: sql.Context, means: Vector | None
    ) -> sql.Expression | None:
        """Return the SQL expression for the complete `effect`, for k = 1, or None if the term lacks that column.

        An unknown value gets the column's mean contribution, or NULL if `means` is None.
        """


def find_imputed_cells(imputed: ImputedValues | None, features: Indices, row_count: int) -> Mask | None:
    """Return the mask (`row_count`, len(`features`)) of the imputed values, or None if these features have none."""
    if imputed is None:
        return None
    is_imputed = np.zeros((row_count, len(features)), bool)
    for column, feature in enumerate(features.tolist()):
        if feature in imputed.rows_by_feature:
            is_imputed[:, column] = imputed.rows_by_feature[feature]
    return is_imputed if is_imputed.any() else None
