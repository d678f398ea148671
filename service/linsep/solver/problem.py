"""The input of the solver.

Row i has the point x_i and the sign s_i = +1 or -1. Under the hyperplane a.x = b, its functional margin is
g_i = s_i (a.x_i - b), which is positive if the row is classified correctly.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, ObjectArray, Vector
from linsep.numerics.floats import MAX_FLOAT
from linsep.points import Points
lazy from linsep.kernels.row_comparison import merge_duplicate_rows

# Deduplication copies the matrix, which pays only if it removes at least this fraction of the rows.
MIN_DUPLICATE_FRACTION = 0.1
# Data with this many features and at most this many rows for each, such as embeddings, is usually separable.
WIDE_MIN_FEATURES = 256
WIDE_MAX_ROWS_PER_FEATURE = 12
# The cost of the origin row, relative to the total cost of the other rows. It must exceed 1 to fix the intercept. A
# much larger value would dominate the sampling of rows by cost.
ORIGIN_COST_FACTOR = 1.125


class Hyperplane(NamedTuple):
    """The set a.x = b. The positive class is on the side a.x > b."""

    a: Vector
    b: float

    @classmethod
    def zero(cls, feature_count: int) -> Hyperplane:
        return Hyperplane(np.zeros(feature_count), 0.0)

    @classmethod
    def from_fractions(cls, a: ObjectArray, b: object) -> Hyperplane:
        """Round rational coefficients to doubles, scaled by a power of two if they are out of range."""
        w = rationals.round_to_scaled_floats(np.append(a, rationals.to_object_array([b])))
        return Hyperplane(w[:-1], float(w[-1]))

    def scale_by(self, factor: float) -> Hyperplane:
        return Hyperplane(self.a * factor, self.b * factor)

    def expand_columns(self, columns: Indices, feature_count: int) -> Hyperplane:
        """Return the hyperplane in `feature_count` features, with weights `a` on `columns` and 0 on the others."""
        a = np.zeros(feature_count)
        a[columns] = self.a
        return Hyperplane(a, self.b)


class Loss(Enum):
    HINGE = auto()
    """sum_i costs_i max(0, target_margins_i - g_i), plus the penalties."""
    MINIMAX = auto()
    """max(0, max_i (target_margins_i - g_i)): the largest hinge loss of any row."""
    GAP = auto()
    """-(min g over the positive class + min g over the negative class). It needs bounds on the coefficients."""
    LOGISTIC = auto()
    """sum_i costs_i log(1 + exp(-g_i)), or the multinomial loss if there are `codes`, plus the penalties and ridges."""
    NORM = auto()
    """|a * scale|, subject to g >= target_margins. Its optimum is the maximum-margin hyperplane."""


@dataclass(frozen=True)
class Regularizer:
    """The bounds  lower_k <= a_k <= upper_k  and the objective terms  penalties_k |a_k| + (ridge_roots_k a_k)^2."""

    lower: Vector
    upper: Vector
    penalties: Vector
    ridge_roots: Vector
    """Square roots of the ridge coefficients, which themselves could overflow. Only the logistic loss uses them."""

    @classmethod
    def unconstrained(cls, feature_count: int) -> Self:
        return cls(
            lower=np.full(feature_count, -np.inf),
            upper=np.full(feature_count, np.inf),
            penalties=np.zeros(feature_count),
            ridge_roots=np.zeros(feature_count),
        )

    @cached_property
    def is_unconstrained(self) -> bool:
        """Whether there is no 1-norm penalty and no finite bound."""
        return not (self.penalties.any() or np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    @cached_property
    def directions(self) -> Vector:
        """+1 where a_k >= 0 is required, -1 where a_k <= 0 is, and 0 where neither or both are."""
        directions: Vector = np.where(self.lower == 0, 1.0, 0.0) - np.where(self.upper == 0, 1.0, 0.0)
        return directions

    def take_columns(self, columns: Indices) -> Regularizer:
        return Regularizer(self.lower[columns], self.upper[columns], self.penalties[columns], self.ridge_roots[columns])

    def compute_descent_rates(self, negative_gradient: Vector) -> Vector:
        """Return how fast the objective decreases as each a_k leaves 0, given the negative gradient of the loss.

        This is the negated reduced cost. It is positive only where the bounds allow the move and it beats the penalty.
        """
        is_feasible = np.where(negative_gradient > 0, self.upper > 0, self.lower < 0)
        rates: Vector = np.where(is_feasible, np.abs(negative_gradient), 0) - self.penalties
        return rates


@dataclass(frozen=True)
class RegularizerRows:
    """Penalties and bounds as extra hinge terms. Term j is max(lower_j t, upper_j t), with t = target_j - a[columns_j].

    So `target` is the breakpoint of the term, and `lower` and `upper` are its two slopes.
    """

    columns: Indices
    target: Vector
    lower: Vector
    upper: Vector


@dataclass(frozen=True)
class Problem:
    """Minimize `loss` over the hyperplanes that `regularizer` allows. The vectors have one entry for each row."""

    points: Points
    signs: Vector
    costs: Vector
    """The weight of each row in the loss."""
    target_margins: Vector
    regularizer: Regularizer
    loss: Loss = Loss.HINGE
    scale: Callable[[], Vector] | None = None
    """Returns the unit of each feature. If set, ties between optimal hyperplanes are broken by the least |a * scale|,
    which on separable data is the maximum margin. It is lazy, because most large fits never need it."""
    relative_uncertainty: float = 0.0
    """For `Loss.NORM` in rational arithmetic: the margins must hold if each coordinate changes by this fraction."""
    fractions: ObjectArray | None = None
    """The exact points, if `points` holds them rounded. Otherwise each double represents its shortest decimal."""
    intercept: bool = True
    """If false, b is 0."""
    codes: Indices | None = None
    """For the logistic loss with `class_count` > 2: the class index of each row, which replaces its sign."""
    class_count: int = 2

    def compute_margins(self, hyperplane: Hyperplane) -> Vector:
        """Return the functional margin g of each row."""
        return self.signs * (self.points @ hyperplane.a - hyperplane.b)

    def compute_objective_from_margins(self, a: Vector, g: Vector) -> float:
        penalties = self.regularizer.penalties
        match self.loss:
            case Loss.HINGE:
                return float(self.costs @ np.maximum(self.target_margins - g, 0) + penalties @ np.abs(a))
            case Loss.MINIMAX:
                return float(np.max(self.target_margins - g, initial=0))
            case Loss.GAP if self.intercept:
                return -float(g[self.signs > 0].min() + g[self.signs < 0].min())
            case Loss.GAP:
                return -2 * float(g.min())
            case Loss.LOGISTIC:
                regularization = penalties @ np.abs(a) + ((self.regularizer.ridge_roots * a) ** 2).sum()
                return float(self.costs @ np.logaddexp(0, -g) + regularization)
            case Loss.NORM:
                return float(np.hypot.reduce(a * self.get_feature_scales(), initial=0.0))

    def compute_objective(self, hyperplane: Hyperplane) -> float:
        """Return the objective of `hyperplane`. It is never NaN: overflow gives infinity or the largest double."""
        objective = self.compute_objective_from_margins(hyperplane.a, self.compute_margins(hyperplane))
        return float(np.nan_to_num(objective, nan=np.inf))

    def get_class_indices(self) -> Indices:
        """Return the class index of each row. With two classes, the positive one has index 1."""
        return (self.signs > 0).astype(np.intp) if self.codes is None else self.codes

    def get_feature_scales(self) -> Vector:
        return np.ones(self.points.feature_count) if self.scale is None else self.scale()

    @property
    def is_wide(self) -> bool:
        """Whether there are so few rows for each feature that the classes are probably separable."""
        row_count, feature_count = self.points.shape
        if row_count <= 2 * feature_count + 2:
            return True
        return feature_count >= WIDE_MIN_FEATURES and row_count <= WIDE_MAX_ROWS_PER_FEATURE * feature_count

    @property
    def is_likely_separable(self) -> bool:
        """Up to two random dense rows for each dimension are almost always separable (Cover 1965)."""
        row_count, feature_count = self.points.shape
        return row_count <= 2 * feature_count + 2 and not self.points.is_sparse

    def drop_tie_breaking(self) -> Self:
        """Return the same problem with no tie-breaking among optimal hyperplanes."""
        return replace(self, scale=None)

    def drop_regularizer(self) -> Self:
        """Return the same problem with no penalties or bounds."""
        return replace(self, regularizer=Regularizer.unconstrained(self.points.feature_count))

    def take_rows(self, rows: Indices) -> Self:
        return replace(
            self,
            points=self.points.take_rows(rows),
            signs=self.signs[rows],
            costs=self.costs[rows],
            target_margins=self.target_margins[rows],
            fractions=None if self.fractions is None else self.fractions[rows],
            codes=None if self.codes is None else self.codes[rows],
        )

    def take_columns(self, columns: Indices) -> Self:
        return replace(
            self,
            points=self.points.take_columns(columns),
            regularizer=self.regularizer.take_columns(columns),
            scale=None if self.scale is None else lambda: self.get_feature_scales()[columns],
            fractions=None if self.fractions is None else self.fractions[:, columns],
        )

    def with_penalty(self, penalty: float | Vector) -> Self:
        """Return the problem with the 1-norm penalty  sum_k penalty_k scale_k |a_k|,  or itself if `penalty` is 0."""
        if not np.count_nonzero(penalty):
            return self
        penalties = np.minimum(penalty * self.get_feature_scales(), MAX_FLOAT)
        return replace(self, regularizer=replace(self.regularizer, penalties=penalties))

    @cached_property
    def with_origin_row(self) -> Self:
        """An equivalent problem with an intercept, for one without: separate the points s_i x_i from the origin.

        The origin is the last row, and the only negative one. Its target margin m is subtracted from those of the
        others, and its cost is so high that b = m at the optimum.
        """
        origin_margin = self.target_margins.min() / 2
        return replace(
            self,
            points=self.points.to_signed_with_origin(self.signs),
            signs=np.append(np.ones(len(self.signs)), -1),
            costs=np.append(self.costs, ORIGIN_COST_FACTOR * self.costs.sum()),
            target_margins=np.append(self.target_margins - origin_margin, origin_margin),
            intercept=True,
        )

    @cached_property
    def regularizer_rows(self) -> RegularizerRows:
        """One term with its breakpoint at 0 for each penalized or sign-constrained a_k, then one for each other bound.

        A bound is an exact penalty: its slope exceeds any gradient of the loss. That gradient is at most
        sum_i costs_i |x_ik - mean_k| <= |costs| sqrt(rows) std_k, by the Cauchy-Schwarz inequality.
        """
        lower = self.regularizer.lower
        upper = self.regularizer.upper
        penalties = self.regularizer.penalties
        bound_slopes = np.zeros(len(lower))
        bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
        if len(bounded):
            max_gradients = np.linalg.norm(self.costs) * np.sqrt(len(self.costs)) * self.points.column_scales[bounded]
            bound_slopes[bounded] = 2 * (max_gradients + penalties[bounded])
        at_zero = np.flatnonzero((penalties > 0) | (lower == 0) | (upper == 0))
        slopes_above_zero = np.where(upper == 0, bound_slopes, penalties)[at_zero]
        slopes_below_zero = np.where(lower == 0, bound_slopes, penalties)[at_zero]
        at_lower = np.flatnonzero(np.isfinite(lower) & (lower != 0))
        at_upper = np.flatnonzero(np.isfinite(upper) & (upper != 0))
        return RegularizerRows(
            columns=np.concatenate([at_zero, at_lower, at_upper]),
            target=np.concatenate([np.zeros(len(at_zero)), lower[at_lower], upper[at_upper]]),
            lower=np.concatenate([-slopes_above_zero, np.zeros(len(at_lower)), -bound_slopes[at_upper]]),
            upper=np.concatenate([slopes_below_zero, bound_slopes[at_lower], np.zeros(len(at_upper))]),
        )

    @cached_property
    def unique_rows(self) -> Indices:
        """The index of the first row of each distinct point."""
        rows = np.arange(len(self.signs))
        first_rows = self.points.first_occurrences
        return rows if first_rows is None else rows[first_rows == rows]

    @cached_property
    def conflicting_rows(self) -> Indices:
        """Shape (conflicts, 2): for each point that occurs with both signs, one row of each sign."""
        first_rows = self.points.first_occurrences
        if first_rows is None:
            return np.empty((0, 2), dtype=np.intp)
        opposite_rows = np.flatnonzero(self.signs != self.signs[first_rows])
        conflicting_points, indices = np.unique(first_rows[opposite_rows], return_index=True)
        return np.column_stack([conflicting_points, opposite_rows[indices]])

    @cached_property
    def deduplicated(self) -> tuple[Self, Indices] | None:
        """An equivalent problem with the costs of duplicate rows summed, and the indices of the rows that it keeps.

        None if there are too few duplicates, or if the rows may differ in their target margins or exact values.
        """
        first_rows = self.points.first_occurrences
        if first_rows is None or self.fractions is not None or np.ptp(self.target_margins) > 0:
            return None
        row_count = len(first_rows)
        kept_rows = np.empty(row_count, dtype=np.intp)
        costs = np.empty(row_count)
        scratch = np.zeros(row_count * self.class_count, dtype=np.intp)
        codes = np.ascontiguousarray(self.get_class_indices(), dtype=np.intp)
        row_costs = np.ascontiguousarray(self.costs, dtype=float)
        group_count = merge_duplicate_rows(first_rows, codes, self.class_count, row_costs, scratch, kept_rows, costs)
        if group_count > (1 - MIN_DUPLICATE_FRACTION) * row_count:
            return None
        kept_rows = kept_rows[:group_count]
        return replace(self.take_rows(kept_rows), costs=costs[:group_count]), kept_rows
