"""GET /models/{id}/sql gives /predict's scores in SQLite, PostgreSQL and DuckDB."""

import json
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.calls import assert_problem
from tests.model.models import generate_rows, make_case
from tests.paired_tables import fit_frame, generate_patients, to_rows

TYPES = {
    "age": "INTEGER",
    "dose": "DOUBLE PRECISION",
    "ward": "TEXT",
    "smoker": "BOOLEAN",
    "seen": "DATE",
    "blood": "VARCHAR(5)",
    "constant": "NUMERIC",
}
SPECIAL_TEXTS = [
    "O'Brien", 'say "hi"', "'); DROP TABLE t; --", '"; DROP TABLE t; --', "back\\", "\\' OR 1=1 --", "a\\\\b", "/* no",
    "*/ yes", "100%s", "?x", ":name", "$$", "two\nlines", "two  spaces", "Émile", "東京", "5\"", "5'", "'wrapped'",
]  # fmt: skip


def import_document(http, document):
    response = http.post("/models", json=document)
    assert response.status_code == 201, response.text
    return response.json()["model_id"]


@pytest.fixture
def assert_scores_match(http, database):
    def assert_scores_match(document, rows, types, unknown=None, as_file=False):
        model_id = import_document(http, document)
        options = {"unknown": unknown, "dialect": database.dialect}
        sql_response = http.get(
            f"/models/{model_id}/sql", params={name: value for name, value in options.items() if value}
        )
        assert sql_response.headers["content-type"] == "text/plain; charset=utf-8", sql_response.text
        body = (
            {"files": {"file": pd.DataFrame(rows).to_csv(index=False).encode()}}
            if as_file
            else {"json": {"points": rows}}
        )
        query = {"model_id": model_id, "unknown": unknown or "skip"}
        expected, actual = (
            http.post("/predict", params=query, **body).json()["scores"],
            database.compute_scores(sql_response.text, rows, types),
        )
        assert {type(score) for score in actual} <= {float, type(None)}
        np.testing.assert_allclose(np.array(actual, float), np.array(expected, float), rtol=1e-12, atol=1e-10)
        return expected

    return assert_scores_match


def build_rows(values, name="value"):
    return [{"x": index, "y": index**2 % 11, name: value} for index, value in enumerate(values)]


def build_column_types(sql_type, name="value"):
    return {"x": "SMALLINT", "y": "BIGINT", name: sql_type}


@pytest.mark.parametrize("unknown", [None, "average"])
@pytest.mark.parametrize("has_curves", [False, True])
def test_every_column_type(assert_scores_match, has_curves, unknown):
    rows = generate_rows(np.random.default_rng(1), 80)
    changes = [{"age": None}, {"ward": "west"}, {"ward": None}, {"seen": None}, {"age": 2**31 - 1}, {"dose": -1e30}]
    rows += [rows[0] | change for change in changes]
    assert assert_scores_match(make_case(has_curves=has_curves).document, rows, TYPES, unknown).count(None) == (
        0 if unknown else 4
    )


@pytest.mark.parametrize("unknown", [None, "average"])
def test_a_polynomial_in_every_numeric_column_type(assert_scores_match, http, unknown):
    rows = [{name: row[name] for name in TYPES} for row in generate_rows(np.random.default_rng(2), 80)]
    body = {"points": rows, "labels": [index % 3 == 0 for index in range(80)], "missing": "keep", "categorical": "auto"}
    document = http.post("/fit", json=body | {"degree": 3, "method": "logistic", "ridge": 0.1}).json()
    assert {"age:age:dose", "dose:smoker"} <= set(document["products"])
    assert "age" in document["centers"]
    rows += [rows[0] | {"age": None}, rows[0] | {"age": 1000}]
    assert assert_scores_match(document, rows, TYPES, unknown).count(None) == (0 if unknown else 1)


@cache
def fit_pairs():
    interactions = "age:dose,ward:dose,age:town,ward:town,smoker:seen"
    frame = generate_patients(0, 400)
    frame.insert(0, "seen", ["2024-01-05", "2024-03-09"] * 200)
    frame.loc[::9, "ward"] = None
    return frame, fit_frame(frame, method="auto", interactions=interactions, unknown="error", label="label")


@pytest.mark.parametrize("unknown", [None, "average"])
def test_pairs_of_every_column_type(assert_scores_match, unknown):
    frame, document = fit_pairs()
    assert sum("table" in effect for effect in document["effects"]) == 5
    rows = to_rows(frame[:100])
    changes = [{"age": None}, {"ward": "west"}, {"town": None}, {"age": -1e30}, {"dose": 1e30}, {"ward": " NORTH"}]
    rows += [rows[1] | change for change in changes]
    types = TYPES | {"age": "DOUBLE PRECISION", "town": "TEXT"}
    assert assert_scores_match(document, rows, types, unknown).count(None) == (0 if unknown else 3)


def test_a_table_of_text_as_a_file_is_loaded(assert_scores_match):
    rows = [{name: "" if v is None else str(v) for name, v in row.items()} for row in make_case().rows]
    changes = [{"dose": "NA"}, {"dose": " "}, {"dose": "null"}, {"blood": "?"}, {"smoker": "N/A"}, {"age": "NA"}]
    rows += [rows[0] | change for change in changes]
    assert assert_scores_match(make_case().document, rows, dict.fromkeys(TYPES, "TEXT"), as_file=True).count(None) == 1


def test_the_models_own_markers_and_its_default_for_unknown_values(assert_scores_match, http, database):
    rows = build_rows(["a", "bb", "NA", "none given", -999, "a", "bb", "NA"])
    rows[2]["y"] = rows[5]["y"] = -999
    document = make_case(rows=rows, missing_values=[-999, "none given"], unknown="average").document
    rows = [row | {"value": str(row["value"])} for row in rows] + [{"x": -999, "y": None, "value": "new"}]
    expected = assert_scores_match(document, rows, build_column_types("TEXT"), "average")
    by_default = http.get(f"/models/{import_document(http, document)}/sql").text
    assert database.compute_scores(by_default, rows, build_column_types("TEXT")) == pytest.approx(expected)


@pytest.mark.parametrize("spelling", ["loose", "exact"])
def test_spellings_are_merged_as_the_model_merges_them(assert_scores_match, spelling):
    trained = ["Male", "male ", "FEMALE", "Female.", "a", "A", "Not known", "Zürich", "Male", "'Male'"]
    prediction_values = ["MALE", "female", " Not  known", "not known.", "ZÜRICH", "Zu\u0308rich", "b", "Males", "a "]
    assert_scores_match(
        make_case(rows=build_rows(trained), spelling=spelling).document,
        build_rows(trained + prediction_values),
        build_column_types("TEXT"),
    )


@pytest.mark.parametrize(
    ("values", "sql_type"),
    [
        ([1, 2, 30, -4, None], "INTEGER"),
        ([1, 2, 30, -4, None], "DOUBLE PRECISION"),
        ([0.5, 1.25, 3.0], "DOUBLE PRECISION"),
        ([1, 2, 30, -4, 0, None], "NUMERIC(5,2)"),
        ([0.5, 1.25, 3.0, 100.1], "NUMERIC(5,2)"),
        ([1e-7, 2.5e-9, 1e15, 1.5e22], "DOUBLE PRECISION"),
        ([True, False, None], "BOOLEAN"),
        (["007", "7", "07"], "TEXT"),
    ],
)
def test_categories_that_are_not_words(assert_scores_match, values, sql_type):
    rows = build_rows(values * 3)
    assert None not in assert_scores_match(
        make_case(rows=rows, categorical=["value"]).document, rows, build_column_types(sql_type)
    )


@pytest.mark.parametrize("sql_type", ["TEXT", "TIMESTAMP"])
def test_a_curve_of_dates_and_times(assert_scores_match, sql_type):
    days = [date(1899, 12, 25) + timedelta(days) for days in range(0, 80000, 613)]
    moments = [*map(str, days), "2000-02-29", "2100-03-01", "2024-01-31T23:59:58", "1969-12-31 06:30"]
    rows = [{"when": moment, "x": index % 5, "then": moments[-index]} for index, moment in enumerate(moments)]
    assert None not in assert_scores_match(
        make_case(rows=rows).document, rows, {"when": sql_type, "x": "INTEGER", "then": sql_type}
    )


@pytest.mark.parametrize("unknown", [None, "average"])
@pytest.mark.parametrize("spelling", ["loose", "exact"])
def test_every_spelling_in_the_training_rows_is_recognized(assert_scores_match, spelling, unknown):
    values = [
        "New\u00a0York", "東京\u3000都", "a   b", "a \t\r\n b", "two\nlines", '"q"', "q", "'r'", "\ts", "\uff21\uff22",
        "ab", "zero\u200bwidth", "zerowidth", "Straße", "STRASSE", "e\u0301", "tRuE", "NA\t", '"NA"', "\u00a0", None,
    ]  # fmt: skip
    rows = build_rows(values * 2)
    document = make_case(rows=rows, spelling=spelling).document
    assert None not in assert_scores_match(document, rows, build_column_types("TEXT"), unknown)


def test_markers_of_a_numeric_column_are_matched_literally(assert_scores_match):
    markers = ["n.a.", "(none)", "a|b", "x\\y", "*", "it's", "[?]"]
    rows = build_rows([*markers, 1.5, 2, 30, 4])
    document = make_case(rows=rows, missing_values=markers).document
    rows = [row | {"value": str(row["value"])} for row in rows]
    assert None not in assert_scores_match(document, rows, build_column_types("TEXT"), as_file=True)


def test_a_decimal_column_with_a_numeric_marker(assert_scores_match):
    rows = build_rows([1.5, 2, -999] * 3)
    document = make_case(rows=rows, categorical=["value"], missing_values=[-999], spelling="exact").document
    assert None not in assert_scores_match(document, rows, build_column_types("NUMERIC(5,2)"))


@pytest.mark.parametrize("sql_type", ["TEXT", "TIMESTAMPTZ"])
@pytest.mark.parametrize("has_curves", [False, True])
def test_times_with_zones_and_fractions(assert_scores_match, has_curves, sql_type):
    times = [
        "2024-01-31T23:59:58Z", "2024-07-01 00:00:00+00:00", "2024-03-10T02:30:00-08:00", "2023-12-31T18:45:10+05:30",
        "2024-02-29T12:00:00.25-03", "2024-11-03T01:30:00.123456+0545", "1969-12-31T23:00:00-01:30",
    ]  # fmt: skip
    rows = [{"when": time, "x": index % 5} for index, time in enumerate(times * 2)]
    document = make_case(rows=rows, has_curves=has_curves).document
    assert None not in assert_scores_match(document, rows, {"when": sql_type, "x": "INTEGER"})


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_the_postgres_dialect_does_not_depend_on_datestyle(assert_scores_match, database):
    rows = generate_rows(np.random.default_rng(1), 20)
    database.connection.execute("SET DateStyle = 'German'")
    try:
        assert None not in assert_scores_match(make_case().document, rows, TYPES)
    finally:
        database.connection.execute("RESET DateStyle")


def test_names_and_values_stay_text(assert_scores_match):
    rows = [dict.fromkeys(SPECIAL_TEXTS[:14], text) for text in SPECIAL_TEXTS * 2]
    document = make_case(rows=rows, has_curves=False).document
    assert None not in assert_scores_match(document, rows, dict.fromkeys(rows[0], "TEXT"))


@pytest.mark.parametrize("database", ["postgres", "postgres-shared"], indirect=True)
def test_backslashes_stay_text_where_they_are_escapes(assert_scores_match, database):
    rows = build_rows(SPECIAL_TEXTS * 2)
    database.connection.execute("SET standard_conforming_strings = off")
    try:
        assert None not in assert_scores_match(make_case(rows=rows).document, rows, build_column_types("TEXT"))
    finally:
        database.connection.execute("RESET standard_conforming_strings")


def test_a_nul_never_reaches_the_database(assert_scores_match, http):
    values = ["one", "two", "a\0'b"] * 3
    document = make_case(rows=build_rows(values), missing_values=["\0"]).document
    assert None not in assert_scores_match(document, build_rows(values[:2]), build_column_types("TEXT"))
    model_id = import_document(http, {"hyperplane": {"a": [1], "b": 0}, "features": ["a\0b"]})
    assert_problem(http.get(f"/models/{model_id}/sql"), 422, "invalid-data", "SQL cannot name the column")


@pytest.mark.parametrize("database", ["sqlite-shared", "postgres", "duckdb"], indirect=True)
def test_a_wide_model_of_integers(assert_scores_match):
    random = np.random.default_rng(0)
    names = [f"x{k + 1}" for k in range(1500)]
    rows = [dict(zip(names, row, strict=True)) for row in random.integers(2**31, size=(3, 1500)).tolist()]
    hyperplane = {"a": random.integers(-(2**15), 2**15, 1500).tolist(), "b": 3}
    assert_scores_match({"hyperplane": hyperplane}, rows, dict.fromkeys(names, "INTEGER"))


def test_thousands_of_categories(assert_scores_match):
    values = [f"v{k}" for k in range(3000)]
    document = make_case(rows=build_rows(values[:4] * 2), has_curves=False).document
    document |= {"features": ["x", "y", *(f"value={value}" for value in values)], "categories": {"value": values}}
    document |= {"hyperplane": {"a": list(range(3002)), "b": 0}, "baseline": None, "effects": None}
    document["recipe"].pop("means")
    assert None not in assert_scores_match(document, build_rows(values[::500]), build_column_types("TEXT"))


def test_a_zero_hyperplane_needs_no_column(assert_scores_match):
    assert assert_scores_match({"hyperplane": {"a": [0], "b": 2}}, [{"other": 1}], {"other": "INTEGER"}) == [-2]


def test_a_model_of_version_1(assert_scores_match):
    document = json.loads((Path(__file__).parents[2] / "fixtures/0.1.0/categorical.model.json").read_text())
    categories = document["categories"]
    numbers = {name: 1.5 for name in document["features"] if "=" not in name}
    rows = [numbers | {name: values[index % len(values)] for name, values in categories.items()} for index in range(4)]
    assert None not in assert_scores_match(
        document, rows, dict.fromkeys(numbers, "REAL") | dict.fromkeys(categories, "TEXT")
    )


def test_a_model_with_no_sql_expression_is_rejected(http):
    multiclass, bare_hyperplane = (
        import_document(http, make_case("pairs").document),
        import_document(http, {"hyperplane": {"a": [1], "b": 0}}),
    )
    assert_problem(http.get(f"/models/{multiclass}/sql"), 422, "invalid-option", "this model has 4")
    assert_problem(http.get(f"/models/{bare_hyperplane}/sql?unknown=average"), 422, "invalid-option", "no means")
    steep = make_case().document
    next(effect for effect in steep["effects"] if "curve" in effect)["curve"]["values"][:2] = [-1e308, 1e308]
    assert_problem(http.get(f"/models/{import_document(http, steep)}/sql"), 422, "invalid-data", "overflows")
    assert_problem(http.get(f"/models/{bare_hyperplane}/sql?dialect=oracle"), 422, "invalid-option", "'duckdb'")
    assert_problem(http.get("/models/nothing/sql"), 404, "not-found")
