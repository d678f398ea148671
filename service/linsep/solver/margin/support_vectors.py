"""Estimates the support vectors of the maximum-margin hyperplane, by the interior point method.

    minimize |a|^2 / 2   subject to   G w >= targets,   with multipliers u >= 0

G has the signed points as its rows, with a column for the intercept, and `targets` holds the scaled target margins. A
row's *surplus* is G_i.w - targets_i. In `InteriorPointMethod`, `distances` is u and `bound_duals` is the surplus.

The normal equations square the condition number, so a tiny margin makes it fail. Wolfe's method then finds the answer.
"""

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import compute_median
from linsep.numerics.spans import find_independent_columns
from linsep.solver.context import Outcome, SolveContext
from linsep.solver.interior_point import InteriorPointMethod
from linsep.solver.newton import LARGE_DIMENSION
from linsep.solver.problem import Problem

# At this relative duality gap, the support vectors can be told from the other rows.
GAP_TOLERANCE = 1e-10
# The largest primal residual at convergence, relative to the mean target margin.
FEASIBILITY_TOLERANCE = 1e-6
# Convex hulls nearer than this fraction of the median row norm count as intersecting.
MIN_HULL_DISTANCE = 1e-7
# Above this relative duality gap, the Newton matrix is computed in single precision.
SINGLE_PRECISION_GAP = 1e-3
# Initial values above the optimal ones cost a few iterations. Values below them cost many.
INITIAL_SURPLUS = 30.0
INITIAL_MULTIPLIER = 3000.0
# A row whose norm exceeds the median by this factor is an outlier.
OUTLIER_FACTOR = 10.0
# Ordinary inputs take 10 to 25.
MAX_ITERATIONS = 60


def estimate_support_vectors(problem: Problem, context: SolveContext) -> tuple[Indices, Vector | None]:
    """Return the indices of the estimated support vectors, likeliest first, and the multipliers of all rows.

    The multipliers are those of `problem` up to a positive factor, or None if the method did not converge. In that case
    the support vectors are chosen from all rows, by the last iterate.
    """
    row_count, feature_count = problem.points.shape
    G, row_scales = _build_constraint_matrix(problem)
    targets = problem.target_margins / problem.target_margins.mean() * row_scales
    method = InteriorPointMethod(
        G.T,
        targets,
        np.zeros(row_count),
        distances=np.full((1, row_count), INITIAL_MULTIPLIER / feature_count),
        bound_duals=np.full((1, row_count), INITIAL_SURPLUS),
        # The intercept is not part of the norm.
        quadratic_diagonal=np.append(np.ones(feature_count), 0),
    )
    has_converged = False
    with context.try_step("interior-point") as step:
        has_converged = _iterate_to_convergence(method, G, targets, context)
        if not has_converged:
            step.outcome = Outcome.NOT_SEPARATED
    u = method.compute_multipliers()
    surpluses = method.bound_duals[0]
    # By complementary slackness, either a row's multiplier or its surplus tends to 0.
    rows = np.flatnonzero(u / u.max() > surpluses) if has_converged else np.arange(row_count)
    rows = rows[np.argsort(-(u * row_scales)[rows])]
    # A pivoted QR selects independent rows, preferring large multipliers. In a large dimension it runs only if there
    # are too many rows to be independent.
    if feature_count < LARGE_DIMENSION or len(rows) > feature_count + 1:
        rows = rows[find_independent_columns(np.vstack([G[rows].T, targets[rows]]) * (u[rows] / u.max()))]
    return rows, u * row_scales if has_converged else None


def _build_constraint_matrix(problem: Problem) -> tuple[Matrix, Vector]:
    """Return the signed, centered rows with an intercept column, shape (m, n + 1), and the factor that scales each.

    Scaling a row together with its margin changes no constraint. Outliers are scaled down, or they would dominate.
    """
    row_count, feature_count = problem.points.shape
    G = np.empty((row_count, feature_count + 1))
    G[:, :-1] = problem.points.to_array()
    norms = np.sqrt(np.einsum("ij,ij->i", G[:, :-1], G[:, :-1]))
    median_norm = compute_median(norms[norms > 0]) if norms.any() else 1.0
    row_scales = 1 / np.maximum(1, norms / (OUTLIER_FACTOR * median_norm))
    G[:, :-1] -= row_scales @ G[:, :-1] / row_scales.sum()
    # The common factor below gives a typical entry, and the intercept column, a magnitude of 1.
    G[:, -1] = median_norm / np.sqrt(feature_count)
    G *= (problem.signs * row_scales * (np.sqrt(feature_count) / median_norm))[:, None]
    return G, row_scales


def _iterate_to_convergence(method: InteriorPointMethod, G: Matrix, targets: Vector, context: SolveContext) -> bool:
    """Return False if the convex hulls intersect, or at the iteration limit."""
    for _ in range(MAX_ITERATIONS):
        context.count_iteration()
        u = method.compute_multipliers()
        gap = method.compute_duality_gap()
        dual_scale = float(u @ targets)
        # slacks + surplus is the primal residual. At the optimum, `dual_scale` equals |a|^2.
        if gap < GAP_TOLERANCE * dual_scale and (method.slacks + method.bound_duals).max() < FEASIBILITY_TOLERANCE:
            return True
        # Up to a factor of about `dual_scale`, this is the difference between a point of each class's convex hull.
        hull_difference = u @ G
        if not hull_difference @ hull_difference > (MIN_HULL_DISTANCE * dual_scale) ** 2:
            return False
        method.step(single_precision=gap > SINGLE_PRECISION_GAP * dual_scale)
    return False
