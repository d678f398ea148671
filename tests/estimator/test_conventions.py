"""scikit-learn's own checks, and its tools."""

import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
    estimator_checks_generator,
)

from linsep.estimator import LinsepClassifier
from linsep.schemas.options import FitOptions

X, Y = make_classification(120, 5, flip_y=0.1, random_state=0)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"method": "logistic", "ridge": 0.01},
        {"method": "logistic"},
        {"method": "auto"},
        *(
            pytest.param(parameters, marks=pytest.mark.slow)
            for parameters in ({"probabilities": True}, {"threshold": 0.5}, {"method": "firth"})
        ),
    ],
    ids=["robust", "fixed-ridge", "logistic", "auto", "probabilities", "threshold", "firth"],
)
def test_check_estimator(parameters):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(LinsepClassifier(**parameters), on_fail=None, on_skip=None)
    others = {result["check_name"]: result for result in results if result["status"] != "passed"}
    # It runs only with SCIPY_ARRAY_API set, for any estimator.
    assert others.pop("check_array_api_input")["status"] == "skipped"
    assert not others


def test_only_checks_of_unsupported_features_are_skipped():
    def list_check_names(estimator):
        return {check.func.__name__ for _, check in estimator_checks_generator(estimator)}

    skipped = list_check_names(LogisticRegression()) - list_check_names(
        LinsepClassifier(method="logistic", missing="error")
    )
    assert [
        name for name in skipped if not any(word in name for word in ("array_api", "class_weight", "sparsify"))
    ] == []
    check_dataframe_column_names_consistency("LinsepClassifier", LinsepClassifier())


def test_its_parameters_are_the_options_of_fit():
    parameters = LinsepClassifier().get_params()
    assert FitOptions(**parameters) == FitOptions()
    file_options = {"header", "index", "delimiter", "decimal", "skip_lines", "sheet", "index_base"}
    assert FitOptions.model_fields.keys() - parameters.keys() == {*file_options, "label", "store"}
    with pytest.raises(TypeError, match="no parameter 'C'"):
        LinsepClassifier(C=1)
    with pytest.raises(ValueError, match="takes no ridge"):
        LinsepClassifier(ridge=1).fit(X, Y)


def test_pipeline_grid_search_and_pickle():
    grid = {"linsepclassifier__penalty": np.array([0.01, 10]), "linsepclassifier__features": [(1, 2, 3, 4, 5), None]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LinsepClassifier()), grid, cv=3, error_score="raise")
    search.fit(X, Y)
    assert search.best_params_["linsepclassifier__penalty"] == 0.01
    assert search.best_score_ > 0.8
    assert (pickle.loads(pickle.dumps(search)).decision_function(X) == search.decision_function(X)).all()


@pytest.mark.parametrize(
    "parameters", [{}, {"probabilities": True}, {"threshold": 0.3}, {"method": "logistic"}], ids=str
)
def test_it_has_probabilities_where_the_model_does(parameters):
    classifier = LinsepClassifier(**parameters)
    assert hasattr(classifier, "predict_proba") == bool(parameters)
    assert hasattr(classifier.fit(X, Y), "predict_proba") == ("calibration" in classifier.model_) == bool(parameters)


def test_logistic_regression_is_scikit_learns():
    actual = LinsepClassifier(method="logistic", ridge=0.01, standardize=False).fit(X, Y)
    expected = LogisticRegression(alpha=2 * 0.01 * len(X), tol=1e-10).fit(X, Y)
    np.testing.assert_allclose(actual.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(("labels", "positive"), [(["H", "M"], None), (["no", "yes"], "no"), ([" yes", "no"], None)])
def test_scores_and_labels_follow_classes_whichever_is_positive(labels, positive):
    y = np.array(labels)[Y]
    classifier = LinsepClassifier(method="logistic", positive=positive).fit(X, y)
    assert classifier.classes_.tolist() == labels
    assert classifier.score(X, y) > 0.8
    assert roc_auc_score(y, classifier.decision_function(X)) > 0.8
    assert roc_auc_score(y, classifier.predict_proba(X)[:, 1]) > 0.8


def test_three_classes_keep_their_input_order_and_spelling():
    points, species = load_iris(return_X_y=True)
    y = np.array([" z", "a", "b"], object)[species]
    classifier = LinsepClassifier(method="logistic", ridge=0.001).fit(points, y)
    assert classifier.classes_.tolist() == [" z", "a", "b"]
    assert (classifier.predict_proba(points).argmax(axis=1) == species).mean() > 0.95


def test_cv_may_be_a_splitter():
    classifier = LinsepClassifier(cv=KFold(4, shuffle=True, random_state=0)).fit(X, Y)
    expected = cross_val_score(clone(classifier).set_params(cv=None), X, Y, cv=classifier.cv)
    assert sorted(fold["accuracy"] for fold in classifier.model_["cross_validation"]["folds"]) == pytest.approx(
        sorted(expected)
    )
    with pytest.raises(ValueError, match="every row once"):
        LinsepClassifier(cv=ShuffleSplit(3, random_state=0)).fit(X, Y)
