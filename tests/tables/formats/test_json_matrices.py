"""The parser for large matrices gives the same results and errors as the general parser."""

import json
import random
import tracemalloc

import numpy as np
import pytest

from linsep.errors import LinsepError, TooLarge
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.tables.formats import json_body
from linsep.tables.formats.json_body import matrices, text
from tests.tables.files import get_labels, get_matrix, read_dataset

ROWS = [[1.5, -2, 0], [3e-7, 4, 1], [0.1, 2**53, 1], [5, 6, 0]] * 3
BODIES = [
    {"points": ROWS, "labels": ["a", "b"] * 6, "name": '"points": [[1]]'},
    {"H": ROWS, "categorical": [3], "M": ROWS[1:]},
    {"columns": ["u", "v", "label"], "data": ROWS},
    {"points": [[row[0]] for row in ROWS], "labels": [0, 1] * 6},
    {"label": 3, "points": ROWS, "weights": [1] * 12},
]
TOKENS = ["[", "]", ",", "[]", "],[", "[1]", " ", "\n", "true", "null", '"1"', "NaN", "1e999", "0", "1", "-", ".", "{}"]
TOKENS += ["9007199254740993", "9" * 25, '"points":[[1]],', '"H":[[1,2]],', '"x":{"points":[[1]]},', "\\", '"', "\f"]


def read_outcome(body):
    try:
        data = read_dataset(Upload(body, "application/json"))
    except LinsepError as error:
        return type(error), error.detail
    return get_matrix(data), repr(get_labels(data)), list(data.features)


@pytest.fixture
def select_parser(monkeypatch):
    """Return a function that enables or disables the matrix parser for every body, with very small chunks."""

    def set_threshold(is_large):
        monkeypatch.setattr(text, "_SMALL_BODY_BYTES", 0 if is_large else 10**9)
        monkeypatch.setattr(matrices, "_CHUNK_BYTES", 50)

    return set_threshold


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("body", BODIES)
def test_agrees_with_the_general_parser_on_valid_and_corrupt_bodies(body, indent, select_parser):
    valid = json.dumps(body, indent=indent)
    rng = random.Random(0)
    select_parser(True)
    fields, _ = json_body.parse_fields(valid.encode(), None, Limits())
    assert any(isinstance(field, json_body.NumberRows) for field in fields.values())
    for attempt in range(250):
        corrupt = valid
        for _ in range(attempt and rng.randint(1, 2)):
            offset = rng.randrange(len(corrupt))
            corrupt = corrupt[:offset] + rng.choice(["", *TOKENS]) + corrupt[offset + rng.randrange(4) :]
        select_parser(True)
        actual = read_outcome(corrupt.encode())
        select_parser(False)
        assert actual == read_outcome(corrupt.encode()), corrupt


def test_every_digit_is_kept():
    points = np.random.default_rng(0).standard_normal((3000, 10)) * 10.0 ** np.arange(-300, 300, 60)
    assert get_matrix(read_dataset({"points": points.tolist(), "labels": [0, 1] * 1500})) == points.tolist()


def test_narrow_rows_allocate_no_object_per_row():
    half = ",".join(["[0.5]"] * 200_000)
    body = Upload(f'{{"H": [{half}], "M": [{half}]}}'.encode())
    tracemalloc.start()
    assert read_dataset(body).points.shape == (400_000, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * 400_000


def test_empty_objects_count_against_the_cell_limit():
    with pytest.raises(TooLarge, match="200,002 lists and objects, over the limit of 125,000"):
        read_dataset(Upload(b'{"points": [' + b"{}," * 200_000 + b"1]}"), limits=Limits(max_cells=1_000_000))
