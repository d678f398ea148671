"""After presolve, a solve that reaches the iteration limit has no solution or basis of the original program."""

import numpy as np
import pytest
from scipy import sparse

from linsep.runtime.deadline import Deadline
from linsep.solver import NumericalFailure, Outcome, highs


def build_program():
    """A sparse program, with singleton constraints for presolve to remove."""
    random = np.random.default_rng(0)
    columns = sparse.hstack(
        [sparse.random_array((120, 60), density=0.2, rng=random), sparse.eye_array(120, 10)]
    ).tocsr()
    totals = random.random(120) @ columns
    return highs.LinearProgram(random.standard_normal(120), np.zeros(120), np.ones(120), columns, totals, totals)


def test_it_is_a_failure_and_not_a_vertex_of_zeros(monkeypatch):
    program = build_program()
    np.testing.assert_allclose(highs.solve_lp(program, Deadline()).x @ program.columns, program.row_lower, atol=1e-8)
    monkeypatch.setattr(highs, "PIVOTS_PER_BASIC_VARIABLE", 0)
    monkeypatch.setattr(highs, "EXTRA_PIVOTS", -25)
    with pytest.raises(NumericalFailure) as raised:
        highs.solve_lp(program, Deadline())
    assert raised.value.outcome is Outcome.ITERATION_LIMIT
