"""A model's metadata, and its predictions as tensors."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

import numpy as np

from linsep.api.inference.documents import (
    Datatype,
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    OutputName,
    ResponseParameters,
    TensorMetadata,
    TensorParameters,
)
from linsep.api.inference.inputs import DTYPES, LENGTH_PREFIX_BYTES, read_request, read_rows
from linsep.errors import InvalidOption
from linsep.export.json_chunks import ChunkedArray, iterate_json, render_items
from linsep.export.predictions import LabelCounts, predict_blocks
from linsep.model import Answers, Scorer
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.spool import Spool
from linsep.schemas.base import Label
from linsep.schemas.options import PredictOptions
from linsep.store.records import ServedModel
from linsep.workers.context import TaskContext
from linsep.workers.tasks import PredictionResult, SpooledResponse

MODEL_VERSION = "1"
"""A model is immutable, so it has one version."""
JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
_FIELD_BY_OUTPUT = frozendict({"label": "labels", "score": "scores", "probability": "probabilities"})


def build_metadata(name: str, scorer: Scorer) -> ModelMetadata:
    input_schema = scorer.input_schema
    class_count = len(input_schema.classes)
    score_shape = [-1] if class_count == 2 else [-1, class_count]
    input_datatype: Datatype = "BYTES" if input_schema.recipe.requires_text else "FP64"
    return ModelMetadata(
        name=name,
        versions=[MODEL_VERSION],
        platform="linsep",
        inputs=[TensorMetadata(name="points", datatype=input_datatype, shape=[-1, len(input_schema.columns)])],
        outputs=[
            TensorMetadata(name="label", datatype=_choose_label_datatype(input_schema.classes), shape=[-1]),
            *(TensorMetadata(name=output, datatype="FP64", shape=score_shape) for output in _list_outputs(scorer)[1:]),
        ],
    )


def build_metadata_in_worker(context: TaskContext, _upload: Upload, *, name: str) -> ModelMetadata:
    return build_metadata(name, context.get_model(name).scorer)


def run_inference_in_worker(
    context: TaskContext, upload: Upload, *, name: str, json_length: int | None
) -> PredictionResult:
    return run_inference(context.get_model(name), upload, name, json_length, context.limits)


def run_inference(
    model: ServedModel, upload: Upload, name: str, json_length: int | None, limits: Limits
) -> PredictionResult:
    """The rows are predicted in blocks, and each output is spooled until the end."""
    request, binary_input = read_request(upload, json_length, limits)
    scorer = model.scorer
    is_binary_by_output = _select_outputs(request, _list_outputs(scorer))
    batch = read_rows(request, binary_input, scorer.input_schema, limits)
    label_counts: LabelCounts = {}
    with ExitStack() as stack:
        writers = [
            stack.enter_context(closing(_TensorWriter(output, is_binary, scorer.input_schema.classes)))
            for output, is_binary in is_binary_by_output.items()
        ]
        for _, answers in predict_blocks(scorer, batch, PredictOptions(model_id=name), label_counts):
            for writer in writers:
                writer.write_block(answers)
            limits.check_response(sum(writer.content.size for writer in writers))

        notes = " ".join(note.message for note in batch.notes)
        parameters = ResponseParameters(model_id=model.model_id, notes=notes or None)
        header = InferenceResponse(
            model_name=name, model_version=MODEL_VERSION, id=request.id, parameters=parameters, outputs=[]
        )
        tensors = tuple(writer.build_tensor(len(batch.points)) for writer in writers)
        response = SpooledResponse(Spool().extend(iterate_json(header.model_dump() | {"outputs": tensors})))
        if any(is_binary_by_output.values()):
            response.media_type = "application/octet-stream"
            response.headers = {JSON_LENGTH_HEADER: str(response.body.size)}
            response.body.extend(
                chunk for writer in writers if writer.is_binary for chunk in writer.content.iter_chunks()
            )
    return PredictionResult(response, name, label_counts)


class _TensorWriter:
    """Collects the cells of one output: as binary data, or as the items of a JSON array."""

    def __init__(self, output: OutputName, is_binary: bool, classes: Sequence[Label]) -> None:
        self.is_binary = is_binary
        self.content = Spool()
        self._output = output
        self._datatype = _choose_label_datatype(classes) if output == "label" else "FP64"
        self._row_shape = [] if output == "label" or len(classes) == 2 else [len(classes)]

    def write_block(self, answers: Answers) -> None:
        cells = answers[_FIELD_BY_OUTPUT[self._output]]
        if self._row_shape:
            cells = list(chain.from_iterable(cells))
        if self._datatype == "BYTES":
            cells = list(map(str, cells))
        self.content.extend(
            [self._encode_cells(cells) if self.is_binary else render_items(cells, not self.content.size)]
        )

    def build_tensor(self, row_count: int) -> dict[str, Any]:
        """Return the fields of an `OutputTensor`, for `iterate_json`."""
        metadata = TensorMetadata(name=self._output, datatype=self._datatype, shape=[row_count, *self._row_shape])
        if self.is_binary:
            return metadata.model_dump() | {"parameters": TensorParameters(binary_data_size=self.content.size)}
        return metadata.model_dump() | {"data": ChunkedArray(self.content.iter_chunks())}

    def close(self) -> None:
        self.content.close()

    def _encode_cells(self, cells: list[Any]) -> bytes:
        if self._datatype != "BYTES":
            return np.array(cells, DTYPES[self._datatype]).tobytes()
        return b"".join(len(text).to_bytes(LENGTH_PREFIX_BYTES, "little") + text for text in map(str.encode, cells))


def _list_outputs(scorer: Scorer) -> list[OutputName]:
    return ["label", "score"] if scorer.additive_model.calibration is None else ["label", "score", "probability"]


def _select_outputs(request: InferenceRequest, available: Sequence[OutputName]) -> dict[OutputName, bool]:
    """Map each requested output to whether it is sent as binary data."""
    is_binary_by_default = bool(request.parameters and request.parameters.binary_data_output)
    selected: dict[OutputName, bool] = {}
    for output in request.outputs or ():
        if output.name not in available:
            raise InvalidOption("This model has no probabilities. Fit it again with probabilities=true or method=auto.")
        is_binary = output.parameters.binary_data if output.parameters else None
        selected[output.name] = is_binary_by_default if is_binary is None else is_binary
    return selected or dict.fromkeys(available, is_binary_by_default)


def _choose_label_datatype(classes: Sequence[Label]) -> Datatype:
    if isinstance(classes[0], bool):
        return "BOOL"
    return "INT64" if all(isinstance(label, int) and -(2**63) <= label < 2**63 for label in classes) else "BYTES"
