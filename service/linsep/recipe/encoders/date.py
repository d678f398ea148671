"""The encoder of dates: a trend, and optionally the month and the weekday."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.recipe import sql
from linsep.recipe.columns import RawColumns
from linsep.recipe.date_syntax import EPOCH, MONTH_NAMES, WEEKDAY_NAMES
from linsep.recipe.encoders.base import Point, format_feature_name
from linsep.recipe.encoders.date_sql import render_calendar_indices, render_days
from linsep.recipe.encoders.numeric import FunctionRenderer, NumericEncoder
from linsep.recipe.matrix_builders import MatrixBuilder
from linsep.recipe.notations import DateNotation
from linsep.schemas.effects import Effect

CALENDAR_CYCLES = (MONTH_NAMES, WEEKDAY_NAMES)


@dataclass(frozen=True)
class DateEncoder(NumericEncoder):
    """The days since 1970-01-01, followed by a 0/1 feature for each of `calendar`.

    A month or a weekday that is not in `calendar` contributes 0, so no date is unknown.
    """

    notation: DateNotation = field(default_factory=DateNotation)
    calendar: Sequence[str] = ()
    """The names of months and of weekdays."""
    requires_text: ClassVar[bool] = True

    def learn(self, columns: RawColumns, weights: Vector | None) -> Self:
        encoder = super().learn(columns, weights)
        if not self.notation.has_calendar:
            return encoder
        values = columns.get_vector(self.name)
        days = np.unique(np.floor(values[~np.isnan(values)]))
        month_indices, weekday_indices = _compute_cycle_indices(days)
        months = [MONTH_NAMES[index] for index in np.unique(month_indices)]
        weekdays = [WEEKDAY_NAMES[index] for index in np.unique(weekday_indices)]
        # Dates that are all the first of a month stand for whole months.
        dates = days.astype("datetime64[D]")
        if (dates == dates.astype("datetime64[M]")).all():
            weekdays = []
        return replace(
            encoder, calendar=tuple(name for names in (months, weekdays) if len(names) > 1 for name in names)
        )

    @property
    def features(self) -> list[str]:
        return [*super().features, *(format_feature_name(self.name, name) for name in self.calendar)]

    @property
    def indicators(self) -> Mapping[str, int]:
        return {**super().indicators, **self._calendar_offsets}

    @property
    def one_hot_groups(self) -> list[Sequence[int]]:
        offsets = self._calendar_offsets
        groups = ([offsets[name] for name in cycle if name in offsets] for cycle in CALENDAR_CYCLES)
        return [group for group in groups if group]

    @property
    def has_closed_form_variance(self) -> bool:
        return not self.calendar

    @cached_property
    def _calendar_offsets(self) -> dict[str, int]:
        start = 1 if self.fill is None else 2
        return {name: offset for offset, name in enumerate(self.calendar, start)}

    def encode(self, columns: RawColumns, builder: MatrixBuilder, indices: Sequence[int]) -> Mask | None:
        if self.calendar:
            values = columns.get_vector(self.name)
            rows = np.flatnonzero(~np.isnan(values))
            offsets = self._calendar_offsets
            for cycle, cycle_indices in zip(CALENDAR_CYCLES, _compute_cycle_indices(values[rows]), strict=True):
                features = np.array([indices[offsets[name]] if name in offsets else -1 for name in cycle])[
                    cycle_indices
                ]
                builder.set_ones(rows[features >= 0], features[features >= 0])
        return super().encode(columns, builder, indices)

    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        # The unit of a number is judged by its magnitude, which the general reader does.
        if not (value is None or type(value) is str) or not super().encode_one(value, point, indices):
            return False
        if value is not None and self.calendar:
            day = EPOCH + timedelta(days=math.floor(point[indices[0]]))
            for name in (MONTH_NAMES[day.month - 1], WEEKDAY_NAMES[day.weekday()]):
                if name in self._calendar_offsets:
                    point[indices[self._calendar_offsets[name]]] = 1.0
        return True

    def build_effect(self, weights: Sequence[float]) -> dict[str, Any]:
        categories = {name: weights[offset] for name, offset in self._calendar_offsets.items()}
        return super().build_effect(weights) | ({"categories": categories} if categories else {})

    def extract_weights(self, effect: Effect) -> list[float]:
        categories = effect.categories or {}
        return [*super().extract_weights(effect), *(categories.get(name, 0.0) for name in self.calendar)]

    def render_value(self, context: sql.Context) -> sql.Expression:
        return render_days(self.name, self.notation.format, context.dialect)

    def render_function(self, render_body: FunctionRenderer, context: sql.Context) -> sql.Expression:
        if not self.calendar and self.notation.format is None:
            return super().render_function(render_body, context)
        return sql.bind_value(self.render_value(context), render_body)

    def render_contribution(
        self, render_trend: FunctionRenderer, weights: Sequence[float], context: sql.Context
    ) -> sql.Expression:
        def render_sum(days: sql.Expression) -> sql.Expression:
            return sql.render_sum([render_trend(days), *self._render_calendar(days, weights)])

        return self.render_function(render_sum, context)

    def _render_calendar(self, days: sql.Expression, weights: Sequence[float]) -> list[sql.Expression]:
        summands = []
        offsets = self._calendar_offsets
        for cycle, index in zip(CALENDAR_CYCLES, render_calendar_indices(days), strict=True):
            branches = [
                (sql.format_number(number), sql.format_number(weights[offsets[name]]))
                for number, name in enumerate(cycle)
                if name in offsets
            ]
            if branches:
                summands.append(sql.render_case(branches, sql.format_number(0), index))
        return summands


def _compute_cycle_indices(days: Vector) -> tuple[Indices, Indices]:
    """Return the indices in `MONTH_NAMES` and in `WEEKDAY_NAMES` of `days` (n,) since 1970-01-01."""
    whole_days = np.floor(days).astype(np.intp)
    months = whole_days.astype("datetime64[D]").astype("datetime64[M]").astype(np.intp)
    return months % 12, (whole_days + EPOCH.weekday()) % 7
