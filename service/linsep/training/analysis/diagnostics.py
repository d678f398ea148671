"""Diagnostics of a fitted model: what feature selection, regularization or sign constraints conceal about the data."""

import math
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from linsep.errors import TimeLimit
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import FitOptions
from linsep.separability import (
    JointVerdict,
    SeparationKind,
    analyze_class_separation,
    find_separating_cuts,
    is_separable,
)
from linsep.solver import NumericalFailure, SolveContext
from linsep.training.analysis.joint import get_joint_answer
from linsep.training.analysis.separating_columns import find_leaking_columns
from linsep.training.analysis.verdicts import PairVerdict
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.finite_estimates import has_balancing_multipliers
from linsep.training.methods.logistic.fitting import fit_weakly_regularized
from linsep.training.pipeline import TrainingResult

# Above this rows x coefficients^2, only separation by a single feature is detected: the full test is too slow.
MAX_SEPARATION_WORK = 1e9
# The exact test may use this fraction of the remaining time, so that it never causes a fit to time out.
SEPARATION_TIME_FRACTION = 0.25


@dataclass(frozen=True)
class ModelSeparation:
    """Separation of the training rows: without regularization, the logistic loss would have no minimizer."""

    kind: Literal["complete", "quasi-complete", "complete or quasi-complete"]
    features: Indices
    """Features that cause it, if any were identified."""


@dataclass(frozen=True)
class SignConflict:
    """The strongest feature of an unconstrained linear fit has the sign that `option` forbids."""

    feature: int
    option: Literal["increasing", "decreasing"]


@dataclass(frozen=True)
class FitDiagnostics:
    separable_on_all_features: Set[int]
    """The indices of the pairs that are proved separable on all features, and inseparable on the selected ones."""
    leaking_columns: Sequence[str]
    separation: ModelSeparation | None
    sign_conflict: SignConflict | None


def compute_diagnostics(
    data: Dataset, options: FitOptions, result: TrainingResult, context: SolveContext
) -> FitDiagnostics:
    """Return the diagnostics of `result`, the fit of `data`.

    The model is already fitted, so a diagnostic that times out is omitted instead of raising TimeLimit.
    """
    return FitDiagnostics(
        separable_on_all_features={
            index
            for index, pair_verdict in enumerate(result.verdicts)
            if _is_separable_only_on_all_features(pair_verdict, context)
        },
        leaking_columns=find_leaking_columns(data.drop_products(), options.intercept),
        separation=_find_model_separation(data, options, result, context),
        sign_conflict=_find_sign_conflict(data, options, context),
    )


def _is_separable_only_on_all_features(pair_verdict: PairVerdict, context: SolveContext) -> bool:
    full_problem = pair_verdict.pair.problem
    is_subset = pair_verdict.problem.points.feature_count < full_problem.points.feature_count
    if is_subset and pair_verdict.verdict.separable is False:
        with suppress(TimeLimit):
            return is_separable(full_problem, context)
    return False


def _find_model_separation(
    data: Dataset, options: FitOptions, result: TrainingResult, context: SolveContext
) -> ModelSeparation | None:
    """Return the proved separation of a logistic, firth or auto model's training rows, or None.

    The cheap tests come first: the pairs' verdicts, single features, and the fit's residuals. None means overlap, or
    that the test was skipped or failed.
    """
    # An unconstrained maximum-likelihood fit has proved overlap.
    if options.is_linear_program or (options.is_maximum_likelihood and not (options.increasing or options.decreasing)):
        return None
    if result.verdicts and all(_has_full_witness(pair_verdict) for pair_verdict in result.verdicts):
        return None
    class_count = len(data.classes)
    single_features = np.unique(find_separating_cuts(data.points, data.codes, class_count, options.intercept).features)
    is_complete = result.separable if result.joint is None else get_joint_answer(result.joint)
    if is_complete:
        return ModelSeparation("complete", single_features)
    if len(single_features):
        return ModelSeparation(
            "quasi-complete" if is_complete is False else "complete or quasi-complete", single_features
        )
    work = len(data.codes) * (data.points.feature_count * (class_count - 1)) ** 2
    # Each of the profiles of a Firth fit costs as much.
    if work > MAX_SEPARATION_WORK and options.method != "firth":
        return None
    known_kinds = _find_pair_kinds(data, result)
    if list(known_kinds.values()).count("overlap") == math.comb(class_count, 2):
        return None
    timeout = SEPARATION_TIME_FRACTION * context.deadline.remaining
    with suppress(TimeLimit, NumericalFailure), context.limit_time(timeout):
        joint = result.joint if isinstance(result.joint, JointVerdict) else None
        separation = analyze_class_separation(data.points, data.codes, context, options.intercept, known_kinds, joint)
        if separation.kind is not None and separation.kind != "overlap":
            return ModelSeparation(separation.kind, separation.diverging)
    return None


def _has_full_witness(pair_verdict: PairVerdict) -> bool:
    """Whether the witness spans all dimensions, which excludes quasi-complete separation."""
    witness = pair_verdict.verdict.witness
    problem = pair_verdict.problem
    full_size = problem.points.feature_count + (2 if problem.intercept else 1)
    return witness is not None and len(witness.rows) == full_size


def _find_pair_kinds(data: Dataset, result: TrainingResult) -> dict[tuple[int, int], SeparationKind | None]:
    """Return the kind of separation of those (positive, negative) pairs of classes that need no linear program."""
    scores = result.fitted.additive_model.compute_scores(data.points)
    kinds: dict[tuple[int, int], SeparationKind | None] = {}
    for pair_verdict in result.verdicts:
        pair = pair_verdict.pair
        if len(data.classes) == 2:
            log_odds = scores[pair.rows, 0]
        else:
            log_odds = scores[pair.rows, pair.positive] - scores[pair.rows, pair.negative]
        if pair_verdict.verdict.separable:
            kinds[pair.positive, pair.negative] = "complete"
        elif _has_full_witness(pair_verdict) or has_balancing_multipliers(pair_verdict.problem, log_odds):
            kinds[pair.positive, pair.negative] = "overlap"
    return kinds


def _find_sign_conflict(data: Dataset, options: FitOptions, context: SolveContext) -> SignConflict | None:
    """Fit again without sign constraints or curves, and check the feature of largest |coefficient| * deviation."""
    if not (options.increasing or options.decreasing):
        return None
    linear_options = options.model_copy(update={"curves": "none", "interactions": "none", "standardize": True})
    design = DesignMatrix.from_options(data, linear_options)
    try:
        unconstrained = fit_weakly_regularized(replace(design, directions=None), context)
    except TimeLimit, NumericalFailure:
        return None
    coefficients = unconstrained.additive_model.a[0]
    deviations = data.points.compute_standard_deviations(data.normalize_weights())
    strongest = int(np.argmax(np.abs(coefficients) * deviations))
    if design.directions is None or design.directions[strongest] * coefficients[strongest] >= 0:
        return None
    return SignConflict(strongest, "increasing" if design.directions[strongest] > 0 else "decreasing")
