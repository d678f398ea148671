"""Folds, metrics, calibration, and the notes that use them."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_iris

from linsep import operations
from linsep.errors import InvalidOption
from linsep.model import Scorer
from linsep.training.model_selection.folds import generate_folds
from tests.inputs import generate_input
from tests.training.fits import fit, get_note_codes, make_dataset, predict


@pytest.mark.parametrize("options", [{}, {"penalty": "auto"}], ids=str)
def test_duplicate_rows_do_not_leak_into_other_folds(options):
    sets = [np.tile(np.random.default_rng(seed).standard_normal((60, 40)), (3, 1)) for seed in range(4)]
    scores = [fit(points, np.tile(np.arange(60) % 2, 3), cv=5, **options).cross_validation.accuracy for points in sets]
    assert 0.38 < np.mean(scores) < 0.62


def test_rows_that_are_equal_by_chance_are_divided_among_folds():
    """Every new row will be one of these four points, so holding a whole point out would understate the model."""
    category = np.arange(200) % 4
    assert fit(np.eye(4)[category], category % 2, cv=5).cross_validation.accuracy == 1


@pytest.mark.parametrize("seed", range(5))
def test_groups_and_duplicate_rows_stay_in_one_fold(seed):
    random = np.random.default_rng(seed)
    source, groups = random.integers(400, size=200), random.integers(150, size=200)
    labels = source % 3
    data = replace(make_dataset(random.standard_normal((400, 4))[source], labels), groups=groups)
    fold_indices = np.full(200, -1)
    for fold in generate_folds(data, 4, 1, seed):
        fold_indices[fold.held_out.row_numbers] = fold.number
    for keys in (source, groups):
        assert len(set(zip(keys, fold_indices, strict=True))) == len(set(keys))
    assert len(set(fold_indices)) == 4


@pytest.mark.parametrize("given", ["column", "list"])
def test_groups_over_http(http, given):
    """Each patient has five nearly equal rows and a label by chance."""
    random = np.random.default_rng(0)
    points = random.standard_normal((40, 30)).repeat(5, axis=0) + 0.01 * random.standard_normal((200, 30))
    patients = [f"p{row // 5}" for row in range(200)]
    body = {"points": points.tolist(), "labels": (np.arange(200) // 5 % 2).tolist(), "cv": 5, "repeats": 4}
    grouped = {"groups": patients}
    if given == "column":
        grouped = {"points": [[*row, name] for row, name in zip(body["points"], patients, strict=True)], "groups": 31}
    by_row, by_group = (http.post("/fit", json=body | more).json() for more in ({}, grouped))
    assert by_row["cross_validation"]["accuracy"] > 0.95
    assert by_group["cross_validation"]["accuracy"] < 0.7
    assert by_group["hyperplane"]["a"] == pytest.approx(by_row["hyperplane"]["a"])
    assert "one group" in http.post("/fit", json=body | {"groups": ["all"] * 200}).json()["detail"]


def test_cross_validation_is_weighted():
    points, labels = [[0], [1], [2], [3], [4], [5]] * 2 + [[5], [0]] * 6, [0, 0, 0, 1, 1, 1] * 2 + [0, 1] * 6
    assert fit(points, labels, np.repeat([1000.0, 1.0], 12), cv=3).cross_validation.accuracy == pytest.approx(
        1000 / 1001
    )


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("options", [{"method": "logistic"}, {"probabilities": True}], ids=str)
def test_metrics_agree_with_scikit_learn(classes, options):
    random = np.random.default_rng(classes)
    points = random.integers(4, size=(300, 3))
    weights = random.uniform(0.1, 3, 300)
    labels = np.argmax(points[:, :classes] + 2 * random.gumbel(size=(300, classes)), axis=1)
    model = fit(points, labels, **options)
    evaluation = operations.evaluate_model(
        make_dataset(points, labels, weights), Scorer.from_document(model).additive_model
    )
    predictions = predict(model, points)
    ranks = predictions.scores if classes == 2 else predictions.probabilities
    assert [evaluation.accuracy, evaluation.balanced_accuracy, evaluation.auc, evaluation.log_loss] == pytest.approx(
        [
            metrics.accuracy_score(labels, predictions.class_indices, sample_weight=weights),
            metrics.balanced_accuracy_score(labels, predictions.class_indices, sample_weight=weights),
            metrics.roc_auc_score(labels, ranks, sample_weight=weights, multi_class="ovr"),
            metrics.log_loss(labels, predictions.probabilities, sample_weight=weights),
        ]
    )


@pytest.mark.parametrize(("rows", "features"), [(2000, 5), (80, 60)])
def test_a_linear_programs_probabilities_are_calibrated_on_new_rows(rows, features):
    """The wide case is separable, so calibrating on training scores would give probabilities of 0 and 1."""
    errors = [
        compute_calibration_errors(generate_input("gaussian", rows + 20_000, features, seed), rows) for seed in range(5)
    ]
    assert np.abs(np.mean(errors, axis=0)).max() < 1 / np.sqrt(rows)


def compute_calibration_errors(case, rows):
    """Return the mean probability minus the positive rate, in each tercile of the rows that were not fitted."""
    model = fit(case.points[:rows], case.labels[:rows], probabilities=True)
    assert model.hyperplane == fit(case.points[:rows], case.labels[:rows]).hyperplane
    p = predict(model, case.points[rows:]).probabilities
    labels = case.labels[rows:]
    assert metrics.log_loss(labels, p) < 0.75
    return [p[third].mean() - labels[third].mean() for third in np.array_split(np.argsort(p), 3)]


def test_pairs_of_classes_give_one_probability_for_each_class():
    points, labels = load_iris(return_X_y=True)
    model = fit(points, labels, probabilities=True)
    assert metrics.log_loss(labels, predict(model, points).probabilities) < 0.15
    assert model.cross_validation.log_loss < 0.25


@pytest.mark.parametrize("method", ["robust", "logistic"])
def test_a_threshold_decides_the_labels_and_the_errors(method):
    case = generate_input("gaussian", 300, 3)
    model, default = (fit(case.points, case.labels, method=method, threshold=level) for level in (0.05, 0.5))
    predictions = predict(model, case.points)
    assert (predictions.class_indices == (predictions.probabilities > 0.05)).all()
    assert model.training.errors == (predictions.class_indices != case.labels).sum()
    assert model.cross_validation.accuracy < default.cross_validation.accuracy - 0.05


def test_probabilities_need_rows_to_hold_out():
    with pytest.raises(InvalidOption, match="class 1"):
        fit([[0], [1], [2]], [0, 0, 1], probabilities=True)


def test_coarse_scores_and_overfitting_get_notes_that_suggest_auto():
    random = np.random.default_rng(0)
    indicators = random.integers(2, size=(3000, 12))
    labels = random.random(3000) < 0.15 + 0.6 * indicators[:, 0] + 0.02 * indicators[:, 1:6].sum(axis=1)
    assert "coarse-scores" in get_note_codes(fit(indicators, labels))
    wide, tall = generate_input("gaussian", 120, 30), generate_input("gaussian", 3000, 30)
    for options in ({}, {"cv": 5}):
        [note] = [note for note in fit(wide.points, wide.labels, **options).notes if note.code == "overfitting"]
        assert "method=auto" in note.message
    for model in (
        fit(tall.points, tall.labels),
        fit(indicators, labels, method="auto"),
        fit(wide.points, wide.labels, method="auto"),
    ):
        assert not {"coarse-scores", "overfitting"} & set(get_note_codes(model))
