"""Lists that the JSON of a large model abridges. In Python they are always complete."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, StrictStr, TypeAdapter, model_validator

from linsep.schemas.base import Document
from linsep.schemas.numbered import NumberedNames

MAX_UNABRIDGED_LENGTH = 100_000
"""Up to this many features, or weights in total, a document abridges nothing."""
_MAX_SPARSE_DENSITY = 1 / 3
"""An index takes about seven characters, and a 0 four."""

Size = Annotated[int, Field(ge=1, le=50_000_000)]
"""Bounded, because a few bytes of JSON allocate a list of this length."""

_STRINGS = TypeAdapter(list[StrictStr])


class SparseVector(Document):
    """More than 100,000 numbers, of which most are 0."""

    size: Size
    indices: list[int]
    """The 0-based indices of the nonzero values, in increasing order."""
    values: list[float]

    @model_validator(mode="after")
    def _validate_indices(self) -> Self:
        bounds = [-1, *self.indices, self.size]
        if len(self.indices) != len(self.values) or not all(low < high for low, high in pairwise(bounds)):
            raise ValueError(
                f"indices must be increasing, from 0 to below size={self.size}, with one for each of values"
            )
        return self


class FeatureCount(Document):
    """More than 100,000 features, named x1, x2, ..."""

    count: Size


class Repeated(list[float]):
    """A certificate's weights, when the JSON omits them because they equal `hyperplane.a`."""


def _expand_vector(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    vector = SparseVector.model_validate(given)
    numbers = [0.0] * vector.size
    for index, value in zip(vector.indices, vector.values, strict=True):
        numbers[index] = value
    return numbers


def _abridge_vector(numbers: list[float]) -> list[float] | SparseVector:
    if len(numbers) <= MAX_UNABRIDGED_LENGTH:
        return numbers
    values = list(filter(None, numbers))
    if len(values) > _MAX_SPARSE_DENSITY * len(numbers):
        return numbers
    indices = list(compress(range(len(numbers)), numbers))
    return SparseVector.model_construct(size=len(numbers), indices=indices, values=values)


def _expand_names(given: Any) -> Sequence[str]:
    if isinstance(given, dict):
        given = NumberedNames(range(FeatureCount.model_validate(given).count))
    if not isinstance(given, NumberedNames):
        return _STRINGS.validate_python(given, strict=True)
    return given if len(given) > MAX_UNABRIDGED_LENGTH else list(given)


def _abridge_names(names: Sequence[str]) -> list[str] | FeatureCount:
    return FeatureCount(count=len(names)) if isinstance(names, NumberedNames) else list(names)


_ABRIDGED = PlainSerializer(_abridge_vector, when_used="json")
_EXPANDED = BeforeValidator(_expand_vector, json_schema_input_type=list[float] | SparseVector)
ForEachFeature = Annotated[list[float], _EXPANDED, _ABRIDGED]
Weights = Annotated[list[float], Field(min_length=1), _EXPANDED, _ABRIDGED]
FeatureNames = Annotated[
    Sequence[str],
    PlainValidator(_expand_names, json_schema_input_type=list[str] | FeatureCount),
    PlainSerializer(_abridge_names),
]
