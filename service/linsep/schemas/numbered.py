"""Default column names, as a sequence that stores no string for each column."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import eq
from typing import overload

_NUMBERED = re.compile(r"x([1-9][0-9]{0,17})")


@dataclass(frozen=True, eq=False)
class NumberedNames(Sequence[str]):
    """x1, x2, ...: the names of the columns of a table with no header."""

    indices: Sequence[int]
    """The 0-based indices of the columns, in increasing order."""

    def __len__(self) -> int:
        return len(self.indices)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        return NumberedNames(self.indices[index]) if isinstance(index, slice) else f"x{self.indices[index] + 1}"

    def __iter__(self) -> Iterator[str]:
        return (f"x{column + 1}" for column in self.indices)

    def __contains__(self, name: object) -> bool:
        return self.find_index(name) is not None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, list | NumberedNames)
            and len(other) == len(self)
            and all(map(eq, self, other, strict=True))
        )

    def find_index(self, name: object) -> int | None:
        match = _NUMBERED.fullmatch(name) if isinstance(name, str) else None
        if match is None:
            return None
        column = int(match[1]) - 1
        index = bisect_left(self.indices, column)
        return index if index < len(self) and self.indices[index] == column else None
