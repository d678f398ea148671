"""The ways in which the cells of a column spell numbers. Each notation's `parse` returns None for any other value."""

from dataclasses import dataclass
from decimal import Decimal
from typing import ClassVar

from linsep.recipe.date_syntax import parse_date
from linsep.recipe.number_syntax import normalize_unit, parse_number, split_amount
from linsep.schemas.cell_text import clean_text
from linsep.schemas.recipe import DateFormat

MAX_EXACT_INTEGER = 2.0**53
"""A float64 represents every integer up to this magnitude, and only some above it."""
_BOOLEANS = frozendict({"false": 0.0, "true": 1.0})


@dataclass(frozen=True)
class NumberNotation:
    """Numbers, and text that spells one with or without `unit`. The value is the number as it is written."""

    decimal_mark: str | None = None
    """None if text is not a number."""
    unit: str = ""
    name: ClassVar[str] = "number"

    def parse(self, value: object) -> int | float | Decimal | None:
        if not isinstance(value, str):
            return value if isinstance(value, int | float | Decimal) and not isinstance(value, bool) else None
        if self.decimal_mark is None:
            return None
        text = clean_text(value)
        amount = split_amount(text)
        if amount is None:
            return parse_number(text, self.decimal_mark)
        if amount.unit not in ("", self.unit) and normalize_unit(amount.unit) != normalize_unit(self.unit):
            return None
        number = parse_number(amount.numeral, self.decimal_mark)
        return -number if number is not None and amount.is_negative else number


@dataclass(frozen=True)
class BooleanNotation:
    """True and false, or the numbers that they stand for."""

    decimal_mark: str | None = None
    name: ClassVar[str] = "boolean"

    def parse(self, value: object) -> int | float | Decimal | None:
        number = parse_boolean(value)
        return NumberNotation(self.decimal_mark).parse(value) if number is None else number


@dataclass(frozen=True)
class DateNotation:
    """Dates and timestamps, as days since 1970-01-01."""

    format: DateFormat | None = None
    has_calendar: bool = False
    """Whether the month and the weekday are features too."""
    name: ClassVar[str] = "date"

    def parse(self, value: object) -> float | None:
        return parse_date(value, self.format)


type Notation = NumberNotation | BooleanNotation | DateNotation


def parse_boolean(value: object) -> float | None:
    """Return 1 for true and 0 for false, given as a bool or as case-insensitive text."""
    if isinstance(value, str):
        return _BOOLEANS.get(clean_text(value).lower())
    return float(value) if isinstance(value, bool) else None
