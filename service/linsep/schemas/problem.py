"""An error as a document (RFC 9457). This is the only mapping from errors to HTTP statuses."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from pydantic import JsonValue
from pydantic_core import to_json

from linsep import errors
from linsep.errors import Fault, LinsepError
from linsep.schemas.base import Document, make_optional_field

_STATUS_AND_TITLE: dict[type[LinsepError], tuple[int, str]] = {
    errors.MalformedBody: (400, "The body cannot be read"),
    errors.Unauthorized: (401, "A key is needed"),
    errors.Forbidden: (403, "Not allowed"),
    errors.NotFound: (404, "Not found"),
    errors.MethodNotAllowed: (405, "Method not allowed"),
    errors.Abandoned: (408, "The client stopped sending, or left"),
    errors.InUse: (409, "An alias points to this model"),
    errors.PreconditionFailed: (412, "The alias has moved"),
    errors.TooLarge: (413, "Too large"),
    errors.UnsupportedFormat: (415, "Unsupported format"),
    errors.InvalidData: (422, "Invalid data"),
    errors.InvalidOption: (422, "Invalid option"),
    errors.TimeLimit: (422, "Out of time"),
    errors.NotSeparable: (422, "The separability of the classes rules out this method"),
    errors.IllConditioned: (422, "The data is beyond double precision"),
    errors.KeyReused: (422, "The Idempotency-Key belongs to another request"),
    errors.Busy: (429, "Too much work is waiting"),
    errors.Unavailable: (503, "The service is unavailable"),
    errors.WorkerCrashed: (503, "The process that did the work ended"),
    LinsepError: (500, "Internal error"),
}
_BY_TYPE = {error_class.type: error_class for error_class in _STATUS_AND_TITLE}

# A document stays under 4 kB. The members that are not counted take less than 200 bytes.
_MAX_CONTENT_BYTES = 3850
_MAX_DETAIL_BYTES = 1400
_MEMBERS = {"objective", "certificate", "redundant"}


class ProblemPart(Document):
    """One of several errors in a table."""

    detail: str
    columns: list[str]
    """The affected columns."""
    fixes: list[dict[str, JsonValue]]
    """Sets of options, any one of which resolves this error."""


class ProblemDetails(Document):
    type: str
    """Stable, for programs to match on."""
    title: str
    status: int
    detail: str
    """The cause, the location and the fix."""
    fixes: list[dict[str, JsonValue]] | None = make_optional_field()
    """Sets of options, the likeliest first. Send any one with the same data, instead of options of the same names."""
    problems: list[ProblemPart] | None = make_optional_field()
    """The individual errors in a table, as many as fit in the 4 kB limit of this document."""
    objective: float | None = make_optional_field()
    """With `not-separable`, the optimum of the program."""
    certificate: dict[str, JsonValue] | None = make_optional_field()
    """With `not-separable`, the proof as in a model. Over the size limit, only its `kind` and `rows`, or nothing."""
    redundant: list[str] | None = make_optional_field()
    """The features that `certificate` excludes."""

    @classmethod
    def from_error(cls, error: LinsepError) -> Self:
        error_class = next(base for base in type(error).__mro__ if base in _STATUS_AND_TITLE)
        status, title = _STATUS_AND_TITLE[error_class]
        detail = _truncate_detail(error.detail)
        max_bytes = _MAX_CONTENT_BYTES - len(to_json(detail))
        fixes = list(_take_within_limit(map(_make_encodable, error.fixes), max_bytes))
        parts = list(_take_within_limit(map(_build_part, error.problems), max_bytes - len(to_json(fixes))))
        members = _truncate_members(_make_encodable(error.members), max_bytes - len(to_json([fixes, parts])))
        fields = {"type": error.type, "title": title, "status": status, "detail": detail}
        return cls.model_validate(fields | {"fixes": fixes or None, "problems": parts or None} | members)

    def to_error(self) -> LinsepError:
        """Return the matching exception. An unknown `type`, from a newer service, maps to a base class by status."""
        error_class = _BY_TYPE.get(self.type, errors.BadRequest if self.status < 500 else LinsepError)
        faults = [Fault(part.detail, part.fixes, part.columns) for part in self.problems or ()]
        error = error_class(self.detail, self.fixes or (), faults, self.model_dump(include=_MEMBERS, exclude_none=True))
        error.status = self.status
        return error


def _truncate_members(members: dict[str, Any], max_bytes: int) -> dict[str, Any]:
    """Reduce `members` to `max_bytes`. A certificate's `rows` are the proof, so its other fields are dropped first."""
    if "certificate" in members and len(to_json(members)) > max_bytes:
        members |= {"certificate": {name: members["certificate"][name] for name in ("kind", "rows")}}
    return members if len(to_json(members)) <= max_bytes else {"objective": members.get("objective")}


def _build_part(fault: Fault) -> ProblemPart:
    return ProblemPart(
        detail=_truncate_detail(fault.detail),
        columns=_make_encodable(fault.columns),
        fixes=_make_encodable(fault.fixes),
    )


def _truncate_detail(detail: str) -> str:
    """Truncate the middle of `detail`, since the cause comes first and the fix last."""
    full_text = text = _make_encodable(detail)
    end_length = min(len(full_text), _MAX_DETAIL_BYTES) // 2
    while len(to_json(text)) > _MAX_DETAIL_BYTES:
        end_length = end_length * 9 // 10
        text = f"{full_text[:end_length]} ... {full_text[-end_length:]}"
    return str(text)


def _take_within_limit[Item](items: Iterable[Item], max_bytes: int) -> Iterator[Item]:
    """Yield the leading `items` whose JSON fits in `max_bytes`. None is truncated: a partial fix would not work."""
    for item in items:
        max_bytes -= len(to_json(item)) + 1
        if max_bytes < 0:
            return
        yield item


def _make_encodable(value: Any) -> Any:
    """Return `value` as plain lists and dicts, with lone surrogates replaced, since UTF-8 cannot encode them."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {name: _make_encodable(item) for name, item in value.items()}
    return list(map(_make_encodable, value)) if isinstance(value, list | tuple) else value
