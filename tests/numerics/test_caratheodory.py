"""Caratheodory reduction, checked with SciPy's nonnegative least squares."""

import numpy as np
import pytest
from scipy.optimize import nnls

from linsep.numerics.caratheodory import PANEL_WIDTH, reduce_support


@pytest.mark.parametrize("density", [1, 0.3])
@pytest.mark.parametrize(("dimension", "vector_count"), [(1, 5), (3, 4), (5, 40), (8, 300), (60, 400)])
def test_mean_is_a_convex_combination_of_the_reduced_support(dimension, vector_count, density):
    random = np.random.default_rng(dimension)
    G = random.standard_normal((dimension, vector_count))
    G[:, dimension:] *= random.random((dimension, vector_count - dimension)) < density
    weights = random.dirichlet(np.ones(vector_count))
    support = reduce_support(G, weights, lambda: None)
    assert len(support) <= dimension + 1
    assert (np.diff(support) > 0).all()
    _, residual_norm = nnls(np.vstack([G[:, support], np.ones(len(support))]), np.append(G @ weights, 1))
    assert residual_norm < 1e-9


def test_callback_runs_once_for_each_panel():
    calls = []
    vector_count = 3 + 2 * PANEL_WIDTH + 1
    G = np.random.default_rng(0).standard_normal((2, vector_count))
    reduce_support(G, np.ones(vector_count), lambda: calls.append(None))
    assert len(calls) == 3
