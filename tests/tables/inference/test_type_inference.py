"""Type inference for the columns of a training table."""

import datetime
import re

import pandas as pd
import pytest

from tests.tables.files import (
    assert_rejected,
    get_matrix,
    get_notes,
    make_parquet_upload,
    make_xlsx_upload,
    read_dataset,
)


def write_table(name, cells):
    """Return a CSV with the column `name`, a numeric column and a label column."""
    return f"{name},x,label\n" + "".join(f"{cell},{row % 3}.5,{row % 2}\n" for row, cell in enumerate(cells))


SKIPPED_COLUMNS = [
    *(
        (name, [1, 2, 3, 5, 6, 9])
        for name in ("id", "ID", "CustomerId", "customerid", "row.names", "order_no", "index")
    ),
    ("user_id", [2**60 + row for row in range(6)]),
    ("id", [7, "", 9, 4, 12]),
    ("id", ["7", "8", "9a", "12"]),
    ("name", ["Ann", "Bo", "Cy", "Di"]),
    ("name", [f"person {row % 30}" for row in range(40)]),
    ("ticket", [*range(3000, 3020), "PC 175", "A/5 21", "SC 99", "CA 23"]),
    ("remarks", ["", "", "NA", ""]),
    ("day", ["2024-05-01", "2024-05-01", "", "2024-05-02 10:30:00"]),
    ("day", ["1/5/2024", "1/5/2024", "31/5/2024"]),
    ("day", ["1 May 2024", '"May 1, 2024"', "01-May-24"]),
]


@pytest.mark.parametrize(("name", "cells"), SKIPPED_COLUMNS)
@pytest.mark.parametrize("query", ["", "missing=drop"])
def test_identifiers_dates_and_empty_columns_are_skipped(name, cells, query):
    data = read_dataset(write_table(name, cells), query)
    assert (data.features, len(data.codes), get_notes(data)["columns-skipped"].columns) == (["x"], len(cells), [name])


@pytest.mark.parametrize(
    ("name", "cells", "features"),
    [
        *((name, [1, 2, 3, 5, 6, 9], [name]) for name in ("paid", "body mass index", "valid", "age")),
        ("store_id", [1, 2, 1, 2, 3, 3], ["store_id"]),
        ("id", [0.5, 1.5, 2.5, 3.5], ["id"]),
        ("c", ["red", "green", "blue"], ["c=blue", "c=green", "c=red"]),
        ("c", ["<30", ">30", "NO", "NO"], ["c=<30", "c=>30", "c=NO"]),
        ("c", ["10.0.0.1", "8.8.8.8"], ["c=10.0.0.1", "c=8.8.8.8"]),
        ("c", ["1.0.1", "1.2.3"], ["c=1.0.1", "c=1.2.3"]),
        ("c", ["None", "some", "some"], ["c=None", "c=some"]),
        ("c", ["None", "3", "4"], ["c", "c=missing"]),
        ("c", ["red", "", "?"], ["c=red", "c=missing"]),
        ("c", ["Missing", "", "red"], ["c=Missing", "c=red", "c=(missing)"]),
        ("c", ["Lyon", "LYON", "Lyon", "Oslo."], ["c=Lyon", "c=Oslo."]),
        ("c", ["a", "A"], ["c=A", "c=a"]),
        ("c", ["True", "FALSE"], ["c"]),
    ],
)
def test_other_columns_are_features(name, cells, features):
    assert read_dataset(write_table(name, cells)).features == [*features, "x"]


def test_a_column_named_in_features_is_not_skipped():
    ids = write_table("id", [4, 5, 9, 7])
    assert read_dataset(ids, "features=id,x").features == read_dataset(ids, "identifiers=keep").features == ["id", "x"]
    assert len(read_dataset(write_table("name", ["Ann", "Bo", "Cy", "Di"]), "features=name").features) == 4
    assert read_dataset(write_table("c", ["", ""]), "features=c").features == ["c", "c=missing"]
    assert_rejected(write_table("day", ["1/5/2024", "2/5/2024"]), "features=day", "Line 2.*not an ISO date")
    assert assert_rejected("id,label\n4,a\n9,b\n", "", "No column is left").fixes == [{"features": ["id"]}]


def test_a_date_is_a_number_of_days_in_any_format():
    days = [datetime.datetime(1970, 1, 11), datetime.datetime(2024, 5, 1, 12)]
    for body in (
        "day,label\n1970-01-11,a\n2024-05-01T14:00:00+02:00,b\n",
        make_xlsx_upload(["day", "label"], *zip(days, "ab", strict=True)),
        make_parquet_upload({"day": days, "label": ["a", "b"]}),
    ):
        assert get_matrix(read_dataset(body, "features=day")) == [[10], [19844.5]]


def test_unnamed_features_are_numbered_without_the_skipped_columns():
    data = read_dataset("p1,2.5,red,a\np2,1.5,red,a\np3,3.5,blue,b\np4,0.5,blue,b\n")
    assert (data.features, get_notes(data)["columns-skipped"].columns) == (["x1", "x2=blue", "x2=red"], [1])


def test_a_row_counter_without_an_identifier_name_gets_a_note():
    assert "row-counter" in get_notes(read_dataset(write_table("n", range(12))))


def test_missing_values_are_imputed_with_the_median_and_flagged():
    data = read_dataset("x,label\n1,a\n,a\n4,b\n90,b\n")
    assert (get_matrix(data), get_notes(data)["missing-kept"].columns) == ([[1, 0], [4, 1], [4, 0], [90, 0]], ["x"])


def test_only_an_unnamed_json_matrix_rejects_missing_values_by_default():
    body = {"H": [[1], [None]], "M": [[3]]}
    assert assert_rejected(body, "", "Row 1.* is missing").fixes == [{"missing": "keep"}, {"missing": "drop"}]
    assert read_dataset(body, "missing=keep").features == ["x1", "x1=missing"]
    assert read_dataset(body | {"columns": ["w"]}).features == ["w", "w=missing"]


def test_missing_values_replaces_the_default_markers_in_any_format():
    columns = {"region": ["NA", "EU", "-", ""], "x": [1, -999, 3, None], "label": list("aabb")}
    frame = pd.DataFrame(columns)
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for body in (frame.to_csv(index=False), make_parquet_upload(columns), {"points": rows}):
        data = read_dataset(body, "missing_values=-999,-")
        assert data.features == ["region=EU", "region=NA", "region=missing", "x", "x=missing"]
        assert get_matrix(data) == [[0, 1, 0, 1, 0], [1, 0, 0, 1, 1], [0, 0, 1, 3, 0], [0, 0, 1, 1, 1]]
    assert_rejected("x,label\n1,a\nNA,b\n3,b\n", "missing_values=?", "Line 3, column 'x' is 'NA'")


def test_a_file_may_declare_categories():
    body = make_parquet_upload({"grade": pd.Categorical(["1", "2", "1"]), "label": [0, 1, 1]})
    assert read_dataset(body).features == ["grade=1", "grade=2"]


def test_a_list_of_categorical_columns_covers_other_text_only_with_auto():
    text = "doors,c,label\n2,r,a\n5more,g,b\n"
    assert read_dataset(text, "categorical=auto,doors").features == ["doors=2", "doors=5more", "c=g", "c=r"]
    assert assert_rejected(text, "categorical=doors", "column 'c' is 'r'").fixes[0] == {"categorical": ["doors", "c"]}
    assert_rejected(write_table("c", "rg"), "categorical=none", "Line 2, column 'c' is 'r'")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, 2, 3, "4x"], "Line 5, column 'c' is '4x'"),
        ([*(row + 0.5 for row in range(50)), "about 5", "ten", "see 4"], "Line 52, column 'c' is 'about 5'"),
        ([0, 1] * 20 + ["unknown", "tbd", "later"], "Line 42, column 'c' is 'unknown'"),
        (["5.5 kg", "7 kg", "12 lb", "3 kg"], "Line 4, column 'c' is '12 lb', but the column's unit is 'kg'"),
        ([1.5, 2.5, "3.1.5"], "Line 4, column 'c' is '3.1.5'"),
        (["$5", "$7", "€6"], "Line 4, column 'c' is '€6'"),
    ],
)
def test_a_word_in_a_numeric_column_is_rejected(cells, message):
    assert_rejected(write_table("c", cells), "", message)


@pytest.mark.parametrize("name", ["rate", "rate, net", "[rate]"])
def test_the_suggested_options_work_verbatim(name):
    text = write_table(f'"{name}"', ["<5.5", "7.5", "<5.5"]).replace("\n", ",9\n").replace("label,9", "label,z")
    detail = assert_rejected(text, "ignore=z", "not a number").detail
    skip, encode = re.findall(r" use (.*?)\.(?: To|$)", detail)
    assert read_dataset(text, skip).features == ["x"]
    assert read_dataset(text, f"ignore=z&{encode}").features == [f"{name}=7.5", f"{name}=<5.5", "x"]


def test_one_error_reports_every_fault_and_its_fix_works():
    invalid_columns = [f"s{index}" for index in range(9)]
    frame = pd.DataFrame(
        {"target": [0, 1] * 10, "skip": 1, "age": [*range(19), "unknown"], "doors": [2.5, 4, "5more", 3] * 5}
        | {name: [f"~{row}" for row in range(20)] for name in invalid_columns}
        | {"port": list("SSCQ") * 5}
    )
    text = frame.to_csv(index=False)
    error = assert_rejected(text, "ignore=skip", "label=target.*'unknown'.*'5more'")
    assert [column for fault in error.problems for column in fault.columns] == ["age", "doors", *invalid_columns]
    [fix] = error.fixes
    data = read_dataset(text, **fix)
    assert (data.origin.label, list(data.recipe.columns)) == ("target", ["age", "doors", "port"])
    assert "age=missing" in data.features
