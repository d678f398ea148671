"""Least-distance programming, against SciPy's SLSQP and the optimality conditions."""

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import LinearConstraint, minimize

from linsep.numerics.polyhedra import solve_least_distance


def solve_program(normals, bounds, equality_count=0, tolerance=1e-12):
    is_equality = np.arange(len(bounds)) < equality_count
    tolerances = np.full(len(bounds), tolerance)
    return solve_least_distance(
        np.array(normals, float), np.array(bounds, float), is_equality, tolerances, lambda: None
    )


@pytest.mark.parametrize("equality_count", [0, 2, 6])
@pytest.mark.parametrize("seed", range(6))
def test_solution_matches_slsqp_and_satisfies_the_kkt_conditions(seed, equality_count):
    """In 8 dimensions, 2 equalities are projected out, and 6 are eliminated with a null-space basis."""
    random = np.random.default_rng(seed)
    normals = random.standard_normal((40, 8)) * random.uniform(0.2, 5, (40, 1))
    feasible_point = 3 * random.standard_normal(8)
    bounds = normals @ feasible_point
    bounds[equality_count:] -= 5 * random.random(40 - equality_count)
    v, multipliers = solve_program(normals, bounds, equality_count)

    constraints = [LinearConstraint(normals[equality_count:], bounds[equality_count:])]
    if equality_count:
        constraints.append(LinearConstraint(normals[:equality_count], bounds[:equality_count], bounds[:equality_count]))
    expected = minimize(
        lambda x: x @ x / 2, feasible_point, jac=lambda x: x, constraints=constraints, method="SLSQP", tol=1e-12
    )
    np.testing.assert_allclose(v, expected.x, atol=1e-6)
    assert (multipliers >= 0).all()
    np.testing.assert_allclose(multipliers * (normals @ v - bounds), 0, atol=1e-8)
    free_directions = null_space(normals[:equality_count]) if equality_count else np.eye(8)
    np.testing.assert_allclose((v - multipliers @ normals) @ free_directions, 0, atol=1e-9)


def test_equalities_of_full_rank_determine_the_solution():
    v, multipliers = solve_program([[1, 1], [1, -1], [2, 0], [0, 1]], [3, 1, 4, -5], equality_count=3)
    np.testing.assert_allclose(v, [2, 1])
    assert not multipliers.any()


def test_duplicate_and_zero_normals_are_accepted():
    v, _ = solve_program([[1, 1], [2, 2], [0, 0], [1, 1]], [1, 4, -1, 2])
    np.testing.assert_allclose(v, [1, 1])


def test_violation_within_the_tolerance_is_ignored():
    v, _ = solve_program([[1, 0], [0, 1]], [1, 1e-4], tolerance=1e-3)
    assert v.tolist() == [1, 0]


def test_constraint_that_is_inconsistent_by_a_rounding_error_is_skipped():
    v, _ = solve_program([[1, 0], [-1, 0], [0, 1]], [1, -1 + 1e-10, 1e-11], tolerance=0)
    np.testing.assert_allclose(v, [1, 1e-11])
