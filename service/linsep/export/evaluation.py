"""Serializes an evaluation as JSON, with its scored rows in blocks."""

from collections.abc import Iterator

from linsep.export.json_chunks import ChunkedArray, iterate_json
from linsep.schemas.answers import Evaluation


def render_evaluation(evaluation: Evaluation) -> Iterator[bytes]:
    """The fields of `evaluation.scored` are NumPy arrays, as `build_evaluation_document` leaves them."""
    fields = evaluation.model_dump(mode="json", exclude={"scored"})
    if evaluation.scored is not None:
        fields["scored"] = {name: ChunkedArray.from_array(values) for name, values in evaluation.scored}
    return iterate_json(fields)
