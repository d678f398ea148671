"""Formats a model's columns in order of importance, with each one's contribution to the score."""

from collections import Counter
from collections.abc import Iterator

from linsep.cli.console import escape_unprintable
from linsep.cli.tabular import format_cell, format_list, format_records
from linsep.schemas.effects import Effect, EffectTable, TableAxis
from linsep.schemas.model import Model

_MAX_EFFECTS = 40
_MAX_CATEGORIES = 6


def format_effects(model: Model) -> Iterator[str]:
    effects = model.effects or []
    if model.effects is None and model.hyperplane:
        weights = zip(model.features, model.hyperplane.a, strict=True)
        effects = [Effect(column=feature, importance=None, weight=weight) for feature, weight in weights]
    baseline = 0.0 - model.hyperplane.b if model.hyperplane else model.baseline
    if baseline is not None:
        rule = (
            "it is above 0" if model.threshold is None else f"its probability is above {format_cell(model.threshold)}"
        )
        yield ""
        positive = escape_unprintable(model.positive)
        yield f"The score is {format_cell(baseline)} plus the effects. A row is {positive} if {rule}."
    elif effects:
        yield ""
    used = [effect for effect in effects if effect.importance or any(_list_contributions(effect))]
    rows = [
        {"column": effect.column, "importance": effect.importance, "effect": _format_effect(effect, model) or None}
        for effect in used[:_MAX_EFFECTS]
    ]
    if rows:
        yield from format_records(rows)
    omitted_count = len(used) - len(rows) + (model.effects_left_out or 0)
    if omitted_count:
        yield f"... and {omitted_count:,} more in --json."
    if len(used) < len(effects):
        yield f"There is no effect for {len(effects) - len(used):,} of the {len(effects):,} columns."


def _list_contributions(effect: Effect) -> list[float | None]:
    curve = effect.curve.values if effect.curve else ()
    return [effect.weight, effect.missing, *(effect.categories or effect.words or {}).values(), *curve]


def _format_product(columns: list[str], model: Model) -> str:
    factors = []
    for column, exponent in Counter(columns).items():
        center = (model.centers or {}).get(column)
        factor = escape_unprintable(column)
        if center:
            factor = f"({factor} {'-' if center > 0 else '+'} {abs(center):.15g})"
        factors.append(factor if exponent == 1 else f"{factor}^{exponent}")
    return " * ".join(factors)


def _format_table(table: EffectTable) -> str:
    """Format the size of a pair's table, and its highest and lowest cells."""
    first, second = map(_list_level_names, table.axes)
    cells = [
        (value, f"({row_name}, {column_name})")
        for row_name, row in zip(first, table.values, strict=True)
        for column_name, value in zip(second, row, strict=True)
    ]
    low, high = (f"{value:+.3g} at {levels}" for value, levels in (min(cells), max(cells)))
    return f"{len(first)} x {len(second)} table, from {low} to {high}"


def _list_level_names(axis: TableAxis) -> list[str]:
    names = axis.categories or [f"{knot:.4g}" for knot in axis.knots or ()]
    if axis.missing or axis.other:
        return [*names, "missing" if axis.missing else "other"]
    return names


def _format_effect(effect: Effect, model: Model) -> str:
    parts = []
    if effect.weight is not None and effect.columns:
        parts.append(f"{format_cell(effect.weight)} * {_format_product(effect.columns, model)}")
    elif effect.weight is not None:
        parts.append(f"{format_cell(effect.weight)} per unit")
    contributions = effect.categories or effect.words
    if contributions:
        ranked = sorted(contributions.items(), key=lambda item: -abs(item[1]))
        parts.append(format_list([f"{value} {contribution:+.3g}" for value, contribution in ranked], _MAX_CATEGORIES))
    curve = effect.curve
    if curve is not None:
        parts.append(format_list([f"{y:+.3g} at {x:.4g}" for x, y in zip(curve.knots, curve.values, strict=True)]))
    if effect.table is not None:
        parts.append(_format_table(effect.table))
    if effect.missing is not None:
        parts.append(f"{effect.missing:+.3g} if missing")
    return "; ".join(parts)
