"""The syntax of a number that is written as text: a numeral, and around it an optional sign and unit."""

import re
from functools import lru_cache
from typing import NamedTuple

PLAIN_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,99})")
MINUS = "\N{MINUS SIGN}"
DIGIT_SEPARATORS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
THOUSANDS_SEPARATORS_BY_MARK = frozendict({".": "," + DIGIT_SEPARATORS, ",": "." + DIGIT_SEPARATORS})
NUMBER_BY_MARK = frozendict(
    {
        mark: re.compile(
            rf"[+\-{MINUS}]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+"
            # The Indian grouping, as in 12,34,567.
            rf"{'|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}' if mark == '.' else ''})(?:[{mark}][0-9]*)?"
            rf"|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?|[+-]?(?i:inf|infinity)",
            re.ASCII,
        )
        for mark, separators in THOUSANDS_SEPARATORS_BY_MARK.items()
    }
)

_MAX_EXACT_DIGITS = 15
"""A float64 represents every integer with up to this many digits."""
_TRANSLATION_BY_MARK = frozendict(
    {
        mark: str.maketrans({MINUS: "-", mark: "."} | dict.fromkeys(separators))
        for mark, separators in THOUSANDS_SEPARATORS_BY_MARK.items()
    }
)
_CURRENCY = re.compile(
    r"[A-Z]{0,3}[$£¥€₹₩₽₺₪₫₱฿₦₴]|kr\.?|zł|Kč|Ft|Fr\.?|元|円"
    r"|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|INR|BRL|MXN|ZAR|SGD|HKD|KRW|RUB|TRY|AED"
    r"|SAR|ILS|THB|IDR|MYR|PHP|VND|NGN|KES|EGP|ARS|CLP|COP|TWD|UAH|PKR"
)
_AMOUNT = re.compile(
    rf"(?P<head>[^0-9.,]{{0,12}})"
    rf"(?P<numeral>[.,]?[0-9](?:[0-9.,{DIGIT_SEPARATORS}]*[0-9])?(?:[eE][+-]?[0-9]+)?)"
    r"(?P<tail>[^0-9]{0,16})"
)
_ACCOUNTING_ZERO = re.compile(r"([^0-9\s-]{1,4})\s*-|-\s*([^0-9\s-]{1,4})")
"""A spreadsheet's accounting format shows 0 as a dash beside the currency."""
_SIGN_CHARACTER = re.compile(rf"[-+(){MINUS}]")
_UNIT = re.compile(r"[%‰]|°?[^\W\d_]+(?:/[^\W\d_]+)?|°")
_IS_NEGATIVE_BY_SIGNS = frozendict(
    {("", ""): False, ("+", ""): False, ("-", ""): True, ("", "-"): True, ("(", ")"): True}
)
"""By the sign characters before and after the numeral."""


class Amount(NamedTuple):
    numeral: str
    """Unsigned, with its separators."""
    is_negative: bool
    unit: str
    """Empty if there is none."""


def parse_number(text: str, decimal_mark: str) -> int | float | None:
    """Return the value of `text`, or None if it is not a number with `decimal_mark`.

    A long integer is returned as an int, so that the caller can check whether float64 represents it exactly.
    """
    if not NUMBER_BY_MARK[decimal_mark].fullmatch(text):
        return None
    literal = text.translate(_TRANSLATION_BY_MARK[decimal_mark])
    if len(literal) > _MAX_EXACT_DIGITS and PLAIN_INTEGER.fullmatch(literal):
        return int(literal)
    return float(literal)


def split_amount(text: str) -> Amount | None:
    """Return the parts of `$27,420`, `8.8%`, `(367.64)`, `367.64-` or `12 kg`. None if `text` has another form."""
    match = _AMOUNT.fullmatch(text)
    if match is None:
        zero = _ACCOUNTING_ZERO.fullmatch(text)
        return Amount("0", False, zero[1] or zero[2]) if zero and is_currency(zero[1] or zero[2]) else None
    head, numeral, tail = match.groups()
    affixes = _parse_affixes(head, tail)
    return affixes and Amount(numeral, *affixes)


def is_currency(unit: str) -> bool:
    return bool(_CURRENCY.fullmatch(unit))


def normalize_unit(unit: str) -> str:
    """Return a key that is equal for `year` and `Years`. A short symbol keeps its case: `Mb` is not `MB`."""
    return unit.lower().removesuffix("s") if len(unit) > 2 or unit.lower() in ("kg", "km", "lb", "hr", "yr") else unit


@lru_cache(maxsize=256)
def _parse_affixes(head: str, tail: str) -> tuple[bool, str] | None:
    """Return the sign and the unit of a numeral between `head` and `tail`. Only a currency or `%` may precede it."""
    head_signs, tail_signs = ("".join(_SIGN_CHARACTER.findall(text)).replace(MINUS, "-") for text in (head, tail))
    prefix, suffix = (_SIGN_CHARACTER.sub("", text).strip() for text in (head, tail))
    is_negative = _IS_NEGATIVE_BY_SIGNS.get((head_signs, tail_signs))
    unit = prefix or suffix
    is_valid = not unit or is_currency(unit) or (prefix == "%" if prefix else _UNIT.fullmatch(suffix))
    # In `5-year` the hyphen is not a sign.
    is_hyphenated = tail.startswith("-") and suffix and not (is_currency(suffix) or suffix == "%")
    if is_negative is None or (prefix and suffix) or not is_valid or is_hyphenated:
        return None
    return is_negative, unit
