"""Best subset selection for `max_features`: the subset of least objective and, among ties, of maximum margin.

Penalized linear programs give the first incumbents. Within MAX_EXACT_WORK, every subset is then solved or pruned by its
bounds. Beyond it, a local search swaps features, on a sample of the rows. The margin of a subset is the least geometric
margin among the problems that get a maximum-margin hyperplane on it, or 0 if none does.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import combinations, islice

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import find_smallest
from linsep.solver import Hyperplane, Problem, Solution, SolveContext, SubsetBounds, solve
from linsep.training.fitted import FeatureSelection
from linsep.training.methods.programs.solving import find_optimum
from linsep.training.model_selection.regularization_path import compute_hinge_lambda_max
from linsep.training.model_selection.sampling import subsample_problem

# Work is measured as subsets x rows x (subset size + 1), and not in seconds, so that results are machine-independent.
# These are the limits for an exhaustive search, for one round of swaps, and for one batch of bounds.
MAX_EXACT_WORK = 100_000_000
MAX_SWAP_WORK = 10_000_000
MAX_BATCH_WORK = 200_000
# The heuristic uses a sample of this many rows, or of this many for each selected feature if that is more.
HEURISTIC_SAMPLE_SIZE = 4000
HEURISTIC_ROWS_PER_FEATURE = 100
# A round of swaps tries at least this many entering features.
MIN_ENTERING_COUNT = 3
# A row is active if its margin is below this multiple of its target, or below this quantile of all margins.
ACTIVE_MARGIN_RATIO = 1.01
ACTIVE_QUANTILE = 0.1
# Objectives or margins with a smaller relative difference are tied.
TIE_TOLERANCE = 1e-8
# Successive linearization tries these penalties, as fractions of lambda_max, with this many iterations for each.
PENALTY_FRACTIONS = (0.5, 0.2, 0.08, 0.03, 0.01, 0.003, 0.001, 1e-4)
LINEARIZATION_COUNT = 3
# The alpha of the concave approximation 1 - exp(-alpha |a|), and the lower limit on a feature's relative penalty.
CONCAVITY = 3.0
MIN_PENALTY_FACTOR = 0.01

type Subset = tuple[int, ...]


def select_features(problems: list[Problem], size: int, penalty: float, context: SolveContext) -> FeatureSelection:
    """Select at most `size` features for all of `problems`, by the sum of their objectives and their least margin.

    `problems` has one hinge loss for each pair of classes, and `penalty` is the 1-norm penalty to apply to each.
    """
    feature_count = problems[0].points.feature_count
    if size >= feature_count:
        columns = _drop_unused_columns(problems, np.arange(feature_count), penalty, context)
        return FeatureSelection(columns, is_exact=True)

    is_exact = math.comb(feature_count, size) * _estimate_subset_work(problems, size) <= MAX_EXACT_WORK
    samples = problems
    if not is_exact:
        random = np.random.default_rng(0)
        max_rows = max(HEURISTIC_SAMPLE_SIZE, HEURISTIC_ROWS_PER_FEATURE * size)
        samples = [subsample_problem(problem, max_rows, random)[0] for problem in problems]
    search = _SubsetSearch([problem.with_penalty(penalty) for problem in samples], size, context)
    for subset in _generate_initial_subsets(samples, size, context):
        search.evaluate_subset(subset)
    if is_exact:
        search.screen_subsets(combinations(range(feature_count), size))
    else:
        search.swap_features()
    return FeatureSelection(_drop_unused_columns(problems, np.array(search.best_subset), penalty, context), is_exact)


def _drop_unused_columns(problems: list[Problem], columns: Indices, penalty: float, context: SolveContext) -> Indices:
    """Return the `columns` with a nonzero coefficient in any optimum. If none has one, all: a verdict needs some."""
    optima = [find_optimum(problem.take_columns(columns).with_penalty(penalty), context) for problem in problems]
    is_used = np.any([optimum.hyperplane.a for optimum in optima], axis=0)
    return columns[np.flatnonzero(is_used)] if is_used.any() else columns


def _estimate_subset_work(problems: list[Problem], size: int) -> int:
    return sum(len(problem.signs) for problem in problems) * (size + 1)


class _SubsetSearch:
    """Keeps the incumbent, and prunes by a lower bound on a subset's objective and an upper bound on its margin."""

    def __init__(self, problems: list[Problem], size: int, context: SolveContext) -> None:
        self._problems = problems
        self._size = size
        self._context = context
        self._bounds = [SubsetBounds(problem) for problem in problems]
        self._subset_work = _estimate_subset_work(problems, size)
        self._evaluated: set[Subset] = set()
        self.best_subset: Subset = ()
        self._best_objective = math.inf
        self._best_margin = 0.0
        self._gradient_sizes: Vector = np.zeros(problems[0].points.feature_count)
        """For each feature, the absolute scaled subgradient of the hinge loss at the incumbent."""

    def evaluate_subset(self, subset: Subset) -> None:
        """Solve every problem on `subset`, and make that the incumbent if it is better."""
        if subset in self._evaluated:
            return
        self._evaluated.add(subset)
        objective = 0.0
        functional_margins = []
        geometric_margins = []
        for problem, bounds in zip(self._problems, self._bounds, strict=True):
            subproblem = problem.take_columns(np.array(subset))
            solution = find_optimum(subproblem, self._context)
            objective += solution.objective
            margins = subproblem.compute_margins(solution.hyperplane)
            functional_margins.append(margins)
            if solution.support is not None:
                bounds.record_support(solution.support)
                norm = np.linalg.norm(solution.hyperplane.a * subproblem.get_feature_scales())
                geometric_margins.append((margins / subproblem.target_margins).min() / norm)
        margin = float(min(geometric_margins, default=0))
        if self._is_improvement(subset, objective, margin):
            self.best_subset = subset
            self._best_objective = objective
            self._best_margin = margin
            gradient_sizes = sum(map(_compute_gradient_sizes, self._problems, functional_margins, strict=True))
            self._gradient_sizes = gradient_sizes / self._problems[0].get_feature_scales()

    def screen_subsets(self, subsets: Iterable[Subset]) -> None:
        """Evaluate the `subsets` that their bounds do not exclude, in order of those bounds within each batch."""
        remaining = iter(subsets)
        batch_size = max(1, MAX_BATCH_WORK // self._subset_work)
        while batch := list(islice(remaining, batch_size)):
            candidates = np.array(batch)
            objective_bounds, margin_bounds = self._compute_bounds(candidates)
            viable = np.flatnonzero(self._can_improve(objective_bounds, margin_bounds))
            for index in viable[np.lexsort((-margin_bounds[viable], objective_bounds[viable]))]:
                # Each evaluation may tighten the margin bounds.
                margin_bound = min(bounds.get_margin_bounds(candidates[[index]])[0] for bounds in self._bounds)
                if self._can_improve(objective_bounds[index], min(margin_bounds[index], margin_bound)):
                    self.evaluate_subset(batch[index])

    def swap_features(self) -> None:
        """Local search: exchange one feature of the incumbent for another, until no exchange improves it."""
        entering_count = max(MIN_ENTERING_COUNT, MAX_SWAP_WORK // (self._subset_work * self._size))
        previous: Subset = ()
        while self.best_subset != previous:
            previous = self.best_subset
            unselected = np.delete(np.arange(len(self._gradient_sizes)), previous)
            entering = unselected[find_smallest(-self._gradient_sizes[unselected], entering_count)].tolist()
            self.screen_subsets(
                tuple(sorted((*kept, feature)))
                for feature in entering
                for kept in combinations(previous, self._size - 1)
            )

    def _is_improvement(self, subset: Subset, objective: float, margin: float) -> bool:
        """Compare with the incumbent: by lower objective, then larger margin, then lexicographic order."""
        if not math.isclose(objective, self._best_objective, rel_tol=TIE_TOLERANCE):
            return objective < self._best_objective
        if not math.isclose(margin, self._best_margin, rel_tol=TIE_TOLERANCE):
            return margin > self._best_margin
        return subset < self.best_subset

    def _compute_bounds(self, candidates: Indices) -> tuple[Vector, Vector]:
        """Return lower bounds on the objectives and upper bounds on the margins. `candidates` is (subsets, size)."""
        objective_bounds = np.zeros(len(candidates))
        margin_bounds = np.full(len(candidates), np.inf)
        for bounds in self._bounds:
            margin_bounds = np.fmin(margin_bounds, bounds.get_margin_bounds(candidates))
        for bounds in self._bounds:
            viable = np.flatnonzero(self._can_improve(objective_bounds, margin_bounds))
            if not len(viable):
                break
            # The objectives add up, so a subset is pruned if this problem exceeds what the earlier ones leave.
            cutoffs = self._best_objective * (1 + TIE_TOLERANCE) - objective_bounds[viable]
            objectives, margins = bounds.compute_bounds(
                candidates[viable], cutoffs, self._get_margin_cutoff(), self._context
            )
            objective_bounds[viable] += objectives
            margin_bounds[viable] = np.fmin(margin_bounds[viable], margins)
        return objective_bounds, margin_bounds

    def _get_margin_cutoff(self) -> float:
        return self._best_margin * (1 - TIE_TOLERANCE) if self._best_objective == 0 else 0.0

    def _can_improve(self, objective_bounds: Vector, margin_bounds: Vector) -> Mask:
        max_objective = self._best_objective * (1 + TIE_TOLERANCE)
        return (objective_bounds <= max_objective) & (margin_bounds >= self._get_margin_cutoff())


def _compute_gradient_sizes(problem: Problem, margins: Vector) -> Vector:
    """Return |sum_i costs_i signs_i (x_i - mean x)| over the active rows, shape (features,)."""
    cutoffs = np.maximum(ACTIVE_MARGIN_RATIO * problem.target_margins, np.quantile(margins, ACTIVE_QUANTILE))
    active_rows = np.flatnonzero(margins <= cutoffs)
    signed_costs = (problem.costs * problem.signs)[active_rows]
    # Centering the costs has the same effect as centering the points.
    gradient: Vector = (signed_costs - signed_costs.mean()) @ problem.points.take_rows(active_rows)
    return np.abs(gradient)


def _generate_initial_subsets(problems: list[Problem], size: int, context: SolveContext) -> Iterator[Subset]:
    """Yield the `size` largest coefficients at each of a few penalties (Bradley and Mangasarian 1998).

    The number of nonzero coefficients is approximated by sum_k 1 - exp(-alpha |a_k|), which is concave. Each
    linearization of it is a weighted 1-norm, so each iteration is a linear program.
    """
    scales = problems[0].get_feature_scales()
    samples = [subsample_problem(problem, HEURISTIC_SAMPLE_SIZE, np.random.default_rng(0))[0] for problem in problems]
    lambda_max = max(map(compute_hinge_lambda_max, samples))
    magnitudes = np.zeros(len(scales))
    for fraction in PENALTY_FRACTIONS:
        penalty_factors = np.ones(len(scales))
        for _ in range(LINEARIZATION_COUNT):
            coefficients = []
            for problem in samples:
                # Column generation starts from the features that are nonzero here. The values do not matter.
                start = Solution.from_hyperplane(Hyperplane(magnitudes, 0), problem)
                solution = solve(problem.with_penalty(fraction * lambda_max * penalty_factors), context, start)
                coefficients.append(solution.hyperplane.a)
            magnitudes = np.abs(coefficients).sum(axis=0) * scales
            penalty_factors = np.maximum(np.exp(-CONCAVITY * magnitudes), MIN_PENALTY_FACTOR)
        yield tuple(sorted(np.argsort(-magnitudes, kind="stable")[:size].tolist()))
        if np.count_nonzero(magnitudes) > size:
            break
