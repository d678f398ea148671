"""An LRU cache of the models that are in use."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from weakref import WeakValueDictionary

from linsep.errors import NotFound, Unavailable
from linsep.runtime.spool import Spool
from linsep.store.models import Models
from linsep.store.records import CacheEntry

_MAX_IN_MEMORY_BYTES = 32 * 2**20
"""Sending a model to or from a worker copies it several times, which blocks the server's other threads.
A text model of 20,000 terms and 100 classes is within this size."""
_MAX_NAMES = 4096
"""Ids and aliases that resolve without a query. Each change to an alias resolves all of them again."""
_POLL_SECONDS = 0.1


class ModelCache:
    """Models are immutable, so only the mapping from names to ids can be stale."""

    def __init__(self, models: Models, max_bytes: int) -> None:
        self.max_in_memory_bytes = min(max_bytes // 4, _MAX_IN_MEMORY_BYTES)
        """A larger model is kept in a file, and is charged this many bytes."""
        self._models = models
        self._free_bytes = max_bytes
        self._entries_by_id = OrderedDict[str, CacheEntry]()
        self._ids_by_name: dict[str, str] = {}
        self._revision = -1
        self._lock = threading.Lock()
        self._refresh_lock = threading.Lock()
        self._load_locks = WeakValueDictionary[str, threading.Lock]()

    def peek_entry(self, name: str) -> CacheEntry | None:
        """Return the cached model with this id or alias, without blocking or reading the database."""
        return self.get_entry(self._ids_by_name.get(name, ""))

    def get_entry(self, model_id: str) -> CacheEntry | None:
        try:
            self._entries_by_id.move_to_end(model_id)
        except KeyError:
            return None
        return self._entries_by_id.get(model_id)

    def resolve_name(self, name: str) -> str:
        # If the names are refreshed during the query, its possibly stale result goes into the discarded dict.
        ids = self._ids_by_name
        model_id = self._models.resolve_name(name)
        with self._lock:
            ids |= {name: model_id, model_id: model_id}
            while len(ids) > _MAX_NAMES:
                del ids[next(iter(ids))]
        return model_id

    @contextmanager
    def find_or_lock(self, name: str, on_wait: Callable[[], None]) -> Iterator[CacheEntry | tuple[str, Spool]]:
        """Yield the cached model, or else its id and document, which the caller must load and put within the block.

        Other callers for that model wait until the block ends, and call `on_wait` periodically.
        """
        while not (entry := self.peek_entry(name)):
            model_id = self.resolve_name(name)
            with self._lock_model(model_id, on_wait), closing(Spool()) as document:
                if entry := self.get_entry(model_id):
                    break
                try:
                    document.extend(self._models.get_document(model_id).chunks)
                except NotFound:  # It has just been deleted. If `name` is an alias, that has moved to another model.
                    continue
                yield model_id, document
                return
        yield entry

    @contextmanager
    def _lock_model(self, model_id: str, on_wait: Callable[[], None]) -> Iterator[None]:
        with self._lock:
            load_lock = self._load_locks.setdefault(model_id, threading.Lock())
        while not load_lock.acquire(timeout=_POLL_SECONDS):
            on_wait()
        try:
            yield
        finally:
            load_lock.release()

    def put_entry(self, entry: CacheEntry) -> None:
        with self._lock:
            if entry.model_id not in self._entries_by_id:
                self._free_bytes -= self._compute_charged_bytes(entry)
                while self._free_bytes < 0:
                    _, evicted = self._entries_by_id.popitem(last=False)
                    self._free_bytes += self._compute_charged_bytes(evicted)
                self._entries_by_id[entry.model_id] = entry

    def apply_change(self) -> None:
        """Call this after deleting a model or changing an alias, so that the next request sees the change."""
        try:
            self.refresh_names()
        except Unavailable:
            self._ids_by_name = {}

    def refresh_names(self) -> None:
        """Resolve the known names again if any process has deleted a model or changed an alias.

        Discarding them instead would make cached models unavailable during a database outage.
        """
        revision = self._models.get_revision()
        with self._refresh_lock:
            if revision != self._revision:
                self._ids_by_name = self._models.resolve_names(list(self._ids_by_name))
                self._revision = revision

    def _compute_charged_bytes(self, entry: CacheEntry) -> int:
        return min(entry.size, self.max_in_memory_bytes)
