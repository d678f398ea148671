"""Writes a model's `coefficients`, and the notes on them."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from linsep.errors.messages import format_count, format_values
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import INTERCEPT, Coefficient, Note
from linsep.training.fitted import CoefficientTable, FittedModel


def build_coefficients(table: CoefficientTable) -> list[Coefficient]:
    inference = table.inference
    columns = {
        "estimate": table.estimates,
        "standard_error": inference.standard_errors,
        "p_value": inference.p_values,
        "low": inference.low,
        "high": inference.high,
    }
    return [
        Coefficient(feature=feature, **{name: _replace_nan(values.item(row)) for name, values in columns.items()})
        for row, feature in enumerate(_list_row_names(table))
    ]


def _list_row_names(table: CoefficientTable) -> list[str]:
    return [INTERCEPT, *table.features] if table.has_intercept else list(table.features)


def _replace_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


def build_coefficient_notes(data: Dataset, fitted: FittedModel) -> Iterator[Note]:
    if fitted.missing_table_reason:
        yield Note(
            code="no-coefficients",
            message=f"The model has no standard errors or intervals. They require {fitted.missing_table_reason}.",
        )
    table = fitted.coefficient_table
    if table is None:
        return
    is_aliased = np.isnan(table.estimates)
    if is_aliased.any():
        names = list(compress(_list_row_names(table), is_aliased))
        yield Note(
            code="aliased",
            message=f"There is no estimate for {format_count(len(names), 'aliased feature')}: {format_values(names)}. "
            "An aliased feature is a linear combination of the intercept and the features before it, and has weight 0.",
            columns=list(names),
        )
    is_incomplete = np.isnan(table.inference).any(axis=0) & ~is_aliased
    if is_incomplete.any():
        names = list(compress(_list_row_names(table), is_incomplete))
        yield Note(
            code="inference-incomplete",
            message=f"Part of the inference for {format_values(names)} is null: the information matrix is numerically "
            "singular, or a profile did not converge. Check those columns for extreme values.",
            columns=list(names),
        )
    yield from _build_assumption_notes(data)


def _build_assumption_notes(data: Dataset) -> Iterator[Note]:
    if data.weights is not None and (data.weights % 1).any():
        yield Note(
            code="weights-as-counts",
            message="The standard errors, intervals and p-values take each weight as a number of observations, but "
            "some weights are not integers. They are not valid for sampling weights.",
        )
    if data.groups is not None:
        yield Note(
            code="groups-ignored",
            message="The standard errors, intervals and p-values assume independent rows, and ignore groups. If the "
            "rows of a group are correlated, the intervals may be too narrow.",
        )
