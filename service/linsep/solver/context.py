"""The deadline of a solve, and the trace of its steps, which becomes a model's `solver` field."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from linsep.errors import TimeLimit
from linsep.runtime.deadline import Deadline


class Outcome(StrEnum):
    """How a step ended: `DONE`, or the reason why the next method was tried."""

    DONE = "done"
    TIMEOUT = "out of time"
    DUALITY_GAP = "the duality gap exceeds the tolerance"
    ITERATION_LIMIT = "iteration limit reached"
    OVERFLOW = "floating-point overflow"
    SINGULAR_MATRIX = "a matrix is singular"
    ILL_CONDITIONED = "ill-conditioned: rounding errors exceed the tolerance"
    NO_SUITABLE_SCALING = "no column scaling suits the solution"
    SIZE_LIMIT = "too large for a dense factorization"
    NOT_SEPARATED = "no separating hyperplane found"
    INFEASIBLE = "the subproblem is infeasible"
    HIGHS_ERROR = "HiGHS returned an error"
    DEGENERATE_BASIS = "the basis is degenerate"
    SENTINEL_VALUE = "a sentinel value makes the rounding tolerance too large"
    NO_PROOF = "no proof"
    NOT_MAXIMUM_MARGIN = "the proved hyperplane does not have the maximum margin"
    LOST_IN_ROUNDING = "the hyperplane fails the exact check after rounding"


class NumericalFailure(ArithmeticError):
    """A floating-point method failed. The caller falls back to a slower and more robust one."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome


@dataclass
class Step:
    """One method of solving or proving, summed over all the calls that ended with the same outcome."""

    name: str
    outcome: Outcome = Outcome.DONE
    calls: int = 1
    rounds: int = 0
    """The number of iterations."""
    seconds: float = 0.0
    """Wall-clock time, excluding nested steps."""


class Trace:
    """Step totals by name and outcome, in order of first completion."""

    def __init__(self) -> None:
        self._totals: dict[tuple[str, Outcome], Step] = {}

    def add_step(self, step: Step) -> None:
        total = self._totals.setdefault((step.name, step.outcome), Step(step.name, step.outcome, calls=0))
        total.calls += 1
        total.rounds += step.rounds
        total.seconds += step.seconds

    def get_steps(self) -> list[Step]:
        return list(self._totals.values())


class SolveContext:
    """Every method runs inside `record_step` or `try_step`, so every fallback appears in `trace`."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.trace = Trace()
        self._active_traces = [self.trace]
        self._step_stack: list[Step] = []

    def count_iteration(self, count: int = 1) -> None:
        """Add `count` to the iterations of the innermost step. Raise TimeLimit if the deadline has passed."""
        self.deadline.check_expired()
        if self._step_stack:
            self._step_stack[-1].rounds += count

    @contextmanager
    def record_step(self, name: str) -> Iterator[Step]:
        """Record the block as step `name`. Its outcome is set by the caller, or by the exception that ends it."""
        step = Step(name)
        start_time = time.perf_counter()
        self._step_stack.append(step)
        try:
            yield step
        except TimeLimit:
            step.outcome = Outcome.TIMEOUT
            raise
        except NumericalFailure as failure:
            step.outcome = failure.outcome
            raise
        except np.linalg.LinAlgError:
            step.outcome = Outcome.SINGULAR_MATRIX
            raise
        finally:
            elapsed = time.perf_counter() - start_time
            self._step_stack.pop()
            step.seconds += elapsed
            if self._step_stack:
                self._step_stack[-1].seconds -= elapsed
            for trace in self._active_traces:
                trace.add_step(step)

    @contextmanager
    def try_step(self, name: str) -> Iterator[Step]:
        """Like `record_step`, but suppress a numerical failure, so that execution continues after the block."""
        with suppress(NumericalFailure, np.linalg.LinAlgError), self.record_step(name) as step:
            yield step

    @contextmanager
    def record_trace(self) -> Iterator[Trace]:
        """Yield a trace of only the steps inside the block."""
        self._active_traces.append(Trace())
        try:
            yield self._active_traces[-1]
        finally:
            self._active_traces.pop()

    @contextmanager
    def limit_time(self, seconds: float) -> Iterator[None]:
        """Exit the block after `seconds`. Raise TimeLimit only if the outer deadline has passed too."""
        outer_deadline = self.deadline
        self.deadline = Deadline(min(outer_deadline.remaining, seconds))
        try:
            yield
        except TimeLimit:
            outer_deadline.check_expired()
        finally:
            self.deadline = outer_deadline
