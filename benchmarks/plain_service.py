"""The peer of the `serving` suite: a minimal service with FastAPI, scikit-learn and sqlite3.

Each handler is registered under both /def and /async, so that the suite can use the faster declaration.
"""

import io
import os
import sqlite3
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated

import joblib
import numpy as np
import pandas as pd
from fastapi import Body, FastAPI
from pydantic import BaseModel, create_model
from sklearn.base import BaseEstimator

app = FastAPI()
_directory = Path(os.environ["MODEL_DIRECTORY"])
_models, _column_types = joblib.load(_directory / "models.joblib")
_database = sqlite3.connect(_directory / f"{os.getpid()}.db", check_same_thread=False)
_database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE models (document TEXT)")
_database_lock = threading.Lock()

Record = create_model("Record", **{name: (column_type | None, None) for name, column_type in _column_types.items()})
BinaryBody = Annotated[bytes, Body(media_type="application/octet-stream")]


class Points(BaseModel):
    points: list[list[float]]


class Records(BaseModel):
    points: list[Record]


class Prediction(BaseModel):
    labels: list[int]
    scores: list[float] | list[list[float]]


class Sets(BaseModel):
    H: list[list[float]]
    M: list[list[float]]


def register_routes(handler: Callable[..., object]) -> None:
    async def run_on_event_loop(**arguments: object) -> object:
        return handler(**arguments)

    app.post(f"/def/{handler.__name__}")(handler)
    app.post(f"/async/{handler.__name__}")(wraps(handler)(run_on_event_loop))


def _predict_points(model: BaseEstimator, points: np.ndarray | pd.DataFrame | list[str]) -> Prediction:
    scores = model.decision_function(points)
    labels = scores.argmax(axis=1) if scores.ndim > 1 else (scores > 0).astype(int)
    return Prediction(labels=labels.tolist(), scores=scores.tolist())


@register_routes
def predict_numeric(body: Points) -> Prediction:
    return _predict_points(_models["numeric"], np.array(body.points))


@register_routes
def predict_multiclass(body: Points) -> Prediction:
    return _predict_points(_models["multiclass"], np.array(body.points))


@register_routes
def predict_raw(body: Records) -> Prediction:
    return _predict_points(_models["raw"], pd.DataFrame([record.model_dump() for record in body.points]))


@register_routes
def predict_text(body: Records) -> Prediction:
    return _predict_points(_models["text"], [record.text for record in body.points])


@register_routes
def predict_npy(body: BinaryBody) -> Prediction:
    return _predict_points(_models["numeric"], np.load(io.BytesIO(body)))


@register_routes
def predict_parquet(body: BinaryBody) -> Prediction:
    return _predict_points(_models["numeric"], pd.read_parquet(io.BytesIO(body)).to_numpy())


@register_routes
def store_body(body: Sets) -> dict[str, int | None]:
    """Commit one row without fitting, as a lower bound on the time of a stored fit."""
    with _database_lock, _database:
        return {"model_id": _database.execute("INSERT INTO models VALUES (?)", [body.model_dump_json()]).lastrowid}
