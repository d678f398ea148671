"""Curves and signs."""

import numpy as np
import pytest

from linsep.errors import InvalidOption, NotSeparable
from linsep.training.features.knots import choose_knots
from tests.oracles import assert_proved, solve_primal
from tests.training.fits import fit, generate_irregular, predict, to_signs


def generate_nonlinear(seed, rows=400):
    """The log odds are quadratic in the first column, and increasing in the second."""
    random = np.random.default_rng(seed)
    points = random.standard_normal((rows, 4))
    return points, (2 * points[:, 0] ** 2 + points[:, 1] + 0.7 * random.standard_normal(rows) > 1.5).astype(np.intp)


@pytest.mark.parametrize("method", ["robust", "perceptron"])
def test_the_optimum_with_curves_is_that_of_their_ramps(method):
    points, labels = generate_nonlinear(0, rows=150)
    model = fit(points, labels, method=method, curves=["x1", "X2"])
    knots = {effect.column: effect.curve.knots for effect in model.effects if effect.curve}
    assert (sorted(knots), model.hyperplane) == (["x1", "x2"], None)
    basis = [
        np.interp(x, column_knots, row)
        for x, column_knots in zip(points.T, map(knots.get, sorted(knots)), strict=False)
        for row in np.eye(len(column_knots))
    ]
    assert model.objective == pytest.approx(
        solve_primal(np.column_stack([*basis, points[:, 2:]]), to_signs(labels), method)
    )
    slacks = np.maximum(1 - to_signs(labels) * predict(model, points).scores, 0)
    costs = 1 / np.bincount(labels)[labels] if method == "robust" else np.ones(len(labels))
    assert costs @ slacks == pytest.approx(model.objective)


@pytest.mark.parametrize("method", ["robust", "artificial", "gap", "logistic", "auto"])
def test_the_verdict_is_about_the_rows_as_sent(method):
    points = np.arange(12.0)[:, None].repeat(3, axis=0)
    labels = ((points[:, 0] > 3) & (points[:, 0] < 8)).astype(np.intp)
    model = fit(points, labels, method=method, curves="auto")
    assert (model.separable, model.training.errors, model.margin) == (False, 0, None)
    assert_proved(model.certificate, points, to_signs(labels), separable=False)


@pytest.mark.parametrize("seed", range(16))
def test_bounded_programs_agree_with_linprog(seed):
    points, labels = generate_irregular(seed, rows=[30, 700][seed % 2], features=6)
    directions = np.random.default_rng(seed).integers(-1, 2, 6)
    options = {"method": ["robust", "perceptron"][seed // 2 % 2], "penalty": [0.0, 0.02][seed // 4 % 2]}
    increasing, decreasing = ((np.flatnonzero(directions == side) + 1).tolist() for side in (1, -1))
    model = fit(points, labels, increasing=increasing, decreasing=decreasing, **options)
    bounds = {"lower": np.where(directions > 0, 0, -np.inf), "upper": np.where(directions < 0, 0, np.inf)}
    assert model.objective == pytest.approx(solve_primal(points, to_signs(labels), **options, **bounds), abs=1e-6)
    assert (directions * model.hyperplane.a >= 0).all()
    assert model.separable == fit(points, labels).separable


@pytest.mark.parametrize("curves", ["none", "auto"])
@pytest.mark.parametrize("method", ["robust", "perceptron", "logistic", "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_a_monotone_column_is_monotone_beyond_the_training_range_too(seed, method, curves):
    points, labels = generate_nonlinear(seed, rows=200)
    model = fit(points, labels, method=method, curves=curves, increasing=["x1", "x2"], decreasing=["x3"])
    sweep = np.concatenate([[-1e9], np.linspace(-6, 6, 241), [1e9]])
    for column, direction in enumerate([1, 1, -1]):
        probe = np.tile(points[seed], (len(sweep), 1))
        probe[:, column] = sweep
        increments = direction * np.diff(predict(model, probe).scores)
        assert increments.min() >= -1e-12
        assert column != 1 or increments.sum() > 0.5


def test_knots_find_a_step_in_a_thin_tail():
    random = np.random.default_rng(0)
    values = np.where(random.random(5000) < 0.9, 0, random.lognormal(5, 2, 5000).round())
    labels = (values > 3000) | (random.random(5000) < 0.1)
    knots = choose_knots(values, labels.astype(np.intp), np.ones(5000), segment_count=5)
    below, above = knots[knots <= 3000].max(), knots[knots > 3000].min()
    assert ((values > below) & (values < above)).sum() <= 3
    assert len(choose_knots(values, random.integers(2, size=5000), np.ones(5000), segment_count=5)) <= 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"curves": ["x9"]}, "'x9' is not a column"),
        ({"increasing": ["x1"], "decreasing": [1]}, "both increasing and decreasing"),
    ],
)
def test_invalid_curve_and_sign_columns_are_rejected(options, message):
    with pytest.raises(InvalidOption, match=message):
        fit(*generate_nonlinear(0, rows=20), **options)


def test_signs_need_two_classes():
    with pytest.raises(InvalidOption, match="there are 3"):
        fit([[0], [1], [2]], [0, 1, 2], increasing=["x1"])


@pytest.mark.parametrize("method", ["gap", "artificial"])
def test_the_refusal_of_inseparable_curves_names_the_redundant_ramps(method):
    random = np.random.default_rng(0)
    column = random.normal(size=200)
    with pytest.raises(NotSeparable) as caught:
        fit(np.column_stack([column, column / 3]), random.integers(2, size=200), method=method, curves="auto")
    assert all(" from " in name for name in caught.value.members["redundant"])
