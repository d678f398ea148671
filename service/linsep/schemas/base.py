"""The base class and the types that all documents share."""

from operator import is_none
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

Label = StrictBool | StrictInt | StrictStr
Scaling = Literal["none", "pareto"]
"""Alternatives to standardization: no scaling, or division by the square root of the standard deviation."""


class Document(BaseModel):
    """Strict, so that `true` and `"1.5"` are never taken for numbers."""

    model_config = ConfigDict(
        strict=True, extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def make_optional_field() -> Any:
    """Return a field that defaults to None, and is then omitted from the JSON instead of written as null."""
    return Field(default=None, exclude_if=is_none)
