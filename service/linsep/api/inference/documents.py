"""The protocol's JSON."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from linsep.schemas.base import Document, make_optional_field

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "BF16", "FP32", "FP64",
    "BYTES",
]  # fmt: skip
OutputName = Literal["label", "score", "probability"]


class Extensible(Document):
    """Ignores unknown fields, since each client adds its own."""

    model_config = ConfigDict(extra="ignore")


class TensorParameters(Extensible):
    binary_data_size: int | None = None
    """How many bytes of this tensor follow the JSON, in place of `data`."""


class InputTensor(Extensible):
    name: str
    """Any name for a single tensor. With several, each is the column of this name."""
    shape: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(min_length=1, max_length=2, fail_fast=True)
    """Rows and columns. A single row may leave out the first."""
    datatype: Datatype
    data: list[Any] | None = None
    """The cells row by row, flat or nested."""
    parameters: TensorParameters | None = None


class OutputParameters(Extensible):
    binary_data: bool | None = None
    """Whether to send this output as bytes after the JSON."""
    classification: Literal[0] = 0
    """Triton's ranking of classes is not offered: ask for `label`."""


class RequestedOutput(Extensible):
    name: OutputName
    parameters: OutputParameters | None = None


class RequestParameters(Extensible):
    binary_data_output: bool | None = None
    """Whether to send the outputs as bytes after the JSON."""
    unknown: Literal["error", "average"] | None = None
    """As for /predict. A tensor cannot hold a null label, so a model's default of `skip` is `error` here."""


class InferenceRequest(Extensible):
    id: str | None = None
    """Echoed in the response."""
    inputs: list[InputTensor] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[RequestedOutput], Field(max_length=3, fail_fast=True)] | None = None
    """By default all that the model has."""
    parameters: RequestParameters | None = None


class TensorMetadata(Document):
    name: str
    datatype: Datatype
    shape: list[int]
    """In a model's metadata, -1 stands for any number of rows."""


class OutputTensor(TensorMetadata):
    data: list[Any] | None = make_optional_field()
    """Flat, row by row."""
    parameters: TensorParameters | None = make_optional_field()


class ResponseParameters(Document):
    model_id: str
    """The model that was used, which for an alias may change."""
    notes: str | None = make_optional_field()
    """The messages of the notes that /predict would give."""


class InferenceResponse(Document):
    model_name: str
    model_version: str
    id: str | None = make_optional_field()
    parameters: ResponseParameters
    outputs: list[OutputTensor]


class ModelMetadata(Document):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Document):
    name: str
    version: str
    extensions: list[str]


class Liveness(Document):
    live: Literal[True] = True


class Readiness(Document):
    ready: Literal[True] = True


class ModelReadiness(Readiness):
    name: str
