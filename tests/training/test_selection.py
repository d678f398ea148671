"""Penalties, feature search, cross-validation and many classes."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import load_iris

from linsep import operations
from linsep.errors import InvalidOption
from linsep.model import Scorer
from linsep.points import DensePoints
from linsep.training.model_selection.folds import generate_folds
from linsep.training.rows.aggregation import aggregate_rows
from tests.inputs import generate_input
from tests.oracles import assert_proved, solve_primal
from tests.training.fits import fit, generate_irregular, make_dataset, to_signs


def get_selected_indices(model):
    return [model.features.index(name) for name in model.selected]


@pytest.mark.parametrize("seed", range(16))
def test_exact_search_finds_the_best_subset(seed):
    points, labels = generate_irregular(seed, rows=90, features=7)
    size = 1 + seed % 3
    options = {"penalty": [0.0, 0.0, 0.05][seed // 3 % 3], "method": "perceptron" if seed % 5 == 0 else "robust"}
    model = fit(points, labels, max_features=size, **options)
    best = min(solve_primal(points[:, subset], to_signs(labels), **options) for subset in combinations(range(7), size))
    assert (model.search, model.objective) == ("exact", pytest.approx(best, abs=1e-6))
    assert not np.delete(model.hyperplane.a, get_selected_indices(model)).any()
    if not model.separable:
        assert_proved(model.certificate, points[:, get_selected_indices(model)], to_signs(labels), separable=False)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_the_separating_subset_of_maximum_margin_is_selected(seed, standardize):
    random = np.random.default_rng(seed)
    labels = np.arange(20) % 2
    points = (random.standard_normal((20, 8)) + 2.5 * labels[:, None]) * random.uniform(0.2, 5, 8)
    scaled = points / points.std(axis=0) if standardize else points
    margins = {
        subset: fit(scaled[:, subset], labels, standardize=False).margin or 0 for subset in combinations(range(8), 3)
    }
    assert sum(margin > 0 for margin in margins.values()) > 5
    assert tuple(get_selected_indices(fit(points, labels, max_features=3, standardize=standardize))) == max(
        margins, key=margins.get
    )


def test_the_heuristic_finds_planted_features():
    random = np.random.default_rng(0)
    points = random.standard_normal((400, 120))
    planted = [3, 40, 41, 77, 119]
    model = fit(points, points[:, planted].sum(axis=1) + 0.3 * random.standard_normal(400) > 0, max_features=5)
    assert (model.search, get_selected_indices(model)) == ("heuristic", planted)


@pytest.mark.parametrize(("rows", "features"), [(100, 60), (60, 400)])
def test_an_automatic_penalty_beats_none_where_few_features_matter(rows, features):
    points = np.random.default_rng(1).standard_normal((rows + 2000, features))
    labels = (points[:, 0] + points[:, 1] > 0).astype(np.intp)
    models = [fit(points[:rows], labels[:rows], penalty=penalty) for penalty in ("auto", 0.0)]
    chosen, plain = (
        operations.evaluate_model(
            make_dataset(points[rows:], labels[rows:]), Scorer.from_document(model).additive_model
        ).accuracy
        for model in models
    )
    assert chosen > plain + 0.1
    assert fit(points[:rows], labels[:rows], penalty=models[0].penalty).hyperplane == models[0].hyperplane


@pytest.mark.parametrize("options", [{}, {"penalty": "auto"}, {"max_features": 1}], ids=str)
def test_cross_validation_of_pure_noise_stays_near_a_half(options):
    """Choosing the one best of 300 features outside the folds would score about 70%."""
    sets = [np.random.default_rng(seed).standard_normal((40, 300)) for seed in range(5)]
    scores = [fit(points, np.arange(40) % 2, cv=4, **options).cross_validation.accuracy for points in sets]
    assert 0.38 < np.mean(scores) < 0.6


def test_cross_validation_equals_separate_fits_of_each_fold():
    case = generate_input("gaussian", 90, 4)
    report = fit(case.points, case.labels, cv=3, repeats=2, seed=7, penalty=0.05).cross_validation
    expected = []
    for fold in generate_folds(aggregate_rows(make_dataset(case.points, case.labels)).canonical, 3, 2, 7):
        held_out = np.isin(np.arange(90), fold.held_out.row_numbers)
        assert case.labels[held_out].sum() == case.labels.sum() // 3
        hyperplane = fit(case.points[~held_out], case.labels[~held_out], penalty=0.05).hyperplane
        expected.append(np.mean((case.points[held_out] @ hyperplane.a > hyperplane.b) == case.labels[held_out]))
    assert [fold.accuracy for fold in report.folds] == pytest.approx(expected)
    assert report.accuracy == pytest.approx(np.mean(expected))


def test_too_few_rows_for_the_folds():
    with pytest.raises(InvalidOption, match="class 1 has only 2"):
        fit([[0], [1], [2], [3], [4]], [0, 0, 0, 1, 1], cv=3)
    with pytest.raises(InvalidOption, match="two rows of each class"):
        fit([[0], [1], [2]], [0, 0, 1], penalty="auto")


def test_iris_is_fitted_pair_by_pair():
    points, labels = load_iris(return_X_y=True)
    model = fit(points, labels)
    assert (model.separable, model.hyperplane) == (False, None)
    assert [(pair.negative, pair.positive, pair.separable) for pair in model.pairs] == [
        (0, 1, True),
        (0, 2, True),
        (1, 2, False),
    ]
    assert model.pairs[2].objective == pytest.approx(0.112)
    assert_proved(model.pairs[2].certificate, points, to_signs(labels == 2), separable=False)
    predictions = Scorer.from_document(model).additive_model.predict(DensePoints(points))
    predicted = predictions.class_indices
    scores = predictions.scores
    assert (predicted != labels).sum() == model.training.errors <= 3
    assert (np.sort(scores.round(), axis=1) == [0, 1, 2]).all()


def test_all_pairs_use_one_feature_subset():
    points, labels = load_iris(return_X_y=True)
    objectives = {
        subset: sum(pair.objective for pair in fit(points[:, subset], labels).pairs)
        for subset in combinations(range(4), 2)
    }
    assert tuple(get_selected_indices(fit(points, labels, max_features=2))) == min(objectives, key=objectives.get)


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_a_tied_vote_goes_to_the_larger_sum_of_distances(unit):
    model = fit([[0], [1], [2]], [0, 1, 2])
    hyperplanes = [{"a": [5.0], "b": -5 * unit}, {"a": [1.0], "b": 2 * unit}, {"a": [1.0], "b": -7 * unit}]
    pairs = [
        pair.model_copy(update={"hyperplane": type(pair.hyperplane)(**hyperplane)})
        for pair, hyperplane in zip(model.pairs, hyperplanes, strict=True)
    ]
    # At 0, class 1 beats 0 by a distance of 1, 0 beats 2 by 2, and 2 beats 1 by 7: the sums are 1, -6 and 5.
    predictions = Scorer.from_document(model.model_copy(update={"pairs": pairs})).additive_model.predict(
        DensePoints(np.zeros((1, 1)))
    )
    predicted = predictions.class_indices
    scores = predictions.scores
    assert predicted.tolist() == [2]
    assert 0.5 < scores[0, 1] < scores[0, 0] < scores[0, 2] < 1.5


@pytest.mark.parametrize("seed", range(4))
def test_exact_search_finds_two_nearly_equal_columns(seed):
    random = np.random.default_rng(seed)
    start = 1.7e9 + random.integers(10**8, size=200)
    duration = random.integers(1, 21, size=200)
    noise = random.standard_normal((200, 4)) + (duration > 10)[:, None]
    model = fit(np.column_stack([start, start + duration, noise]), duration > 10, max_features=2)
    assert (model.search, model.selected, model.separable) == ("exact", ["x1", "x2"], True)


@pytest.mark.parametrize("seed", range(6))
def test_equal_margins_of_any_size_choose_the_same_features(seed):
    labels = np.arange(20) % 2
    points = np.random.default_rng(seed).standard_normal((20, 8)) + 2.5 * labels[:, None]
    chosen = [
        fit(points, labels, margins=np.full(20, size), method="perceptron", max_features=3).selected
        for size in (0.1, 1, 10)
    ]
    assert chosen[0] == chosen[1] == chosen[2]
