"""Adds what FastAPI cannot infer to the OpenAPI document: bodies and options that workers parse, errors, examples."""

import json
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from importlib.resources import files
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from linsep.api import problems
from linsep.api.access import needs_key
from linsep.api.inference.documents import InferenceRequest
from linsep.schemas import bodies, options
from linsep.schemas.catalog import Alias
from linsep.schemas.model import Model, TypedPlane
from linsep.schemas.problem import ProblemDetails
from linsep.schemas.text import OptionType
from linsep.tables.formats.catalog import FORMATS

type Json = dict[str, Any]

DESCRIPTION = """Linear separability with proofs, and exact linear classifiers.

Send data as JSON, as a table typed by `Content-Type`, or as the `file` part of a form. `Content-Encoding` may be
`gzip` or `zstd`. Each option is a query parameter, or a top-level field of a JSON body. A list in a query repeats
its key, or has commas between its items; if an item has a comma of its own, write the list in JSON."""

# By operation id: the types of its JSON body, and its options if it also reads tables.
_BODIES: dict[str, tuple[list[type[BaseModel]], type[BaseModel] | None]] = {
    "fit": ([bodies.FitBody], options.FitOptions),
    "predict": ([bodies.PredictBody], options.PredictOptions),
    "separability": ([bodies.SeparabilityBody], options.SeparabilityOptions),
    "evaluate": ([bodies.EvaluateBody], options.EvaluateOptions),
    "drift": ([bodies.DriftBody], options.DriftOptions),
    "columns": ([bodies.ColumnsBody], options.ColumnsOptions),
    "write_program": ([bodies.LpBody], options.LpOptions),
    "import_model": ([Model, TypedPlane], None),
    "set_alias": ([Alias], None),
    "infer": ([InferenceRequest], None),
}
_TEXT = {"type": "string"}
_BINARY = {"type": "string", "format": "binary"}
# Code generators support no other media types for files.
_FILE_SCHEMAS: Json = {
    "multipart/form-data": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]},
    "application/octet-stream": _BINARY,
}
_FILE_BODY_DESCRIPTION = (
    "JSON, or a file, whose first bytes tell its format. Its own type may be given instead: {}.".format(
        ", ".join(f"`{file_format.media_types[0]}`" for file_format in FORMATS if file_format.name != "json")
    )
)
_REFERENCE_TEMPLATE = "#/components/schemas/{model}"
_PROBLEMS = {
    "4XX": "The request is refused. `detail` names the cause, the location and the fix. A 429 has `Retry-After`.",
    "503": "The database or the disk has failed, or a worker has crashed. Try again after `Retry-After`.",
}


def extend_openapi(api: FastAPI) -> None:
    generate_document = api.openapi
    api.openapi = cache(lambda: _extend_document(generate_document()))  # type: ignore[method-assign]


def parses_own_options(operation_id: str) -> bool:
    """Return whether the route validates its query together with its body."""
    return operation_id in _BODIES and _BODIES[operation_id][1] is not None


def load_examples() -> Json:
    """Return the recorded examples, keyed by "METHOD path", each structured like an OpenAPI operation."""
    return dict(json.loads(files("linsep.api").joinpath("examples.json").read_bytes()))


def _extend_document(document: Json) -> Json:
    components = document["components"]
    extra_models: list[type[BaseModel]] = [
        ProblemDetails,
        *(body_type for body_types, _ in _BODIES.values() for body_type in body_types),
    ]
    _, definitions = models_json_schema(
        [(model, "validation") for model in extra_models], ref_template=_REFERENCE_TEMPLATE
    )
    schemas = definitions["$defs"] | components["schemas"]
    for name in schemas.keys() - components["schemas"].keys():
        for field in schemas[name].get("properties", {}).values():
            _move_default_to_description(field)
    components["schemas"] = {name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")}
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed if the service has keys."}
    }
    examples = load_examples()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if needs_key(method.upper(), path):
                operation["security"] = [{"key": []}, {}]
            _describe_body(operation)
            _describe_problems(operation, path)
            _add_examples(operation, examples.get(f"{method.upper()} {path}", {}))
    return document


def _describe_body(operation: Json) -> None:
    if operation["operationId"] not in _BODIES:
        return
    body_types, route_options = _BODIES[operation["operationId"]]
    schemas = {
        "application/json": {"anyOf": list(map(_make_reference, body_types))}
        if len(body_types) > 1
        else _make_reference(body_types[0])
    }
    operation["requestBody"] = {"required": True}
    if route_options:
        schemas |= _FILE_SCHEMAS
        operation["requestBody"]["description"] = _FILE_BODY_DESCRIPTION
        fields = route_options.model_json_schema(ref_template=_REFERENCE_TEMPLATE)["properties"]
        parameters = (_make_query_parameter(route_options, name, fields[name]) for name in reversed(fields))
        operation["parameters"] = [*operation.get("parameters", []), *parameters]
    operation["requestBody"]["content"] = {media_type: {"schema": schema} for media_type, schema in schemas.items()}


def _make_query_parameter(route_options: type[BaseModel], name: str, schema: Json) -> Json:
    _move_default_to_description(schema)
    parameter = {"name": name, "in": "query", "description": schema.pop("description", "")}
    # A query cannot hold a null.
    choices = [choice for choice in schema.pop("anyOf", ()) if choice != {"type": "null"}]
    if choices:
        schema |= {"anyOf": choices} if len(choices) > 1 else choices[0]
    if OptionType(route_options.model_fields[name].annotation).is_object:
        return parameter | {"content": {"application/json": {"schema": schema}}}
    return parameter | {"schema": schema}


def _move_default_to_description(schema: Json) -> None:
    """Some generators make a field with a `default` required, and others always send it."""
    default = schema.pop("default", None)
    if default is not None:
        schema["description"] = f"{schema.get('description', '')} By default `{json.dumps(default)}`.".lstrip()


def _describe_problems(operation: Json, path: str) -> None:
    error = {"type": "object", "properties": {"error": _TEXT}, "required": ["error"]}
    content = (
        {"application/json": {"schema": error}}
        if problems.is_inference_protocol(path)
        else {problems.MEDIA_TYPE: {"schema": _make_reference(ProblemDetails)}}
    )
    operation["responses"].pop("422", None)
    for status, description in _PROBLEMS.items():
        operation["responses"][status] = {"description": description, "content": deepcopy(content)}


def _make_reference(model: type[BaseModel]) -> Json:
    return {"$ref": _REFERENCE_TEMPLATE.format(model=model.__name__)}


def _add_examples(operation: Json, examples: Json) -> None:
    for declared, recorded in iterate_example_contents(operation, examples):
        for media_type in declared.keys() & recorded.keys():
            declared[media_type] |= recorded[media_type]


def iterate_example_contents(operation: Json, examples: Json) -> Iterator[tuple[Json, Json]]:
    """Yield the declared and the recorded `content` of the request and of each response that has examples."""
    if "requestBody" in examples:
        yield operation["requestBody"]["content"], examples["requestBody"]["content"]
    for status, response in examples.get("responses", {}).items():
        yield operation["responses"][status]["content"], response["content"]
