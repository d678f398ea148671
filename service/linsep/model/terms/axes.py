"""The axes of the tables of pairs, and the position of a row along them. Shapes use n rows and a axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.model.terms.ramps import Ramps
from linsep.numerics.arrays import Indices, Matrix
from linsep.points import Points
from linsep.recipe import Recipe
from linsep.schemas.effects import TableAxis


@dataclass(frozen=True)
class Axis:
    """The levels of one column in a table: its `knots` or its `categories`, and then any extra level."""

    column: str
    knots: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    has_extra_level: bool = False
    """For the missing values of a numeric column, or for the categories that are not listed."""

    @classmethod
    def from_document(cls, column: str, axis: TableAxis) -> Self:
        return cls(column, tuple(axis.knots or ()), tuple(axis.categories or ()), bool(axis.missing or axis.other))

    @property
    def level_count(self) -> int:
        return len(self.knots) + len(self.categories) + self.has_extra_level

    def to_document(self) -> TableAxis:
        if self.knots:
            return TableAxis(knots=list(self.knots), missing=True if self.has_extra_level else None)
        return TableAxis(categories=list(self.categories), other=True if self.has_extra_level else None)

    def list_category_levels(self, categories: Sequence[str]) -> list[int]:
        """Return the level of each of the column's `categories`."""
        levels = {category: level for level, category in enumerate(self.categories)}
        return [levels.get(category, len(levels)) for category in categories]


class AxisLocator:
    """Locates points along `axes`, which are of distinct columns and have two or more levels each."""

    def __init__(self, recipe: Recipe, axes: Sequence[Axis]) -> None:
        self.level_counts = np.array([axis.level_count for axis in axes], np.intp)
        self.first_features = np.array([recipe.feature_indices[axis.column][0] for axis in axes], np.intp)
        self._numeric_axes = np.flatnonzero([bool(axis.knots) for axis in axes])
        knots = {self.first_features.item(index): np.array(axis.knots) for index, axis in enumerate(axes) if axis.knots}
        self._ramps = Ramps(len(recipe.features), knots)
        self._first_ramps = self._ramps.curve_indices.searchsorted(np.arange(len(knots)))

        # Each indicator feature selects one level of one axis.
        selections: list[tuple[int, int, int]] = []
        for index, axis in enumerate(axes):
            if not axis.knots:
                levels = axis.list_category_levels(recipe.categories[axis.column].values)
                features = recipe.feature_indices[axis.column]
                selections += ((feature, index, level) for feature, level in zip(features, levels, strict=True))
            elif axis.has_extra_level:
                selections.append((recipe.missing_indicators[self.first_features.item(index)], index, len(axis.knots)))
        self._indicator_features, axis_indices, selected_levels = np.array(selections, np.intp).reshape(-1, 3).T.copy()
        self._indicator_levels = np.zeros((len(selections), len(axes)))
        self._indicator_levels[np.arange(len(selections)), axis_indices] = selected_levels

    def locate_points(self, points: Points) -> tuple[Indices, Matrix]:
        """Return `segments` and `fractions`, each (n, a): a row lies that fraction of the way to level segment + 1."""
        if len(self._indicator_features):
            positions = points.take_columns(self._indicator_features) @ self._indicator_levels
        else:
            positions = np.zeros((len(points), len(self.level_counts)))
        if len(self._numeric_axes):
            ramps = self._ramps.evaluate(points.take_columns(self._ramps.curve_features).to_array())
            # The level of a missing value is above the position of its fill.
            numeric_positions = np.add.reduceat(ramps, self._first_ramps, axis=1)
            positions[:, self._numeric_axes] = np.maximum(positions[:, self._numeric_axes], numeric_positions)
        segments = np.minimum(positions.astype(np.intp), self.level_counts - 2)
        return segments, positions - segments
