"""Tables that tools such as pandas save as JSON."""

import json

import pandas as pd
import pytest

from linsep.errors import BadRequest, InvalidData, TooLarge
from linsep.request.limits import Limits
from tests.tables.formats.raw_tables import load_numbers, load_rows, open_raw_table


def write_lines(*objects):
    return "".join(json.dumps(row) + "\n" for row in objects)


def test_a_line_may_lack_a_key():
    table = open_raw_table(write_lines({"a": 1, "b": "x\u2028"}, {"c": True, "a": 2}))
    assert (table.names, load_rows(table), table.is_from_file) == (
        list("abc"),
        [[1, "x\u2028", None], [2, None, True]],
        True,
    )


def test_one_line_is_a_table_if_the_extension_says_so():
    assert load_rows(open_raw_table(write_lines({"points": 1}), "a.ndjson")) == [[1]]


@pytest.mark.parametrize("orient", ["split", "columns"])
def test_a_pandas_index_is_not_a_column(orient):
    table = open_raw_table(pd.DataFrame({"a": [1, 2], 7: [3, None]}, index=[5, 2]).to_json(orient=orient))
    assert (table.names, load_rows(table)) == (["a", "7"], [[1, 3], [2, None]])


def test_list_columns_are_expanded_as_in_parquet():
    objects = [{"v": None, "x": 1}, {"v": [1, 2.5], "x": 2}, {"v": [3, None], "x": 3}]
    for text in (write_lines(*objects), json.dumps({"points": objects})):
        table = open_raw_table(text, labelled=False)
        assert (table.names, table.list_columns) == (["v[0]", "v[1]", "x"], {"v": range(2)})
        assert load_rows(table) == [[None, None, 1], [1, 2.5, 2], [3, None, 3]]


def test_lists_of_unequal_length_are_rejected_only_if_loaded():
    table = open_raw_table(write_lines({"v": [1, 2], "x": 1}, {"v": [1], "x": 2}))
    assert load_numbers(table, 2) == [[1], [2]]
    with pytest.raises(InvalidData, match="'v' should hold lists of 2 numbers, but row 1"):
        table.load([0], ())


@pytest.mark.parametrize("body", [{"H": [[1]], "M": [[2]]}, {"points": [[1], [2]], "labels": ["a", "b"]}])
def test_a_training_body_is_valid_prediction_input(body):
    assert load_numbers(open_raw_table(json.dumps(body), labelled=False), 0) == [[1], [2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1}\n\n{"a": 2,}\n', "Line 3 is not valid JSON: trailing comma at column 9"),
        ('{"a": 1}\n{"a": 2}\n7\n', "Row 2 is 7"),
        ('{"columns": ["a"], "data": [[1, 2]]}', "Row 0 has 2 values, but columns has 1"),
        ('{"data": [[1]], "labels": [1]}', "mixes data"),
    ],
)
def test_invalid_input_is_rejected(text, message):
    with pytest.raises(BadRequest, match=message):
        open_raw_table(text)


def test_lines_count_against_the_limit_before_they_are_parsed():
    with pytest.raises(TooLarge):
        open_raw_table(write_lines(*[{"a": 1}] * 200) + "broken", limits=Limits(max_cells=100))
