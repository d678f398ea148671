"""Numbers that are written with a currency, a percent sign, a unit or an accounting sign."""

import pandas as pd
import pytest

from linsep.errors import InvalidData
from tests.column_cases import assert_verified, fit_table, get_note_columns, load_case, predict_table, to_json_rows
from tests.tables.files import (
    assert_rejected,
    get_matrix,
    get_schema,
    make_parquet_upload,
    make_xlsx_upload,
    read_dataset,
    read_points,
)


def write_column(cells, delimiter=","):
    return pd.DataFrame({"c": cells, "label": [row % 2 for row in range(len(cells))]}).to_csv(
        index=False, sep=delimiter
    )


def read_column(body, query=""):
    return [row[0] for row in get_matrix(read_dataset(body, query))]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$27,420", "$0", "$1,234,567.50"], [27420, 0, 1234567.5]),
        (["$67,349", "$0"], [67349, 0]),
        (["8.8%", "21 %", "-3%"], [8.8, 21, -3]),
        (["(367.64)", "367.64-", "12", "\N{MINUS SIGN}2.5"], [-367.64, -367.64, 12, -2.5]),
        (["($5.25)", "-$5.25", "$-5.25", "$ (5.25)", "$ -", "7"], [-5.25, -5.25, -5.25, -5.25, 0, 7]),
        (["1.234,50 €", "12 €", "2.500 €"], [1234.5, 12, 2500]),
        (["CHF 1'200.50", "CHF 3"], [1200.5, 3]),
        (["₹12,34,567", "₹500"], [1234567, 500]),
        (["5.5 kg", "7 kg", "12kg", "3 KG"], [5.5, 7, 12, 3]),
        (["1 year", "2 years", "3 years", "7 Years"], [1, 2, 3, 7]),
    ],
)
def test_amounts_are_numbers_in_every_format(cells, expected):
    labels = [row % 2 for row in range(len(cells))]
    for body in (
        write_column(cells),
        write_column(cells, ";"),
        {"points": [{"c": cell} for cell in cells], "labels": labels},
        make_parquet_upload({"c": cells, "label": labels}),
        make_xlsx_upload(["c", "label"], *zip(cells, labels, strict=True)),
    ):
        data = read_dataset(body)
        assert [row[0] for row in get_matrix(data)] == expected
        assert read_points(write_column(cells), get_schema(data))[:, 0].tolist() == expected
        for cell, number in zip(cells, expected, strict=True):
            assert read_points({"points": [{"c": cell}]}, get_schema(data)).tolist() == [[number]]


@pytest.mark.parametrize(
    ("cells", "with_point", "with_comma"),
    [
        (["1,234 €", "5 €"], 1234, 1.234),
        (["€1.234", "€5"], 1.234, 1234),
        (["$3.459", "$4"], 3.459, 3459),
        (["1,234%", "5%"], 1234, 1.234),
        (["(1,234)", "5"], -1234, -1.234),
    ],
)
def test_a_numeral_with_two_readings_is_rejected_with_both(cells, with_point, with_comma):
    error = assert_rejected(write_column(cells), "", "Line 2, column 'c' .* two readings")
    assert error.fixes == [{"decimal": "point"}, {"decimal": "comma"}]
    assert read_column(write_column(cells), "decimal=point")[0] == with_point
    assert read_column(write_column(cells), "decimal=comma")[0] == with_comma


def test_dollars_with_a_comma_are_ambiguous_beside_decimal_commas():
    assert_rejected("x;c;label\n1,5;$27,420;a\n2,5;$3;b\n", "", "two readings")


@pytest.mark.parametrize("cells", [["$5", "$6", "€7"], ["5%", "6%", "$7"], ["USD 5", "USD 6", "EUR 7"]])
def test_two_units_in_a_column_are_rejected(cells):
    assert_rejected(write_column(cells), "", "Line 4, column 'c' .* the column's unit is")


def test_quoted_numbers_are_numbers_in_named_json():
    data = read_dataset({"points": [{"c": "1.5"}, {"c": 2}, {"c": "-3e2"}], "labels": [0, 1, 1]})
    assert get_matrix(data) == [[1.5], [2], [-300]]
    assert read_points({"points": [{"c": "2.25"}]}, get_schema(data)).tolist() == [[2.25]]
    with pytest.raises(InvalidData, match="two readings"):
        read_points({"points": [{"c": "1,234"}]}, get_schema(data))


@pytest.mark.parametrize(
    "cells", [["36 months", "60 months"] * 3, ["$0-$10", "$10-$20"] * 3, ["1st", "2nd", "3rd"] * 2]
)
def test_a_few_repeated_labels_with_numbers_stay_categories(cells):
    assert list(read_dataset(write_column(cells)).recipe.categories) == ["c"]


def test_prediction_keeps_the_unit_and_the_decimal_mark():
    schema = get_schema(read_dataset(write_column(["1.234,50 €", "12 €"])))
    assert read_points({"points": [["2.500 €"], [7.5]]}, schema).tolist() == [[2500], [7.5]]
    assert read_points('c\n"2.500 €"\n', schema).tolist() == [[2500]]
    with pytest.raises(InvalidData, match="the column's unit is '€'"):
        read_points({"points": [["$5"]]}, schema)

    dollars = get_schema(read_dataset(write_column(["$27,420.50", "$12"])))
    with pytest.raises(InvalidData, match="two readings"):
        read_points("x;c\n1,5;$27.420\n", dollars)


def test_a_fraction_is_not_taken_for_a_percentage():
    schema = get_schema(read_dataset(write_column(["8.8%", "21.5%"])))
    assert read_points({"points": [[8.8]]}, schema).tolist() == [[8.8]]
    for body in ({"points": [[0.088]]}, make_xlsx_upload(["c"], [0.088], [1.5])):
        with pytest.raises(InvalidData, match=r"0\.5% or 50%"):
            read_points(body, schema)


def test_a_model_of_money_and_percentages_is_accurate_and_verified():
    case = load_case("money-percent.csv")
    model = fit_table(case)
    assert model.features == ["rate", "income", "age"]
    assert model.cross_validation.auc > 0.93
    assert {name: amount.unit for name, amount in model.recipe.amounts.items()} == {"rate": "%", "income": "$"}
    assert get_note_columns(model)["columns-converted"] == ["rate", "income"]
    assert_verified(model, case)

    written = pd.DataFrame({"rate": ["8.8%"], "income": ["$27,420"], "age": [22]})
    plain = written.assign(rate=8.8, income=27420)
    scores = [predict_table(model, body)["scores"] for body in (written, to_json_rows(written), to_json_rows(plain))]
    assert scores[0] == pytest.approx(scores[1]) == scores[2]
