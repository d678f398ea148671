"""Decodes bytes in the declared charset, or UTF-8 by default."""

import codecs
import io
from collections.abc import Iterator

import numpy as np
lazy from pyarrow import BufferReader

from linsep.errors import MalformedBody, UnsupportedFormat
from linsep.errors.messages import format_value
from linsep.tables.table import Bytes

CHUNK_BYTES = 1 << 20
"""The size in bytes of the chunks in which a large body is processed, chosen to fit in the CPU cache."""
_CHARSET_ADVICE = (
    "Save it as UTF-8, or declare its charset: -H 'Content-Type: text/csv; charset=windows-1252', "
    "or -F 'file=@FILE;type=text/csv;charset=utf-16'. Convert a binary file to CSV."
)


def decode_to_utf8(data: Bytes, charset: str | None) -> Bytes:
    """Return `data` as valid UTF-8 without a byte-order mark. UTF-8 input is validated but not copied."""
    if charset is None and isinstance(data, bytes) and data.isascii() and b"\0" not in data[:4]:
        return data
    offset = 0
    try:
        if charset is None or codecs.lookup(charset).name == "utf-8":
            # Testing for ASCII takes a third of the time of decoding.
            is_ascii = np.frombuffer(data, np.uint8).max(initial=0) < 0x80
            while not is_ascii and offset < len(data):
                offset += codecs.utf_8_decode(
                    data[offset : offset + CHUNK_BYTES], None, offset + CHUNK_BYTES >= len(data)
                )[1]
        else:
            data = str(data, charset).encode()
    except UnicodeDecodeError as error:
        line = len((bytes(data[: offset + error.start]) + b".").splitlines())
        raise MalformedBody(
            f"Line {line} is not valid {format_value(charset) if charset else 'UTF-8'}. {_CHARSET_ADVICE}"
        ) from None
    except LookupError, ValueError:
        raise UnsupportedFormat(f"The charset {format_value(charset)} cannot be used. {_CHARSET_ADVICE}") from None
    if b"\0" in bytes(data[:4]):
        raise MalformedBody(f"The body has zero bytes in it, as UTF-16 and binary files do. {_CHARSET_ADVICE}")
    return memoryview(data)[3:] if data[:3] == codecs.BOM_UTF8 else data


def iterate_lines(data: Bytes, charset: str | None) -> Iterator[tuple[int, str]]:
    """Yield the one-based number and the stripped text of each line that is not blank."""
    lines = map(str.strip, io.TextIOWrapper(BufferReader(decode_to_utf8(data, charset)), "utf-8"))
    return ((number, line) for number, line in enumerate(lines, 1) if line)
