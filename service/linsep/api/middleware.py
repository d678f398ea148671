"""The outermost ASGI layer: request ids, path prefixes, CORS, access control, error responses and metrics."""

import asyncio
import random
import re
import time

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linsep.api.access import AccessControl
from linsep.api.backend import Backend
from linsep.api.observability import request_recorder
from linsep.api.problems import make_problem_response
from linsep.api.routes.predict import predict_cached
from linsep.config.settings import PATH_PREFIX, Settings
from linsep.errors import LinsepError, Unavailable
from linsep.runtime.logs import log, request_id

_SAFE_PREFIX = re.compile(PATH_PREFIX.encode())
_SAFE_REQUEST_ID = re.compile(rb"[\w.:=/+-]{1,100}")


class RequestMiddleware:
    """Adds to each scope `header_values` (a dict), and `callers` and `view` as `AccessControl` returns them."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._root_path = settings.root_path.rstrip("/")
        self._access = AccessControl(settings)
        request_recorder.writes_log = settings.access_log
        self._cors_app = CORSMiddleware(
            self._serve_request,
            allow_origins=[origin.decode() for origin in self._access.allowed_origins],
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["ETag", "Location", "Retry-After", "X-Request-Id", "Idempotent-Replayed", "Linsep-Notes"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        allowed_origins = self._access.allowed_origins
        if scope["type"] != "http":
            await self._app(scope, receive, send)
        elif allowed_origins and dict(scope["headers"]).get(b"origin") in allowed_origins:
            await self._cors_app(scope, receive, send)
        else:
            await self._serve_request(scope, receive, send)

    def predict_directly(
        self, backend: Backend, headers: dict[bytes, bytes], query: bytes, body: bytes
    ) -> tuple[list[tuple[bytes, bytes]], bytes] | None:
        """Return the headers and the body of a 200 for this POST to /predict, or None if it must go through ASGI.

        That is so for every request that must wait, needs CORS headers or fails, so errors are handled only there.
        """
        start_time = time.perf_counter()
        if b"origin" in headers:
            return None
        try:
            self._access.authorize_request("POST", "/predict", headers)
            response = predict_cached(backend, headers, query, body)
        except Exception:
            return None
        if response is not None:
            current_id = _choose_request_id(headers)
            response[0].append((b"x-request-id", current_id.encode()))
            request_recorder.record_request(current_id, "POST", "/predict", 200, time.perf_counter() - start_time)
        return response

    async def _serve_request(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = time.perf_counter()
        method = scope["method"]
        path = scope["path"]
        headers = dict(scope["headers"])
        scope["header_values"] = headers
        current_id = _choose_request_id(headers)
        request_id.set(current_id)
        # A proxy may or may not have stripped the configured prefix.
        if self._root_path and f"{path}/".startswith(f"{self._root_path}/"):
            path = path.removeprefix(self._root_path) or "/"
        prefix = self._root_path or _get_forwarded_prefix(headers)
        if prefix:
            scope["root_path"] = prefix
            scope["path"] = prefix + path
        status = 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", current_id.encode())]
                if prefix:
                    message["headers"] = [
                        (name, prefix.encode() + value if name == b"location" else value)
                        for name, value in message["headers"]
                    ]
            await send(message)

        try:
            scope["callers"] = self._access.authorize_request(method, path, headers)
            scope["view"] = self._access.get_view(scope["callers"])
            await self._app(scope, receive, send_with_headers)
        except (Exception, asyncio.CancelledError) as error:
            public_error = _to_public_error(error)
            if not status:
                await make_problem_response(path, public_error)(scope, receive, send_with_headers)
        default_route = "/predict" if path == "/predict" else "other"
        route = getattr(scope.get("route"), "path", default_route)
        request_recorder.record_request(current_id, method, route, status, time.perf_counter() - start_time)


def _choose_request_id(headers: dict[bytes, bytes]) -> str:
    value = headers.get(b"x-request-id")
    return value.decode() if value and _SAFE_REQUEST_ID.fullmatch(value) else f"{random.getrandbits(64):016x}"


def _get_forwarded_prefix(headers: dict[bytes, bytes]) -> str:
    value = headers.get(b"x-forwarded-prefix")
    return value.decode().rstrip("/") if value and _SAFE_PREFIX.fullmatch(value) else ""


def _to_public_error(error: BaseException) -> LinsepError:
    """Return the error to send to the client. An unexpected one is logged, and its details are withheld."""
    if isinstance(error, LinsepError):
        return error
    if isinstance(error, asyncio.CancelledError):
        return Unavailable("The service stopped before this request was done. Send it again.")
    log.error("A request failed", exc_info=error)
    return LinsepError.make_internal_error()
