"""A model's summaries of its training columns."""

from pydantic import Field

from linsep.schemas.base import Document

MAX_SAMPLE_SIZE = 2048
"""The histograms count a sample of a longer table. Its sampling error adds about 0.005 to a PSI."""


class ColumnDistribution(Document):
    """A histogram of a numeric column's training values. Its numbers are rounded, and none is taken from a row."""

    column: str
    low: float
    high: float
    """A value below `low` or above `high` is far outside all training values."""
    edges: list[float]
    """Increasing. A value that equals an edge is in the bin below it."""
    fractions: list[float]
    """The weighted fraction of the values in each bin. There is one more bin than there are edges."""


class Distributions(Document):
    sample_size: int = Field(ge=1)
    """The number of observations that the histograms count."""
    columns: list[ColumnDistribution]
    """The numeric columns that the model uses. The frequencies of categories and missing values are `recipe.means`."""
