"""Fits, scores and verifies raw tables in process, as the service does."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from linsep import operations
from linsep.model import Scorer
from linsep.model.validation import validate_document
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from linsep.tables.reading import open_upload
from linsep.verification import verify
from tests.tables.files import CSV, LIMITS, make_upload, read_batch

CASES = Path(__file__).parent / "cases" / "columns"


def load_case(name: str) -> Upload:
    return Upload((CASES / name).read_bytes(), filename=name)


def generate_tickets(row_count: int = 160) -> pd.DataFrame:
    """Return a table with every written type. A ticket is urgent if it asks for a refund, or is opened on a Sunday."""
    random = np.random.default_rng(0)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, row_count), unit="D")
    keywords = random.choice(["refund", "thanks", "hello"], row_count)
    filler = random.choice(["my", "order", "came", "today", "the", "parcel"], (row_count, 4))
    return pd.DataFrame(
        {
            "customer_id": random.integers(100, 160, row_count),
            "opened": days.strftime("%m/%d/%Y"),
            "total": [f"${amount:,.2f}" for amount in random.lognormal(7, 1, row_count)],
            "discount": [f"{rate}%" for rate in random.integers(2, 30, row_count)],
            "comment": [" ".join([*words, keyword]) for words, keyword in zip(filler, keywords, strict=True)],
            "label": np.where((keywords == "refund") | (days.day_of_week == 6), "urgent", "normal"),
        }
    )


def to_upload(body: object) -> object:
    return Upload(body.to_csv(index=False).encode(), CSV) if isinstance(body, pd.DataFrame) else body


def fit_table(body: object, query: str = "method=auto") -> Model:
    """Return the model as it is read back from its JSON."""
    reader = open_upload(make_upload(to_upload(body), query), FitOptions, LIMITS)
    fitted = operations.fit_model(reader.read_dataset(), reader.options, Deadline(math.inf))
    model = Model.model_validate_json(fitted.model_dump_json())
    validate_document(model)
    return model


def predict_table(model: Model, body: object, query: str = "", explain: int = 0) -> dict:
    scorer = Scorer.from_document(model)
    batch = read_batch(to_upload(body), scorer.input_schema, query)
    return scorer.predict(batch.points, explain=explain, imputed=batch.imputed)


def to_json_rows(frame: pd.DataFrame) -> dict:
    return {"points": json.loads(frame.to_json(orient="records"))}


def get_note_columns(model: Model) -> dict:
    return {note.code: note.columns for note in model.notes}


def assert_verified(model: Model, body: object) -> None:
    """Assert that `linsep verify` accepts `model`, and has checked all that describes its columns."""
    report = verify(model.model_dump_json().encode(), make_upload(to_upload(body)))
    assert report.outcome == "proved", report
    unchecked = [path for path in report.not_checked if re.search("recipe|^features|^categories|importance", path)]
    assert not unchecked, unchecked
