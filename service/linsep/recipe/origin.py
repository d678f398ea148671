"""The settings that the training table was parsed with. They are the defaults for prediction input."""

from dataclasses import dataclass

from linsep.schemas.reading import DecimalMark, Delimiter, Missing, MissingValues
from linsep.schemas.recipe import Positions


@dataclass(frozen=True)
class Origin:
    label: str | int | None = None
    """The label column's name, or else its 1-based position."""
    missing: Missing | None = None
    missing_values: MissingValues | None = None
    positions: Positions | None = None
    index_base: int | None = None
    decimal: DecimalMark | None = None
    delimiter: Delimiter | None = None
