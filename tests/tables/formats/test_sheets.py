"""Comments, repeated headers, formula errors and hidden cells in CSV files and workbooks."""

import io

import openpyxl
import pytest

from linsep.errors import InvalidData
from tests.tables.files import build_schema, get_labels, make_xlsx_upload, read_dataset, read_points
from tests.tables.formats.raw_tables import load_numbers, load_rows, load_values, open_raw_table

TOP = "w,h,label\n1.5,2,a\n3,4,b\n"
BOTTOM = "5,6,a\n7,8,b\n"
COMMENTS = ["# later", "#later", "#", "# by Ann, later", "# a, b, c", "# 9,9,b", "#later,,", "# a,b,c,d", '# 5" wide']
HEADERS = ["w,h,label", "\ufeffw,h,label", '"w","h","label"', "w, h, label ", "W,H,Label"]


@pytest.mark.parametrize("skipped_line", COMMENTS + HEADERS)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_comments_and_a_second_header_are_skipped_with_a_note(skipped_line, delimiter):
    text = f"{TOP}{skipped_line}\n{BOTTOM}{skipped_line}\n".replace(",", delimiter)
    data = read_dataset(text)
    assert (data.points.to_array().tolist(), get_labels(data)) == ([[1.5, 2], [3, 4], [5, 6], [7, 8]], list("abab"))
    table = open_raw_table(text, labelled=False)
    assert load_values(table, 2) == list("abab")
    assert [(note.code, note.message[-7:]) for note in table.notes] == [("lines-skipped", ": 4, 7.")]
    assert table.locate_row(2) == "Line 5"


def test_comments_may_outnumber_the_rows():
    text = "w h label\n# one\n# two\n1 2 a\n# three\n# four\n3 4 b\n# five\n# six\n"
    assert load_rows(open_raw_table(text)) == [["1", "2", "a"], ["3", "4", "b"]]


@pytest.mark.parametrize("first", ["#ff0000", "#1", "# Title", "#N/A", '"#a\n# b"'])
def test_a_value_may_start_with_a_hash(first):
    table = open_raw_table(f"text,x,label\nplain,1,a\n{first},2,b\nmore,3,a\n")
    assert (load_numbers(table, 1), load_values(table, 0)[1], list(table.notes)) == (
        [[1], [2], [3]],
        first.strip('"'),
        [],
    )


def test_rows_that_start_with_a_hash_are_kept_despite_missing_values():
    assert load_rows(open_raw_table("colour,x\n#f00,\nplain,2\nmore,3\n", labelled=False))[0] == ["#f00", ""]
    assert len(load_rows(open_raw_table("order,x,label\n#1,1,a\n#2,,\n# later\n#3,2,b\n"))) == 3
    with pytest.raises(InvalidData, match="Line 3 has 2 cells"):
        load_rows(open_raw_table("order,x,label\n#1,1,a\n#2,1\n#3,2,b\n"))


def test_a_long_comment_above_the_table():
    assert load_rows(open_raw_table("# About the data, at length\n" * 80 + TOP)) == load_rows(open_raw_table(TOP))


WORDS = "red,S,u\nblue,L,v\nred,S,u\nblue,S,v\n"


def test_a_header_of_words_may_be_repeated():
    assert load_rows(open_raw_table(f"colour,size,label\n{WORDS}" * 2)) == load_rows(
        open_raw_table(f"colour,size,label\n{WORDS * 2}")
    )
    with pytest.raises(InvalidData, match="could be column names or data") as raised:
        open_raw_table(f"colour,size,kind\n{WORDS}" * 2)
    assert len(load_rows(open_raw_table(f"colour,size,kind\n{WORDS}" * 2, **raised.value.fixes[0]))) == 8


def test_a_model_that_needs_no_column_still_knows_its_header():
    assert (
        len(read_points("colour\nred\ncolour\n", build_schema(["colour=red"], {"colour": ["red"]}, selected=[]))) == 2
    )


def test_a_recurring_first_row_is_not_a_header():
    table = open_raw_table(WORDS * 3)
    assert (table.names, len(load_rows(table))) == (None, 12)


def test_a_workbook_may_have_comments_and_a_second_header():
    header = ["w", "label"]
    table = open_raw_table(make_xlsx_upload(header, [1, "a"], header, ["# later"], [2, "b"]).body)
    assert (load_rows(table), table.notes[0].code) == ([[1, "a"], [2, "b"]], "lines-skipped")


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!"])
def test_a_formula_error_is_rejected(error):
    for content in (make_xlsx_upload(["w", "label"], [1, "a"], [2, error]).body, f"w,label\n1,a\n2,{error}\n"):
        assert load_numbers(open_raw_table(content), 0) == [[1], [2]]
        with pytest.raises(InvalidData, match=f"Line 3, column 'label' is '{error}', the error of") as raised:
            load_values(open_raw_table(content), 1)
        (fix,) = raised.value.fixes
        assert {error, "NA"} <= set(fix["missing_values"])
        assert len(load_values(open_raw_table(content, **fix), 1)) == 2


def test_hidden_rows_and_columns_are_read_with_a_note():
    workbook = openpyxl.Workbook()
    workbook.active.row_dimensions[2].hidden = True
    sheet = workbook.create_sheet("Data")
    for row in (["Sizes"], ["w", "h", "label"], [1, 2, "a"], [3, 4, "b"], [5, 6, "a"]):
        sheet.append(row)
    workbook.save(plain := io.BytesIO())
    assert not open_raw_table(plain.getvalue()).notes

    sheet.row_dimensions[1].hidden = sheet.row_dimensions[4].hidden = sheet.column_dimensions["B"].hidden = True
    workbook.save(hidden := io.BytesIO())
    table = open_raw_table(hidden.getvalue())
    assert load_numbers(table, 0, 1) == [[1, 2], [3, 4], [5, 6]]
    assert [(note.code, note.rows) for note in table.notes] == [("hidden-rows", [1]), ("hidden-columns", None)]
    assert "line 4" in table.notes[0].message and "'h'" in table.notes[1].message
