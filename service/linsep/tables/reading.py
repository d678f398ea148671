"""The entry point of `tables`: parses an `Upload` into options and, on demand, into rows."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath
from typing import Any

from linsep.errors import InvalidData, MalformedBody
from linsep.errors.messages import format_count, format_value
from linsep.model.input_schema import InputSchema
from linsep.points import DensePoints
from linsep.recipe.dataset import Dataset
from linsep.request.limits import Limits
from linsep.request.multipart import parse_form
from linsep.request.options import merge_options
from linsep.request.upload import Bytes, Upload, parse_content_type
from linsep.schemas.answers import TableOutline
from linsep.schemas.options import ColumnsOptions, DriftOptions, PredictOptions
from linsep.schemas.reading import LabelledOptions, ReadingOptions, Unknown
from linsep.tables import formats
from linsep.tables.compression import check_content_encoding, decompress_body, read_prefix
from linsep.tables.formats import json_body, labels_part
from linsep.tables.formats.catalog import HEAD_BYTES, identify_format
from linsep.tables.inference.prediction_input import Batch, read_batch, read_evaluation_set
from linsep.tables.inference.training import read_training_set
from linsep.tables.outline import build_outline
from linsep.tables.table import ParseContext, Table
from linsep.tables.text import decode_to_utf8

_NON_PARSING_OPTIONS = {"model_id", "unknown", "threshold", "explain", "top_k"}
"""The options of a prediction that do not affect how the rows are parsed."""
_MAX_SMALL_TABLE_BYTES = 1 << 12
"""For `read_small_batch`: the row count times the size of the body."""
_MAX_SMALL_TABLE_COLUMNS = 128
_FILE_LAYOUT_OPTIONS = ("header", "index", "delimiter", "decimal", "skip_lines", "sheet")
_COLUMN_SELECTION_OPTIONS = ("features", "ignore")
_MAX_INLINE_HASH_BYTES = 1 << 20
"""Hashing this many bytes takes about as long as starting a thread."""


@dataclass(slots=True)
class UploadReader[OptionsT: ReadingOptions]:
    """Holds an upload's validated options, and parses its table when a method needs the rows."""

    options: OptionsT
    limits: Limits
    _file: Upload[Bytes]
    """The result of `extract_file`."""
    _format_name: str
    _json_data: dict[str, Any]
    """The fields of a JSON body that hold data and not options."""

    def read_dataset(self) -> Dataset:
        """Read training rows, and infer their recipe."""
        assert isinstance(self.options, LabelledOptions)
        sha256 = self._start_hashing()
        data = read_training_set(self._open_table(self.options, None), self.options, self.limits)
        # A Windows path accepts both kinds of slash.
        filename = PureWindowsPath(self._file.filename).name if self._file.filename else None
        return replace(data, filename=filename, sha256=sha256)

    def read_labelled_rows(self, input_schema: InputSchema, unknown: Unknown) -> Dataset:
        """Read labelled rows with a model's recipe."""
        options = self._apply_model_defaults(input_schema)
        assert isinstance(options, LabelledOptions)
        format_options = options
        if options.label is None:
            # The model's label column helps to detect the header, but the table need not have it.
            format_options = options.model_copy(update={"label": input_schema.origin.label})
        table = self._open_table(format_options, input_schema)
        return read_evaluation_set(table, options, input_schema, unknown, self.limits)

    def read_batch(self, input_schema: InputSchema) -> Batch:
        """Read unlabelled rows with a model's recipe."""
        return self._read_plain_rows(input_schema) or self._read_table_rows(input_schema)

    def read_small_batch(self, input_schema: InputSchema) -> Batch | None:
        """Like `read_batch` for a small JSON body, but return None if that could take more than a few milliseconds."""
        if batch := self._read_plain_rows(input_schema):
            return batch
        row_count = self.count_json_rows()
        if row_count is None:
            return None
        rows = self._json_data["points"]
        is_matrix = isinstance(rows, json_body.NumberRows) or (row_count and json_body.is_sparse(rows[0]))
        if is_matrix and not (input_schema.recipe.encoders or self._has_parsing_options()):
            return self._read_table_rows(input_schema)
        # Every key and every item of a list, in any one row, may become a column of all the rows.
        cell_bound = row_count * len(self._file.body)
        if cell_bound > _MAX_SMALL_TABLE_BYTES or len(input_schema.columns) > _MAX_SMALL_TABLE_COLUMNS:
            return None
        return self._read_table_rows(input_schema)

    @property
    def byte_count(self) -> int:
        return len(self._file.body)

    def read_monitored_rows(self, input_schema: InputSchema) -> Batch:
        """Read rows with a model's recipe, skipping any labels. Unknown values are imputed, and so marked."""
        assert isinstance(self.options, DriftOptions)
        given = self.options.model_dump(exclude_unset=True, exclude={"label"})
        if self.options.label is not None:
            given["ignore"] = [*(self.options.ignore or ()), self.options.label]
        options = PredictOptions(**given, unknown="average")
        json_data = {name: value for name, value in self._json_data.items() if name != "labels"}
        return UploadReader(options, self.limits, self._file, self._format_name, json_data).read_batch(input_schema)

    def count_json_rows(self) -> int | None:
        """Return the length of a JSON body's `points`, or None if that does not bound the cost of parsing."""
        rows = self._json_data.get("points")
        if type(rows) is list and rows and json_body.is_sparse(rows[0]) and self._has_parsing_options():
            return None  # Selecting columns takes time proportional to the width that a sparse row declares.
        return len(rows) if isinstance(rows, list | json_body.NumberRows) and len(self._json_data) == 1 else None

    def read_column_names(self, input_schema: InputSchema) -> Sequence[str] | None:
        return self._open_table(self._apply_model_defaults(input_schema), input_schema).names

    def read_outline(self) -> TableOutline:
        assert isinstance(self.options, ColumnsOptions)
        return build_outline(self._open_table(self.options, None), self.options)

    def compute_sha256(self) -> str:
        """Hash the file as it was sent, followed by the form's part `labels`."""
        digest = hashlib.sha256(self._file.body)
        digest.update(self._file.labels or b"")
        return digest.hexdigest()

    def with_defaults(self, defaults: dict[str, Any]) -> UploadReader[OptionsT]:
        """Return a copy in which `defaults` replace the options that the request omits."""
        explicit_names = self.options.model_fields_set
        update = {name: value for name, value in defaults.items() if name not in explicit_names}
        return replace(self, options=self.options.model_copy(update=update))

    def _read_plain_rows(self, input_schema: InputSchema) -> Batch | None:
        rows = self._json_data.get("points")
        if type(rows) is list and rows and len(self._json_data) == 1 and not self._has_parsing_options():
            return encode_plain_rows(rows, input_schema, self.limits)
        return None

    def _read_table_rows(self, input_schema: InputSchema) -> Batch:
        options = self._apply_model_defaults(input_schema)
        assert isinstance(options, PredictOptions)
        return read_batch(self._open_table(options, input_schema), options, input_schema, self.limits)

    def _has_parsing_options(self) -> bool:
        return not self.options.model_fields_set <= _NON_PARSING_OPTIONS

    def _apply_model_defaults(self, input_schema: InputSchema) -> OptionsT:
        """Fill in omitted options from the model. Those on a file's layout apply only to the training file itself."""
        origin = input_schema.origin
        names = (*_FILE_LAYOUT_OPTIONS, *(_COLUMN_SELECTION_OPTIONS if origin.positions else ()))
        file_options = {
            name: value
            for name, value in input_schema.options.items()
            if name in names and value != ReadingOptions.model_fields[name].default
        }
        if file_options and self.compute_sha256() != input_schema.data_sha256:
            file_options = {}
        model_options = {"missing_values": origin.missing_values, "index_base": origin.index_base}
        update = {name: value for name, value in model_options.items() if getattr(self.options, name) is None}
        return self.with_defaults(file_options).options.model_copy(update=update)

    def _open_table(self, options: ReadingOptions, input_schema: InputSchema | None) -> Table:
        markers = None if options.missing_values is None else list(map(str, options.missing_values))
        context = ParseContext(options, self.limits, input_schema, self._file.charset, markers, options.index_base)
        if self._format_name == "json":
            table = json_body.open_table(self._json_data, context)
        else:
            table = formats.open_table(self._format_name, decompress_body(self._file.body, self.limits), context)
        if self._file.labels is not None:
            table = labels_part.attach_labels(table, decompress_body(self._file.labels, self.limits), self.limits)
        if options.index is not None:
            table.index_columns = {*table.index_columns, 0} if options.index else ()
        return table

    def _start_hashing(self) -> Future[str]:
        """Hashing takes as long as parsing a binary table, but releases the GIL, so the two can overlap."""
        if len(self._file.body) <= _MAX_INLINE_HASH_BYTES:
            future = Future[str]()
            future.set_result(self.compute_sha256())
            return future
        executor = ThreadPoolExecutor(1)
        try:
            return executor.submit(self.compute_sha256)
        finally:
            executor.shutdown(wait=False)


def open_upload[OptionsT: ReadingOptions](
    upload: Upload, options_type: type[OptionsT], limits: Limits
) -> UploadReader[OptionsT]:
    """Detect the upload's format and validate its options."""
    file = extract_file(upload, limits)
    return _open_file(file, detect_format(file), options_type, limits)


def open_json[OptionsT: ReadingOptions](
    body: bytes, query: Sequence[tuple[str, str]], options_type: type[OptionsT], limits: Limits
) -> UploadReader[OptionsT]:
    """Validate the options of a body that is known to be uncompressed JSON in UTF-8, skipping format detection."""
    return _open_file(Upload(body, query=query), "json", options_type, limits)


def encode_plain_rows(rows: list[Any], input_schema: InputSchema, limits: Limits) -> Batch | None:
    """Encode JSON rows without building a `Table`, in time proportional to their size. Return None if one needs it."""
    points = input_schema.row_encoder.encode(rows)
    return None if points is None or points.size > limits.max_cells else Batch(DensePoints(points))


def read_raw_options(upload: Upload, limits: Limits) -> dict[str, Any]:
    """Return the options of the query, the form and the JSON body, without validating them."""
    file = extract_file(upload, limits)
    json_options: dict[str, Any] = {}
    if detect_format(file) == "json":
        _, json_options = json_body.parse_fields(decompress_body(file.body, limits), file.charset, limits)
    return json_options | dict(file.query)


def extract_file(upload: Upload, limits: Limits) -> Upload[Bytes]:
    """Return the upload's data, which may still be compressed: the part `file` of a form, or else the whole body."""
    body = upload.view_body()
    limits.check_bytes(len(body))
    if upload.content_encoding:
        check_content_encoding(upload.content_encoding, body)
    content_type = parse_content_type(upload.content_type)
    if content_type.media_type == "multipart/form-data":
        file = _extract_form_file(decompress_body(body, limits), content_type.boundary, upload.query)
    else:
        file = Upload(body, upload.content_type, query=upload.query, filename=upload.filename, labels=upload.labels)
    if not len(file.body):
        raise MalformedBody("The body is empty. Send JSON, or a table: curl -F file=@data.csv.")
    return file


def detect_format(file: Upload[Bytes]) -> str:
    """Return the name in `formats.catalog` of the format of `file`, which is a result of `extract_file`."""
    media_type = parse_content_type(file.content_type).media_type
    return identify_format(read_prefix(file.body, HEAD_BYTES), media_type, file.filename).name


def _extract_form_file(body: Bytes, boundary: str | None, query: Sequence[tuple[str, str]]) -> Upload[Bytes]:
    """Return the part `file`, with the part `labels` attached, and the other fields appended to `query`."""
    file_parts = []
    labels = None
    text_options = list(query)
    for part in parse_form(body, boundary):
        if part.name == "file":
            file_parts.append(part)
        elif part.name == "labels":
            if labels is not None:
                raise MalformedBody("The form has two parts named 'labels'. Send one.")
            labels = part.content
        elif part.filename:
            raise MalformedBody(f"The form has a file in the part {format_value(part.name)}. Name that part 'file'.")
        else:
            text_options.append((part.name, str(decode_to_utf8(part.content, None), "utf-8")))
    if len(file_parts) != 1:
        raise MalformedBody(
            f"The form has {format_count(len(file_parts), 'part')} named 'file'. Send one: curl -F file=@data.csv."
        )
    [part] = file_parts
    return Upload(part.content, part.content_type, query=text_options, filename=part.filename or "", labels=labels)


def _open_file[OptionsT: ReadingOptions](
    file: Upload[Bytes], format_name: str, options_type: type[OptionsT], limits: Limits
) -> UploadReader[OptionsT]:
    if file.labels is not None and not (
        format_name in labels_part.SUPPORTED_FORMATS and issubclass(options_type, LabelledOptions)
    ):
        raise InvalidData(
            "The part 'labels' goes with labelled rows in npy, Parquet or Feather. "
            "Leave it out: to name a column of labels, use label."
        )
    json_data: dict[str, Any] = {}
    json_options: dict[str, Any] = {}
    if format_name == "json":
        json_data, json_options = json_body.parse_fields(decompress_body(file.body, limits), file.charset, limits)
        if not json_data:
            raise json_body.make_no_points_error(labelled=issubclass(options_type, LabelledOptions))
    return UploadReader(merge_options(options_type, json_options, file.query), limits, file, format_name, json_data)
