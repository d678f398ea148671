"""The search for the fewest errors, against enumeration."""

import numpy as np
import pytest
from scipy.optimize import linprog

from linsep.runtime.deadline import Deadline
from linsep.solver import Hyperplane, SearchLimits, minimize_errors
from linsep.solver.fewest.counting import ErrorCounter, normalize_rows
from linsep.solver.fewest.iis import AlternativePolytope
from tests.brute_force import find_fewest_errors
from tests.inputs import generate_input
from tests.solver.problems import build_problem, create_context


def is_feasible(G):
    """Return whether  G w >= 1  has a solution."""
    return linprog(np.zeros(G.shape[1]), -G, -np.ones(len(G)), bounds=(None, None)).status == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_fewest_errors(seed):
    random = np.random.default_rng(seed)
    points = random.integers(-20, 20, (14, 2)).astype(float)
    weights = random.integers(1, 4, 14).astype(float)
    problem = build_problem(points, np.arange(14) % 2, costs=weights)
    limits = SearchLimits(
        max_work=1.0,
        search_deadline=Deadline(),
        certification_deadline=Deadline(),
        seed=seed,
        max_certificate_size=10_000,
        report_work=lambda _: None,
    )
    with np.errstate(all="ignore"):
        result = minimize_errors(problem, Hyperplane.zero(2), limits, lambda *_: True, create_context())
    errors = weights @ (problem.compute_margins(result.hyperplane) <= 0)
    assert errors == find_fewest_errors(points, problem.signs, weights)


def test_duplicate_rows_with_opposite_labels_cancel():
    costs = np.array([0.5, 0.2, 0.3, 0.3, 0.6])
    counter = ErrorCounter(build_problem([[1], [1], [2], [2], [3]], [0, 1, 0, 1, 1], costs=costs))
    assert counter.rows.tolist() == [0, 4]
    assert [float(int(weight) * counter.unit) for weight in counter.weights] == [0.3, 0.6]


def test_pricing_returns_irreducible_infeasible_subsystems():
    case = generate_input("gaussian", 60, 3)
    G = normalize_rows((2 * case.labels[:, None] - 1) * np.column_stack([case.points, np.ones(60)]))
    polytope = AlternativePolytope.from_constraints(G)
    random = np.random.default_rng(0)
    prices = random.random(60)
    basis, _ = polytope.solve_pricing_lp(prices, np.arange(10), create_context())
    with np.errstate(all="ignore"):
        bases, supports = polytope.price_columns(np.tile(basis, (4, 1)), prices, 8, random, create_context())
    for rows, is_in_support in zip(bases, supports, strict=True):
        iis = rows[is_in_support]
        assert prices[iis].sum() <= prices[basis].sum() + 1e-12
        assert not is_feasible(G[iis])
        assert all(is_feasible(G[np.delete(iis, index)]) for index in range(len(iis)))
