"""Sends HTTP requests, and retries transient failures with exponential backoff."""

import random
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from linsep.client.bodies import Body
from linsep.client.chunks import Chunks
from linsep.client.failures import Unreachable, parse_error
from linsep.errors import InvalidOption, Unauthorized

_RETRYABLE_STATUSES = (408, 429, 502, 503, 504)
_INITIAL_DELAY_SECONDS = 0.25
_MAX_DELAY_SECONDS = 60
_CONNECT_TIMEOUT_SECONDS = 10
# Sockets reject a timeout that is much longer than a few weeks.
_MAX_TIMEOUT_SECONDS = 2e6


class Connection:
    def __init__(
        self, url: str, key: str | None, timeout: float, retries: int, on_upload: Callable[[float], None] | None
    ) -> None:
        base_url = _parse_url(url)
        if key and not (key.isascii() and key.isprintable()):
            raise Unauthorized(
                "key has characters other than printable ASCII, which an HTTP header requires. Check its value."
            )
        self._http = httpx.Client(
            base_url=base_url,
            headers={"authorization": f"Bearer {key.strip()}"} if key else None,
            # Loading certificates takes longer than a small fit, and plain HTTP needs none.
            verify=base_url.scheme == "https",
            trust_env=base_url.host not in ("localhost", "127.0.0.1", "::1"),
        )
        self._url = str(base_url.copy_with(userinfo=b""))
        self._timeout = timeout
        self._retries = retries
        self._on_upload = on_upload
        self._has_responded = False

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        idempotency_key: str | None = None,
        extra_timeout: float = 0,
        retries: int | None = None,
    ) -> httpx.Response:
        """Return a successful response, or raise. Every POST has an idempotency key, so any request can be retried."""
        headers = dict(headers or {})
        if body is not None:
            headers["content-type"] = body.content_type
        if method == "POST":
            headers["idempotency-key"] = idempotency_key or uuid.uuid4().hex
        seconds = min(self._timeout + extra_timeout, _MAX_TIMEOUT_SECONDS)
        timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_TIMEOUT_SECONDS))
        max_retries = self._retries if retries is None else retries
        attempt = 0
        has_lost_response = False
        while True:
            is_last_attempt = attempt >= max_retries
            delay = _compute_backoff(attempt)
            try:
                content = self._generate_content(body) if body else None
                response = self._http.request(method, path, content=content, headers=headers, timeout=timeout)
            except httpx.RequestError as error:
                if is_last_attempt or not self._is_transient(error):
                    reason = str(error) or type(error).__name__
                    raise Unreachable(f"No answer from linsep at {self._url}: {reason}.") from error
                has_lost_response |= not isinstance(error, httpx.ConnectError)
            else:
                self._has_responded = True
                # An earlier attempt whose response was lost may have deleted the resource.
                is_already_deleted = has_lost_response and method == "DELETE" and response.status_code == 404
                if response.is_success or is_already_deleted:
                    return response
                retry_after = parse_retry_after(response.headers.get("retry-after", "0"))
                is_retryable = response.status_code in _RETRYABLE_STATUSES and retry_after <= _MAX_DELAY_SECONDS
                if is_last_attempt or not is_retryable:
                    raise parse_error(response)
                delay = max(delay, retry_after)
            time.sleep(min(delay, _MAX_DELAY_SECONDS))
            attempt += 1

    def _is_transient(self, error: httpx.RequestError) -> bool:
        """A failed connection is transient only if the service has responded before, and so is probably restarting."""
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return self._has_responded
        return isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)

    def _generate_content(self, body: Body) -> bytes | Iterator[bytes]:
        return body.content if isinstance(body.content, bytes) else self._report_progress(body.content())

    def _report_progress(self, chunks: Chunks) -> Iterator[bytes]:
        for chunk, fraction in chunks:
            yield chunk
            if self._on_upload:
                self._on_upload(fraction)


def _compute_backoff(attempt: int) -> float:
    """Return an exponential delay with jitter, in seconds."""
    return _INITIAL_DELAY_SECONDS * 2.0 ** min(attempt, 8) * random.uniform(1, 1.5)


def _parse_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        base_url = httpx.URL(url if "://" in url else f"http://{url}")
        if base_url.scheme in ("http", "https") and base_url.host and (base_url.port or 0) < 2**16:
            return base_url
    raise InvalidOption(f"url is {url!r}; expected an HTTP or HTTPS URL such as http://127.0.0.1:8000.")


def parse_retry_after(text: str) -> float:
    """Return the delay of a Retry-After header in seconds, or 0 if it is malformed."""
    try:
        return int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 0
