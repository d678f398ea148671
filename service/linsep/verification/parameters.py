"""Checks a model's parameters against the `options` that it records, and against each other."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linsep.errors.messages import format_value
from linsep.model.documents import list_score_documents
from linsep.schemas.model import LOGISTIC_METHODS, Model
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.report import require
from linsep.verification.scores import TrainingScores
from linsep.verification.tables import check_tables, is_monotone_with_tables


def check_parameters(model: Model, scores: TrainingScores, coverage: FieldCoverage) -> Iterator[str]:
    weights = [model.ridge, model.penalty, *(pair.penalty for pair in model.pairs or ())]
    require(all((weight or 0) >= 0 for weight in weights), "ridge or penalty is negative; expected at least 0.")
    require(
        model.scaling is None or model.method == "logistic", f"scaling is {model.scaling}, but method is not logistic."
    )
    if model.options is None:
        return
    options: dict[str, Any] = model.options
    if options.get("method") != "auto":
        _check_option(model, "method", options.get("method", "robust"), coverage)
        _check_regularization(model, options, coverage)
    _check_threshold(model, options, coverage)
    _check_calibration(model, coverage)
    _check_selection(model, options)
    _check_constraints(options, scores)
    yield "The model's parameters agree with its options."
    yield from check_tables(options, scores)


def _check_option(model: Model, name: str, expected: object, coverage: FieldCoverage) -> None:
    actual = getattr(model, name)
    require(actual == expected, f"{name} is {format_value(actual)}; options gives {format_value(expected)}.")
    coverage.mark(model, name)


def _check_regularization(model: Model, options: dict[str, Any], coverage: FieldCoverage) -> None:
    if model.method == "firth":
        _check_option(model, "ridge", None, coverage)
    elif options.get("ridge", "auto") != "auto":
        _check_option(model, "ridge", options["ridge"], coverage)
    pairs = [] if model.class_scores else model.pairs or []
    if options.get("penalty") != "auto":
        _check_option(model, "penalty", options.get("penalty") or None, coverage)
        for pair in pairs:
            require(
                pair.penalty == model.penalty,
                f"A pair's penalty is {format_value(pair.penalty)}; options gives {format_value(model.penalty)}.",
            )
            coverage.mark(pair, "penalty")
    elif pairs and model.penalty is not None:
        require(
            all(pair.penalty == model.penalty for pair in pairs),
            f"penalty is {model.penalty!r}, but some pair has another.",
        )
        coverage.mark(model, "penalty")


def _check_threshold(model: Model, options: dict[str, Any], coverage: FieldCoverage) -> None:
    if "threshold" in options or model.calibration is None or model.format_version < 3:
        _check_option(model, "threshold", options.get("threshold"), coverage)
    elif model.threshold is not None:
        # By default the label changes at a score of 0, where the log odds are calibration.offset.
        expected = float(np.exp(-np.logaddexp(0, -model.calibration.offset)))
        coverage.check_number(model, "threshold", expected, RELATIVE_TOLERANCE, magnitude=1)


def _check_calibration(model: Model, coverage: FieldCoverage) -> None:
    """A logistic score is the log odds. Any other calibration was fitted on held-out folds, and stays unchecked."""
    if model.method not in LOGISTIC_METHODS:
        return
    for part in list_score_documents(model):
        calibration = part.calibration
        require(
            calibration is not None and (calibration.slope, calibration.offset) == (1, 0),
            f"With method={model.method}, calibration must have slope 1 and offset 0.",
        )
        assert calibration is not None
        coverage.mark(calibration, "slope", "offset")


def _check_selection(model: Model, options: dict[str, Any]) -> None:
    if model.selected is not None:
        max_features = options.get("max_features", 0)
        require(
            len(set(model.selected)) == len(model.selected) <= max_features,
            f"selected is {format_value(model.selected)}; "
            f"expected at most max_features={max_features} distinct features.",
        )


def _check_constraints(options: dict[str, Any], scores: TrainingScores) -> None:
    """The objective of an infeasible hyperplane could be below the optimum."""
    additive_model = scores.additive_model
    require(
        scores.has_intercept or not additive_model.b.any(), "options has intercept=false, but a score has an intercept."
    )
    rises = {curve.feature: np.diff(curve.heights) for curve in additive_model.curves}
    for option, sign in (("increasing", 1), ("decreasing", -1)):
        for column in options.get(option) or ():
            require(
                column in scores.data.recipe.feature_indices,
                f"options.{option} has {format_value(column)}, which is not a column.",
            )
            feature = scores.data.recipe.feature_indices[column][0]
            slopes = rises.get(feature, additive_model.a[:, feature])
            require(
                (sign * slopes >= 0).all() and is_monotone_with_tables(additive_model, column, feature, sign),
                f"options.{option} has {format_value(column)}, but its effect is not {option}.",
            )
