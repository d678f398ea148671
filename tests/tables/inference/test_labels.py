"""Selection of the label column, and conversion of its values to classes."""

import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.files import assert_rejected, get_labels, get_notes, make_parquet_upload, read_dataset

PASSENGERS = "Survived,age,fare,port\n1,22,70,S\n0,35,8,C\n1,28,55,C\n0,54,9,S\n1,19,61,S\n0,41,12,C\n"


def write_labels(cells):
    return "x,label\n" + "".join(f"1,{cell}\n" for cell in cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1", "-1", "1"], [1, -1, 1]),
        (["007", "7"], ["007", "7"]),
        (["2.0", "10.0", "2"], [2, 10, 2]),
        (["0.000000000000000000e+00", "1.000000000000000000e+01"], [0, 10]),
        (["0.5", "1.0"], ["0.5", "1.0"]),
        (["No", "no", "No", "yes ", "Yes", "YES"], ["No", "No", "No", "YES", "YES", "YES"]),
        (["<=50K.", "<=50K", ">50K", ">50K."], ["<=50K", "<=50K", ">50K", ">50K"]),
        (["ok\u200b", "\uff4f\uff4b", "ok", "bad"], ["ok", "ok", "ok", "bad"]),
        (["a", "A"], ["a", "A"]),
    ],
)
def test_text_labels_are_typed_and_merged(cells, expected):
    assert repr(get_labels(read_dataset(write_labels(cells)))) == repr(expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0 NULL 1 None", [0, 1]),
        ("true N/A false", ["true", "false"]),
        ("mild None severe", ["mild", "None", "severe"]),
        ("1 None", ["1", "None"]),
    ],
)
def test_a_null_among_numeric_labels_is_missing(cells, expected):
    text = "x,label\n" + "".join(f"{row}.5,{cell}\n" for row, cell in enumerate(cells.split()))
    data = read_dataset(text)
    assert get_labels(data) == expected
    assert ("rows-dropped" in get_notes(data)) == (len(expected) < len(cells.split()))
    assert get_labels(read_dataset(text, "missing_values=?")) == cells.split()


def test_merged_spellings_get_a_note_and_exact_spelling_disables_merging():
    text = write_labels(["No", "No", "no", "Yes"])
    assert "'no' as 'No'" in get_notes(read_dataset(text))["spellings-merged"].message
    assert (read_dataset(text, "spelling=exact").classes, read_dataset(text, "spelling=exact").notes) == (
        ["No", "Yes", "no"],
        [],
    )
    assert read_dataset(write_labels(["2.0", "10.0"]), "spelling=exact").classes == ["10.0", "2.0"]


def test_a_list_of_labels_is_merged_too():
    body = {"points": [[1], [2], [5], [6]], "labels": ["cafe\u0301", "caf\u00e9", "tea ", "tea"]}
    assert read_dataset(body).classes == ["caf\u00e9", "tea"]


def test_the_last_column_is_the_default_label_with_a_note():
    data = read_dataset(PASSENGERS)
    assert (data.origin.label, get_notes(data)["label-guessed"].columns) == ("port", ["port"])
    assert not read_dataset(PASSENGERS, "label=port").notes
    assert not read_dataset(PASSENGERS.replace("Survived", "Label")).notes


@pytest.mark.parametrize(
    ("text", "candidates"),
    [
        *(
            (PASSENGERS.replace("Survived", name), [name, "port"])
            for name in ("y", "target", "Outcome", "class", "my_label")
        ),
        (PASSENGERS.replace("9,S", "9,"), ["Survived", "port"]),
        (PASSENGERS.replace(",C", ",S"), ["Survived", "port"]),
        ("kind,x\n0,1.5\n1,2.5\n1,3.5\n", ["kind"]),
        ("M,1.5\nB,2.5\n", [1, 2]),
        ("kind,age\n" + "".join(f"{i % 2},{i + 20}\n" for i in range(30)), ["kind"]),
        ("kind,x,remarks\n0,1.5,\n1,2.5,\n1,3.5,\n", ["kind"]),
        ("kind,x,day\n0,1.5,2024-01-01\n1,2.5,2024-01-02\n1,3.5,2024-01-01\n", ["kind", "day"]),
    ],
)
def test_an_ambiguous_guess_is_rejected_with_the_candidate_columns(text, candidates):
    assert assert_rejected(text, "", f"label={candidates[0]}").fixes == [{"label": column} for column in candidates]


@pytest.mark.parametrize(
    ("text", "query", "label"),
    [
        ("x,y,colour\n0,0,red\n1,1,red\n0,1,blue\n1,0,blue\n", "", "colour"),
        ("a,y,colour\n0,0.5,red\n1,1.5,red\n0,1.5,blue\n1,0.5,blue\n", "", "colour"),
        ("class,x,target\n0,1,0\n1,2,0\n0,3,1\n1,4,1\n", "", "target"),
        ("x,kind\n1.5,a\n2.5,\n3.5,b\n", "", "kind"),
        (PASSENGERS.replace("Survived", "y"), "ignore=y", "port"),
        (PASSENGERS.replace("Survived", "y"), "features=y,age", "port"),
    ],
)
def test_a_guess_without_an_alternative_is_accepted(text, query, label):
    assert read_dataset(text, query).origin.label == label


def test_a_pandas_index_can_be_the_label():
    def write_with_index(name):
        frame = pd.DataFrame({name: list("aabb"), "x": [1, 2, 5, 6], "flag": [0, 1, 0, 1]}).set_index(name)
        return make_parquet_upload(pa.Table.from_pandas(frame))

    data = read_dataset(write_with_index("label"))
    assert (get_labels(data), data.features) == (list("aabb"), ["x", "flag"])
    assert assert_rejected(write_with_index("outcome"), "", "named like one").fixes[0] == {"label": "outcome"}
