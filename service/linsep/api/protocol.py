"""uvicorn's HTTP protocol, with a timeout on every wait for a client, and with a direct path for small predictions.

uvicorn's ASGI cycle takes longer than a small prediction does. So the cycle of a small POST to /predict is deferred
until its body is complete, and is started only if `RequestMiddleware.predict_directly` gives no response.
"""

import asyncio
import time
from enum import Enum, auto
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from linsep.api.problems import make_problem_response
from linsep.api.transport import CoalescingTransport
from linsep.errors import MalformedBody
from linsep.runtime.spool import IN_MEMORY_BYTES

_MAX_HEADER_BYTES = 2**17
"""Also for trailers and chunk extensions."""
_MAX_PIPELINED_REQUESTS = 128
"""Each takes a hundred times as much memory as its text."""
_CHECKS_PER_STALL_TIMEOUT = 8
_RESET_POLL_SECONDS = 0.05
_EVICTED_FRACTION = 1 / 16
"""Of `max_connections`. Evicting in batches amortizes the search over many new connections."""


class _WaitState(Enum):
    """What the server is waiting for the client to do."""

    READ_RESPONSE = auto()
    SEND_HEADERS = auto()
    SEND_BODY = auto()
    START_NEXT_REQUEST = auto()


class GuardedProtocol(HttpToolsProtocol):
    """Uses one timer per connection, since a timer per request would slow down predictions."""

    def __init__(self, *arguments: Any, stall_seconds: float, max_connections: int, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._stall_seconds = stall_seconds
        self._max_connections = max_connections
        self._header_bytes = 0
        self._is_request_incomplete = True
        self._is_upgrade = False
        self._can_defer = True
        """False after the first request in a read, so that pipelined requests cannot block the event loop."""
        self._deferred_headers: dict[bytes, bytes] | None = None
        self._deferred_body = b""
        self._last_progress: tuple[_WaitState | None, int] | None = None
        self._last_progress_time = time.monotonic()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._coalescing_transport = CoalescingTransport(transport, self.loop)
        self.transport = cast(asyncio.Transport, self._coalescing_transport)
        self._check_progress()
        if len(self.connections) > self._max_connections:
            self._evict_idle_connections()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        self._start_deferred_cycle()
        super().shutdown()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._can_defer = True
        # The callbacks reset this at each part of a body, and at the end of the headers and of the request.
        self._header_bytes += len(data)
        self._parse_data(data)
        if len(self.pipeline) > _MAX_PIPELINED_REQUESTS:
            self.pipeline.clear()
            self.transport.abort()
        elif self._header_bytes > _MAX_HEADER_BYTES:
            self._reject_request(f"The headers or trailers are longer than {_MAX_HEADER_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_request_incomplete = True

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        self._is_upgrade = self.parser.should_upgrade()
        if self._is_upgrade:
            return
        if self._can_defer and self.url.startswith(b"/predict"):
            self._deferred_headers = self._get_deferrable_headers()
        self._can_defer = False
        if self._deferred_headers is None:
            self._start_cycle()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        if self._deferred_headers is None:
            super().on_body(body)
        else:
            self._deferred_body += body

    def on_message_complete(self) -> None:
        if self._is_upgrade:
            return
        self._header_bytes = 0
        self._is_request_incomplete = False
        if self._deferred_headers is not None and self._respond_directly(self._deferred_headers):
            return
        self._start_deferred_cycle()
        super().on_message_complete()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Return True to keep the connection open for the response to a client that has only stopped sending."""
        self._coalescing_transport.flush_buffer()
        if self._is_request_incomplete or self.cycle is None or self.cycle.response_complete:
            return False
        self.cycle.keep_alive = False
        if not (self.cycle.response_started or self.pipeline):
            self._coalescing_transport.send_response_prefix()
            self._abort_if_reset()
        return True

    def _abort_if_reset(self) -> None:
        """Poll, because the event loop no longer watches a socket after its end of file."""
        if self.transport.is_closing():
            return
        if self._coalescing_transport.is_reset():
            self.transport.abort()
        else:
            self.loop.call_later(_RESET_POLL_SECONDS, self._abort_if_reset)

    def _parse_data(self, data: bytes | memoryview) -> None:
        while not self.transport.is_closing():
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    self._reject_request("This service is not a proxy, and does not take CONNECT.")
                else:
                    data = self._restart_without_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError as error:
                if isinstance(error.__context__ or error, httptools.HttpParserInvalidURLError):
                    self._reject_request(
                        "The URL has a character that must be percent-encoded, such as a space or a non-ASCII letter. "
                        "Encode it, or let curl do so: --url-query NAME=VALUE."
                    )
                else:
                    self._reject_request("The request is not valid HTTP/1.1.")

    def _restart_without_upgrade(self) -> bytes:
        """Replace the parser, which would skip the body, and return the request's head without its Upgrade header.

        Java's HttpClient and `curl --http2` offer an upgrade to HTTP/2, which a server may ignore.
        """
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())]
        lines += [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return b"\r\n".join([*lines, b"", b""])

    def _reject_request(self, detail: str) -> None:
        """Close the connection, after a 400 unless that would interrupt another response."""
        is_responding = self.cycle is not None and self.cycle.response_started and not self.cycle.response_complete
        if not (is_responding or self.pipeline):
            response = make_problem_response("", MalformedBody(detail))
            self._write_response(response.status_code, response.raw_headers, bytes(response.body), keep_alive=False)
        self.transport.close()

    def _get_deferrable_headers(self) -> dict[bytes, bytes] | None:
        """Return the headers if this is a small POST to /predict whose response can be written at once."""
        headers = dict(self.headers)
        is_deferrable = (
            self.url[8:9] in (b"", b"?")
            and self.parser.get_method() == b"POST"
            and 0 < int(headers.get(b"content-length", 0)) <= IN_MEMORY_BYTES
            and b"host" in headers
            and len(headers) == len(self.headers)
            and not (self.expect_100_continue or self.flow.write_paused)
            and (self.cycle is None or self.cycle.response_complete)
        )
        return headers if is_deferrable else None

    def _respond_directly(self, headers: dict[bytes, bytes]) -> bool:
        backend = self.app_state["backend"]
        response = self.app.predict_directly(backend, headers, self.url[9:], self._deferred_body)
        if response is None:
            return False
        self._deferred_headers = None
        self._deferred_body = b""
        keep_alive = self.parser.should_keep_alive() and self.parser.get_http_version() == "1.1"
        response_headers, body = response
        self._write_response(200, response_headers, body, keep_alive)
        return True

    def _write_response(self, status: int, headers: list[tuple[bytes, bytes]], body: bytes, keep_alive: bool) -> None:
        parts = [STATUS_LINE[status]]
        for header in self.server_state.default_headers + headers:
            parts.append(b"%b: %b\r\n" % header)
        parts += (b"\r\n" if keep_alive else b"connection: close\r\n\r\n", body)
        self.transport.write(b"".join(parts))
        if not keep_alive:
            self.transport.close()

    def _start_cycle(self) -> None:
        super().on_headers_complete()
        self.headers = []  # The scope keeps the old list, so trailers cannot add headers to the request.

    def _start_deferred_cycle(self) -> None:
        if self._deferred_headers is not None:
            self._deferred_headers = None
            self._start_cycle()
            super().on_body(self._deferred_body)
            self._deferred_body = b""

    def _get_wait_state(self) -> _WaitState | None:
        """Return None while the client is waiting for the server."""
        if self.transport.get_write_buffer_size():
            return _WaitState.READ_RESPONSE
        if self._deferred_headers is not None:
            return _WaitState.SEND_BODY
        if self.cycle is None or self.cycle.response_complete:
            return _WaitState.SEND_HEADERS if self._is_request_incomplete else _WaitState.START_NEXT_REQUEST
        return _WaitState.SEND_BODY if self.cycle.more_body else None

    def _check_progress(self) -> None:
        """Abort the connection if the client has stalled, and schedule the next check."""
        self._timer = self.loop.call_later(self._stall_seconds / _CHECKS_PER_STALL_TIMEOUT, self._check_progress)
        self._start_deferred_cycle()  # The route applies the timeout to a slow body.
        wait_state = self._get_wait_state()
        sent_bytes = self._coalescing_transport.written_bytes - self.transport.get_write_buffer_size()
        if (wait_state, sent_bytes) != self._last_progress:
            self._last_progress = (wait_state, sent_bytes)
            self._last_progress_time = time.monotonic()
        timeout = self.timeout_keep_alive if wait_state is _WaitState.START_NEXT_REQUEST else self._stall_seconds
        if wait_state not in (None, _WaitState.SEND_BODY) and time.monotonic() - self._last_progress_time >= timeout:
            self.transport.abort()
        if wait_state is _WaitState.SEND_BODY:
            self.cycle.message_event.set()  # The route receives an empty chunk, and starts its own timer.

    def _evict_idle_connections(self) -> None:
        """Abort connections that wait for their client: first those with no request, and the longest idle first.

        The new connection is aborted only if every other one is waiting for the server.
        """
        candidates = [
            connection
            for connection in self.connections
            if isinstance(connection, GuardedProtocol)
            and connection is not self
            and connection._get_wait_state() is not None
            and not connection.transport.is_closing()
        ]
        candidates.sort(key=lambda connection: (connection._has_request(), connection._last_progress_time))
        eviction_count = 1 + int(self._max_connections * _EVICTED_FRACTION)
        for connection in candidates[:eviction_count] or [self]:
            connection.transport.abort()
            self.connections.discard(connection)

    def _has_request(self) -> bool:
        return self._get_wait_state() not in (_WaitState.SEND_HEADERS, _WaitState.START_NEXT_REQUEST)
