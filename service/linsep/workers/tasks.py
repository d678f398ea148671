"""The tasks of a worker. Each parses an upload, calls `operations` and serializes the result, sparing the server."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from linsep import operations
from linsep.errors import InvalidData, InvalidOption, UnsupportedFormat
from linsep.errors.messages import describe_validation_error, format_count
from linsep.export.evaluation import render_evaluation
from linsep.export.predictions import LabelCounts
from linsep.export.sql import render_score_expression
from linsep.operations.predict import predict_rows
from linsep.recipe.dataset import Dataset
from linsep.reporting.notes.compatibility import describe_replacement
from linsep.reporting.size import estimate_min_model_bytes
from linsep.request.limits import Limits
from linsep.request.options import parse_time_limit
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.runtime.spool import Spool
from linsep.schemas.model import Model, Note, TypedPlane
from linsep.schemas.options import (
    ColumnsOptions,
    DriftOptions,
    EvaluateOptions,
    FitOptions,
    LpOptions,
    PredictOptions,
    SeparabilityOptions,
    TwoClassOptions,
)
from linsep.schemas.reading import SqlDialect, Unknown
from linsep.store.records import ModelRecord
from linsep.store.views import View, render_view, select_fields
from linsep.tables.compression import decompress_body
from linsep.tables.formats import json_body
from linsep.tables.reading import detect_format, extract_file, open_upload
from linsep.tables.text import decode_to_utf8
from linsep.workers.context import TaskContext

DEFAULT_REQUEST_SECONDS = 60
_DEFAULT_JOB_SECONDS = 3600
_TIME_LIMIT_ADVICE = "Raise time_limit."
_FIT_TIME_LIMIT_ADVICE = "Raise time_limit, or send the header 'Prefer: respond-async' to run the fit as a job."
_MAX_TIME_LIMIT_ADVICE = "The service allows no more (LINSEP_MAX_TIME_LIMIT). Send less data, or ask for less work."


@dataclass(slots=True)
class SpooledResponse:
    body: Spool
    media_type: str = "application/json"
    headers: dict[str, str] | None = None

    @classmethod
    def from_document(cls, document: BaseModel, limits: Limits) -> Self:
        return cls.from_chunks([to_json(document)], limits)

    @classmethod
    def from_chunks(
        cls,
        chunks: Iterable[bytes],
        limits: Limits,
        media_type: str = "application/json",
        headers: dict[str, str] | None = None,
    ) -> Self:
        body = Spool()
        for chunk in chunks:
            limits.check_response(body.size + len(chunk))
            body.extend([chunk])
        return cls(body, media_type, headers)


@dataclass(frozen=True)
class PredictionResult:
    response: SpooledResponse
    model_name: str
    """The id or the alias that the request gave."""
    label_counts: LabelCounts


def fit_model(context: TaskContext, upload: Upload) -> ModelRecord | SpooledResponse:
    """Return a record to store or, with `store=false`, the response."""
    data, options, deadline = _read_training_data(context, upload, FitOptions, advice=_FIT_TIME_LIMIT_ADVICE)
    model = _fit_within_limits(context, data, options, deadline)
    if options.store:
        return _make_record(model, context.limits)
    return SpooledResponse.from_document(model, context.limits)


def validate_job(context: TaskContext, upload: Upload) -> None:
    if not open_upload(upload, FitOptions, context.limits).options.store:
        raise InvalidOption("A job's result is a stored model. Leave out store=false, or the Prefer header.")


def run_job(context: TaskContext, upload: Upload) -> ModelRecord:
    data, options, deadline = _read_training_data(context, upload, FitOptions, _DEFAULT_JOB_SECONDS)
    # No client is blocked on a job, so an explicit time_limit lets a search use all of that time.
    options = options.model_copy(update={"time_limit": deadline.seconds})
    return _make_record(_fit_within_limits(context, data, options, deadline), context.limits)


def analyze_separability(context: TaskContext, upload: Upload) -> SpooledResponse:
    data, options, deadline = _read_training_data(context, upload, SeparabilityOptions)
    return SpooledResponse.from_document(operations.analyze_separability(data, options, deadline), context.limits)


def write_program(context: TaskContext, upload: Upload) -> SpooledResponse:
    data, options, _ = _read_training_data(context, upload, LpOptions)
    return SpooledResponse.from_chunks([operations.write_program(data, options)], context.limits, "text/plain")


def list_columns(context: TaskContext, upload: Upload) -> SpooledResponse:
    return SpooledResponse.from_document(
        open_upload(upload, ColumnsOptions, context.limits).read_outline(), context.limits
    )


def evaluate_model(context: TaskContext, upload: Upload) -> SpooledResponse:
    reader = open_upload(upload, EvaluateOptions, context.limits)
    options = reader.options
    if options.hyperplane is not None:
        data = reader.read_dataset()
        additive_model = operations.parse_hyperplane(data, options.hyperplane, options.positive)
        evaluation = operations.evaluate_model(data, additive_model, options.scores)
    else:
        assert options.model_id is not None
        other = None if options.against is None else context.get_model(options.against)
        evaluation = operations.evaluate_stored_model(reader, context.get_model(options.model_id), other)
    return SpooledResponse.from_chunks(render_evaluation(evaluation), context.limits)


def measure_drift(context: TaskContext, upload: Upload) -> SpooledResponse:
    reader = open_upload(upload, DriftOptions, context.limits)
    drift = operations.measure_drift(reader, context.get_model(reader.options.model_id))
    return SpooledResponse.from_document(drift, context.limits)


def predict(context: TaskContext, upload: Upload, *, as_csv: bool) -> PredictionResult:
    limits = context.limits
    reader = open_upload(upload, PredictOptions, limits)
    model = context.get_model(reader.options.model_id)
    batch = reader.read_batch(model.scorer.input_schema)
    label_counts: LabelCounts = {}
    chunks, headers = predict_rows(batch, model, reader.options, limits, as_csv, label_counts)
    response = SpooledResponse.from_chunks(chunks, limits, "text/csv" if as_csv else "application/json", headers)
    return PredictionResult(response, reader.options.model_id, label_counts)


def write_sql(
    context: TaskContext, _upload: Upload, *, name: str, unknown: Unknown | None, dialect: SqlDialect | None
) -> SpooledResponse:
    expression = render_score_expression(context.get_model(name).scorer, unknown, dialect)
    return SpooledResponse.from_chunks([expression.encode()], context.limits, "text/plain")


def compare_models(context: TaskContext, _upload: Upload, *, previous_id: str, model_id: str) -> list[Note]:
    return describe_replacement(context.get_model(previous_id).scorer, context.get_model(model_id).scorer)


def select_model_fields(context: TaskContext, upload: Upload, *, fields: frozenset[str]) -> SpooledResponse:
    """The body of `upload` is a model's document."""
    context.set_activity("Reading this model")
    return SpooledResponse.from_chunks([select_fields(bytes(upload.view_body()), fields)], context.limits)


def load_model(context: TaskContext, _upload: Upload, *, model_id: str) -> None:
    context.fetch_model(model_id)


def render_model(context: TaskContext, upload: Upload, *, view: View) -> Spool:
    """Render `view` of the stored document that is the body of `upload`."""
    context.set_activity("Reading this model")
    return Spool().extend([render_view(bytes(upload.view_body()), view)])


def import_model(context: TaskContext, upload: Upload) -> ModelRecord:
    limits = context.limits
    model = operations.import_model(_read_model_document(upload, limits))
    limits.check_features(len(model.features))
    if len(model.classes) > limits.max_classes:
        raise InvalidData(
            f"The model has {len(model.classes):,} classes, over the limit of {limits.max_classes:,} "
            "(LINSEP_MAX_CLASSES)."
        )
    limits.check_names(model.classes, model.features)
    return _make_record(model, limits)


def warm_up() -> None:
    """Fit a small model, so that no request pays for the libraries' initialization."""
    reader = open_upload(Upload(b"x,y,label\n0,0,a\n1,1,a\n0,1,b\n1,0,b\n", "text/csv"), FitOptions, Limits())
    operations.fit_model(reader.read_dataset(), reader.options, Deadline())


def _read_training_data[OptionsT: TwoClassOptions](
    context: TaskContext,
    upload: Upload,
    options_type: type[OptionsT],
    default_seconds: float = DEFAULT_REQUEST_SECONDS,
    advice: str = _TIME_LIMIT_ADVICE,
) -> tuple[Dataset, OptionsT, Deadline]:
    """Parse the upload and start its deadline. Returning unmaps the body before the solver runs."""
    limits = context.limits

    def start_deadline(time_limit: float | None, is_parsing: bool) -> Deadline:
        seconds = time_limit or default_seconds
        if seconds >= limits.max_time_limit:
            return context.start_deadline(limits.max_time_limit, _MAX_TIME_LIMIT_ADVICE, is_parsing)
        return context.start_deadline(seconds, advice, is_parsing)

    file = extract_file(upload, limits)
    # A JSON body must be parsed whole to find its options, so a limit in the query or the form applies before that.
    if early_limit := parse_time_limit(dict(file.query)):
        start_deadline(early_limit, is_parsing=True)
    reader = open_upload(file, options_type, limits)
    start_deadline(reader.options.time_limit, is_parsing=True)
    data = reader.read_dataset()
    deadline = start_deadline(reader.options.time_limit, is_parsing=False)
    limits.check_names(data.classes, data.features)
    context.set_activity(
        f"The work on {format_count(len(data.codes), 'row')}, {format_count(len(data.features), 'feature')} "
        f"and {len(data.classes)} classes"
    )
    return data, reader.options, deadline


def _read_model_document(upload: Upload, limits: Limits) -> Model | TypedPlane:
    file = extract_file(upload, limits)
    if detect_format(file) != "json":
        raise UnsupportedFormat("A model is JSON. Send it with Content-Type: application/json.")
    if file.query:
        raise InvalidOption("An import takes no options. Put everything in the JSON document.")
    text = bytes(decode_to_utf8(decompress_body(file.body, limits), file.charset))
    _, fields = json_body.parse_fields(text, None, limits)
    is_exported = "model_id" in fields or "created_at" in fields
    try:
        return Model.model_validate_json(text) if is_exported else TypedPlane.model_validate_json(text)
    except ValidationError as error:
        raise InvalidData(describe_validation_error(error)) from None


def _fit_within_limits(context: TaskContext, data: Dataset, options: FitOptions, deadline: Deadline) -> Model:
    context.limits.check_model(estimate_min_model_bytes(data, options), len(data.classes), len(data.features))
    return operations.fit_model(data, options, deadline, context.report_progress)


def _make_record(model: Model, limits: Limits) -> ModelRecord:
    record = ModelRecord.from_model(model)
    limits.check_model(record.document.size, len(model.classes), len(model.features))
    return record
