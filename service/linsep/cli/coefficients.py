"""Formats a model's `coefficients` as a regression table, with odds ratios."""

import math
from collections.abc import Iterator, Sequence

from linsep.cli.console import escape_unprintable
from linsep.cli.tabular import format_list, format_table
from linsep.schemas.model import Coefficient, Model

_MIN_P_VALUE = 1e-4
_HEADER = ("feature", "estimate", "std. error", "95% interval", "odds ratio", "95% interval", "p")


def format_coefficients(model: Model) -> Iterator[str]:
    yield ""
    yield f"Log odds and odds ratios of {escape_unprintable(model.positive)}."
    yield from format_table(_HEADER, map(_format_row, model.coefficients or ()), right_aligned=range(1, len(_HEADER)))
    references = (model.options or {}).get("reference")
    if isinstance(references, list) and references:
        yield f"Reference categories: {format_list(references, len(references))}."
    if model.method == "firth":
        yield "Intervals and p-values are from the penalized profile likelihood."
    else:
        yield "Intervals and p-values are Wald's."


def _format_row(row: Coefficient) -> Sequence[str | None]:
    if row.estimate is None:
        return row.feature, "aliased", None, None, None, None, None
    return (
        row.feature,
        _format_number(row.estimate),
        _format_number(row.standard_error),
        f"{_format_number(row.low)} to {_format_number(row.high)}",
        _format_odds_ratio(row.estimate),
        f"{_format_odds_ratio(row.low)} to {_format_odds_ratio(row.high)}",
        _format_p_value(row.p_value),
    )


def _format_number(value: float | None) -> str:
    """Use four significant digits, with trailing zeros."""
    return "-" if value is None else f"{value:#.4g}".removesuffix(".")


def _format_odds_ratio(log_odds: float | None) -> str:
    """Add digits near 1, where a column in small units would otherwise show no effect."""
    if log_odds is None:
        return "-"
    if abs(log_odds) > 700:
        return f"exp({log_odds:.4g})"
    if 0 < abs(log_odds) < 0.01:
        return f"{math.exp(log_odds):.{min(1 - math.floor(math.log10(abs(log_odds))), 12)}f}"
    return _format_number(math.exp(log_odds))


def _format_p_value(p_value: float | None) -> str | None:
    if p_value is None:
        return None
    return f"<{_MIN_P_VALUE:.4f}" if p_value < _MIN_P_VALUE else f"{p_value:.4f}"
