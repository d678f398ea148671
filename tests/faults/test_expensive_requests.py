"""No mix of expensive requests crashes the service, or takes it over its memory budget."""

import pytest

from linsep.runtime.memory_budget import MIB
from tests.faults.request_mix import run_mix


@pytest.mark.parametrize(
    ("budget_mib", "request_count", "max_megabytes"),
    [
        (2048, 16, 30),
        pytest.param(512, 300, 300, marks=pytest.mark.slow),
        pytest.param(2048, 300, 300, marks=pytest.mark.slow),
    ],
)
def test_expensive_requests_stay_within_the_memory_budget(budget_mib, request_count, max_megabytes):
    result = run_mix(budget_mib * MIB, request_count, max_megabytes)
    assert result.peak.total < budget_mib * MIB
    assert result.statuses["200"]
    assert result.statuses["unread"]
    assert result.latencies
