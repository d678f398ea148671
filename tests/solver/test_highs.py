"""The wrapper around HiGHS, against SciPy and the optimality conditions."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from linsep.errors import TimeLimit
from linsep.runtime.deadline import Deadline
from linsep.solver import NumericalFailure, Outcome, highs
from linsep.solver.hinge.preconditioning import BasisPreconditioner


def generate_program(variable_count, constraint_count):
    """Minimize a random objective subject to  A x = 0  and  -1 <= x <= 1."""
    random = np.random.default_rng(0)
    ones = np.ones(variable_count)
    zeros = np.zeros(constraint_count)
    costs = random.standard_normal(variable_count)
    columns = random.standard_normal((variable_count, constraint_count))
    return highs.LinearProgram(costs, -ones, ones, columns, zeros, zeros)


def build_scalar_program(coefficient):
    """The constraints are  coefficient * x = 1  and  0 <= x <= 1."""
    one = np.ones(1)
    return highs.LinearProgram(one, np.zeros(1), one, np.array([[coefficient]]), one, one)


@pytest.mark.parametrize("basis", [None, highs.Basis(np.arange(5))], ids=["cold", "warm"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_the_solution_agrees_with_scipy(convert, basis):
    program = generate_program(30, 8)
    A = program.columns.T
    expected = linprog(program.costs, A_eq=A, b_eq=program.row_lower, bounds=(-1, 1))
    converted = highs.LinearProgram(**vars(program) | {"columns": convert(program.columns)})
    vertex = highs.solve_lp(converted, Deadline(), basis)
    np.testing.assert_allclose(vertex.x, expected.x, atol=1e-8)
    np.testing.assert_allclose(vertex.duals, expected.eqlin.marginals, atol=1e-8)
    assert sorted(vertex.basic) == np.flatnonzero(np.abs(expected.x) < 1 - 1e-9).tolist()


@pytest.mark.parametrize(("coefficient", "outcome"), [(np.nan, Outcome.OVERFLOW), (0.5, Outcome.INFEASIBLE)])
def test_a_failure_has_an_outcome(coefficient, outcome):
    with pytest.raises(NumericalFailure) as failure:
        highs.solve_lp(build_scalar_program(coefficient), Deadline())
    assert failure.value.outcome is outcome


def test_an_expired_deadline_raises_time_limit():
    with pytest.raises(TimeLimit):
        highs.solve_lp(build_scalar_program(2.0), Deadline(-1))


def test_highs_works_after_the_process_has_used_it_with_another_thread_count():
    program = """
import highspy, numpy as np
from linsep.runtime.deadline import Deadline
from linsep.solver import highs
other = highspy.Highs()
other.setOptionValue("output_flag", False)
other.setOptionValue("threads", 2)
other.run()
one = np.ones(1)
print(highs.solve_lp(highs.LinearProgram(one, 0 * one, one, np.array([[2.0]]), one, one), Deadline()).x)
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[0.5]\n"


@pytest.mark.parametrize("basis_size", [50, 60])
def test_preconditioning_preserves_the_primal_and_dual_solutions(basis_size):
    program = generate_program(150, 60)
    preconditioner = BasisPreconditioner.factorize(program, np.arange(basis_size))
    actual = highs.solve_lp(preconditioner.transform_program(program), Deadline(), preconditioner.get_basis())
    expected = highs.solve_lp(program, Deadline())
    np.testing.assert_allclose(actual.x, expected.x, atol=1e-8)
    np.testing.assert_allclose(preconditioner.recover_duals(actual.duals), expected.duals, atol=1e-8)


def test_the_packing_program_stays_optimal_as_columns_are_added_and_removed():
    random = np.random.default_rng(0)
    capacities = random.uniform(0.5, 1.5, 40)
    program = highs.PackingProgram(capacities, max_value=2.0)
    A = np.empty((40, 0))
    for _ in range(4):
        rows = np.array([random.choice(40, 5, replace=False) for _ in range(12)])
        is_nonzero = np.arange(5) < random.integers(2, 6, (12, 1))
        program.add_columns(rows, is_nonzero)
        new_columns = np.zeros((12, 40))
        np.put_along_axis(new_columns, rows, is_nonzero, axis=1)
        program.remove_columns(np.array([1, 3]))
        A = np.delete(np.hstack([A, new_columns.T]), [1, 3], axis=1)

        x, prices, _ = program.solve(Deadline())
        expected = -linprog(-np.ones(A.shape[1]), A, capacities, bounds=(0, 2)).fun
        assert (A @ x <= capacities + 1e-9).all()
        assert (prices @ A >= 1 - 1e-9).all()
        assert [x.sum(), prices @ capacities] == pytest.approx([expected] * 2)
