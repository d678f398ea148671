"""method=auto, on data whose best possible model is known."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from linsep.errors import InvalidOption
from linsep.training.interactions import evidence_models
from linsep.training.model_selection.candidates import Candidate
from tests.training.fits import fit, get_note_codes, predict


def generate_additive(seed, rows):
    """Return points, labels and true probabilities: a quadratic, a step, a heavy-tailed and five noise columns."""
    random = np.random.default_rng(seed)
    points = random.standard_normal((rows, 8))
    truth = expit(1.5 * points[:, 0] ** 2 + 2 * (points[:, 1] > 0.7) + points[:, 2] - 2)
    points[:, 2] = np.exp(2 * points[:, 2])
    return points, (random.random(rows) < truth).astype(np.intp), truth


@pytest.mark.parametrize("seed", range(3))
def test_log_loss_is_near_the_bayes_loss_and_the_estimate_is_accurate(seed):
    points, labels, _ = generate_additive(seed, 3000)
    new_points, new_labels, truth = generate_additive(99, 20_000)
    model = fit(points, labels, method="auto")
    predictions = predict(model, new_points)
    assert log_loss(new_labels, predictions.probabilities) < log_loss(new_labels, truth) + 0.02
    assert model.cross_validation.accuracy == pytest.approx(np.mean(predictions.class_indices == new_labels), abs=0.02)
    assert (model.method, model.options["method"]) == ("logistic", "auto")
    assert {effect.column for effect in model.effects[:3]} == {"x1", "x2", "x3"}


@pytest.mark.parametrize(("rows", "features", "duplicate_count"), [(60, 40, 1), (60, 40, 3), (150, 3, 4), (40, 200, 1)])
def test_cross_validation_of_pure_noise_reports_chance_level(rows, features, duplicate_count):
    point_sets = [
        np.tile(np.random.default_rng(seed).standard_normal((rows, features)), (duplicate_count, 1))
        for seed in range(5)
    ]
    reports = [
        fit(points, np.tile(np.arange(rows) % 2, duplicate_count), method="auto").cross_validation
        for points in point_sets
    ]
    assert 0.42 < np.mean([report.accuracy for report in reports]) < 0.58
    assert 0.67 < np.mean([report.log_loss for report in reports]) < 0.8


def test_barely_separable_rows_do_not_select_the_max_margin_hyperplane():
    points, labels = load_breast_cancer(return_X_y=True)
    *_, (training, held_out) = StratifiedKFold(5, shuffle=True, random_state=11).split(points, 1 - labels)
    model = fit(points[training], 1 - labels[training], method="auto")
    assert model.separable and model.method == "logistic"
    assert log_loss(1 - labels[held_out], predict(model, points[held_out]).probabilities) < 0.2


@pytest.mark.parametrize(("losses", "expected"), [([4, 4, 4.5], True), ([1, 7, 5], False), ([6, 6, 6], False)])
def test_a_significant_improvement_is_consistent_across_folds(losses, expected):
    candidate, *others = (Candidate(None, [], np.array(each)) for each in (losses, [5, 5, 5], [9, 9, 9]))
    assert candidate.is_significantly_better(others) is expected


def test_twenty_rows_and_a_class_of_one():
    labels = np.array([0] * 10 + [1] * 9 + [2])
    points = np.random.default_rng(0).standard_normal((20, 2)) + 5 * (labels[:, None] == [1, 2])
    model = fit(points, labels, method="auto")
    assert sum(fold.rows for fold in model.cross_validation.folds) == 20
    assert 0.85 <= model.cross_validation.accuracy <= 0.95
    np.testing.assert_allclose(predict(model, points).probabilities.sum(axis=1), 1)


def test_columns_with_a_common_unit_are_not_standardized():
    """As in an embedding, where the directions of least variance are noise that standardization would amplify."""
    random = np.random.default_rng(0)
    points = random.standard_normal((300, 150)) / np.arange(1, 151)
    model = fit(points, points @ random.standard_normal(150) + 0.3 * random.standard_normal(300) > 0, method="auto")
    assert (model.scaling, model.hyperplane is None) == ("none", False)


def test_numeric_columns_get_curves_beside_a_high_cardinality_category(http):
    points, labels, _ = generate_additive(0, 4000)
    rows = [{"dose": dose, "shop": f"shop {row % 1300}"} for row, dose in enumerate(points[:, 0].tolist())]
    model = http.post("/fit", json={"points": rows, "labels": labels.tolist(), "method": "auto"}).json()
    assert (len(model["features"]), model["effects"][0]["column"]) == (1301, "dose")
    assert "curve" in model["effects"][0]


def test_a_sparse_signal_in_wide_data_selects_a_penalty():
    points = np.random.default_rng(0).standard_normal((1080, 1500))
    labels = (points[:, 3] + points[:, 7] > 0).astype(np.intp)
    model = fit(points[:80], labels[:80], method="auto")
    assert model.penalty > 0
    assert np.mean(predict(model, points[80:]).class_indices == labels[80:]) > 0.85


def test_a_very_large_table_is_sampled_without_changing_the_odds(monkeypatch):
    monkeypatch.setattr(evidence_models, "MAX_EVIDENCE_VALUES", 200_000)
    points, labels, _ = generate_additive(0, 12_000)
    is_kept = (labels == 0) | (np.arange(12_000) % 20 == 0)
    model = fit(points[is_kept], labels[is_kept], method="auto")
    assert "rows-sampled" in get_note_codes(model)
    assert model.training.rows == is_kept.sum()
    assert predict(model, points[is_kept]).probabilities.mean() == pytest.approx(labels[is_kept].mean(), abs=0.01)


def test_a_row_of_weight_two_counts_twice():
    points, labels, _ = generate_additive(0, 1000)
    model = fit(points, labels, weights=1.0 + 3 * labels, method="auto")
    weighted = np.average(predict(model, points).probabilities, weights=1 + 3 * labels)
    assert weighted == pytest.approx(np.average(labels, weights=1 + 3 * labels), abs=0.005)


@pytest.mark.parametrize("options", [{"ridge": 0.1}, {"penalty": 0.1}, {"max_features": 1}], ids=str)
def test_options_that_auto_selects_are_rejected(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fit([[0], [1]], [0, 1], method="auto", **options)


def test_a_threshold_needs_two_classes():
    with pytest.raises(InvalidOption, match="two classes"):
        fit([[0], [1], [2]], [0, 1, 2], method="auto", threshold=0.3)
