"""The header of an ARFF file, which declares each column's name and type."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import Literal

from linsep.errors import MalformedBody
from linsep.errors.messages import format_value

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
VALUE = re.compile(rf"""{QUOTED}|[^\s,'"{{}}%](?:[^,\t{{}}%]*[^\s,{{}}%])?""")
"""A value between commas. Unlike in Weka, it may have spaces without being quoted."""
TOKEN = re.compile(rf"""{QUOTED}|[^\s,'"{{}}%][^\s,{{}}%]*+""")
"""A value as Weka reads it, between commas or spaces."""

_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{QUOTED}|[^\s{{]++)\s*(?:\{{(?P<values>.*)\}}|(?P<numeric>numeric|real|integer)|string"
    rf"|(?P<date>date)(?:\s+(?P<pattern>{QUOTED}|[^\s%]+))?)",
    re.IGNORECASE,
)
_ESCAPES = frozendict({"n": "\n", "r": "\r", "t": "\t"})
_DEFAULT_DATE_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_FIELD = re.compile(r"'(?P<literal>[^']*)'|(?P<letter>[A-Za-z])(?P=letter)*|%")
_DIRECTIVES = frozendict(
    {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "EEEE": "%A", "E": "%a"}
    | {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "z": "%Z", "Z": "%z", "X": "%z", "%": "%%"}
)
"""Maps a field of Java's SimpleDateFormat, or else its letter, to the directive of `strptime`."""


@dataclass(frozen=True)
class Attribute:
    name: str
    type: Literal["numeric", "nominal", "string", "date"]
    values: Sequence[str] = ()
    """The values of a nominal attribute."""
    date_pattern: str = _DEFAULT_DATE_PATTERN

    @property
    def default(self) -> str:
        """The value of a cell that a sparse row omits: the one that Weka stores as 0."""
        if self.type == "date":
            return "1970-01-01"
        return self.values[0] if self.values else "0"

    def convert_date(self, text: str) -> str:
        """Return `text`, which is in `date_pattern`, in ISO 8601. Other text is returned unchanged."""
        try:
            timestamp = datetime.strptime(text, _DATE_FIELD.sub(_convert_date_field, self.date_pattern))
        except ValueError, re.PatternError:
            return text
        is_midnight = timestamp.timetz() == time()
        return timestamp.date().isoformat() if is_midnight else timestamp.isoformat()


def parse_attributes(lines: Iterator[tuple[int, str]]) -> Iterator[Attribute]:
    """Consume the numbered `lines` up to and including `@data`."""
    for line_number, line in lines:
        keyword = line.split(maxsplit=1)[0].lower()
        if keyword == "@data":
            return
        if declaration := _ATTRIBUTE.match(line):
            yield _build_attribute(declaration)
        elif keyword != "@relation":
            raise MalformedBody(
                f"Line {line_number} is {format_value(line)}. Before @data, ARFF has lines of '@attribute NAME TYPE', "
                "where the type is numeric, string, date or a list in braces."
            )


def strip_quotes(text: str) -> str:
    """Remove the quotes of a quoted value, and expand its escape sequences."""
    if not text.startswith(("'", '"')):
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])


def _build_attribute(declaration: re.Match[str]) -> Attribute:
    name = strip_quotes(declaration["name"])
    if declaration["numeric"]:
        return Attribute(name, "numeric")
    if declaration["date"]:
        return Attribute(name, "date", date_pattern=strip_quotes(declaration["pattern"] or _DEFAULT_DATE_PATTERN))
    listed = declaration["values"] or ""
    has_commas = "," in re.sub(QUOTED, "", listed)
    values = list(map(strip_quotes, (VALUE if has_commas else TOKEN).findall(listed)))
    return Attribute(name, "nominal", values) if values else Attribute(name, "string")


def _convert_date_field(match: re.Match[str]) -> str:
    if match["literal"] is not None:
        return match["literal"].replace("%", "%%") or "'"
    field = match[0]
    return _DIRECTIVES.get(field) or _DIRECTIVES.get(field[0], field)
