"""Rejects the query parameters that a route does not take."""

from collections import Counter
from typing import get_args, get_origin

from fastapi import Request
from fastapi.routing import APIRoute
from pydantic import BaseModel

from linsep.api.openapi import parses_own_options
from linsep.request.options import make_repeated_option_error, make_unknown_option_error


async def check_query(request: Request) -> None:
    route = request.scope["route"]
    if not request.scope["query_string"] or parses_own_options(route.name):
        return
    annotations = _get_parameter_types(route)
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in annotations:
            raise make_unknown_option_error(name, annotations)
        is_list = any(get_origin(choice) is list for choice in get_args(annotations[name]))
        if count > 1 and not is_list:
            raise make_repeated_option_error(name)


def _get_parameter_types(route: APIRoute) -> dict[str, object]:
    """A parameter that is a Pydantic model stands for its fields."""
    annotations: dict[str, object] = {}
    for parameter in route.dependant.query_params:
        annotation = parameter.field_info.annotation
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            annotations |= {name: field.annotation for name, field in annotation.model_fields.items()}
        else:
            annotations[parameter.alias] = annotation
    return annotations
