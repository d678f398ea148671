"""A raw table whose label depends on pairs of columns, and a scorer that reads only a model's JSON."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.tables.reading import open_upload
from linsep.verification import verify

TRUE_PAIRS = {"age:dose", "dose:ward", "ward:smoker"}


def generate_patients(seed, row_count, class_count=2):
    """`age` and `dose` are correlated, `dose` has missing values, and `town` has 70 categories and no effect."""
    random = np.random.default_rng(seed)
    age = random.standard_normal(row_count)
    dose = 0.5 * age + random.standard_normal(row_count)
    ward = random.choice(3, row_count, p=[0.5, 0.3, 0.2])
    smoker = random.random(row_count) < 0.4
    is_missing = random.random(row_count) < 0.1
    known_dose = np.where(is_missing, 0, dose)
    first = 1.5 * age * known_dose + age
    second = 2 * known_dose * (ward - 1) + 3 * (smoker - 0.5) * np.where(ward == 1, 1, -1)
    if class_count == 2:
        labels = np.where(random.random(row_count) < expit(first + second), "yes", "no")
    else:
        probabilities = softmax(np.column_stack([first, second, np.zeros(row_count)]), axis=1)
        labels = np.array(list("abc"))[
            (probabilities.cumsum(axis=1)[:, :2] < random.random((row_count, 1))).sum(axis=1)
        ]
    columns = {
        "age": (50 + 12 * age).round(1),
        "dose": np.where(is_missing, np.nan, dose.round(3)),
        "ward": np.array(["north", "south", "east"])[ward],
        "smoker": smoker,
        "town": [f"town {number}" for number in random.integers(70, size=row_count)],
        "label": labels,
    }
    return pd.DataFrame(columns)


def to_csv(frame):
    return frame.to_csv(index=False).encode()


def to_rows(frame):
    features = frame.drop(columns="label", errors="ignore")
    return features.astype(object).where(features.notna(), None).to_dict("records")


def fit_frame(frame, **options):
    """Return the model's JSON. The options are written as in a query."""
    query = [(name, str(value)) for name, value in options.items()]
    reader = open_upload(Upload(to_csv(frame), "text/csv", query=query), FitOptions, Limits())
    return operations.fit_model(reader.read_dataset(), reader.options, Deadline()).model_dump(mode="json")


def verify_model(model, frame):
    return verify(json.dumps(model).encode(), Upload(to_csv(frame), "text/csv"))


def list_pair_effects(score):
    return [effect for effect in score["effects"] if "columns" in effect]


def compute_level_weights(axis, values):
    """Return each value's weight on each level of a table's axis, of shape (values, levels)."""
    if "knots" in axis:
        numbers = np.asarray(values, dtype=float)
        weights = np.column_stack([np.interp(numbers, axis["knots"], hat) for hat in np.eye(len(axis["knots"]))])
        weights[np.isnan(numbers)] = 0
        return np.column_stack([weights, np.isnan(numbers)]) if axis.get("missing") else weights
    weights = np.asarray(values)[:, None] == np.array(axis["categories"], dtype=object)
    return (np.column_stack([weights, ~weights.any(axis=1)]) if axis.get("other") else weights).astype(float)


def evaluate_effect(effect, frame):
    if "table" in effect:
        axes = zip(effect["table"]["axes"], effect["columns"], strict=True)
        first, second = (compute_level_weights(axis, frame[column]) for axis, column in axes)
        return ((first @ effect["table"]["values"]) * second).sum(axis=1)
    values = frame[effect["column"]]
    if "categories" in effect:
        return values.map(effect["categories"]).to_numpy(float)
    numbers = values.to_numpy(float)
    curve = effect.get("curve")
    present = np.interp(numbers, curve["knots"], curve["values"]) if curve else effect["weight"] * numbers
    return np.where(np.isnan(numbers), effect.get("missing", np.nan), present)


def evaluate_score(score, frame):
    return score["baseline"] + sum(evaluate_effect(effect, frame) for effect in score["effects"])
