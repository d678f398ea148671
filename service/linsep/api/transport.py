"""A connection's outgoing bytes."""

import asyncio
import socket
from typing import Any

_MAX_COALESCED_WRITE_BYTES = 2**14
_RESPONSE_PREFIX = b"H"
"""Every response starts with `HTTP/1.1`."""


class CoalescingTransport:
    """Buffers small writes until the next iteration of the event loop.

    uvicorn writes a response's headers and body separately, and a write takes longer than a small prediction.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._buffer: list[bytes] = []
        self._has_sent_prefix = False
        self.written_bytes = 0
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        self._buffer.append(data)
        self.written_bytes += len(data)
        if len(data) > _MAX_COALESCED_WRITE_BYTES:  # Write immediately, so that flow control can pause the sender.
            self.flush_buffer()
        elif len(self._buffer) == 1:
            self._loop.call_soon(self.flush_buffer)

    def close(self) -> None:
        self.flush_buffer()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def flush_buffer(self) -> None:
        chunks = self._buffer
        self._buffer = []
        if not chunks or self.is_closing():
            return
        if self._has_sent_prefix:
            self._has_sent_prefix = False
            chunks[0] = chunks[0].removeprefix(_RESPONSE_PREFIX)
        self._transport.writelines(chunks)

    def send_response_prefix(self) -> None:
        """Send the first byte of the next response now. A client that has closed its socket answers with a reset."""
        self.flush_buffer()
        self._transport.write(_RESPONSE_PREFIX)
        self._has_sent_prefix = True

    def is_reset(self) -> bool:
        return bool(self._transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
