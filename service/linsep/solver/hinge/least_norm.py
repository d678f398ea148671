"""Chooses the optimal hyperplane that minimizes |a * scale|. It is unique, so it does not depend on the row order.

By complementary slackness, any optimal multipliers define the optimal face. A row whose multiplier is 0 has
g >= margin, one whose multiplier equals its cost has g <= margin, and the others have g = margin. In the same way, the
multipliers confine each penalized or bounded coefficient to an interval. Here `margin` is the row's target margin, and
a coefficient is free if its interval is more than one point.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import EPSILON, find_smallest, merge_indices
from linsep.numerics.polyhedra import solve_least_distance
from linsep.points import SparsePoints
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.generation import solve_on_working_set
from linsep.solver.hinge.working_set import BOUND_TOLERANCE
from linsep.solver.margin.augmented_lagrangian import Constraints
from linsep.solver.margin.null_space import minimize_norm
from linsep.solver.problem import Hyperplane, Problem
from linsep.solver.scaling.scaled_points import ScaledPoints
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.solution import DUALITY_GAP_TOLERANCE, ZERO_TOLERANCE, Solution

# As fractions of a row's margin: the largest slack of a tight row, and the largest accepted constraint violation.
TIGHT_TOLERANCE = 1e-7
FEASIBILITY_TOLERANCE = 1e-10
# With a larger rounding error in the scores, the tight rows cannot be identified.
MAX_SCORE_ERROR = TIGHT_TOLERANCE / 10
# The rounding error of the active set method in each coefficient, relative to the largest one.
SOLUTION_ROUNDING = 1e-13
# The first working set has up to this many equality rows, and as many inequality rows.
ROWS_PER_FEATURE = 3
EXTRA_ROW_COUNT = 100
# Where b is free, its column is scaled up by this factor, so that it adds almost nothing to the norm.
INTERCEPT_SCALE = 1e4
# Limits on one dense factorization. Beyond them, the vertex from HiGHS is kept.
MAX_MULTIPLICATIONS = 1e10
MAX_ENTRIES = 3e7
# Sparse rows are densified only if the optimal face has at most these dimensions and free coefficients.
MAX_DENSE_DIMENSIONS = 100
MAX_DENSE_COEFFICIENTS = 1500


def find_least_norm(problem: Problem, optimum: Solution, context: SolveContext) -> Solution:
    """Return `optimum` with the optimal hyperplane of least norm, or unchanged if that cannot be computed."""
    with context.try_step("least-norm"):
        support_vector = problem.points.get_row(int(optimum.duals.argmax()))
        if EPSILON * np.abs(optimum.hyperplane.a) @ np.abs(support_vector) > MAX_SCORE_ERROR:
            raise NumericalFailure(Outcome.ILL_CONDITIONED)
        g = problem.compute_margins(optimum.hyperplane)
        face = _OptimalFace(problem, optimum, g, context)
        hyperplane = face.minimize_norm()
        objective = problem.compute_objective_from_margins(optimum.hyperplane.a, g)
        tolerance = DUALITY_GAP_TOLERANCE / 10 * max(objective, min(1.0, float(problem.costs @ problem.target_margins)))
        if not problem.compute_objective_from_margins(hyperplane.a, face.g) <= objective + tolerance:
            raise NumericalFailure(Outcome.DUALITY_GAP)
        return replace(optimum, hyperplane=hyperplane, objective=optimum.objective if optimum.duals.any() else 0.0)
    return optimum


def _compute_intervals(problem: Problem, optimum: Solution) -> tuple[Vector, Vector]:
    """Return the interval of each a_k that minimizes  penalty_k |a_k| - c_k a_k,  where c = sum_i u_i s_i x_i."""
    bounds = problem.regularizer
    if bounds.is_unconstrained:
        return bounds.lower, bounds.upper
    a = optimum.hyperplane.a
    scaler = RobustScaler.fit(problem.points)
    c = ScaledPoints(problem.points, scaler).combine_rows(optimum.duals * problem.signs)[:-1]
    penalties = bounds.penalties / scaler.scale
    tolerance = BOUND_TOLERANCE * problem.costs.mean()
    lower = np.select([c > penalties + tolerance, c > tolerance - penalties], [a, 0], -np.inf)
    upper = np.select([c < -penalties - tolerance, c < penalties - tolerance], [a, 0], np.inf)
    return np.minimum(np.maximum(lower, bounds.lower), a), np.maximum(np.minimum(upper, bounds.upper), a)


class _OptimalFace:
    """The quadratic program  minimize |a * scale|  over the optimal hyperplanes, in the free coefficients and b.

    Constraints are indexed in this order: rows, lower bounds of the free coefficients, and their upper bounds.
    """

    def __init__(self, problem: Problem, optimum: Solution, g: Vector, context: SolveContext) -> None:
        self.problem = problem
        self.context = context
        self.g = g
        """The functional margin of each row under the latest hyperplane."""
        lower, upper = _compute_intervals(problem, optimum)
        self.free_columns = np.flatnonzero(lower < upper)
        self.lower = lower[self.free_columns]
        self.upper = upper[self.free_columns]
        self.units = problem.get_feature_scales()[self.free_columns]
        """The `scale` of each free coefficient in the norm."""
        self.vertex_weights = optimum.hyperplane.a
        self.fixed_weights = np.where(lower < upper, 0, optimum.hyperplane.a)
        self.used_columns = np.append(self.free_columns, np.flatnonzero(self.fixed_weights))

        surplus = g / problem.target_margins - 1
        u = optimum.duals
        tolerance = BOUND_TOLERANCE * problem.costs.mean()
        self.senses = np.sign(surplus)
        """For each row: 1 for g >= margin, -1 for g <= margin, and 0 for g = margin."""
        tight = np.flatnonzero(np.abs(surplus) <= TIGHT_TOLERANCE)
        is_at_upper_bound = problem.costs[tight] - u[tight] <= tolerance
        self.senses[tight] = np.where(u[tight] <= tolerance, 1, np.where(is_at_upper_bound, -1, 0))

        self.batch_size = ROWS_PER_FEATURE * len(self.free_columns) + EXTRA_ROW_COUNT
        equalities = tight[self.senses[tight] == 0]
        distances = np.abs(surplus)
        distances[equalities] = np.inf
        # Basic rows have the largest multipliers, and so do rows of rare categories, which no others can replace.
        equalities = equalities[find_smallest(-u[equalities], self.batch_size)]
        self.dimension = max(len(self.free_columns) - len(equalities), 0)
        """An estimate of the face's dimension, which takes the equalities as independent."""
        self.working_set = merge_indices(
            equalities, find_smallest(distances, ROWS_PER_FEATURE * self.dimension + EXTRA_ROW_COUNT)
        )
        self.is_reference_tight = len(equalities) > 0
        self.reference_row = int(equalities[0] if self.is_reference_tight else np.argmin(distances))
        """The origin of the coordinates. If it is tight, its constraint eliminates b."""
        self.multipliers = np.empty(0)
        """Those of the last restricted quadratic program, one for each constraint in `working_set`."""

    def minimize_norm(self) -> Hyperplane:
        """Return the hyperplane of least norm on the face, and set `g` to its functional margins."""
        is_large = self.dimension > MAX_DENSE_DIMENSIONS or len(self.free_columns) > MAX_DENSE_COEFFICIENTS
        if self.problem.points.is_sparse and is_large:
            hyperplane = self._solve_sparse()
            return hyperplane if self.is_reference_tight else self._center_intercept(hyperplane)
        if self.is_reference_tight:
            return self._solve_dense()
        # No equality determines b. The first solve finds a row that is tight at the solution.
        hyperplane = self._solve_dense()
        row_multipliers = self.multipliers[self.working_set < len(self.g)]
        if row_multipliers.any():
            self.reference_row = int(self.working_set[np.argmax(row_multipliers)])
            self.is_reference_tight = True
            hyperplane = self._solve_dense()
        return self._center_intercept(hyperplane)

    def _solve_sparse(self) -> Hyperplane:
        """Use the augmented Lagrangian method, with each finite coefficient bound as one more row."""
        problem = self.problem
        free_columns = self.free_columns
        points = problem.points.take_columns(free_columns)
        origin = points.compute_center(self.reference_row)
        all_bounds = np.append(self.lower, self.upper)
        finite_indices = np.flatnonzero(np.isfinite(all_bounds))
        bounds = all_bounds[finite_indices]
        is_upper, indices = np.divmod(finite_indices, len(free_columns))
        bound_rows = sparse.eye_array(len(free_columns), format="csr")[indices]
        constraints = Constraints(
            SparsePoints(
                sparse.vstack([points.rescale_columns(self.units, origin).to_sparse(), bound_rows], format="csr")
            ),
            np.append(problem.signs, np.ones(len(indices))),
            np.append(
                problem.target_margins - problem.compute_margins(Hyperplane(self.fixed_weights, 0)),
                bounds * self.units[indices],
            ),
            np.append(self.senses, np.where(is_upper, -1, 1)),
            len(points),
        )
        scaled, multipliers = minimize_norm(constraints, self.vertex_weights[free_columns] * self.units, self.context)
        is_active = multipliers[len(points) :] != 0
        a = self.fixed_weights.copy()
        a[free_columns] = scaled.a / self.units
        a[free_columns[indices[is_active]]] = bounds[is_active]
        a[free_columns] = np.clip(a[free_columns], self.lower, self.upper)
        hyperplane = Hyperplane(a, scaled.b + float(a[free_columns] @ origin))
        self.g = problem.compute_margins(hyperplane)
        return hyperplane

    def _solve_dense(self) -> Hyperplane:
        return solve_on_working_set(
            self.working_set, self._solve_restricted, self._find_violated_constraints, self.context
        )

    def _solve_restricted(self, working_set: Indices) -> Hyperplane:
        """Minimize the norm subject to the constraints in `working_set`, by an active set method."""
        problem = self.problem
        free_count = len(self.free_columns)
        multiplication_count = len(working_set) * free_count * min(len(working_set), free_count)
        if len(working_set) * len(self.used_columns) > MAX_ENTRIES or multiplication_count > MAX_MULTIPLICATIONS:
            raise NumericalFailure(Outcome.SIZE_LIMIT)
        self.working_set = working_set
        rows = working_set[working_set < len(self.g)]
        bound_indices = working_set[len(rows) :] - len(self.g)
        origin = problem.points.get_row(self.reference_row)
        reference_g = (problem.target_margins if self.is_reference_tight else self.g)[self.reference_row]
        # The score a.x - b at the reference row is origin_score, plus intercept_scale * v[-1] unless it is tight.
        origin_score = problem.signs[self.reference_row] * reference_g

        # Each constraint becomes  normal.v >= right_side,  with v = a * units on the free columns.
        margins = problem.target_margins[rows]
        orientations = np.where(self.senses[rows] < 0, -1, 1)
        signs = orientations * problem.signs[rows]
        points = problem.points.take_rows(rows)
        if free_count < points.feature_count:
            points = points.take_columns(self.used_columns)
        offsets = points.to_array() - origin[self.used_columns]
        normals = offsets[:, :free_count] * (signs[:, None] / self.units)
        right_sides = orientations * margins - signs * (offsets @ self.fixed_weights[self.used_columns] + origin_score)
        column_sizes = np.abs(normals).max(axis=0, initial=0)
        intercept_scale = 0.0
        if not self.is_reference_tight:
            intercept_scale = INTERCEPT_SCALE * (float(np.median(np.linalg.norm(normals, axis=1))) or 1)
        normals = np.concatenate([normals, intercept_scale * signs[:, None]], axis=1)
        is_equality = self.senses[rows] == 0
        tolerances = FEASIBILITY_TOLERANCE * margins
        if len(bound_indices):
            bound_normals, bound_sides = self._build_bound_constraints(bound_indices, column_sizes.max() or 1.0)
            normals = np.concatenate([normals, bound_normals])
            right_sides = np.concatenate([right_sides, bound_sides])
            is_equality = np.append(is_equality, np.zeros(len(bound_indices), dtype=bool))
            tolerances = np.append(tolerances, np.full(len(bound_indices), tolerances.min() / 100))
        check_deadline = self.context.deadline.check_expired
        v, self.multipliers = solve_least_distance(normals, right_sides, is_equality, tolerances, check_deadline)

        zero_tolerance = ZERO_TOLERANCE * margins.min()
        a = self.fixed_weights.copy()
        magnitudes = np.abs(v[:-1])
        is_negligible = magnitudes * column_sizes < zero_tolerance
        is_rounding_error = magnitudes < SOLUTION_ROUNDING * magnitudes.max(initial=0)
        a[self.free_columns] = np.where(is_negligible | is_rounding_error, 0, v[:-1] / self.units)
        indices = bound_indices % max(free_count, 1)
        bounded_columns = self.free_columns[indices]
        a[bounded_columns] = np.clip(a[bounded_columns], self.lower[indices], self.upper[indices])
        b = float(a @ origin - (origin_score + intercept_scale * v[-1]))
        return Hyperplane(a, b if abs(b) > zero_tolerance else 0.0)

    def _build_bound_constraints(self, bound_indices: Indices, norm: float) -> tuple[Matrix, Vector]:
        """Return the normals, of length `norm`, and the right-hand sides of those coefficient bounds."""
        is_upper, indices = np.divmod(bound_indices, max(len(self.free_columns), 1))
        entries = np.where(is_upper, -norm, norm)
        normals = np.zeros((len(bound_indices), len(self.free_columns) + 1))
        normals[np.arange(len(bound_indices)), indices] = entries
        return normals, entries * np.append(self.lower, self.upper)[bound_indices] * self.units[indices]

    def _find_violated_constraints(self, hyperplane: Hyperplane, working_set: Indices) -> Indices | None:
        """Update `g`, and return the indices of the constraints to add to `working_set`, or None if all hold."""
        problem = self.problem
        self.g = problem.compute_margins(hyperplane)
        surplus = self.g / problem.target_margins - 1
        violations = np.where(self.senses == 0, np.abs(surplus), -self.senses * surplus)
        violations[working_set[working_set < len(violations)]] = 0
        rows = np.flatnonzero(
            violations > FEASIBILITY_TOLERANCE + 4 * EPSILON * abs(hyperplane.b) / problem.target_margins.min()
        )
        a = hyperplane.a[self.free_columns]
        bounds = len(violations) + np.flatnonzero(np.append(a < self.lower, a > self.upper))
        if len(rows) + len(bounds) == 0:
            return None
        # In one-hot data the most violated rows are nearly identical, so a systematic sample of the others is added.
        most_violated = rows[find_smallest(-violations[rows], self.batch_size)]
        return np.concatenate([most_violated, rows[:: 1 + len(rows) // self.batch_size], bounds])

    def _center_intercept(self, hyperplane: Hyperplane) -> Hyperplane:
        """Move b to the midpoint of the interval in which it is optimal."""
        slacks = self.senses * (self.g - self.problem.target_margins)
        bounds_above = self.senses * self.problem.signs > 0
        if bounds_above.all() or not bounds_above.any():
            return hyperplane
        shift = float(slacks[bounds_above].min() - slacks[~bounds_above].min()) / 2
        self.g = self.g - shift * self.problem.signs
        return Hyperplane(hyperplane.a, hyperplane.b + shift)
