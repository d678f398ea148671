"""/v2: the Open Inference Protocol, for the clients of KServe, Triton and MLServer."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from linsep import __version__
from linsep.api.backend import get_backend
from linsep.api.inference import documents, outputs
from linsep.api.observability import prediction_counter
from linsep.api.routes.models import ModelName
from linsep.errors import NotFound
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.store.records import CacheEntry, ServedModel
from linsep.workers.supervisor import Priority

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

# A cell may be a single byte, so a body of this size can already have thousands of rows.
_MAX_INLINE_BYTES = 2**13
_MAX_INLINE_ENCODERS = 128
_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.get("", response_description="The server's name and version, and the extensions that it has.")
@router.get("/", include_in_schema=False)
async def describe_server() -> documents.ServerMetadata:
    """Server metadata."""
    return documents.ServerMetadata(name="linsep", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live", name="server_live", response_description="The process is alive.")
async def check_server_liveness() -> documents.Liveness:
    """Liveness. Needs no key."""
    return documents.Liveness()


@router.get("/health/ready", name="server_ready", response_description="The database is available.")
def check_server_readiness(request: Request) -> documents.Readiness:
    """Readiness: a 503 while the database cannot be reached or written. Needs no key."""
    get_backend(request).check_ready()
    return documents.Readiness()


@router.get("/models/{model_id}", response_description="The model's input and outputs.")
@router.get("/models/{model_id}/versions/{version}", include_in_schema=False)
async def describe_model(request: Request, model_id: ModelName) -> documents.ModelMetadata:
    """Model metadata. Here and below, `/versions/1` may follow the model's name."""
    backend = get_backend(request)
    model = (await _find_model(request, model_id)).served
    if isinstance(model, ServedModel):
        return outputs.build_metadata(model_id, model.scorer)
    return await backend.run_task(
        request, backend.prediction_executor, partial(outputs.build_metadata_in_worker, name=model_id)
    )


@router.get("/models/{model_id}/ready", name="model_ready", response_description="The model exists.")
@router.get("/models/{model_id}/versions/{version}/ready", include_in_schema=False)
async def check_model_readiness(request: Request, model_id: ModelName) -> documents.ModelReadiness:
    """Model readiness."""
    await _find_model(request, model_id)
    return documents.ModelReadiness(name=model_id)


@router.post(
    "/models/{model_id}/infer",
    name="infer",
    responses={200: {"model": documents.InferenceResponse, "description": "The outputs.", "content": _BINARY}},
)
@router.post("/models/{model_id}/versions/{version}/infer", include_in_schema=False)
async def run_inference(
    request: Request,
    model_id: ModelName,
    json_length: Annotated[
        int | None,
        Header(alias=outputs.JSON_LENGTH_HEADER, description="Where the JSON ends and a binary tensor begins."),
    ] = None,
) -> Response:
    """Classify the rows of one tensor, or of one for each column, as /predict does."""
    backend = get_backend(request)
    model = (await _find_model(request, model_id)).served
    upload = await backend.bodies.receive_upload(request)
    try:
        if isinstance(model, ServedModel) and _can_infer_inline(upload, model):
            result = outputs.run_inference(model, upload, model_id, json_length, backend.limits)
        else:
            task = partial(outputs.run_inference_in_worker, name=model_id, json_length=json_length)
            handler = partial(backend.pool.run_task, task, priority=Priority.SERVING)
            result = await backend.prediction_executor.run_handler(handler, upload, request.receive)
    finally:
        backend.bodies.release_body(upload.body)
    response = backend.bodies.make_response(result.response)
    prediction_counter.count_labels(model_id, result.label_counts)
    return response


async def _find_model(request: Request, name: str) -> CacheEntry:
    if request.path_params.get("version", outputs.MODEL_VERSION) != outputs.MODEL_VERSION:
        raise NotFound(
            f"A model never changes, so its only version is {outputs.MODEL_VERSION}. Ask for that, or for none."
        )
    return await get_backend(request).loader.get_entry(name)


def _can_infer_inline(upload: Upload[Spool], model: ServedModel) -> bool:
    """Return whether the request is small enough to run on the event loop."""
    if upload.content_encoding or upload.body.size > _MAX_INLINE_BYTES or not upload.body.data.startswith(b"{"):
        return False
    input_schema = model.scorer.input_schema
    max_row_count = upload.body.size // max(1, len(input_schema.required_columns))
    if max_row_count == 0 or len(input_schema.recipe.encoders) > _MAX_INLINE_ENCODERS:
        return False
    return model.can_score_inline(max_row_count, 0, upload.body.size)
