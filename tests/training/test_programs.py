"""Each program against its plain primal."""

from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.svm import SVC

from linsep.errors import NotSeparable
from tests.inputs import generate_input
from tests.oracles import assert_proved, solve_primal
from tests.training.fits import (
    compute_margins,
    compute_robust_objective,
    fit,
    generate_irregular,
    get_note_codes,
    to_signs,
)


def to_approx(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("seed", range(90))
def test_robust_optimum_is_found_attained_and_proved(seed):
    points, labels = generate_irregular(seed)
    model = fit(np.asfortranarray(points) if seed % 4 == 0 else points, labels)
    assert model.objective == to_approx(solve_primal(points, to_signs(labels)))
    assert compute_robust_objective(model, points, labels) == to_approx(model.objective)
    assert model.separable == (model.objective == 0)
    assert_proved(model.certificate, points, to_signs(labels), model.separable)


@pytest.mark.parametrize(
    "kind", ["gaussian", "mixed", "heavy-tailed", "one-hot", "repeats", "rare-class", "barely-inseparable"]
)
def test_tall_data_of_every_kind(kind):
    case = generate_input(kind, 3000, 10, seed=5)
    model = fit(case.points, case.labels)
    assert model.objective == to_approx(solve_primal(case.points, to_signs(case.labels)))
    assert compute_robust_objective(model, case.points, case.labels) == to_approx(model.objective)


@pytest.mark.parametrize("seed", range(100, 160))
def test_weights_margins_and_penalties(seed):
    points, labels = generate_irregular(seed)
    random = np.random.default_rng(seed)
    method = ["robust", "perceptron"][seed % 2]
    options = {
        "weights": random.lognormal(0, 1, len(labels)) if random.random() < 0.6 else None,
        "margins": random.uniform(0.1, 5, len(labels)) if method == "perceptron" and random.random() < 0.6 else None,
        "penalty": float(random.choice([0, 0.003, 0.1, 5])),
        "standardize": bool(random.random() < 0.6),
    }
    model = fit(points, labels, method=method, **options)
    assert model.objective == to_approx(solve_primal(points, to_signs(labels), method, **options))
    assert "rounding" not in get_note_codes(model)
    assert_proved(model.certificate, points, to_signs(labels), model.separable)


def generate_separable(seed):
    points, _ = generate_irregular(seed, rows=[8, 60, 700][seed % 3])
    points[:, 0] = np.random.default_rng(seed).standard_normal(len(points)).round(3)
    scores = (points / (points.std(axis=0) + 1)) @ np.random.default_rng(seed).uniform(0.5, 1, points.shape[1])
    return points, (scores > np.median(scores)).astype(np.intp)


@pytest.mark.parametrize("seed", range(24))
def test_gap_and_artificial_programs(seed):
    points, labels = generate_separable(seed)
    standardize = seed % 4 > 0
    margins = np.random.default_rng(seed).uniform(0.1, 5, len(labels))
    gap = fit(points, labels, method="gap", standardize=standardize)
    assert gap.objective == to_approx(solve_primal(points, to_signs(labels), "gap", standardize=standardize))
    assert -2 * compute_margins(gap, points, labels).min() == to_approx(gap.objective)
    assert (np.abs(gap.hyperplane.a) * (points.std(axis=0) if standardize else 1)).max() <= 1 + 1e-9
    artificial = fit(points, labels, margins=margins, method="artificial")
    assert artificial.objective == to_approx(solve_primal(points, to_signs(labels), "artificial", margins=margins))
    assert (compute_margins(artificial, points, labels) / margins).min() == to_approx(1)


@pytest.mark.parametrize("method", ["gap", "artificial"])
def test_gap_and_artificial_reject_inseparable_data(method):
    with pytest.raises(NotSeparable, match=r"robust.*/separability"):
        fit([[0], [2], [1]], [1, 1, 0], method=method)


@pytest.mark.parametrize(("rows", "features"), [(10, 2), (60, 4), (40, 12), (1500, 8), (20, 200), (400, 260)])
@pytest.mark.parametrize("standardize", [True, False])
def test_separable_data_gets_the_maximum_margin(rows, features, standardize):
    random = np.random.default_rng(rows)
    points = random.standard_normal((rows, features))
    labels = (points[:, :2].sum(axis=1) > 0).astype(np.intp)
    points[:, 0] += 0.2 * labels
    points *= random.uniform(0.5, 2, features)
    scales = points.std(axis=0) if standardize else np.ones(features)
    reference = SVC(kernel="linear", C=1e8, tol=1e-9).fit(points / scales, labels)
    model = fit(points, labels, standardize=standardize)
    np.testing.assert_allclose(
        model.hyperplane.a * scales, reference.coef_[0], atol=1e-4 * np.abs(reference.coef_).max()
    )
    assert model.margin == to_approx(compute_margins(model, points, labels).min() / np.linalg.norm(model.hyperplane.a))


@pytest.mark.parametrize("seed", range(12))
def test_the_max_margin_hyperplane_does_not_depend_on_row_order(seed):
    points, labels = generate_separable(seed)
    order = np.random.default_rng(seed).permutation(len(labels))
    first, second = fit(points, labels), fit(points[order], labels[order])
    np.testing.assert_allclose(
        compute_margins(first, points, labels), compute_margins(second, points, labels), rtol=1e-6
    )


def test_wdbc_is_separable():
    points, labels = load_breast_cancer(return_X_y=True)
    model = fit(points, labels)
    assert (model.separable, model.objective, model.training.errors) == (True, 0, 0)
    assert_proved(model.certificate, points, to_signs(labels), separable=True)


@pytest.mark.parametrize("rows", [2, 40, 4000])
def test_equal_means_give_a_nonzero_hyperplane(rows):
    half = np.random.default_rng(rows).integers(-9, 10, (rows, 3)) + 0.0
    points, labels = np.vstack([half, -half]) + 5, np.tile(np.arange(rows) % 2, 2)
    model = fit(points, labels)
    assert model.objective == to_approx(2) == compute_robust_objective(model, points, labels)
    assert any(model.hyperplane.a)
    assert "equal-means" in get_note_codes(model)


def test_a_zero_hyperplane_gets_a_note():
    assert "zero-plane" in get_note_codes(fit([[0], [1], [2], [3]], [0, 1, 0, 1], penalty=9.0))
    assert "zero-plane" in get_note_codes(fit([[0], [1], [2], [3], [4]], [0, 0, 0, 1, 0], method="perceptron"))


def test_an_offset_that_raises_the_rounded_objective_gets_a_note():
    note_count = 0
    for seed in range(8):
        labels = np.arange(200) % 2
        points = np.random.default_rng(seed).integers(0, 40, (200, 2)) + 20.0 * labels[:, None]
        near, far = fit(points, labels), fit(points + 1e15, labels)
        assert far.objective == to_approx(near.objective)
        assert "rounding" not in get_note_codes(near)
        a, b = [Fraction(weight) for weight in far.hyperplane.a], Fraction(far.hyperplane.b)
        g = to_signs(labels) * ((points.astype(int).astype(object) + 10**15) @ a - b).astype(float)
        if np.maximum(1 - g, 0).sum() / 100 > far.objective + 1e-7:
            assert "rounding" in get_note_codes(far)
            note_count += 1
    assert note_count >= 4


@pytest.mark.parametrize("fraction", [0.001, 0.1])
@pytest.mark.parametrize("sentinel", [1e30, -1e30])
@pytest.mark.parametrize("one_class", [True, False])
def test_a_sentinel_does_not_hide_the_optimum(fraction, sentinel, one_class):
    """Beyond a million, a larger sentinel changes the optimum by less than the tolerance."""
    case = generate_input("gaussian", 1500, 4)
    marked = (np.arange(1500) % round(1 / fraction) < 2) & (case.labels == case.labels[0] if one_class else True)
    points, clipped = case.points.copy(), case.points.copy()
    points[marked, 1], clipped[marked, 1] = sentinel, np.sign(sentinel) * 1e5
    model = fit(points, case.labels)
    assert model.objective == pytest.approx(solve_primal(clipped, to_signs(case.labels)), abs=1e-4)
    assert compute_robust_objective(model, points, case.labels) == to_approx(model.objective)
