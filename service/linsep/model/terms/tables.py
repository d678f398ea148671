"""The term of pairs of columns. Each pair has a table, which is interpolated linearly along a numeric axis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linsep.model.terms.axes import Axis, AxisLocator
from linsep.model.terms.base import find_imputed_cells
from linsep.model.terms.joint import JointTerm
from linsep.model.terms.table_sql import TableWriter
from linsep.numerics.arrays import Indices, Matrix
from linsep.points import Points
from linsep.recipe import Recipe, sql
from linsep.recipe.missing_values import ImputedValues
from linsep.schemas.effects import EffectTable

# Bounds the rounding error of an interpolated value, relative to the table's largest absolute value.
_RELATIVE_ROUNDING = 1e-12


@dataclass(frozen=True)
class Table:
    axes: tuple[Axis, Axis]
    values: Matrix
    """(levels of the first axis, levels of the second axis, k): the contribution to each of k scores."""

    @property
    def columns(self) -> tuple[str, str]:
        return self.axes[0].column, self.axes[1].column


class TableTerm(JointTerm):
    """All of a model's tables, for n rows and k scores. A table contributes its mean if a value is imputed."""

    def __init__(self, recipe: Recipe, tables: Sequence[Table], means: Matrix | None = None) -> None:
        """`tables` is not empty, and a column has the same axis in each of them. `means` is 0 by default."""
        score_count = tables[0].values.shape[2]
        means = np.zeros((score_count, len(tables))) if means is None else means
        super().__init__(recipe, [table.columns for table in tables], means)
        self.tables = tables
        axes = {axis.column: axis for table in tables for axis in table.axes}
        indices = {column: index for index, column in enumerate(axes)}
        self._locator = AxisLocator(recipe, list(axes.values()))
        self._first_axes = np.array([indices[table.axes[0].column] for table in tables])
        self._second_axes = np.array([indices[table.axes[1].column] for table in tables])
        self._strides = self._locator.level_counts[self._second_axes]
        self._cells = np.concatenate([table.values.reshape(-1, score_count) for table in tables])
        cell_counts = self._locator.level_counts[self._first_axes] * self._strides
        self._offsets = cell_counts.cumsum() - cell_counts

    @cached_property
    def coefficients(self) -> Matrix:
        return self._cells.T

    @property
    def derived_feature_count(self) -> int:
        """Four cells of each table, and the ramps that locate a row."""
        return 4 * len(self.tables) + int(self._locator.level_counts.sum())

    def evaluate_effects(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        segments, fractions = self._locator.locate_points(points)
        first_fractions = fractions.take(self._first_axes, axis=1)[..., None]
        second_fractions = fractions.take(self._second_axes, axis=1)[..., None]
        corners = segments.take(self._first_axes, axis=1) * self._strides
        corners += segments.take(self._second_axes, axis=1)
        corners += self._offsets

        def interpolate_second_axis(cells: Indices) -> Matrix:
            return _interpolate_values(
                self._cells.take(cells, axis=0), self._cells.take(cells + 1, axis=0), second_fractions
            )

        lower = interpolate_second_axis(corners)
        upper = interpolate_second_axis(corners + self._strides)
        contributions = _interpolate_values(lower, upper, first_fractions)
        is_imputed = find_imputed_cells(imputed, self._locator.first_features, len(points))
        if is_imputed is not None:
            rows, tables = np.nonzero(is_imputed[:, self._first_axes] | is_imputed[:, self._second_axes])
            contributions[rows, tables] = self.means.T[tables]
        return contributions

    def build_effect(self, effect_index: int, score_index: int) -> dict[str, Any]:
        table = self.tables[effect_index]
        axes = [axis.to_document() for axis in table.axes]
        return {"table": EffectTable(axes=axes, values=table.values[:, :, score_index].tolist())}

    def render_sql(self, context: sql.Context, averages_unknown: bool) -> Iterator[sql.Expression]:
        for table, mean in zip(self.tables, self.means[0], strict=True):
            effect = TableWriter(self.recipe, context).render_table(table.axes, table.values[:, :, 0])
            if averages_unknown:
                effect = sql.fill_template("COALESCE(:effect, :mean)", effect=effect, mean=mean)
            yield effect

    def bound_rounding_errors(self, points: Points) -> Matrix:
        max_values: Matrix = np.maximum.reduceat(np.abs(self._cells), self._offsets)
        return _RELATIVE_ROUNDING * max_values.sum(axis=0, keepdims=True)


def _interpolate_values(low: Matrix, high: Matrix, fractions: Matrix) -> Matrix:
    """Return the interpolant, which is exact at both ends. It overwrites `low` and `high`."""
    low *= 1 - fractions
    high *= fractions
    low += high
    return low
