"""Proves lower bounds on the optimum of a linear program by weak duality, in rational arithmetic.

With g_i = signs_i (a.x_i - b) and the row sums r = sum_i u_i signs_i (1, x_i), the hinge loss and its dual are

    primal   minimize  sum_i costs_i max(0, targets_i - g_i) + sum_k penalties_k |a_k|
    dual     maximize  sum_i u_i targets_i   subject to   0 <= u <= costs,   r_0 = 0,   |r_k| <= penalties_k

A sign constraint on a_k removes one side of its inequality. Without an intercept, r_0 is free. Every feasible u gives a
lower bound. A solver's u is feasible only up to its tolerances, so it is corrected on a basis of rows and then scaled
down. Only `_Multipliers.compute_bound` must be right for a bound to hold: the rest is a search.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat, nmod_mat
from scipy.linalg import qr

from linsep.numerics.arrays import Indices, Mask, ObjectArray, Vector
from linsep.points import Points, make_points

# The exact solve takes about a minute for this many equations in full-precision values.
MAX_EQUATIONS = 1500
# The choice of a basis factorizes a dense matrix of at most this many cells.
MAX_BASIS_SEARCH_CELLS = 50_000_000
# The search ends once the correction has cost no more than this fraction of the dual objective.
TARGET_RELATIVE_LOSS = 1e-9
# A correction can violate an inequality, which then joins the equations, up to this many times.
MAX_ROUNDS = 3
# Dense rows are converted to integers in blocks of this many values, which bounds the memory.
BLOCK_CELLS = 2_000_000
# Vectors that are independent modulo this prime are independent.
PRIME = 2**61 - 1


@dataclass(frozen=True)
class HingeProgram:
    """`costs`, `targets` and `penalties` are fractions."""

    points: Points
    signs: Vector
    costs: ObjectArray
    targets: ObjectArray
    penalties: ObjectArray
    directions: Vector
    """For each feature: +1 if a_k >= 0 is required, -1 if a_k <= 0 is, and otherwise 0."""
    intercept: bool

    @cached_property
    def limits(self) -> ObjectArray:
        """The bound on each |r_k|, of which the intercept's is first."""
        return np.append(np.array([fmpq(0)]), self.penalties)

    def find_violations(self, sums: ObjectArray) -> Mask:
        """Return which of the row sums violate their constraint."""
        is_too_large = (sums > self.limits) & np.append(self.intercept, self.directions >= 0)
        is_too_small = (sums < -self.limits) & np.append(self.intercept, self.directions <= 0)
        is_violated: Mask = is_too_large | is_too_small
        return is_violated


def prove_hinge_bound(program: HingeProgram, cost_fractions: Vector, a: Vector) -> fmpq:
    """Return a lower bound on the optimum. It is 0 if no feasible multipliers are found.

    The search starts from u = `cost_fractions` * costs, with fractions from 0 to 1, and from the coefficients `a` of a
    hyperplane. If those describe an optimal basis, the bound is the exact optimum.
    """
    support = np.flatnonzero(cost_fractions > 0)
    program = replace(
        program,
        points=program.points.take_rows(support),
        signs=program.signs[support],
        costs=program.costs[support],
        targets=program.targets[support],
    )
    fractions = cost_fractions[support]
    start = _Multipliers.from_values(program, program.costs * _to_fractions(fractions))
    target = start.objective * (1 - fmpq(*TARGET_RELATIVE_LOSS.as_integer_ratio()))
    costs = (program.costs / max(program.costs, default=1)).astype(float)
    best = start.compute_bound()
    # A multiplier at its upper bound can rise too, at the price of scaling all down, so those rows are the second try.
    for leeways in (np.minimum(fractions, 1 - fractions), fractions):
        # By complementary slackness, r_k is at its limit where a_k is not 0.
        sides = np.append(0, np.sign(a))
        is_free = (program.penalties == 0) & (program.directions == 0)
        is_equation = np.append(program.intercept, is_free | (a != 0))
        for _ in range(MAX_ROUNDS):
            corrected = _correct_multipliers(start, leeways * costs, is_equation, sides)
            best = max(best, corrected.compute_bound())
            if best >= target:
                return best
            violations = program.find_violations(corrected.sums) & ~is_equation
            if not violations.any():
                break
            sides[violations] = np.where(corrected.sums[violations] > 0, 1, -1)
            is_equation |= violations
    return best


def prove_gap_bound(points: Points, signs: Vector, multipliers: Vector, scales: Vector, intercept: bool) -> fmpq:
    """Return a lower bound on the `gap` program, whose bounds are |a_k| scales_k <= 1.

    With `multipliers` >= 0 normalized to sum to 1 in each class, or to 2 in all without an intercept, the objective is
    at least -a.r >= -sum_k |r_k| / scales_k. Each of those sums must be positive.
    """
    u = _to_fractions(multipliers)
    u /= np.where(signs > 0, u[signs > 0].sum(), u[signs < 0].sum()) if intercept else u.sum() / 2
    sums = _sum_rows(points, u * _to_integers(signs))[1:]
    return -sum(np.abs(sums) / _to_fractions(scales), fmpq(0))


def compute_exact_margins(points: Points, signs: Vector, a: Vector, b: float) -> ObjectArray:
    """Return each g_i as a fraction."""
    columns = np.flatnonzero(a)
    numerator_matrix, denominator = fmpq_mat([_to_fractions(np.append(b, a[columns])).tolist()]).numer_denom()
    offset, *coefficients = numerator_matrix.entries()
    scores = np.full(len(signs), fmpq(-offset), dtype=object)
    for coefficient, column in zip(coefficients, columns, strict=True):
        [(integers, column_denominator)] = points.take_columns(column[None]).scale_to_integers()
        rows = np.flatnonzero(integers)
        scores[rows] += _to_integers(integers[rows]) * fmpq(coefficient, column_denominator)
    margins: ObjectArray = scores * _to_integers(signs) * fmpq(1, denominator)
    return margins


def compute_vertex_objective(program: HingeProgram, a: Vector, b: float, tight_rows: Indices) -> fmpq | None:
    """Return the exact objective of a feasible hyperplane near (a, b) with g = targets on `tight_rows`, or None."""
    offsets = np.full(len(program.signs), -1, dtype=object)
    G = np.column_stack([offsets, program.points.to_fractions()]) * _to_integers(program.signs)[:, None]
    w = _to_fractions(np.append(b if program.intercept else 0.0, a))
    is_movable = np.append(program.intercept, (a != 0) | ((program.penalties == 0) & (program.directions == 0)))
    movable = np.flatnonzero(is_movable)
    slacks = program.targets[tight_rows] - G[tight_rows] @ w
    reduced, rank = fmpq_mat(np.column_stack([G[np.ix_(tight_rows, movable)], slacks]).tolist()).rref()
    pivots = _list_pivots(reduced, rank)
    if len(movable) in pivots:
        return None
    for row, pivot in enumerate(pivots):
        w[movable[pivot]] += reduced[row, len(movable)]
    if (w[1:] * _to_integers(program.directions) < 0).any():
        return None
    objective: fmpq = program.costs @ np.maximum(program.targets - G @ w, 0) + program.limits @ np.abs(w)
    return objective


@dataclass(frozen=True)
class _Multipliers:
    program: HingeProgram
    values: ObjectArray
    sums: ObjectArray
    """The exact r."""
    objective: fmpq

    @classmethod
    def from_values(cls, program: HingeProgram, values: ObjectArray) -> Self:
        sums = _sum_rows(program.points, values * _to_integers(program.signs))
        return cls(program, values, sums, fmpq(0) + values @ program.targets)

    def apply_step(self, rows: Indices, step: ObjectArray) -> _Multipliers:
        program = self.program
        values = self.values.copy()
        values[rows] += step
        sum_changes = _sum_rows(program.points.take_rows(rows), step * _to_integers(program.signs[rows]))
        return _Multipliers(program, values, self.sums + sum_changes, self.objective + step @ program.targets[rows])

    def compute_bound(self) -> fmpq:
        """Return the dual objective of the largest feasible multiple, up to 1, of these multipliers."""
        program = self.program
        if (self.values < 0).any():
            return fmpq(0)
        exceeds_cost = self.values > program.costs
        is_violated = program.find_violations(self.sums)
        factors = [
            *(program.costs[exceeds_cost] / self.values[exceeds_cost]),
            *(program.limits[is_violated] / np.abs(self.sums[is_violated])),
        ]
        return self.objective * min(factors, default=1)


def _correct_multipliers(start: _Multipliers, leeways: Vector, is_equation: Mask, sides: Vector) -> _Multipliers:
    """Change the multipliers of a basis, so that r_k = sides_k limits_k where `is_equation`, as far as it can.

    The basis favors the rows with large `leeways`. If the equations are dependent, those with a limit of 0 come first:
    scaling cannot repair them.
    """
    program = start.program
    candidates = np.flatnonzero(leeways > 0)
    features = program.points.take_rows(candidates).drop_empty_columns()[0]
    features = features[is_equation[1 + features]]
    if len(features) > MAX_EQUATIONS:
        features = features[program.penalties[features] == 0]
    if len(features) > MAX_EQUATIONS or not 0 < len(candidates) * (1 + len(features)) <= MAX_BASIS_SEARCH_CELLS:
        return start
    features = features[np.argsort(program.penalties[features] != 0, kind="stable")]
    points = program.points.take_rows(candidates).take_columns(features)
    order = _rank_rows(points, leeways[candidates], program.intercept)[: len(features) + 1]

    columns = [(np.full(len(order), float(program.intercept)), 1), *points.take_rows(order).scale_to_integers()]
    matrix = np.array([_to_integers(integers) for integers, _ in columns], dtype=object)
    equations = _find_pivot_columns(matrix.T)
    basis = _find_pivot_columns(matrix[equations])
    if not len(basis):
        return start
    residuals = (_to_integers(sides) * program.limits - start.sums)[np.append(0, 1 + features)]
    right_sides = residuals * np.array([denominator for _, denominator in columns], dtype=object)
    B = fmpq_mat(matrix[np.ix_(equations, basis)].tolist())
    solution = np.array(B.solve(fmpq_mat(right_sides[equations, None].tolist())).entries())
    rows = candidates[order[basis]]
    return start.apply_step(rows, solution * _to_integers(program.signs[rows]))


def _rank_rows(points: Points, weights: Vector, intercept: bool) -> Indices:
    """Return the rows in the pivot order of a QR factorization of weights_i (1, x_i), so independent ones first."""
    halves = points.to_array() / 2
    if intercept:
        halves = halves - halves[weights.argmax()]
    vectors = np.vstack([np.full(len(points), float(intercept)), halves.T]) * (weights / weights.max())
    magnitudes = np.abs(vectors).max(axis=1, keepdims=True)
    order: Indices = qr(vectors / np.where(magnitudes > 0, magnitudes, 1), mode="r", pivoting=True)[1]
    return order


def _find_pivot_columns(integers: ObjectArray) -> Indices:
    """Return the first maximal set of columns that are independent modulo PRIME."""
    if not integers.size:
        return np.empty(0, np.intp)
    return _list_pivots(*nmod_mat(fmpz_mat(integers.tolist()), PRIME).rref())


def _list_pivots(reduced: fmpq_mat | nmod_mat, rank: int) -> Indices:
    """Return the column of the leading entry in each nonzero row of a row echelon form."""
    pivots = [-1]
    for row in range(rank):
        pivots.append(next(column for column in range(pivots[-1] + 1, reduced.ncols()) if reduced[row, column] != 0))
    return np.array(pivots[1:], np.intp)


def _sum_rows(points: Points, weights: ObjectArray) -> ObjectArray:
    """Return the exact sum_i weights_i (1, x_i), for `weights` that are fractions."""
    sums = np.full(1 + points.feature_count, fmpq(0), dtype=object)
    if not len(weights):
        return sums
    numerator_matrix, weight_denominator = fmpq_mat([weights.tolist()]).numer_denom()
    numerators = np.fromiter(numerator_matrix.entries(), dtype=object)
    sums[0] = fmpq(numerators.sum(), weight_denominator)
    if points.is_sparse and points.exact is None:
        matrix = points.to_sparse().tocoo()
        [(integers, denominator)] = make_points(matrix.data[:, None]).scale_to_integers()
        totals = np.zeros(points.feature_count, dtype=object)
        np.add.at(totals, matrix.col, numerators[matrix.row] * _to_integers(integers))
        sums[1:] += totals * fmpq(1, denominator * weight_denominator)
        return sums
    block_rows = 1 + BLOCK_CELLS // (1 + points.feature_count)
    for start in range(0, len(points), block_rows):
        rows = slice(start, start + block_rows)
        block_numerators = numerators[rows]
        for index, (integers, denominator) in enumerate(points.slice_rows(rows).scale_to_integers(), start=1):
            nonzero = np.flatnonzero(integers)
            total = block_numerators[nonzero] @ _to_integers(integers[nonzero])
            sums[index] += fmpq(total, denominator * weight_denominator)
    return sums


def _to_fractions(values: Vector) -> ObjectArray:
    """Return the shortest decimal of each value."""
    fractions: ObjectArray = make_points(values[:, None]).to_fractions()[:, 0]
    return fractions


def _to_integers(values: ObjectArray) -> ObjectArray:
    """Return integral doubles as Python integers, which do not overflow."""
    return values if values.dtype == object else values.astype(np.int64).astype(object)
