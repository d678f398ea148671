"""A request body that is generated while it is sent."""

from collections.abc import Callable, Iterator

type Chunks = Iterator[tuple[bytes, float]]
"""Each chunk of a body, with the fraction of the body that has been generated so far."""
type ChunkFactory = Callable[[], Chunks]
"""Is called once for each attempt at a request, and must generate the same bytes each time."""

CHUNK_BYTES = 2**20
