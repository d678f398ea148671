"""/models."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from linsep.api.backend import get_backend
from linsep.api.creation import IdempotencyKey, create_model
from linsep.api.fields import Fields, parse_fields, respond_with_model
from linsep.schemas.catalog import ModelPage
from linsep.schemas.model import Model
from linsep.schemas.reading import SqlDialect, Unknown
from linsep.workers import tasks
from linsep.workers.tasks import SpooledResponse

router = APIRouter(tags=["Models"])
ModelName = Annotated[str, Path(description="A model's id, or an alias.")]


class Paging(BaseModel, extra="forbid"):
    limit: int = Field(default=100, ge=1, le=1000, description="At most this many models.")
    cursor: str | None = Field(default=None, pattern=r"^[0-9]{1,18}$", description="The `next` of the previous page.")


class SqlOptions(BaseModel, extra="forbid"):
    unknown: Unknown | None = Field(
        default=None, description="As for /predict, and by default the model's. `error` and `skip` both give NULL."
    )
    dialect: SqlDialect | None = Field(default=None, description="By default, SQL that works in all three databases.")


@router.get("/models", response_model=ModelPage, response_description="One page of summaries.")
async def list_models(request: Request, paging: Annotated[Paging, Query()]) -> Response:
    """List the models, newest first."""
    backend = get_backend(request)
    before = int(paging.cursor) if paging.cursor else None

    def render_page() -> SpooledResponse:
        page = backend.models.list_page(paging.limit, before, request.scope["view"])
        return SpooledResponse.from_document(page, backend.limits)

    return backend.bodies.make_response(await backend.run_listing(render_page))


@router.post("/models", status_code=201, response_model=Model, response_description="The model, with a new id.")
async def import_model(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Store a model that was exported with `GET /models/{model_id}`, or a hyperplane written by hand."""
    return await create_model(request, get_backend(request).submission_executor, tasks.import_model, idempotency_key)


@router.get("/models/{model_id}", response_model=Model, response_description="The model.")
async def get_model(request: Request, model_id: ModelName, fields: Fields = None) -> Response:
    """Read a model. This is also how to export it. A read key gets it without training data."""
    return await respond_with_model(request, model_id, parse_fields(fields))


@router.get("/models/{model_id}/sql", response_class=PlainTextResponse, response_description="The expression.")
async def write_sql(request: Request, model_id: ModelName, options: Annotated[SqlOptions, Query()]) -> Response:
    """Write the score of a two-class model as one SQL expression over its input columns."""
    backend = get_backend(request)
    task = partial(tasks.write_sql, name=model_id, unknown=options.unknown, dialect=options.dialect)
    return backend.bodies.make_response(await backend.run_task(request, backend.prediction_executor, task))


@router.delete("/models/{model_id}", status_code=204, response_description="The model is deleted.")
def delete_model(request: Request, model_id: ModelName) -> None:
    """Delete a model. While an alias points to it, the response is a 409."""
    backend = get_backend(request)
    backend.models.delete_model(model_id)
    backend.cache.apply_change()
