"""POST /columns."""

import io

import pandas as pd
import pytest

from tests.calls import assert_problem


def post_columns(http, content, name="table.csv", **options):
    return http.post("/columns", params=options, files={"file": (name, content)})


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        (b'size,"City, State",kind\n1,"Oslo, NO",a\n2,"Rome, IT",b\n', ["size", "City, State", "kind"]),
        (b"1,2,a\n3,4,b\n5,6,a\n", [1, 2, 3]),
        (b"x,x,kind\n1,2,a\n3,4,b\n", [1, 2, "kind"]),
    ],
)
def test_columns_are_given_as_an_option_would_name_them(http, content, columns):
    assert post_columns(http, content).json() == {"columns": columns, "labels_apart": False, "options": {}}


def test_a_column_of_lists_is_one_column(http):
    frame = pd.DataFrame({"vector": [[1.0, 2.0], [3.0, 4.0]], "kind": ["a", "b"]})
    assert post_columns(http, frame.to_parquet(), "table.parquet").json()["columns"] == ["vector", "kind"]


def test_the_options_of_a_json_body_are_returned(http):
    result = http.post("/columns?method=gap", json={"H": [[1, 2]], "M": [[3, 4]], "cv": 3}).json()
    assert result == {"columns": [1, 2], "labels_apart": True, "options": {"cv": 3, "method": "gap"}}


def test_rows_are_located_despite_comments_blank_lines_and_multiline_cells(http):
    content = b'# A remark\nx,note,label\n1,a,p\n\n2,"two\nlines",q\n3,c,p\n4,d,q\n'
    assert post_columns(http, content, locate="2,0,3,1").json()["places"] == ["Line 7", "Line 3", "Line 8", "Line 5"]


def test_rows_of_a_sheet_are_found_by_the_sheets_numbers(http):
    workbook = io.BytesIO()
    pd.DataFrame({"x": [1, 2, 3], "label": list("aba")}).to_excel(workbook, index=False, startrow=2)
    assert post_columns(http, workbook.getvalue(), "book.xlsx", locate="0,2").json()["places"] == ["Line 4", "Line 6"]
    assert_problem(post_columns(http, workbook.getvalue(), "book.xlsx", locate="3"), 422, "invalid-option", "no row 3")
