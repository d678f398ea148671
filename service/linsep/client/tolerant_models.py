"""Parses a response of a newer service, keeping the fields and enumeration values that this release does not know.

The classes of `linsep.schemas` also validate the service's input, so they must stay strict. Their tolerant subclasses
are derived here from the annotations, which keeps the two from drifting apart.
"""

from copy import copy
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model


def parse_document[DocumentT: BaseModel](schema: type[DocumentT], text: bytes | str) -> DocumentT:
    """Return an instance of `schema` if `text` is valid for it, and otherwise one of its tolerant subclass."""
    try:
        return schema.model_validate_json(text)
    except ValidationError:
        document: DocumentT = _create_tolerant_subclass(schema).model_validate_json(text)
        return document


class _TolerantModel(BaseModel):
    model_config = ConfigDict(extra="allow")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as JSON, since a class that is created at run time cannot be imported by name."""
        return parse_document, (type(self).__bases__[0], self.model_dump_json())


class UnknownCertificate(BaseModel):
    """A certificate whose `kind` this release does not know."""

    model_config = ConfigDict(extra="allow")
    kind: str


@cache
def _create_tolerant_subclass(schema: type[BaseModel]) -> Any:
    fields: dict[str, Any] = {
        name: (_relax_annotation(field.annotation), copy(field))
        for name, field in schema.model_fields.items()
        # `kind` is the discriminator of a union, so it stays a Literal.
        if name != "kind"
    }
    return create_model(schema.__name__, __base__=(schema, _TolerantModel), __cls_kwargs__={"extra": "allow"}, **fields)


def _relax_annotation(annotation: Any) -> Any:
    """Replace each Literal with the type of its values, and each model with its tolerant subclass."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        return type(arguments[0])
    if origin is Annotated and any(getattr(metadata, "discriminator", None) for metadata in arguments[1:]):
        return Annotated[_relax_annotation(arguments[0]) | UnknownCertificate, Field(union_mode="left_to_right")]
    if origin in (Union, UnionType):
        return reduce(or_, map(_relax_annotation, arguments))
    if origin in (list, dict):
        return origin[tuple(map(_relax_annotation, arguments))]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return _create_tolerant_subclass(annotation)
    return annotation
