import json

import pytest
from pydantic import ValidationError

from linsep import operations
from linsep.model import Scorer
from linsep.runtime.deadline import Deadline
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH
from linsep.schemas.model import Hyperplane, Model
from linsep.schemas.options import FitOptions, LpOptions
from linsep.verification import verify
from tests.tables.files import make_libsvm_upload, read_batch, read_dataset


def make_libsvm_file(labels, width):
    index_pairs = [(1, 5), (2, 5), (2, width), (1, width), (3, 4), (3, 7)]
    return make_libsvm_upload(
        "".join(f"{label} {i}:1 {j}:1\n" for label, (i, j) in zip(labels, index_pairs, strict=False))
    )


@pytest.mark.parametrize("labels", ["aabb", "abab", "aabbcc"])
def test_a_very_wide_model_is_compact_and_round_trips(labels):
    file = make_libsvm_file(labels, MAX_UNABRIDGED_LENGTH + 1)
    model = operations.fit_model(read_dataset(file), FitOptions(), Deadline())
    text = model.model_dump_json().encode()
    assert len(text) < 10_000
    assert json.loads(text)["features"] == {"count": MAX_UNABRIDGED_LENGTH + 1}
    loaded = Model.model_validate_json(text)
    assert loaded == model
    assert loaded.model_dump_json().encode() == text
    assert verify(text, file).outcome == "proved"
    scorer = Scorer.from_document(operations.import_model(loaded))
    assert model.separable is (labels != "abab")
    assert not model.separable or scorer.predict(read_batch(file, scorer.input_schema).points)["labels"] == list(labels)


@pytest.mark.parametrize(("labels", "is_repeated"), [("aabb", True), ("aabbcc", False)])
def test_only_a_very_large_model_omits_the_certificates_coefficients(labels, is_repeated):
    model = operations.fit_model(
        read_dataset(make_libsvm_file(labels, MAX_UNABRIDGED_LENGTH // 2)), FitOptions(), Deadline()
    )
    text = model.model_dump_json()
    written = json.loads(text)
    assert len(written["features"]) == MAX_UNABRIDGED_LENGTH // 2
    loaded = Model.model_validate_json(text)
    for fields, part in zip(written.get("pairs", [written]), loaded.pairs or [loaded], strict=True):
        assert ("a" in fields["certificate"]) is is_repeated
        assert part.certificate.a == fields["hyperplane"]["a"]


@pytest.mark.parametrize(
    "override", [{"indices": [2, 0]}, {"indices": [-1, 0]}, {"indices": [0, 3]}, {"values": [1]}, {"size": 10**12}]
)
def test_an_inconsistent_sparse_vector_is_rejected(override):
    valid = {"size": 3, "indices": [0, 2], "values": [1.5, 2]}
    assert Hyperplane.model_validate({"a": valid, "b": 0}).a == [1.5, 0, 2]
    with pytest.raises(ValidationError):
        Hyperplane.model_validate({"a": valid | override, "b": 0})


def test_the_program_of_sparse_rows_lists_their_values():
    text = operations.write_program(read_dataset(make_libsvm_file("aabb", 70_000)), LpOptions()).decode()
    assert " row1: - a2 - a5 + b + t1 >= 1\n row2: a2 + a70000 - b + t2 >= 1\n" in text
