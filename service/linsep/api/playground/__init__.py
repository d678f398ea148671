"""The playground at `/`: static files that call the HTTP API from the browser."""

from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, RedirectResponse, Response

from linsep.errors import NotFound
from linsep.schemas.options import FitOptions

router = APIRouter(include_in_schema=False)

# The system's MIME table may map scripts to text/plain, which browsers refuse to run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_STATIC_DIRECTORY = Path(__file__).with_name("static")
_FILES = {
    path.relative_to(_STATIC_DIRECTORY).as_posix(): path
    for path in _STATIC_DIRECTORY.rglob("*")
    if path.suffix in _MEDIA_TYPES
}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",  # Otherwise an upgrade could mix old modules with new ones.
}


@router.api_route("/", methods=["GET", "HEAD"])
async def get_index_page(request: Request) -> Response:
    # The page's URLs are relative, so under a path prefix its own URL must end in a slash.
    root_path = request.scope["root_path"]
    if root_path and request.scope["raw_path"] == root_path.encode():
        return RedirectResponse("/")  # `RequestMiddleware` prepends the prefix.
    return await get_asset("index.html")


@router.api_route("/static/defaults.js", methods=["GET", "HEAD"])
async def get_defaults_script() -> Response:
    """Return the default options of /fit, so that the page can show only a model's non-default options."""
    script = f"export default {FitOptions().model_dump_json()};\n"
    return Response(script, headers=_HEADERS, media_type=_MEDIA_TYPES[".js"])


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
async def get_asset(name: str) -> FileResponse:
    path = _FILES.get(name)
    if path is None:
        raise NotFound(f"The playground has no file {name[:100]!r}.")
    return FileResponse(path, headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
