"""Receives request bodies and streams large responses, within the limits on bytes in flight."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from linsep.config.settings import Settings
from linsep.errors import Abandoned, Busy, TooLarge
from linsep.request.upload import Upload
from linsep.runtime.spool import CHUNK_BYTES, IN_MEMORY_BYTES, Spool
from linsep.store.models import StoredDocument
from linsep.workers.tasks import SpooledResponse

_MAX_BUFFER_BYTES = 4 * CHUNK_BYTES
"""Of one upload, before its chunks are written to its file."""
_MAX_TOTAL_BUFFER_BYTES = 16 * CHUNK_BYTES
"""Of all uploads together. Above this, each chunk is written as it arrives."""
_RESPONSE_CHUNK_BYTES = 2**18
_GRACE_STALL_COUNT = 20
"""After this multiple of `stall_seconds`, an upload must sustain `_MIN_BYTES_PER_SECOND`."""
_MIN_BYTES_PER_SECOND = 1000
_BUSY_MESSAGE = "Too much data is being worked on (LINSEP_MAX_BYTES_IN_FLIGHT). Try again shortly."


class BodyManager:
    """Small bodies stay in memory and do not count as in flight, so large uploads cannot starve predictions."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._max_body_bytes = settings.limits.max_body_bytes
        self._bytes_in_flight = 0
        self._total_buffer_bytes = 0

    async def receive_upload(self, request: Request) -> Upload[Spool]:
        """The caller must pass the result's body to `release_body`."""
        headers = request.scope["header_values"]
        declared_size = int(headers.get(b"content-length", 0))
        self._check_size(declared_size, declared_size)
        # Setting a timer for each request is slow, so `GuardedProtocol` interrupts this first wait instead.
        message = _require_connected(await request.receive())
        if message.get("more_body") or len(message["body"]) > IN_MEMORY_BYTES:
            body = await self._receive_chunks(request, message)
        else:
            body = Spool(message["body"])
            if body.size != declared_size:
                self._check_size(body.size, 0)
        content_type = headers.get(b"content-type")
        content_encoding = headers.get(b"content-encoding")
        return Upload(
            body,
            content_type and content_type.decode("latin-1"),
            content_encoding and content_encoding.decode("latin-1"),
            parse_query(request.scope["query_string"]),
            received_at=time.monotonic(),
        )

    def release_body(self, body: Spool) -> None:
        if body.file is not None:
            self._bytes_in_flight -= body.size
            asyncio.get_running_loop().run_in_executor(None, body.close)

    def make_response(self, result: SpooledResponse, status: int = 200) -> Response:
        """A large body counts as in flight until the client has read it."""
        body = result.body
        if body.file is None:
            return Response(body.data, status, result.headers, result.media_type)
        exceeds_limit = self._bytes_in_flight + body.size > self._settings.max_bytes_in_flight
        # A 201 is always sent, since its model is already stored.
        if status == 200 and self._bytes_in_flight > 0 and exceeds_limit:
            raise Busy(_BUSY_MESSAGE)
        self._bytes_in_flight += body.size
        headers = {"content-length": str(body.size), **(result.headers or {})}
        response = _ClosingResponse(body.iter_chunks(_RESPONSE_CHUNK_BYTES), status, headers, result.media_type)
        response.on_close = partial(self.release_body, body)
        return response

    async def _receive_chunks(self, request: Request, message: Message) -> Spool:
        """Spool a body whose first ASGI message is `message`."""
        writer = _SpoolWriter()
        size = 0
        counted_bytes = 0  # This body's part of `_bytes_in_flight`: 0 while it fits in memory, and then `size`.
        buffer: list[bytes] = []
        buffer_bytes = 0
        writing_bytes = 0  # Of the previous buffer, which may still be in memory.
        grace_deadline = time.monotonic() + _GRACE_STALL_COUNT * self._settings.stall_seconds
        try:
            while True:
                chunk = message["body"]
                buffer.append(chunk)
                size += len(chunk)
                buffer_bytes += len(chunk)
                self._total_buffer_bytes += len(chunk)
                self._check_size(size, size - counted_bytes)
                needs_file = size > IN_MEMORY_BYTES
                if needs_file:
                    self._bytes_in_flight += size - counted_bytes
                    counted_bytes = size
                if not message.get("more_body"):
                    return await writer.finish_writing(buffer) if needs_file else Spool().extend(buffer)
                is_over_limit = self._total_buffer_bytes > _MAX_TOTAL_BUFFER_BYTES
                if needs_file and (buffer_bytes >= _MAX_BUFFER_BYTES or is_over_limit):
                    await writer.start_write(buffer)
                    if is_over_limit:
                        await writer.wait_for_write()
                    unwritten_bytes = 0 if is_over_limit else buffer_bytes
                    self._total_buffer_bytes -= writing_bytes + buffer_bytes - unwritten_bytes
                    writing_bytes = unwritten_bytes
                    buffer = []
                    buffer_bytes = 0
                if time.monotonic() > grace_deadline + size / _MIN_BYTES_PER_SECOND:
                    raise Abandoned(f"The body is arriving at less than {_MIN_BYTES_PER_SECOND:,} bytes a second.")
                message = await self._receive_next_message(request)
        except BaseException:
            self._bytes_in_flight -= counted_bytes
            writer.discard_spool()
            raise
        finally:
            self._total_buffer_bytes -= writing_bytes + buffer_bytes

    async def _receive_next_message(self, request: Request) -> Message:
        """Return the next message that has data or ends the body, within `stall_seconds`."""
        try:
            async with asyncio.timeout(self._settings.stall_seconds):
                while True:
                    message = _require_connected(await request.receive())
                    if message["body"] or not message.get("more_body"):
                        return message
        except TimeoutError:
            raise Abandoned(f"No part of the body arrived for {self._settings.stall_seconds:g} seconds.") from None

    def _check_size(self, size: int, uncounted_bytes: int) -> None:
        """Check a body of `size` bytes, of which `uncounted_bytes` are not yet in `_bytes_in_flight`."""
        if size > self._max_body_bytes:
            raise TooLarge(
                f"The body is larger than {self._max_body_bytes:,} bytes (LINSEP_MAX_BODY_BYTES). "
                "Send fewer rows, or a compact format such as Parquet."
            )
        if size > IN_MEMORY_BYTES and self._bytes_in_flight + uncounted_bytes > self._settings.max_bytes_in_flight:
            raise Busy(_BUSY_MESSAGE)


def parse_query(query: bytes) -> Sequence[tuple[str, str]]:
    return parse_qsl(query.decode(errors="replace"), keep_blank_values=True) if query else ()


class _SpoolWriter:
    """Writes each buffer of an upload in a thread, while the event loop receives the next one."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._write: asyncio.Future[Spool] | None = None

    async def start_write(self, chunks: list[bytes]) -> None:
        await self.wait_for_write()
        self._write = asyncio.ensure_future(asyncio.to_thread(self._spool.extend, chunks))

    async def wait_for_write(self) -> None:
        if self._write is not None:
            # Cancelling the task would not stop its thread.
            await asyncio.shield(self._write)

    async def finish_writing(self, chunks: list[bytes]) -> Spool:
        await self.start_write(chunks)
        await self.wait_for_write()
        return self._spool

    def discard_spool(self) -> None:
        """Close the file, once no thread writes to it."""

        def close_spool(write: asyncio.Future[Spool]) -> None:
            # Retrieving a failed write's error keeps asyncio from logging it.
            if not write.cancelled():
                write.exception()
            write.get_loop().run_in_executor(None, self._spool.close)

        if self._write is not None:
            self._write.add_done_callback(close_spool)


def _require_connected(message: Message) -> Message:
    if message["type"] == "http.disconnect":
        raise Abandoned("The client disconnected before it had sent the whole body.")
    return message


class _ClosingResponse(StreamingResponse):
    """Calls `on_close` even if sending fails, unlike a background task."""

    on_close: Callable[[], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self.on_close()


def stream_document(document: StoredDocument, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Stream from the database, at the rate at which the client reads."""
    headers = {"content-length": str(document.size), **(headers or {})}
    return StreamingResponse(document.chunks, status, headers, "application/json")
