"""A permutation of the rows changes no prediction, and integer weights equal repeated rows."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from linsep.estimator import LinsepClassifier
from linsep.points import DensePoints, SparsePoints
from linsep.training import pipeline
from linsep.training.methods import auto
from linsep.training.methods.programs import feature_selection
from linsep.training.model_selection import path_search
from linsep.training.rows.ordering import rank_points

CASES = Path(__file__).parents[1] / "cases"
KINDS = ["continuous", "discrete", "mixed", "sparse"]
OPTIONS = [
    {},
    {"probabilities": True},
    {"cv": 3, "repeats": 2, "curves": "auto"},
    {"penalty": "auto"},
    {"penalty": 0.05, "intercept": False},
    {"max_features": 2},
    {"method": "perceptron", "penalty": "auto", "cv": 2},
    {"method": "artificial"},
    {"method": "gap", "probabilities": True},
    {"method": "logistic"},
    {"method": "logistic", "penalty": "auto", "curves": "auto"},
    {"method": "logistic", "ridge": 0.01, "cv": 3},
    {"method": "auto"},
    {"method": "fewest-errors"},
    {"method": "fewest-errors", "probabilities": True, "cv": 2},
]


@dataclass(frozen=True)
class Table:
    inputs: np.ndarray | pd.DataFrame | sparse.csr_array
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    def select_rows(self, rows):
        return Table(
            self.inputs.iloc[rows] if isinstance(self.inputs, pd.DataFrame) else self.inputs[rows],
            self.labels[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
        )

    def repeat_rows(self):
        return replace(self.select_rows(np.repeat(np.arange(len(self.labels)), self.weights)), weights=None)


def generate_table(random, kind, options, class_count=2, has_groups=False, row_count=42):
    """The classes are separable only for the methods that need it."""
    points = random.standard_normal((row_count, 4))
    if kind == "discrete":
        points = random.integers(3, size=(row_count, 3)).astype(float)
    elif kind == "sparse":
        points = random.integers(-2, 4, size=(row_count, 8)) * (random.random((row_count, 8)) < 0.4)
    scores = points[:, :3] @ [1, -0.7, 0.45]
    if options.get("method") not in ("artificial", "gap"):
        scores += 0.6 * random.standard_normal(row_count)
    labels = np.searchsorted(np.quantile(scores, np.arange(1, class_count) / class_count), scores)
    inputs = sparse.csr_array(points.astype(float)) if kind == "sparse" else points
    if kind == "mixed":
        inputs = pd.DataFrame(points, columns=list("abcd"))
        inputs.loc[random.random(row_count) < 0.2, "d"] = np.nan
        inputs["color"] = random.choice(np.array(["red", "green", "blue", None]), row_count)
    groups = random.integers(row_count // 2, size=row_count) if has_groups else None
    return Table(inputs, labels, random.integers(1, 5, row_count), groups)


def fit_table(table, options):
    groups = None if table.groups is None else table.groups.tolist()
    return LinsepClassifier(groups=groups, **options).fit(table.inputs, table.labels, sample_weight=table.weights)


def assert_same_model(actual, expected, inputs, tolerance=1e-9):
    np.testing.assert_allclose(
        actual.decision_function(inputs), expected.decision_function(inputs), rtol=tolerance, atol=tolerance
    )
    if hasattr(expected, "predict_proba"):
        np.testing.assert_allclose(actual.predict_proba(inputs), expected.predict_proba(inputs), atol=tolerance)
    expected_report = expected.model_.get("cross_validation")
    if expected_report:
        actual_report = actual.model_["cross_validation"]
        assert actual_report["confusion"] == expected_report["confusion"]
        assert actual_report["accuracy"] == pytest.approx(expected_report["accuracy"])


def assert_invariant(table, options, random, tolerance=1e-9):
    expected = fit_table(table, options)
    for variant in (table, table.repeat_rows()):
        permuted = variant.select_rows(random.permutation(len(variant.labels)))
        assert_same_model(fit_table(permuted, options), expected, table.inputs, tolerance)


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 16))])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_row_order_and_repeated_rows_do_not_change_the_model(options, seed):
    """Sixteen seeds give every combination of a kind of table, a number of classes, and groups."""
    variant = 7 * seed + OPTIONS.index(options)
    random = np.random.default_rng(variant)
    class_count = 2 + variant // 4 % 2
    table = generate_table(random, KINDS[variant % 4], options, class_count, has_groups=variant // 8 % 2 == 1)
    assert_invariant(table, options, random)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "perceptron"},
        {"increasing": [2], "intercept": False},
        {"probabilities": True},
    ],
    ids=str,
)
def test_large_fits_are_invariant_without_aggregation(monkeypatch, options, kind):
    monkeypatch.setattr(pipeline, "MAX_VALUES_ALWAYS_AGGREGATED", 0)
    random = np.random.default_rng(1)
    assert_invariant(generate_table(random, kind, options, row_count=60), options, random, tolerance=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_large_fit_with_equal_class_means_is_invariant(monkeypatch, seed):
    monkeypatch.setattr(pipeline, "MAX_VALUES_ALWAYS_AGGREGATED", 0)
    points = np.indices((2, 2, 2)).reshape(3, -1).T
    table = Table(points * 0.1, points.sum(axis=1) % 2, np.full(8, 7), None)
    assert_invariant(table, {}, np.random.default_rng(seed))


@pytest.mark.parametrize("options", [{"method": "auto"}, {"penalty": "auto"}, {"max_features": 2}], ids=str)
def test_samples_are_invariant(monkeypatch, options):
    monkeypatch.setattr(auto, "MAX_EVIDENCE_VALUES", 1500)
    monkeypatch.setattr(path_search, "HINGE_SAMPLE_SIZE", 0)
    monkeypatch.setattr(feature_selection, "MAX_EXACT_WORK", 0)
    monkeypatch.setattr(feature_selection, "HEURISTIC_SAMPLE_SIZE", 50)
    random = np.random.default_rng(2)
    assert_invariant(generate_table(random, "continuous", options, row_count=240), options, random)


@pytest.mark.parametrize("options", [{"method": "auto"}, {"probabilities": True}, {"method": "fewest-errors"}], ids=str)
def test_row_order_does_not_change_a_model_with_fractional_weights(options):
    random = np.random.default_rng(3)
    table = generate_table(random, "discrete", options)
    table = replace(table, weights=random.choice([0.1, 0.7, 1, 2.5, 3], len(table.labels)))
    permuted = table.select_rows(random.permutation(len(table.labels)))
    assert_same_model(fit_table(permuted, options), fit_table(table, options), table.inputs)


def test_the_units_of_a_column_do_not_change_the_folds():
    table = generate_table(np.random.default_rng(4), "continuous", {})
    rescaled = replace(table, inputs=table.inputs * [1000, 0.1, 3, 7] + 5)
    expected = fit_table(table, {"probabilities": True}).predict_proba(table.inputs)
    actual = fit_table(rescaled, {"probabilities": True}).predict_proba(rescaled.inputs)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_two_orders_of_one_table_give_one_model(http):
    bodies = [json.loads((CASES / name).read_text()) for name in ("order-a.json", "order-b.json")]
    model_ids = [http.post("/fit", json=body).json()["model_id"] for body in bodies]
    first, second = (
        http.post("/predict", json={"model_id": model_id, "points": bodies[0]["points"]}).json()["probabilities"]
        for model_id in model_ids
    )
    assert first == pytest.approx(second, abs=1e-12)


@pytest.mark.parametrize("storage", [DensePoints, SparsePoints])
@pytest.mark.parametrize("seed", range(5))
def test_ranks_are_lexicographic(storage, seed):
    random = np.random.default_rng(seed)
    array = random.integers(-2, 3, size=(200, 6)) * (random.random((200, 6)) < 0.3) * 0.5
    expected = np.unique(array + 0.0, axis=0, return_inverse=True)[1]
    np.testing.assert_array_equal(rank_points(storage(array)), expected)
