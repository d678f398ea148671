"""Decompresses gzip and zstd, within the limit on the size of a body."""

import gzip
import re
from collections.abc import Iterator
from compression import zstd

lazy from pyarrow import BufferReader

from linsep.errors import MalformedBody, UnsupportedFormat
from linsep.errors.messages import format_value, wrap_parser_errors
from linsep.request.limits import Limits
from linsep.tables.table import Bytes
from linsep.tables.text import CHUNK_BYTES

# A zstd stream may start with a skippable frame, as pzstd writes it (RFC 8878, section 3.1.2).
_MAGIC_NUMBER = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)")
_CODEC_BY_ENCODING = frozendict({"gzip": "gzip", "x-gzip": "gzip", "zstd": "zstd"})
_MAX_GZIP_RATIO = 1032


def check_content_encoding(encoding: str, body: Bytes) -> None:
    name = encoding.strip().lower()
    if name == "identity":
        return
    if name not in _CODEC_BY_ENCODING:
        raise UnsupportedFormat(f"Content-Encoding {format_value(encoding)} is not supported. Use gzip, zstd or none.")
    if detect_codec(body) != _CODEC_BY_ENCODING[name]:
        raise MalformedBody(
            f"Content-Encoding is {name}, but the body is not compressed with {name}. Leave the header out."
        )


def read_prefix(data: Bytes, size: int) -> bytes:
    """Return the first `size` bytes of the decompressed `data`."""
    codec = detect_codec(data)
    return bytes(data[:size]) if codec is None else next(_iterate_chunks(data, codec, size), b"")


def decompress_body(data: Bytes, limits: Limits) -> Bytes:
    """Decompress `data`, or return it unchanged if it is not compressed."""
    codec = detect_codec(data)
    if codec is None:
        return data
    limits.check_bytes(_read_declared_size(data, codec))
    output = bytearray()
    for chunk in _iterate_chunks(data, codec, CHUNK_BYTES):
        limits.check_bytes(len(output) + len(chunk))
        output += chunk
    return memoryview(output)


def detect_codec(data: Bytes) -> str | None:
    match = _MAGIC_NUMBER.match(data)
    return match.lastgroup if match else None


def _read_declared_size(data: Bytes, codec: str) -> int:
    """Return the decompressed size that the last gzip member or the first zstd frame declares, or 0 if unknown."""
    if codec == "zstd":
        with wrap_parser_errors(codec):
            return zstd.get_frame_info(data).decompressed_size or 0
    size = int.from_bytes(data[-4:], "little")
    # A truncated file ends in compressed data, not in its size.
    return size if size <= _MAX_GZIP_RATIO * len(data) else 0


def _iterate_chunks(data: Bytes, codec: str, size: int) -> Iterator[bytes]:
    open_file = zstd.open if codec == "zstd" else gzip.open
    with wrap_parser_errors(codec), open_file(BufferReader(data)) as file:
        while chunk := file.read(size):
            yield chunk
