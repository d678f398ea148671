"""Eliminates the equalities of a sparse least-norm problem, on which conjugate gradients would converge slowly.

The features that occur in an equality are replaced by an orthonormal basis N of the equalities' null space. The other
features are usually most of them, and stay sparse. One equality, the reference row, determines the intercept.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.spans import NEAR_NULL_TOLERANCE, find_near_null_directions
from linsep.points import SparsePoints
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.margin.augmented_lagrangian import MAX_PRODUCTS, Constraints, iter_augmented_lagrangian
from linsep.solver.problem import Hyperplane

# Fewer equalities than this do little harm. More features in them than this take too long to factorize.
MIN_EQUALITIES = 50
MAX_EQUALITY_FEATURES = 3000
# A null space of more dimensions takes longer to compute and to multiply by than it saves.
MAX_NULLITY = 200
# The largest dense array, in entries.
MAX_ENTRIES = 3e7
# A singular value of unit rows, or a projection relative to its row's norm, is rounding error below this.
ZERO_TOLERANCE = 1e-12


def minimize_norm(constraints: Constraints, feasible_a: Vector, context: SolveContext) -> tuple[Hyperplane, Vector]:
    """Return the hyperplane of least norm and the multipliers of the inequalities. `feasible_a` satisfies all rows."""
    points = constraints.points
    equalities = np.flatnonzero(constraints.senses == 0)
    columns, equations = points.take_rows(equalities).drop_empty_columns()
    is_too_large = len(columns) > MAX_EQUALITY_FEATURES or len(equalities) * len(columns) > MAX_ENTRIES
    has_few_equalities = len(equalities) < max(MIN_EQUALITIES, len(columns) - MAX_NULLITY)
    if has_few_equalities or not len(columns) or is_too_large:
        return _iterate_to_convergence(constraints, context)
    values = equations.to_array()
    differences = values - values[0]
    norms = np.linalg.norm(differences, axis=1)
    N = _find_null_space(differences[norms > 0] / norms[norms > 0, None])
    if N is None or len(points) * N.shape[1] > MAX_ENTRIES:
        return _iterate_to_convergence(constraints, context)

    # a = particular_a + N y in `columns`, and the score of the reference row is fixed.
    particular_a = np.zeros(points.feature_count)
    particular_a[columns] = feasible_a[columns] - N @ (feasible_a[columns] @ N)
    reference_score = constraints.signs[equalities[0]] * constraints.target_margins[equalities[0]]
    has_intercept = np.arange(len(points)) < constraints.first_bound_row
    scores = points @ particular_a - has_intercept * (values[0] @ particular_a[columns] - reference_score)
    projections = points.take_columns(columns) @ N - np.outer(has_intercept, values[0] @ N)
    rounding_errors = ZERO_TOLERANCE * (np.sqrt(points.compute_squared_norms()) + np.linalg.norm(values[0]))
    projections[np.abs(projections) < rounding_errors[:, None]] = 0
    other_columns = np.delete(np.arange(points.feature_count), columns)
    matrix = sparse.hstack([sparse.csr_array(projections), points.take_columns(other_columns).to_sparse()], "csr")

    rows = np.flatnonzero((np.diff(matrix.indptr) > 0) & (constraints.senses != 0))
    target_margins = constraints.target_margins - constraints.signs * scores
    reduced = Constraints(
        SparsePoints(matrix[rows]), constraints.signs[rows], target_margins[rows], constraints.senses[rows], 0
    )
    multipliers = np.zeros(len(points))
    y = np.zeros(matrix.shape[1])
    if len(rows):
        (y, _), multipliers[rows] = _iterate_to_convergence(reduced, context)
    a = particular_a
    a[columns] += N @ y[: N.shape[1]]
    a[other_columns] = y[N.shape[1] :]
    return Hyperplane(a, float(values[0] @ a[columns] - reference_score)), multipliers


def _find_null_space(unit_rows: Matrix) -> Matrix | None:
    """Return orthonormal columns that span the vectors orthogonal to all `unit_rows`, or None above MAX_NULLITY."""
    _, _, rank, _ = lapack.dpstrf(unit_rows.T @ unit_rows, tol=NEAR_NULL_TOLERANCE**2, overwrite_a=True)
    if unit_rows.shape[1] - rank > MAX_NULLITY:
        return None
    # Rows of zeros make the matrix at least square, so that no null direction is omitted.
    padding = np.zeros((max(unit_rows.shape[1] - len(unit_rows), 0), unit_rows.shape[1]))
    directions, singular_values = find_near_null_directions(np.vstack([unit_rows, padding]).T)
    null_space: Matrix = directions[:, singular_values < ZERO_TOLERANCE]
    return null_space


def _iterate_to_convergence(constraints: Constraints, context: SolveContext) -> tuple[Hyperplane, Vector]:
    for iterate in iter_augmented_lagrangian(constraints, context):
        if iterate.has_converged:
            return iterate.hyperplane, iterate.multipliers
        if iterate.product_count > MAX_PRODUCTS:
            break
    raise NumericalFailure(Outcome.ITERATION_LIMIT)
