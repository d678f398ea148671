"""The SQL of amounts, dates and codes gives /predict's scores, from typed columns and from text as it was written."""

import numpy as np
import pandas as pd
import pytest

from linsep.export.sql import render_score_expression
from linsep.model import Scorer
from tests.column_cases import fit_table, predict_table

RANDOM = np.random.default_rng(0)
ROW_COUNT = 60
DAYS = pd.Timestamp("1969-06-01") + pd.to_timedelta(RANDOM.integers(0, 30_000, ROW_COUNT), unit="D")
NUMBERS = RANDOM.normal(0, 3000, ROW_COUNT).round(2)
GERMAN = str.maketrans(".,", ",.")
WRITTEN = pd.DataFrame(
    {
        "dollars": [f"${number:,.2f}" if number > 0 else f"(${-number:,.2f})" for number in NUMBERS],
        "euros": [f"{number:,.2f} €".translate(GERMAN) for number in NUMBERS[::-1]],
        "rate": [f"{number % 30 + 2:.1f}%" for number in NUMBERS],
        "us": DAYS.strftime("%-m/%-d/%Y"),
        "short": DAYS[::-1].strftime("%d.%m.%y"),
        "month": DAYS.strftime("%Y-%m"),
        "compact": DAYS[::-1].strftime("%Y%m%d"),
        "serial_date": [str(30_000 + 250 * row) for row in range(ROW_COUNT)],
        "zip": RANDOM.choice(["01234", "90210", "00501"], ROW_COUNT),
    }
)
WRITTEN.loc[[1, 2], ["dollars", "us"]] = None


@pytest.fixture(scope="module")
def model():
    frame = WRITTEN.assign(label=RANDOM.integers(0, 2, ROW_COUNT))
    options = "dates=auto&curves=month,rate&interactions=us:rate&unknown=average"
    return fit_table(frame, f"method=logistic&ridge=0.01&{options}")


def compute_sql_scores(database, model, frame, types):
    expression = render_score_expression(Scorer.from_document(model), dialect=database.dialect)
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return database.compute_scores(expression, rows, dict.fromkeys(frame, "TEXT") | types)


def test_text_as_it_was_written_is_scored(database, model):
    frame = WRITTEN.copy()
    frame.loc[3, ["month", "euros"]] = None
    assert compute_sql_scores(database, model, frame, {}) == pytest.approx(predict_table(model, frame)["scores"])


def test_typed_columns_are_scored(database, model):
    frame = WRITTEN.assign(
        dollars=NUMBERS, euros=NUMBERS[::-1], us=DAYS.strftime("%Y-%m-%d"), zip=WRITTEN.zip.astype(int)
    )
    types = {"dollars": "NUMERIC(9,2)", "euros": "DOUBLE PRECISION", "us": "DATE", "zip": "INTEGER"}
    assert compute_sql_scores(database, model, frame, types) == pytest.approx(predict_table(model, frame)["scores"])


def test_another_spelling_gives_null(database, model):
    changes = [{"dollars": "€5"}, {"us": "1 May 2024"}, {"us": "1.5.2024"}]
    frame = pd.concat([WRITTEN[:1].assign(**cells) for cells in changes])
    assert compute_sql_scores(database, model, frame, {}) == [None] * 3
