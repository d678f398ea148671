"""The design matrix: the recipe's features, with ramps instead of each feature that gets a curve, and pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linsep.errors import InvalidOption, TooLarge
from linsep.errors.messages import format_value
from linsep.model import AdditiveModel, Axis, CurveTerm, LinearTerm, Ramps, TableTerm, Term
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.recipe.dataset import Dataset
from linsep.schemas.base import Scaling
from linsep.schemas.options import ProgramOptions, TwoClassOptions
from linsep.solver import Regularizer
from linsep.training.features.knots import choose_feature_knots
from linsep.training.features.tables import COARSE, TableBasis, build_axes, build_product_basis, resolve_column_pairs
from linsep.training.rows.observations import find_observations, get_weights

MIN_SEGMENTS = 3
MAX_SEGMENTS = 16
TARGET_TOTAL_SEGMENTS = 400
"""With many curves, each gets fewer segments, so that their total is about this."""
MAX_RAMP_CELLS = 250_000_000
"""The ramps are dense, and this many take 2 GB."""


@dataclass(frozen=True)
class DesignMatrix:
    """The columns that a solver fits: the recipe's linear features, the ramps of each curve, and then the tables."""

    data: Dataset
    ramps: Ramps
    options: TwoClassOptions
    directions: Vector | None = None
    """For each of the recipe's features: +1 if the score must be nondecreasing in it, -1 if nonincreasing, else 0."""
    scaling: Scaling | None = None
    """Set when `method=auto` tries a scaling other than standardization. `pareto` is the root of the deviation."""
    tables: Sequence[TableBasis] = ()
    """One for each pair of columns with a joint effect."""

    @classmethod
    def without_curves(cls, data: Dataset, options: TwoClassOptions) -> DesignMatrix:
        """Return the design of the recipe's features, with no curves and no monotonicity constraints."""
        return DesignMatrix(data, Ramps(data.points.feature_count, {}), options)

    @classmethod
    def from_options(cls, data: Dataset, options: ProgramOptions, scaling: Scaling | None = None) -> DesignMatrix:
        """Return the design for the options `curves`, `increasing`, `decreasing` and a list of `interactions`."""
        design = replace(cls.from_column_options(data, options), scaling=scaling)
        pairs = resolve_column_pairs(data, options.interactions)
        if not pairs:
            return design
        axes = build_axes(data, list({*pair for pair in pairs}), design.ramps.knots, COARSE)
        # A pair with a constant column has no joint effect.
        tables = [design.build_product_basis(axes[a], axes[b]) for a, b in pairs if a in axes and b in axes]
        cell_count = len(data.codes) * sum(table.rank for table in tables)
        if cell_count > MAX_RAMP_CELLS:
            raise TooLarge(
                f"The {len(pairs):,} pairs of interactions would take {cell_count:,} cells, over the limit of "
                f"{MAX_RAMP_CELLS:,}. Name fewer pairs, or use method=auto with interactions=auto."
            )
        return replace(design, tables=tables)

    @classmethod
    def from_column_options(
        cls, data: Dataset, options: ProgramOptions, with_trend: bool = False, features: Indices | None = None
    ) -> DesignMatrix:
        """Return the design of `from_options` without its tables, on `features` or else on all of them.

        With `with_trend`, each curve has an extra ramp over its whole range, so that a ridge can shrink it to a line.
        """
        curve_features = find_all_curve_features(data, options)
        if features is not None:
            curve_features = np.intersect1d(curve_features, features)
        ramps = Ramps(data.points.feature_count, _choose_curve_knots(data, curve_features), with_trend, features)
        return DesignMatrix(data, ramps, options, resolve_directions(data, options))

    @property
    def intercept(self) -> bool:
        return self.options.intercept

    @cached_property
    def points(self) -> Points:
        """Shape (rows, linear features + ramps + basis tables)."""
        points = self.ramps.expand(self.data.points)
        if not self.tables:
            return points
        # The basis tables of a pair are evaluated as the scores of one table.
        terms = (TableTerm(self.data.recipe, [table.build_table(np.eye(table.rank))]) for table in self.tables)
        return points.append_columns(np.hstack([term.compute_scores(self.data.points, None) for term in terms]))

    @property
    def _table_ranks(self) -> list[int]:
        return [table.rank for table in self.tables]

    def get_direction(self, column: str) -> float:
        """Return the entry of `directions` for `column`."""
        return 0.0 if self.directions is None else self.directions.item(self.data.recipe.feature_indices[column][0])

    def build_product_basis(self, first: Axis, second: Axis) -> TableBasis:
        """Return a basis of the tables on two axes that obey `directions`."""
        directions = (self.get_direction(first.column), self.get_direction(second.column))
        return build_product_basis((first, second), directions)

    @cached_property
    def standard_deviations(self) -> Vector:
        """The weighted standard deviation of each column of `points`, which is 0 for a constant column."""
        return self.data.compute_standard_deviations(self.points)

    @cached_property
    def _source_scales(self) -> Vector:
        """The weighted standard deviation of each of the recipe's features, or 1 for a constant one."""
        is_source = self.points is self.data.points
        deviations = self.standard_deviations if is_source else self.data.compute_standard_deviations(self.data.points)
        return np.where(deviations > 0, deviations, 1.0)

    def compute_scales(self) -> Vector:
        """Return the unit in which each column of `points` is penalized. That of a ramp or a table is 1."""
        scales = np.ones(self.data.points.feature_count)
        if self.options.standardize and self.scaling != "none":
            scales = np.sqrt(self._source_scales) if self.scaling == "pareto" else self._source_scales
        if self.points is self.data.points:
            return scales
        scales = scales[self.ramps.linear_features]
        return np.append(scales, np.ones(self.points.feature_count - len(scales)))

    def build_regularizer(self) -> Regularizer:
        """Return the sign constraints on the coefficients, with no penalty."""
        unconstrained = Regularizer.unconstrained(self.points.feature_count)
        if self.directions is None:
            return unconstrained
        table_directions = np.repeat([float(table.is_nonnegative) for table in self.tables], self._table_ranks)
        directions = np.append(self.directions[self.ramps.sources], table_directions)
        lower = np.where(directions > 0, 0, -np.inf)
        upper = np.where(directions < 0, 0, np.inf)
        return replace(unconstrained, lower=lower, upper=upper)

    def list_feature_names(self) -> Sequence[str]:
        """Return the name of each column of `points`."""
        names = self.data.features
        ramp_names = (
            f"{names[feature]} from {low!r} to {high!r}"
            for feature, lows, highs in self.ramps.spans
            for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
        )
        table_names = (
            f"{table.axes[0].column}:{table.axes[1].column} basis table {index + 1}"
            for table in self.tables
            for index in range(table.rank)
        )
        return [*(names[feature] for feature in self.ramps.linear_features.tolist()), *ramp_names, *table_names]

    def build_model(
        self, a: Matrix, b: Vector, positive: Sequence[int], negative: Sequence[int] | None
    ) -> AdditiveModel:
        """Convert the hyperplanes `a` (k, columns of `points`) and `b` (k,) to a model on the recipe's features.

        `positive` and `negative` give each hyperplane's two class indices. A multinomial model has no `negative`.
        """
        table_starts = a.shape[1] - np.cumsum(self._table_ranks[::-1], dtype=np.intp)[::-1]
        column_coefficients, *table_coefficients = np.split(a, table_starts, axis=1)
        weights, rises = self.ramps.split_coefficients(column_coefficients)
        terms: list[Term] = [LinearTerm(weights)]
        curve_term = CurveTerm.from_rises(self.ramps, rises)
        if curve_term is not None:
            terms.append(curve_term)
        tables = [table.build_table(values) for table, values in zip(self.tables, table_coefficients, strict=True)]
        joint_terms = [TableTerm(self.data.recipe, tables)] if tables else []
        return AdditiveModel(-b, terms, positive, negative, joint_terms=joint_terms)


def find_curve_features(data: Dataset, curves: str | Sequence[str | int] | None) -> Indices:
    """Return the indices of the features that the option `curves` selects."""
    if curves is None or curves == "none":
        return np.empty(0, dtype=np.intp)
    if isinstance(curves, str):
        return data.recipe.find_numeric_features()
    return _resolve_numeric_features(data, "curves", curves)


def find_all_curve_features(data: Dataset, options: ProgramOptions) -> Indices:
    """Return the features that `curves` selects, and those of the numeric columns that `interactions` lists."""
    features = find_curve_features(data, options.curves)
    paired = {*pair for pair in resolve_column_pairs(data, options.interactions)}.difference(data.recipe.categories)
    return np.union1d(features, _resolve_numeric_features(data, "interactions", list(paired))) if paired else features


def choose_segment_count(data: Dataset, curve_count: int) -> int:
    """Return the segments per curve: about the cube root of the effective row count outside the largest class."""
    class_sizes = find_observations(data).compute_effective_sizes(get_weights(data), data.codes)
    minority_size = class_sizes.sum() - class_sizes.max()
    segment_count = min(minority_size ** (1 / 3), TARGET_TOTAL_SEGMENTS / max(curve_count, 1))
    return int(np.clip(round(segment_count), MIN_SEGMENTS, MAX_SEGMENTS))


def _choose_curve_knots(data: Dataset, features: Indices) -> dict[int, Vector]:
    """Return the knots of each of `features` that has more than two. With two, a curve would be linear."""
    if not len(features):
        return {}
    segment_count = choose_segment_count(data, len(features))
    cell_count = len(data.codes) * len(features) * segment_count
    if cell_count > MAX_RAMP_CELLS:
        raise TooLarge(
            f"Curves on {len(features):,} columns would take {cell_count:,} cells, over the limit of "
            f"{MAX_RAMP_CELLS:,}. Name fewer columns in curves, or use method=auto, which fits them on a sample."
        )
    knots_by_feature = choose_feature_knots(data, features, segment_count)
    return {feature: knots for feature, knots in knots_by_feature.items() if len(knots) > 2}


def resolve_directions(data: Dataset, options: ProgramOptions) -> Vector | None:
    if not (options.increasing or options.decreasing):
        return None
    if len(data.classes) > 2:
        raise InvalidOption(
            f"increasing and decreasing require two classes, and there are {len(data.classes)}. "
            "Leave them out, or fit one class against the rest."
        )
    increasing = _resolve_numeric_features(data, "increasing", options.increasing or ())
    decreasing = _resolve_numeric_features(data, "decreasing", options.decreasing or ())
    conflicts = np.intersect1d(increasing, decreasing)
    if len(conflicts):
        name = data.features[int(conflicts[0])]
        raise InvalidOption(f"{format_value(name)} is in both increasing and decreasing. Pick one.")
    directions = np.zeros(data.points.feature_count)
    directions[increasing] = 1
    directions[decreasing] = -1
    return directions


def _resolve_numeric_features(data: Dataset, option: str, references: Sequence[str | int]) -> Indices:
    """Return the indices of the numeric features of the columns that `option` lists."""
    features = []
    for name in [data.resolve_column(option, reference) for reference in references]:
        offset = data.recipe.get_encoder(name).numeric_offset
        if offset is None:
            raise InvalidOption(
                f"{option}: the column {format_value(name)} holds categories, which have no order. "
                "Leave it out, or write it as numbers."
            )
        features.append(data.recipe.feature_indices[name][offset])
    return np.unique(features).astype(np.intp)
