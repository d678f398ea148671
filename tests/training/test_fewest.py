"""`method=fewest-errors` against brute force, and against the other methods."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.optimize import minimize
from sklearn.datasets import load_iris

from linsep import operations
from linsep.points import SparsePoints
from linsep.runtime import deadline
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.training.methods.fewest_errors import budget
from tests import brute_force
from tests.inputs import generate_input
from tests.training.fits import compute_margins, fit, generate_irregular, get_note_codes, make_dataset

METHOD = {"method": "fewest-errors"}
HARD = generate_input("overlapping", 400, 12)


def find_misclassified_rows(model, points, labels):
    return np.flatnonzero((points @ model.hyperplane.a - model.hyperplane.b > 0) != labels).tolist()


def build_sign_options(directions):
    names = np.array([f"x{k + 1}" for k in range(len(directions))])
    return {"increasing": names[directions > 0].tolist() or None, "decreasing": names[directions < 0].tolist() or None}


@pytest.fixture
def low_work_limit(monkeypatch):
    monkeypatch.setattr(budget, "MAX_PAIR_WORK", 0.1)


@pytest.fixture
def fake_clock(monkeypatch):
    """Advance by a millisecond on each call, so that a deadline expires at the same step on any machine."""
    calls = count()
    monkeypatch.setattr(deadline, "time", type("Clock", (), {"monotonic": lambda: next(calls) / 1000}))


@pytest.mark.parametrize("seed", range(108))
def test_objective_and_lower_bound_equal_brute_force(seed):
    points, signs, weights = brute_force.make_small_input(seed)
    directions = np.random.default_rng(seed).integers(-1, 2, points.shape[1]) * (seed % 4 == 0)
    model = fit(points, signs > 0, weights, **METHOD, **build_sign_options(directions))
    assert (
        model.objective
        == model.lower_bound
        == float(brute_force.find_fewest_errors(points, signs, weights, directions))
    )
    assert model.optimal
    assert model.given_up == find_misclassified_rows(model, points, signs > 0)
    assert model.objective == float(sum(map(brute_force.to_decimal_fraction, weights[model.given_up])))
    assert (model.hyperplane.a * directions >= 0).all()


@pytest.mark.parametrize("directions", [[0, 0, 0], [1, 1, -1], [-1, 1, 0]])
def test_the_hyperplane_has_the_maximum_margin_on_correctly_classified_rows(directions):
    case = generate_input("overlapping", 40, 3)
    directions = np.array(directions)
    model = fit(case.points, case.labels, **METHOD, **build_sign_options(directions))
    correct_rows = np.delete(np.arange(40), model.given_up)
    scale = case.points.std(axis=0)
    G = np.column_stack([case.points, -np.ones(40)])[correct_rows] * (2 * case.labels[correct_rows, None] - 1)
    reference = minimize(
        lambda w: np.sum((w[:-1] * scale) ** 2),
        np.zeros(4),
        bounds=[(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (*directions, 0)],
        constraints={"type": "ineq", "fun": lambda w: G @ w - 1},
        tol=1e-10,
    )
    assert [*model.hyperplane.a, model.hyperplane.b] == pytest.approx(reference.x, rel=1e-4, abs=1e-6)


def test_separable_data_gives_the_robust_hyperplane():
    case = generate_input("separable", 300, 6)
    model = fit(case.points, case.labels, **METHOD)
    assert model.hyperplane.a == pytest.approx(fit(case.points, case.labels).hyperplane.a)
    assert (model.objective, model.lower_bound, model.optimal, model.given_up) == (0, 0, True, [])
    assert model.separable and model.margin > 0


def test_the_known_optimum_of_versicolor_against_the_rest_is_found_and_proved():
    points, species = load_iris(return_X_y=True)
    model = fit(points, species == 1, **METHOD)
    assert (model.objective, model.lower_bound, model.training.errors) == (25, 25, 25)
    assert "optimal" in get_note_codes(model)
    assert fit(np.delete(points, model.given_up, axis=0), np.delete(species == 1, model.given_up)).separable


@pytest.mark.parametrize("seed", range(12))
def test_errors_lie_between_the_lower_bound_and_those_of_the_linear_programs(seed, low_work_limit):
    points, labels = generate_irregular(seed)
    model = fit(points, labels, **METHOD)
    others = [fit(points, labels, method=method).training.errors for method in ("robust", "perceptron")]
    assert (0 if model.separable else 1) <= model.lower_bound <= model.objective == model.training.errors <= min(others)
    assert abs(compute_margins(model, points, labels)).min() > 1 - 1e-6


def test_the_default_work_limit_is_deterministic(low_work_limit):
    first, second = (fit(HARD.points, HARD.labels, **METHOD) for _ in range(2))
    assert first.model_dump(exclude={"created_at", "solver"}) == second.model_dump(exclude={"created_at", "solver"})
    assert not first.optimal and "bound-open" in get_note_codes(first)


def test_a_time_limit_raises_the_lower_bound_and_drives_progress(low_work_limit, fake_clock):
    default = fit(HARD.points, HARD.labels, **METHOD)
    fractions = []
    longer = operations.fit_model(HARD.to_dataset(), FitOptions(**METHOD, time_limit=3), Deadline(3), fractions.append)
    assert longer.objective <= default.objective and longer.lower_bound > default.lower_bound
    assert fractions == sorted(fractions) and fractions[-1] == 1 and np.diff(fractions).max() < 0.1


def test_a_hard_pair_gets_the_time_that_later_pairs_do_not_need(fake_clock):
    far = np.repeat([[50.0], [100.0], [150.0]], 12, axis=1)
    data = make_dataset(np.vstack([HARD.points, far]), [*HARD.labels, 2, 3, 4])
    limit = Deadline(2)
    fractions = []
    model = operations.fit_model(data, FitOptions(**METHOD, time_limit=2), limit, fractions.append)
    assert [pair.optimal for pair in model.pairs] == [False] + [True] * 9
    assert limit.remaining < 0.3 and fractions == sorted(fractions)


@pytest.mark.parametrize("seconds", [1e-9, 0.02, 0.1, 0.4])
@pytest.mark.parametrize("classes", [2, 4])
def test_a_timeout_returns_the_incumbent(seconds, classes, fake_clock):
    labels = HARD.labels + (classes - 2) * (HARD.points[:, 0] > 0)
    options = FitOptions(**METHOD, time_limit=seconds, cv=3)
    model = operations.fit_model(make_dataset(HARD.points, labels), options, Deadline(seconds))
    assert model.cross_validation.accuracy > 0.6
    assert all(part.lower_bound <= part.objective == len(part.given_up) for part in model.pairs or [model])


@pytest.mark.parametrize("fold_options", [{"cv": 3}, {"probabilities": True}])
def test_folds_after_the_deadline_are_skipped(fold_options):
    labels = HARD.labels + 2 * (HARD.points[:, 0] > 0)
    options = FitOptions(**METHOD, time_limit=1, **fold_options)
    model = operations.fit_model(make_dataset(HARD.points, labels), options, Deadline(1, spent=5))
    assert len(model.cross_validation.folds) == 1
    assert "folds-left-out" in [note.code for note in model.notes]
    assert all(pair.lower_bound <= pair.objective == len(pair.given_up) for pair in model.pairs)


@pytest.mark.parametrize("limit", [60, 500])
def test_the_certificate_stops_growing_at_its_limit(monkeypatch, limit):
    points = np.random.default_rng(2).standard_normal((40, 6)).round(2)
    labels = np.arange(40) % 2
    unbounded = fit(points, labels, **METHOD).bound_certificate.tree
    monkeypatch.setattr(budget, "MAX_CERTIFICATE_SIZE", limit)
    bounded = fit(points, labels, **METHOD).bound_certificate.tree

    def count_numbers(tree):
        return sum(len(rows) + 1 for node in tree if not isinstance(node, int) for rows in node.witnesses)

    assert limit / 4 < count_numbers(bounded) <= limit < count_numbers(unbounded)


def test_many_rows_get_a_nontrivial_lower_bound(low_work_limit):
    case = generate_input("overlapping", 6000, 2)
    model = fit(case.points, case.labels, **METHOD)
    assert 20 < model.lower_bound < model.objective < fit(case.points, case.labels).training.errors


def test_a_wide_sparse_matrix_is_searched_a_few_columns_at_a_time(low_work_limit):
    random = np.random.default_rng(0)
    points = (random.random((1500, 350)) < 0.02) * 1.0
    labels = points @ random.standard_normal(350) + 2 * random.standard_normal(1500) > 0
    data = replace(make_dataset(points, labels), points=SparsePoints(points))
    model = operations.fit_model(data, FitOptions(**METHOD), Deadline())
    assert 1 <= model.lower_bound <= model.objective < fit(points, labels).training.errors
    assert model.given_up == find_misclassified_rows(model, points, labels)


def test_each_pair_has_its_own_error_count_with_input_row_numbers():
    points, labels = np.array([[0, 1, 9, 2, 8, 10, 11, 20, 21]]).T, np.array([0, 0, 0, 1, 1, 1, 1, 2, 2])
    model = fit(points, labels, **METHOD)
    assert [(pair.objective, pair.lower_bound, pair.given_up) for pair in model.pairs] == [
        (1, 1, [2]),
        (0, 0, []),
        (0, 0, []),
    ]
    assert model.lower_bound is model.objective is None


def test_the_hyperplane_is_zero_if_a_constant_classifier_is_optimal():
    model = fit([[0], [1], [2], [3], [4]], [1, 1, 0, 1, 1], **METHOD)
    assert (model.hyperplane.a, model.given_up, model.optimal) == ([0], [2], True)
    assert "zero-plane" in get_note_codes(model)


@pytest.mark.parametrize("points", [[[1], [1], [1], [1]], [[0], [0], [1], [1]]])
def test_half_the_rows_are_errors_if_every_point_has_both_labels(points):
    model = fit(points, [0, 1, 0, 1], **METHOD)
    assert model.objective == model.lower_bound == model.training.errors == 2


def test_weight_ratios_may_exceed_the_range_of_a_double():
    model = fit([[0], [1], [2], [3], [4]], [1, 0, 1, 0, 1], np.array([1e200, 1e-200, 1e200, 1e150, 1e150]), **METHOD)
    assert model.objective == model.lower_bound == 1e150


@pytest.mark.parametrize(
    "option", [{"penalty": 1}, {"max_features": 1}, {"curves": "auto"}, {"threshold": 0.3}, {"intercept": False}]
)
def test_options_that_the_bound_does_not_cover_are_rejected(option):
    with pytest.raises(ValidationError, match=f"fewest-errors .*{next(iter(option))}"):
        FitOptions(**METHOD, **option)
