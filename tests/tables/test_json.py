import json
import subprocess
import sys

import pytest

from linsep.errors import InvalidData, MalformedBody
from linsep.request.upload import Upload
from linsep.schemas import bodies, options
from linsep.tables.reading import open_upload
from tests.tables.files import LIMITS, build_schema, get_labels, read_dataset, read_points


@pytest.mark.parametrize(
    ("body", "features", "expected"),
    [
        ({"H": [[5, 1]], "M": [[1, 5]]}, ["x1", "x2"], ["H", "M"]),
        ({"M": [[1, 5]], "H": [[5, 1]], "columns": ["w", "h"]}, ["w", "h"], ["H", "M"]),
        ({"points": [[5, 1], [1, 5]], "labels": ["NA", " 7"], "columns": ["w", "h"]}, ["w", "h"], ["NA", " 7"]),
        ({"points": [{"w": 5, "h": 1}, {"h": 5, "w": 1}], "labels": [True, False]}, ["w", "h"], [True, False]),
        ({"points": [{"w": 5, "label": 2, "h": 1}, {"h": 5, "w": 1, "label": 1}]}, ["w", "h"], [2, 1]),
    ],
)
def test_each_body_layout_gives_the_same_dataset(body, features, expected):
    data = read_dataset(body)
    assert (data.points.to_array().tolist(), data.features) == ([[5, 1], [1, 5]], features)
    assert repr(get_labels(data)) == repr(expected)
    assert list(data.classes) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"H": [[1, NaN]], "M": [[1, 2]]}', r"Row 0 \(H\[0\]\), column 2 is missing"),
        ('{"H": [[1, 2]], "M": [[null, 2]]}', r"Row 1 \(M\[0\]\), column 1 is missing"),
        ('{"H": [[1e999]], "M": [[1]]}', "Row 0.*too large"),
        ('{"H": [[1%s]], "M": [[1]]}' % ("0" * 400), "Row 0.*too large"),
        ('{"H": [[9007199254740993]], "M": [[1]]}', "Row 0.*Subtract an offset"),
        ('{"H": [[true]], "M": [[1]]}', "Row 0.* is true, not a number"),
        ('{"H": [["1.5"]], "M": [[1]]}', "Row 0.*without quotes"),
        ('{"H": [[[1]]], "M": [[1]]}', r"Row 0.* is \[1\], not a number"),
        ('{"H": [[1, 2]], "M": [[1]]}', "Row 1.* has 1 value, but row 0 has 2"),
        ('{"H": [1, 2], "M": [3]}', "Row 0.*must be all lists"),
        ('{"H": [[]], "M": [[]]}', "at least one feature"),
        ('{"H": [[1]], "M": []}', '"M" is .*at least one'),
        ('{"H": [[1]]}', "only one class"),
        ('{"H": [[1]], "M": [[2]], "labels": [1, 2]}', "mixes"),
        ('{"points": [[1], [2]], "labels": ["a", "a"]}', "only one class, 'a'"),
        ('{"points": [[1], [2]], "labels": [1, true]}', "Row 1.*one type"),
        ('{"points": [[1], [2]], "labels": [1, 2.5]}', "Row 1.*a string, an integer or a boolean"),
        ('{"points": [[1], [2]], "labels": [1, null]}', "label of row 1 is missing"),
        ('{"points": [[1], [2]], "labels": [1]}', "2 points but 1 label"),
        ('{"points": [[1, 0], [2, 1]]}', "no labels"),
        ('{"points": [[1], [2]], "labels": [1, 2], "columns": ["a", "b"]}', "columns has 2"),
        ('{"points": [{"a": 1}, {"a": 2, "b": 3}], "labels": [1, 2], "missing": "error"}', "column 'b' is missing"),
        ("[[1, 2]]", "not a JSON object"),
        ("{}", "no points"),
    ],
)
def test_invalid_data_is_rejected_with_its_location(text, message):
    with pytest.raises(InvalidData, match=message) as raised:
        read_dataset(Upload(text.encode()))
    assert len(raised.value.detail) < 300


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"H": [[1]],\n "M": [[2],]}', "trailing comma at line 2"),
        ('{"H": [[1]], "H": [[3]], "M": [[2]]}', 'duplicate key "H"'),
        ("w,label1,a2,b", "--data-binary"),
        ("", "empty"),
    ],
)
def test_malformed_json_is_rejected(text, message):
    with pytest.raises(MalformedBody, match=message):
        read_dataset(Upload(text.encode(), "application/x-www-form-urlencoded"))


def test_large_representable_numbers_are_accepted():
    assert read_dataset({"H": [[2**60, 1e308]], "M": [[-(2**53), 0]]}).points.to_array().tolist() == [
        [2**60, 1e308],
        [-(2**53), 0],
    ]


@pytest.mark.parametrize(
    "body",
    [
        {"points": [[1, 2]]},
        {"points": [{"h": 2, "id": "a", "w": 1}]},
        {"points": [{"H": 2, "W": 1}]},
        {"points": [[2, 1]], "columns": ["h", "w"]},
    ],
)
def test_prediction_points_are_matched_to_the_model(body):
    assert read_points(body, build_schema(["w", "h"])).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3]], "Row 0 has 3 features, but the model expects 2"),
        ([[1, 2], [1]], "Row 1 has 1 value"),
        ([[1, 2], {"w": 1, "h": 2}], "Row 1"),
        ([{"w": 1}], "lacks 1 column that the model needs: 'h'"),
        ([[1, True]], "column 2 is true"),
        ([[1, float("nan")]], "column 2 is missing"),
        ([[1, 2**53 + 1]], "offset"),
        ([], "at least one"),
    ],
)
def test_invalid_prediction_points_are_rejected(rows, message):
    with pytest.raises(InvalidData, match=message):
        read_points({"points": rows}, build_schema(["w", "h"]))


@pytest.mark.parametrize("route", ["Fit", "Separability", "Lp", "Evaluate", "Predict"])
def test_the_documented_examples_are_read(route):
    document = getattr(bodies, f"{route}Body")
    for example in document.model_json_schema()["examples"]:
        document.model_validate(example)
        reading = open_upload(Upload(json.dumps(example).encode()), getattr(options, f"{route}Options"), LIMITS)
        matrix = (
            reading.read_batch(build_schema(["x1", "x2"])).points
            if route == "Predict"
            else reading.read_dataset().points.to_array()
        )
        assert matrix.shape[1] == 2


def test_json_does_not_import_the_file_libraries():
    script = """
import sys
from linsep.schemas.options import FitOptions
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.tables.reading import open_upload
open_upload(Upload(b'{"H": [[0]], "M": [[1]]}'), FitOptions, Limits()).read_dataset()
assert not {"pyarrow", "python_calamine"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_unknown_data_fields_get_the_expected_layouts():
    with pytest.raises(InvalidData, match=r'no points.*"labels"'):
        read_dataset({"X": [[1], [2]], "y": [0, 1]})
