"""The syntax of numbers, dates and names in text cells."""

import datetime
import re

from linsep.recipe.missing_values import NUMERIC_MISSING_MARKERS
from linsep.recipe.number_syntax import DIGIT_SEPARATORS, MINUS, NUMBER_BY_MARK
from linsep.recipe.number_syntax import PLAIN_INTEGER as PLAIN_INTEGER
from linsep.recipe.number_syntax import parse_number as parse_number
from linsep.schemas.cell_text import clean_text

LABEL_NAMES = frozenset({"label", "class", "target"})

_FORMATTED_NUMBER = re.compile(rf"[-+(<>~$€£¥₹{MINUS} ]*[.,]?\d[\d.,{DIGIT_SEPARATORS}]*[-)%$€£¥₹\s]*")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_NUMERIC_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
_DATE = rf"{_NUMERIC_DATE}|{_DAY}[-/. ]*{_MONTH}[-/., ]*\d{{2,4}}|{_MONTH}[-/. ]+{_DAY}[-/, ]+\d{{2,4}}"
_DATE_OR_TIME = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_DATE})(?:,?[T ] ?\d.*)?|\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?", re.IGNORECASE
)


def normalize_name(name: str) -> str:
    """Return a key that is equal for names that differ only in case or whitespace."""
    return " ".join(clean_text(name).casefold().split())


def is_number(text: str) -> bool:
    """Whether `text` is a number with either decimal mark."""
    return bool(NUMBER_BY_MARK["."].fullmatch(text) or NUMBER_BY_MARK[","].fullmatch(text))


def is_number_like(text: str) -> bool:
    """Whether `text` is a number, or a formatted one that `parse_number` rejects, such as `12%`, `$5` or `(3.5)`."""
    return is_number(text) or bool(_FORMATTED_NUMBER.fullmatch(text))


def is_date(value: object) -> bool:
    """Whether `value` is a date, a time or a duration, or text in a common date or time format."""
    if isinstance(value, str):
        return bool(_DATE_OR_TIME.fullmatch(clean_text(value)))
    return isinstance(value, datetime.date | datetime.time | datetime.timedelta)


def is_word(text: str) -> bool:
    """Whether `text` is neither number-like nor a missing-value marker."""
    return text not in NUMERIC_MISSING_MARKERS and not is_number_like(text)


def find_decimal_marks(text: str) -> list[str]:
    """Return the decimal marks with which `text` is a number: both for `1,234` or `1.234`."""
    return [mark for mark, pattern in NUMBER_BY_MARK.items() if pattern.fullmatch(clean_text(text))]
