"""Checks a model's `coefficients`: that they are the served weights, and recomputes the inference from the data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from linsep.errors.messages import format_value, format_values
from linsep.model import Ramps
from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import INTERCEPT, Coefficient, Model
from linsep.verification.claims import prefix_rejection
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.likelihood import Likelihood
from linsep.verification.objective import mark_score
from linsep.verification.report import require
from linsep.verification.scores import TrainingScores

_CRITICAL_VALUE = float(ndtri(0.975))
_NUMERIC_FIELDS = ("estimate", "standard_error", "p_value", "low", "high")
# The tolerance of each result, in standard errors.
_TOLERANCE = 1e-5
# The inference stays unchecked if the condition number of the design, times EPSILON, exceeds this.
_MAX_ROUNDING = 1e-9
# Profiles stay unchecked above this rows x coefficients^3.
_MAX_PROFILE_WORK = 3e9
# Near complete separation a profile can have several branches, and two searches can end on different ones. A mismatch
# only leaves a number unchecked if the log loss of the fit is below this for each coefficient.
_MIN_LOSS_PER_COEFFICIENT = 5.0


def check_coefficients(
    model: Model, scores: TrainingScores, expanded: Dataset, coverage: FieldCoverage
) -> Iterator[str]:
    """`expanded` is the data with the model's products."""
    options = model.options or {}
    if model.coefficients is None:
        require(model.method != "firth", "method is firth, but there are no coefficients.")
        return
    require(
        len(model.classes) == 2 and (model.method == "firth" or (model.ridge == 0 and not model.penalty)),
        "There are coefficients; expected two classes, and method=firth or ridge=0.",
    )
    columns = _build_columns(scores, expanded)
    if model.hyperplane is None and any(row.feature not in columns for row in model.coefficients):
        return
    references = options.get("reference") or []
    _check_features(model, columns, references if isinstance(references, list) else [references])
    estimated = [row for row in model.coefficients if row.estimate is not None]
    design = np.array([columns[row.feature] for row in estimated]).reshape(len(estimated), len(scores.values)).T
    _check_estimates(model, estimated, design, scores)
    for row in model.coefficients:
        coverage.mark(row, "feature")

    regression = _Regression.from_design(design, np.array([row.estimate for row in estimated]), model, scores)
    if regression is None:
        return
    for row in model.coefficients:
        if row.estimate is None:
            regression.check_aliased(row, columns[row.feature])
            coverage.mark(row, *_NUMERIC_FIELDS)
    yield from _check_inference(model, estimated, regression, coverage)


def _build_columns(scores: TrainingScores, data: Dataset) -> dict[str, Vector]:
    """Return the values of the intercept, of each linear feature and of each segment of a curve, by name."""
    ramps = Ramps(len(data.features), {curve.feature: curve.knots for curve in scores.additive_model.curves})
    names = [data.features[feature] for feature in ramps.linear_features.tolist()]
    for feature, knots in ramps.knots.items():
        names += [f"{data.features[feature]} from {low!r} to {high!r}" for low, high in pairwise(knots.tolist())]
    intercept = {INTERCEPT: np.ones(len(data.codes))} if scores.has_intercept else {}
    return intercept | dict(zip(names, ramps.expand(data.points).to_array().T, strict=True))


def _check_features(model: Model, columns: dict[str, Vector], references: Sequence[object]) -> None:
    listed = [row.feature for row in model.coefficients or ()]
    expected = [name for name in columns if name not in references]
    require(listed == expected, f"coefficients has {format_values(listed)}; expected {format_values(expected)}.")


def _check_estimates(model: Model, estimated: Sequence[Coefficient], design: Matrix, scores: TrainingScores) -> None:
    estimates = np.array([row.estimate for row in estimated])
    tolerances = scores.error_bounds[:, 0] + RELATIVE_TOLERANCE * (np.abs(design) @ np.abs(estimates))
    is_served = (np.abs(design @ estimates - scores.values[:, 0]) <= tolerances).all()
    if model.hyperplane is not None:
        weights = dict(zip(model.features, model.hyperplane.a, strict=True)) | {INTERCEPT: -model.hyperplane.b}
        served = {row.feature: row.estimate for row in estimated}
        is_served &= all(served.get(name, 0) == weight for name, weight in weights.items())
    require(is_served, "The estimates in coefficients are not the weights of the served score.")


@dataclass(frozen=True)
class _Regression:
    """The likelihood in orthonormal coordinates w. Estimate j is `contrasts[j] @ w / scales[j]`."""

    likelihood: Likelihood
    signs: Vector
    w: Vector
    contrasts: Matrix
    scales: Vector
    log_determinant: float
    """Of the map from the estimates to w."""

    @classmethod
    def from_design(cls, design: Matrix, estimates: Vector, model: Model, scores: TrainingScores) -> Self | None:
        """Return None if `design` is too ill-conditioned for its results to be recomputed."""
        scales = np.abs(design).max(axis=0)
        if not (len(design) >= len(scales) > 0 and scales.all()):
            return None
        Q, R = np.linalg.qr(design / scales)
        if not EPSILON * np.linalg.cond(R) <= _MAX_ROUNDING:
            return None
        signs = scores.find_pair_rows(0)[1].astype(float)
        counts = np.ones(len(signs)) if scores.data.weights is None else scores.data.weights
        likelihood = Likelihood(Q * signs[:, None], counts, is_penalized=model.method == "firth")
        log_determinant = float(np.log(np.abs(R.diagonal())).sum() + np.log(scales).sum())
        return cls(likelihood, signs, R @ (estimates * scales), np.linalg.inv(R), scales, log_determinant)

    def check_aliased(self, row: Coefficient, values: Vector) -> None:
        name = format_value(row.feature)
        require(not any(getattr(row, field) is not None for field in _NUMERIC_FIELDS), f"{name} has only some nulls.")
        rows = self.likelihood.signed_rows
        signed = self.signs * values / (np.abs(values).max() or 1)
        residual = np.abs(signed - rows @ (signed @ rows)).max()
        require(residual <= _TOLERANCE, f"{name} has no estimate, but is not a combination of the other features.")


def _check_inference(
    model: Model, estimated: Sequence[Coefficient], regression: _Regression, coverage: FieldCoverage
) -> Iterator[str]:
    likelihood = regression.likelihood
    point = likelihood.evaluate_point(regression.w)
    if likelihood.is_penalized and model.objective is not None:
        total = float(likelihood.counts.sum())
        expected = -(point.value + regression.log_determinant) / total
        if coverage.check_number(model, "objective", expected, _TOLERANCE / total, max(abs(expected), 1 / total)):
            mark_score(model, coverage)
            yield "objective is minus the penalized log-likelihood of the served score per observation, up to rounding."
    is_solved = all(note.code != "not-optimal" for note in model.notes)
    is_representable = np.isfinite(point.information).all() and EPSILON * abs(point.value) <= _MAX_ROUNDING
    if not (is_solved and is_representable and EPSILON * np.linalg.cond(point.information) <= _TOLERANCE / 100):
        return
    covariance = np.linalg.inv(point.information)
    decrement = np.sqrt(abs(point.gradient @ covariance @ point.gradient))
    require(decrement <= _TOLERANCE, f"The estimates are {decrement:.3g} standard errors from a stationary point.")

    for index, row in enumerate(estimated):
        coverage.mark(row, "estimate")
        with prefix_rejection(f"In coefficients, {format_value(row.feature)}"):
            checker = _RowChecker(row, index, regression, point.value, covariance, coverage)
            checker.check_standard_error()
            if not likelihood.is_penalized:
                checker.check_wald_inference()
            elif likelihood.signed_rows.size * len(estimated) ** 2 <= _MAX_PROFILE_WORK:
                checker.check_profile_inference()
    yield "coefficients are a stationary point of the likelihood. Their inference was recomputed, up to rounding."


class _RowChecker:
    """Checks the inference of one coefficient. A null stays unchecked."""

    def __init__(
        self,
        row: Coefficient,
        index: int,
        regression: _Regression,
        maximum: float,
        covariance: Matrix,
        coverage: FieldCoverage,
    ) -> None:
        assert row.estimate is not None
        self._row = row
        self._estimate = row.estimate
        self._regression = regression
        self._maximum = maximum
        self._coverage = coverage
        self._contrast = regression.contrasts[index]
        deviation = float(np.sqrt(self._contrast @ covariance @ self._contrast))
        self._standard_error = deviation / float(regression.scales[index])
        self._tangent = covariance @ self._contrast / deviation
        """The change in w that moves the coefficient by one standard error along its profile, to first order."""

    def check_standard_error(self) -> None:
        if self._row.standard_error is not None:
            expected = self._standard_error
            self._coverage.check_number(self._row, "standard_error", expected, _TOLERANCE * expected)

    def check_wald_inference(self) -> None:
        error = self._standard_error
        for name, side in (("low", -1), ("high", 1)):
            if getattr(self._row, name) is not None:
                expected = self._estimate + side * _CRITICAL_VALUE * error
                self._coverage.check_number(self._row, name, expected, _TOLERANCE * error, error)
        self._check_p_value(abs(self._estimate) / error, is_unique=True)

    def check_profile_inference(self) -> None:
        likelihood = self._regression.likelihood
        loss = likelihood.counts @ np.logaddexp(0, -likelihood.signed_rows @ self._regression.w)
        is_unique = bool(loss >= _MIN_LOSS_PER_COEFFICIENT * len(self._tangent))
        for name, side in (("low", -1), ("high", 1)):
            end = getattr(self._row, name)
            if end is None:
                continue
            require(side * (end - self._estimate) > 0, f"{name} is {end!r}, on the wrong side of the estimate.")
            root = self._compute_root(end)
            message = f"{name} is {end!r}, where the statistic is {root**2:.6g}; expected {_CRITICAL_VALUE**2:.6g}."
            self._record_result(name, abs(root - _CRITICAL_VALUE) <= _TOLERANCE, is_unique, message)
        self._check_p_value(self._compute_root(0), is_unique)

    def _compute_root(self, value: float) -> float:
        """Return the square root of the likelihood ratio statistic for the coefficient being `value`."""
        start = self._regression.w + (value - self._estimate) / self._standard_error * self._tangent
        profile = self._regression.likelihood.maximize_at_position(start, self._contrast)
        return float(np.sqrt(2 * max(self._maximum - profile, 0)))

    def _check_p_value(self, z: float, is_unique: bool) -> None:
        p_value = self._row.p_value
        if p_value is not None:
            # Near 0, a root has only half the digits of its statistic.
            tolerance = _TOLERANCE * (1 + z) + min(_MAX_ROUNDING / max(z, EPSILON), _MAX_ROUNDING**0.5)
            is_equal = 2 * ndtr(-z - tolerance) <= p_value <= 2 * ndtr(-z + tolerance)
            message = f"p_value is {p_value!r}; the data gives {2 * ndtr(-z):.6g}."
            self._record_result("p_value", is_equal, is_unique, message)

    def _record_result(self, name: str, is_equal: bool, is_unique: bool, message: str) -> None:
        require(is_equal or not is_unique, message)
        if is_equal:
            self._coverage.mark(self._row, name)
