"""Missing-value markers, proportions, headers and typing errors do not silently become classes."""

from pathlib import Path

import numpy as np
import pytest

from tests.tables.files import (
    assert_rejected,
    get_labels,
    get_matrix,
    get_notes,
    make_parquet_upload,
    make_xlsx_upload,
    read_dataset,
)

CASES = Path(__file__).parents[2] / "cases"


def write_labels(cells):
    return "x,label\n" + "".join(f"{row}.5,{cell}\n" for row, cell in enumerate(cells))


def test_a_stata_missing_label_does_not_change_the_verdict(http):
    response = http.post("/separability?label=y", files={"file": (CASES / "dot-label.csv").read_bytes()}).json()
    assert (response["classes"], response["separation"]) == ([0, 1], "overlap")
    assert response["objective"] == pytest.approx(4 / 3)


@pytest.mark.parametrize("marker", [".", ".a", ".z", ".B", "._", "-", "n.a.", "<NA>", "\\N", "NONE"])
def test_a_marker_among_numeric_labels_is_missing(marker):
    text = write_labels([0, 1, marker, 0, 1])
    assert get_labels(read_dataset(text)) == [0, 1, 0, 1]
    assert get_notes(read_dataset(text))["rows-dropped"].rows == [2]
    assert marker in read_dataset(text, "missing_values=?").classes


@pytest.mark.parametrize(
    ("cells", "expected"),
    [("yes . no .a", ["no", "yes"]), ("low - high", ["-", "high", "low"]), (". ! ;", ["!", ".", ";"])],
)
def test_markers_among_text_labels(cells, expected):
    assert read_dataset(write_labels(cells.split()), "delimiter=comma").classes == expected


@pytest.mark.parametrize("header", ["x,z,label\n", ""])
def test_a_stata_missing_value_in_a_feature(header):
    data = read_dataset(header + ".a,1,0\n.5,2,1\n.,3,0\n7,4,1\n")
    assert get_matrix(data) == [[0.5, 1, 1], [0.5, 0, 2], [0.5, 1, 3], [7, 0, 4]]


@pytest.mark.parametrize(
    ("body", "query"),
    [
        ((CASES / "proportion-label.csv").read_text(), "label=y&weights=n"),
        ((CASES / "proportion-label.csv").read_text(), "label=y"),
        ("dose,n,y\n1,20,0.1\n2,20,0.9\n", "label=y&weights=n"),
        ("dose;n;y\n1;20;0\n2;20;0,125\n3;20;1\n", "label=y&weights=n"),
        ("dose,n,y\n1,20,10%\n2,20,45%\n3,20,90%\n", "label=y&weights=n"),
        (make_parquet_upload({"dose": [1, 2, 3], "n": [20] * 3, "y": [0, 0.45, 1]}), "label=y&weights=n"),
        (make_xlsx_upload(["dose", "n", "y"], [1, 20, 0.1], [2, 20, 0.45], [3, 20, 0.9]), "label=y&weights=n"),
    ],
)
def test_proportions_are_rejected(body, query):
    assert_rejected(body, query, "proportion, not a class.*two rows.*weights")


def test_measurements_are_rejected_and_repeated_ratings_are_classes():
    measurements = write_labels([1.5, 2.25, 7, 3.125])
    assert_rejected(measurements, "", "measurement, not a class")
    assert len(read_dataset(measurements, "spelling=exact").classes) == 4
    assert read_dataset(write_labels([0, 0.5, 1] * 3)).classes == ["0", "0.5", "1"]


@pytest.mark.parametrize("header", ["2019,2020,2021", "2021,2020,2019", "400,410,0", "1,2,3", "7157,672,1956"])
def test_a_numeric_header_is_rejected_until_header_is_given(header):
    text = (CASES / "year-header.csv").read_text().replace("2019,2020,2021", header)
    sheet = make_xlsx_upload(*([int(cell) for cell in line.split(",")] for line in text.splitlines()))
    for body in (text, sheet):
        assert assert_rejected(body, "", "column names or data").fixes == [{"header": True}, {"header": False}]
        assert read_dataset(body, "header=true").features == header.split(",")[:2]
        assert len(read_dataset(body, "header=false").codes) == 5


@pytest.mark.parametrize("seed", range(40))
def test_ordinary_numeric_rows_are_not_detected_as_a_header(seed):
    random = np.random.default_rng(seed)
    points = random.lognormal(size=(30, random.integers(1, 5))).round(random.choice([0, 2]))
    text = "".join(",".join(map(str, [*point, row % 3])) + "\n" for row, point in enumerate(points))
    assert get_matrix(read_dataset(text)) == points.tolist()


@pytest.mark.parametrize(
    ("classes", "typos", "message"),
    [
        (["yes", "no"], ["yes`"], "'yes`' has only 1 row and resembles 'yes'"),
        ([0, 1], [11], "11 has only 1 row"),
        (["benign", "malignant"], ["benig"] * 2, "'benig' has only 2 rows and resembles 'benign'"),
    ],
)
def test_a_very_small_class_among_large_ones_gets_a_note(classes, typos, message):
    note = get_notes(read_dataset(write_labels(["", *typos, *classes * 20])))["stray-class"]
    assert message in note.message
    assert note.rows == list(range(1, 1 + len(typos)))


def test_a_plausible_small_class_gets_no_note():
    assert "stray-class" not in get_notes(read_dataset(write_labels(["a", "b", "c", "a", "b"])))
    assert "stray-class" not in get_notes(read_dataset(write_labels(["cat", "dog"] * 20 + ["bird"] * 3)))
    assert "stray-class" not in get_notes(read_dataset("x,n,label\n1,30,a\n2,30,b\n3,30,c\n", "weights=n"))
