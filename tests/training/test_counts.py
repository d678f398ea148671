"""Weights as counts: which repeated rows are independent, how folds divide them, and the effective sample size."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from linsep.training.model_selection.folds import draw_held_out_counts
from linsep.training.model_selection.sampling import sample_rows
from linsep.training.rows.observations import Observations, compute_effective_size
from tests.training.fits import fit, make_dataset, predict

CASES = Path(__file__).parents[1] / "cases"


def fit_case(http, name, **options):
    response = http.post("/fit", params=options, files={"file": (CASES / name).read_bytes()})
    assert response.status_code == 201, response.text
    return response.json()


def tabulate_counts(points, positive_counts, totals):
    """Return points, labels and weights, with a row for each point and label that occurs."""
    weights = np.concatenate([totals - positive_counts, positive_counts]).astype(float)
    labels = np.repeat([0, 1], len(points))
    return np.vstack([points, points])[weights > 0], labels[weights > 0], weights[weights > 0]


def test_counts_by_age_give_the_observed_curve(http):
    model = fit_case(http, "counts.csv", method="auto", weights="n")
    answer = http.post("/predict", json={"model_id": model["model_id"], "points": [[20], [40], [60]]}).json()
    assert answer["probabilities"] == pytest.approx([0.88, 0.12, 0.88], abs=0.015)
    assert model["cross_validation"]["auc"] > 0.8
    assert {fold["rows"] for fold in model["cross_validation"]["folds"]} == {4500 // 5}


def test_counts_by_dose_give_the_slope(http):
    model = fit_case(http, "weighted-counts.csv", method="logistic", label="y", weights="n")
    assert model["hyperplane"]["a"] == pytest.approx([1.01], abs=0.02)
    assert model["cross_validation"]["auc"] == pytest.approx(0.77, abs=0.01)


@pytest.mark.parametrize("method", ["logistic", "auto"])
@pytest.mark.parametrize(
    ("point_count", "feature_count", "trials", "offset"),
    [(2, 1, 500, 0), (4, 1, 10**6, 0), (4, 1, 10**10, 0), (8, 3, 400, 0), (60, 1, 50, 0), (40, 4, 500, -6)],
)
def test_a_table_of_counts_gives_what_logistic_regression_gives(method, point_count, feature_count, trials, offset):
    random = np.random.default_rng(point_count)
    points = random.standard_normal((point_count, feature_count))
    truth = expit(points @ np.linspace(1, -0.5, feature_count) + offset)
    table = tabulate_counts(points, random.binomial(trials, truth), np.full(point_count, trials))
    expected = LogisticRegression(tol=1e-10).fit(*table).predict_proba(points)[:, 1]
    actual = predict(fit(*table, method=method), points).probabilities
    assert np.abs(actual - expected).mean() < 0.015
    assert np.abs(actual - expected).mean() < 0.2 * np.abs(expected - expected.mean()).mean()


@pytest.mark.parametrize("scale", [1 / 1200, 0.1, 1.37])
def test_proportions_and_scaled_counts_keep_the_slope(scale):
    """At a scale of 0.1 the table has 120 observations, and the slope a standard error of 0.22."""
    points, labels, weights = tabulate_counts(np.arange(4.0)[:, None], np.array([40, 90, 160, 230]), np.full(4, 300))
    model = fit(points, labels, scale * weights, method="logistic")
    assert model.hyperplane.a == pytest.approx([1.01], abs=0.22)
    assert model.cross_validation.log_loss < 0.6


def test_two_points_of_one_label_each_are_counts():
    model = fit([[0], [1]], [0, 1], np.array([50.0, 50.0]), probabilities=True, cv=5)
    assert model.cross_validation.accuracy == 1
    assert predict(model, [[0], [1]]).probabilities == pytest.approx([0, 1], abs=0.02)


def test_counts_of_noise_show_no_skill():
    """Dividing each count evenly would put the same noise in every fold, and report an AUC of 0.68."""
    random = np.random.default_rng(0)
    table = tabulate_counts(np.eye(60), random.binomial(10, 0.5, 60), np.full(60, 10))
    report = fit(*table, method="logistic", ridge=0.001, cv=5).cross_validation
    assert report.auc == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("feature_count", [1, 2, 10])
@pytest.mark.parametrize("weight", [1e-6, 3, 1000, 1e300])
def test_a_common_weight_on_continuous_rows_changes_nothing(feature_count, weight):
    random = np.random.default_rng(feature_count)
    points = random.standard_normal((100, feature_count))
    labels = random.random(100) < expit(points[:, 0])
    expected = predict(fit(points, labels, method="auto"), points).probabilities
    actual = predict(fit(points, labels, np.full(100, float(weight)), method="auto"), points).probabilities
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_soft_labels_stay_in_one_fold():
    random = np.random.default_rng(0)
    points = random.standard_normal((80, 3))
    truth = expit(points @ [2, -1, 0])
    table = tabulate_counts(points, truth, np.ones(80))
    model = fit(*table, method="logistic")
    assert compute_effective_size(make_dataset(*table)) == pytest.approx(80)
    entropy = log_loss(table[1], np.tile(truth, 2), sample_weight=table[2])
    assert model.cross_validation.log_loss == pytest.approx(entropy, abs=0.005)


def test_one_row_with_many_duplicates_does_not_shrink_the_effective_size():
    points = np.random.default_rng(0).standard_normal((1000, 3))
    weights = np.ones(1000)
    weights[0] = 400
    assert compute_effective_size(make_dataset(points, np.arange(1000) % 2, weights)) == pytest.approx(1000)


def test_the_effective_size_is_kishs_for_distinct_rows_and_the_total_for_counts():
    random = np.random.default_rng(0)
    weights = random.uniform(0.1, 30, 50)
    distinct = make_dataset(random.standard_normal((50, 3)), np.arange(50) % 2, weights)
    assert compute_effective_size(distinct) == pytest.approx(weights.sum() ** 2 / (weights @ weights))
    counts = make_dataset([[0], [0], [1], [1]], [0, 1, 0, 1], np.array([70.0, 30, 10, 90]))
    assert compute_effective_size(counts) == pytest.approx(200)


@pytest.mark.parametrize("max_count", [1, 4, 2**32])
@pytest.mark.parametrize("fold_count", [2, 5, 7])
def test_folds_partition_the_counts_and_are_stratified(fold_count, max_count):
    random = np.random.default_rng(fold_count)
    codes = random.integers(3, size=30)
    counts = np.where(random.random(30) < 0.5, 1, random.integers(1, max_count + 1, 30))
    held_out = np.array(list(draw_held_out_counts(codes, Observations(np.arange(30), counts), fold_count, random)))
    assert held_out.min() >= 0
    np.testing.assert_array_equal(held_out.sum(axis=0), counts)
    assert np.ptp(held_out.sum(axis=1)) <= 1
    for code in range(3):
        assert np.ptp(held_out[:, codes == code].sum(axis=1)) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_a_sample_keeps_a_row_that_aggregates_many_duplicates(seed):
    codes = (np.arange(1000) >= 990).astype(np.intp)
    weights = np.where(np.arange(1000) == 0, 5000.0, 1.0)
    rows, sample_weights = sample_rows(codes, weights, 110, np.random.default_rng(seed))
    assert np.bincount(codes[rows]).tolist() == [100, 10]
    assert np.bincount(codes[rows], sample_weights) == pytest.approx([5989, 10])
    assert rows[0] == 0
    assert sample_weights[0] == pytest.approx(5000, rel=0.08)
