"""Codes, identifiers and the groups that repeated identifiers imply."""

import io

import pandas as pd
import pytest

from tests.column_cases import assert_verified, fit_table, get_note_columns, load_case, predict_table
from tests.tables.files import get_notes, make_parquet_upload, read_dataset


def read_column(name, cells, query=""):
    frame = pd.DataFrame({name: cells, "x": [row + 0.5 for row in range(len(cells))]})
    return read_dataset(frame.assign(label=frame.index % 2).to_csv(index=False), query)


def test_postcodes_are_categories():
    case = load_case("zip.csv")
    model = fit_table(case)
    assert model.features[:2] == ["zip_code=01234", "zip_code=04321"]
    assert model.cross_validation.auc > 0.87
    assert get_note_columns(model)["columns-converted"] == ["zip_code"]
    assert_verified(model, case)
    scores = predict_table(model, {"points": [["01234"], [1234], ["1234"]]}, "unknown=error")["scores"]
    assert scores == [scores[0]] * 3


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("region", ["90210", "01234", "55555"] * 4),
        ("PostalCode", [90210, 10001] * 4),
        ("zip", ["90210", "10001-1234"] * 4),
        ("source_id", [*range(12)] * 12),
        ("doors", ["2", "4", "5+"] * 4),
    ],
)
def test_codes_are_categories(name, cells):
    data = read_column(name, cells)
    assert set(data.recipe.categories[name].values) == set(map(str, cells))
    assert data.groups is None


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("departure", ["0915", "1230", "2359"] * 4),
        ("month", ["01", "12"] * 4),
        ("lines_of_code", [10, 2000] * 4),
        ("employee_number", [*range(12)] * 3),
        ("reynolds_number", [900 * row for row in range(12)]),
    ],
)
def test_quantities_with_misleading_names_or_zeros_are_numbers(name, cells):
    assert read_column(name, cells).features == [name, "x"]


def test_a_list_of_categorical_columns_without_auto_keeps_codes_numeric():
    assert read_column("zip", [90210, 10001], "categorical=none").features == ["zip", "x"]


def test_a_few_values_with_a_word_are_categories():
    model = fit_table(load_case("few-values.csv"))
    assert model.categories == {"doors": ["2", "3", "4", "5more"], "seats": ["2", "4", "more"]}
    frame = make_parquet_upload({"seats": ["2", "more", "2", "more"], "label": [0, 1, 0, 1]})
    assert read_dataset(frame).features == ["seats=2", "seats=more"]


def test_a_policy_number_is_an_identifier():
    model = fit_table(load_case("policy-number.csv"))
    assert (model.features, get_note_columns(model)["columns-skipped"]) == (["age"], ["policy_number"])
    assert model.cross_validation.auc < 0.65
    assert read_column("booking_ref", [100003 + 7919 * row for row in range(12)]).features == ["x"]


@pytest.mark.parametrize("query", ["", "ignore=patient_id", "features=a,b,c,d"])
def test_a_repeated_identifier_keeps_its_rows_in_one_fold(query):
    case = load_case("repeated-id.csv")
    model = fit_table(case, f"method=auto&{query}")
    assert model.features == ["a", "b", "c", "d"]
    assert model.options["groups"] == "patient_id"
    assert get_note_columns(model)["groups-inferred"] == ["patient_id"]
    assert model.cross_validation.auc < 0.7
    assert_verified(model, case)


def test_inferred_groups_are_those_of_the_option():
    frame = pd.read_csv(io.BytesIO(load_case("repeated-id.csv").body))
    for identifiers in (frame.patient_id, "P" + frame.patient_id.astype(str)):
        text = frame.assign(patient_id=identifiers).to_csv(index=False)
        assert read_dataset(text).groups.tolist() == read_dataset(text, "groups=patient_id").groups.tolist()
    assert read_dataset(text, "identifiers=keep").groups is None


def test_duplicate_rows_do_not_make_an_identifier_repeated():
    frame = pd.DataFrame({"id": range(12), "x": [row + 0.5 for row in range(12)], "label": [0, 1] * 6})
    data = read_dataset(pd.concat([frame] * 3).to_csv(index=False))
    assert (data.features, data.groups) == (["x"], None)
    assert "groups-inferred" not in get_notes(data)


def test_only_auto_averages_unknown_values_by_default():
    case = load_case("few-values.csv")
    queries = ("method=auto", "method=auto&unknown=error", "method=logistic")
    assert [fit_table(case, query).options["unknown"] for query in queries] == ["average", "error", "error"]
