"""POST /predict. A small JSON request for a cached model is served with no thread, process or database query."""

from contextlib import suppress
from functools import lru_cache, partial

from fastapi import APIRouter, Request, Response

from linsep.api.backend import Backend, get_backend
from linsep.api.bodies import parse_query
from linsep.api.observability import prediction_counter
from linsep.operations.predict import predict_rows
from linsep.request.limits import Limits
from linsep.schemas.answers import Prediction
from linsep.schemas.base import Label
from linsep.schemas.options import PredictOptions
from linsep.store.records import CacheEntry, ServedModel
from linsep.tables.formats.json_body.text import parse_json
from linsep.tables.inference.prediction_input import Batch
from linsep.tables.reading import UploadReader, encode_plain_rows, open_json
from linsep.workers import tasks
from linsep.workers.supervisor import Priority

type RawResponse = tuple[list[tuple[bytes, bytes]], bytes]
"""The headers and the body."""

router = APIRouter(tags=["Fit and predict"])
_MAX_INLINE_RANKED_CLASSES = 128
_JSON_TYPE = (b"content-type", b"application/json")
_CSV_TYPE = (b"content-type", b"text/csv; charset=utf-8")


@router.post(
    "/predict",
    responses={
        200: {
            "model": Prediction,
            "description": "A label, a score and any probability for each row. With `Accept: text/csv`, as a table.",
        }
    },
)
async def predict(request: Request) -> Response:
    """Classify points with a stored model."""
    backend = get_backend(request)
    headers = request.scope["header_values"]
    as_csv = _is_csv_preferred(headers.get(b"accept", b""))
    upload = await backend.bodies.receive_upload(request)
    try:
        body = upload.body.data  # Empty if the body is in a file.
        reader = None
        if _is_small_json(headers, body, backend.limits):
            reader = open_json(body, upload.query, PredictOptions, backend.limits)
        # Load the model first if its name is known, so that no worker holds the body in the meantime.
        name = reader.options.model_id if reader else dict(upload.query).get("model_id")
        entry = None if name is None else await backend.loader.get_entry(name)
        if reader and entry and (inline_response := _predict_inline(reader, entry, as_csv)):
            response = Response(inline_response[1])
            response.raw_headers = inline_response[0]
            return response
        task = partial(tasks.predict, as_csv=as_csv)
        handler = partial(backend.pool.run_task, task, priority=Priority.SERVING, model=entry)
        result = await backend.prediction_executor.run_handler(handler, upload, request.receive)
    finally:
        backend.bodies.release_body(upload.body)
    response = backend.bodies.make_response(result.response)
    prediction_counter.count_labels(result.model_name, result.label_counts)
    return response


def predict_cached(backend: Backend, headers: dict[bytes, bytes], query: bytes, body: bytes) -> RawResponse | None:
    """Return the response of `predict`, or None if that needs to wait for a model or for a worker."""
    if not _is_small_json(headers, body, backend.limits):
        return None
    as_csv = b"accept" in headers and _is_csv_preferred(headers[b"accept"])
    if not query and (response := _predict_without_options(backend, body, as_csv)):
        return response
    reader = open_json(body, parse_query(query), PredictOptions, backend.limits)
    entry = backend.cache.peek_entry(reader.options.model_id)
    return None if entry is None else _predict_inline(reader, entry, as_csv)


def _is_small_json(headers: dict[bytes, bytes], body: bytes, limits: Limits) -> bool:
    """Only JSON is parsed on the event loop, since in other formats a small body can hold very many rows."""
    if b"content-encoding" in headers or not _can_be_json(headers.get(b"content-type", b"")):
        return False
    return body.lstrip().startswith(b"{") and len(body) <= limits.max_body_bytes


def _predict_without_options(backend: Backend, body: bytes, as_csv: bool) -> RawResponse | None:
    """Like `_predict_inline` for a body of only `model_id` and plain `points`, in two thirds of the time."""
    fields = parse_json(body)
    name = fields.get("model_id")
    rows = fields.get("points")
    if len(fields) != 2 or type(name) is not str or type(rows) is not list or not rows:
        return None
    entry = backend.cache.peek_entry(name)
    model = entry and entry.served
    if type(model) is not ServedModel or not model.can_score_inline(len(rows), 0, len(body)):
        return None
    batch = encode_plain_rows(rows, model.scorer.input_schema, backend.limits)
    return None if batch is None else _render_response(batch, model, _get_default_options(name), backend.limits, as_csv)


@lru_cache(maxsize=256)
def _get_default_options(model_name: str) -> PredictOptions:
    return PredictOptions(model_id=model_name)


def _predict_inline(reader: UploadReader[PredictOptions], entry: CacheEntry, as_csv: bool) -> RawResponse | None:
    """Predict on the event loop, or return None unless the time and the size of the response are known to be small."""
    model = entry.served
    options = reader.options
    row_count = reader.count_json_rows()
    if row_count is None or not isinstance(model, ServedModel):
        return None
    if row_count * (options.top_k or 0) > _MAX_INLINE_RANKED_CLASSES:
        return None
    if not model.can_score_inline(row_count or 1, options.explain, reader.byte_count):
        return None
    batch = reader.read_small_batch(model.scorer.input_schema)
    return None if batch is None else _render_response(batch, model, options, reader.limits, as_csv)


def _render_response(
    batch: Batch, model: ServedModel, options: PredictOptions, limits: Limits, as_csv: bool
) -> RawResponse:
    label_counts: dict[Label, int] = {}
    chunks, extra_headers = predict_rows(batch, model, options, limits, as_csv, label_counts)
    content = b"".join(chunks)
    prediction_counter.count_labels(options.model_id, label_counts)
    headers = [(b"content-length", b"%d" % len(content)), _CSV_TYPE if as_csv else _JSON_TYPE]
    if extra_headers:
        headers += [(name.lower().encode(), value.encode()) for name, value in extra_headers.items()]
    return headers, content


@lru_cache(maxsize=64)
def _can_be_json(content_type: bytes) -> bool:
    media_type = content_type.lower().replace(b" ", b"").removesuffix(b";charset=utf-8")
    return media_type in (b"", b"application/json", b"application/x-www-form-urlencoded", b"text/plain")


@lru_cache(maxsize=64)
def _is_csv_preferred(accept: bytes) -> bool:
    qualities = {}
    for media_range in accept.lower().replace(b" ", b"").split(b","):
        name, *parameters = media_range.split(b";")
        with suppress(ValueError):
            qualities[name] = float(next((text[2:] for text in parameters if text.startswith(b"q=")), b"1"))
    csv_rank = _rank_media_type(qualities, b"text/csv", b"text/*")
    return csv_rank[0] > 0 and csv_rank > _rank_media_type(qualities, b"application/json", b"application/*")


def _rank_media_type(qualities: dict[bytes, float], media_type: bytes, wildcard: bytes) -> tuple[float, int]:
    """Return the quality of the most specific range that matches (RFC 9110, section 12.5.1), and its specificity."""
    ranges = ((2, media_type), (1, wildcard), (0, b"*/*"))
    return next(((qualities[name], specificity) for specificity, name in ranges if name in qualities), (0, 0))
