"""Converts errors to HTTP responses: problem details (RFC 9457), or the inference protocol's own format."""

from collections.abc import Iterator, Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match

from linsep.errors import InvalidOption, LinsepError, MalformedBody, MethodNotAllowed, NotFound
from linsep.schemas.problem import ProblemDetails

MEDIA_TYPE = "application/problem+json"
_HEADERS_BY_STATUS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    429: {"retry-after": "1"},
    503: {"retry-after": "1"},
}


def is_inference_protocol(path: str) -> bool:
    """The Open Inference Protocol has its own form of error."""
    return path == "/v2" or path.startswith("/v2/")


def make_problem_response(path: str, error: LinsepError, headers: Mapping[str, str] | None = None) -> Response:
    problem = ProblemDetails.from_error(error)
    headers = headers or _HEADERS_BY_STATUS.get(problem.status)
    if is_inference_protocol(path):
        return JSONResponse({"error": problem.detail}, problem.status, headers)
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


async def handle_error(request: Request, error: Exception) -> Response:
    """Convert FastAPI's errors, as well as linsep's, to problem details."""
    path = request.scope["path"].removeprefix(request.scope["root_path"])
    match error:
        case LinsepError():
            return make_problem_response(path, error)
        case RequestValidationError():
            first_error = error.errors()[0]
            return make_problem_response(
                path, InvalidOption(f"{str(first_error['loc'][-1])[:100]}: {first_error['msg']}.")
            )
        case HTTPException(status_code=404):
            return make_problem_response(path, NotFound(f"There is no route {path[:100]!r}. /docs lists the routes."))
        case HTTPException(status_code=405):
            not_allowed = MethodNotAllowed(f"This route does not take {request.method}. /docs lists the methods.")
            # Static files are a mounted app, which matches every method and answers only two.
            allowed_methods = ", ".join(_list_allowed_methods(request)) if "route" in request.scope else "GET, HEAD"
            return make_problem_response(path, not_allowed, {"allow": allowed_methods})
        case HTTPException():
            return make_problem_response(path, MalformedBody(error.detail))
    # Starlette raises the error again after this response, and `RequestMiddleware` logs it.
    return make_problem_response(path, LinsepError.make_internal_error())


def _list_allowed_methods(request: Request) -> Iterator[str]:
    """Starlette lists only the methods of the first route that has the path."""
    for method in ("GET", "HEAD", "POST", "PUT", "DELETE"):
        scope = {**request.scope, "method": "GET" if method == "HEAD" else method}
        if any(route.matches(scope)[0] is Match.FULL for route in request.app.routes):
            yield method


HANDLED_ERRORS = (LinsepError, RequestValidationError, HTTPException, Exception)
