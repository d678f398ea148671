"""Dates in their usual spellings, and the trend, month and weekday that they give."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from linsep.errors import InvalidData
from linsep.recipe.date_syntax import parse_date
from tests.column_cases import assert_verified, fit_table, get_note_columns, load_case, predict_table, to_json_rows
from tests.tables.files import assert_rejected, get_matrix, get_notes, get_schema, read_dataset, read_points

TIMES = pd.Timestamp("1985-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(0, 2**31, 40), unit="s")


def write_dates(cells, name="day"):
    return pd.DataFrame({name: cells, "label": [row % 2 for row in range(len(cells))]}).to_csv(index=False)


def count_days(timestamp):
    return (timestamp - datetime(1970, 1, 1)).total_seconds() / 86400


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%-d.%-m.%Y", "%m-%d-%y", "%Y%m%d"),
        *("%d %B %Y", "%b %-d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %B %d, %Y", "%Y-%m", "%m/%Y", "%B %Y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%-m/%-d/%Y %-I:%M %p", "%d.%m.%Y %H:%M:%S"),
    ],
)
def test_dates_agree_with_strptime(pattern):
    cells = list(TIMES.strftime(pattern))
    expected = [count_days(datetime.strptime(cell, pattern.replace("%-", "%"))) for cell in cells]
    data = read_dataset(write_dates(cells), "dates=auto")
    assert [row[0] for row in get_matrix(data)] == pytest.approx(expected, abs=1e-9)
    for cell, point in zip(cells, get_matrix(data), strict=True):
        assert read_points({"points": [{"day": cell}]}, get_schema(data)).tolist() == [point]


@pytest.mark.parametrize("text", ["2023-02-29", "2023-13", "31/04/2024", "1 May 2024 25:00", "13:45", "May", "12"])
def test_other_text_is_not_a_date(text):
    assert parse_date(text, "d/m/y") is None


def test_the_month_and_the_weekday_agree_with_pandas():
    data = read_dataset(write_dates(TIMES - pd.Timedelta(days=15000)), "dates=day")
    for timestamp, row in zip(TIMES - pd.Timedelta(days=15000), get_matrix(data), strict=True):
        indicators = [name for name, value in zip(data.features[1:], row[1:], strict=True) if value]
        assert indicators == [f"day={timestamp.month_name()}", f"day={timestamp.day_name()}"]


def test_an_undetermined_order_is_rejected_with_both():
    text = write_dates(["01/02/2024", "03/04/2024"])
    error = assert_rejected(text, "method=auto", "Line 2, column 'day' is '01/02/2024'")
    assert error.fixes == [{"date_order": "dmy"}, {"date_order": "mdy"}]
    assert get_matrix(read_dataset(text, "method=auto&date_order=dmy"))[0][0] == count_days(datetime(2024, 2, 1))
    assert get_matrix(read_dataset(text, "method=auto&date_order=mdy"))[0][0] == count_days(datetime(2024, 1, 2))


def test_one_order_serves_a_whole_column():
    assert_rejected(write_dates(["13/01/2024", "14/01/2024", "01/15/2024"]), "dates=auto", "Line 4.*format d/m/y")


def test_prediction_keeps_the_order_of_training():
    schema = get_schema(read_dataset(write_dates(["01/13/2024", "02/14/2024"]), "dates=auto"))
    assert read_points("day\n03/04/2025\n2025-03-04\n", schema)[:, 0].tolist() == [count_days(datetime(2025, 3, 4))] * 2
    for cells, fixes in (("03/04/2025\n13/04/2025", ["dmy"]), ("03.04.2025", ["dmy", "mdy"])):
        with pytest.raises(InvalidData) as raised:
            read_points(f"day\n{cells}\n", schema)
        assert raised.value.fixes == [{"date_order": order} for order in fixes]
        assert read_points(f"day\n{cells}\n", schema, "date_order=dmy")[0, 0] == count_days(datetime(2025, 4, 3))


@pytest.mark.parametrize(("name", "times"), [("opened", TIMES.normalize()), ("created_at", TIMES)])
def test_the_milliseconds_of_pandas_are_dates(name, times):
    frame = pd.DataFrame({name: times, "label": [0, 1] * 20})
    milliseconds = to_json_rows(frame.assign(**{name: times.as_unit("ms").astype("int64")}))
    expected = read_dataset(frame.to_csv(index=False), "method=auto")
    assert get_matrix(read_dataset(milliseconds, "method=auto")) == get_matrix(expected)
    assert read_points(milliseconds, get_schema(expected)).tolist() == get_matrix(expected)
    assert "look like dates" in get_notes(read_dataset(milliseconds))["columns-converted"].message


def test_the_serial_numbers_of_a_spreadsheet_are_dates_under_a_name_that_says_so():
    data = read_dataset(write_dates([45522, 45372.5], "order_date"), "method=auto")
    assert [row[0] for row in get_matrix(data)] == [
        count_days(datetime(2024, 8, 18)),
        count_days(datetime(2024, 3, 21, 12)),
    ]
    assert read_points("order_date\n45522\n", get_schema(data)).tolist() == get_matrix(data)[:1]
    assert get_matrix(read_dataset(write_dates([45522, 45372.5], "wait_time"), "method=auto")) == [[45522], [45372.5]]


@pytest.mark.parametrize(
    ("cells", "features"),
    [
        (["10:30", "11:45", "10:30"], ["x"]),
        (["2011-12", "2019-20", "2011-12"], ["c=2011-12", "c=2019-20", "x"]),
        ([150_000_000, 420_000_123, 380_000_000], ["c", "x"]),
    ],
)
def test_times_seasons_and_large_numbers_are_not_dates(cells, features):
    frame = pd.DataFrame({"c": cells, "x": [0.5, 1.5, 2.5], "label": [0, 1, 1]})
    data = read_dataset(frame.to_csv(index=False), "method=auto")
    assert data.features == features
    assert "columns-converted" not in get_notes(data)


def test_us_dates_are_used():
    case = load_case("us-dates.csv")
    model = fit_table(case)
    assert model.recipe.date_formats == {"opened": "m/d/y"}
    assert model.cross_validation.auc > 0.9
    assert model.effects[0].column == "opened"
    assert_verified(model, case)
    assert get_note_columns(fit_table(case, ""))["columns-skipped"] == ["opened"]


def test_a_later_month_is_scored():
    model = fit_table(load_case("months.csv"))
    assert model.recipe.dates == ["opened"]
    assert "Monday" not in model.recipe.calendars["opened"]
    assert len(predict_table(model, "opened\n2025-01\n", "unknown=error")["scores"]) == 1


def test_a_weekday_effect_carries_over_to_the_next_year():
    days = pd.date_range("2023-01-01", periods=300)
    frame = pd.DataFrame({"day": days, "label": days.day_of_week >= 5})
    frame.loc[[3, 50], "day"] = None
    model = fit_table(frame, "method=auto&curves=day")
    assert_verified(model, frame)
    categories = model.effects[0].categories
    assert set(sorted(categories, key=categories.get)[-2:]) == {"Saturday", "Sunday"}
    later = pd.DataFrame({"day": pd.date_range("2024-12-02", periods=7)})
    assert predict_table(model, later)["labels"] == ["False"] * 5 + ["True"] * 2
