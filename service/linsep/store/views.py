"""The forms in which a stored model is served. The stored document itself never changes."""

from collections.abc import Container
from enum import StrEnum
from typing import Any

from pydantic_core import from_json, to_json

from linsep.schemas.recipe import REMOVED_OPTIONS
from linsep.schemas.redaction import redact_model


class View(StrEnum):
    """No view lists `REMOVED_OPTIONS`, so a model's `options` can be sent back to /fit."""

    FULL = "full"
    REDACTED = "redacted"
    """For a read key."""


def render_view(document: bytes, view: View) -> bytes:
    """Takes time and memory in proportion to the size of `document`."""
    model = from_json(document)
    if model.get("options"):
        model["options"] = drop_removed_options(model["options"])
    if view is View.REDACTED:
        redact_model(model)
    return to_json(model)


def select_fields(document: bytes, fields: Container[str]) -> bytes:
    """Return the JSON of those of `fields` that the model `document` has."""
    return to_json({name: value for name, value in from_json(document).items() if name in fields})


def drop_removed_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in REMOVED_OPTIONS}


def has_removed_options(summary: bytes) -> bool:
    return not REMOVED_OPTIONS.isdisjoint(from_json(summary).get("options") or ())
