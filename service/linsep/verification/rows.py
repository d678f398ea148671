"""Reads the data as the document's training rows were read, and checks the fields that describe the table."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict

from linsep.errors import InvalidData, InvalidOption
from linsep.errors.messages import format_count, format_value, format_values
from linsep.model.input_schema import InputSchema
from linsep.recipe.dataset import Dataset
from linsep.recipe.documents import write_recipe_fields
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.schemas.model import Model, Note
from linsep.schemas.reading import LabelledOptions
from linsep.tables.reading import UploadReader, open_upload
from linsep.verification.claims import Document
from linsep.verification.coverage import FieldCoverage
from linsep.verification.report import Rejected, require

# Limits protect a service. This is the user's own file, on their own machine.
_NO_LIMITS = Limits(sys.maxsize, sys.maxsize, sys.maxsize, sys.maxsize)
# `label` comes from the schema instead, since this data may have its labels outside the table.
_RECORDED_OPTIONS = set(LabelledOptions.model_fields) - {"label"}


class _Options(LabelledOptions):
    """Ignores the other options, so that the JSON body of any request can serve as the data."""

    model_config = ConfigDict(extra="ignore")


@dataclass(frozen=True)
class TrainingRows:
    data: Dataset
    """Encoded with the document's recipe."""
    label: str | int | None
    """The label column, if the document or the user names one."""
    sha256: str
    inferred_fields: dict[str, Any]
    """The table's fields, such as `features` and `recipe`, as a new fit would infer them. Empty if it would fail."""


def read_training_rows(upload: Upload, document: Document) -> TrainingRows:
    """All of the recipe's columns are read, used or not: a missing value in any of them may have dropped its row."""
    schema = InputSchema.from_document(document)
    reading = open_upload(upload, _Options, _NO_LIMITS)
    if document.options is None:
        has_dropped_rows = _find_dropped_rows(document.notes) is not None
        reading = reading.with_defaults({"missing": "drop" if has_dropped_rows else "error"})
        data, label = _read_format_1(reading, schema)
    else:
        has_user_options = bool(upload.query)
        label = document.label if reading.options.label is None else reading.options.label
        reading = reading.with_defaults(
            {name: document.options[name] for name in _RECORDED_OPTIONS & {*document.options}}
        )
        try:
            data = reading.read_labelled_rows(schema, "error")
        except InvalidOption as error:
            if has_user_options:
                raise
            raise InvalidData(error.detail) from None
    return TrainingRows(
        data, label, reading.compute_sha256(), _infer_fields(reading.with_defaults({"label": label}), schema)
    )


def _read_format_1(reading: UploadReader[_Options], schema: InputSchema) -> tuple[Dataset, str | int | None]:
    """Return the rows and the label column, which a document of format 1 does not record."""
    try:
        return reading.read_labelled_rows(schema, "error"), reading.options.label
    except InvalidData, InvalidOption:
        candidates = {} if reading.options.label is not None else _try_label_columns(reading, schema)
        if not candidates:
            raise
    if len(candidates) > 1:
        raise InvalidOption(f"The label could be any of the columns {format_values(candidates)}. Give --label.")
    [(label, data)] = candidates.items()
    return data, label


def _try_label_columns(reading: UploadReader[_Options], schema: InputSchema) -> dict[str, Dataset]:
    """Return the rows for each column that is not a feature and holds the document's classes."""
    candidates = {}
    features = set(schema.columns)
    for name in reading.read_column_names(schema) or ():
        if name and name not in features:
            with suppress(InvalidData, InvalidOption):
                data = reading.with_defaults({"label": name}).read_labelled_rows(schema, "error")
                if data.class_sizes.all():
                    candidates[name] = data
    return candidates


def _infer_fields(reading: UploadReader[_Options], schema: InputSchema) -> dict[str, Any]:
    try:
        data = reading.read_dataset()
    except InvalidData, InvalidOption:
        return {}
    # `method=auto` chooses one scheme for all the text, by a fit that is not repeated here.
    schemes = {encoder.scheme for encoder in schema.recipe.texts.values()}
    if len(schemes) == 1 and data.columns is not None:
        data = data.reencode_columns(data.columns.with_text_scheme(schemes.pop()))
    return write_recipe_fields(data.recipe, data.origin) | {"classes": list(data.classes)}


def _find_dropped_rows(notes: Sequence[Note]) -> list[int] | None:
    return next((note.rows for note in notes if note.code == "rows-dropped"), None)


def check_training_rows(document: Document, training_rows: TrainingRows, coverage: FieldCoverage) -> Iterator[str]:
    data = training_rows.data
    smallest_class = data.classes[int(data.class_sizes.argmin())]
    require(data.class_sizes.all(), f"The data has no row of the class {format_value(smallest_class)}.")
    dropped_rows = _find_dropped_rows(data.notes)
    require(dropped_rows == _find_dropped_rows(document.notes), "The rows to drop are not those that were dropped.")
    if not dropped_rows:
        noun = "row"
    elif (document.options or {}).get("missing", "drop") == "drop":
        noun = "complete row"
    else:
        noun = "usable row"
    finding = f"The data has {format_count(len(data.codes), noun)}"
    if isinstance(document, Model):
        training = document.training
        if training is None:
            raise Rejected("The model has a verdict, but no record of its training rows.")
        require(len(data.codes) == training.rows, f"{finding}, but the model was fitted on {training.rows:,}.")
        coverage.mark(training, "rows")
    label_clause = (
        "" if training_rows.label is None else f", with the labels in column {format_value(training_rows.label)}"
    )
    yield f"{finding} of the document's features and classes{label_clause}."
    if training_rows.sha256 == document.data_sha256:
        coverage.mark(document, "data_sha256")
        yield "The data is byte for byte what the service was sent."
    _mark_equal_fields(document, training_rows.inferred_fields, coverage)


def _mark_equal_fields(owner: BaseModel, expected_fields: dict[str, Any], coverage: FieldCoverage) -> None:
    """A field that differs is no reason to reject: another release may infer another recipe from the same table."""
    for name, expected in expected_fields.items():
        actual = getattr(owner, name)
        if isinstance(actual, BaseModel) and isinstance(expected, BaseModel):
            _mark_equal_fields(actual, dict(expected), coverage)
        elif actual == expected:
            coverage.mark(owner, name)
