"""Interleaves the primal heuristic, which lowers the upper bound, with branch and bound, which raises the lower one."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from linsep.errors import TimeLimit
from linsep.runtime.deadline import Deadline
from linsep.solver.context import SolveContext
from linsep.solver.fewest.branch_and_bound import BranchAndBound
from linsep.solver.fewest.counting import ErrorCounter
from linsep.solver.fewest.heuristic import IteratedLocalSearch
from linsep.solver.fewest.nodes import InfeasibilityCheck, Leaf
from linsep.solver.problem import Hyperplane, Problem

# The heuristic runs this many rounds first, so that branch and bound starts with a good incumbent.
INITIAL_HEURISTIC_ROUNDS = 3
# The fraction of the work that the heuristic gets after that.
HEURISTIC_FRACTION = 0.6
# Its fraction once its latter half has brought no improvement, and lower bound / upper bound is at least the ratio.
STALLED_HEURISTIC_FRACTION = 0.15
MIN_CLOSABLE_BOUND_RATIO = 0.6
# Its fraction where the gap cannot close, so that a better incumbent is worth more than a better bound.
WIDE_GAP_HEURISTIC_FRACTION = 0.82
# After branch and bound has ended, the heuristic stops at this multiple of its work at the last improvement.
STALL_WORK_FACTOR = 10
MIN_STALL_WORK = 3.0
# The work between certifications of the root's bound grows by this factor.
CHECKPOINT_GROWTH_FACTOR = 2.0


@dataclass(frozen=True)
class SearchLimits:
    """The limits of one solve."""

    max_work: float
    """In the deterministic units of `work`, each about a second."""
    search_deadline: Deadline
    certification_deadline: Deadline
    """For the exact check of the root's packing, if the search ends before that."""
    seed: int
    max_certificate_size: int
    """The most numbers that the certificate may hold."""
    report_work: Callable[[float], None]
    """Called with the work so far."""
    stop_at_first_improvement: bool = False
    """Whether to stop at the first hyperplane with fewer errors than the initial one."""
    checkpoint_work: float = math.inf
    """The work at which the root's bound is first certified, so that a timeout later cannot lose it."""


@dataclass(frozen=True)
class FewestErrorsResult:
    hyperplane: Hyperplane
    certificate: list[int | Leaf]
    """In preorder: a branching row, the subtree in which it is correct, and that in which it is misclassified."""
    timed_out: bool


def minimize_errors(
    problem: Problem, start: Hyperplane, limits: SearchLimits, is_infeasible: InfeasibilityCheck, context: SolveContext
) -> FewestErrorsResult:
    """Minimize the total cost of the misclassified rows. On a timeout, return the incumbent and the bound so far."""
    counter = ErrorCounter(problem)
    random = np.random.default_rng(limits.seed)
    heuristic = IteratedLocalSearch(counter, random)
    heuristic.add_candidate(start)
    tree = BranchAndBound(counter, heuristic, is_infeasible, limits.max_certificate_size, random)
    timed_out = True
    with suppress(TimeLimit):
        with context.limit_time(limits.search_deadline.remaining):
            _close_gap(heuristic, tree, limits, context)
            timed_out = False
        with context.limit_time(limits.certification_deadline.remaining), context.record_step("branch-and-bound"):
            tree.certify_root(context)
    return FewestErrorsResult(heuristic.incumbent.hyperplane, tree.build_certificate(), timed_out)


def _close_gap(
    heuristic: IteratedLocalSearch, tree: BranchAndBound, limits: SearchLimits, context: SolveContext
) -> None:
    """Alternate steps of the two until the bounds meet, the work is spent, or both have stalled."""
    tree_steps: Iterator[float] | None = tree.iterate_steps(context)
    target_errors = heuristic.incumbent.errors - 1 if limits.stop_at_first_improvement else 0
    tree_work = 0.0
    work_at_improvement = 0.0
    round_count = 0
    checkpoint_work = limits.checkpoint_work
    while heuristic.incumbent.errors > max(tree.lower_bound, target_errors):
        total_work = heuristic.work + tree_work
        if total_work >= limits.max_work:
            return
        if total_work >= checkpoint_work:
            checkpoint_work = CHECKPOINT_GROWTH_FACTOR * total_work
            with context.record_step("branch-and-bound"):
                tree.certify_root(context)
        limits.report_work(total_work)
        if tree_steps is None and heuristic.work > max(STALL_WORK_FACTOR * work_at_improvement, MIN_STALL_WORK):
            return
        heuristic_quota = _choose_heuristic_fraction(heuristic, tree, work_at_improvement) * total_work
        if tree_steps is None or round_count < INITIAL_HEURISTIC_ROUNDS or heuristic.work < heuristic_quota:
            errors_before = heuristic.incumbent.errors
            with context.try_step("fewest-errors-search"):
                context.count_iteration()
                heuristic.run_round(context)
            round_count += 1
            if heuristic.incumbent.errors < errors_before:
                work_at_improvement = heuristic.work
        else:
            step_work = None
            with context.try_step("branch-and-bound"):
                step_work = next(tree_steps, None)
            if step_work is None:
                tree_steps = None
            else:
                tree_work += step_work


def _choose_heuristic_fraction(
    heuristic: IteratedLocalSearch, tree: BranchAndBound, work_at_improvement: float
) -> float:
    if tree.is_partitioned:
        return WIDE_GAP_HEURISTIC_FRACTION
    is_stalled = heuristic.work > 2 * work_at_improvement
    if is_stalled and tree.estimated_lower_bound / heuristic.incumbent.errors >= MIN_CLOSABLE_BOUND_RATIO:
        return STALLED_HEURISTIC_FRACTION
    return HEURISTIC_FRACTION
