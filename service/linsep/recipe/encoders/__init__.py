"""One encoder class for each column type."""

from linsep.recipe.encoders.amount import AmountEncoder
from linsep.recipe.encoders.base import ColumnEncoder
from linsep.recipe.encoders.categorical import CategoricalEncoder
from linsep.recipe.encoders.date import DateEncoder
from linsep.recipe.encoders.numeric import BooleanEncoder, NumericEncoder
from linsep.recipe.encoders.text import TextEncoder
from linsep.recipe.notations import BooleanNotation, DateNotation, Notation

__all__ = [
    "AmountEncoder",
    "BooleanEncoder",
    "CategoricalEncoder",
    "ColumnEncoder",
    "DateEncoder",
    "NumericEncoder",
    "TextEncoder",
    "create_numeric_encoder",
]


def create_numeric_encoder(name: str, notation: Notation | None) -> NumericEncoder:
    """Return the encoder, yet to be learned, of a column in `notation`, which is None for plain numbers."""
    if notation is None:
        return NumericEncoder(name)
    if isinstance(notation, DateNotation):
        return DateEncoder(name, notation=notation)
    return BooleanEncoder(name) if isinstance(notation, BooleanNotation) else AmountEncoder(name, notation=notation)
