"""The service gets the same rows for every input type and every wire format."""

import gzip
import io
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from linsep.client.bodies import encode_data
from linsep.errors import InvalidData, InvalidOption
from tests.calls import make_overlapping_table

TABLE = make_overlapping_table(800, 3).round(2)
POINTS = TABLE[:, :-1]
CODES = TABLE[:, -1].astype(int)
NAMES = ["a", "5", "é"]
WEIGHTS = np.arange(1.0, 801)
FRAME = pd.DataFrame(POINTS, columns=NAMES, index=WEIGHTS)
CSV = FRAME.assign(label=CODES).to_csv(index=False).encode()
SIZES = pytest.mark.parametrize("rows", [20, 800], ids=["few", "many"])


@pytest.fixture(scope="module")
def weighted_model(http):
    body = {"points": POINTS.tolist(), "labels": CODES.tolist(), "columns": NAMES, "weights": WEIGHTS.tolist()}
    return http.post("/fit", json=body).json()


@pytest.mark.parametrize(
    ("data", "arguments", "has_names"),
    [
        (POINTS, {"labels": CODES}, False),
        (np.asfortranarray(POINTS), {"labels": CODES.astype(float)}, False),
        (POINTS.astype(">f8"), {"labels": CODES.tolist(), "columns": NAMES}, True),
        (POINTS.astype(object), {"labels": list(CODES)}, False),
        (POINTS.tolist(), {"labels": CODES.tolist()}, False),
        (TABLE, {}, False),
        (FRAME, {"labels": pd.Series(CODES)}, True),
        (FRAME.assign(y=CODES, z="text"), {"label": "y", "ignore": ["z"]}, True),
        (FRAME.to_dict("records"), {"labels": CODES}, True),
        (pa.table({**dict(zip(NAMES, POINTS.T, strict=True)), "y": CODES}), {}, True),
        ({"points": POINTS, "labels": CODES}, {}, False),
        (CSV, {}, True),
        (io.BytesIO(gzip.compress(CSV)), {"header": True}, True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_form_gives_the_same_model(client, weighted_model, data, arguments, has_names):
    model = client.fit(data, weights=WEIGHTS, **arguments)
    assert model.hyperplane.a == pytest.approx(weighted_model["hyperplane"]["a"])
    assert (model.features, model.classes) == (NAMES if has_names else ["x1", "x2", "x3"], [0, 1])


def test_fit_and_predict_accept_a_path(client, tmp_path, weighted_model):
    path = tmp_path / 'odd "name".csv'
    path.write_bytes(CSV)
    assert client.fit(path).name == path.name
    expected = client.predict(weighted_model["model_id"], POINTS).scores
    for data in (path, str(path), FRAME[NAMES[::-1]], POINTS.tolist()):
        assert client.predict(weighted_model["model_id"], data).scores == pytest.approx(expected)
    with pytest.raises(FileNotFoundError):
        client.fit(tmp_path / "absent.csv")


@SIZES
@pytest.mark.parametrize(
    "classes", [[False, True], ["007", "7"], ["EU", "NA"], [2**60, 2**60 + 1], [1, 2**70], [" a", "猫\0"]], ids=ascii
)
def test_labels_round_trip(client, classes, rows):
    labels = [classes[int(above)] for above in POINTS[:rows, 0] > 0]
    model = client.fit(POINTS[:rows], labels)
    assert model.features == ["x1", "x2", "x3"]
    assert repr(client.predict(model, POINTS[:rows]).labels) == repr(labels)


def test_unnamed_rows_with_text_labels_match_a_named_model_by_position(client):
    labels = pd.Series(CODES).map({0: "no", 1: "yes"}).astype("category")
    model = client.fit(FRAME, labels)
    assert client.evaluate(POINTS, labels, model_id=model.model_id).accuracy == 1 - model.training.errors / 800


@SIZES
def test_two_sets_of_booleans(client, rows):
    bits = POINTS[:rows] > 0
    model = client.fit({"H": bits[bits[:, 0]], "M": bits[~bits[:, 0]]})
    assert client.predict(model, bits).labels == np.where(bits[:, 0], "H", "M").tolist()


def test_a_column_with_a_comma_can_be_named(client):
    frame = FRAME.set_axis(["size, cm", "[1]", "size"], axis=1)
    model = client.fit(frame, CODES, features=["size, cm", "[1]"])
    assert (model.features, model.name) == (["size, cm", "[1]"], None)
    assert client.predict(model, frame, echo=["size, cm"]).echo == {"size, cm": POINTS[:, 0].tolist()}


@SIZES
def test_a_missing_value_in_an_unnamed_matrix_is_an_error_at_any_size(client, rows):
    with pytest.raises(InvalidData, match="missing"):
        client.fit(np.where(np.eye(rows, 3), np.nan, POINTS[:rows]), CODES[:rows])


@SIZES
def test_rows_with_missing_values_are_dropped(client, rows):
    points = np.ma.masked_array(POINTS[:rows], np.arange(3 * rows).reshape(-1, 3) == 4)
    labels = pd.Series([*CODES[: rows - 1].astype(bool), None], dtype="boolean")
    assert client.fit(points, labels, missing="drop").notes[0].rows == [1, rows - 1]


@pytest.mark.parametrize("uses_string_views", [False, True])
def test_categorical_columns_of_a_frame(client, uses_string_views):
    colours = pa.DictionaryArray.from_arrays(CODES.astype(np.uint32), pa.array(["blue", "red"], pa.string_view()))
    frame = (
        pa.table({"colour": colours}) if uses_string_views else FRAME.assign(colour=pd.Categorical(colours.to_pylist()))
    )
    model = client.fit(frame, CODES, categorical="auto")
    assert (model.categories, model.separable) == ({"colour": ["blue", "red"]}, True)


@SIZES
def test_invalid_values_are_rejected_and_not_coerced(client, rows):
    points = POINTS[:rows].tolist()
    labels = CODES[:rows].tolist()
    for cell, message in ((2**53 + 1, "offset"), (True, "not a number"), ("1.5", "not a number"), (object(), "object")):
        with pytest.raises(InvalidData, match=message):
            client.fit([[cell, 0, 0], *points[1:]], labels)
    for label in ("1", True, 0.5):
        with pytest.raises(InvalidData, match="label"):
            client.fit(points, [*labels[1:], label])
    with pytest.raises(InvalidData, match="one"):
        client.fit(POINTS[:rows], labels[1:])
    with pytest.raises(InvalidData, match="shape"):
        client.fit(POINTS[:rows, 0], labels)
    with pytest.raises(InvalidOption, match="label='y'"):
        client.fit(FRAME, "y")


@pytest.mark.parametrize("data", [POINTS, POINTS.astype(np.float32), FRAME], ids=["doubles", "floats", "frame"])
@pytest.mark.parametrize("labels", [CODES, CODES.astype(str), CODES.astype(str).tolist()], ids=["int", "str", "list"])
def test_separate_labels_are_not_recorded_as_a_column(client, data, labels):
    model = client.fit(data, labels)
    assert (model.label, model.recipe.positions) == (None, None)
    assert client.fit(data, labels, **model.options).hyperplane == model.hyperplane
    assert client.fit(data, labels[::-1]).data_sha256 != model.data_sha256


def test_a_frames_categories_of_numbers_stay_categories(client):
    assert client.fit(FRAME.assign(zone=pd.Categorical(CODES + 7)), CODES).categories == {"zone": ["7", "8"]}


@pytest.mark.parametrize(
    ("names", "magic"), [(None, b"\x93NUMPY"), (list(map(str, range(100))), b"PAR1")], ids=["npy", "Parquet"]
)
def test_a_large_array_is_sent_in_binary_without_a_copy(names, magic):
    points = np.zeros((80_000, 100))
    column = np.tile(["a", "b"], 40_000)
    tracemalloc.start()
    try:
        chunks = encode_data(points, column, names, {}).content()
        next(chunks)
        assert next(chunks)[0].startswith(magic)
        fractions = [fraction for _, fraction in chunks]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < points.nbytes / 2
    assert fractions == sorted(fractions) and fractions[-1] == 1
