"""Solves the hinge loss under one scaling, with a change of variables if the support vectors are nearly collinear.

If the support vectors have a near-null direction, a very large weight along it may lower the objective, and neither
the primal nor the dual residual shows that in floating point. The projection on that direction then replaces one
feature and gets a scale of its own, which makes the program well-conditioned.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON, find_smallest, merge_indices, round_up_to_power_of_two
from linsep.numerics.spans import find_independent_columns, find_near_null_directions
from linsep.solver.context import SolveContext
from linsep.solver.hinge.band import can_store_hessian, estimate_optimum
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.hinge.working_set import DUAL_RESIDUAL_TOLERANCE, PrimalDualPair, solve_from_estimate
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import StandardForm
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, Solution, Status

# A singular value below this many rounding errors is an exact dependence, as when a column is the sum of two others.
EXACT_DEPENDENCE_ROUNDING_ERRORS = 8
# If every scaled penalty exceeds this fraction of the total row cost, no near-null direction can lower the objective.
MIN_PROTECTIVE_PENALTY = 1e-6
# Each change of variables gains at least five digits, and a double has sixteen.
MAX_TRANSFORMS = 2
# The sample of support vectors has two rows for each dimension, and this many more.
EXTRA_SAMPLE_ROWS = 20


@dataclass(frozen=True)
class _NearDependence:
    directions: Matrix
    """Shape (features, k): the near-null directions, in scaled coordinates and without the intercept."""
    rows: Indices
    """The support vectors in which they were found."""


def solve_scaled(
    problem: Problem, form: StandardForm, context: SolveContext, max_transforms: int = MAX_TRANSFORMS
) -> Solution:
    """Solve `form`, the standard form of `problem`. A near dependence that remains makes the status ILL_CONDITIONED."""
    # Penalties and bounds apply to the original features, so they rule out a change of variables.
    can_transform = max_transforms > 0 and not form.is_regularized
    scaled_penalties = problem.regularizer.penalties / form.scaler.scale
    needs_check = not (scaled_penalties > MIN_PROTECTIVE_PENALTY * problem.costs.sum()).all()

    # Checking the estimate first saves a call of HiGHS on an ill-conditioned program.
    estimate = estimate_optimum(form, context)
    dependence = None
    if needs_check and estimate is not None and not form.is_separating(estimate.slacks):
        dependence = _find_near_dependence(form, estimate.multipliers)
    if dependence is not None and can_transform:
        return _solve_transformed(problem, form.scaler, dependence, context, max_transforms - 1)

    result = solve_from_estimate(form, estimate, context)
    if needs_check and dependence is None and not _has_same_support(result, estimate):
        dependence = _find_near_dependence(form, result.multipliers)
    if dependence is not None and can_transform:
        return _solve_transformed(problem, form.scaler, dependence, context, max_transforms - 1)

    hyperplane = form.unscale_hyperplane(result.w)
    if not (result.is_optimal and math.isfinite(hyperplane.b)):
        status = Status.NOT_CONVERGED
    elif dependence is not None:
        status = Status.ILL_CONDITIONED
    else:
        status = Status.OPTIMAL
    duals = result.multipliers[: form.training_count]
    return Solution(status, hyperplane, result.objective, result.lower_bound, duals, is_unique=result.is_unique)


def _has_same_support(result: PrimalDualPair, estimate: Estimate | None) -> bool:
    if estimate is None or not result.is_optimal:
        return False
    return np.array_equal(result.multipliers > 0, estimate.multipliers > 0)


def _find_near_dependence(form: StandardForm, multipliers: Vector) -> _NearDependence | None:
    """Find the directions along which the support vectors are nearly, but not exactly, constant."""
    u = multipliers[: form.training_count]
    if not (u.any() and can_store_hessian(form)):
        return None
    support_vectors = np.flatnonzero(u > DUAL_RESIDUAL_TOLERANCE * u.max())
    if len(support_vectors) < 2:
        support_vectors = np.arange(form.training_count)
    sample = _sample_support_vectors(form, support_vectors, u)
    directions = _find_inexact_null_directions(form, sample)
    if directions.size and len(sample) < len(support_vectors):
        # The sample may have missed the few support vectors that vary along these directions.
        projections = np.abs(form.compute_margins(directions.T))[:, support_vectors]
        outliers = [support_vectors[find_smallest(-values, directions.shape[1])] for values in projections]
        sample = merge_indices(sample, *outliers)
        directions = _find_inexact_null_directions(form, sample)
    return _NearDependence(directions[:-1], sample) if directions.size else None


def _sample_support_vectors(form: StandardForm, support_vectors: Indices, u: Vector) -> Indices:
    """Return a subset that usually has the same span: those on the margin, and a systematic sample of all."""
    on_margin = support_vectors[u[support_vectors] < form.upper[support_vectors]]
    stride = 1 + len(support_vectors) // (2 * form.dimension + EXTRA_SAMPLE_ROWS)
    return merge_indices(on_margin[: 2 * form.dimension], support_vectors[::stride])


def _find_inexact_null_directions(form: StandardForm, rows: Indices) -> Matrix:
    """Return the singular vectors of `rows`, shape (dimension, k), with tiny singular values above rounding error."""
    block = form.build_block(rows)
    # Exclude the features that are zero in `rows`: they are exactly rank-deficient.
    is_nonzero = abs(block.G) @ np.ones(len(rows)) > 0
    G = block.build_equilibrated_matrix()[is_nonzero]
    singular_vectors, singular_values = find_near_null_directions(G, EXACT_DEPENDENCE_ROUNDING_ERRORS * EPSILON)
    if not len(singular_values):
        return np.empty((form.dimension, 0))
    directions = np.zeros((form.dimension, len(singular_values)))
    directions[is_nonzero] = singular_vectors
    # The rounding error of a scaled value is proportional to its magnitude before centering.
    magnitudes = np.append(np.abs(form.scaler.center) / form.scaler.scale, 0) + 1
    rounding_errors = EPSILON * np.linalg.norm(directions * magnitudes[:, None], axis=0)
    inexact_directions: Matrix = directions[:, singular_values > EXACT_DEPENDENCE_ROUNDING_ERRORS * rounding_errors]
    return inexact_directions


def _solve_transformed(
    problem: Problem, scaler: RobustScaler, dependence: _NearDependence, context: SolveContext, max_transforms: int
) -> Solution:
    """Replace one feature for each direction by the projection (x - center) T, solve, and transform the result back."""
    with context.record_step("collinearity-preconditioning"):
        replaced_columns = find_independent_columns(dependence.directions.T)
        T = dependence.directions[:, : len(replaced_columns)] / scaler.scale[:, None]
        projections = problem.points.rescale_columns(np.ones(len(scaler.scale)), scaler.center) @ T
        center = scaler.center.copy()
        center[replaced_columns] = np.median(projections[dependence.rows], axis=0)
        scale = scaler.scale.copy()
        scale[replaced_columns] = round_up_to_power_of_two(projections[dependence.rows].std(axis=0))
        transformed = replace(problem, points=problem.points.replace_columns(replaced_columns, projections))
        form = StandardForm(transformed, RobustScaler(center, scale))
        solution = solve_scaled(transformed, form, context, max_transforms)
    a = solution.hyperplane.a.copy()
    projected_weights = T @ a[replaced_columns]
    a[replaced_columns] = 0
    hyperplane = Hyperplane(a + projected_weights, solution.hyperplane.b + float(projected_weights @ scaler.center))
    # `projections` has rounding errors. If they affect the objective, this is the optimum of perturbed points.
    objective_error = EPSILON * np.abs(projected_weights) @ scaler.scale * solution.duals.sum()
    if solution.status is Status.OPTIMAL and objective_error > DUALITY_GAP_TOLERANCE * max(1, solution.objective):
        return replace(solution, hyperplane=hyperplane, status=Status.ILL_CONDITIONED)
    return replace(solution, hyperplane=hyperplane)
