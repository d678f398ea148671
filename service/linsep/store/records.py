"""The forms of a model that pass between the store and the workers, which never open the database."""

import gc
import pickle
import sys
from dataclasses import dataclass
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Self

import numpy as np
from pydantic_core import to_json

from linsep.model import Scorer
from linsep.runtime.spool import Spool
from linsep.schemas.catalog import ModelSummary
from linsep.schemas.model import Model
from linsep.store.names import MODEL_PREFIX, generate_id

LARGE_DOCUMENT_BYTES = 2**21
"""A document of this size loads in a tenth of a second."""
_MAX_INLINE_NANOSECONDS = 2e6
_ALLOCATION_BYTES = 16
"""Python rounds each object up to a multiple of this."""


@dataclass(frozen=True)
class ModelRecord:
    """A model with a new id, as the JSON that is stored and served."""

    id: str
    summary: bytes
    document: Spool

    @classmethod
    def from_model(cls, model: Model) -> Self:
        model_id = generate_id(MODEL_PREFIX)
        document = to_json(model.model_copy(update={"model_id": model_id}))
        return cls(model_id, to_json(ModelSummary.from_model(model_id, model)), Spool().extend([document]))


@dataclass(frozen=True)
class ServedModel:
    """A model that is ready to predict."""

    model_id: str
    scorer: Scorer

    def can_score_inline(self, rows: int, explain: int = 0, byte_count: int = 0) -> bool:
        """Return whether scoring and serializing `rows` rows takes so little time that it may block the event loop."""
        return self.scorer.estimate_request_cost(rows, explain, byte_count) <= _MAX_INLINE_NANOSECONDS


@dataclass(frozen=True)
class CacheEntry:
    """A model as the cache holds it."""

    model_id: str
    size: int
    """The bytes of memory that it takes when it is in use."""
    served: ServedModel | Spool
    """One that is too large for the server's memory is pickled in a file, which only workers open."""

    @classmethod
    def from_document(cls, model_id: str, document: bytes, max_bytes: int) -> Self:
        served = ServedModel(model_id, Scorer.from_document(Model.model_validate_json(document)))
        size = _measure_deep_size(served)
        return cls(model_id, size, served if size <= max_bytes else Spool().extend([pickle.dumps(served)]))

    def load_model(self) -> ServedModel:
        served: ServedModel = pickle.loads(self.served.get_view()) if isinstance(self.served, Spool) else self.served
        return served


def _measure_deep_size(root: object) -> int:
    """Return the bytes reachable from `root`. Cached properties are computed first, so that it cannot grow later."""
    total = 0
    seen: set[int] = set()
    stack = [root]
    while stack:
        part = stack.pop()
        if id(part) in seen or isinstance(part, type | ModuleType | FunctionType):
            continue
        seen.add(id(part))
        for name in _list_cached_properties(type(part)):  # type: ignore[arg-type]
            getattr(part, name)
        is_view = isinstance(part, np.ndarray) and part.base is not None
        size = sys.getsizeof(part) + (part.nbytes if is_view else 0)  # type: ignore[attr-defined]
        total += size + -size % _ALLOCATION_BYTES
        stack += [*part, *part.values()] if isinstance(part, dict) else gc.get_referents(part)
    return total


@cache
def _list_cached_properties(kind: type) -> list[str]:
    own_bases = (base for base in kind.__mro__ if base.__module__.startswith("linsep."))
    return [name for base in own_bases for name, member in vars(base).items() if isinstance(member, cached_property)]
