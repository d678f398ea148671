"""What the name of a column says about its values."""

import re
from enum import Enum, auto


class KeyName(Enum):
    """The kinds of name that mark values as keys, which have no magnitude."""

    SUBJECT = auto()
    """`patient_id`: a unit that may have several rows."""
    REFERENCE = auto()
    """`store_id`: a unit, or else one of a few categories."""
    NUMBER = auto()
    """`employee_number`, which could also be a count: a reference if it is distinct in every row, or long."""
    ROW = auto()
    """`index`: a key only if it is distinct in every row."""
    POSSIBLE = auto()
    """`booking_number` or `customer`: a reference only if its values are long numbers or codes."""
    CODE = auto()
    """`zip_code`: a category."""


_SUBJECTS = (
    "customer|cust|client|user|member|patient|passenger|person|employee|student|subject|respondent|participant"
    "|account|policy|household|family|donor|applicant|borrower|player|speaker|animal|device"
)
_OBJECTS = "sample|record|case|order|item|product|transaction|loan|session|claim|invoice|ticket|contract|phone"
_SUFFIXES = "id|no|nr|nbr|num|number|key"
_PATTERNS = frozendict(
    {
        KeyName.SUBJECT: re.compile(
            rf"(?:uu|gu)?id|identifier|(?:.* )?(?:{_SUBJECTS}) ?(?:id|key)"
            rf"|(?:patient|subject|participant|respondent) ?(?:{_SUFFIXES})"
        ),
        KeyName.ROW: re.compile(
            rf"(?:row|serial|sr|sl|s) ?(?:{_SUFFIXES})|row ?names?|row ?index|row|index|idx|serial|unnamed 0|level 0"
        ),
        KeyName.REFERENCE: re.compile(rf".* (?:id|uuid|guid|identifier)|id .*|(?:{_OBJECTS}) ?(?:id|key)"),
        KeyName.NUMBER: re.compile(rf"(?:{_SUBJECTS}|{_OBJECTS}) ?(?:{_SUFFIXES})"),
        KeyName.CODE: re.compile(
            r"(?:.* )?(?:zip(?: ?code| \d)?|post(?:al)? ?code|postal|pin ?code|plz|fips|naics|(?<!of )code)"
        ),
        KeyName.POSSIBLE: re.compile(rf".* (?:{_SUFFIXES}|ref|reference)|{_SUBJECTS}"),
    }
)
_PREFILTER = re.compile(
    rf"id|n[orub]|key|ref|row|index|serial|unnamed|level|#|code|zip|postal|plz|fips|naics|{_SUBJECTS}"
)
"""Rejects most names several times faster than `_PATTERNS`, which matters in a very wide table."""
_DATE_NAME = re.compile(
    r"(?:.* )?(?:date|datetime|timestamp)(?: .*)?|.* at|(?:created|modified|updated|opened|closed|joined)(?: on)?|dob"
)
_PERSONAL_NAME = re.compile(r"(?:.* )?(?:(?:full|first|last|sur|user)?name|address|e ?mail|url)(?: \d)?")
_PRODUCT_NAME = re.compile(r"(?:product|item|job|course|event) name")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


def classify_key_name(name: str) -> KeyName | None:
    """Return None for a name such as `paid` or `body mass index`."""
    if not _PREFILTER.search(name.lower()):
        return None
    if name == "#":
        return KeyName.ROW
    words = _split_words(name.replace("#", " no"))
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def is_date_name(name: str) -> bool:
    return bool(_DATE_NAME.fullmatch(_split_words(name)))


def is_time_name(name: str) -> bool:
    """Whether the name is like `event_time`, which may also be that of a duration."""
    return _split_words(name).rpartition(" ")[2] in ("time", "ts")


def is_personal_name(name: str) -> bool:
    """Whether the column holds names or addresses, whose words do not belong in a model unless they are asked for."""
    words = _split_words(name)
    return bool(_PERSONAL_NAME.fullmatch(words)) and not _PRODUCT_NAME.fullmatch(words)


def _split_words(name: str) -> str:
    """Return `customer id` for `CustomerID` or `customer_id`."""
    return " ".join(_WORD.findall(name)).lower()
