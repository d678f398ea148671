"""Serializes a JSON document in chunks, so that its long arrays are never in memory as text or as Python lists."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from numpy.typing import NDArray
from pydantic_core import to_json

_BLOCK_CELLS = 2**12
"""A cell may be a label of 2,000 characters."""


@dataclass(frozen=True)
class ChunkedArray:
    chunks: Iterable[bytes]
    """The JSON between the array's brackets."""

    @classmethod
    def from_array(cls, values: NDArray[Any]) -> Self:
        """`values` has the shape (n,) or (n, k)."""
        block_size = 1 + _BLOCK_CELLS * len(values) // max(1, values.size)
        starts = range(0, len(values), block_size)
        return cls(render_items(values[start : start + block_size].tolist(), start == 0) for start in starts)


def render_items(items: list[Any], is_first: bool) -> bytes:
    """Return a chunk of a `ChunkedArray`."""
    text = to_json(items)[1:-1]
    return text if is_first else b"," + text


def iterate_json(value: object) -> Iterator[bytes]:
    """Yield the JSON of `value`. A `ChunkedArray` may occur in nested dicts and tuples, but not in a list."""
    if isinstance(value, ChunkedArray):
        yield b"["
        yield from value.chunks
        yield b"]"
    elif isinstance(value, dict) and value:
        for index, (name, member) in enumerate(value.items()):
            yield (b"," if index else b"{") + to_json(name) + b":"
            yield from iterate_json(member)
        yield b"}"
    elif isinstance(value, tuple) and value:
        for index, item in enumerate(value):
            yield b"," if index else b"["
            yield from iterate_json(item)
        yield b"]"
    else:
        yield to_json(value)
