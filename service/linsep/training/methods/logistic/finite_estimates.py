"""Decides whether the unregularized logistic loss has a minimizer (Albert and Anderson 1984)."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import pinvh
from scipy.special import expit

from linsep.errors import Fix, NotSeparable
from linsep.errors.messages import format_values
from linsep.numerics.arrays import Vector
from linsep.points import make_points
from linsep.separability import ClassSeparation, analyze_class_separation, analyze_separation
from linsep.solver import Problem, Regularizer, SolveContext
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.fitting import build_logistic_problem

# The search for balancing multipliers starts with none below this, and takes at most this many Newton steps.
MIN_MULTIPLIER = 1e-4
MAX_BALANCING_STEPS = 6
# A step changes the logarithm of a multiplier by at most this much.
MAX_LOG_STEP = 2.0
# A step is accepted as a solution if it removes at most this fraction of each multiplier. Separation forces 1 or more.
MAX_MULTIPLIER_DECREASE = 0.9


def require_finite_estimates(design: DesignMatrix, fixes: Sequence[Fix], context: SolveContext) -> None:
    """Raise NotSeparable with `fixes` unless the unregularized fit is proved to have finite coefficients."""
    separation = analyze_class_separation(design.points, design.data.codes, context, design.intercept)
    if separation.kind != "overlap" and design.directions is not None:
        separation = _find_constrained_separation(build_logistic_problem(design), context)
    if separation.kind == "overlap":
        return
    if separation.kind is None:
        finding = "It could not be shown that the classes overlap, so logistic regression with ridge=0 may have"
    else:
        names = design.list_feature_names()
        diverging = format_values([names[feature] for feature in separation.diverging])
        finding = f"There is {separation.kind} separation, by {diverging}, so logistic regression with ridge=0 has"
    remedy = "method=firth for estimates with intervals, ridge=auto to predict" if len(fixes) > 1 else "ridge=auto"
    raise NotSeparable(
        f"{finding} no finite estimates. Use {remedy}, or POST /separability for the rows and the columns.", fixes
    )


def _find_constrained_separation(problem: Problem, context: SolveContext) -> ClassSeparation:
    """Return the kind of separation by the hyperplanes that satisfy the sign constraints of a two-class `problem`.

    The loss has no minimizer exactly if a feasible (a, b) has signs_i (a.x_i - b) >= 0 for all i, and > 0 for some i.
    With the intercept as a column, the constraint d_k a_k >= 0 is the same inequality for a positive row d_k e_k.
    """
    row_count, feature_count = problem.points.shape
    points = problem.points.append_columns(np.ones((row_count, 1))) if problem.intercept else problem.points
    directions = problem.regularizer.directions
    constrained = np.flatnonzero(directions)
    # Any positive multiple of a row is the same constraint. This one keeps the column's scale.
    magnitudes = problem.points.take_columns(constrained).compute_column_max_abs()
    values = directions[constrained] * np.where(magnitudes > 0, magnitudes, 1.0)
    constraint_rows = sparse.csr_array(
        (values, (np.arange(len(constrained)), constrained)), shape=(len(constrained), points.feature_count)
    )
    signs = np.append(problem.signs, np.ones(len(constrained)))
    augmented = Problem(
        make_points(sparse.vstack([points.to_sparse(), constraint_rows], format="csr")),
        signs,
        np.full(len(signs), 1 / len(signs)),
        np.ones(len(signs)),
        Regularizer.unconstrained(points.feature_count),
        intercept=False,
    )
    analysis = analyze_separation(augmented, context)
    if analysis.verdict.hyperplane is not None:
        return ClassSeparation("complete", np.flatnonzero(analysis.verdict.hyperplane.a[:feature_count]))
    if analysis.quasi is None:
        context.deadline.check_expired()
        return ClassSeparation(analysis.kind)
    on_boundary = analysis.quasi.on_boundary[:row_count]
    if on_boundary.all():
        # Only constraint rows are strict: the direction is in the null space of the data, and changes no score.
        return ClassSeparation("overlap")
    diverging = np.flatnonzero(analysis.quasi.direction.a[:feature_count])
    return ClassSeparation("quasi-complete" if on_boundary.any() else "complete", diverging)


def has_balancing_multipliers(problem: Problem, scores: Vector) -> bool:
    """Whether floating point finds u > 0 with sum_i u_i signs_i (x_i, 1) = 0, which exists only if the classes overlap.

    This is a quick test, not a proof, and False is inconclusive. It starts from the residuals of a fit with log odds
    `scores`, shape (rows,), which nearly balance. For the signed rows Z, u (1 - Z d) balances if Z' U Z d = Z' u.
    """
    rows = problem.points.to_array() / np.maximum(problem.points.compute_column_max_abs(), np.finfo(float).tiny)
    if problem.intercept:
        rows = np.column_stack([rows - rows[0], np.ones(len(rows))])
    norms = np.linalg.norm(rows, axis=0)
    rows *= problem.signs[:, None] / np.where(norms > 0, norms, 1.0)
    multipliers = np.maximum(expit(-problem.signs * scores), MIN_MULTIPLIER)
    for _ in range(MAX_BALANCING_STEPS):
        weighted_rows = rows * np.sqrt(multipliers)[:, None]
        decreases = rows @ (pinvh(weighted_rows.T @ weighted_rows) @ (multipliers @ rows))
        if decreases.max() <= MAX_MULTIPLIER_DECREASE:
            return True
        multipliers *= np.exp(-decreases.clip(-MAX_LOG_STEP, MAX_LOG_STEP))
    return False
