"""Divides the time, the work and the certificate size among the folds and the pairs of classes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.solver import Problem, SearchLimits

# By default a pair gets one unit of work, about a second, for this many rows or values, within these limits.
ROWS_PER_WORK_UNIT = 3200
VALUES_PER_WORK_UNIT = 100_000
MIN_PAIR_WORK = 0.5
MAX_PAIR_WORK = 6.0
# The limit for all pairs of the final model together, and separately for all pairs of the folds.
MAX_TOTAL_WORK = 12.0
# Each search that follows the main one gets this fraction of the pair's work limit, up to this much.
FOLLOWUP_WORK_FRACTION = 0.5
MAX_FOLLOWUP_WORK = 1.0
# The certificates of one model hold at most this many numbers, which is about 2 MB of JSON.
MAX_CERTIFICATE_SIZE = 500_000
# The linear program, which gives the initial hyperplane and the verdict, may take this fraction of the time.
PROGRAM_TIME_FRACTION = 0.75
# This fraction of a pair's time, up to this many seconds, is reserved for certification and margin maximization.
RESERVED_TIME_FRACTION = 0.06
MAX_RESERVED_SECONDS = 3.0
# The fit may exceed the time limit by this grace period. The service allows twice as long.
GRACE_SECONDS = 1.0
# The linear program and the margin maximization may run this far past the time limit.
PROGRAM_GRACE_SECONDS = 0.5 * GRACE_SECONDS
MARGIN_GRACE_SECONDS = 0.75 * GRACE_SECONDS
# No fold but the first starts later than this past the time limit, since the final model is fitted after them.
FOLD_GRACE_SECONDS = 0.25 * GRACE_SECONDS


def compute_followup_work(limits: SearchLimits) -> float:
    """Return the work limit of a search that follows `minimize_errors`, such as the row exchange."""
    return min(FOLLOWUP_WORK_FRACTION * limits.max_work, MAX_FOLLOWUP_WORK)


@dataclass(frozen=True)
class PairBudget:
    """The limits of the steps for one pair of classes, in the order in which they run. All start at the allocation."""

    seconds: float
    """The pair's share of the remaining time."""
    program_deadline: Deadline
    """For the robust LP. In the final model it may use the later pairs' time, since the verdict has priority."""
    limits: SearchLimits
    """For `minimize_errors` and the searches that follow it."""
    margin_deadline: Deadline
    """For `maximize_margin`."""


class Budget:
    """Each pair in turn gets an equal fraction of the remaining time, so unused time goes to the later pairs."""

    def __init__(self, options: FitOptions, class_count: int, fold_count: int, deadline: Deadline) -> None:
        self._options = options
        self._pair_count = math.comb(class_count, 2)
        self._fold_pair_count = self._pair_count * fold_count
        self._remaining_pair_count = self._pair_count + self._fold_pair_count
        self.deadline = deadline

    def is_time_limited(self, is_final: bool) -> bool:
        """Whether the search is limited by time instead of work: only for the final model, given `time_limit`."""
        return is_final and self._options.time_limit is not None

    def has_time_for_fold(self) -> bool:
        return self.deadline.remaining > -FOLD_GRACE_SECONDS

    def schedule_retries(self, timeouts: Sequence[float]) -> bool:
        """Return whether to retry the pairs that timed out, and if so divide the remaining time among them.

        `timeouts` holds the seconds that each had. A retry restarts the search, so it must get more than the least.
        """
        if not timeouts or self.deadline.remaining / len(timeouts) <= min(timeouts):
            return False
        self._remaining_pair_count = len(timeouts)
        return True

    def allocate_pair(self, problem: Problem, is_final: bool, progress: Callable[[float], None]) -> PairBudget:
        """`progress` is called with the fraction of the pair's work limit that has been spent."""
        pair_count = self._remaining_pair_count
        self._remaining_pair_count -= 1
        default_work = self._compute_default_work(problem, is_final)
        max_work = math.inf if self.is_time_limited(is_final) else default_work
        pair_seconds = max(self.deadline.remaining / pair_count, 0)
        program_seconds = self.deadline.remaining + PROGRAM_GRACE_SECONDS if is_final else pair_seconds
        search_seconds = pair_seconds - min(RESERVED_TIME_FRACTION * pair_seconds, MAX_RESERVED_SECONDS)
        margin_seconds = (self.deadline.remaining + MARGIN_GRACE_SECONDS) / pair_count
        limits = SearchLimits(
            max_work,
            search_deadline=Deadline(search_seconds),
            certification_deadline=Deadline((search_seconds + margin_seconds) / 2),
            seed=self._options.seed,
            max_certificate_size=MAX_CERTIFICATE_SIZE // self._pair_count,
            report_work=lambda work: progress(min(work / max_work, 1)),
            # Up to here the search is the default one, so more time gives at least its bound.
            checkpoint_work=default_work,
        )
        program_deadline = Deadline(PROGRAM_TIME_FRACTION * program_seconds)
        return PairBudget(pair_seconds, program_deadline, limits, Deadline(margin_seconds))

    def _compute_default_work(self, problem: Problem, is_final: bool) -> float:
        work_for_size = max(len(problem.signs) / ROWS_PER_WORK_UNIT, problem.points.stored_count / VALUES_PER_WORK_UNIT)
        pair_count = self._pair_count if is_final else self._fold_pair_count
        return min(max(work_for_size, MIN_PAIR_WORK), MAX_PAIR_WORK, MAX_TOTAL_WORK / pair_count)
