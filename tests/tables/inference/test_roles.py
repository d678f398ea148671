"""Column roles and row selection."""

import pytest

from linsep.errors import InvalidData, InvalidOption
from tests.tables.files import assert_rejected, get_labels, get_matrix, get_notes, read_dataset

PETS = "id,size,kind,n,label\n7,1.5,cat,2,a\n9,2.5,dog,3,b\n4,,fish,1,b\n5,4,cat,0.5,b\n"


def test_weights_categories_and_dropped_rows_together():
    data = read_dataset(PETS, "ignore=ID&categorical=kind&weights=n&missing=drop&method=perceptron&margins=1,2,3,4")
    assert data.features == ["size", "kind=cat", "kind=dog"]
    assert get_matrix(data) == [[1.5, 1, 0], [2.5, 0, 1], [4, 1, 0]]
    assert (data.weights.tolist(), data.margins.tolist()) == ([2, 3, 0.5], [1, 2, 4])
    assert data.row_numbers.tolist() == [0, 1, 3]
    assert [(note.code, note.rows) for note in data.notes] == [("rows-dropped", [2])]


def test_features_selects_and_orders_columns_and_ignores_other_missing_values():
    data = read_dataset(PETS, "features=n,id&missing=error")
    assert (data.features, [row[1] for row in get_matrix(data)]) == (["n", "id"], [7, 9, 4, 5])


@pytest.mark.parametrize(
    ("text", "query", "message"),
    [
        (PETS, "label=knd", "no column 'knd'.*Did you mean 'kind'"),
        ("1,a\n2,b\n", "label=3", "number from 1 to 2"),
        (PETS, "features=n&weights=n", "both a feature and"),
        (PETS, "features=n,label", "label would be"),
        (PETS, "features=n,N", "twice: column 'n'"),
        (PETS, "label=id&ignore=id", "Pick one use"),
        (PETS, "features=n&weights=1,2", "weights has 2 values for 4 rows"),
        ("x,n,label\n1,1,a\n2,-1,b\n", "weights=n", "Line 3, column 'n' is -1, but weights cannot be below 0"),
        ("x,n,label\n1,1,a\n2,0,b\n", "margins=n&method=perceptron", "column 'n' is 0, but margins must be above 0"),
        ("x,n,label\n1,1,a\n2,,b\n3,1,b\n", "weights=n", "Line 3, column 'n' is missing"),
        ("x,n,label\n1,1,a\n2,many,b\n", "weights=n", "'many'.*weights must be numbers"),
        ("x,n,label\n1,1,a\n2,0,b\n", "weights=n", "only one class.*weight of 0"),
        ("x,label\n1,a\n2,b\n", "ignore=x", "No column is left"),
        ("x,y,label\n,1,a\n2,,b\n", "missing=drop", "leaves none"),
        ("c,c=a,label\na,1,x\nb,2,y\n", "", "'c=a' twice"),
        ("c,c=missing,label\n1,1,x\n,2,y\n", "", "'c=missing' twice"),
    ],
)
def test_invalid_input_is_rejected(text, query, message):
    with pytest.raises((InvalidData, InvalidOption), match=message):
        read_dataset(text, query)


@pytest.mark.parametrize("weights", ["w", "1,1,0,1,2&ignore=w"])
def test_a_weight_of_0_drops_the_row(weights):
    data = read_dataset("x,c,w,label\n1,p,1,a\n2,q,1,a\n,odd,0,c\n5,p,1,b\n6,q,2,b\n", f"weights={weights}")
    assert (data.features, data.classes, data.weights.tolist()) == (["x", "c=p", "c=q"], ["a", "b"], [1, 1, 1, 2])
    assert get_notes(data)["rows-dropped"].rows == [2]


@pytest.mark.parametrize("missing", ["keep", "drop"])
@pytest.mark.parametrize("cell", ["", "NA", "?"])
def test_an_unlabelled_row_is_always_dropped_with_a_note(missing, cell):
    data = read_dataset(f"x,label\n1,cat\n2,{cell}\n3,dog\n", f"missing={missing}")
    note = get_notes(data)["rows-dropped"]
    assert (get_labels(data), note.rows) == (["cat", "dog"], [1])
    assert (f"{cell!r} counts as none" in note.message) == bool(cell)


def test_the_note_names_a_class_whose_rows_are_all_dropped():
    data = read_dataset("x,label\n1,a\n2,b\n,c\n", "missing=drop")
    assert "No row is left of the class 'c'" in get_notes(data)["rows-dropped"].message


@pytest.mark.parametrize("query", ["", "missing=drop"])
def test_na_among_abbreviations_is_ambiguous(query):
    text = "a,b,label\n1,1,EU\n2,1,EU\n5,5,NA\n6,5,NA\n1,9,AS\n2,9,AS\n"
    class_fix, missing_fix = assert_rejected(text, query, "Line 4 has 'NA'").fixes
    assert (
        read_dataset(text, **class_fix).classes == read_dataset(text, "missing_values=?").classes == ["AS", "EU", "NA"]
    )
    assert read_dataset(text, **missing_fix).classes == ["AS", "EU"]


@pytest.mark.parametrize(
    "text",
    [
        "label,a,b\nu,1,4\nu,2,5\nv,7,6\nv,9,5\nTotal,19,20\n",
        "label,a,b\nu,1,4\nu,2,5\nv,7,6\nv,9,5\nGrand total:,8,9\n",
        "label,a,b\nu,1,4\nu,2,5\nv,7,6\nv,9,5\nAverage,4.75,5\n",
        "label,a,b\nu,1,4\nu,2,5\nv,7,6\nv,9,5\nYhteensä,19,20\n",
        "name,a,label\nann,1,0\nbo,2,0\ncy,7,1\ndi,9,1\nTOTAL,19,2\n",
        "label,a,b\nu,1,4\nu,2,5\nv,7,6\nv,9,5\nSum,19,20\nMean,4.75,5\n",
    ],
)
def test_a_row_of_totals_is_rejected(text):
    assert_rejected(text, "", "Line 6.*total")


@pytest.mark.parametrize(
    "text",
    [
        "x,label\n1,a\n2,a\n3,b\n",
        "x,label\n1,partial\n5,total\n2,partial\n8,total\n",
        "x,y,label\n1,4,good\n5,4,bad\n2,7,good\n8,1,average\n",
        "x,loss,label\n1,partial,a\n5,partial,a\n2,partial,b\n9,total,b\n",
    ],
)
def test_rows_that_only_resemble_totals_are_data(text):
    assert len(read_dataset(text).codes) == text.count("\n") - 1
