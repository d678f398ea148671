"""The syntax of dates and timestamps. A date's value is its number of days since 1970-01-01, in UTC.

Most spellings have one reading. The others need their column's `DateFormat`: a day and a month that are both numbers
before the year, and a date that is written as one number.
"""

import re
from datetime import UTC, date, datetime, time, timedelta

from linsep.schemas.cell_text import clean_text
from linsep.schemas.recipe import DateFormat

MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
UNITS_PER_DAY = frozendict({"excel": 1, "seconds": 86_400, "milliseconds": 86_400_000})
EPOCH_DAYS = frozendict({"excel": 25_569, "seconds": 0, "milliseconds": 0})
"""For each format that counts time, the days from its zero to 1970-01-01."""
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
CENTURY_PIVOT = 69
"""As in POSIX, a year of two digits is in the 1900s from this one on, and otherwise in the 2000s."""

_DAY = timedelta(days=1)
_MIN_DAYS = (datetime.min.replace(tzinfo=UTC) - EPOCH).days
_MAX_DAYS = (datetime.max.replace(tzinfo=UTC) - EPOCH).days
_MONTH_NUMBERS = frozendict(
    {name[:length].lower(): number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, len(name))}
)
_MONTH_NAME = f"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = (
    r"(?:,?[T ] ?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d{1,9})?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?"
)
# `fromisoformat` would also accept 20240501, which is more likely a number.
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_YEAR_LAST, *_UNAMBIGUOUS_PATTERNS = (
    re.compile(_WEEKDAY + pattern + _TIME, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<first>\d\d?)(?P<separator>[-/.])(?P<middle>\d\d?)(?P=separator)(?P<year>\d{4}|\d\d)",
        r"(?P<year>\d{4})(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)",
        rf"{_DAY_NUMBER}[-/. ]{{0,2}}{_MONTH_NAME}[-/., ]{{0,3}}(?P<year>\d{{4}}|\d\d)",
        rf"{_MONTH_NAME}[-/. ]{{1,2}}{_DAY_NUMBER}[-/, ]{{1,2}}(?P<year>\d{{4}}|\d\d)",
    )
)
_MONTH_PATTERNS = tuple(
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>[12]\d{3})[-/](?P<month>\d\d)",
        r"(?P<month>\d\d?)[-/](?P<year>[12]\d{3})",
        rf"{_MONTH_NAME}[-/., ]{{1,2}}(?P<year>\d{{4}})",
    )
)
_INTEGER = re.compile(r"-?[0-9]{1,15}(?:\.0*)?")


def parse_date(value: object, date_format: DateFormat | None = None) -> float | None:
    """Return the days since 1970-01-01 of `value`, or None if it is not a date. A month means its first day."""
    if isinstance(value, str):
        text = clean_text(value)
        if not _INTEGER.fullmatch(text):
            return _parse_text(text, date_format)
        value = float(text)
    if isinstance(value, date):
        return _count_days(value if isinstance(value, datetime) else datetime.combine(value, time()))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _parse_numeric_date(value, date_format)
    return None


def list_date_formats(value: object) -> list[DateFormat] | None:
    """Return the formats in which a `value` such as `11/12/2024` is a date. None if it has another spelling."""
    match = _YEAR_LAST.fullmatch(clean_text(value)) if isinstance(value, str) else None
    if match is None:
        return None
    formats = (format_year_last(order, match["separator"]) for order in ("dmy", "mdy"))
    return [date_format for date_format in formats if _parse_year_last(match, date_format) is not None]


def format_year_last(order: str, separator: str) -> DateFormat:
    """Return `d/m/y` for the `order` dmy and the `separator` /."""
    return separator.join(order)


def is_month(value: object) -> bool:
    """Whether `value` has the shape of a month of a year, such as `2023-01`. Its month need not exist."""
    return isinstance(value, str) and any(pattern.fullmatch(clean_text(value)) for pattern in _MONTH_PATTERNS)


def _count_days(timestamp: datetime) -> float:
    return ((timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)) - EPOCH) / _DAY


def _parse_numeric_date(number: float, date_format: DateFormat | None) -> float | None:
    if date_format == "yyyymmdd" and 10**7 <= number < 10**8 and number % 1 == 0:
        digits = str(int(number))
        return _build_date({"year": digits[:4], "month": digits[4:6], "day": digits[6:]})
    if date_format is None or date_format not in UNITS_PER_DAY or not abs(number) < 2**53:
        return None
    days: float = number / UNITS_PER_DAY[date_format] - EPOCH_DAYS[date_format]
    return days if _MIN_DAYS <= days <= _MAX_DAYS else None


def _parse_text(text: str, date_format: DateFormat | None) -> float | None:
    if _ISO_DATE.match(text):
        try:
            return _count_days(datetime.fromisoformat(text))
        except ValueError:
            pass
    if match := _YEAR_LAST.fullmatch(text):
        return _parse_year_last(match, date_format)
    for pattern in (*_UNAMBIGUOUS_PATTERNS, *_MONTH_PATTERNS):
        if match := pattern.fullmatch(text):
            return _build_date(match.groupdict())
    return None


def _parse_year_last(match: re.Match[str], date_format: DateFormat | None) -> float | None:
    first, separator, middle = match.group("first", "separator", "middle")
    if date_format == format_year_last("mdy", separator):
        return _build_date(match.groupdict() | {"month": first, "day": middle})
    if date_format == format_year_last("dmy", separator) or int(first) == int(middle):
        return _build_date(match.groupdict() | {"day": first, "month": middle})
    return None


def _build_date(fields: dict[str, str]) -> float | None:
    """Return the days of the groups that a pattern matched, or None if there is no such date."""
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year += 1900 if year >= CENTURY_PIVOT else 2000
    month = _MONTH_NUMBERS.get(fields["month"].lower()) or int(fields["month"])
    hour = int(fields.get("hour") or 0)
    if half := fields.get("half"):
        if hour > 12:
            return None
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    try:
        timestamp = datetime(year, month, int(fields.get("day") or 1), hour, int(fields.get("minute") or 0), tzinfo=UTC)
    except ValueError:
        return None
    zone = timedelta(hours=int(fields.get("zone_hours") or 0), minutes=int(fields.get("zone_minutes") or 0))
    seconds = timedelta(seconds=float(fields.get("second") or 0))
    return (timestamp - EPOCH + seconds + (zone if fields.get("zone_sign") == "-" else -zone)) / _DAY
