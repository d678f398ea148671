"""Each column's contribution to a score, and the mapping from a score to a probability."""

from typing import Literal

from pydantic import Field

from linsep.schemas.base import Document, make_optional_field


class EffectCurve(Document):
    """A piecewise linear function: linear between the knots, and constant outside the first and the last."""

    knots: list[float] = Field(min_length=2)
    """Values of the column, in increasing order."""
    values: list[float]
    """The column's contribution to the score at each knot."""
    mean: float
    """The mean contribution over the training rows, with missing values imputed from `recipe.fills`."""


class TableAxis(Document):
    """The levels of one column of a pair: its `knots` or its `categories`, and then `missing` or `other` if set."""

    knots: list[float] | None = make_optional_field()
    """Increasing. The table is linear between them, and constant outside the first and the last."""
    missing: Literal[True] | None = make_optional_field()
    """The last level is for a missing value."""
    categories: list[str] | None = make_optional_field()
    other: Literal[True] | None = make_optional_field()
    """The last level is for all the column's categories that are not listed."""


class EffectTable(Document):
    """The joint effect of two columns. Over the training rows it averages to 0 at each level of either axis."""

    axes: list[TableAxis] = Field(min_length=2, max_length=2)
    """In the order of `columns`."""
    values: list[list[float]]
    """`values[i][j]` is the contribution at level i of the first axis and level j of the second."""


class Effect(Document):
    """The contribution of one column, or of several jointly, to a score. In a ranking it has only its importance."""

    column: str
    """For a joint effect, its `columns` joined by colons."""
    columns: list[str] | None = make_optional_field()
    """Present in a joint effect: the columns that it depends on."""
    importance: float | None = Field(ge=0)
    """The standard deviation of the contribution over the training rows. Null if those were not available."""
    weight: float | None = make_optional_field()
    """The contribution is this times the column's value."""
    categories: dict[str, float] | None = make_optional_field()
    """The contribution of each category. A date adds those of its month and its weekday to `weight` or `curve`."""
    words: dict[str, float] | None = make_optional_field()
    """For free text, the weight of each term of `recipe.texts` that has one, from the highest to the lowest."""
    curve: EffectCurve | None = make_optional_field()
    missing: float | None = make_optional_field()
    """The contribution of a missing value, instead of the above. Only if the column had missing values in training."""
    table: EffectTable | None = make_optional_field()
    """For a pair of `interactions`."""
    mean: float | None = make_optional_field()
    """In a joint effect, the mean contribution over the training rows."""


class Calibration(Document):
    """The log odds are `slope * score + offset`."""

    slope: float
    offset: float
