"""Oracles that share no code with linsep: the primal programs in SciPy, and proofs in Python's fractions."""

from fractions import Fraction

import numpy as np
from scipy.optimize import linprog


def solve_primal(
    points,
    signs,
    method="robust",
    weights=None,
    margins=None,
    penalty=0.0,
    standardize=True,
    lower=-np.inf,
    upper=np.inf,
    intercept=True,
):
    """Return the optimal objective of the textbook primal program of `method`, on standardized columns."""
    row_count, feature_count = points.shape
    weights = np.ones(row_count) if weights is None else np.asarray(weights)
    centered = points - np.average(points, axis=0, weights=weights)
    deviations = np.sqrt(np.average(centered**2, axis=0, weights=weights))
    deviations = np.where(deviations > 1e-12 * np.abs(points).max(axis=0), deviations, 1)
    z = (points - points.mean(axis=0) if intercept else points) / deviations
    units = np.ones(feature_count) if standardize else 1 / deviations
    margins = np.ones(row_count) if margins is None else np.asarray(margins)
    signed = z * signs[:, None]
    if method == "gap":
        rows = np.column_stack([-signed, -1.0 * (signs < 0), signs > 0])
        bounds = [(-1 / unit, 1 / unit) for unit in units] + [(None, None)] * 2
        intercept_equation = [[0] * feature_count + [0 if intercept else 1] * 2]
        result = linprog(
            [0] * feature_count + [1, -1], rows, np.zeros(row_count), intercept_equation, [0], bounds=bounds
        )
    else:
        if method == "robust":
            weights = weights / np.where(signs > 0, weights[signs > 0].sum(), weights[signs < 0].sum())
        slacks, costs = (np.ones((row_count, 1)), [1]) if method == "artificial" else (np.eye(row_count), weights)
        rows = -np.column_stack([signed, -signed, -signs * intercept, signs * intercept, slacks])
        # Each coefficient is split into a positive part minus a negative part.
        low = lower * deviations
        high = upper * deviations
        split_bounds = np.vstack([np.column_stack([low, high]), np.column_stack([-high, -low])]).clip(min=0)
        bounds = [*split_bounds, *[(0, np.inf)] * (2 + len(costs))]
        result = linprog([*(penalty * units), *(penalty * units), 0, 0, *costs], rows, -margins, bounds=bounds)
    assert result.status == 0
    return result.fun


def to_decimal_fraction(value):
    return Fraction(repr(float(value)))


def assert_proved(certificate, points, signs, separable):
    if separable:
        assert certificate.kind == "separating-plane"
        a = [to_decimal_fraction(weight) for weight in certificate.a]
        b = to_decimal_fraction(certificate.b)
        for point, sign in zip(points, signs, strict=True):
            score = sum(weight * to_decimal_fraction(x) for weight, x in zip(a, point, strict=True)) - b
            assert int(sign) * score > 0
        return
    assert certificate.kind == "common-point"
    rows = certificate.rows
    assert len(set(rows)) == len(rows) <= points.shape[1] + 2
    equations = [
        [int(signs[row]) * to_decimal_fraction(x) for row, x in zip(rows, column, strict=True)] + [0]
        for column in points[rows].T
    ]
    equations += [[Fraction(int(signs[row] == side)) for row in rows] + [1] for side in (1, -1)]
    weights = _solve_equations(equations, len(rows))
    assert min(weights) >= 0
    np.testing.assert_allclose(certificate.weights, [float(weight) for weight in weights], atol=1e-6)


def _solve_equations(equations, unknown_count):
    """Solve an augmented matrix by Gauss-Jordan elimination. Fail unless the solution is unique."""
    for column in range(unknown_count):
        pivot = next(index for index in range(column, len(equations)) if equations[index][column])
        equations[column], equations[pivot] = equations[pivot], equations[column]
        pivot_row = [value / equations[column][column] for value in equations[column]]
        equations[column] = pivot_row
        for index, row in enumerate(equations):
            if index != column and row[column]:
                equations[index] = [value - row[column] * other for value, other in zip(row, pivot_row, strict=True)]
    assert not any(row[-1] for row in equations[unknown_count:])
    return [row[-1] for row in equations[:unknown_count]]


def find_boundary_rows(points, signs):
    return find_zero_margin_rows(np.column_stack([points, np.ones(len(points))]) * signs[:, None])


def find_multinomial_separation(points, labels, intercept):
    rows = np.column_stack([points, np.full(len(points), intercept)])
    unit_vectors = np.eye(labels.max() + 1)
    G = [
        np.kron(unit_vectors[label] - other_class, row)
        for row, label in zip(rows, labels, strict=True)
        for other_class in np.delete(unit_vectors, label, 0)
    ]
    return {0: "complete", len(G): "overlap"}.get(len(find_zero_margin_rows(np.array(G))), "quasi-complete")


def find_zero_margin_rows(G):
    """Return the rows with g_i = 0 whenever g = G w >= 0, by maximizing sum(min(g, 1)). `G` has small integers."""
    row_count = len(G)
    bounds = [(None, None)] * G.shape[1] + [(0, 1)] * row_count
    result = linprog(
        [0] * G.shape[1] + [-1] * row_count, np.hstack([-G, np.eye(row_count)]), np.zeros(row_count), bounds=bounds
    )
    return np.flatnonzero(result.x[-row_count:] < 0.5).tolist()
