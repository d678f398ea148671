"""A byte buffer that moves to a temporary file when it grows."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched
from typing import IO, Self

from linsep.errors import CannotStart, Unavailable
from linsep.runtime.logs import log

IN_MEMORY_BYTES = 2**16
CHUNK_BYTES = 2**20
_CHUNKS_PER_WRITE = 16
"""One large write lets the kernel allocate large pages, which are faster to fill and to map."""


def check_temporary_files() -> None:
    try:
        tempfile.TemporaryFile().close()
    except OSError as error:
        raise CannotStart(f"Large bodies need a directory for temporary files. Set TMPDIR to one. ({error})") from None


class Spool:
    """In memory while small, then in a temporary file. The file has no name, so it cannot outlive a crash."""

    def __init__(self, data: bytes = b"", file: IO[bytes] | None = None) -> None:
        self.data = data
        self.file = file and self._register_finalizer(file)
        self.size = len(data) if file is None else file.seek(0, 2)

    def extend(self, chunks: Iterable[bytes]) -> Self:
        try:
            for batch in batched(chunks, _CHUNKS_PER_WRITE, strict=False):
                self.size += sum(map(len, batch))
                if self.size <= IN_MEMORY_BYTES:
                    self.data += b"".join(batch)
                    continue
                self.file = self.file or self._register_finalizer(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
                _write_chunks(self.file.fileno(), (self.data, *batch))
                self.data = b""
        except OSError as error:
            log.warning("A temporary file cannot be written: %s", error.strerror)
            raise Unavailable("The service has no disk space for this request. Try again shortly.") from error
        return self

    def get_view(self) -> bytes | mmap.mmap:
        return self.data if self.file is None else mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ)

    def iter_chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        if self.file is None:
            yield self.data
            return
        for start in range(0, self.size, size):
            yield os.pread(self.file.fileno(), size, start)

    def close(self) -> None:
        """This can block for a large file."""
        if self.file is not None:
            _close_file(self.file)

    def _register_finalizer(self, file: IO[bytes]) -> IO[bytes]:
        """Close `file` when this spool is garbage-collected, since a cached spool has no single owner."""
        weakref.finalize(self, _close_file, file)
        return file


def _write_chunks(descriptor: int, chunks: Sequence[bytes]) -> None:
    written_bytes = os.writev(descriptor, chunks)
    if written_bytes < sum(map(len, chunks)):
        # The disk is probably full, which the next call raises.
        remainder = memoryview(b"".join(chunks))[written_bytes:]
        while remainder:
            remainder = remainder[os.write(descriptor, remainder) :]


def _close_file(file: IO[bytes]) -> None:
    with suppress(OSError):  # A network file system may report a failed write only now. The file closes all the same.
        file.close()
