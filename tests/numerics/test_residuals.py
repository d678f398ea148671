"""Exact residuals and the search for intersecting hulls, against Python's fractions and SciPy."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.optimize import linprog

from linsep.numerics.residuals import compute_exact_residuals, find_balanced_rows, whiten_equations


def has_common_point(values, signs):
    equations = np.vstack([values.T * signs, signs, np.ones(len(signs))])
    return linprog(np.zeros(len(signs)), A_eq=equations, b_eq=np.eye(len(equations))[-1]).success


def test_residuals_are_correctly_rounded_despite_cancellation():
    random = np.random.default_rng(0)
    values = random.standard_normal((12, 3)).round(3)
    values[:, 2] = values[:, 0] + values[:, 1]
    center = np.array([0.5, 0.25, 0.75])
    scale = np.array([2.0, 4.0, 8.0])
    directions = np.column_stack([[2.0, 4.0, -8.0, 0.0], random.standard_normal(4)])
    residuals = compute_exact_residuals(values, center, scale, directions)
    for index, row in enumerate(values.tolist()):
        scaled = [(Fraction(repr(x)) - Fraction(c)) / Fraction(s) for x, c, s in zip(row, center, scale, strict=True)]
        expected = np.array([*scaled, 1]) @ np.vectorize(Fraction)(directions)
        assert residuals[:, index].tolist() == [float(value) for value in expected]
    assert 0 < np.abs(residuals[0]).max() < 1e-15


def test_whitening_removes_dependent_equations_and_preserves_the_signs_of_the_solution():
    G = np.random.default_rng(0).standard_normal((4, 5)) * [[1], [1e-6], [1], [1e3]]
    whitened = whiten_equations(np.vstack([G, G[0] + G[2]]))
    assert whitened.shape == (4, 5)
    assert np.linalg.cond(whitened) < 100
    ratios = null_space(whitened)[:, 0] / null_space(G)[:, 0]
    assert (ratios * ratios[0] > 0).all()


@pytest.mark.parametrize("has_reference", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_rows_are_found_exactly_when_the_hulls_intersect(seed, has_reference):
    values = np.random.default_rng(seed).standard_normal((10, 4))
    signs = np.resize([1.0, -1.0], 10)
    rows = find_balanced_rows(values, signs, np.arange(10) if has_reference else None)
    assert (rows is not None) == has_common_point(values, signs)
    if rows is not None:
        assert len(rows) <= 4 + 2
        assert has_common_point(values[rows], signs[rows])


def test_reference_rows_expose_a_separation_in_the_last_digit():
    """The second column exceeds the first by 1e-15 in the positive rows, so the hulls are disjoint only as decimals."""
    values = np.array([[0.1, 0.100000000000001], [0.9, 0.900000000000001], [0.3, 0.3], [0.7, 0.7]])
    signs = np.array([1.0, 1.0, -1.0, -1.0])
    assert find_balanced_rows(values, signs, None) is not None
    assert find_balanced_rows(values, signs, np.arange(4)) is None
