"""Newton-CG (truncated Newton) for logistic regression with an elastic-net penalty and bounds:

    minimize  loss(a, b) + sum_k (penalties_k |a_k| + (ridge_roots_k a_k)^2)   subject to   lower <= a <= upper

Steps are orthant-wise, as in OWL-QN (Andrew and Gao 2007). A coefficient at 0 or at a bound is fixed unless its
pseudo-gradient is nonzero, and the line search projects onto the current orthant. So zero coefficients are exactly 0.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from linsep.numerics.arrays import Mask, Matrix, Vector
from linsep.numerics.floats import EPSILON
from linsep.solver.context import NumericalFailure, Outcome, SolveContext
from linsep.solver.logistic.grid import Grid
from linsep.solver.logistic.likelihood import LogisticLoss
from linsep.solver.logistic.preconditioner import BlockPreconditioner
from linsep.solver.logistic.spectrum import standardize_columns
from linsep.solver.logistic.tables import ExtendedPoints, ExtendedPreconditioner, TableFeatures
from linsep.solver.logistic.whitening import whiten_problem
from linsep.solver.newton import OBJECTIVE_ROUNDING, SINGLE_PRECISION_RIDGE, search_step_length
from linsep.solver.problem import Hyperplane, Problem, Regularizer
from linsep.solver.scaling.scaled_points import MAX_IMPLICIT_OFFSET, ScaledPoints
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.solution import Solution, Status

# The method has converged when the predicted decrease is below this fraction of the objective: in a final fit, and on
# a regularization path, whose solutions are only compared.
FINAL_TOLERANCE = 1e-13
PATH_TOLERANCE = 3e-3
# Ordinary data takes about 10 iterations. Nearly separable data takes one for each unit of the log odds.
MAX_ITERATIONS = 200
# The upper limit of the forcing term, the relative residual at which conjugate gradients stop.
MAX_FORCING_TERM = 0.2
MAX_CG_ITERATIONS = 250
# Ridge roots are clipped to this value, which fixes any coefficient at 0 and whose square does not overflow.
MAX_RIDGE_ROOT = 1e100
# If a direction leaves the orthant at once, the blocked coefficients are fixed and it is recomputed, up to this often.
MAX_ACTIVE_SET_RETRIES = 8
# A singular Hessian, as with an L1 penalty and more features than rows, needs Levenberg (1944) damping. The damping is
# a multiple of the largest gradient entry. The multiple starts at INITIAL_DAMPING, and changes by DAMPING_FACTOR.
INITIAL_DAMPING = 0.1
DAMPING_FACTOR = 3.0
# With an L1 penalty, damping and fixed coefficients can make the predicted decrease small while a direction of low
# variance is still unfitted. So convergence also needs each pseudo-gradient below this multiple of its penalty.
MAX_SUBGRADIENT_RATIO = 1.5
# A class with no rows has an optimal intercept of minus infinity. This ridge on the intercepts, times the mean row
# cost, keeps the class's expected count near 0.001 rows.
ABSENT_CLASS_RIDGE = 1e-4


def solve_logistic(problem: Problem, context: SolveContext, start: Solution | None) -> Solution:
    """Minimize the logistic objective from `start`, in whitened coordinates if the problem needs them."""
    with context.record_step("logistic-newton") as step:
        whitened = whiten_problem(problem, context)
        solver = NewtonCG(problem, context, start) if whitened is None else NewtonCG(whitened.problem, context)
        if not solver.run_to_convergence(FINAL_TOLERANCE):
            step.outcome = Outcome.ITERATION_LIMIT
        solution = solver.build_solution()
        return solution if whitened is None else whitened.restore_solution(solution)


def solve_logistic_path(
    problem: Problem, regularizers: Iterable[Regularizer], context: SolveContext
) -> Iterator[Solution]:
    """Yield an approximate solution for each of `regularizers`, warm-started from the previous one."""
    solver = NewtonCG(problem, context)
    for regularizer in regularizers:
        with context.record_step("logistic-path"):
            solver.set_regularizer(regularizer)
            solver.run_to_convergence(PATH_TOLERANCE)
        yield solver.build_solution()


class NewtonCG:
    """The state of the iteration.

    `w` has shape (k, n + 1). Each row holds one hyperplane's coefficients on the n standardized columns, and then its
    intercept. `append_tables` adds coordinates after that. Scores and the derivatives of the loss have shape (k, m),
    for m rows of data.
    """

    def __init__(self, problem: Problem, context: SolveContext, start: Solution | None = None) -> None:
        self._context = context
        self._feature_count = problem.points.feature_count
        self._has_intercept = problem.intercept
        self._loss = LogisticLoss(problem)
        columns, points, centers, scales = standardize_columns(problem)
        self.columns = columns
        """The features that `w` covers. The others cannot affect the loss, and get a coefficient of 0."""
        self.scales = scales
        self._centers = centers
        scaler = RobustScaler(centers, scales)
        self._points: ScaledPoints | ExtendedPoints = ScaledPoints(points, scaler)
        offsets = np.append(np.minimum(np.abs(centers) / scales, MAX_IMPLICIT_OFFSET), 0)
        self._gradient_rounding = EPSILON * np.sqrt(len(points)) * (1 + offsets)
        """The rounding error of each coordinate of the gradient, relative to the 1-norm of the rows' residuals."""
        class_costs = np.bincount(problem.get_class_indices(), problem.costs, problem.class_count)
        min_class_cost = ABSENT_CLASS_RIDGE * float(problem.costs.mean())
        self._intercept_ridge = 0.0 if class_costs.all() else min_class_cost
        self.predicted_decrease = np.inf
        """-gradient @ direction in the last iteration: the squared Newton decrement."""
        self._has_large_subgradient = False
        self._table_lower = np.empty(0)
        self.set_regularizer(problem.regularizer)

        w = np.zeros((self._loss.hyperplane_count, points.feature_count + 1))
        if start is not None:
            for row, (a, b) in zip(w, start.class_hyperplanes or [start.hyperplane], strict=True):
                row[:-1] = a[columns] * scales
                row[-1] = a[columns] @ centers - b
        elif problem.intercept:
            # Start from the optimal intercept-only model.
            log_priors = np.log(np.maximum(class_costs, min_class_cost))
            w[:, -1] = log_priors - log_priors.mean() if len(w) > 1 else log_priors[1] - log_priors[0]
        self.w = np.clip(w, self._lower, self._upper)
        self._scores = self._points.compute_scores(self.w)
        self._loss_value = self._loss.evaluate_scores(self._scores)
        self.preconditioner: BlockPreconditioner | ExtendedPreconditioner = BlockPreconditioner(points, scaler, w.shape)

    def append_tables(self, grid: Grid, tables: Sequence[TableFeatures]) -> None:
        """Append the features of `tables`, with coefficients of 0. `set_regularizer` must be called next."""
        self._points = ExtendedPoints(self._points, self.w.shape[1], grid, tables)
        self.preconditioner = ExtendedPreconditioner(self.preconditioner, self._points)
        bounds = [0.0 if table.is_nonnegative else -np.inf for table in tables]
        lower = np.repeat(bounds, [table.basis.shape[1] for table in tables])
        self._table_lower = np.append(self._table_lower, lower)
        self._gradient_rounding = np.pad(self._gradient_rounding, (0, len(lower)), mode="edge")
        self.w = np.pad(self.w, ((0, 0), (0, len(lower))))

    def set_regularizer(self, regularizer: Regularizer, table_ridges: Vector | tuple[()] = ()) -> None:
        """Convert `regularizer` to the coordinates of `w`, and restart the convergence test. `w` is unchanged.

        `table_ridges` has the ridge of each coordinate of the appended tables.
        """
        regularizer = regularizer.take_columns(self.columns)
        intercept_bound = np.inf if self._has_intercept else 0.0
        table_upper = np.full(len(table_ridges), np.inf)
        self._regularizer = regularizer
        self._lower = np.concatenate([regularizer.lower * self.scales, [-intercept_bound], self._table_lower])
        self._upper = np.concatenate([regularizer.upper * self.scales, [intercept_bound], table_upper])
        self._penalties = np.append(regularizer.penalties / self.scales, np.zeros(1 + len(table_ridges)))
        ridge_roots = np.minimum(regularizer.ridge_roots / self.scales, MAX_RIDGE_ROOT)
        self.ridges = np.concatenate([ridge_roots**2, [self._intercept_ridge], table_ridges])
        self._damping = INITIAL_DAMPING if self._penalties.any() else 0.0
        self.predicted_decrease = np.inf

    def compute_loss_derivatives(self) -> tuple[Matrix, Matrix]:
        """Return the first and the second derivative of the loss by each score."""
        return self._loss.compute_gradient(), self._loss.compute_curvatures()

    def compute_objective(self) -> float:
        w = self.w
        return self._loss_value + float((np.abs(w) @ self._penalties + (w * w) @ self.ridges).sum())

    def run_to_convergence(self, tolerance: float) -> bool:
        """Iterate until the predicted decrease is below `tolerance` * objective. Return False at MAX_ITERATIONS."""
        for _ in range(MAX_ITERATIONS):
            self.take_step()
            if self.predicted_decrease <= EPSILON**2:
                return True
            if self.predicted_decrease <= tolerance * self.compute_objective() and not self._has_large_subgradient:
                return True
        return False

    def take_step(self, recompute_hessian: bool = False) -> None:
        """Run one Newton iteration. With `recompute_hessian`, the preconditioner is first rebuilt at the current w."""
        self._context.count_iteration()
        objective = self.compute_objective()

        # 1. Choose the orthant.
        score_gradients = self._loss.compute_gradient()
        gradient, orthant_lower, orthant_upper = self._compute_pseudo_gradient(score_gradients)
        is_penalized = self._penalties > 0
        self._has_large_subgradient = bool(
            (np.abs(gradient[:, is_penalized]) > MAX_SUBGRADIENT_RATIO * self._penalties[is_penalized]).any()
        )

        # 2. Solve the Newton system on the free coefficients, and fix those that would leave the orthant at once.
        is_free = orthant_lower < orthant_upper
        curvatures = self._loss.compute_curvatures()
        diagonal = 2 * self.ridges + self._damping * np.abs(gradient).max()
        noise_floor = self._estimate_noise_floor(score_gradients, curvatures, diagonal)
        forcing_term = min(MAX_FORCING_TERM, (self.predicted_decrease / (objective + EPSILON)) ** 0.5)
        for retry in range(MAX_ACTIVE_SET_RETRIES + 1):
            self.preconditioner.update(curvatures, diagonal, is_free, recompute_hessian and retry == 0)
            direction, score_changes = self._run_conjugate_gradients(
                gradient * is_free, diagonal, is_free, forcing_term, noise_floor
            )
            is_blocked = ((self.w == orthant_lower) & (direction < 0)) | ((self.w == orthant_upper) & (direction > 0))
            if not is_blocked.any():
                break
            is_free = is_free & ~is_blocked
        else:
            # Fall back to scaled steepest descent, which is never blocked.
            direction = -gradient / (curvatures.sum(axis=1, keepdims=True) + diagonal)
            score_changes = self._points.compute_scores(direction)
        self.predicted_decrease = float(-np.vdot(gradient, direction))
        if not np.isfinite(self.predicted_decrease):
            raise NumericalFailure(Outcome.OVERFLOW)

        # 3. Move along the direction.
        self._run_line_search(objective, direction, score_changes, orthant_lower, orthant_upper)

    def build_solution(self) -> Solution:
        """Return the iterate in the original features, followed by those of any appended tables.

        Its lower bound is the objective minus the last predicted decrease. That is an estimate, which near the optimum
        is conservative.
        """
        scaled, intercepts, table_coefficients = np.split(self.w, [len(self.columns), len(self.columns) + 1], axis=1)
        coefficients = np.clip(scaled / self.scales, self._regularizer.lower, self._regularizer.upper)
        thresholds = coefficients @ self._centers - intercepts[:, 0]
        feature_count = self._feature_count + len(self._table_lower)
        features = np.append(self.columns, np.arange(self._feature_count, feature_count))
        # Adding 0.0 converts -0.0 to 0.0.
        hyperplanes = [
            Hyperplane(a + 0.0, float(b)).expand_columns(features, feature_count)
            for a, b in zip(np.hstack([coefficients, table_coefficients]), thresholds, strict=True)
        ]
        objective = self.compute_objective()
        lower_bound = objective - self.predicted_decrease
        return Solution(
            Status.from_duality_gap(objective, lower_bound),
            hyperplanes[0],
            objective,
            lower_bound,
            self._loss.compute_duals(),
            class_hyperplanes=hyperplanes if len(hyperplanes) > 1 else [],
        )

    def _compute_pseudo_gradient(self, score_gradients: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """Return the subgradient of least norm, and the lower and upper bounds of the orthant that the step stays in.

        The objective is smooth within those bounds. They are equal for a coefficient that is fixed in this step.
        """
        w = self.w
        penalties = self._penalties
        smooth_gradient = self._points.combine_rows(score_gradients) + 2 * self.ridges * w
        right_derivative = smooth_gradient + np.where(w < 0, -penalties, penalties)
        left_derivative = smooth_gradient + np.where(w > 0, penalties, -penalties)
        should_increase = (right_derivative < 0) & (w < self._upper)
        should_decrease = (left_derivative > 0) & (w > self._lower)
        pseudo_gradient = np.where(should_increase, right_derivative, np.where(should_decrease, left_derivative, 0.0))

        is_penalized = penalties > 0
        stays_nonnegative = is_penalized & (w >= 0) & ~((w == 0) & should_decrease)
        stays_nonpositive = is_penalized & (w <= 0) & ~((w == 0) & should_increase)
        lower = np.where(stays_nonnegative, np.maximum(self._lower, 0), self._lower)
        upper = np.where(stays_nonpositive, np.minimum(self._upper, 0), self._upper)
        is_fixed = ((w == lower) | (w == upper)) & ~should_increase & ~should_decrease
        return pseudo_gradient, np.where(is_fixed, w, lower), np.where(is_fixed, w, upper)

    def _estimate_noise_floor(self, score_gradients: Matrix, curvatures: Matrix, diagonal: Vector) -> float:
        """Return a bound on e' P^-1 e, for the gradient's rounding error e and the preconditioner P.

        If the Hessian is singular, e is not in its range. Conjugate gradients diverge along the null space when they
        try to reduce the residual below this size.
        """
        errors = np.abs(score_gradients).sum(axis=1, keepdims=True) * self._gradient_rounding
        total_curvatures = curvatures.sum(axis=1, keepdims=True)
        min_eigenvalues = SINGLE_PRECISION_RIDGE * total_curvatures + diagonal + np.finfo(float).tiny
        return float((errors**2 / min_eigenvalues).sum())

    def _run_conjugate_gradients(
        self, gradient: Matrix, diagonal: Vector, is_free: Mask, forcing_term: float, noise_floor: float
    ) -> tuple[Matrix, Matrix]:
        """Solve (H + diag(diagonal)) step = -gradient where `is_free`. Return the step and its change in the scores.

        It stops when r' P^-1 r, for the residual r, has fallen by the factor forcing_term^2 or is below `noise_floor`.
        """
        is_multinomial = len(gradient) > 1
        # The softmax is invariant to adding one vector to all hyperplanes. Unless an L1 penalty or a bound breaks that
        # symmetry, each column of the step sums to 0.
        is_centered = (self._penalties == 0) & is_free.all(axis=0)

        def apply_preconditioner(residual: Matrix) -> Matrix:
            result = self.preconditioner.solve(residual)
            return result - np.where(is_centered, result.mean(axis=0), 0.0) if is_multinomial else result

        step = np.zeros_like(gradient)
        score_changes = np.zeros_like(self._scores)
        residual = -gradient
        direction = apply_preconditioner(residual)
        squared_norm = float(np.vdot(residual, direction))
        target_squared_norm = max(forcing_term**2 * squared_norm, noise_floor)
        for _ in range(MAX_CG_ITERATIONS):
            if not squared_norm > target_squared_norm:
                break
            self._context.deadline.check_expired()
            self.preconditioner.product_count += 1
            direction_scores = self._points.compute_scores(direction)
            loss_product = self._points.combine_rows(self._loss.multiply_hessian(direction_scores))
            product = (loss_product + diagonal * direction) * is_free
            curvature = float(np.vdot(direction, product))
            if not curvature > 0:
                break
            length = squared_norm / curvature
            step = step + length * direction
            score_changes = score_changes + length * direction_scores
            residual = residual - length * product
            preconditioned = apply_preconditioner(residual)
            previous_squared_norm = squared_norm
            squared_norm = float(np.vdot(residual, preconditioned))
            direction = preconditioned + squared_norm / previous_squared_norm * direction
        return step, score_changes

    def _run_line_search(
        self, objective: float, direction: Matrix, score_changes: Matrix, lower: Matrix, upper: Matrix
    ) -> None:
        """Move `w` by backtracking along the projection of `direction` onto [lower, upper], and adapt the damping."""
        initial_w = self.w
        initial_scores = self._scores

        def try_step_length(length: Vector) -> Vector:
            unprojected = initial_w + length * direction
            self.w = np.clip(unprojected, lower, upper)
            if (self.w == unprojected).all():
                self._scores = initial_scores + length * score_changes
            else:
                self._scores = self._points.compute_scores(self.w)
            self._loss_value = self._loss.evaluate_scores(self._scores)
            return np.array(self.compute_objective() - objective)

        if search_step_length(try_step_length, np.array(objective)) == 1:
            self._damping /= DAMPING_FACTOR
        else:
            self._damping = max(self._damping * DAMPING_FACTOR, INITIAL_DAMPING)
        if not self.compute_objective() <= objective * (1 + OBJECTIVE_ROUNDING):
            # No step length was accepted. Restore the initial point.
            try_step_length(np.zeros(()))
