"""An approximate regularization path of the hinge loss, for each cross-validation fold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linsep.numerics.arrays import Matrix, Vector
from linsep.solver.context import SolveContext
from linsep.solver.hinge.columns import solve_hinge
from linsep.solver.hinge.smoothed import SmoothedHinge
from linsep.solver.margin.max_margin import probe_max_margin
from linsep.solver.problem import Problem
from linsep.solver.scaling.scaler import RobustScaler
from linsep.solver.scaling.standard_form import Block, StandardForm
from linsep.solver.solution import Solution

# mu, as a fraction of the mean target margin. A smaller value takes more steps and selects no better penalty.
SMOOTHING = 0.15
# The most Newton steps for one penalty.
MAX_STEPS = 8
# A row at this fraction of its margin counts as having no loss.
MARGIN_FRACTION = 0.999


def compute_path_margins(
    problem: Problem, fold_costs: Matrix, penalties: Vector, context: SolveContext
) -> list[Matrix]:
    """Return for each penalty the functional margins g of each fold's hyperplane on all rows, shape (folds, rows).

    `fold_costs`, shape (folds, rows), replaces `problem.costs`. A cost of 0 marks a held-out row. `penalties` holds
    decreasing 1-norm penalties. With more features than rows the last may be 0, for the maximum-margin hyperplane.
    """
    if not problem.intercept:
        fold_costs = np.column_stack([fold_costs, np.full(len(fold_costs), problem.with_origin_row.costs[-1])])
        path = compute_path_margins(problem.with_origin_row, fold_costs, penalties, context)
        # A row's margin is s_i a.x_i - b there, and the origin row's is b. Their sum is the margin with no intercept.
        return [g[:, :-1] + g[:, -1:] for g in path]
    with context.record_step("regularization-path"):
        is_exact = problem.points.feature_count > len(problem.points) or problem.points.is_sparse
        compute_path = _compute_exact_path if is_exact else _compute_smoothed_path
        return list(compute_path(problem, fold_costs, penalties, context))


def _compute_smoothed_path(
    problem: Problem, fold_costs: Matrix, penalties: Vector, context: SolveContext
) -> Iterator[Matrix]:
    """Yield the margins for each penalty, by Newton's method on the smoothed loss, from the previous penalty's w.

    The folds share G, and differ only in the upper bounds of their multipliers.
    """
    scaler = RobustScaler.fit(problem.points)
    forms = [StandardForm(problem.with_penalty(penalty), scaler) for penalty in penalties]
    # A penalty changes only the bounds of the regularizer rows, so one G serves the whole path.
    G = forms[0].gather_block(np.arange(len(forms[0]))).G
    fold_weights = np.zeros((len(fold_costs), G.dimension))
    mu = SMOOTHING * float(problem.target_margins.mean())
    for form in forms:
        margins = np.empty(fold_costs.shape)
        for fold, costs in enumerate(fold_costs):
            upper = np.append(costs, form.upper[form.training_count :])
            newton = SmoothedHinge(Block(G, form.target, form.lower, upper), fold_weights[fold], mu)
            newton.take_steps(mu, MAX_STEPS, context)
            fold_weights[fold] = newton.state.w
            margins[fold] = problem.target_margins - newton.state.slacks[: form.training_count]
        yield margins


def _compute_exact_path(
    problem: Problem, fold_costs: Matrix, penalties: Vector, context: SolveContext
) -> Iterator[Matrix]:
    """For sparse or wide data. Each solve is warm-started from the nonzero features of the previous one."""
    folds = [replace(problem, costs=costs).take_rows(np.flatnonzero(costs)) for costs in fold_costs]
    solutions = [Solution.unsolved(fold) for fold in folds]
    for penalty in penalties:
        for index, (fold, previous) in enumerate(zip(folds, solutions, strict=True)):
            if penalty == 0:
                solutions[index] = probe_max_margin(fold, context) or previous
            # Once every row reaches its margin, a smaller penalty changes nothing.
            elif (fold.compute_margins(previous.hyperplane) < MARGIN_FRACTION * fold.target_margins).any():
                solutions[index] = solve_hinge(fold.with_penalty(penalty), context, previous)
        yield np.array([problem.compute_margins(solution.hyperplane) for solution in solutions])
