"""Access control by Host header, browser origin and API key."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from linsep.config.settings import Settings
from linsep.errors import CannotStart, Forbidden, Unauthorized
from linsep.store.views import View

type Callers = tuple[str, ...]
"""The identifiers of one caller, the primary one first. Empty unless the request has a write key."""

_PROBE_PATHS = re.compile(r"/(health|ready|v2/health/(live|ready))")
# Pages hold no data, and a browser must load them before it can ask for a key.
_PAGE_PATHS = re.compile(r"/(|docs|(docs/)?openapi\.json|favicon\.ico|static/.*|docs-assets/.*)")
_PREDICTION_PATHS = re.compile(r"/(predict|drift|v2/models/[^/]+(/versions/[^/]+)?/infer)")
_SAFE_METHODS = ("GET", "HEAD")
_HOST_HEADER = re.compile(r"\[(.+)\](?::\d*)?|([^:]*)(?::\d*)?")


def check_address(host: str, settings: Settings) -> None:
    if settings.loopback_only and not _is_loopback(host):
        raise CannotStart(
            f"With no keys, linsep listens only on loopback, not on '{host}'. Set LINSEP_API_KEYS, "
            "or set LINSEP_AUTH=off if a gateway in front of it checks every caller."
        )


def needs_key(method: str, path: str) -> bool:
    return not (method in _SAFE_METHODS and (_PROBE_PATHS.fullmatch(path) or _PAGE_PATHS.fullmatch(path)))


class AccessControl:
    def __init__(self, settings: Settings) -> None:
        self.allowed_origins = {origin.rstrip("/").lower().encode() for origin in settings.allowed_origins}
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}
        self._validates_host = settings.loopback_only or bool(self._allowed_hosts)
        self._keys = [*_iterate_write_keys(settings), *((_hash_key(key.encode()), ()) for key in settings.read_keys)]
        self._is_allowed_host = lru_cache(maxsize=64)(self._match_host)

    def authorize_request(self, method: str, path: str, headers: Mapping[bytes, bytes]) -> Callers:
        """Return the caller's identifiers, or raise `Forbidden` or `Unauthorized`."""
        # The Host check prevents DNS rebinding. Probes are exempt, since they connect by IP address.
        host = headers.get(b"host", b"localhost")
        if self._validates_host and not self._is_allowed_host(host) and not self._is_probe(path):
            raise Forbidden("This service does not answer to that Host. Use localhost, or set LINSEP_ALLOWED_HOSTS.")
        if _is_cross_origin(headers) and headers.get(b"origin") not in self.allowed_origins:
            raise Forbidden("Pages from that origin may not call this service. Add it to LINSEP_ALLOWED_ORIGINS.")
        if not (self._keys and needs_key(method, path)):
            return ()
        callers = self._authenticate_caller(headers.get(b"authorization", b""))
        if not (callers or method in _SAFE_METHODS or _PREDICTION_PATHS.fullmatch(path)):
            raise Forbidden("This is a read key: it can read models and predict. Use a key of LINSEP_API_KEYS.")
        return callers

    def get_view(self, callers: Callers) -> View:
        """`callers` is the result of `authorize_request`. With keys, only a write key sees training data."""
        return View.REDACTED if self._keys and not callers else View.FULL

    def _is_probe(self, path: str) -> bool:
        return bool(self._allowed_hosts and _PROBE_PATHS.fullmatch(path))

    def _authenticate_caller(self, authorization: bytes) -> Callers:
        scheme, _, key = authorization.partition(b" ")
        key_digest = _hash_key(key.strip())
        matches = [callers for digest, callers in self._keys if hmac.compare_digest(digest, key_digest)]
        if not matches or scheme.lower() != b"bearer":
            raise Unauthorized("The key is missing or wrong. Send it in the header 'Authorization: Bearer KEY'.")
        return matches[0]

    def _match_host(self, header: bytes) -> bool:
        match = _HOST_HEADER.fullmatch(header.decode("latin-1").lower())
        if match is None:
            return False
        host = match[1] or match[2]
        return _is_loopback(host) or host in self._allowed_hosts


def _iterate_write_keys(settings: Settings) -> Iterator[tuple[bytes, Callers]]:
    """Yield each key's digest and identifiers: its name in LINSEP_CALLERS, and the digests of that name's keys."""
    digests = [_hash_key(key.encode()) for key in settings.api_keys]
    names = settings.callers or [digest.hex() for digest in digests]
    for digest, name in zip(digests, names, strict=True):
        aliases = [other.hex() for other, other_name in zip(digests, names, strict=True) if other_name == name]
        yield digest, (name, *aliases)


def _hash_key(key: bytes) -> bytes:
    """Keys are compared by digest, so that timing reveals nothing, including their length."""
    return hashlib.sha256(key).digest()


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_cross_origin(headers: Mapping[bytes, bytes]) -> bool:
    site = headers.get(b"sec-fetch-site")
    origin = headers.get(b"origin")
    if site in (b"same-origin", b"none"):  # Sec-Fetch-Site is reliable even behind a proxy that rewrites Host.
        return False
    if origin is None:  # Allow navigation from another site, but not loading as its script or image.
        return site is not None and headers.get(b"sec-fetch-mode") != b"navigate"
    return site is not None or origin.partition(b"://")[2] != headers.get(b"host")
