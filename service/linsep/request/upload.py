"""The request object."""

from collections.abc import Sequence
from dataclasses import dataclass
from email.message import Message
from functools import lru_cache
from typing import NamedTuple

from linsep.errors.messages import wrap_parser_errors
from linsep.runtime.spool import Spool

type Bytes = bytes | memoryview


@dataclass(frozen=True, slots=True)
class Upload[BodyT: Bytes | Spool = Bytes | Spool]:
    """A request's body and options as the client sent them. `tables.reading` parses it.

    The server spools the body, so that it can pass the upload to a worker process without copying it.
    """

    body: BodyT
    content_type: str | None = None
    """The whole header, including its charset or boundary."""
    content_encoding: str | None = None
    query: Sequence[tuple[str, str]] = ()
    """The options that are given as text, as (name, value) pairs."""
    filename: str | None = None
    """Its extension determines the format if `content_type` is generic or absent."""
    labels: Bytes | None = None
    """The part `labels` of the form that this upload was extracted from."""
    received_at: float | None = None
    """The `time.monotonic()` at which the body was complete. None for a job, whose queue time is not limited."""

    @property
    def charset(self) -> str | None:
        return parse_content_type(self.content_type).charset

    def view_body(self) -> Bytes:
        """Return the body without copying it. A spooled file stays memory-mapped while the result is referenced."""
        if not isinstance(self.body, Spool):
            return self.body
        return self.body.data if self.body.file is None else memoryview(self.body.get_view())


class ContentType(NamedTuple):
    media_type: str
    """In lower case. Empty if the header is absent."""
    charset: str | None
    boundary: str | None


@lru_cache(maxsize=64)
def parse_content_type(header: str | None) -> ContentType:
    message = Message()
    message["content-type"] = header or ""
    media_type = (header or "").partition(";")[0].strip().lower()
    with wrap_parser_errors("its Content-Type says"):
        return ContentType(media_type, message.get_content_charset() or None, message.get_boundary())
