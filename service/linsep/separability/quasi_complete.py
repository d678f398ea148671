"""Distinguishes overlap from quasi-complete separation (Albert and Anderson 1984), by facial reduction.

A row is on the boundary if every hyperplane with all g_i >= 0 passes through it. Rows that balance, meaning that
sum_i u_i signs_i (1, x_i) = 0 for some u > 0, are on it, and so is every row in their span. Each iteration removes such
rows, and restricts the problem to the hyperplanes through them. It ends when no rows remain, which is overlap, or when
one of those hyperplanes strictly separates the remaining rows.

The arithmetic is exact, unless the boundary rows are coplanar only up to rounding. See `ties`.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep import proof
from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Mask, Matrix, ObjectArray, Vector
from linsep.numerics.floats import merge_indices
from linsep.numerics.spans import find_independent_columns
from linsep.points import DensePoints
from linsep.separability.quotient import Quotient
from linsep.separability.ties import TiedQuotient, has_rounded_ties
from linsep.separability.verdict import Witness
from linsep.solver import (
    Hyperplane,
    Loss,
    NumericalFailure,
    Outcome,
    Problem,
    Regularizer,
    RobustScaler,
    SingletonPresolve,
    Solution,
    SolveContext,
    Status,
    iter_witness_candidates,
    minimize_one_norm,
    solve,
)

# A dual value below this fraction of its upper bound is the solver's rounding error.
MIN_RELATIVE_DUAL = 1e-7
# So is a coefficient that changes no score by this much.
MIN_EFFECT = 1e-9
# From this many columns on, an exact basis of the hyperplanes through a few rows is too large.
MIN_WIDE_COLUMNS = 500
# In the 1-norm of a direction, each feature weighs at least this fraction of its scale, so that few are used.
MIN_FEATURE_WEIGHT = 1e-3
# The intercept weighs slightly less than all the categories of a column, whose sum can replace it.
INTERCEPT_WEIGHT = 0.99


@dataclass(frozen=True)
class QuasiSeparation:
    on_boundary: Mask
    direction: Hyperplane
    """It has g = 0 on the boundary rows, and g >= 1 on the others."""


def find_quasi_separation(
    problem: Problem, context: SolveContext, witness: Witness, duals: Vector, is_exact: bool
) -> QuasiSeparation | None:
    """Return None for overlap. `witness` holds exactly if `is_exact`, and otherwise within a rounding.

    `duals`, shape (rows,), are those of the optimum. Raise NumericalFailure if the problem is too large to densify, or
    has both sentinels and an inexact witness.
    """
    with context.record_step("kind-of-separation"):
        search = _search_sparse if problem.points.is_sparse else _search_dense
        return search(problem, context, witness, duals, is_exact)


def _search_sparse(
    problem: Problem, context: SolveContext, witness: Witness, duals: Vector, is_exact: bool
) -> QuasiSeparation | None:
    """A row that the singleton presolve removes is not on the boundary, so only the remaining rows are searched."""
    row_count, feature_count = problem.points.shape
    if is_exact and len(witness.rows) == feature_count + 2:
        return None
    presolve = SingletonPresolve.from_points(problem.points, problem.signs)
    rows = presolve.core
    remaining = problem.take_rows(rows)
    columns = remaining.points.drop_empty_columns()[0]
    remaining = remaining.take_columns(columns)
    if not remaining.points.can_densify:
        raise NumericalFailure(Outcome.SIZE_LIMIT)
    witness = replace(witness, rows=rows.searchsorted(witness.rows))
    inner = _search_dense(remaining, context, witness, duals[rows], is_exact) if len(columns) else None
    if inner is None and not presolve.passes:
        return None
    on_boundary = np.zeros(row_count, dtype=bool)
    on_boundary[rows] = inner.on_boundary if inner else True
    direction = inner.direction.expand_columns(columns, feature_count) if inner else Hyperplane.zero(feature_count)
    direction = presolve.postsolve_hyperplane(direction, problem.points, problem.signs, np.ones(row_count))
    return QuasiSeparation(on_boundary, direction)


def _search_dense(
    problem: Problem, context: SolveContext, witness: Witness, duals: Vector, is_exact: bool
) -> QuasiSeparation | None:
    columns = _select_spanning_columns(problem)
    reduced = problem.take_columns(columns)
    scaler = RobustScaler.fit(reduced.points)
    duals = np.where(duals > MIN_RELATIVE_DUAL * problem.costs, duals, 0)
    boundary = merge_indices(np.flatnonzero(duals), witness.rows[witness.weights > MIN_RELATIVE_DUAL])
    # A sentinel's rounding error would make ties of the other values in its row.
    has_sentinels = len(scaler.find_sentinels(reduced.points)[0]) > 0
    if has_sentinels and not is_exact:
        raise NumericalFailure(Outcome.SENTINEL_VALUE)
    if not is_exact or (not has_sentinels and has_rounded_ties(reduced.points, scaler, boundary)):
        result = _search_with_ties(reduced, scaler, context, boundary)
    else:
        result = _search_exactly(reduced, context, witness.rows, duals)
    if result is None:
        return None
    return replace(result, direction=result.direction.expand_columns(columns, problem.points.feature_count))


def _search_with_ties(
    problem: Problem, scaler: RobustScaler, context: SolveContext, boundary: Indices
) -> QuasiSeparation | None:
    while True:
        context.count_iteration()
        quotient = TiedQuotient.from_rows(problem, scaler, boundary)
        if not len(quotient.rows):
            return None
        program = _build_origin_problem(quotient.margins / np.abs(quotient.margins).max(axis=1, keepdims=True))
        optimum = solve(program, context)
        y = optimum.hyperplane.a * quotient.margins.any(axis=0)
        g = quotient.margins @ y
        is_separated = g > quotient.tolerances * np.linalg.norm(y)
        if is_separated.all():
            basis = _to_fraction_matrix(quotient.basis)
            margins = _to_fraction_matrix(quotient.margins)
            return _build_separation(problem, quotient.rows, basis, margins, y / g.min(), context)
        is_balanced = (optimum.duals > MIN_RELATIVE_DUAL * program.costs)[:-1]
        boundary = merge_indices(boundary, quotient.rows[is_balanced if is_balanced.any() else ~is_separated])


def _to_fraction_matrix(matrix: Matrix) -> ObjectArray:
    return rationals.to_binary_fractions(matrix.ravel()).reshape(matrix.shape)


def _search_exactly(
    problem: Problem, context: SolveContext, witness_rows: Indices, duals: Vector
) -> QuasiSeparation | None:
    if len(witness_rows) == problem.points.feature_count + 2:
        # These rows span the whole space.
        return None
    quotient = _reduce_by_support_vectors(problem, duals)
    if quotient is None:
        quotient, _ = Quotient.from_rows(problem.points, problem.signs, witness_rows)
    while len(quotient.rows):
        context.count_iteration()
        basis, margins = quotient.normalize_basis()
        result = _solve_gordan_alternative(margins, context)
        if isinstance(result, Hyperplane):
            return _build_separation(problem, quotient.rows, basis, margins, result.a, context)
        quotient = quotient.restrict_to_rows(result)
    return None


def _select_spanning_columns(problem: Problem) -> Indices:
    """Return the columns that vary. In a wide table, return only a basis of them, which has the same affine span."""
    varying = problem.points.find_varying_columns()
    if len(varying) < max(len(problem.unique_rows), MIN_WIDE_COLUMNS):
        return varying
    unique_points = problem.points.take_rows(problem.unique_rows).take_columns(varying)
    points = unique_points.to_array()
    basis = find_independent_columns((points[1:] - points[0]) / problem.get_feature_scales()[varying])
    if len(basis) < len(points) - 1:
        fractions = unique_points.to_fractions()
        basis = rationals.compute_rref(fractions[1:] - fractions[0])[1]
    return np.sort(varying[basis])


def _reduce_by_support_vectors(problem: Problem, duals: Vector) -> Quotient | None:
    """Return the quotient by the rows with nonzero `duals`, or None unless they are proved to balance.

    They usually span nearly the whole space, which saves most iterations.
    """
    support = np.flatnonzero(duals)
    if not len(support):
        return None
    points = problem.points
    scaler = RobustScaler.fit(points)
    weights = duals / duals.max()
    support_points = points.take_rows(support)
    scaled = support_points.rescale_columns(scaler.scale, scaler.center).to_array()
    basis_rows = support[find_independent_columns(np.vstack([scaled.T, np.ones(len(scaled))]) * weights[support])]
    is_used = np.append(True, support_points.compute_column_max_abs() > 0)
    if len(basis_rows) == is_used.sum():
        # The hyperplanes through these rows are those on the features that are 0 in all of them.
        unit_vectors = np.arange(len(is_used))[:, None] == np.flatnonzero(~is_used)
        quotient = Quotient.from_basis(rationals.to_integers(unit_vectors.astype(float)), points, problem.signs)
        coordinates = np.flatnonzero(is_used)
    else:
        quotient, coordinates = Quotient.from_rows(points, problem.signs, basis_rows)
    others = np.setdiff1d(support, np.append(basis_rows, quotient.rows))
    if len(coordinates) < len(basis_rows) or not len(others):
        return None
    independent = points if len(coordinates) > points.feature_count else points.take_columns(coordinates[1:] - 1)
    is_balanced = proof.prove_rows_balance(independent, problem.signs, basis_rows, others, weights[others])
    return quotient if is_balanced else None


def _build_origin_problem(margins: Matrix) -> Problem:
    """Return the robust program with the rows of `margins` in one class, and a last row of zeros in the other."""
    row_count, dimension = margins.shape
    points = DensePoints(np.vstack([margins, np.zeros(dimension)]))
    signs = np.append(np.ones(row_count), -1)
    costs = np.where(signs > 0, 1 / row_count, 1)
    return Problem(points, signs, costs, np.ones(row_count + 1), Regularizer.unconstrained(dimension))


def _solve_gordan_alternative(margins: ObjectArray, context: SolveContext) -> Hyperplane | Indices:
    """Return a hyperplane with margins @ a > 0, or else rows of `margins` that have a positive dependence."""
    rounded = rationals.round_to_floats(margins)
    problem = replace(_build_origin_problem(rounded), fractions=np.vstack([margins, 0 * margins[:1]]))
    optimum = solve(problem, context)
    if _is_proved_positive(rounded, optimum.hyperplane.a):
        return optimum.hyperplane
    start = Solution.unsolved(problem)
    start.duals[next(iter_witness_candidates(problem, optimum, context), [])] = 1
    solution = solve(replace(problem, loss=Loss.NORM), context, start, in_fractions=True)
    return np.flatnonzero(solution.duals[:-1]) if solution.status is Status.INFEASIBLE else solution.hyperplane


def _is_proved_positive(margins: Matrix, y: Vector) -> bool:
    """Return whether margins @ y > 0. The proof allows for one rounding of each entry of `margins`."""
    return proof.find_misclassified_row(DensePoints(margins), np.ones(len(margins)), y, 0.0) is None


def _build_separation(
    problem: Problem, rows: Indices, basis: ObjectArray, margins: ObjectArray, y: Vector, context: SolveContext
) -> QuasiSeparation:
    """`rows` are off the boundary. `margins`, shape (len(rows), basis vectors), has their g, and margins @ y > 0."""
    on_boundary = np.ones(len(problem.signs), dtype=bool)
    on_boundary[rows] = False
    coefficients = _minimize_direction_norm(problem, on_boundary, basis, margins, y, context)
    direction = Hyperplane.from_fractions(coefficients[1:], -coefficients[0])
    return QuasiSeparation(on_boundary, _drop_negligible_terms(problem, direction))


def _minimize_direction_norm(
    problem: Problem, on_boundary: Mask, basis: ObjectArray, margins: ObjectArray, y: Vector, context: SolveContext
) -> ObjectArray:
    """Return the exact (-b, a) in the span of `basis` with all g >= 1 and the least 1-norm of terms on the boundary.

    So a category that occurs in one class is reported itself, and not the other categories with the intercept. If that
    program fails, return basis @ y.
    """
    rounded_margins = rationals.round_to_floats(margins)
    boundary_means = (on_boundary / on_boundary.sum()) @ problem.points.to_absolute()
    feature_weights = boundary_means + MIN_FEATURE_WEIGHT * problem.points.column_scales
    weighted_basis = basis * rationals.to_binary_fractions(np.append(INTERCEPT_WEIGHT, feature_weights))[:, None]
    norms = np.abs(weighted_basis).max(axis=0)
    # A hyperplane through all rows has an arbitrary scale, so it gets the norm of the others.
    is_null = ~rounded_margins.any(axis=0)
    max_norm = norms[~is_null].max()
    scales = np.where(is_null, max_norm / norms, 1)
    with context.try_step("least-one-norm") as step:
        terms = rationals.round_to_floats(weighted_basis * scales / max_norm)
        minimizer = minimize_one_norm(rounded_margins, terms, context)
        if _is_proved_positive(rounded_margins, minimizer):
            y = minimizer
            basis = basis * scales
        else:
            step.outcome = Outcome.LOST_IN_ROUNDING
    coefficients: ObjectArray = basis @ rationals.to_binary_fractions(y)
    return coefficients


def _drop_negligible_terms(problem: Problem, direction: Hyperplane) -> Hyperplane:
    """Every row off the boundary has g >= 1, so a term that is far smaller on all rows is rounding error."""
    effects = np.abs(direction.a) * np.ptp(problem.points.compute_ranges(), axis=0)
    threshold = MIN_EFFECT * min(1, effects.max())
    is_negligible = effects < threshold
    b = direction.b - float(direction.a[is_negligible] @ problem.points.get_row(0)[is_negligible])
    return Hyperplane(np.where(is_negligible, 0.0, direction.a), b if abs(b) >= threshold else 0.0)
