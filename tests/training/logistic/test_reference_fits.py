"""method=logistic against statsmodels and scikit-learn."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression

from tests.inputs import generate_input
from tests.oracles import assert_proved
from tests.training.fits import fit, predict, to_signs


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("kind", "rows"), [("gaussian", 80), ("gaussian", 3000), ("mixed", 900), ("rare-class", 4000)])
def test_no_ridge_agrees_with_statsmodels(kind, rows, weighted):
    case = generate_input(kind, rows, 5, seed=rows)
    weights = np.random.default_rng(0).integers(1, 5, rows).astype(float) if weighted else None
    model = fit(case.points, case.labels, weights, method="logistic", ridge=0.0)
    family = sm.families.Binomial()
    reference = sm.GLM(case.labels, sm.add_constant(case.points), family, freq_weights=weights).fit(tol=1e-13)
    np.testing.assert_allclose([-model.hyperplane.b, *model.hyperplane.a], reference.params, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(predict(model, case.points).probabilities, reference.fittedvalues, atol=1e-8)
    assert model.objective == pytest.approx(-reference.llf / (rows if weights is None else weights.sum()))
    assert_proved(model.certificate, case.points, to_signs(case.labels), separable=False)


def test_three_classes_agree_with_statsmodels():
    random = np.random.default_rng(0)
    points = random.standard_normal((400, 4)) * [1, 100, 0.01, 1] + [0, 0, 5, 1000]
    labels = np.argmax((points / points.std(axis=0))[:, :3] - [0, 0, 500] + random.gumbel(size=(400, 3)), axis=1)
    labels[:9] = np.arange(9) % 3
    model = fit(points, labels, method="logistic", ridge=0.0)
    reference = sm.MNLogit(labels, sm.add_constant((points - points.mean(axis=0)) / points.std(axis=0))).fit(disp=False)
    np.testing.assert_allclose(predict(model, points).probabilities, reference.predict(), atol=1e-7)
    assert [pair.separable for pair in model.pairs] == [pair.separable for pair in fit(points, labels).pairs]


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_ridge_agrees_with_scikit_learn(classes, standardize):
    points, labels = load_wine(return_X_y=True)
    points, labels = points[:, :6], labels % classes
    model = fit(points, labels, method="logistic", ridge=0.02, standardize=standardize)
    scaled = points / points.std(axis=0) if standardize else points
    reference = LogisticRegression(alpha=2 * 0.02 * len(labels), solver="newton-cholesky", tol=1e-12).fit(
        scaled, labels
    )
    expected = reference.predict_proba(scaled)
    np.testing.assert_allclose(
        predict(model, points).probabilities, expected[:, 1] if classes == 2 else expected, atol=1e-7
    )


@pytest.mark.parametrize("unit", [1e-300, 1e-160, 1e160, 1e300])
def test_the_units_change_no_probability(unit):
    case = generate_input("gaussian", 200, 3)
    plain, scaled = (fit(case.points * factor, case.labels, method="logistic") for factor in (1, unit))
    assert scaled.ridge == plain.ridge
    np.testing.assert_allclose(
        predict(scaled, case.points * unit).scores, predict(plain, case.points).scores, atol=1e-6
    )


@pytest.mark.parametrize("auto", [{}, {"penalty": "auto"}], ids=str)
def test_the_selected_ridge_and_penalty_reproduce_the_model(auto):
    random = np.random.default_rng(0)
    points = random.standard_normal((150, 40))
    labels = points[:, 0] - points[:, 1] + 0.5 * random.standard_normal(150) > 0
    chosen = fit(points, labels, method="logistic", **auto)
    again = fit(points, labels, method="logistic", ridge=chosen.ridge, penalty=chosen.penalty or 0.0)
    assert again.hyperplane == chosen.hyperplane
    assert (np.count_nonzero(chosen.hyperplane.a) < 30) == bool(auto)


def test_the_positive_class_can_be_chosen():
    case = generate_input("gaussian", 100, 2)
    default, flipped = (fit(case.points, case.labels, method="logistic", ridge=0.1, positive=label) for label in (1, 0))
    np.testing.assert_allclose(
        predict(default, case.points).probabilities, 1 - predict(flipped, case.points).probabilities
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_ridge_zero_rejects_separated_classes_and_names_the_column(http, classes):
    random = np.random.default_rng(0)
    labels = np.arange(90) % classes
    rows = [{"age": age, "ward": "general"} for age in random.integers(20, 80, 90).tolist()]
    rows[1]["ward"] = rows[1 + classes]["ward"] = "isolation"
    body = {"points": rows, "labels": labels.tolist(), "method": "logistic", "ridge": 0}
    problem = http.post("/fit", json=body).json()
    assert (problem["type"], "ward=" in problem["detail"], "age" in problem["detail"]) == ("not-separable", True, False)
    assert http.post("/fit", json=body | problem["fixes"][0]).status_code == 201
