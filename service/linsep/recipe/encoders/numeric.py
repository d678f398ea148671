"""Encoders for plain numbers, on which those for amounts and dates build, and for booleans."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from linsep.numerics.arrays import Mask, Vector
from linsep.recipe import sql
from linsep.recipe.columns import RawColumns
from linsep.recipe.encoders.base import ColumnEncoder, Point, format_feature_name
from linsep.recipe.matrix_builders import MatrixBuilder
from linsep.recipe.missing_values import MISSING, choose_numeric_fill
from linsep.recipe.notations import MAX_EXACT_INTEGER, BooleanNotation, Notation, NumberNotation
from linsep.schemas.effects import Effect

type FunctionRenderer = Callable[[sql.Expression], sql.Expression]
"""Maps the SQL for a column's value to that for a function of it."""


@dataclass(frozen=True)
class NumericEncoder(ColumnEncoder):
    """One feature for the value and, with a `fill`, an indicator feature that is 1 where the value is missing.

    The indicator's weight can offset any fill, so neither separability nor the unpenalized optimum depends on `fill`.
    """

    name: str
    fill: float | None = None
    notation: Notation = field(default_factory=NumberNotation)
    requires_text: ClassVar[bool] = False

    def learn(self, columns: RawColumns, weights: Vector | None) -> Self:
        """Return this encoder with what it learns from the training rows `columns`."""
        return replace(self, fill=choose_numeric_fill(columns.get_vector(self.name), weights))

    @property
    def features(self) -> list[str]:
        return [self.name] if self.fill is None else [self.name, format_feature_name(self.name, MISSING)]

    @property
    def indicators(self) -> Mapping[str, int]:
        return {} if self.fill is None else {MISSING: 1}

    @property
    def numeric_offset(self) -> int:
        return 0

    def accepts_text(self, text: str) -> bool:
        return self.notation.parse(text) is not None

    def encode(self, columns: RawColumns, builder: MatrixBuilder, indices: Sequence[int]) -> Mask | None:
        values = columns.get_vector(self.name)
        is_missing: Mask = np.isnan(values)
        if self.fill is None:
            builder.set_column(indices[0], np.where(is_missing, 0, values))
            return is_missing
        builder.set_column(indices[1], is_missing)
        builder.set_column(indices[0], np.where(is_missing, self.fill, values))
        return None

    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        if value is None and self.fill is not None:
            point[indices[0]] = self.fill
            point[indices[1]] = 1.0
            return True
        if type(value) not in (float, int):
            value = self.notation.parse(value)
        if type(value) not in (float, int) or not -MAX_EXACT_INTEGER < value < MAX_EXACT_INTEGER:
            return False
        point[indices[0]] = value
        return True

    def build_effect(self, weights: Sequence[float]) -> dict[str, Any]:
        if self.fill is None:
            return {"weight": weights[0]}
        return {"weight": weights[0], "missing": weights[0] * self.fill + weights[1]}

    def extract_weights(self, effect: Effect) -> list[float]:
        weight = effect.weight or 0.0
        if self.fill is None:
            return [weight]
        return [weight, (effect.missing or 0.0) - weight * self.fill]

    def render_sql(
        self, weights: Sequence[float], context: sql.Context, missing_score: float | None, unknown_score: float | None
    ) -> sql.Expression:
        def render_product(value: sql.Expression) -> sql.Expression:
            return sql.fill_template(":weight * :value", weight=weights[0], value=value)

        contribution = self.render_contribution(render_product, weights, context)
        return sql.render_case(self.render_missing_branches(context, missing_score), contribution)

    def render_contribution(
        self, render_trend: FunctionRenderer, weights: Sequence[float], context: sql.Context
    ) -> sql.Expression:
        """Return the contribution of a value that is not missing. `render_trend` gives that of the numeric feature."""
        return self.render_function(render_trend, context)

    def render_function(self, render_body: FunctionRenderer, context: sql.Context) -> sql.Expression:
        """Return the SQL for a function of the column's value, which `render_body` may use many times."""
        return render_body(self.render_value(context))

    def render_value(self, context: sql.Context) -> sql.Expression:
        """Return the SQL expression for the column's value as a number."""
        return sql.cast_to_double(sql.quote_identifier(self.name))

    def render_missing_branches(self, context: sql.Context, score: float | None) -> list[sql.Branch]:
        """Return the CASE branches that give `score` for a missing value.

        Text markers are tested in a column of any SQL type, because SQLite would cast each of them to 0.
        """
        markers = context.markers
        if markers.given is None:
            cell = self._render_lowercase()
            texts = frozenset(map(str.lower, markers.in_numeric_columns))
        else:
            cell = sql.render_cell_text(self.name)
            texts = markers.in_numeric_columns
        conditions = [sql.render_text_match(cell, texts, context.dialect)]
        if markers.numbers and isinstance(self.notation, NumberNotation):
            conditions.append(sql.render_number_match(self.render_value(context), markers.numbers))
        return [(condition, sql.format_number(score)) for condition in conditions]

    def _render_lowercase(self) -> sql.Expression:
        return sql.fill_template("LOWER(:cell)", cell=sql.render_cell_text(self.name))


@dataclass(frozen=True)
class BooleanEncoder(NumericEncoder):
    """True is 1 and false is 0."""

    notation: Notation = field(default_factory=BooleanNotation)

    def render_value(self, context: sql.Context) -> sql.Expression:
        return sql.fill_template(
            "CASE WHEN :cell IN ('true', '1', '1.0') THEN 1.0 WHEN :cell IN ('false', '0', '0.0') THEN 0.0 END",
            cell=self._render_lowercase(),
        )
