import io

import pytest
from scipy.io import arff

from linsep.errors import BadRequest
from tests.tables.formats.raw_tables import load_numbers, load_rows, load_values, open_raw_table

HEADER = "@relation r\n@attribute x numeric\n@attribute grade {3,1}\n@attribute class {'no, never',yes}\n@data\n"


def test_parser_agrees_with_scipy():
    text = HEADER + "1.5,1,'no, never'\n% a comment\n\n?,3,yes\n-2e3,?,'no, never'\n"
    expected, meta = arff.loadarff(io.StringIO(text))
    table = open_raw_table(text)
    assert (table.names, list(table.categorical)) == (meta.names(), [1, 2])
    assert load_numbers(table, 0) == [[None if x != x else x] for x in expected["x"]]
    assert [value or "?" for value in load_values(table, 1)] == [value.decode() for value in expected["grade"]]
    assert load_values(table, 2) == [value.decode() for value in expected["class"]]
    assert table.locate_row(1) == "Line 9"


def test_weka_syntax_variants_are_accepted():
    text = (
        "% About\r\n@RELATION 'a b'\r\n@ATTRIBUTE\t'the size' INTEGER [1,10]\r\n@Attribute \"it's\" STRING % free\r\n"
        "@attribute day date 'yyyy-MM-dd'\r\n@attribute c{ a , b }\r\n@DATA\r\n"
        "1 , 'it\\'s 5%, {so}' , \"2024-05-01\", a % checked\r\n2\to'clock\t?\tb\r\n"
    )
    table = open_raw_table(text)
    assert (table.names, list(table.categorical)) == (["the size", "it's", "day", "c"], [3])
    assert load_rows(table) == [["1", "it's 5%, {so}", "2024-05-01", "a"], ["2", "o'clock", "", "b"]]


def test_a_sparse_row_omits_zeros_and_first_values():
    table = open_raw_table(HEADER + "{0 1.5, 2 yes}\n{}\n{ 1 1,2 'no, never' , 0 ?}\n")
    assert load_rows(table) == [["1.5", "3", "yes"], ["0", "3", "no, never"], ["", "1", "no, never"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,3\n", "Line 6 has 2 values for 3 attributes"),
        (HEADER + "1,3,'yes\n", "Line 6 cannot be read from .*quote"),
        (HEADER + "1,3,yes,{5}\n", r"Line 6 cannot be read from '\{5\}'.*weight"),
        (HEADER + "{3 1}\n", "Line 6 must give each index once, from 0 to 2"),
        (HEADER + "{0 1, 0 2}\n", "Line 6 must give each index once"),
        (HEADER.replace("numeric", "relational"), "Line 2 is .*numeric, string, date"),
        (HEADER, "no rows"),
    ],
)
def test_invalid_input_is_rejected(text, message):
    with pytest.raises(BadRequest, match=message):
        open_raw_table(text)
