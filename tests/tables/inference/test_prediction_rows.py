"""Reading rows for an existing model."""

from dataclasses import replace

import numpy as np
import pytest

from linsep.errors import InvalidData, InvalidOption
from tests.tables.files import (
    build_schema,
    get_labels,
    get_matrix,
    get_schema,
    make_npy_upload,
    make_parquet_upload,
    read_batch,
    read_dataset,
    read_points,
)


def test_a_model_encodes_raw_values_in_any_format():
    schema = get_schema(read_dataset("c,x,g,label\nré,1,3.0,a\nblue,2,7.0,b\n", "categorical=c,g"))
    assert schema.recipe.features == ["c=blue", "c=ré", "x", "g=3", "g=7"]
    for body in (
        "G,extra,x,c\n7,?,5, re\u0301\n",
        "RÉ.,5,+7\n",
        {"points": [{"x": 5, "g": 7, "c": "ré"}]},
        {"points": [["ré", 5, 7.0]]},
    ):
        assert read_points(body, schema).tolist() == [[0, 1, 5, 0, 1]]


def test_exact_spelling_applies_in_prediction():
    schema = get_schema(read_dataset("c,label\nLyon,a\nOslo,b\n", "spelling=exact"))
    with pytest.raises(InvalidData, match="'LYON', a category that the model has not seen"):
        read_points("c\nLYON\n", schema)


def test_a_category_is_not_confused_with_a_column_of_its_feature_name():
    schema = get_schema(read_dataset("c,c=x,label\np,1,a\nq,2,b\n"))
    with pytest.raises(InvalidData, match="'x', a category that the model has not seen"):
        read_points("c,c=x\nx,1\n", schema)


def test_only_a_boolean_column_accepts_booleans_in_any_notation():
    rows = [{"member": True, "label": "a"}, {"member": False, "label": "b"}]
    for body in (
        "member,label\nTrue,a\nFalse,b\n",
        {"points": rows},
        make_parquet_upload({"member": [True, False], "label": [0, 1]}),
    ):
        schema = get_schema(read_dataset(body))
        assert read_points({"points": [{"member": value} for value in (True, "FALSE", 1)]}, schema).tolist() == [
            [1],
            [0],
            [1],
        ]
        assert read_points({"points": [[True]]}, schema).tolist() == [[1]]
    with pytest.raises(InvalidData, match="is true, not a number"):
        read_points({"points": [[True]]}, build_schema(["x"]))


def test_a_float32_category_matches_its_shortest_decimal():
    float32_body = make_parquet_upload({"dose": np.float32([0.1, 0.2]), "label": [0, 1]})
    for body in (float32_body, "dose,label\n0.1,0\n0.2,1\n"):
        schema = get_schema(read_dataset(body, "categorical=dose"))
        assert schema.recipe.features == ["dose=0.1", "dose=0.2"]
        for rows in (float32_body, "dose\n0.10\n0.2\n", {"points": [[0.1], [float(np.float32(0.2))]]}):
            assert read_points(rows, schema).tolist() == [[1, 0], [0, 1]]


def test_a_date_column_requires_iso_dates():
    schema = get_schema(read_dataset("day,label\n1970-01-02,a\n1970-01-05,b\n", "features=day"))
    assert (
        read_points({"points": [["1970-01-03"]]}, schema).tolist()
        == read_points("day\n1970-01-03\n", schema).tolist()
        == [[2]]
    )
    for value in (1714521600000, "3/1/1970"):
        with pytest.raises(InvalidData, match="ISO date"):
            read_points({"points": [[value]]}, schema)


def test_training_markers_apply_in_prediction():
    schema = get_schema(read_dataset("x,label\n1,a\n-999,a\n5,b\n", "missing_values=-999"))
    for body in ({"points": [[-999]]}, "x\n-999.0\n", make_npy_upload([[-999]])):
        assert read_points(body, schema).tolist() == [[1, 1]]
    float32_body = make_npy_upload(np.float32([[1, 0], [-99.9, 0], [5, 1]]))
    assert read_dataset(float32_body, f"missing_values=-99.9,{10**400}").features == ["x1", "x1=missing"]


def test_named_rows_need_only_the_columns_in_use():
    schema = build_schema(["a", "c=x", "c=y", "b"], {"c": ["x", "y"]}, selected=["c=y", "b"])
    assert read_points("b,c,a\n5,y,junk\n", schema).tolist() == [[0, 0, 1, 5]]
    only_b = replace(schema, used=np.arange(4) == 3)
    assert read_points({"points": [{"b": 5, "c": "new"}]}, only_b).tolist() == [[0, 0, 0, 5]]
    assert read_points("z\n1\n2\n", replace(schema, used=np.zeros(4, bool))).tolist() == [[0] * 4] * 2


def test_names_that_differ_only_in_case_are_distinct():
    assert read_points("A,a\n1,2\n", build_schema(["a", "A"])).tolist() == [[2, 1]]
    with pytest.raises(InvalidData, match="needs: 'A'"):
        read_points("a,b\n1,2\n", build_schema(["a", "A"]))


def test_ignore_and_echo_exclude_columns_from_the_features():
    schema = build_schema(["w", "h"])
    assert read_points("w,w,h\n1,2,3\n", schema, "ignore=1").tolist() == [[2, 3]]
    assert read_points({"points": [["r1", 2, 3]]}, schema, "ignore=1").tolist() == [[2, 3]]
    echoed = read_batch({"points": [["r1", 2, 3]]}, schema, "echo=1")
    assert (echoed.points.to_array().tolist(), echoed.echo) == ([[2, 3]], {"1": ["r1"]})
    assert read_batch("ID,w,h\n007,2,3\n", schema, "echo=id,w").echo == {"ID": ["007"], "w": ["2"]}


@pytest.mark.parametrize(
    ("text", "query", "without_label"),
    [
        ("1.5,4,u\n2,5,v\n", "", "1.5,4\n2,5\n"),
        ("81,u,1.5,4\n92,v,2,5\n", "label=2&ignore=1", "81,1.5,4\n92,2,5\n"),
        ("4,3,1.5,0\n5,1,2,1\n", "features=3,1&weights=2", "4,3,1.5\n5,1,2\n"),
    ],
)
def test_an_unnamed_table_may_have_the_training_layout(text, query, without_label):
    data = read_dataset(text, query)
    for rows in (text, without_label, "1.5,4\n2,5\n"):
        assert read_points(rows, get_schema(data)).tolist() == [[1.5, 4], [2, 5]]
    assert [note.code for note in read_batch(text, get_schema(data)).notes] == ["columns-skipped"]
    reread = read_dataset(text, schema=get_schema(data))
    assert (get_matrix(reread), get_labels(reread)) == (get_matrix(data), get_labels(data))


def test_a_table_with_the_training_width_but_no_label_is_rejected():
    schema = get_schema(read_dataset("1.5,4,0\n2,5,1\n"))
    with pytest.raises(InvalidData, match="has 3 features, but the model expects 2"):
        read_points("101,1.5,4\n102,2,5\n", schema)
    assert read_points("101,1.5,4\n102,2,5\n", schema, "echo=1").tolist() == [[1.5, 4], [2, 5]]


@pytest.mark.parametrize(
    ("classes", "cell"), [([-1, 1], "+1"), (["007", "7"], "7"), ([False, True], "TRUE"), (["No", "Yes"], "yes.")]
)
def test_labels_match_the_model_classes_and_one_class_suffices(classes, cell):
    data = read_dataset(f"label,h,note,w\n{cell},2,hi,1\n", schema=build_schema(["w", "h"], classes=classes))
    assert (get_matrix(data), data.classes, data.codes.tolist()) == ([[1, 2]], classes, [1])


def test_evaluation_rows_are_validated_against_the_model():
    schema = build_schema(["w", "h"], classes=["H", "M"])
    assert get_labels(read_dataset({"H": [], "M": [[1, 2]]}, schema=schema)) == ["M"]
    assert get_matrix(read_dataset("9,M,1,2\n", "label=2&ignore=1", schema)) == [[1, 2]]
    with pytest.raises(InvalidData, match=r"Line 2 has 'X'.*classes are 'H', 'M'"):
        read_dataset("w,h,label\n1,2,X\n", schema=schema)
    with pytest.raises(InvalidOption, match="label would be column 'h'"):
        read_dataset("w,h\n1,0\n", schema=build_schema(["w", "h"], selected=["w"], classes=[0, 1]))
