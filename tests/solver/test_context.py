"""The trace of steps, and nested time limits."""

import time

import numpy as np
import pytest

from linsep.errors import TimeLimit
from linsep.runtime.deadline import Deadline
from linsep.solver import NumericalFailure, Outcome, SolveContext
from tests.solver.problems import create_context, get_outcomes


def test_steps_are_summed_by_name_and_outcome():
    context = create_context()
    for iteration_count, outcome in [(2, Outcome.DONE), (3, Outcome.DONE), (1, Outcome.DUALITY_GAP)]:
        with context.record_step("outer") as step:
            step.outcome = outcome
            for _ in range(iteration_count):
                context.count_iteration()
            with context.record_step("inner"):
                context.count_iteration()
    assert [(step.name, step.outcome, step.calls, step.rounds) for step in context.trace.get_steps()] == [
        ("inner", Outcome.DONE, 3, 3),
        ("outer", Outcome.DONE, 2, 5),
        ("outer", Outcome.DUALITY_GAP, 1, 1),
    ]


def test_the_time_of_a_step_excludes_nested_steps():
    context = create_context()
    start_time = time.perf_counter()
    with context.record_step("outer"), context.record_step("inner"):
        time.sleep(0.02)
    elapsed = time.perf_counter() - start_time
    inner, outer = context.trace.get_steps()
    assert inner.seconds >= 0.02
    assert 0 <= outer.seconds <= elapsed - inner.seconds


def test_try_step_records_and_suppresses_only_numerical_failures():
    context = create_context()
    with context.try_step("overflow"):
        raise NumericalFailure(Outcome.OVERFLOW)
    with context.try_step("singular"):
        np.linalg.inv(np.zeros((2, 2)))
    with pytest.raises(TimeLimit), context.try_step("timeout"):
        raise context.deadline.make_error()
    assert get_outcomes(context.trace.get_steps()) == {
        "overflow": Outcome.OVERFLOW,
        "singular": Outcome.SINGULAR_MATRIX,
        "timeout": Outcome.TIMEOUT,
    }


def test_a_nested_trace_has_only_the_steps_inside_it():
    context = create_context()
    with context.record_step("before"):
        pass
    with context.record_trace() as trace, context.record_step("inside"):
        pass
    assert list(get_outcomes(trace.get_steps())) == ["inside"]
    assert list(get_outcomes(context.trace.get_steps())) == ["before", "inside"]


def test_an_inner_time_limit_ends_only_its_block():
    context = create_context()
    with context.limit_time(-1):
        context.count_iteration()
        pytest.fail("count_iteration did not raise TimeLimit")
    context.count_iteration()


def test_an_outer_deadline_propagates_through_an_inner_time_limit():
    context = SolveContext(Deadline(-1))
    with pytest.raises(TimeLimit), context.limit_time(100):
        context.count_iteration()
