"""Looks up columns by name, in a list of names or in `NumberedNames`."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from linsep.numerics.arrays import Indices, to_indices
from linsep.schemas.numbered import NumberedNames


def format_joint_name(columns: Sequence[str]) -> str:
    """Return the `column` of the effect and of the reason for `columns`."""
    return ":".join(columns)


def find_longest_name(names: Sequence[str]) -> str:
    return names[-1] if isinstance(names, NumberedNames) else max(names, key=len)


def take_names(names: Sequence[str], indices: Indices) -> Sequence[str]:
    """Return the elements of `names` at `indices`, which must be increasing."""
    if isinstance(names, NumberedNames):
        return NumberedNames(array("q", to_indices(names.indices)[indices].astype("q").tobytes()))
    return [names[index] for index in indices.tolist()]


class NameIndex(Mapping[str, int]):
    """Maps each of the distinct `names` to a column index, which by default is its index in `names`."""

    def __init__(self, names: Sequence[str], indices: Sequence[int] | None = None) -> None:
        self.names = names
        self.indices = range(len(names)) if indices is None else indices

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> int:
        position = self._find_position(name)
        if position is None:
            raise KeyError(name)
        return self.indices[position]

    @cached_property
    def _find_position(self) -> Callable[[str], int | None]:
        names = self.names
        if isinstance(names, NumberedNames):
            return names.find_index
        return dict(zip(names, range(len(names)), strict=True)).get
