"""The hash by which an Idempotency-Key recognizes a retry. The database stores it."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import suppress

from python_multipart.multipart import parse_options_header

from linsep.request.upload import Upload
from linsep.runtime.spool import CHUNK_BYTES, Spool
from linsep.tables.compression import detect_codec

_GZIP_PART_TIME = re.compile(rb"(\r\n\r\n\x1f\x8b\x08.)....", re.DOTALL)
"""The start of a form's part that is gzip, through the time at which it was compressed."""
_GZIP_PART_TIME_BYTES = 12


def compute_fingerprint(upload: Upload[Spool], result_type: str, max_bytes: int) -> str:
    """Hash a request without what changes on each retry: a multipart boundary, and the time in a gzip header.

    At most `max_bytes` are decompressed. The work is in chunks, which keeps the server's other threads running.
    """
    media_type, parameters = parse_options_header(upload.content_type)
    boundary = parameters.pop(b"boundary", None)
    metadata = [result_type, repr((media_type, parameters)), upload.content_encoding, sorted(upload.query)]
    digest = hashlib.sha256(json.dumps(metadata).encode())
    chunks = _iterate_content(upload.body, max_bytes)
    for chunk in _normalize_form(chunks, boundary) if boundary else chunks:
        digest.update(chunk)
    return digest.hexdigest()


def _iterate_content(body: Spool, max_bytes: int) -> Iterator[bytes]:
    """Yield the decompressed body. One that is corrupt or too large is followed by its raw bytes."""
    if codec := detect_codec(next(body.iter_chunks(4))):
        source = body.file or io.BytesIO(body.data)
        source.seek(0)
        open_file = zstd.open if codec == "zstd" else gzip.open
        with suppress(OSError, EOFError, zlib.error, zstd.ZstdError), open_file(source) as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk
                if file.tell() > max_bytes:
                    break
            else:
                return
    yield from body.iter_chunks()


def _normalize_form(chunks: Iterator[bytes], boundary: bytes) -> Iterator[bytes]:
    overlap = max(len(boundary), _GZIP_PART_TIME_BYTES)
    tail = b""
    for chunk in chunks:
        text = _GZIP_PART_TIME.sub(rb"\1\0\0\0\0", (tail + chunk).replace(boundary, b"\0"))
        yield text[:-overlap]
        tail = text[-overlap:]
    yield tail
