"""Models of every form with random weights, and an oracle that computes their scores from the document alone."""

import json
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import combinations, pairwise

import numpy as np

from linsep import operations
from linsep.model import AdditiveModel, Curve, CurveTerm, LinearTerm
from linsep.points import DensePoints
from linsep.recipe.dataset import Dataset
from linsep.reporting.effects import write_score_fields
from linsep.runtime.deadline import Deadline
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions
from tests.tables.files import read_dataset

COLUMNS = ["age", "dose", "ward", "smoker", "seen", "blood", "constant", "unused"]
MODEL_FORMS = [(form, has_curves) for form in ("two", "pairs", "multinomial") for has_curves in (False, True)]


def generate_rows(random, count):
    def drop_at_random(value):
        return None if random.random() < 0.2 else value

    return [
        {
            "age": int(random.integers(18, 90)),
            "dose": drop_at_random(round(random.lognormal(), 3)),
            "ward": str(random.choice(["north", "south", "east"])),
            "smoker": drop_at_random(bool(random.integers(2))),
            "seen": str(date(2020, 1, 1) + timedelta(int(random.integers(900)))),
            "blood": drop_at_random(str(random.choice(["A", "B", "AB"]))),
            "constant": 7,
            "unused": random.normal(),
        }
        for _ in range(count)
    ]


@dataclass
class ModelCase:
    rows: list
    body: dict
    data: Dataset
    additive_model: AdditiveModel
    document: dict

    @property
    def model(self):
        return Model.model_validate_json(json.dumps(self.document))


def make_case(form="two", has_curves=True, seed=0, *, weighted=False, threshold=None, rows=None, **options):
    """Combine a real fit's verdicts with random scores. `rows` must start with two numeric columns."""
    random = np.random.default_rng(seed)
    rows = rows or generate_rows(random, 60)
    classes = ["no", "yes"] if form == "two" else ["a", "b", "c", "d"]
    body = {"points": rows, "labels": [classes[row % len(classes)] for row in range(len(rows))]}
    body |= {"features": list(rows[0]), "missing": "keep", **options}
    if weighted:
        body["weights"] = random.uniform(0.1, 5, len(rows)).tolist()
    data = read_dataset(body)
    additive_model = _generate_model(random, data, form, list(rows[0])[:2] if has_curves else [], threshold)
    described = write_score_fields(additive_model, data)
    fitted = operations.fit_model(data, FitOptions(**options), Deadline())
    pairs = fitted.pairs and [
        pair.model_copy(update=fields | {"margin": None})
        for pair, fields in zip(fitted.pairs, described.pairs, strict=True)
    ]
    errors = int((additive_model.predict(data.points).class_indices != data.codes).sum())
    training = fitted.training.model_copy(update={"errors": errors})
    fields = described.model | {"pairs": pairs, "training": training, "margin": None, "method": "logistic"}
    return ModelCase(rows, body, data, additive_model, json.loads(fitted.model_copy(update=fields).model_dump_json()))


def _generate_model(random, data, form, curve_columns, threshold):
    classes = range(len(data.classes))
    points = data.points.to_array()
    negative, positive = map(list, zip(*combinations(classes, 2), strict=True))
    if form == "multinomial":
        positive, negative = list(classes), None
    a = random.normal(size=(len(positive), len(data.features))) / data.points.column_scales
    a[:, [name == "unused" for name in data.features]] = 0
    curves = []
    for feature in map(data.features.index, curve_columns):
        knots = np.unique(np.quantile(points[:, feature], [0.1, 0.3, 0.6, 0.9]))
        curves.append(Curve(feature, knots, random.normal(size=(len(a), len(knots)))))
        a[:, feature] = 0
    model = build_model(a, np.zeros(len(a)), positive, negative, curves)
    intercepts = -np.median(model.compute_scores(DensePoints(points)), axis=0) - 0.01
    calibration = np.column_stack([random.uniform(0.5, 2, len(a)), random.normal(size=len(a))])
    return replace(model, intercepts=intercepts, calibration=calibration, threshold=threshold)


def build_model(a, b, positive, negative, curves):
    terms = [LinearTerm(a), CurveTerm(curves, a.shape[1])] if curves else [LinearTerm(a)]
    return AdditiveModel(-b, terms, positive, negative)


def compute_contribution(effect, value):
    """Return a column's contribution as the manual defines it."""
    if value is None:
        return effect["missing"]
    if "categories" in effect:
        return effect["categories"][value]
    if isinstance(value, str):
        value = (date.fromisoformat(value) - date(1970, 1, 1)).days
    if "weight" in effect:
        return effect["weight"] * value
    points = list(zip(effect["curve"]["knots"], effect["curve"]["values"], strict=True))
    for (left, low), (right, high) in pairwise(points):
        if left <= value <= right:
            return low + (high - low) * (value - left) / (right - left)
    return points[0][1] if value < points[0][0] else points[-1][1]


def compute_score(score_document, row):
    return score_document["baseline"] + sum(
        compute_contribution(effect, row[effect["column"]]) for effect in score_document["effects"]
    )


def compute_contributions_by_column(case):
    """Return each column's contributions (training rows, scores), computed directly from the coefficients."""
    points = case.data.points.to_array()
    additive_model = case.additive_model
    contributions = {}
    for column, features in case.data.recipe.feature_indices.items():
        contributions[column] = points[:, features] @ additive_model.a[:, features].T
        for curve in additive_model.curves:
            if curve.feature in features:
                contributions[column] += curve.evaluate(points[:, curve.feature])
    return contributions
