"""A time limit that allows the default effort gives at least its lower bound."""

from linsep.runtime.deadline import Deadline
from linsep.solver.fewest import scheduling
from linsep.training.methods.fewest_errors import budget
from tests.inputs import generate_input
from tests.training.fits import fit


def test_a_timeout_with_no_time_left_to_certify_keeps_the_bound_of_the_default_effort(monkeypatch):
    case = generate_input("gaussian", 1500, 12)
    default_work = 0.3
    monkeypatch.setattr(budget, "MAX_PAIR_WORK", default_work)
    expected = fit(case.points, case.labels, method="fewest-errors").lower_bound
    assert expected > 10

    close_gap = scheduling._close_gap

    def close_gap_until_timeout(heuristic, tree, limits, context):
        def expire_deadlines(work):
            if work > 1.2 * default_work:
                context.deadline = Deadline(0)
                vars(limits)["certification_deadline"] = Deadline(0)

        vars(limits)["report_work"] = expire_deadlines
        close_gap(heuristic, tree, limits, context)

    monkeypatch.setattr(scheduling, "_close_gap", close_gap_until_timeout)
    assert fit(case.points, case.labels, method="fewest-errors", time_limit=3600.0).lower_bound >= expected
