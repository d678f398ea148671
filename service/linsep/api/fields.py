"""The query parameter `fields`, which reduces a model to some of its top-level fields."""

from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from linsep.api.backend import get_backend
from linsep.api.bodies import stream_document
from linsep.errors import InvalidOption, NotFound
from linsep.errors.messages import format_value, suggest_name
from linsep.request.upload import Upload
from linsep.runtime.spool import IN_MEMORY_BYTES, Spool
from linsep.schemas.model import Model
from linsep.store.views import select_fields
from linsep.workers import tasks
from linsep.workers.pool import ProgressCallback
from linsep.workers.supervisor import Priority

Fields = Annotated[
    list[str] | None, Query(description="Answer with only these top-level fields of the model, and `model_id`.")
]


def parse_fields(texts: list[str] | None) -> frozenset[str] | None:
    """Each of `texts` is a comma-separated list."""
    if texts is None:
        return None
    names = [name for text in texts for part in text.split(",") if (name := part.strip())]
    known_names = Model.model_fields
    for name in names:
        if name not in known_names:
            raise InvalidOption(
                f"fields has {format_value(name)}, which is not a top-level field of a model."
                f"{suggest_name(name, known_names)} Use any of: {', '.join(sorted(known_names))}."
            )
    return frozenset({"model_id", *names})


async def respond_with_model(
    request: Request,
    name: str,
    fields: frozenset[str] | None,
    status: int = 200,
    headers: dict[str, str] | None = None,
) -> Response:
    """Return the stored model with the id or alias `name` as the caller may see it: whole, or else its `fields`."""
    while True:
        document = await get_backend(request).loader.get_document(name, request.scope["view"])
        if fields is None:
            return stream_document(document, status, headers)
        with suppress(NotFound):  # The model was deleted between two chunks, and `name` may be an alias that has moved.
            return await respond_with_fields(request, document.chunks, document.size, fields, status, headers)


async def respond_with_fields(
    request: Request,
    chunks: Iterable[bytes],
    size: int,
    fields: frozenset[str],
    status: int = 200,
    headers: dict[str, str] | None = None,
) -> Response:
    """Return `fields` of the document in `chunks`, which has `size` bytes. A worker parses a large one."""
    backend = get_backend(request)
    if size <= IN_MEMORY_BYTES:
        document = await run_in_threadpool(b"".join, chunks)
        return Response(select_fields(document, fields), status, headers, "application/json")

    def select_in_worker(_upload: Upload[Spool], on_progress: ProgressCallback) -> tasks.SpooledResponse:
        with closing(Spool()) as body:
            task = partial(tasks.select_model_fields, fields=fields)
            return backend.pool.run_task(task, Upload(body.extend(chunks)), on_progress, Priority.SERVING)

    result = await backend.prediction_executor.run_handler(select_in_worker, Upload(Spool()), request.receive)
    result.headers = headers
    return backend.bodies.make_response(result, status)
