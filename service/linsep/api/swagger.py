"""/docs, and its variant of the OpenAPI document for interactive use. /openapi.json is for code generators."""

from copy import deepcopy
from functools import cache

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from pydantic_core import to_json

from linsep.api.openapi import Json, iterate_example_contents, load_examples

router = APIRouter(include_in_schema=False)

ASSETS_PATH = "/docs-assets"
_STYLE = b"<style>.swagger-ui .parameters textarea { min-height: 4em }</style>"


@router.get("/docs")
async def get_docs_page(request: Request) -> HTMLResponse:
    root = request.scope.get("root_path", "")
    default_page = get_swagger_ui_html(
        openapi_url=f"{root}/docs/openapi.json",
        title="linsep's API",
        swagger_js_url=f"{root}{ASSETS_PATH}/swagger-ui-bundle.js",
        swagger_css_url=f"{root}{ASSETS_PATH}/swagger-ui.css",
        swagger_favicon_url=f"{root}{ASSETS_PATH}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
    return HTMLResponse(bytes(default_page.body).replace(b"</head>", _STYLE + b"</head>"))


@router.get("/docs/openapi.json")
async def get_interactive_document(request: Request) -> Response:
    return Response(_render_interactive_document(request.app), media_type="application/json")


@cache
def _render_interactive_document(api: FastAPI) -> bytes:
    document = deepcopy(api.openapi())
    examples = load_examples()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for declared, recorded in iterate_example_contents(operation, examples.get(f"{method.upper()} {path}", {})):
                _add_text_media_types(declared, recorded)
            if "multipart/form-data" in operation.get("requestBody", {}).get("content", ()):
                del operation["requestBody"]["description"]
                _merge_option_parameters(operation)
    return to_json(document)


def _add_text_media_types(declared: Json, recorded: Json) -> None:
    """Add the media types that /openapi.json omits: generators warn about them, or add `str` to a response's type."""
    for media_type, content in recorded.items():
        # After "Try it out", Swagger UI shows the example of the schema.
        first_example = next(iter(content["examples"].values()))["value"]
        declared.setdefault(media_type, {"schema": {"type": "string", "example": first_example}, **content})


def _merge_option_parameters(operation: Json) -> None:
    """Replace the options' fields by one, since they would push the Execute button several screens down.

    `model_id` keeps its field and is removed from the examples, so it is entered in the same way for every body type.
    """
    parameters = operation["parameters"]
    options = [parameter for parameter in parameters if parameter["in"] == "query" and parameter["name"] != "model_id"]
    option_list = "\n".join(f"- `{option['name']}`: {option['description']}" for option in options)
    merged_parameter = {
        "name": "options",
        "in": "query",
        "description": f'Such as `{{"header": true}}`. Each becomes a query parameter.\n\n'
        f"<details><summary>All {len(options)} options</summary>\n\n{option_list}\n\n</details>",
        "schema": {"type": "object", "example": {}},
    }
    operation["parameters"] = [*(parameter for parameter in parameters if parameter not in options), merged_parameter]
    for parameter in parameters:
        if parameter["name"] == "model_id":
            parameter["description"] = "Paste the `model_id` that /fit returned, or give an alias."
            parameter["required"] = operation["operationId"] in ("predict", "drift")
    for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
        example["value"].pop("model_id", None)
