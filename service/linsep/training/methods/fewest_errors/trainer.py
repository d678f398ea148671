"""`method=fewest-errors`: fits the hyperplane with the least total weight of errors to each pair of classes.

For each pair, `_fit_pair` runs these steps, within the time and work that `budget.py` allocates:

1. Solve the robust LP, for an initial hyperplane and the verdict. With no sign constraints, a separable pair ends here.
2. Run the solver's `minimize_errors`, and check the certificate of its lower bound in exact arithmetic.
3. Try to reduce the errors further by exchanging rows (`exchange.py`).
4. Maximize the margin of the correctly classified rows (`max_margin.py`).
5. For the final model, look for an *alternative*: other misclassified rows of the same total weight (`alternative.py`).

A certificate is a branch-and-bound tree in preorder. A leaf is a packing: a list of (witness rows, multiplier). So
`[[]]` is a single leaf with no witnesses, the trivial certificate.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

from linsep import proof
from linsep.errors import TimeLimit
from linsep.numerics.arrays import Indices
from linsep.points import Points
from linsep.recipe.dataset import Dataset
from linsep.runtime.deadline import Deadline
from linsep.separability import DecidedProblem, Verdict, decide_batch
from linsep.solver import Hyperplane, Problem, SolveContext, minimize_errors
from linsep.training.features.design import DesignMatrix
from linsep.training.fitted import BoundCertificate, ErrorCount, FittedModel, PairFit
from linsep.training.methods.fewest_errors.alternative import find_alternative_optimum, is_alternative
from linsep.training.methods.fewest_errors.budget import GRACE_SECONDS, PROGRAM_TIME_FRACTION, Budget, PairBudget
from linsep.training.methods.fewest_errors.exchange import ExchangeSearch
from linsep.training.methods.fewest_errors.max_margin import maximize_margin, optimize_intercept
from linsep.training.methods.programs.formulations import BinaryData, formulate_perceptron, formulate_robust
from linsep.training.methods.programs.pairs import ClassPair, build_class_pairs
from linsep.training.methods.programs.solving import solve_and_decide
from linsep.training.methods.trainer import ProgressCallback, Trainer, TrainerResult, TrainingTask


class FewestErrorsTrainer(Trainer):
    """On a timeout it returns its incumbent instead of raising TimeLimit."""

    def __init__(self, task: TrainingTask) -> None:
        super().__init__(task)
        self._budget = Budget(task.options, task.class_count, task.fold_count, task.context.deadline)
        # The budget keeps the original deadline. The steps after the search may exceed it.
        task.context.deadline = task.context.deadline.extend_by(GRACE_SECONDS)

    def can_start_fold(self, fold_index: int) -> bool:
        return fold_index == 0 or self._budget.has_time_for_fold()

    def get_calibration_context(self) -> SolveContext:
        """Return a context with no deadline. Each calibration fit has only one feature."""
        return SolveContext(Deadline())

    def fit(self, data: Dataset, report_progress: ProgressCallback, *, is_final: bool) -> TrainerResult:
        """Fit each pair of classes. `is_final` is False for a cross-validation fold.

        If the search is limited by time instead of work, the pairs that timed out are retried in the time that the
        other pairs left unused.
        """
        budget = self._budget
        design = DesignMatrix.from_options(data, self.options)
        # The perceptron program's costs are the rows' weights.
        pairs = build_class_pairs(design, formulate_perceptron)
        starts = _solve_robust_programs_together(design.points, pairs, budget, self.context)
        fits: dict[int, PairFit] = {}
        is_time_limited = budget.is_time_limited(is_final)
        total_seconds = budget.deadline.remaining

        def report_pair_progress(pair_fraction: float) -> None:
            if is_time_limited and total_seconds > 0:
                fraction = 1 - budget.deadline.remaining / total_seconds
            else:
                fraction = (len(fits) + pair_fraction) / len(pairs)
            report_progress(min(fraction, 1))

        pending = list(range(len(pairs)))
        while pending:
            # Maps the index of each pair that timed out to the seconds that it had.
            timeouts = {}
            for index in pending:
                pair_budget = budget.allocate_pair(pairs[index].problem, is_final, report_pair_progress)
                fits[index], timed_out = _fit_pair(
                    pairs[index], starts.get(index), fits.get(index), pair_budget, self.context, is_final
                )
                if timed_out and is_time_limited:
                    timeouts[index] = pair_budget.seconds
                report_pair_progress(0)
            pending = list(timeouts) if budget.schedule_retries(list(timeouts.values())) else []
        report_progress(1)
        return TrainerResult(FittedModel.from_pair_fits(self.options.method, design, list(fits.values())))


def _solve_robust_programs_together(
    points: Points, pairs: Sequence[ClassPair], budget: Budget, context: SolveContext
) -> dict[int, DecidedProblem | None]:
    """Return the results of `decide_batch` by index, as far as the time for the linear programs lasts."""
    results = {}
    problems = [_to_robust_problem(pair.problem) for pair in pairs]
    with suppress(TimeLimit), context.limit_time(PROGRAM_TIME_FRACTION * budget.deadline.remaining):
        for index, result in enumerate(decide_batch(points, [pair.rows for pair in pairs], problems, context)):
            results[index] = result
    return results


def _to_robust_problem(problem: Problem) -> Problem:
    return replace(problem, costs=formulate_robust(BinaryData(problem.points, problem.signs, problem.costs)).costs)


def _fit_pair(
    pair: ClassPair,
    decided: DecidedProblem | None,
    previous: PairFit | None,
    budget: PairBudget,
    context: SolveContext,
    is_final: bool,
) -> tuple[PairFit, bool]:
    """Return the fit, and whether its search timed out. `previous` is the result of an attempt that timed out."""
    if previous and previous.verdict:
        start = previous.hyperplane
        verdict = previous.verdict
    elif decided:
        start = decided.optimum.hyperplane
        verdict = decided.verdict
    else:
        start, verdict = _find_initial_hyperplane(pair.problem, budget, context)
    # The verdict's hyperplane has no errors, but it may violate sign constraints.
    if verdict.hyperplane and pair.problem.regularizer.is_unconstrained:
        count = ErrorCount(
            errors=Fraction(),
            misclassified_rows=np.empty(0, dtype=np.intp),
            lower_bound=Fraction(),
            certificate=[[]],
            is_max_margin=verdict.is_max_margin,
        )
        return _build_pair_fit(pair, verdict.hyperplane, verdict, count), False

    problem, start = _zero_columns(pair.problem, start, verdict.redundant)
    bounds = proof.ErrorBounds(problem.points, problem.signs, problem.costs, problem.regularizer.directions)
    if previous and previous.error_count:
        certificate = previous.error_count.certificate
    else:
        certificate = _build_initial_certificate(problem, verdict)
    lower_bound = _check_certificate(bounds, certificate, context)
    result = minimize_errors(problem, start, budget.limits, bounds.is_infeasible, context)
    search_bound = _check_certificate(bounds, result.certificate, context)
    if search_bound >= lower_bound:
        lower_bound = search_bound
        certificate = result.certificate

    exchange = ExchangeSearch(problem, result.hyperplane, bounds, budget.limits, context)
    exchange.improve_incumbent(lower_bound, find_alternative=is_final)
    timeout = budget.margin_deadline.remaining
    hyperplane, has_max_margin = maximize_margin(problem, exchange.incumbent, bounds, context, timeout)
    misclassified = (problem.points @ hyperplane.a - hyperplane.b > 0) != (problem.signs > 0)
    errors = bounds.sum_weights(misclassified)
    alternative = None
    if exchange.alternative is not None and is_alternative(exchange.alternative, misclassified, bounds):
        alternative = np.flatnonzero(exchange.alternative)
    elif is_final and lower_bound >= errors > 0:
        # The hyperplane is proved optimal, but the optimum may not be unique.
        alternative = find_alternative_optimum(problem, hyperplane, misclassified, bounds, budget.limits, context)
    count = ErrorCount(
        errors,
        misclassified_rows=np.flatnonzero(misclassified),
        lower_bound=lower_bound,
        certificate=certificate,
        is_max_margin=has_max_margin,
        # With no work limit, the deadline is the expected end of the search, and is not reported as a timeout.
        timed_out=result.timed_out and budget.limits.max_work < math.inf,
        alternative_rows=alternative,
    )
    return _build_pair_fit(pair, hyperplane, verdict, count), result.timed_out


def _build_pair_fit(pair: ClassPair, hyperplane: Hyperplane, verdict: Verdict, count: ErrorCount) -> PairFit:
    objective = float(count.errors)
    return PairFit(
        pair,
        pair.problem,
        hyperplane,
        objective,
        penalty=0.0,
        has_equal_means=False,
        verdict=verdict,
        error_count=count,
    )


def _find_initial_hyperplane(problem: Problem, budget: PairBudget, context: SolveContext) -> tuple[Hyperplane, Verdict]:
    """Solve the robust LP, whose solution is nonzero even for a rare class.

    On a timeout, use the difference of the class means, divided by each feature's variance.
    """
    robust = _to_robust_problem(problem)
    with suppress(TimeLimit), context.limit_time(budget.program_deadline.remaining):
        context.deadline.check_expired()
        solution, verdict = solve_and_decide(robust, context)
        return solution.hyperplane, verdict
    deviations = problem.points.column_scales
    a = ((robust.costs * problem.signs) @ problem.points) / deviations / deviations
    a = np.nan_to_num(np.clip(a, problem.regularizer.lower, problem.regularizer.upper))
    return optimize_intercept(problem, Hyperplane(a, 0.0)), Verdict(undecided="time-limit")


def _zero_columns(problem: Problem, hyperplane: Hyperplane, columns: Indices) -> tuple[Problem, Hyperplane]:
    """Return `problem` and `hyperplane` with the features `columns` set to 0. The others keep their indices."""
    if not len(columns):
        return problem, hyperplane
    zeros = np.zeros((len(problem.signs), len(columns)))
    a = hyperplane.a.copy()
    a[columns] = 0
    return replace(problem, points=problem.points.replace_columns(columns, zeros)), Hyperplane(a, hyperplane.b)


def _build_initial_certificate(problem: Problem, verdict: Verdict) -> BoundCertificate:
    """Return a single leaf with the verdict's witness, whose multiplier is the least cost of its rows.

    It bounds the errors even if the search has no time, or too many features. The leaf is empty if the witness is
    missing or not exact on the features of `problem`, or if a point has both labels, which already gives a bound.
    """
    is_on_other_columns = len(verdict.redundant) or len(verdict.redundant_here)
    if verdict.witness is None or len(problem.conflicting_rows) or is_on_other_columns:
        return [[]]
    rows = verdict.witness.rows
    if problem.points.first_occurrences is not None:
        # `proof.ErrorBounds` assigns the weight of duplicate rows to the first of them.
        rows = problem.points.first_occurrences[rows]
    return [[(rows.tolist(), float(problem.costs[rows].min()))]]


def _check_certificate(bounds: proof.ErrorBounds, certificate: BoundCertificate, context: SolveContext) -> Fraction:
    """Return the lower bound that `certificate` proves in exact arithmetic."""
    with context.record_step("proof-of-bound"):
        return bounds.compute_proved_bound(certificate)
