"""Proves that the convex hulls of a few rows intersect."""

import numpy as np
from flint import fmpq_mat, fmpz_mat
from scipy.linalg import qr, solve_triangular

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points
from linsep.proof.enclosure import find_positive_solution
from linsep.proof.numbers import UNDERFLOW, UNIT_ROUNDOFF

# The maximum distance of the returned weights from the exact ones.
WEIGHT_TOLERANCE = 1e-6
# Up to this many rows, the exact solve is as quick as the search for dependent equations.
MAX_DIRECT_ROWS = 40
# In a floating-point estimate of how one equation depends on others, a smaller coefficient is rounding error.
MIN_DEPENDENCE_COEFFICIENT = 1e-9
# An integer below this has at most 15 digits.
MAX_SHORT_INTEGER = 1e15
# The check densifies the rows, and allocates a few times this many cells.
MAX_DENSE_CELLS = 50_000_000


def find_common_point_weights(points: Points, signs: Vector) -> Vector | None:
    """Return the rounded weights u >= 0, shape (rows,), with sum_i u_i signs_i x_i = 0 and sum 1 in each class.

    The rows must determine u uniquely, as those of a basic solution do. Otherwise, or if there is no u, return None.
    """
    class_indicators = np.array([signs > 0, signs < 0], dtype=float)
    if not class_indicators.any(axis=1).all():
        return None
    # The equation of a constant column follows from the two class sums.
    varying = points.find_varying_columns()
    if points.exact is not None:
        # Equal doubles can be the rounded results of different exact values.
        varying = np.union1d(varying, np.flatnonzero(points.compute_error_bounds().any(axis=0)))
    if points.is_sparse and len(varying) * len(points) > MAX_DENSE_CELLS:
        return None
    points = points.take_columns(varying)
    if MAX_DIRECT_ROWS < len(points) < points.feature_count + 2:
        points = points.take_columns(_select_independent_equations(points))
    if points.feature_count + 2 == len(points):
        weights = _solve_with_enclosure(points, signs, class_indicators)
        if weights is not None:
            return weights
    return _solve_exactly(points, signs)


def _select_independent_equations(points: Points) -> Indices:
    """Return rows - 2 columns whose equations provably imply the others, as in one-hot data, or else all columns.

    Pivoted QR estimates which few equations the others depend on, so the exact rank is computed for those only.
    """
    equations = points.to_array().T
    all_equations = np.arange(len(equations))
    row_count = equations.shape[1]
    rank = row_count - 2
    with np.errstate(all="ignore"):
        centered = equations - equations[:, :1]
        centered /= np.abs(centered).max(axis=1, keepdims=True)
    if not np.isfinite(centered).all():
        return all_equations
    R, order = qr(centered.T, mode="r", pivoting=True)
    if not R.diagonal()[:rank].all():
        return all_equations
    independent: Indices = order[:rank]
    coefficients = solve_triangular(R[:rank, :rank], R[:rank, rank:])
    is_source = (np.abs(coefficients) > MIN_DEPENDENCE_COEFFICIENT).any(axis=1)
    sources = _build_equations(points.take_columns(independent[is_source]))
    with_dependent = _build_equations(points.take_columns(np.append(independent[is_source], order[rank:])))
    is_implied = with_dependent.rank() == sources.rank()
    return independent if is_implied else all_equations


def _solve_with_enclosure(points: Points, signs: Vector, class_indicators: Matrix) -> Vector | None:
    """Solve the square system in floating point. The radii cover the decimals and the rounding of the centering."""
    equations = points.to_array().T
    with np.errstate(all="ignore"):
        centered = (equations - equations[:, :1]) * signs
        radius = UNIT_ROUNDOFF * np.abs(equations) + UNIT_ROUNDOFF * np.abs(centered) + UNDERFLOW
        if points.exact is not None:
            radius += points.compute_error_bounds().T
    A = np.vstack([centered, class_indicators])
    A_radius = np.vstack([radius, np.zeros_like(class_indicators)])
    b = np.append(np.zeros(len(equations)), [1, 1])
    return find_positive_solution(A, A_radius, b, np.zeros_like(b), WEIGHT_TOLERANCE)


def _solve_exactly(points: Points, signs: Vector) -> Vector | None:
    """Return u from the null space of the equations."""
    null_space, nullity = _build_equations(points).nullspace()
    if nullity != 1:
        return None
    u = [int(null_space[row, 0]) * int(sign) for row, sign in enumerate(signs)]
    if min(u) < 0 < max(u):
        return None
    total = sum(u)
    # A positive weight must not underflow to 0.
    return np.array([max(2 * weight / total, UNDERFLOW) if weight else 0.0 for weight in u])


def _build_equations(points: Points) -> fmpz_mat:
    """Return each column's exact values as a row of integers, and a row of ones that makes the class sums equal."""
    values = points.to_array()
    # Such a double is its own shortest decimal. Indicators and counts thus need no fractions.
    is_integer = ((np.abs(values) < MAX_SHORT_INTEGER) & (values == np.rint(values))).all(axis=0)
    if points.exact is not None:
        is_integer[:] = False
    integer_rows = values.T[is_integer].astype(np.int64).tolist()
    if not is_integer.all():
        fractions = points.take_columns(np.flatnonzero(~is_integer)).to_fractions()
        integer_rows += [fmpq_mat([column]).numer_denom()[0].entries() for column in fractions.T.tolist()]
    return fmpz_mat([*integer_rows, [1] * len(points)])
