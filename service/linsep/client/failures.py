"""Converts error responses to exceptions, and defines the two errors that arise only in the client."""

import httpx
from pydantic import ValidationError

from linsep import errors
from linsep.errors import LinsepError, Unavailable
from linsep.schemas.problem import ProblemDetails

# A gateway in front of the service has its own error format, so only its status code is interpreted.
_GATEWAY_ERRORS: dict[int, type[LinsepError]] = {
    401: errors.Unauthorized,
    403: errors.Forbidden,
    413: errors.TooLarge,
    429: errors.Busy,
    **dict.fromkeys((502, 503, 504), Unavailable),
}


class Unreachable(Unavailable):
    """The request got no response."""


class JobCancelled(LinsepError):
    """The job that was waited for has been cancelled."""


def parse_error(response: httpx.Response) -> LinsepError:
    try:
        return ProblemDetails.model_validate_json(response.content, extra="ignore").to_error()
    except ValidationError:
        return create_unexpected_response_error(response)


def create_unexpected_response_error(response: httpx.Response) -> LinsepError:
    return _GATEWAY_ERRORS.get(response.status_code, LinsepError)(
        f"{response.url.netloc.decode()} answered {response.status_code} {response.reason_phrase}, "
        "but the body is not a linsep response. Check the URL, and any gateway in front of the service."
    )
