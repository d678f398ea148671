"""The exception hierarchy. The service answers with these errors, and the client raises them.

`linsep.schemas.problem` gives each its HTTP status.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

type Fix = Mapping[str, Any]
"""Options to send with the same data, as JSON has them. Each replaces the option of that name."""


@dataclass(frozen=True)
class Fault:
    """One fault of a request."""

    detail: str
    fixes: Sequence[Fix] = ()
    """Any one of them resolves it. The most likely comes first."""
    columns: Sequence[str] = ()
    """The columns that it is about."""


class LinsepError(Exception):
    """`detail` names the cause, the location and the fix. `type` is stable, for programs to match on.

    Any one of `fixes` resolves the error. `problems` lists each fault of a table. `members` are partial results, as
    JSON values: the `objective` and `certificate` of a `NotSeparable`.
    """

    type: ClassVar[str] = "internal"
    status: int | None = None
    """The HTTP status that it came with, if the client raised it."""

    def __init__(
        self,
        detail: str,
        fixes: Sequence[Fix] = (),
        problems: Sequence[Fault] = (),
        members: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.fixes = list(fixes)
        self.problems = list(problems)
        self.members = dict(members or {})

    @classmethod
    def from_faults(cls, problems: Sequence[Fault]) -> Self:
        """Combine `problems` in one error. If each has a fix, the error's fix merges the first of each."""
        if len(problems) == 1:
            return cls(problems[0].detail, problems[0].fixes, problems)
        listed = " ".join(f"({number}) {problem.detail}" for number, problem in enumerate(problems, 1))
        is_fixable = all(problem.fixes for problem in problems)
        fixes = [_merge_fixes(problem.fixes[0] for problem in problems)] if is_fixable else []
        return cls(f"There are {len(problems):,} problems. {listed}", fixes, problems)

    @staticmethod
    def make_internal_error() -> LinsepError:
        return LinsepError("This is a bug in linsep. The service's log says where it happened.")


def _merge_fixes(fixes: Iterable[Fix]) -> Fix:
    """Concatenate the lists for each option. For any other type, keep the first value."""
    merged: dict[str, Any] = {}
    for fix in fixes:
        for option, value in fix.items():
            earlier = merged.setdefault(option, value)
            if isinstance(earlier, list) and isinstance(value, list):
                merged[option] = list(dict.fromkeys([*earlier, *value]))
    return merged


class BadRequest(LinsepError):
    """The request is at fault, not the service."""


class MalformedBody(BadRequest):
    type = "malformed-body"


class NotFound(BadRequest):
    type = "not-found"


class TooLarge(BadRequest):
    type = "too-large"


class UnsupportedFormat(BadRequest):
    type = "unsupported-format"


class InvalidData(BadRequest):
    type = "invalid-data"


class InvalidOption(BadRequest):
    type = "invalid-option"


class TimeLimit(BadRequest):
    type = "time-limit"


class NotSeparable(BadRequest):
    type = "not-separable"


class IllConditioned(BadRequest):
    type = "ill-conditioned"


class Unauthorized(BadRequest):
    type = "unauthorized"


class Forbidden(BadRequest):
    type = "forbidden"


class MethodNotAllowed(BadRequest):
    type = "method-not-allowed"


class Abandoned(BadRequest):
    type = "abandoned"


class InUse(BadRequest):
    type = "in-use"


class PreconditionFailed(BadRequest):
    type = "precondition-failed"


class KeyReused(BadRequest):
    type = "idempotency-key-reused"


class Busy(LinsepError):
    type = "busy"


class Unavailable(LinsepError):
    type = "unavailable"


class WorkerCrashed(LinsepError):
    type = "worker-crashed"


class CannotStart(Exception):
    """The settings or the database do not let the service start. The message is for its operator."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise InvalidData(otherwise)
