"""Model listings and aliases."""

from datetime import datetime
from typing import Self

from pydantic import JsonValue
from pydantic_core import to_json

from linsep.schemas.base import Document, Label
from linsep.schemas.model import FittedMethod, Model, Note

_MAX_OPTION_BYTES = 2000


class ModelSummary(Document):
    """A model of format version 1 has no `name`, `label`, `options`, `data_sha256` or `held_out_accuracy`."""

    model_id: str
    name: str | None = None
    label: str | int | None = None
    created_at: datetime
    method: FittedMethod | None
    classes: list[Label]
    feature_count: int
    rows: int | None
    """The number of training rows. Null for an import."""
    separable: bool | None
    objective: float | None
    held_out_accuracy: float | None = None
    """The accuracy of its cross-validation, if it has one."""
    options: dict[str, JsonValue] | None = None
    """The model's options, except very long lists, such as a weight for each row."""
    data_sha256: str | None = None

    @classmethod
    def from_model(cls, model_id: str, model: Model) -> Self:
        return cls(
            model_id=model_id,
            name=model.name,
            label=model.label,
            created_at=model.created_at,
            method=model.method,
            classes=model.classes,
            feature_count=len(model.features),
            rows=model.training.rows if model.training else None,
            separable=model.separable,
            objective=model.objective,
            held_out_accuracy=model.cross_validation.accuracy if model.cross_validation else None,
            options=model.options and {name: value for name, value in model.options.items() if _is_short(value)},
            data_sha256=model.data_sha256,
        )


def _is_short(value: JsonValue) -> bool:
    return len(to_json(value)) <= _MAX_OPTION_BYTES


class ModelPage(Document):
    models: list[ModelSummary]
    """Newest first."""
    next: str | None
    """Send this as `cursor` for the next page. Null on the last page."""


class Alias(Document):
    model_id: str


class AliasMove(Alias):
    previous_model_id: str | None
    """Null for a new alias."""
    notes: list[Note]
    """`other-columns` and `other-classes` say what changes for the alias's callers."""


class AliasHistoryEntry(Alias):
    created_at: datetime
    """When the alias moved to this model."""


class AliasHistory(Document):
    history: list[AliasHistoryEntry]
    """Newest first, up to 1,000. An earlier model may have been deleted since."""


class Aliases(Document):
    aliases: dict[str, str]
    """Each alias, and the id of the model that it points to."""
