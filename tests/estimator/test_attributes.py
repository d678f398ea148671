"""The fitted attributes, and the agreement of the outputs with each other."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags

from linsep.estimator import LinsepClassifier

X, Y = make_classification(200, 5, n_redundant=0, weights=[0.8], flip_y=0.1, shuffle=False, random_state=0)
IRIS_X, IRIS_Y = load_iris(return_X_y=True)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"probabilities": True},
        {"threshold": 0.2, "positive": 0},
        {"method": "firth", "threshold": 0.7},
        {"ignore": [2]},
    ],
    ids=str,
)
def test_the_coefficients_give_the_decision_function_whose_sign_is_the_prediction(parameters):
    classifier = LinsepClassifier(**parameters).fit(X, Y)
    assert (classifier.coef_.shape, classifier.intercept_.shape) == ((1, 5), (1,))
    scores = classifier.decision_function(X)
    np.testing.assert_allclose(X @ classifier.coef_[0] + classifier.intercept_, scores, atol=1e-10)
    np.testing.assert_array_equal(scores > 0, classifier.predict(X))


def test_a_calibrated_linear_program_predicts_the_likeliest_class_here_and_when_served(http):
    classifier = LinsepClassifier(probabilities=True).fit(X, Y)
    labels = classifier.predict(X)
    np.testing.assert_array_equal(classifier.predict_proba(X).argmax(axis=1), labels)
    model_id = http.post("/models", json=classifier.model_).json()["model_id"]
    assert http.post("/predict", json={"model_id": model_id, "points": X.tolist()}).json()["labels"] == labels.tolist()


def test_multinomial_coefficients_are_scikit_learns():
    actual = LinsepClassifier(method="logistic", ridge=0.01, standardize=False).fit(IRIS_X, IRIS_Y)
    expected = LogisticRegression(alpha=2 * 0.01 * len(IRIS_X), tol=1e-12, solver="newton-cholesky").fit(IRIS_X, IRIS_Y)
    np.testing.assert_allclose(actual.coef_, expected.coef_, atol=1e-5)
    np.testing.assert_allclose(actual.intercept_, expected.intercept_, atol=1e-4)


def test_a_model_that_votes_has_a_row_for_each_pair_that_favors_its_first_class():
    classifier = LinsepClassifier().fit(IRIS_X, IRIS_Y)
    scores = IRIS_X @ classifier.coef_.T + classifier.intercept_
    for column, (first, second) in enumerate([(0, 1), (0, 2), (1, 2)]):
        assert scores[first == IRIS_Y, column].mean() > 0 > scores[second == IRIS_Y, column].mean()


@pytest.mark.parametrize(
    "parameters", [{"method": "logistic", "ridge": 0.01}, {"curves": "auto", "penalty": 0.01}], ids=str
)
def test_feature_selectors_find_the_informative_column(parameters):
    labels = X[:, 3] > 0
    assert RFE(LinsepClassifier(**parameters), n_features_to_select=1).fit(X, labels).support_.argmax() == 3
    assert SelectFromModel(LinsepClassifier(**parameters), max_features=1).fit(X, labels).get_support()[3]


def test_an_encoded_frame_has_importances_for_its_own_columns_and_no_coefficients():
    frame = pd.DataFrame({"skipped": X[:, 1], "kind": np.where(Y, "a", "b"), "vector": list(X[:, :2]), "x": X[:, 2]})
    classifier = LinsepClassifier(method="logistic", ridge=0.1, ignore=["skipped"]).fit(frame, Y)
    importances = classifier.feature_importances_
    assert (importances.shape, importances[0], importances.argmax()) == ((4,), 0, 1)
    assert importances.sum() == pytest.approx(1)
    assert not hasattr(classifier, "coef_")
    assert not hasattr(LinsepClassifier(), "coef_")


def test_a_wide_model_has_the_importance_of_every_column():
    points = sparse.random_array((30, 1500), density=0.2, rng=0, format="csr")
    classifier = LinsepClassifier(method="logistic", ridge=0.1).fit(points, np.arange(30) % 2)
    expected = np.abs(classifier.coef_[0]) * points.toarray().std(axis=0)
    assert classifier.model_["effects_left_out"]
    np.testing.assert_allclose(classifier.feature_importances_, expected / expected.sum(), atol=1e-12)


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["1", "1.0", "2"], ["a", "a ", "b"]], ids=str)
def test_different_labels_are_different_classes(labels):
    y = np.array(labels)[IRIS_Y]
    classifier = LinsepClassifier().fit(IRIS_X, y)
    assert classifier.classes_.tolist() == classifier.model_["classes"] == labels
    assert classifier.score(IRIS_X, y) > 0.95


@pytest.mark.parametrize("excluded", [0, 2])
def test_a_class_of_weight_0_is_kept_and_never_predicted(excluded):
    classifier = LinsepClassifier(method="logistic", ridge=0.01).fit(IRIS_X, IRIS_Y, sample_weight=excluded != IRIS_Y)
    labels = classifier.predict(IRIS_X)
    assert classifier.classes_.tolist() == [0, 1, 2]
    assert excluded not in labels
    assert not classifier.predict_proba(IRIS_X)[:, excluded].any()
    np.testing.assert_array_equal(classifier.predict_proba(IRIS_X).argmax(axis=1), labels)
    np.testing.assert_array_equal(classifier.decision_function(IRIS_X).argmax(axis=1), labels)
    np.testing.assert_array_equal((IRIS_X @ classifier.coef_.T + classifier.intercept_).argmax(axis=1), labels)


def test_nan_is_allowed_where_the_tag_says_so():
    points = np.where(np.arange(len(X))[:, None] % 9 == 0, np.nan, X)
    assert get_tags(LinsepClassifier()).input_tags.allow_nan
    assert LinsepClassifier().fit(points, Y).score(points, Y) > 0.7
    assert not get_tags(LinsepClassifier(missing="error")).input_tags.allow_nan
    with pytest.raises(ValueError, match="NaN"):
        LinsepClassifier(missing="error").fit(points, Y)


def test_columns_of_intervals_and_sparse_columns_are_read():
    bins = pd.cut(X[:, 0], [-9, 0, 9])
    indicator = (X[:, 1] > 1) * 1.0
    frame = pd.DataFrame({"bin": bins, "flag": pd.arrays.SparseArray(indicator, fill_value=0), "x": X[:, 2]})
    plain = pd.DataFrame({"bin": np.asarray(bins).astype(str), "flag": indicator, "x": X[:, 2]})
    classifier = LinsepClassifier(method="logistic", ridge=0.01).fit(frame, Y)
    assert classifier.model_["features"] == ["bin=(-9, 0]", "bin=(0, 9]", "flag", "x"]
    np.testing.assert_array_equal(classifier.predict_proba(frame), classifier.predict_proba(plain))
    assert isinstance(frame["flag"].dtype, pd.SparseDtype)


def test_the_callers_own_highs_can_use_more_threads_after_a_fit():
    script = """
import highspy
from linsep.estimator import LinsepClassifier

LinsepClassifier().fit([[0], [1], [2], [3]], [0, 1, 0, 1])
highs = highspy.Highs()
highs.setOptionValue("threads", 2)
x = highs.addVariable(lb=1)
assert highs.minimize(x) == highspy.HighsStatus.kOk
LinsepClassifier().fit([[0], [1], [2], [3]], [0, 1, 0, 1])
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
