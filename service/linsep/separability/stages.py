"""The search for a certificate. Each stage is slower and more reliable than the last, and the final two are exact."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from linsep import proof
from linsep.errors import TimeLimit
from linsep.numerics.arrays import Indices
from linsep.numerics.floats import draw_uniform, find_smallest
from linsep.numerics.residuals import find_balanced_rows
from linsep.points import Points
from linsep.separability.hyperplanes import certify_hyperplane
from linsep.separability.quasi_complete import MIN_RELATIVE_DUAL
from linsep.separability.redundancy import ReducedProblem
from linsep.separability.verdict import Verdict, Witness
from linsep.solver import (
    Hyperplane,
    Loss,
    Outcome,
    Problem,
    Regularizer,
    RobustScaler,
    Solution,
    SolveContext,
    Status,
    iter_witness_candidates,
    solve,
)

# Up to this many features, rational arithmetic takes under a second, so it finds the maximum-margin hyperplane too.
MAX_RATIONAL_MARGIN_FEATURES = 24
# Up to this many it takes milliseconds, so it confirms that a tie has no exact witness.
MAX_CONFIRMED_FEATURES = 12
# In seconds. The last stage ends quickly if it has a solution, and can take minutes if it has none.
ROUNDING_MARGIN_TIMEOUT = 10
# Exact residuals take about a second for this many values.
MAX_EXACT_CELLS = 250_000
# A random sample of a balanced set of rows needs over two rows per feature to balance (Wendel 1962).
ROWS_PER_FEATURE = 2.6
EXTRA_ROWS = 16
SAMPLE_GROWTH = 4


def find_certificate(reduced: ReducedProblem, context: SolveContext, solution: Solution) -> Verdict:
    """Return the verdict on all columns, whatever the loss and regularizer. `solution` solves `reduced.problem`."""
    problem = reduced.problem
    if not problem.intercept:
        augmented = ReducedProblem.from_redundant_columns(reduced.original.with_origin_row, reduced.redundant)
        verdict = find_certificate(augmented, context, solution.add_origin_row(problem))
        return _remove_origin_row(reduced.original, verdict)
    search = _SearchState(problem, context, solution)
    verdict = _run_stages(search, STAGES)
    if not len(reduced.redundant):
        return verdict
    if verdict.hyperplane or verdict.undecided == "time-limit":
        expanded = verdict.expand_columns(reduced.kept, reduced.original.points.feature_count)
        return replace(expanded, redundant=reduced.redundant)
    verdict = certify_conflicting_rows(reduced.original) or _search_all_columns(reduced, search, verdict)
    return verdict if verdict.hyperplane else replace(verdict, redundant=reduced.redundant)


def certify_conflicting_rows(problem: Problem) -> Verdict | None:
    """Return the verdict if one point has both labels. With no intercept, that is left to `with_origin_row`."""
    if problem.intercept and len(problem.conflicting_rows):
        return Verdict(witness=Witness(problem.conflicting_rows[0], np.ones(2)))
    return None


def _search_all_columns(reduced: ReducedProblem, search: _SearchState, verdict: Verdict) -> Verdict:
    """Continue a `search` of the reduced problem that found no hyperplane: the redundant columns may give one."""
    # The duals still balance on the redundant columns, up to rounding.
    optimum = replace(search.optimum, hyperplane=reduced.expand_hyperplane(search.optimum.hyperplane), support=None)
    full_search = _SearchState(_to_unregularized_hinge(reduced.original), search.context, optimum)
    if verdict.witness:
        full_search.inexact_candidates.append(verdict.witness.rows)
    first_stages = ["proof-in-residual-coordinates", "proof-within-rounding"]
    if len(verdict.redundant_here):
        # With no exact witness on the other columns, there is none on all.
        first_stages.reverse()
    return _run_stages(full_search, [*first_stages, *(name for name in STAGES if name != first_stages[0])])


def _run_stages(search: _SearchState, names: Iterable[str]) -> Verdict:
    try:
        for name in names:
            with search.context.record_step(name) as step:
                if verdict := STAGES[name](search):
                    return verdict
                step.outcome = Outcome.NO_PROOF if search.proved is None else Outcome.NOT_MAXIMUM_MARGIN
    except TimeLimit:
        return Verdict(search.proved) if search.proved else Verdict(undecided="time-limit")
    return Verdict(undecided="thin-gap", nearest=search.unproved)


def _to_unregularized_hinge(problem: Problem) -> Problem:
    """Return the problem whose optimum is 0 exactly if the classes are separable. It may be `problem` itself."""
    if problem.regularizer.is_unconstrained and problem.loss is Loss.HINGE:
        return problem
    return replace(problem, loss=Loss.HINGE, regularizer=Regularizer.unconstrained(problem.points.feature_count))


def _remove_origin_row(problem: Problem, verdict: Verdict) -> Verdict:
    """Convert a `verdict` on `problem.with_origin_row`, whose last row is the origin, to one on `problem`."""
    if verdict.witness:
        is_data_row = verdict.witness.rows < len(problem.signs)
        witness = Witness(verdict.witness.rows[is_data_row], verdict.witness.weights[is_data_row])
        return replace(verdict, witness=witness)
    candidate = verdict.hyperplane or verdict.nearest
    through_origin = None if candidate is None else Hyperplane(candidate.a, 0.0)
    if verdict.hyperplane and through_origin and (proved := certify_hyperplane(problem, through_origin)):
        return replace(verdict, hyperplane=proved)
    return Verdict(undecided=verdict.undecided or "thin-gap", nearest=through_origin)


class _SearchState:
    """The state that the stages share. Each `check_*` method returns a verdict, or None to continue the search."""

    def __init__(self, problem: Problem, context: SolveContext, solution: Solution) -> None:
        self.context = context
        self.needs_max_margin = problem.regularizer.is_unconstrained and problem.scale is not None
        """Without a regularizer, the proved hyperplane is also the one that is served."""
        self.problem = _to_unregularized_hinge(problem)
        self.is_original_problem = self.problem is problem
        self.optimum = solution
        """The last solution of a linear program."""
        self.margin_solution = solution
        """The last solution of a maximum-margin problem, which is the warm start of the next."""
        self.proved: Hyperplane | None = None
        """A separating hyperplane, kept during the search for the one of maximum margin."""
        self.unproved: Hyperplane | None = None
        """The rounded hyperplane of the rational solver."""
        self.inexact_candidates: list[Indices] = []
        """Candidate witnesses that failed the exact check. One may still hold within a rounding."""

    def check_hyperplane(self, hyperplane: Hyperplane, is_max_margin: bool) -> Verdict | None:
        if is_max_margin or self.proved is None:
            proved = certify_hyperplane(self.problem, hyperplane)
            if proved and (is_max_margin or not self.needs_max_margin):
                return Verdict(proved, is_max_margin)
            self.proved = self.proved or proved
        return None

    def check_witness(self, rows: Indices) -> Verdict | None:
        weights = proof.find_common_point_weights(self.problem.points.take_rows(rows), self.problem.signs[rows])
        if weights is None:
            self.inexact_candidates.append(rows)
            return None
        return Verdict(witness=Witness(rows[weights > 0], weights[weights > 0]))

    def check_duals(self, optimum: Solution, exhaustive: bool = True) -> Verdict | None:
        for rows in iter_witness_candidates(self.problem, optimum, self.context, exhaustive):
            if verdict := self.check_witness(rows):
                return verdict
        return None

    def check_optimum(self, optimum: Solution) -> Verdict | None:
        """`optimum` minimizes the unregularized hinge loss."""
        self.optimum = optimum
        if optimum.objective == 0:
            return self.check_hyperplane(optimum.hyperplane, is_max_margin=optimum.support is not None)
        return self.check_duals(optimum) or self.check_hyperplane(optimum.hyperplane, is_max_margin=False)

    def check_margin_solution(self, solution: Solution, is_max_margin: bool) -> Verdict | None:
        """If the maximum-margin problem is infeasible, the duals of `solution` are a common point of the hulls."""
        self.margin_solution = solution
        if solution.status is Status.INFEASIBLE:
            return self.check_witness(np.flatnonzero(solution.duals))
        return self.check_hyperplane(solution.hyperplane, is_max_margin)

    def build_margin_problem(self, use_requested_scale: bool) -> Problem:
        """Return the maximum-margin problem. A sentinel, or disparate units, can make its scale ill-conditioned."""
        problem = replace(self.problem, loss=Loss.NORM)
        if use_requested_scale:
            return problem
        scale = RobustScaler.fit(problem.points).scale
        return replace(problem, scale=lambda: scale)


def _certify_incumbent(search: _SearchState) -> Verdict | None:
    """Check the hyperplane and the duals that the fit has already found."""
    solution = search.optimum
    if verdict := certify_conflicting_rows(search.problem):
        return verdict
    if search.is_original_problem:
        return search.check_optimum(solution)
    if verdict := search.check_hyperplane(solution.hyperplane, is_max_margin=solution.support is not None):
        return verdict
    return None if search.problem.is_wide else search.check_duals(solution, exhaustive=False)


def _certify_unregularized_optimum(search: _SearchState) -> Verdict | None:
    """Minimize the unregularized hinge loss. If the maximum-margin hyperplane fails, try any other optimal one."""
    without_tie_breaking = search.problem.drop_tie_breaking()
    if not search.is_original_problem:
        problem = search.problem if search.needs_max_margin else without_tie_breaking
        if verdict := search.check_optimum(solve(problem, search.context)):
            return verdict
    if search.optimum.support is None:
        return None
    return search.check_optimum(solve(without_tie_breaking, search.context))


def _certify_in_residual_coordinates(search: _SearchState) -> Verdict | None:
    """Search growing samples for a witness. If the support vectors are nearly coplanar, it needs other rows too."""
    problem = search.problem
    feature_count = problem.points.feature_count
    is_support = search.optimum.duals > MIN_RELATIVE_DUAL * problem.costs
    if search.proved or not is_support.any() or feature_count**2 > MAX_EXACT_CELLS:
        return None
    # Support vectors come first, in random order, and then the rows nearest to the hyperplane.
    distances = np.abs(problem.compute_margins(search.optimum.hyperplane))
    ranks = np.where(is_support, -1 - draw_uniform(len(is_support)), distances)
    max_size = max(MAX_EXACT_CELLS // feature_count, SAMPLE_GROWTH * feature_count)
    size = min(int(ROWS_PER_FEATURE * feature_count) + EXTRA_ROWS, max_size)
    while True:
        search.context.count_iteration()
        rows = np.sort(find_smallest(ranks, size))
        sample = problem.points.take_rows(rows)
        values = sample.to_array()
        reference = np.flatnonzero(is_support[rows])
        balanced = find_balanced_rows(values, problem.signs[rows], reference, sample.to_fractions)
        if balanced is not None and (verdict := search.check_witness(rows[balanced])):
            return verdict
        if size >= min(len(ranks), max_size):
            break
        size = min(SAMPLE_GROWTH * size, max_size)
    balanced = find_balanced_rows(values, problem.signs[rows], None)
    if balanced is not None:
        search.inexact_candidates.append(rows[balanced])
    return None


def _certify_within_rounding(search: _SearchState) -> Verdict | None:
    """Check the inexact candidates. One that holds within a rounding excludes every hyperplane in double precision."""
    while search.inexact_candidates and not search.proved:
        search.context.count_iteration()
        rows = search.inexact_candidates.pop(0)
        points = search.problem.points.take_rows(rows)
        near_point = proof.find_near_common_point(points, search.problem.signs[rows])
        if near_point is None or _has_dominating_sentinel(points):
            continue
        if _needs_exact_confirmation(points) and (verdict := _certify_in_rationals(search)):
            return verdict
        weights, inexact_columns = near_point
        return Verdict(witness=Witness(rows, weights), redundant_here=inexact_columns)
    return None


def _needs_exact_confirmation(points: Points) -> bool:
    """Return whether to search for an exact witness first: if that is cheap, or if no rounding can explain a tie."""
    if points.feature_count <= MAX_CONFIRMED_FEATURES:
        return True
    varying_points = points.take_columns(points.find_varying_columns())
    return not any(proof.is_rounded(column) for column in varying_points.to_array().T)


def _has_dominating_sentinel(points: Points) -> bool:
    """Return whether one rounding of a value such as 1e30 exceeds other values of its column, which are then no tie."""
    large_columns = np.flatnonzero(points.compute_column_max_abs() > 1 / proof.UNIT_ROUNDOFF)
    magnitudes = np.abs(points.take_columns(large_columns).to_array())
    return bool(((magnitudes > 0) & (magnitudes < proof.UNIT_ROUNDOFF * magnitudes.max(axis=0))).any())


def _certify_max_margin(search: _SearchState) -> Verdict | None:
    """Solve the maximum-margin problem in floating point, in the requested scale and then in a robust one."""
    for use_requested_scale in (True, False):
        solution = solve(search.build_margin_problem(use_requested_scale), search.context, search.optimum)
        if not solution.duals.any():
            continue
        if verdict := search.check_margin_solution(solution, is_max_margin=use_requested_scale):
            return verdict
    return None


def _certify_in_rationals(search: _SearchState) -> Verdict | None:
    """Solve the maximum-margin problem exactly. With many features, a hyperplane that is already proved suffices."""
    is_small = search.problem.points.feature_count <= MAX_RATIONAL_MARGIN_FEATURES
    if is_small or (search.proved is None and search.problem.points.can_densify):
        problem = search.build_margin_problem(use_requested_scale=is_small)
        solution = solve(problem, search.context, search.margin_solution, in_fractions=True)
        search.unproved = solution.hyperplane
        if verdict := search.check_margin_solution(solution, is_max_margin=is_small):
            return verdict
    return None if search.proved is None else Verdict(search.proved)


def _certify_with_rounding_margin(search: _SearchState) -> Verdict | None:
    """Maximize the margin exactly, with each value widened to an interval that covers the rounding error of a score.

    That hyperplane can separate in floating point although the one of maximum margin does not.
    """
    points = search.problem.points
    if not points.can_densify:
        return None
    problem = search.build_margin_problem(use_requested_scale=points.feature_count <= MAX_RATIONAL_MARGIN_FEATURES)
    with search.context.limit_time(ROUNDING_MARGIN_TIMEOUT):
        # One rounding for each term of a score, and four for the decimals, the hyperplane and the check, suffice.
        # Half as many may, since the positive and the negative terms have about equal sums.
        for rounding_count in (points.feature_count + 4, points.feature_count / 2 + 1):
            widened = replace(problem, relative_uncertainty=rounding_count * proof.UNIT_ROUNDOFF)
            solution = solve(widened, search.context, search.margin_solution, in_fractions=True)
            if hyperplane := certify_hyperplane(search.problem, solution.hyperplane):
                return Verdict(hyperplane)
    return None


STAGES: dict[str, Callable[[_SearchState], Verdict | None]] = {
    "proof-from-incumbent": _certify_incumbent,
    "proof-from-unregularized-optimum": _certify_unregularized_optimum,
    "proof-in-residual-coordinates": _certify_in_residual_coordinates,
    "proof-within-rounding": _certify_within_rounding,
    "proof-from-maximum-margin": _certify_max_margin,
    "proof-in-rationals": _certify_in_rationals,
    "proof-with-rounding-margin": _certify_with_rounding_margin,
}
