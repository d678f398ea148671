"""A witness with more columns than its rows can balance: the others must follow from them exactly."""

import numpy as np
import pytest

from linsep import proof
from linsep.points import DensePoints


def make_witness_with_total(error):
    """The last row is the mean of the others, and the last column the sum of the first two."""
    vertices = 61.0 * np.random.default_rng(0).integers(-9, 10, (61, 60))
    points = np.vstack([vertices, vertices.sum(axis=0) / 61])
    total = points[:, 0] + points[:, 1]
    total[-1] += error
    return DensePoints(np.column_stack([points, total])), np.append(np.ones(61), -1)


def test_an_exact_total_needs_no_rational_solve(monkeypatch):
    monkeypatch.setattr("linsep.proof.common_point._solve_exactly", None)
    assert proof.find_common_point_weights(*make_witness_with_total(0)) == pytest.approx([1 / 61] * 61 + [1])


@pytest.mark.parametrize("error", [1e-12, 1e-6, 1])
def test_an_inexact_total_has_no_common_point(error):
    assert proof.find_common_point_weights(*make_witness_with_total(error)) is None
