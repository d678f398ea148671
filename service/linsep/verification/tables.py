"""Checks that a model's tables are the pairs of its options, and hold nothing that one column could carry."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linsep.errors.messages import format_value
from linsep.model import AdditiveModel, AxisLocator, Curve, Table, TableTerm
from linsep.numerics.arrays import Vector
from linsep.recipe.dataset import Dataset
from linsep.recipe.names import format_joint_name
from linsep.verification.report import require
from linsep.verification.scores import TrainingScores

# Relative to a table's largest absolute value. The marginals are removed by least squares with a rank tolerance.
_MARGINAL_TOLERANCE = 1e-5
# The rounding error of an interpolated rise, relative to the largest absolute value.
_RISE_TOLERANCE = 1e-14


def check_tables(options: dict[str, Any], scores: TrainingScores) -> Iterator[str]:
    tables = scores.additive_model.tables
    if not tables:
        return
    interactions = options.get("interactions", "none")
    # The curve of such a column cannot take a marginal that would make it nonmonotone.
    constrained = {*(options.get("increasing") or ()), *(options.get("decreasing") or ())}
    for table in tables:
        name = format_joint_name(table.columns)
        require(
            interactions == "auto" or (isinstance(interactions, list) and name in interactions),
            f"effects has a table for {format_value(name)}; options gives interactions={format_value(interactions)}.",
        )
        for column, marginal in zip(table.columns, _compute_marginals(table, scores.data), strict=True):
            require(
                column in constrained or marginal <= _MARGINAL_TOLERANCE * np.abs(table.values).max(),
                f"The table of {format_value(name)} does not average to 0 at each level of {format_value(column)}.",
            )
    yield "Each pair's table averages to 0 over the rows at each level of an unconstrained column, up to rounding."


def is_monotone_with_tables(model: AdditiveModel, column: str, feature: int, sign: int) -> bool:
    """Return whether the curve of `column` plus its tables, times `sign`, is nondecreasing whatever the other values.

    `feature` is the column's numeric feature. The model has one score.
    """
    slices = [
        Curve(feature, np.array(axis.knots), np.moveaxis(table.values[:, :, 0], index, 1)[:, : len(axis.knots)])
        for table in model.tables
        for index, axis in enumerate(table.axes)
        if axis.column == column and axis.knots
    ]
    if not slices:
        return True
    curves = [*slices, *(curve for curve in model.curves if curve.feature == feature)]
    knots = np.unique(np.concatenate([curve.knots for curve in curves]))
    # A table has one curve for each level of its other axis, and the least rise among those is the worst case.
    least_rises = sum((sign * np.diff(curve.evaluate(knots), axis=0)).min(axis=1) for curve in curves)
    return bool(np.min(least_rises) >= -_RISE_TOLERANCE * sum(np.abs(curve.heights).max() for curve in curves))


def _compute_marginals(table: Table, data: Dataset) -> Vector:
    """Return, for each axis, the largest absolute sum of the weighted contributions at one of its levels.

    A row between two knots counts toward each in proportion to its nearness.
    """
    contributions = TableTerm(data.recipe, [table]).compute_scores(data.points, None)
    contributions *= data.normalize_weights()[:, None]
    segments, fractions = AxisLocator(data.recipe, table.axes).locate_points(data.points)
    sums = np.zeros((2, max(table.values.shape[:2]), contributions.shape[1]))
    for index, level_sums in enumerate(sums):
        upper_parts = fractions[:, index, None] * contributions
        np.add.at(level_sums, segments[:, index], contributions - upper_parts)
        np.add.at(level_sums, segments[:, index] + 1, upper_parts)
    largest: Vector = np.abs(sums).max(axis=(1, 2))
    return largest
