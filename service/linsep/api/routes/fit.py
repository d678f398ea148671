"""POST /fit."""

import re
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from linsep.api.backend import get_backend
from linsep.api.creation import IdempotencyKey, create_job, create_model
from linsep.api.fields import Fields, parse_fields
from linsep.errors import InvalidOption
from linsep.schemas.job import Job
from linsep.schemas.model import Model
from linsep.workers import tasks

router = APIRouter(tags=["Fit and predict"])
_RESPOND_ASYNC = re.compile(r"(^|,)\s*respond-async\s*($|[,;])", re.IGNORECASE)


@router.post(
    "/fit",
    status_code=201,
    responses={
        200: {"model": Model, "description": "With `store=false`: the model, with no id."},
        201: {"model": Model, "description": "The model, which is stored. `Location` is its URL."},
        202: {"model": Job, "description": "With `Prefer: respond-async`: the job. `Location` is its URL."},
    },
)
async def fit(
    request: Request,
    prefer: Annotated[str | None, Header(description="`respond-async` runs the fit as a durable job.")] = None,
    idempotency_key: IdempotencyKey = None,
    fields: Fields = None,
) -> Response:
    """Find the optimal hyperplane for labelled points, and prove whether the classes are separable."""
    if _RESPOND_ASYNC.search(",".join(request.headers.getlist("prefer")) if prefer else ""):
        if fields is not None:
            raise InvalidOption("fields does not apply to a job. Give it to GET /models/{id} when the job is done.")
        return await create_job(request, idempotency_key)
    return await create_model(
        request, get_backend(request).fit_executor, tasks.fit_model, idempotency_key, parse_fields(fields)
    )
