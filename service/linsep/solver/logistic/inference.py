"""Estimates of a two-class logistic regression with standard errors, 95% intervals and p-values.

`counts` has the number of observations that each row stands for. Vectors have one entry for each coefficient of an
`EstimableBasis`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.matrices import compute_weighted_gram
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.logistic.estimable import EstimableBasis
from linsep.solver.logistic.penalized_likelihood import PenalizedLikelihood, SearchResults
from linsep.solver.problem import Hyperplane, Problem
lazy from linsep.kernels.firth_likelihood import Evaluations

CRITICAL_VALUE = float(ndtri(0.975))
# The squared errors, in standard errors, that are allowed in the estimates and in the other coefficients of a profile.
# The error of an interval's end or of a test statistic is of the order of that square.
ESTIMATE_TOLERANCE = 1e-17
PROFILE_TOLERANCE = 1e-9
# The searches of one batch hold about this many entries of information matrices.
MAX_BATCH_ENTRIES = 1 << 20
# A profile that exceeds the maximum by this fraction has found a higher local maximum.
MIN_RELATIVE_IMPROVEMENT = 1e-8


class Inference(NamedTuple):
    """NaN marks a number that could not be computed."""

    standard_errors: Vector
    p_values: Vector
    low: Vector
    high: Vector


@dataclass(frozen=True)
class FirthFit:
    hyperplane: Hyperplane
    objective: float
    """Minus the penalized log-likelihood in the original features, divided by the sum of the counts."""
    inference: Inference | None


def compute_wald_inference(
    problem: Problem, basis: EstimableBasis, counts: Vector, hyperplane: Hyperplane, context: SolveContext
) -> Inference:
    """`hyperplane` is the maximum-likelihood estimate on `basis.columns`."""
    estimates = basis.extract_coefficients(hyperplane)
    margins = problem.compute_margins(hyperplane)
    variances = counts * expit(margins) * expit(-margins)
    standard_errors = np.full(basis.dimension, np.nan)
    with context.try_step("wald-inference"):
        information = np.zeros((basis.dimension, basis.dimension))
        for rows, chunk in basis.iter_chunks():
            context.deadline.check_expired()
            information += compute_weighted_gram(chunk.T, variances[rows])
        standard_errors = _compute_standard_errors(basis, np.linalg.inv(information))
    half_widths = CRITICAL_VALUE * standard_errors
    p_values = _compute_p_values(estimates / standard_errors)
    return Inference(standard_errors, p_values, estimates - half_widths, estimates + half_widths)


def solve_firth(
    problem: Problem, basis: EstimableBasis, counts: Vector, context: SolveContext, with_inference: bool
) -> FirthFit:
    """Maximize the likelihood times Jeffreys' prior (Firth 1993), and profile it (Heinze and Schemper 2002).

    That function can have several local maxima in a small sample. If a profile leads to a higher one, it is used.
    """
    likelihood = PenalizedLikelihood(basis.build_signed_rows(problem.signs), counts, context)
    optimum = _maximize_likelihood(likelihood, np.zeros(basis.dimension), context)
    inference = None
    while with_inference and inference is None:
        profiles = _search_profiles(likelihood, optimum, basis.contrasts, context)
        maximum = optimum.values[0]
        if profiles.values.max() > maximum + MIN_RELATIVE_IMPROVEMENT * (1 + abs(maximum)):
            optimum = _maximize_likelihood(likelihood, profiles.w[profiles.values.argmax()], context)
        else:
            inference = _summarize_profiles(likelihood, basis, optimum, profiles)
    hyperplane = basis.to_hyperplane(basis.units * (basis.contrasts @ optimum.w[0]), problem.points.feature_count)
    log_likelihood = optimum.values[0] - basis.compute_log_determinant()
    return FirthFit(hyperplane, -float(log_likelihood / counts.sum()), inference)


def _maximize_likelihood(likelihood: PenalizedLikelihood, start: Vector, context: SolveContext) -> Evaluations:
    with context.record_step("firth-newton"):
        no_contrast = np.zeros((1, len(start)))
        result = likelihood.run_searches(likelihood.evaluate_point(start), no_contrast, np.zeros(1), ESTIMATE_TOLERANCE)
        if not (result.has_converged[0] and np.isfinite(result.values[0])):
            raise NumericalFailure(Outcome.ITERATION_LIMIT)
        return likelihood.evaluate_point(result.w[0])


def _search_profiles(
    likelihood: PenalizedLikelihood, optimum: Evaluations, contrasts: Matrix, context: SolveContext
) -> SearchResults:
    """Return the lower ends of all intervals, then the upper ends, and then the fits with one coefficient at 0."""
    roots = np.repeat([-CRITICAL_VALUE, CRITICAL_VALUE, 0], len(contrasts))
    contrasts = np.ascontiguousarray(np.tile(contrasts, (3, 1)))
    batch_size = 1 + MAX_BATCH_ENTRIES // likelihood.dimension**2
    batches = []
    with context.record_step("firth-profiles") as step:
        for start in range(0, len(roots), batch_size):
            batch = slice(start, start + batch_size)
            batches.append(likelihood.run_searches(optimum, contrasts[batch], roots[batch], PROFILE_TOLERANCE))
        results = SearchResults(*map(np.concatenate, zip(*batches, strict=True)))
        if not results.has_converged.all():
            step.outcome = Outcome.ITERATION_LIMIT
    return results


def _summarize_profiles(
    likelihood: PenalizedLikelihood, basis: EstimableBasis, optimum: Evaluations, profiles: SearchResults
) -> Inference:
    dimension = basis.dimension
    positions = np.vecdot(profiles.w.reshape(3, dimension, dimension), basis.contrasts)
    is_valid = profiles.has_converged.reshape(3, dimension)
    low, high, _ = np.where(is_valid, basis.units * positions, np.nan)
    statistics = 2 * np.maximum(optimum.values[0] - profiles.values[2 * dimension :], 0)
    p_values = np.where(is_valid[2], _compute_p_values(np.sqrt(statistics)), np.nan)
    return Inference(_compute_standard_errors(basis, likelihood.compute_covariance(optimum.w[0])), p_values, low, high)


def _compute_standard_errors(basis: EstimableBasis, covariance: Matrix) -> Vector:
    """`covariance` is that of the basis coordinates."""
    variances = np.vecdot(basis.contrasts @ covariance, basis.contrasts)
    standard_errors: Vector = basis.units * np.sqrt(np.where(variances > 0, variances, np.nan))
    return standard_errors


def _compute_p_values(z: Vector) -> Vector:
    """Return the two-sided tail probabilities of standard normal statistics."""
    p_values: Vector = 2 * ndtr(-np.abs(z))
    return p_values
