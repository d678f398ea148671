"""Caratheodory reduction: rewrites a convex combination of many vectors in d dimensions with at most d + 1 of them."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from linsep.numerics.arrays import Indices, Matrix, Vector

# This many columns are eliminated by rank-one updates, and then one matrix product updates the rest of the tableau.
PANEL_WIDTH = 48
# A weight below this fraction of its initial value counts as 0. With sparse columns, several reach 0 in one pivot.
ZERO_WEIGHT_TOLERANCE = 1e-8


def reduce_support(G: Matrix, weights: Vector, on_panel: Callable[[], None]) -> Indices:
    """Return the sorted support of a basic solution of  G u = G weights,  sum(u) = sum(weights),  u >= 0.

    `G` has shape (d, m), and its rows and a row of ones must be linearly independent. `weights` is positive.
    `on_panel` is called before each panel.

    A simplex tableau expresses each nonbasic column in the basis. That column's weight is moved onto the basis until
    it is 0, or until a basic weight is 0. In the second case a pivot exchanges the two columns.
    """
    basis_size = len(G) + 1
    column_count = len(weights)
    if column_count <= basis_size:
        return np.arange(column_count)
    # Scaling each column by its weight makes all weights 1, and LU's partial pivoting then prefers large weights.
    lu, pivots, _ = lapack.dgetrf((np.vstack([G, np.ones(column_count)]) * weights).T, overwrite_a=True)
    order = np.arange(column_count)
    for index, pivot in enumerate(pivots.tolist()):
        order[index], order[pivot] = order[pivot], order[index]
    tableau = lapack.dtrtrs(lu[:basis_size], lu[basis_size:].T, lower=True, trans=1, unitdiag=True)[0]
    basis = order[:basis_size]
    basic_weights = np.ones(basis_size)
    for start in range(basis_size, column_count, PANEL_WIDTH):
        on_panel()
        panel = tableau[:, :PANEL_WIDTH]
        tableau = tableau[:, PANEL_WIDTH:]
        pivot_rows, pivot_columns = _eliminate_panel(panel, order[start : start + PANEL_WIDTH], basis, basic_weights)
        if pivot_rows and tableau.size:
            previous_rows = tableau[pivot_rows]
            tableau[pivot_rows] = 0
            tableau = blas.dgemm(1, panel[:, pivot_columns], previous_rows, 1, tableau, overwrite_c=True)
    return np.sort(basis[basic_weights > ZERO_WEIGHT_TOLERANCE])


def _eliminate_panel(
    panel: Matrix, candidates: Indices, basis: Indices, basic_weights: Vector
) -> tuple[list[int], list[int]]:
    """Eliminate the columns of `panel`, whose indices in G are `candidates`. The other arguments change in place.

    Return the tableau rows that were pivoted on and, for each, the column of `panel` that now expresses that row's
    original basic vector in the new basis.
    """
    first_pivot_columns: dict[int, int] = {}
    for column_index, candidate in enumerate(candidates.tolist()):
        column = panel[:, column_index]
        relative_changes = column / np.maximum(basic_weights, ZERO_WEIGHT_TOLERANCE)
        row = int(relative_changes.argmin())
        if relative_changes[row] >= -1:
            basic_weights += column
            continue
        pivot = column[row]
        step_length = max(basic_weights[row], 0) / -pivot
        basic_weights += step_length * column
        basic_weights[row] = 1 - step_length
        basis[row] = candidate
        eta_vector = column / -pivot
        eta_vector[row] = 1 / pivot - 1
        column[:] = 0
        column[row] = 1
        blas.dger(1, eta_vector, panel[row].copy(), a=panel, overwrite_a=True)
        first_pivot_columns.setdefault(row, column_index)
    return list(first_pivot_columns), list(first_pivot_columns.values())
