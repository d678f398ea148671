"""Creates models and jobs. With an `Idempotency-Key`, a repeated request gets the result of the first."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from fastapi import Header
from fastapi.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from linsep.api.backend import get_backend
from linsep.api.executor import BoundedExecutor
from linsep.api.fields import respond_with_fields, respond_with_model
from linsep.api.fingerprint import compute_fingerprint
from linsep.errors import KeyReused, NotFound
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.schemas.job import Job
from linsep.store.receipts import DuplicateRequest, IdempotencyRecord
from linsep.store.records import ModelRecord
from linsep.workers.pool import ProgressCallback, Task
from linsep.workers.tasks import SpooledResponse, validate_job

IdempotencyKey = Annotated[
    str | None, Header(description="Any text that is new for each request. A retry with it gets the first result.")
]
_REPLAY_HEADERS = frozendict({"idempotent-replayed": "true"})


@dataclass(frozen=True)
class _Replay:
    """The id of the model or job that an earlier request with the same Idempotency-Key created."""

    result_id: str


async def create_model(
    request: Request,
    executor: BoundedExecutor,
    task: Task[ModelRecord | SpooledResponse],
    key: str | None,
    fields: frozenset[str] | None = None,
) -> Response:
    backend = get_backend(request)

    def run_and_store(
        upload: Upload[Spool], on_progress: ProgressCallback, idempotency_record: IdempotencyRecord | None
    ) -> ModelRecord | SpooledResponse:
        result = backend.pool.run_task(task, upload, on_progress, executor.priority)
        if isinstance(result, ModelRecord):
            backend.models.add_model(result, idempotency_record)
        return result

    handler = partial(_run_idempotently, request, key, "model", run_and_store)
    result = await backend.run_handler(request, executor, handler)
    if isinstance(result, _Replay):
        headers = {"location": f"/models/{result.result_id}", **_REPLAY_HEADERS}
        with _require_result("model", result.result_id):
            return await respond_with_model(request, result.result_id, fields, 201, headers)
    status = 200
    if isinstance(result, ModelRecord):
        status = 201
        result = SpooledResponse(result.document, headers={"location": f"/models/{result.id}"})
    if fields is None:
        return backend.bodies.make_response(result, status)
    with closing(result.body) as document:
        return await respond_with_fields(request, document.iter_chunks(), document.size, fields, status, result.headers)


async def create_job(request: Request, key: str | None) -> Response:
    backend = get_backend(request)

    def validate_and_submit(
        upload: Upload[Spool], on_progress: ProgressCallback, idempotency_record: IdempotencyRecord | None
    ) -> Job:
        backend.pool.run_task(validate_job, upload, on_progress, backend.submission_executor.priority)
        return backend.queue.submit_job(upload, idempotency_record)

    handler = partial(_run_idempotently, request, key, "job", validate_and_submit)
    result = await backend.run_handler(request, backend.submission_executor, handler)
    if isinstance(result, Job):
        return _make_job_response(result)
    with _require_result("job", result.result_id):
        response = _make_job_response(await run_in_threadpool(backend.jobs.get_job, result.result_id))
    response.headers.update(_REPLAY_HEADERS)
    return response


def _run_idempotently[T](
    request: Request,
    key: str | None,
    result_type: str,
    create: Callable[[Upload[Spool], ProgressCallback, IdempotencyRecord | None], T],
    upload: Upload[Spool],
    on_progress: ProgressCallback,
) -> T | _Replay:
    # `fields` affects only the response, so it is neither an option of the fit nor a part of the fingerprint.
    upload = replace(upload, query=[(name, value) for name, value in upload.query if name != "fields"])
    if not key:
        return create(upload, on_progress, None)
    backend = get_backend(request)
    fingerprint = compute_fingerprint(upload, result_type, backend.limits.max_body_bytes)
    record = IdempotencyRecord.from_key(key, request.scope["callers"], fingerprint)
    # Concurrent requests all do the work. The first one commits its result, and the others replay it.
    while (result_id := record.find_result_id(backend.database)) is None:
        with suppress(DuplicateRequest):
            return create(upload, on_progress, record)
    return _Replay(result_id)


@contextmanager
def _require_result(result_type: str, result_id: str) -> Iterator[None]:
    try:
        yield
    except NotFound:
        raise KeyReused(
            f"This Idempotency-Key has made the {result_type} {result_id}, which has since been deleted. "
            "To make another, send a new key."
        ) from None


def _make_job_response(job: Job) -> Response:
    headers = {"location": f"/jobs/{job.job_id}", "preference-applied": "respond-async"}
    return Response(job.model_dump_json(), 202, headers, "application/json")
