"""Chooses the starting basis for HiGHS: linearly independent rows among those that an estimate found tight."""

import numpy as np
from scipy.linalg import lapack

from linsep.numerics.arrays import Indices
from linsep.numerics.floats import draw_uniform
from linsep.numerics.matrices import compute_gram
from linsep.numerics.polyhedra import select_independent_rows
from linsep.numerics.spans import RANK_TOLERANCE
from linsep.solver.hinge.estimate import Estimate
from linsep.solver.scaling.standard_form import StandardForm

# Up to this many tight rows, HiGHS removes linearly dependent ones from the basis faster than they can be selected.
MAX_UNCHECKED_BASIS_SIZE = 50
# A batch has this many candidates for each dimension.
BATCH_ROWS_PER_DIMENSION = 2
# Each batch usually leaves a small fraction of the remaining rows. An incomplete basis only costs time.
MAX_BATCHES = 8
# A row is weighted by the root of its relative curvature, but by at least this.
MIN_WEIGHT = 0.01
# From this dimension on, a blocked Cholesky factorization is faster than adding one row at a time.
MIN_CHOLESKY_DIMENSION = 250
# The pivots of that factorization are squared norms, which have rounding errors of about dimension * 1e-16.
CHOLESKY_TOLERANCE = 1e-11


def select_basic_rows(form: StandardForm, estimate: Estimate) -> Indices:
    """Return independent rows that span the tight ones. Rows of high curvature are the likeliest to be tight."""
    tight = estimate.tight
    if len(tight) <= min(form.dimension, MAX_UNCHECKED_BASIS_SIZE):
        return tight
    batch_size = BATCH_ROWS_PER_DIMENSION * form.dimension
    if form.dimension >= MIN_CHOLESKY_DIMENSION and len(tight) <= batch_size:
        return _select_by_cholesky(form, tight)
    # A degenerate program can have thousands of tight rows. Each batch is drawn from those outside the span so far.
    remaining = np.argsort(-estimate.curvatures)
    batch = remaining[:batch_size]
    weights = np.fmax(np.sqrt(estimate.curvatures / estimate.curvatures.max()), MIN_WEIGHT)
    G = form.gather_block(tight).G
    for _ in range(MAX_BATCHES):
        rows = np.sort(tight[batch])
        matrix = form.gather_block(rows).G.to_array().T[rows.searchsorted(tight[batch])]
        independent, null_space = select_independent_rows(matrix, weights[batch], MIN_WEIGHT * RANK_TOLERANCE)
        basic = batch[independent]
        if len(remaining) <= batch_size or not len(null_space):
            break
        projections = np.abs(((1 + draw_uniform(len(null_space))) @ null_space) @ G)
        remaining = remaining[projections[remaining] > RANK_TOLERANCE * np.linalg.norm(matrix, axis=1).mean()]
        if not len(remaining):
            break
        batch = np.concatenate([basic, remaining[:: 1 + len(remaining) // batch_size]])
    return tight[basic]


def _select_by_cholesky(form: StandardForm, rows: Indices) -> Indices:
    gram = compute_gram(form.build_block(rows).G.T)
    inverse_norms = 1 / np.sqrt(gram.diagonal())
    gram *= inverse_norms
    gram *= inverse_norms[:, None]
    _, one_based_pivots, rank, _ = lapack.dpstrf(gram.T, tol=CHOLESKY_TOLERANCE, lower=True, overwrite_a=True)
    selected: Indices = rows[one_based_pivots[: min(rank, form.dimension)] - 1]
    return selected
