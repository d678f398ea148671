"""The `Client` class, with one method for each route."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, Unpack, overload
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel, RootModel, ValidationError

from linsep.client.bodies import Body, Data, Labels, encode_data, encode_json
from linsep.client.connection import Connection
from linsep.client.failures import JobCancelled, create_unexpected_response_error
from linsep.client.options import (
    DriftOptions,
    EvaluateOptions,
    FitOptions,
    LpOptions,
    PredictOptions,
    SeparabilityOptions,
)
from linsep.client.tolerant_models import parse_document
from linsep.errors import InvalidOption, Unavailable
from linsep.schemas.answers import Drift, Evaluation, Prediction, Separability
from linsep.schemas.catalog import Alias, Aliases, AliasHistory, AliasHistoryEntry, AliasMove, ModelPage, ModelSummary
from linsep.schemas.job import Job
from linsep.schemas.model import Model, TypedPlane
from linsep.schemas.reading import SqlDialect, Unknown

DEFAULT_URL = "http://127.0.0.1:8000"
_INITIAL_POLL_SECONDS = 0.05
_MAX_POLL_SECONDS = 1.0

type ModelName = str | Model | ModelSummary
"""A model, its id, or an alias."""
type Fields = Sequence[str]
"""Names of a model's top-level fields: a list, or one string with commas."""


class Client:
    """A thread-safe client. Every failure is a `linsep.errors.LinsepError`.

    `url` and `key` default to LINSEP_URL and LINSEP_API_KEY. `timeout` is the seconds to wait for a response, in
    addition to a request's `time_limit`. `on_upload` is called with the fraction of a file or large array sent so far.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 600,
        retries: int = 5,
        on_upload: Callable[[float], None] | None = None,
    ) -> None:
        url = url or os.environ.get("LINSEP_URL") or DEFAULT_URL
        key = key or os.environ.get("LINSEP_API_KEY")
        self._connection = Connection(url, key, timeout, retries, on_upload)
        self._send = self._connection.send

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def fit(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        idempotency_key: str | None = None,
        fields: None = None,
        **options: Unpack[FitOptions],
    ) -> Model: ...
    @overload
    def fit(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        idempotency_key: str | None = None,
        fields: Fields,
        **options: Unpack[FitOptions],
    ) -> dict[str, Any]: ...
    def fit(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        idempotency_key: str | None = None,
        fields: Fields | None = None,
        **options: Unpack[FitOptions],
    ) -> Model | dict[str, Any]:
        """Find the optimal hyperplane, and prove whether the classes are separable. `fields` is as for `get_model`."""
        path = "/fit" + _build_fields_query(fields)
        return _parse_model(self._post_data(path, data, labels, columns, options, None, idempotency_key), fields)

    def submit(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[FitOptions],
    ) -> Job:
        """Start a fit as a durable job. `wait` returns its model."""
        prefer = {"prefer": "respond-async"}
        return _parse_response(Job, self._post_data("/fit", data, labels, columns, options, prefer, idempotency_key))

    def separability(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        **options: Unpack[SeparabilityOptions],
    ) -> Separability:
        """Return the verdict, its certificate and the kind of separation. Stores nothing."""
        return _parse_response(Separability, self._post_data("/separability", data, labels, columns, options))

    def evaluate(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        **options: Unpack[EvaluateOptions],
    ) -> Evaluation:
        """Evaluate the model `model_id`, or a `hyperplane`, on labelled rows."""
        return _parse_response(Evaluation, self._post_data("/evaluate", data, labels, columns, options))

    def drift(
        self, model: ModelName, data: Data, *, columns: Sequence[str] | None = None, **options: Unpack[DriftOptions]
    ) -> Drift:
        """Compare each column of `data` with the model's training rows."""
        return _parse_response(
            Drift, self._post_data("/drift", data, None, columns, {**options, "model_id": _get_model_id(model)})
        )

    def lp(
        self,
        data: Data,
        labels: Labels | None = None,
        *,
        columns: Sequence[str] | None = None,
        **options: Unpack[LpOptions],
    ) -> str:
        """Return the linear program as LP or MPS text, for another solver."""
        return self._post_data("/lp", data, labels, columns, options).text

    def predict(
        self, model: ModelName, data: Data, *, columns: Sequence[str] | None = None, **options: Unpack[PredictOptions]
    ) -> Prediction:
        """Return each row's label and score, its probability if the model has any, and with `explain` its reasons."""
        return _parse_response(
            Prediction, self._post_data("/predict", data, None, columns, {**options, "model_id": _get_model_id(model)})
        )

    def predict_csv(
        self, model: ModelName, data: Data, *, columns: Sequence[str] | None = None, **options: Unpack[PredictOptions]
    ) -> str:
        """Return the result of `predict` as CSV text."""
        accept = {"accept": "text/csv"}
        return self._post_data(
            "/predict", data, None, columns, {**options, "model_id": _get_model_id(model)}, accept
        ).text

    def models(self, *, page_size: int = 100) -> Iterator[ModelSummary]:
        """Yield all models, newest first. Pages are fetched on demand."""
        cursor = ""
        while True:
            page = _parse_response(ModelPage, self._send("GET", f"/models?limit={page_size}{cursor}"))
            yield from page.models
            if page.next is None:
                return
            cursor = f"&cursor={page.next}"

    @overload
    def get_model(self, model: ModelName, *, fields: None = None) -> Model: ...
    @overload
    def get_model(self, model: ModelName, *, fields: Fields) -> dict[str, Any]: ...
    def get_model(self, model: ModelName, *, fields: Fields | None = None) -> Model | dict[str, Any]:
        """With `fields`, return only those and `model_id`, as parsed JSON."""
        path = _build_path("models", _get_model_id(model)) + _build_fields_query(fields)
        return _parse_model(self._send("GET", path), fields)

    def sql(self, model: ModelName, *, unknown: Unknown | None = None, dialect: SqlDialect | None = None) -> str:
        """Return the score of a two-class model as one SQL expression over its input columns."""
        path = _build_path("models", _get_model_id(model), "sql", unknown=unknown, dialect=dialect)
        return self._send("GET", path).text

    def delete_model(self, model: ModelName) -> None:
        self._send("DELETE", _build_path("models", _get_model_id(model)))

    def import_model(
        self,
        document: Model | TypedPlane | Mapping[str, Any] | str | os.PathLike[str],
        *,
        idempotency_key: str | None = None,
    ) -> Model:
        """Store an exported model or a manually specified hyperplane, or a JSON file with either."""
        if isinstance(document, str | os.PathLike):
            body = Body(Path(document).expanduser().read_bytes())
        else:
            body = encode_json(document)
        return _parse_response(Model, self._send("POST", "/models", body, idempotency_key=idempotency_key))

    def set_alias(self, alias: str, model: ModelName, *, if_match: ModelName | None = None) -> str:
        """Like `move_alias`, but return only the model id that the alias now points to."""
        return self.move_alias(alias, model, if_match=if_match).model_id

    def move_alias(self, alias: str, model: ModelName, *, if_match: ModelName | None = None) -> AliasMove:
        """Point `alias` to `model`. Raise `PreconditionFailed` unless it now points to the model `if_match`."""
        body = encode_json({"model_id": _get_model_id(model)})
        headers = None if if_match is None else {"if-match": f'"{quote(_get_model_id(if_match), errors="replace")}"'}
        return _parse_response(AliasMove, self._send("PUT", _build_path("aliases", alias), body, headers))

    def alias_history(self, alias: str) -> list[AliasHistoryEntry]:
        """Return the models that `alias` has pointed to, newest first."""
        return _parse_response(AliasHistory, self._send("GET", _build_path("aliases", alias, "history"))).history

    def aliases(self) -> dict[str, str]:
        """Return the model id of each alias."""
        return _parse_response(Aliases, self._send("GET", "/aliases")).aliases

    def get_alias(self, alias: str) -> str:
        return _parse_response(Alias, self._send("GET", _build_path("aliases", alias))).model_id

    def delete_alias(self, alias: str) -> None:
        self._send("DELETE", _build_path("aliases", alias))

    def get_job(self, job: Job | str) -> Job:
        return _parse_response(Job, self._send("GET", _build_job_path(job)))

    def cancel_job(self, job: Job | str) -> Job:
        return _parse_response(Job, self._send("DELETE", _build_job_path(job)))

    def wait(
        self, job: Job | str, *, timeout: float | None = None, on_progress: Callable[[Job], None] | None = None
    ) -> Model:
        """Return the job's model, or raise its error. After a `TimeoutError` the job keeps running."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        poll_interval = _INITIAL_POLL_SECONDS
        while True:
            job = self.get_job(job)
            if on_progress:
                on_progress(job)
            if job.model_id is not None:
                return self.get_model(job.model_id)
            if job.error is not None:
                raise job.error.to_error()
            if job.state == "cancelled":
                raise JobCancelled(f"The job {job.job_id} was cancelled.")
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError(f"The job {job.job_id} is still {job.state} after timeout={timeout} seconds.")
            time.sleep(min(poll_interval, remaining))
            poll_interval = min(1.25 * poll_interval, _MAX_POLL_SECONDS)

    def is_live(self) -> bool:
        return self._check_health("/health")

    def is_ready(self) -> bool:
        """Return whether the service and its database respond."""
        return self._check_health("/ready")

    def metrics(self) -> str:
        """Return the metrics in the Prometheus text format."""
        return self._send("GET", "/metrics").text

    def _check_health(self, path: str) -> bool:
        try:
            return self._send("GET", path, retries=0).is_success
        except Unavailable:
            return False

    def _post_data(
        self,
        path: str,
        data: Data,
        labels: Labels | None,
        columns: Sequence[str] | None,
        options: Mapping[str, Any],
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> httpx.Response:
        body = encode_data(data, labels, columns, options)
        time_limit = options.get("time_limit")
        extra_timeout = time_limit if isinstance(time_limit, int | float) and time_limit > 0 else 0
        return self._send("POST", path, body, headers, idempotency_key=idempotency_key, extra_timeout=extra_timeout)


def _parse_response[DocumentT: BaseModel](schema: type[DocumentT], response: httpx.Response) -> DocumentT:
    try:
        return parse_document(schema, response.content)
    except ValidationError as error:
        raise create_unexpected_response_error(response) from error


def _parse_model(response: httpx.Response, fields: Fields | None) -> Model | dict[str, Any]:
    if fields is None:
        return _parse_response(Model, response)
    return _parse_response(RootModel[dict[str, Any]], response).root


def _build_fields_query(fields: Fields | None) -> str:
    if fields is None:
        return ""
    return "?" + urlencode({"fields": fields if isinstance(fields, str) else ",".join(fields)})


def _get_model_id(model: ModelName) -> str:
    """A string is returned as it is, and may be an alias."""
    name = model if isinstance(model, str) else model.model_id
    if name is None:
        raise InvalidOption("This model was fitted with store=False, so it has no id. Store it with import_model.")
    return name


def _build_path(collection: str, name: str, resource: str | None = None, **options: str | None) -> str:
    """Return `/collection/name/resource?options`, without the options that are None."""
    # Dots are escaped too: a name such as ".." would otherwise resolve to another route.
    path = f"/{collection}/{quote(name, safe='', errors='replace').replace('.', '%2E')}"
    if resource:
        path += f"/{resource}"
    query = urlencode({option: value for option, value in options.items() if value is not None})
    return f"{path}?{query}" if query else path


def _build_job_path(job: Job | str) -> str:
    return _build_path("jobs", job if isinstance(job, str) else job.job_id)
