"""The scikit-learn classifiers that linsep is compared with, each with its candidate solvers."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.runner import THREAD_COUNTS, Peer, make_peer
from tests.inputs import Input

type Solvers = Mapping[str, BaseEstimator]
"""Estimators by the name of their solver."""


def add_scaler(estimator: BaseEstimator) -> Pipeline:
    return make_pipeline(StandardScaler(), estimator)


def add_column_encoder(estimator: BaseEstimator) -> Pipeline:
    """Return a pipeline for a DataFrame: impute and flag missing values, scale numbers, and one-hot encode text."""
    numeric_encoder = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    column_encoder = make_column_transformer(
        (numeric_encoder, make_column_selector(dtype_include=np.number)),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude=np.number)),
    )
    return make_pipeline(column_encoder, estimator)


def make_logistic_solvers(
    estimator_class: type[BaseEstimator] = LogisticRegression,
    add_preprocessing: Callable[[BaseEstimator], BaseEstimator] = add_scaler,
    **parameters: object,
) -> Solvers:
    return {
        solver: add_preprocessing(estimator_class(solver=solver, **parameters))
        for solver in ("lbfgs", "newton-cholesky")
    }


def make_hard_margin_svc(max_iterations: int = -1) -> Pipeline:
    return add_scaler(SVC(kernel="linear", C=1e10, max_iter=max_iterations))


def fit_estimator(estimator: BaseEstimator, case: Input) -> BaseEstimator:
    return estimator.fit(case.points, case.labels)


def make_estimator_peer(solvers: Solvers, thread_counts: Sequence[int] = THREAD_COUNTS) -> Peer:
    variants = {name: partial(fit_estimator, clone(estimator)) for name, estimator in solvers.items()}
    return make_peer(variants, thread_counts)


LOGISTIC = make_estimator_peer(make_logistic_solvers())
NEWTON_CHOLESKY = [configuration for configuration in LOGISTIC if configuration.name == "newton-cholesky"]
LINEAR_SVC = make_estimator_peer(
    {"primal": add_scaler(LinearSVC(dual=False)), "dual": add_scaler(LinearSVC(dual=True))},
    thread_counts=[1],  # liblinear is single-threaded.
)
APPROXIMATE = {"LinearSVC": LINEAR_SVC, "LogisticRegression": LOGISTIC}


def suppress_warnings() -> None:
    """Hide the peers' convergence warnings. Stopping early can only shorten their times."""
    warnings.filterwarnings("ignore", module="sklearn|interpret")
