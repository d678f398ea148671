"""Checks that `objective` is the loss of the served scores plus their regularization. `optimum` checks its optimality.

The losses are those of docs/mathematics.md and docs/methods.md, written independently of `training`. Throughout,
g_i is the score of row i, negated for a row of the negative class.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from linsep.model.documents import list_score_documents
from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import ClassScore, Model, Pair
from linsep.verification.claims import Claim, prefix_rejection
from linsep.verification.coverage import RELATIVE_TOLERANCE, FieldCoverage
from linsep.verification.design import compute_feature_scales, list_coefficients
from linsep.verification.report import Rejected, require
from linsep.verification.scores import TrainingScores

# An LP solver's optimum and the loss of its rounded solution agree to this fraction.
_LP_TOLERANCE = 1e-7
# The objective determines `penalty` or `ridge` only if its term is this many times the objective's tolerance.
_MIN_TERM_RATIO = 1e3


@dataclass(frozen=True)
class _Loss:
    value: float
    tolerance: float
    magnitude: float
    """What the tolerance must be small against. It is positive even where `value` is 0."""


def check_objectives(
    model: Model, claims: list[Claim], scores: TrainingScores, expanded: Dataset, coverage: FieldCoverage
) -> list[str]:
    """`expanded` is the data with the model's products."""
    if model.method == "firth":
        # `check_coefficients` recomputes the penalized likelihood.
        return []

    def check_with_weights(weights: Vector | None) -> list[str]:
        coefficients = _scale_coefficients(model, scores, expanded, weights)
        if model.method == "logistic":
            return list(_check_logistic_objective(model, scores, coefficients, coverage))
        return list(_check_lp_objectives(model, claims, scores, coefficients, coverage))

    weights = None if scores.data.weights is None else scores.data.normalize_weights()
    if model.format_version < 3:
        # Weighted standardization was an option then, which an export of the model may no longer record.
        with suppress(Rejected):
            return check_with_weights(None)
    if model.options is None:
        # Format 1 records no weights, margins or standardization, so a mismatch only leaves `objective` unchecked.
        return []
    return check_with_weights(weights)


def _check_lp_objectives(
    model: Model, claims: list[Claim], scores: TrainingScores, coefficients: Matrix, coverage: FieldCoverage
) -> Iterator[str]:
    if model.pairs:
        require(
            model.objective is None, f"objective is {model.objective!r}; expected null, since pairs have their own."
        )
        coverage.mark(model, "objective")
    if model.method is None or model.method == "fewest-errors" or model.class_scores:
        return
    has_rounding_note = any(note.code == "rounding" for note in model.notes)
    for index, claim in enumerate(claims):
        part = claim.part
        assert isinstance(part, Model | Pair)
        if part.objective is None:
            continue
        loss = _compute_lp_loss(model.method, scores, index)
        terms = {"penalty": _compute_term(part.penalty, np.abs(coefficients[index]))}
        with prefix_rejection(claim):
            is_determined = _check_objective(part, loss, terms, coverage, has_rounding_note)
        if is_determined:
            mark_score(part, coverage)
            yield f"{claim}: objective is that of the served score under method={model.method}, up to rounding."


def mark_score(part: Model | Pair | ClassScore, coverage: FieldCoverage) -> None:
    """Mark the parameters of one score, once its objective has been recomputed from them."""
    if part.hyperplane is not None:
        coverage.mark(part.hyperplane, "a", "b")
    coverage.mark(part, "baseline")
    for effect in part.effects or ():
        coverage.mark(effect, "weight", "categories", "missing")
        if effect.curve is not None:
            coverage.mark(effect.curve, "knots", "values")
        if effect.table is not None:
            coverage.mark(effect.table, "values")
            for axis in effect.table.axes:
                coverage.mark(axis, "knots", "missing", "categories", "other")


def _check_logistic_objective(
    model: Model, scores: TrainingScores, coefficients: Matrix, coverage: FieldCoverage
) -> Iterator[str]:
    for pair in model.pairs or ():
        require(
            pair.objective is None, f"A pair's objective is {pair.objective!r}; expected null with method=logistic."
        )
        coverage.mark(pair, "objective")
    if model.objective is None:
        return
    terms = {
        "penalty": _compute_term(model.penalty, np.abs(coefficients)),
        "ridge": _compute_term(model.ridge, coefficients**2),
    }
    if _check_objective(model, _compute_log_loss(scores), terms, coverage):
        for part in list_score_documents(model):
            mark_score(part, coverage)
        yield "objective is the mean log loss of the served scores plus their regularization, up to rounding."


def _check_objective(
    part: Model | Pair, loss: _Loss, terms: dict[str, float], coverage: FieldCoverage, has_rounding_note: bool = False
) -> bool:
    """Return whether `objective` is confirmed. `terms` has the regularization term of each field that weights one.

    The note `rounding` says that the served score is worse than the optimum. A lower `objective` then stays unchecked.
    """
    expected = loss.value + sum(terms.values())
    if np.isnan(expected):
        is_feasible = part.objective is None or part.objective >= loss.value - loss.tolerance
        require(is_feasible, f"objective is {part.objective!r}, which is below the loss {loss.value!r} of the score.")
        return False
    tolerance = loss.tolerance + RELATIVE_TOLERANCE * abs(expected)
    if has_rounding_note and part.objective is not None and 0 <= part.objective < expected - tolerance:
        return False
    if not coverage.check_number(part, "objective", expected, tolerance, max(loss.magnitude, abs(expected))):
        return False
    for name, term in terms.items():
        if term > _MIN_TERM_RATIO * tolerance:
            coverage.mark(part, name, "scaling")
    return True


def _compute_term(weight: float | None, magnitudes: Matrix) -> float:
    return weight * float(magnitudes.sum()) if weight else 0.0


def _compute_lp_loss(method: str, scores: TrainingScores, index: int) -> _Loss:
    """Return the loss of hyperplane `index` on the rows of its two classes.

    With row weights w_i and margins m_i, both 1 by default:
        perceptron  sum_i w_i max(0, m_i - g_i)
        robust      the same, with the weights of each class normalized to sum to 1
        artificial  max(0, max_i (m_i - g_i))
        gap         -(min g_i of one class + min g_i of the other), or -2 min_i g_i without an intercept
    """
    data = scores.data
    rows, signs = scores.find_pair_rows(index)
    is_positive = signs > 0
    g = signs * scores.values[rows, index]
    error_bounds = scores.error_bounds[rows, index]
    margins = np.ones(len(rows)) if data.margins is None else data.margins[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]

    def compute_loss(g: Vector) -> float:
        if method == "gap":
            return -float(g[is_positive].min() + g[~is_positive].min() if scores.has_intercept else 2 * g.min())
        slacks = np.maximum(margins - g, 0)
        if method == "artificial":
            return float(slacks.max())
        if method == "perceptron":
            return float(weights @ slacks)
        return sum(float(_normalize(weights[side]) @ slacks[side]) for side in (is_positive, ~is_positive))

    value = compute_loss(g)
    # Every loss is nonincreasing in each g_i, so these two bracket its exact value.
    rounding = compute_loss(g - error_bounds) - compute_loss(g + error_bounds)
    magnitude = abs(value) if method == "gap" else max(value, compute_loss(np.zeros(len(rows))) / len(rows))
    return _Loss(value, rounding + _LP_TOLERANCE * magnitude, magnitude)


def _normalize(weights: Vector) -> Vector:
    """Divide by the maximum first, so that the sum cannot overflow."""
    scaled = weights / weights.max()
    return scaled / float(scaled.sum())


def _compute_log_loss(scores: TrainingScores) -> _Loss:
    """Return the weighted mean of log(sum_k exp(s_ik)) - s_iy, where y is the class of row i.

    With two classes, that is log(1 + exp(-g_i)).
    """
    data = scores.data
    if scores.additive_model.negative is None:
        own_scores = scores.values[np.arange(len(data.codes)), data.codes]
        losses = np.logaddexp.reduce(scores.values - own_scores[:, None], axis=1)
    else:
        _, signs = scores.find_pair_rows(0)
        losses = np.logaddexp(0, -signs * scores.values[:, 0])
    weights = data.normalize_weights()
    # The loss has a Lipschitz constant of 2 in the maximum norm of a row's scores.
    rounding = 2 * float(weights @ scores.error_bounds.max(axis=1))
    return _Loss(float(weights @ losses), rounding, 1 / len(weights))


def _scale_coefficients(model: Model, scores: TrainingScores, expanded: Dataset, weights: Vector | None) -> Matrix:
    """Return what is regularized in each score: a_k d_k for each feature and product, then each segment's rise.

    It is NaN with tables. Their marginals were moved to the curves after the fit, which changed those coefficients.
    """
    if scores.additive_model.tables:
        return np.full((scores.additive_model.score_count, 1), np.nan)
    rises = (np.diff(curve.heights) for curve in scores.additive_model.curves)
    scales = compute_feature_scales(model, expanded.points, weights)
    return np.hstack([list_coefficients(scores.additive_model) * scales, *rises])
