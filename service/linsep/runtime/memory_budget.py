"""How one server process divides its memory. Every default that depends on memory follows from here.

Sizes are of private memory, as `machine.measure_private_bytes` counts it.
"""

from dataclasses import dataclass

MIB = 2**20
WORKER_BYTES = 144 * MIB
"""A worker that has loaded the solver, and has no data yet."""
SERVING_WORKER_BYTES = 72 * MIB
"""A worker that has not loaded the solver."""
SERVER_BYTES = 224 * MIB
"""A server process with an empty cache, and the buffers of its connections."""
MIN_BUDGET_BYTES = 400 * MIB
"""One server process, one worker, and a small table."""

_MIN_WORKER_LIMIT_BYTES = WORKER_BYTES + 48 * MIB
_LIBRARY_BYTES = 160 * MIB
"""The code that all processes share."""
_BYTES_PER_CONCURRENT_FIT = 1024 * MIB
_BYTES_PER_CONNECTION = 2 * MIB
"""Of the whole budget. A connection whose client does not read holds about a quarter of this."""
_BYTES_PER_CELL = 24
"""The minimum for a fit: the body, the parsed doubles, and the solver's arrays."""
_BYTES_PER_DOCUMENT_BYTE = 16
"""The four bytes of `0.0,` become a float object and a list slot, which validation copies."""


@dataclass(frozen=True)
class MemoryBudget:
    total: int

    @property
    def max_resident_bytes(self) -> int:
        """The limit for the server and its workers together. The rest is for libraries, and growth between checks."""
        return self.total * 7 // 8

    @property
    def idle_margin_bytes(self) -> int:
        """How far below `max_resident_bytes` idle workers must stay, so that they never displace the libraries."""
        return max(0, _LIBRARY_BYTES - self.total // 8)

    @property
    def cache_bytes(self) -> int:
        return self.total // 16

    @property
    def max_worker_bytes(self) -> int:
        """The limit for one worker, which leaves enough memory for small concurrent requests."""
        return max(_MIN_WORKER_LIMIT_BYTES, (self.max_resident_bytes - SERVER_BYTES - self.cache_bytes) * 3 // 4)

    @property
    def max_concurrent_fits(self) -> int:
        return max(1, self.total // _BYTES_PER_CONCURRENT_FIT)

    @property
    def max_connections(self) -> int:
        return self.total // _BYTES_PER_CONNECTION

    @property
    def max_body_bytes(self) -> int:
        """A body is in memory beside its numbers."""
        return self._worker_data_bytes // 2

    @property
    def max_cells(self) -> int:
        return self._worker_data_bytes // _BYTES_PER_CELL

    @property
    def max_model_bytes(self) -> int:
        return self._worker_data_bytes // _BYTES_PER_DOCUMENT_BYTE

    @property
    def _worker_data_bytes(self) -> int:
        return self.max_worker_bytes - WORKER_BYTES
