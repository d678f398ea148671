"""/aliases."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from pydantic_core import to_json

from linsep.api.backend import Backend, get_backend
from linsep.errors import InvalidData, LinsepError, MalformedBody, TooLarge
from linsep.errors.messages import describe_validation_error
from linsep.reporting.notes.compatibility import describe_replacement
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.schemas.catalog import Alias, Aliases, AliasHistory, AliasMove
from linsep.schemas.model import Note
from linsep.store.aliases import Precondition
from linsep.store.records import ServedModel
from linsep.workers import tasks
from linsep.workers.supervisor import Priority

router = APIRouter(tags=["Aliases"])
_NAME_DESCRIPTION = "Up to 100 letters, digits, dots, hyphens and underscores."
AliasName = Annotated[str, Path(description=_NAME_DESCRIPTION, openapi_examples={"An alias": {"value": "production"}})]
IfMatch = Annotated[str | None, Header(description="The alias's `ETag`. If it has moved since, the response is a 412.")]
_ADVICE = 'Send {"model_id": "m_..."}.'
_PAGE_LENGTH = 500
_MAX_INLINE_FEATURES = 1000
"""Of two models that are compared on the event loop."""


@router.get("/aliases", response_model=Aliases, response_description="All the aliases, in order.")
async def list_aliases(request: Request) -> Response:
    """List the aliases."""
    backend = get_backend(request)

    async def stream_pages(page: dict[str, str]) -> AsyncIterator[bytes]:
        yield b'{"aliases":' + to_json(page)[:-1]
        while len(page) == _PAGE_LENGTH:
            page = await backend.run_listing(backend.aliases.list_page, _PAGE_LENGTH, next(reversed(page)))
            if page:
                yield b"," + to_json(page)[1:-1]
        yield b"}}"

    # Read before the response starts, so that an outage gives a 503.
    first_page = await backend.run_listing(backend.aliases.list_page, _PAGE_LENGTH)
    return StreamingResponse(stream_pages(first_page), media_type="application/json")


@router.put("/aliases/{name}", response_description="The model that the alias now points to, and the one before.")
async def set_alias(request: Request, response: Response, name: AliasName, if_match: IfMatch = None) -> AliasMove:
    """Point a name to a model, so that clients keep one name while the model behind it is refitted."""
    backend = get_backend(request)
    target = await _receive_target(backend, request)
    # Load the model first, so that no prediction waits for it. The store reports what is wrong with the request.
    with suppress(LinsepError):
        await backend.loader.get_entry(target)
    model_id, previous_id = await run_in_threadpool(backend.aliases.set_alias, name, target, _parse_if_match(if_match))
    await run_in_threadpool(backend.cache.apply_change)
    notes = [] if previous_id in (None, model_id) else await _compare_models(request, previous_id, model_id)
    response.headers["etag"] = f'"{model_id}"'
    return AliasMove(model_id=model_id, previous_model_id=previous_id, notes=notes)


@router.get("/aliases/{name}", response_description="The model that the alias points to. `ETag` is its id in quotes.")
def get_alias(request: Request, response: Response, name: AliasName) -> Alias:
    """Read an alias."""
    model_id = get_backend(request).aliases.resolve_alias(name)
    response.headers["etag"] = f'"{model_id}"'
    return Alias(model_id=model_id)


@router.get("/aliases/{name}/history", response_description="The alias's moves.")
async def get_alias_history(request: Request, name: AliasName) -> AliasHistory:
    """List the models that an alias has pointed to. To roll back, point it to the second."""
    backend = get_backend(request)
    return AliasHistory(history=await backend.run_listing(backend.aliases.list_history, name))


@router.delete("/aliases/{name}", status_code=204, response_description="The alias is deleted.")
def delete_alias(request: Request, name: AliasName, if_match: IfMatch = None) -> None:
    """Remove an alias and its history. Its model stays."""
    backend = get_backend(request)
    backend.aliases.delete_alias(name, _parse_if_match(if_match))
    backend.cache.apply_change()


async def _receive_target(backend: Backend, request: Request) -> str:
    body = (await backend.bodies.receive_upload(request)).body
    backend.bodies.release_body(body)
    if body.file is not None:
        raise TooLarge(f"The body is far too long for an alias. {_ADVICE}")
    try:
        return Alias.model_validate_json(body.data).model_id
    except ValidationError as error:
        error_type = MalformedBody if error.errors()[0]["type"] == "json_invalid" else InvalidData
        raise error_type(f"{describe_validation_error(error)} {_ADVICE}") from None


def _parse_if_match(header: str | None) -> Precondition | None:
    """A weak tag never matches (RFC 9110, section 13.1.1). An id without its quotes does."""
    if header is None:
        return None
    tags = set(re.split(r"[\s,]+", header))
    return lambda model_id: model_id is not None and not tags.isdisjoint(("*", model_id, f'"{model_id}"'))


async def _compare_models(request: Request, previous_id: str, model_id: str) -> list[Note]:
    """The alias has already moved, so a failure here is a note and not an error."""
    backend = get_backend(request)
    try:
        models = [(await backend.loader.get_entry(name)).served for name in (previous_id, model_id)]
        scorers = [model.scorer for model in models if isinstance(model, ServedModel)]
        if len(scorers) == 2 and all(len(one.input_schema.recipe.features) <= _MAX_INLINE_FEATURES for one in scorers):
            return describe_replacement(*scorers)
        task = partial(tasks.compare_models, previous_id=previous_id, model_id=model_id)
        handler = partial(backend.pool.run_task, task, priority=Priority.SERVING)
        return await backend.prediction_executor.run_handler(handler, Upload(Spool()), request.receive)
    except LinsepError as error:
        message = f"The columns and classes of the two models could not be compared. {error.detail}"
        return [Note(code="not-compared", message=message)]
