"""The axes of a pair's table, and the bases of tables that a solver can fit with bounds on its coefficients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value
from linsep.model import Axis, Table
from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset

type ColumnPair = tuple[str, str]


@dataclass(frozen=True)
class Resolution:
    """The largest number of levels of an axis, besides the one for missing values."""

    max_knots: int
    max_categories: int


FINE = Resolution(max_knots=32, max_categories=64)
"""For a table with a prior that smooths it. The days of a month fit."""
COARSE = Resolution(max_knots=6, max_categories=16)
"""For a table whose cells are columns of the design matrix."""


@dataclass(frozen=True)
class TableBasis:
    """The tables that are linear combinations of r basis tables."""

    axes: tuple[Axis, Axis]
    cells: Matrix
    """Shape (cells in row-major order, r)."""
    is_nonnegative: bool = False
    """Whether the coefficients must be at least 0, which makes the table monotone where an option requires it."""

    @property
    def rank(self) -> int:
        return int(self.cells.shape[1])

    def build_table(self, coefficients: Matrix) -> Table:
        """Return the table for `coefficients` (k, r)."""
        values = self.cells @ coefficients.T
        return Table(self.axes, values.reshape(self.axes[0].level_count, self.axes[1].level_count, -1))


def can_be_paired(recipe: Recipe, column: str) -> bool:
    return column in recipe.categories or recipe.get_encoder(column).numeric_offset is not None


def resolve_column_pairs(data: Dataset, interactions: str | Sequence[str] | None) -> list[ColumnPair]:
    """Return the distinct pairs that the option `interactions` lists, which is none for `auto`."""
    if interactions is None or isinstance(interactions, str):
        return []
    pairs: dict[frozenset[str], ColumnPair] = {}
    for text in interactions:
        pair = _resolve_column_pair(data, text)
        if pair[0] == pair[1]:
            raise InvalidOption(f"interactions: {format_value(text)} names one column twice. Use curves for that.")
        for column in pair:
            if not can_be_paired(data.recipe, column):
                raise InvalidOption(
                    f"interactions: the column {format_value(column)} holds neither numbers nor categories."
                )
        pairs.setdefault(frozenset(pair), pair)
    return list(pairs.values())


def _resolve_column_pair(data: Dataset, text: str) -> ColumnPair:
    """A column's name may contain a colon too, so each colon of `text` is tried as the separator."""
    pairs = []
    error = InvalidOption(f"interactions: expected two columns as a:b; got {format_value(text)}.")
    for index in (index for index, character in enumerate(text) if character == ":"):
        try:
            first = data.resolve_column("interactions", text[:index])
            pairs.append((first, data.resolve_column("interactions", text[index + 1 :])))
        except InvalidOption as column_error:
            error = column_error
    if not pairs:
        raise error
    if len(pairs) > 1:
        raise InvalidOption(
            f"interactions: {format_value(text)} can be split into two columns in {len(pairs)} ways. "
            "Give the columns' positions, such as 1:2."
        )
    return pairs[0]


def build_axes(
    data: Dataset, columns: Sequence[str], curve_knots: Mapping[int, Vector], resolution: Resolution
) -> dict[str, Axis]:
    """Return the axis of each of `columns` that is not constant. `curve_knots` is by feature."""
    means = data.compute_means()
    axes = {}
    for column in columns:
        features = data.recipe.feature_indices[column]
        if column in data.recipe.categories:
            categories = data.recipe.categories[column].values
            axis = _build_categorical_axis(column, categories, means[features], resolution.max_categories)
        else:
            axis = _build_numeric_axis(data, column, curve_knots.get(features[0]), resolution.max_knots)
        if len(axis.knots) > 1 or len(axis.categories) > 1:
            axes[column] = axis
    return axes


def _build_categorical_axis(column: str, categories: Sequence[str], frequencies: Vector, max_count: int) -> Axis:
    if len(categories) <= max_count:
        return Axis(column, categories=tuple(categories))
    most_frequent = np.sort(np.argsort(-frequencies, kind="stable")[: max_count - 1])
    return Axis(column, categories=tuple(categories[index] for index in most_frequent), has_extra_level=True)


def _build_numeric_axis(data: Dataset, column: str, curve_knots: Vector | None, max_count: int) -> Axis:
    """The knots are the column's distinct values if those are few, and otherwise some or all of `curve_knots`."""
    feature = data.recipe.feature_indices[column][0]
    # A fill is one of the column's values, so the imputed rows add no knot.
    knots = np.unique(data.points.take_columns(np.array([feature])).to_array())
    if len(knots) > max_count:
        knots = knots[[0, -1]] if curve_knots is None else curve_knots
    if len(knots) > max_count:
        knots = knots[np.linspace(0, len(knots) - 1, max_count).round().astype(np.intp)]
    return Axis(column, knots=tuple(knots.tolist()), has_extra_level=feature in data.recipe.missing_indicators)


def build_product_basis(axes: tuple[Axis, Axis], directions: tuple[float, float]) -> TableBasis:
    """Return a basis that spans all tables on `axes` up to their marginals, or else a cone of monotone tables.

    A direction is +1 if the table must be nondecreasing along that axis, -1 if nonincreasing, and otherwise 0.
    """
    first, second = (build_steps(axis, direction) for axis, direction in zip(axes, directions, strict=True))
    if all(directions):
        # The conjunction and the disjunction of two steps are both monotone in each.
        cells = np.hstack([np.kron(first, second), -np.kron(1 - first, 1 - second)])
    elif directions[0]:
        cells = np.kron(first, np.eye(len(second)))
    elif directions[1]:
        cells = np.kron(np.eye(len(first)), second)
    else:
        cells = np.kron(first - first.mean(axis=0), second - second.mean(axis=0))
    return TableBasis(axes, np.asarray(cells, float), is_nonnegative=any(directions))


def build_steps(axis: Axis, direction: float) -> Matrix:
    """Return 0/1 functions of the level, one in each column: a ramp for each segment, and an indicator otherwise."""
    steps = np.eye(axis.level_count)
    if not axis.knots:
        return steps
    knot_count = len(axis.knots)
    ramps = np.tri(knot_count)
    steps[:knot_count, :knot_count] = 1 - ramps if direction < 0 else ramps
    # The first of these ramps is constant.
    return steps[:, 1:]
