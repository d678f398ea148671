"""The SQL expression of a pair's table.

A cell is read from a string of fixed-width numbers, at a computed offset. A CASE with a branch for each cell would
need the cell's index in each branch, and DuckDB would plan all those copies.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from linsep.errors import require
from linsep.model.terms.axes import Axis
from linsep.numerics.arrays import Matrix
from linsep.recipe import NumericEncoder, Recipe, sql

# The longest shortest representation of a double, such as -1.2345678901234567e-100, has this many characters.
_NUMBER_WIDTH = 24


class TableWriter:
    """In each method, the array `values` has one dimension for each of `axes`."""

    def __init__(self, recipe: Recipe, context: sql.Context) -> None:
        self._recipe = recipe
        self._context = context

    def render_table(self, axes: Sequence[Axis], values: Matrix, tested_count: int = 0) -> sql.Expression:
        """Return `values` interpolated at a row, or NULL if a value of the row is unknown.

        The first `tested_count` axes are known to have no missing number. Each such test is written as few times as
        possible, since DuckDB is slow to plan it.
        """
        if tested_count == len(axes):
            return self._render_interpolation(axes, values)
        axis = axes[tested_count]
        if_present = self.render_table(axes, values, tested_count + 1)
        if not axis.knots:
            return if_present
        if_missing = sql.format_number(None)
        if axis.has_extra_level:
            other_axes = [other for other in axes if other is not axis]
            if_missing = self.render_table(other_axes, np.asarray(values.take(-1, axis=tested_count)), tested_count)
        tests = self._get_numeric_encoder(axis).render_missing_branches(self._context, None)
        return sql.render_case([(condition, if_missing) for condition, _ in tests], if_present)

    def _render_interpolation(self, axes: Sequence[Axis], values: Matrix) -> sql.Expression:
        if not axes:
            return sql.format_number(values.item())
        index = self._render_level(axes[0])
        for axis in axes[1:]:
            level = self._render_level(axis)
            index = sql.fill_template(":index * :size + :level", index=index, size=axis.level_count, level=level)
        offset = sql.fill_template("CAST(:width * :index + 1 AS INTEGER)", width=_NUMBER_WIDTH, index=index)

        def interpolate_cells(cells: Matrix, dimension: int) -> sql.Expression:
            if dimension == len(axes):
                return _render_cell(cells, offset)
            low = interpolate_cells(cells, dimension + 1)
            if not axes[dimension].knots:
                return low
            with np.errstate(over="ignore", invalid="ignore"):
                rises = np.diff(cells, axis=dimension, append=cells.take([-1], axis=dimension))
            fraction = self._render_fraction(axes[dimension])
            rise = interpolate_cells(rises, dimension + 1)
            return sql.fill_template(":low + :fraction * :rise", low=low, fraction=fraction, rise=rise)

        return interpolate_cells(values, 0)

    def _render_level(self, axis: Axis) -> sql.Expression:
        """Return the row's level. On a numeric axis it is the last knot at or below the value, or else the first."""
        if not axis.knots:
            encoder = self._recipe.categories[axis.column]
            levels = axis.list_category_levels(encoder.values)
            missing_level = None if encoder.fill is None else levels[encoder.values.index(encoder.fill)]
            return encoder.render_sql(levels, self._context, missing_level, None)
        return self._get_numeric_encoder(axis).render_function(partial(_render_knot_index, axis.knots), self._context)

    def _render_fraction(self, axis: Axis) -> sql.Expression:
        return self._get_numeric_encoder(axis).render_function(
            partial(_render_knot_fraction, axis.knots), self._context
        )

    def _get_numeric_encoder(self, axis: Axis) -> NumericEncoder:
        encoder = self._recipe.get_encoder(axis.column)
        assert isinstance(encoder, NumericEncoder)
        return encoder


def _render_knot_index(knots: Sequence[float], value: sql.Expression) -> sql.Expression:
    branches = [
        (sql.fill_template(":value < :knot", value=value, knot=knot), sql.format_number(level))
        for level, knot in enumerate(knots[1:])
    ]
    return sql.render_case(branches, sql.format_number(len(knots) - 1))


def _render_knot_fraction(knots: Sequence[float], value: sql.Expression) -> sql.Expression:
    """Return how far `value` is from its level to the next, from 0 to 1."""
    zero = sql.format_number(0)
    branches = [(sql.fill_template(":value < :knot", value=value, knot=knots[0]), zero)]
    for left, right in pairwise(knots):
        fraction = sql.fill_template("(:value - :left) / :width", value=value, left=left, width=right - left)
        branches.append((sql.fill_template(":value < :knot", value=value, knot=right), fraction))
    return sql.render_case(branches, zero)


def _render_cell(cells: Matrix, offset: sql.Expression) -> sql.Expression:
    require(bool(np.isfinite(cells).all()), "The model's score overflows: a difference in a pair's table is infinite.")
    text = "".join(repr(value).ljust(_NUMBER_WIDTH) for value in cells.ravel().tolist())
    template = f"SUBSTR(:text, :offset, {_NUMBER_WIDTH})"
    return sql.cast_to_double(sql.fill_template(template, text=sql.quote_text(text), offset=offset))
