"""The simplex method in rational arithmetic, for the hinge loss in standard form:

    primal   minimize  sum_i max(lower_i t_i, upper_i t_i),   with slacks t = target - G w
    dual     maximize  target @ u   subject to   G' u = 0,   lower <= u <= upper

A basis is a maximal set of independent rows with t_i = 0. It is optimal when their multipliers u_i are within bounds.
The ratio test takes long steps over many breakpoints (Barrodale and Roberts 1973). A random perturbation of the targets
prevents cycling. The iterations use integers over common denominators, which avoids a GCD in every operation.
"""

from dataclasses import dataclass

import numpy as np
from flint import fmpq, fmpz, fmpz_mat

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, ObjectArray
from linsep.runtime.deadline import Deadline
from linsep.solver.context import SolveContext
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.solution import Solution, Status

# Each target is perturbed by a fraction below 2^-PERTURBATION_EXPONENT, with this many random bits.
PERTURBATION_EXPONENT = 70
PERTURBATION_BITS = 40


@dataclass(frozen=True)
class _ExactProgram:
    """The standard form. The problem's rows come first, then one row for each penalty or bound."""

    G: ObjectArray
    """Integers, of shape (rows, 1 + n). Column 0 is the intercept's."""
    target: ObjectArray
    lower: ObjectArray
    upper: ObjectArray
    column_factors: ObjectArray
    """The factor that made each feature's column integral. So w is (-b, a / column_factors)."""


def solve_hinge_exactly(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Solve exactly, from the basis nearest to the hyperplane of `start`. Only the result is rounded."""
    row_count, feature_count = problem.points.shape
    with context.record_step("rational-simplex"):
        program = _build_program(problem)
        initial_hyperplane = Hyperplane.zero(feature_count) if start is None else start.hyperplane
        basis = _select_independent_rows(program.G, _sort_rows_by_slack(problem, initial_hyperplane), context.deadline)
        w, multipliers = _run_simplex(program, basis, context)
        objective = float(rationals.round_to_floats(rationals.to_object_array([program.target @ multipliers]))[0])
        a, b = Hyperplane.from_fractions(w[1:] * program.column_factors, -w[0])
        # The perturbation can move a coefficient across its bound, by far less than a rounding error.
        a = np.clip(a, problem.regularizer.lower, problem.regularizer.upper)
        duals = rationals.round_to_floats(multipliers[:row_count])
        return Solution(Status.OPTIMAL, Hyperplane(a, b), objective, objective, duals)


def _run_simplex(program: _ExactProgram, basis: Indices, context: SolveContext) -> tuple[ObjectArray, ObjectArray]:
    """Pivot `basis` in place until it is optimal. Return the primal solution w and the dual solution u.

    Inside the loop every vector holds integer numerators, over these positive denominators:

        w, slacks          w_denominator * target_denominator
        u, lower, upper    bound_denominator
        basic_u            u_denominator * bound_denominator, as do the violations
        direction, rates   direction_denominator

    `rates` is G @ direction: how fast each slack decreases along the edge. `slope` is the objective's derivative there.
    """
    target, target_denominator = _to_common_denominator(_perturb_targets(program.target))
    bounds, bound_denominator = _to_common_denominator(np.append(program.lower, program.upper))
    lower, upper = np.split(bounds, 2)
    # Linearly dependent columns keep a coefficient of 0.
    columns = rationals.compute_rref(program.G[basis])[1]
    rows = [[fmpz(value) for value in row] for row in program.G[:, columns].tolist()]
    G = fmpz_mat(rows)
    G_transposed = G.transpose()
    while True:
        context.count_iteration()

        # 1. Compute the vertex. The sign of a nonbasic row's slack fixes its multiplier at a bound.
        B = fmpz_mat([rows[row] for row in basis])
        w, w_denominator = _solve_system(B, target[basis])
        slacks = target * w_denominator - _multiply_vector(G, w)
        u = np.where(slacks > 0, upper, lower)
        u[basis] = 0

        # 2. Pricing: the basic row whose multiplier is farthest outside its bounds leaves (Dantzig's rule).
        basic_u, u_denominator = _solve_system(B.transpose(), -_multiply_vector(G_transposed, u))
        violations = np.maximum(lower[basis] * u_denominator - basic_u, basic_u - upper[basis] * u_denominator)
        leaving = int(np.argmax(violations))
        if violations[leaving] <= 0:
            break

        # 3. Compute the edge along which only that row's slack changes, in the direction of descent.
        unit_vector = np.zeros(len(basis), dtype=object)
        unit_vector[leaving] = 1 if basic_u[leaving] < lower[basis[leaving]] * u_denominator else -1
        direction, direction_denominator = _solve_system(B, unit_vector)
        rates = _multiply_vector(G, direction)

        # 4. Long-step ratio test: each breakpoint raises the slope, and the row that makes it nonnegative enters.
        breakpoints = np.flatnonzero((rates != 0) & (slacks != 0) & ((rates > 0) == (slacks > 0)))
        slope = -violations[leaving] * direction_denominator
        for row in _sort_by_ratio(slacks, rates, breakpoints):
            slope += (upper[row] - lower[row]) * abs(rates[row]) * u_denominator
            if slope >= 0:
                basis[leaving] = row
                break

    primal = np.full(program.G.shape[1], fmpq(0), dtype=object)
    primal[columns] = w * fmpq(1, w_denominator * target_denominator)
    dual = u * fmpq(1, bound_denominator)
    dual[basis] = basic_u * fmpq(1, u_denominator * bound_denominator)
    return primal, dual


def _build_program(problem: Problem) -> _ExactProgram:
    row_count, feature_count = problem.points.shape
    scaled_columns = problem.points.scale_to_integers()
    column_factors = rationals.to_object_array([factor for _, factor in scaled_columns])
    integer_columns = [rationals.to_integers(values) for values, _ in scaled_columns]
    data_rows = np.column_stack([np.ones(row_count, dtype=object), *integer_columns])
    data_rows *= rationals.to_integers(problem.signs)[:, None]
    regularizer = problem.regularizer_rows
    regularizer_rows = np.zeros((len(regularizer.columns), feature_count + 1), dtype=object)
    regularizer_rows[np.arange(len(regularizer.columns)), 1 + regularizer.columns] = column_factors[regularizer.columns]
    return _ExactProgram(
        G=np.vstack([data_rows, regularizer_rows]),
        target=rationals.to_binary_fractions(np.append(problem.target_margins, regularizer.target)),
        lower=rationals.to_binary_fractions(np.append(np.zeros(row_count), regularizer.lower)),
        upper=rationals.to_binary_fractions(np.append(problem.costs, regularizer.upper)),
        column_factors=column_factors,
    )


def _perturb_targets(target: ObjectArray) -> ObjectArray:
    numerators = np.random.default_rng(0).integers(1, 2**PERTURBATION_BITS, len(target)).tolist()
    denominator = 2 ** (PERTURBATION_EXPONENT + PERTURBATION_BITS)
    return target * rationals.to_object_array([1 + fmpq(numerator, denominator) for numerator in numerators])


def _sort_rows_by_slack(problem: Problem, hyperplane: Hyperplane) -> Indices:
    """Return the rows of the standard form by increasing |slack|. Inactive penalty and bound rows come last."""
    data_slacks = np.abs(problem.target_margins - problem.compute_margins(hyperplane))
    is_active = hyperplane.a[problem.regularizer_rows.columns] == problem.regularizer_rows.target
    return np.argsort(np.append(data_slacks, np.where(is_active, 0, np.inf)), kind="stable")


def _select_independent_rows(G: ObjectArray, candidates: Indices, deadline: Deadline) -> Indices:
    """Return a basis of the row space of `G`, chosen greedily in the order of `candidates`."""
    column_count = G.shape[1]
    basis = candidates[:0]
    while len(candidates):
        deadline.check_expired()
        basis = np.append(basis, candidates[: 2 * column_count])
        basis = basis[rationals.compute_rref(G[basis].T)[1]]
        if len(basis) == column_count:
            break
        # Keep only the candidates outside the span of the basis.
        null_space = rationals.compute_null_space(G[basis])[0]
        products = rationals.to_integer_matrix(G[candidates]) * rationals.to_integer_matrix(null_space)
        candidates = candidates[(rationals.get_entries(products) != 0).any(axis=1)]
    return basis


def _to_common_denominator(fractions: ObjectArray) -> tuple[ObjectArray, fmpz]:
    numerators, denominator = rationals.to_rational_matrix(fractions[:, None]).numer_denom()
    return rationals.get_entries(numerators)[:, 0], denominator


def _solve_system(matrix: fmpz_mat, right_hand_side: ObjectArray) -> tuple[ObjectArray, fmpz]:
    """Return matrix^-1 right_hand_side as integer numerators and a positive denominator."""
    solution = matrix.solve(rationals.to_integer_matrix(right_hand_side[:, None]))
    return _to_common_denominator(rationals.to_object_array(list(solution.entries())))


def _multiply_vector(matrix: fmpz_mat, vector: ObjectArray) -> ObjectArray:
    return rationals.get_entries(matrix * rationals.to_integer_matrix(vector[:, None]))[:, 0]


def _sort_by_ratio(numerators: ObjectArray, denominators: ObjectArray, rows: Indices) -> list[int]:
    """Sort `rows` by numerators / denominators, using fixed-point keys.

    The order is exact, because distinct ratios differ by at least the reciprocal of the product of their denominators.
    """
    shift = 2 * max(denominator.bit_length() for denominator in denominators[rows])
    return sorted(rows.tolist(), key=lambda row: (numerators[row] << shift) // denominators[row])
