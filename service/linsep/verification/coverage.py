"""Records which fields of a document were checked, and derives the paths of all the others from its schema."""

from collections.abc import Iterator

from pydantic import BaseModel

from linsep.verification.report import require

type Path = tuple[str | int | None, ...]
"""Field names and list indices. None stands for every index."""

RELATIVE_TOLERANCE = 1e-9
"""For a number that is recomputed from the data, in addition to a bound on its rounding error."""
# A number whose tolerance exceeds this fraction of its magnitude is not determined by the data in double precision.
_MAX_RELATIVE_TOLERANCE = 1e-3


class FieldCoverage:
    """Only leaf fields can be marked, so a field that is added to a nested schema is unchecked until it is marked."""

    def __init__(self, document: BaseModel) -> None:
        self._document = document
        self._marked: set[tuple[int, str]] = set()

    def mark(self, owner: BaseModel, *names: str) -> None:
        """`owner` is the document, or one of the objects nested in it."""
        self._marked.update((id(owner), name) for name in names)

    def is_marked(self, owner: BaseModel, name: str) -> bool:
        return (id(owner), name) in self._marked

    def check_number(
        self, owner: BaseModel, path: str, expected: float, tolerance: float, magnitude: float | None = None
    ) -> bool:
        """Compare the field of `owner` that `path` ends in with `expected`, and return whether it was marked.

        It stays unmarked if `tolerance` is not finite, or not small against `magnitude` (by default `expected`).
        """
        name = path.rpartition(".")[2]
        actual = getattr(owner, name)
        tolerance += RELATIVE_TOLERANCE * abs(expected)
        is_different = abs(actual - expected) > tolerance
        require(not is_different, f"{path} is {actual!r}; the data gives {float(expected)!r}.")
        is_determined = bool(tolerance <= _MAX_RELATIVE_TOLERANCE * abs(magnitude or expected) < float("inf"))
        if is_determined:
            self.mark(owner, name)
        return is_determined

    def list_unchecked(self) -> list[str]:
        """Return the shortest paths that cover all unmarked fields and no marked one, such as `pairs[*].objective`."""
        leaves = dict(self._iterate_leaves(self._document, ()))
        checked = {pattern for path, is_marked in leaves.items() if is_marked for pattern in _iterate_patterns(path)}
        unchecked = (
            next(pattern for pattern in _iterate_patterns(path) if pattern not in checked)
            for path, is_marked in leaves.items()
            if not is_marked
        )
        return [_format_path(pattern) for pattern in dict.fromkeys(unchecked)]

    def _iterate_leaves(self, owner: BaseModel, prefix: Path) -> Iterator[tuple[Path, bool]]:
        """Yield the path of each leaf field that the JSON has, and whether it is marked."""
        for name in type(owner).model_fields:
            if name not in owner.model_fields_set:
                continue
            value = getattr(owner, name)
            path = (*prefix, name)
            if isinstance(value, BaseModel):
                yield from self._iterate_leaves(value, path)
            elif isinstance(value, list) and any(isinstance(item, BaseModel) for item in value):
                for index, item in enumerate(value):
                    if isinstance(item, BaseModel):
                        yield from self._iterate_leaves(item, (*path, index))
                    else:
                        yield (*path, index), (id(owner), name) in self._marked
            else:
                yield path, (id(owner), name) in self._marked


def _iterate_patterns(path: Path) -> Iterator[Path]:
    """Yield the patterns that cover `path`, most general first. The last one is `path` itself."""
    index_positions = [position for position, step in enumerate(path) if isinstance(step, int)]
    for first_wildcard in (*index_positions, len(path)):
        suffix = (None if isinstance(step, int) else step for step in path[first_wildcard:])
        pattern = (*path[:first_wildcard], *suffix)
        for length in range(1, len(pattern) + 1):
            yield pattern[:length]


def _format_path(path: Path) -> str:
    steps = (f".{step}" if isinstance(step, str) else f"[{'*' if step is None else step}]" for step in path)
    return "".join(steps).removeprefix(".")
