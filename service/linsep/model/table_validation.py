"""Checks the tables of a model document's pairs of columns."""

import math
from collections.abc import Sequence
from itertools import pairwise

from linsep.errors import require
from linsep.errors.messages import format_value
from linsep.model.documents import ScoreDocument
from linsep.model.terms import Axis
from linsep.recipe import Recipe
from linsep.schemas.effects import TableAxis


def check_tables(scores: Sequence[ScoreDocument], recipe: Recipe) -> None:
    """Raise `InvalidData` for an inconsistent table. The effects' columns must be columns of `recipe`."""
    axes_by_column: dict[str, Axis] = {}
    for score in scores:
        for effect in score.effects or ():
            if effect.table is None:
                continue
            subject = f"The table of {format_value(effect.column)}"
            columns = effect.columns or []
            require(len(set(columns)) == len(columns) == 2, f"{subject} must have two different columns.")
            level_counts = []
            for column, document in zip(columns, effect.table.axes, strict=True):
                axis = Axis.from_document(column, document)
                if column not in axes_by_column:
                    _check_axis(column, document, recipe)
                require(
                    axes_by_column.setdefault(column, axis) == axis and axis.to_document() == document,
                    f"{subject} must have the same axis for {format_value(column)} as every other table.",
                )
                level_counts.append(axis.level_count)
            row_count, row_length = level_counts
            require(
                len(effect.table.values) == row_count and all(len(row) == row_length for row in effect.table.values),
                f"{subject} must have {row_count} lists of {row_length} values, one for each level of its axes.",
            )


def _check_axis(column: str, axis: TableAxis, recipe: Recipe) -> None:
    subject = f"The axis of {format_value(column)}"
    encoder = recipe.get_encoder(column)
    if column in recipe.categories:
        require(axis.knots is None and axis.missing is None, f"{subject} must have categories, and no knots.")
        listed = axis.categories or []
        known = set(recipe.categories[column].values)
        require(
            2 <= len(listed) == len(known.intersection(listed)),
            f"{subject} must list two or more of the column's categories, each once.",
        )
        require(bool(axis.other) == (len(listed) < len(known)), f"{subject} must have other if it omits a category.")
        return
    require(encoder.numeric_offset is not None, f"{subject} is invalid: a table needs numbers or categories.")
    require(axis.categories is None and axis.other is None, f"{subject} must have knots, and no categories.")
    knots = axis.knots or []
    require(
        len(knots) >= 2 and all(0 < high - low < math.inf for low, high in pairwise(knots)),
        f"{subject} must have two or more strictly increasing knots with finite differences.",
    )
    require(
        bool(axis.missing) == (encoder.fill is not None),
        f"{subject} must have missing if and only if the column is in recipe.fills.",
    )
