"""Calls the training code on arrays."""

from dataclasses import replace

import numpy as np

from linsep import operations
from linsep.model import Scorer
from linsep.points import DensePoints
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions, SeparabilityOptions
from tests.inputs import Input


def make_dataset(points, labels, weights=None, margins=None):
    """Label 1 is the positive class."""
    data = Input("", np.asarray(points, dtype=float), np.asarray(labels, dtype=np.intp)).to_dataset()
    return replace(data, weights=weights, margins=margins)


def fit(points, labels, weights=None, margins=None, **options):
    return operations.fit_model(make_dataset(points, labels, weights, margins), FitOptions(**options), Deadline())


def analyze_separability(points, labels, **options):
    return operations.analyze_separability(make_dataset(points, labels), SeparabilityOptions(**options), Deadline())


def predict(model, points):
    return Scorer.from_document(model).additive_model.predict(DensePoints(np.asarray(points, dtype=float)))


def to_signs(labels):
    return 2.0 * np.asarray(labels) - 1


def compute_margins(model, points, labels):
    """Return the functional margin of each row."""
    return to_signs(labels) * (np.asarray(points) @ model.hyperplane.a - model.hyperplane.b)


def compute_robust_objective(model, points, labels):
    slacks = np.maximum(1 - compute_margins(model, points, labels), 0)
    return slacks[labels == 1].mean() + slacks[labels == 0].mean()


def get_note_codes(document):
    return [note.code for note in document.notes]


def generate_irregular(seed, rows=None, features=None):
    """Return points and labels with skewed, discrete, constant and one-hot columns, duplicates and rare classes."""
    random = np.random.default_rng(seed)
    rows = rows or int(random.choice([6, 25, 80, 300, 1200]))
    features = features or int(random.choice([1, 2, 5, 12, 40]))
    column_generators = [
        lambda: random.standard_normal(rows) * 10.0 ** random.integers(-3, 4) + random.choice([0, 100]),
        lambda: random.lognormal(0, 2, rows).round(2),
        lambda: random.poisson(2, rows),
        lambda: random.random(rows) < random.choice([0.02, 0.3]),
        lambda: np.full(rows, 7),
    ]
    points = np.column_stack(
        [column_generators[kind]() for kind in random.choice(5, features, p=[0.3, 0.2, 0.2, 0.2, 0.1])]
    ).astype(float)
    if features >= 5 and seed % 2:
        points[:, :4] = np.eye(4)[random.choice(4, rows, p=[0.7, 0.2, 0.08, 0.02])]
    if seed % 3 == 0:
        points = points[random.integers(rows // 3, size=rows)]
    scores = np.arcsinh(points - np.median(points, axis=0)) @ random.standard_normal(features)
    scores += random.choice([0.001, 0.3, 2]) * (scores.std() + 1e-3) * random.standard_normal(rows)
    labels = np.zeros(rows, dtype=np.intp)
    labels[np.argsort(scores)[-max(1, int(rows * random.choice([0.02, 0.3, 0.5]))) :]] = 1
    return points, labels
