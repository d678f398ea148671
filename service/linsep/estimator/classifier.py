"""POST /fit and POST /predict as a scikit-learn classifier."""

from collections.abc import Callable
from dataclasses import replace
from inspect import Parameter, Signature
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from linsep import operations
from linsep.client import options as keywords
from linsep.estimator.arguments import (
    assign_folds,
    parse_options,
    read_training_data,
    start_deadline,
    validate_labels,
    validate_sample_weight,
)
from linsep.estimator.blas import limit_blas_threads
from linsep.estimator.outputs import ClassLayout, ColumnLayout, measure_column_importances
from linsep.estimator.tables import NO_LIMITS, build_table, convert_request_errors, validate_features
from linsep.model import Predictions, Scorer
from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dataset import Dataset, find_positive_index
from linsep.schemas.model import LOGISTIC_METHODS
from linsep.schemas.options import FitOptions, PredictOptions
from linsep.schemas.reading import Unknown
from linsep.tables.inference.prediction_input import read_batch

_FILE_OPTIONS = {"header", "index", "delimiter", "decimal", "skip_lines", "sheet", "index_base", "label"}
_DEFAULTS = {
    name: field.default for name, field in FitOptions.model_fields.items() if name not in {*_FILE_OPTIONS, "store"}
}


def _add_option_signature[Method: Callable[..., None]](initializer: Method) -> Method:
    """scikit-learn reads an estimator's parameters from this signature."""
    options = (Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in sorted(_DEFAULTS.items()))
    initializer.__signature__ = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *options])  # type: ignore[attr-defined]
    return initializer


def _has_probabilities(classifier: LinsepClassifier) -> bool:
    if hasattr(classifier, "model_"):
        return classifier._scorer.additive_model.calibration is not None
    is_calibrated = classifier.probabilities or classifier.threshold is not None
    return bool(is_calibrated or classifier.method in (*LOGISTIC_METHODS, "auto"))


def _is_binary_only(classifier: LinsepClassifier) -> bool:
    return bool(classifier.method == "firth" or classifier.threshold is not None)


class LinsepClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that is fitted as the service fits one, on an array, a sparse matrix or a data frame.

    Its parameters are the options of POST /fit, except `store` and the file options. `cv` may also be a splitter.
    After `fit`, `model_` is the document that the service would return, which POST /models accepts.
    """

    @_add_option_signature
    def __init__(self, **options: Unpack[keywords.FitOptions]) -> None:
        unknown = sorted(options.keys() - _DEFAULTS.keys())
        if unknown:
            raise TypeError(f"{type(self).__name__} has no parameter {unknown[0]!r}. It has {', '.join(_DEFAULTS)}.")
        for name, value in (_DEFAULTS | options).items():
            setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A `sample_weight` of 0 excludes the row."""
        X = validate_features(X)
        validate_data(self, X, y, skip_check_array=True)
        y = validate_labels(X, y)
        parameters = {name: getattr(self, name) for name in _DEFAULTS}
        if sample_weight is not None:
            if self.weights is not None:
                raise ValueError("Both sample_weight and the parameter weights are set; expected at most one.")
            parameters["weights"] = validate_sample_weight(sample_weight, y)
        folds = None
        if not isinstance(self.cv, Integral | None):
            folds = assign_folds(self.cv, X, y)
            if self.groups is not None or self.repeats != 1:
                raise ValueError(f"groups and repeats require an integer cv; got a {type(self.cv).__name__}.")
            parameters["cv"] = folds.max() + 1
        with convert_request_errors(X), limit_blas_threads():
            options = parse_options(FitOptions, parameters)
            table, data = read_training_data(X, y, options)
            if len(data.classes) > 2 and _is_binary_only(self):
                raise ValueError(
                    f"Only binary classification is supported. y has {len(data.classes)} classes, and method=firth and "
                    "threshold require two."
                )
            options = _resolve_threshold(options, data)
            if folds is not None:
                data = replace(data, folds=folds[data.get_input_rows(np.arange(len(data.codes)))])
            model = operations.fit_model(data, options, start_deadline(options))
        self.model_ = model.model_dump(mode="json")
        self._scorer = Scorer.from_document(model)
        self._column_names = table.names
        additive_model = self._scorer.additive_model
        labels = _recover_original_labels(data, y)
        self.classes_ = np.unique(labels if data.row_numbers is None else y)
        self._class_layout = ClassLayout(additive_model, self.classes_.searchsorted(labels), len(self.classes_))
        self._column_layout = ColumnLayout.from_dataset(data, table)
        self._importances = measure_column_importances(additive_model, data) if model.effects_left_out else None
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        class_indices = self._predict_rows(X).class_indices
        labels: NDArray[Any] = self.classes_[self._class_layout.indices][class_indices]
        return labels

    def decision_function(self, X: Any) -> Vector | Matrix:
        """Return a score that is positive where `classes_[1]` is predicted. With more classes, one for each class."""
        scores = self._predict_rows(X).scores
        return self._class_layout.arrange_scores(scores)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Matrix:
        """Return the probabilities, with a column for each of `classes_`."""
        probabilities = self._predict_rows(X).probabilities
        assert probabilities is not None
        return self._class_layout.arrange_probabilities(probabilities)

    @property
    def coef_(self) -> Matrix:
        """The weights of the columns of X: one row with two classes, and else one for each class or pair of classes."""
        weights, _ = self._arrange_hyperplanes()
        return self._column_layout.spread_columns(weights)

    @property
    def intercept_(self) -> Vector:
        return self._arrange_hyperplanes()[1]

    @property
    def feature_importances_(self) -> Vector:
        """For each column of X, the standard deviation of its contribution to the score, as a fraction of their sum."""
        check_is_fitted(self)
        importances = self._importances
        if importances is None:
            importances = self._column_layout.distribute_importances(self.model_["effects"])
        fractions: Vector = self._column_layout.spread_columns(importances[None, :] / (importances.sum() or 1))[0]
        return fractions

    def _arrange_hyperplanes(self) -> tuple[Matrix, Vector]:
        check_is_fitted(self)
        if not (self._scorer.additive_model.is_linear and self._column_layout.has_plain_features):
            raise AttributeError(
                "coef_ and intercept_ require a score that is linear in the columns of X, with no curves, products, "
                "categories or missing values. Use feature_importances_, or model_['effects']."
            )
        return self._class_layout.arrange_hyperplanes()

    def _predict_rows(self, X: Any) -> Predictions:
        check_is_fitted(self)
        X = validate_features(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        input_schema = self._scorer.input_schema
        # An array of labels cannot represent a skipped row.
        unknown: Unknown = "average" if (self.unknown or input_schema.unknown) == "average" else "error"
        options = PredictOptions(model_id="", unknown=unknown, missing_values=input_schema.origin.missing_values)
        with convert_request_errors(X):
            table = build_table(X, options)
            # scikit-learn has checked that the columns are those of the fit, though they may have lost their names.
            table.names = self._column_names
            batch = read_batch(table, options, input_schema, NO_LIMITS)
            predictions = self._scorer.additive_model.predict(batch.points, imputed=batch.imputed)
        probabilities = predictions.probabilities
        if probabilities is None or self._scorer.additive_model.one_vs_one is None or self.method == "fewest-errors":
            return predictions
        # scikit-learn requires the likeliest class, which the votes need not select.
        return Predictions(probabilities.argmax(axis=1), probabilities, probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing in (None, "keep")
        tags.classifier_tags.multi_class = not _is_binary_only(self)
        return tags


def _recover_original_labels(data: Dataset, y: NDArray[Any]) -> NDArray[Any]:
    """Return each class as `y` has it, since `data.classes` may be normalized."""
    labels = np.empty(len(data.classes), y.dtype)
    labels[data.codes] = y if data.row_numbers is None else y[data.row_numbers]
    return labels


def _resolve_threshold(options: FitOptions, data: Dataset) -> FitOptions:
    """Follow scikit-learn: by default the likeliest class is predicted, and a threshold needs no `positive`."""
    threshold = options.threshold
    if threshold is None and options.probabilities and options.is_linear_program and options.method != "fewest-errors":
        threshold = 0.5
    if threshold is None or len(data.classes) > 2:
        return options
    positive = data.classes[find_positive_index(data.classes, options.positive)]
    return options.model_copy(update={"threshold": threshold, "positive": positive})
