"""Splits a multipart/form-data body into parts, which are views of the body and not copies."""

from dataclasses import dataclass, field
from email.message import Message

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from linsep.errors import MalformedBody
from linsep.request.upload import Bytes

_CHUNK_BYTES = 2**20
_MAX_PARTS = 63
_TRUNCATED_MESSAGE = "The form is cut short, or its boundary is not the one in Content-Type. Send it again."


@dataclass(frozen=True)
class Part:
    name: str
    filename: str | None
    content_type: str
    content: memoryview


def parse_form(body: Bytes, boundary: str | None) -> list[Part]:
    if not boundary or not boundary.isascii():
        raise MalformedBody("The form's Content-Type has no boundary. Leave that header to curl -F, or to your client.")
    try:
        return _PartCollector(memoryview(body)).collect_parts(boundary)
    except FormParserError:
        raise MalformedBody(_TRUNCATED_MESSAGE) from None


@dataclass
class _PartState:
    headers: Message = field(default_factory=Message)
    header_name: bytes = b""
    header_value: bytes = b""
    offset: int | None = None
    """Of the content in the body."""
    size: int = 0
    prefix: bytes = b""
    """The content that was reported before `offset` was known."""


class _PartCollector:
    """Callbacks for `MultipartParser` that record the offset and size of each part."""

    def __init__(self, body: memoryview) -> None:
        self._body = body
        self._chunk = b""
        self._chunk_offset = 0
        self._state = _PartState()
        self._parts: list[Part] = []
        self._is_complete = False

    def collect_parts(self, boundary: str) -> list[Part]:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._append_header_name,
                "on_header_value": self._append_header_value,
                "on_header_end": self._finish_header,
                "on_part_data": self._locate_content,
                "on_part_end": self._finish_part,
                "on_end": self._finish_form,
            },
        )
        for offset in range(0, len(self._body), _CHUNK_BYTES):
            self._chunk_offset = offset
            self._chunk = bytes(self._body[offset : offset + _CHUNK_BYTES])
            parser.write(self._chunk)
        if not self._is_complete:
            raise MalformedBody(_TRUNCATED_MESSAGE)
        return self._parts

    def _append_header_name(self, data: bytes, start: int, end: int) -> None:
        self._state.header_name += data[start:end]

    def _append_header_value(self, data: bytes, start: int, end: int) -> None:
        self._state.header_value += data[start:end]

    def _finish_header(self) -> None:
        state = self._state
        state.headers[state.header_name.decode()] = state.header_value.decode(errors="replace")
        state.header_name = b""
        state.header_value = b""

    def _locate_content(self, data: bytes, start: int, end: int) -> None:
        state = self._state
        if state.offset is None:
            if data is self._chunk:
                state.offset = self._chunk_offset + start - state.size
            else:  # Bytes that partially matched the boundary are reported from the parser's own buffer.
                state.prefix += data[start:end]
        state.size += end - start

    def _finish_part(self) -> None:
        if len(self._parts) == _MAX_PARTS:
            raise MalformedBody(f"The form has {_MAX_PARTS + 1} parts or more. Send one file, and each option once.")
        state = self._state
        if state.offset is None:
            content = memoryview(state.prefix)
        else:
            content = self._body[state.offset : state.offset + state.size]
        name = str(state.headers.get_param("name", "", "content-disposition"))
        self._parts.append(Part(name, state.headers.get_filename(), state.headers.get("content-type", ""), content))
        self._state = _PartState()

    def _finish_form(self) -> None:
        self._is_complete = True
