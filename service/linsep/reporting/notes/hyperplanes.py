"""Notes on a fitted hyperplane: whether it is degenerate, optimal, and stable under rounding."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.errors.messages import format_values
from linsep.numerics.arrays import Vector
from linsep.numerics.floats import EPSILON, compute_median, find_smallest
from linsep.points import Points
from linsep.schemas.model import Note
from linsep.schemas.options import FitOptions
from linsep.solver import DUALITY_GAP_TOLERANCE, Hyperplane, Loss, Problem, Solution, Status
from linsep.training.fitted import PairFit

# A hyperplane is unstable if the inputs' rounding errors change a score by this fraction of the median absolute score.
# Merely correlated columns stay well below it. Coefficients that cancel to fit rounding errors exceed it.
MAX_RELATIVE_SCORE_ERROR = 0.2
# A column counts as rounded if its resolution is below this fraction of its standard deviation. Otherwise it is
# discrete, like a count or an indicator.
MAX_RELATIVE_RESOLUTION = 0.05
# The root mean square of a uniform rounding error, as a fraction of the resolution.
RMS_ROUNDING_ERROR = 12**-0.5
# Resolutions are measured on this many columns, those with the largest terms, and on a sample of this many rows.
SAMPLE_COLUMN_COUNT = 40
SAMPLE_ROW_COUNT = 64
# The note lists at most this many columns, each with at least this fraction of the largest score error.
MAX_LISTED_COLUMNS = 10
MIN_LISTED_ERROR_FRACTION = 0.05


def build_program_notes(fit: PairFit, margins: Vector, options: FitOptions) -> Iterator[Note]:
    """`margins` are the functional margins of the pair's rows under the model as it is stored, shape (rows,)."""
    is_zero = not fit.hyperplane.a.any()
    if fit.has_equal_means:
        yield build_equal_means_note(all_points_equal=is_zero)
    elif is_zero:
        yield _build_zero_hyperplane_note(fit, options)
    verdict = fit.verdict
    if verdict is None or verdict.undecided != "thin-gap":
        yield from build_optimality_notes(fit.optimum, options)
    problem = fit.pair.problem.with_penalty(fit.penalty)
    if problem.loss is Loss.GAP:
        return
    yield from _build_rounding_notes(problem, fit, margins)
    if verdict and verdict.separable and problem.regularizer.is_unconstrained and not verdict.is_max_margin:
        yield Note(
            code="not-widest",
            message="The hyperplane is optimal and proved to separate, but may not have the maximum margin: that one "
            "could not be found in time, or does not survive rounding. Look for a sentinel such as 1e30, or a large "
            "offset.",
        )


def _build_rounding_notes(problem: Problem, fit: PairFit, margins: Vector) -> Iterator[Note]:
    """Yield a note if rounding the coefficients to doubles raised the objective above the optimum."""
    hyperplane = fit.hyperplane
    objective = problem.compute_objective_from_margins(hyperplane.a, margins)
    if EPSILON * abs(hyperplane.b) > DUALITY_GAP_TOLERANCE / 100 * problem.target_margins.min():
        # With so large an intercept, `margins` has rounding errors of its own, which may hide the increase.
        centered_margins = _compute_centered_margins(problem, hyperplane)
        objective = max(objective, problem.compute_objective_from_margins(hyperplane.a, centered_margins))
    excess = objective - fit.objective
    if excess > DUALITY_GAP_TOLERANCE * max(1, fit.objective):
        yield Note(
            code="rounding",
            message=f"In the original units and in double precision, the hyperplane's objective is {objective:.9g}, "
            f"which is {excess:.2g} above the optimum. If a column has a large offset, subtract it.",
        )


def _compute_centered_margins(problem: Problem, hyperplane: Hyperplane) -> Vector:
    """Return signs_i (a.(x_i - c) + (a.c - b)) for a center c near the hyperplane, with a.c - b computed exactly."""
    nearest_row = int(np.argmin(np.abs(problem.compute_margins(hyperplane))))
    center = problem.points.compute_center(nearest_row)
    products = (Fraction(a) * Fraction(x) for a, x in zip(hyperplane.a.tolist(), center.tolist(), strict=True) if x)
    center_score = float(sum(products) - Fraction(hyperplane.b))
    centered_points = problem.points.rescale_columns(np.ones(len(center)), center)
    return problem.signs * (centered_points @ hyperplane.a + center_score)


def _build_zero_hyperplane_note(fit: PairFit, options: FitOptions) -> Note:
    """Suggest undoing each option that can make a = 0 optimal."""
    remedies = []
    if fit.penalty:
        remedies.append("a smaller penalty")
    if options.increasing or options.decreasing:
        remedies.append("leaving out increasing and decreasing")
    if not options.intercept:
        remedies.append("intercept=true")
    if options.method != "robust":
        remedies.append("method=robust, which weighs the classes equally")
    message = "For this program a = 0 is optimal, so every point gets one label."
    if remedies:
        message += f" Try {', or '.join(remedies)}."
    return Note(code="zero-plane", message=message)


def build_equal_means_note(all_points_equal: bool) -> Note:
    if all_points_equal:
        consequence = "All rows are one point, so a is 0"
    else:
        consequence = "Many hyperplanes are optimal, and none is useful"
    return Note(code="equal-means", message=f"The two classes have the same mean. {consequence}.")


def build_optimality_notes(optimum: Solution | None, options: FitOptions | None = None) -> Iterator[Note]:
    """Yield a note if the solver did not confirm that `optimum` is optimal."""
    if optimum is None or optimum.status is Status.OPTIMAL:
        return
    bound = ""
    if optimum.status is Status.NOT_CONVERGED and -math.inf < optimum.lower_bound < optimum.objective:
        bound = f" The optimum is at least {optimum.lower_bound:.9g}."
    yield Note(
        code="not-optimal",
        message="objective is that of the best hyperplane found, and may not be the minimum: the problem is too "
        f"ill-conditioned for double precision.{bound} Nearly collinear columns cause this, and so do sentinels. "
        f"Leave them out{_suggest_regularization(options)}.",
    )


def build_last_digits_notes(
    feature_names: Sequence[str], points: Points, a: Vector, margins: Vector, options: FitOptions | None = None
) -> Iterator[Note]:
    """Yield a note if the scores depend on the rounding of the input values to their last decimal digit.

    A column of resolution r_k adds an error of |a_k| r_k / sqrt(12) to a score. Two upper bounds on r_k exclude most
    hyperplanes before any resolution is measured.
    """
    rows = np.arange(0, len(margins), 1 + len(margins) // SAMPLE_ROW_COUNT)
    sample = points.take_rows(rows)
    max_error = MAX_RELATIVE_SCORE_ERROR * compute_median(np.abs(margins[rows]))
    term_deviations = np.abs(a) * sample.standard_deviations
    if not MAX_RELATIVE_RESOLUTION * RMS_ROUNDING_ERROR * np.linalg.norm(term_deviations) > max_error > 0:
        return

    columns = find_smallest(-term_deviations, SAMPLE_COLUMN_COUNT)
    values = sample.take_columns(columns).to_array()
    max_resolutions = MAX_RELATIVE_RESOLUTION * sample.standard_deviations[columns]
    # A column's resolution is at most the least difference between two of its values.
    differences = np.diff(np.sort(values, axis=0), axis=0)
    resolution_bounds = np.minimum(differences.min(axis=0, initial=np.inf, where=differences > 0), max_resolutions)
    if not RMS_ROUNDING_ERROR * np.linalg.norm(a[columns] * resolution_bounds) > max_error:
        return

    resolutions = np.array([proof.estimate_resolution(column) for column in values.T])
    errors = np.where(resolutions < max_resolutions, RMS_ROUNDING_ERROR * np.abs(a[columns]) * resolutions, 0)
    if np.linalg.norm(errors) > max_error:
        largest = np.argsort(-errors)[:MAX_LISTED_COLUMNS]
        listed = largest[errors[largest] > MIN_LISTED_ERROR_FRACTION * errors.max()]
        names = [feature_names[column] for column in columns[listed].tolist()]
        yield Note(
            code="last-digits",
            message=f"The hyperplane depends on the last written digits of {format_values(names)}. Its large weights "
            "cancel, and leave mostly rounding error, so it will do badly on new rows. Leave out columns that were "
            f"computed from others{_suggest_regularization(options)}.",
            columns=list(names),
        )


def _suggest_regularization(options: FitOptions | None) -> str:
    """Return a clause that names a regularization that is valid with `options` and not yet used, or else nothing.

    `options` is None for /separability, which has no regularization.
    """
    if options is None or options.method in ("auto", "firth"):
        return ""
    if options.method == "logistic":
        return "" if options.ridge == "auto" else ", or use ridge=auto"
    if options.method not in ("robust", "perceptron"):
        return ", or use method=robust with penalty=auto"
    if options.penalty:
        return ", or use a larger penalty"
    return ", or use a penalty" if options.max_features else ", or use penalty=auto"
