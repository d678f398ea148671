"""The interface of a column type."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from linsep.numerics.arrays import Mask, Vector
from linsep.recipe import sql
from linsep.recipe.columns import RawColumns
from linsep.recipe.matrix_builders import MatrixBuilder
from linsep.recipe.notations import Notation
from linsep.schemas.effects import Effect

type Point = list[float] | Vector
"""The features of one row: an array if the recipe has text, and otherwise a list, which is faster to fill."""


class ColumnEncoder(ABC):
    """Maps the values of one column to one or more features.

    In every method, `indices` are the indices of `features` in a point, and `weights` are their coefficients.
    """

    name: str
    fill: float | str | None
    """The value that is imputed for a missing one, or None if training had no missing value."""
    notation: Notation | None
    """How cells are parsed as numbers, or None if they reach the encoder unparsed."""
    requires_text: ClassVar[bool]
    """Whether a tensor of numbers cannot carry the column's values."""

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """The names of the column's features."""

    @property
    @abstractmethod
    def indicators(self) -> Mapping[str, int]:
        """For each category that has a 0/1 feature, the index of that feature in `features`."""

    @property
    @abstractmethod
    def numeric_offset(self) -> int | None:
        """The index in `features` of the feature that holds the column's value as a number, if there is one."""

    @property
    def one_hot_groups(self) -> list[Sequence[int]]:
        """The sets of indices in `features` of which a row with a known value has one."""
        return []

    @property
    def has_closed_form_variance(self) -> bool:
        """Whether the variance of the column's contribution follows from the mean and variance of each feature."""
        return True

    @abstractmethod
    def accepts_text(self, text: str) -> bool:
        """Return whether `text`, which is not a number, can be a value of this column."""

    @abstractmethod
    def encode(self, columns: RawColumns, builder: MatrixBuilder, indices: Sequence[int]) -> Mask | None:
        """Write the features of all rows. Return the mask of the rows with an unknown value, or None if none can be."""

    @abstractmethod
    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        """Write the features of one JSON value into `point`. Return False if `value` needs the checks of `encode`."""

    @abstractmethod
    def build_effect(self, weights: Sequence[float]) -> dict[str, Any]:
        """Return the fields of the `Effect` that is equivalent to `weights`."""

    @abstractmethod
    def extract_weights(self, effect: Effect) -> list[float]:
        """Return the weights that are equivalent to `effect`. This is the inverse of `build_effect`."""

    @abstractmethod
    def render_sql(
        self, weights: Sequence[float], context: sql.Context, missing_score: float | None, unknown_score: float | None
    ) -> sql.Expression:
        """Return the SQL expression for the column's contribution to a score. A score of None is NULL."""


def format_feature_name(column: str, category: str) -> str:
    return f"{column}={category}"
