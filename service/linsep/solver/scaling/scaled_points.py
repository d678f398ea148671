"""The matrix with rows (z_i, 1), where z = (x - center) / scale, as a linear operator on the original points."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points, split_points
from linsep.solver.scaling.scaler import RobustScaler
lazy from linsep.kernels.blocks import gather_rows
lazy from linsep.kernels.split_matrix import SplitMatrix

# Centering is applied to the vectors, with no copy of the matrix, if |center| / scale is at most this. That loses up to
# three digits to cancellation.
MAX_IMPLICIT_OFFSET = 1e3
# Outside this range of scales, the unscaled values could overflow or underflow in single precision.
MIN_IMPLICIT_SCALE = 1e-25
MAX_IMPLICIT_SCALE = 1e25
# `row_norms` are at most this, also for a row whose squared norm overflows.
MAX_ROW_NORM = 1e9
# They use standard deviations from a sample of this many rows, or this many for each feature.
MIN_SAMPLE_SIZE = 500
SAMPLE_ROWS_PER_FEATURE = 30
# With fewer rows for each sampled one, they use the cached deviations of all rows, which a fit usually needs anyway.
MIN_SAMPLE_STRIDE = 10

_NO_INDICES = np.empty(0, dtype=np.intp)
_NO_VALUES = np.empty(0)


class ScaledPoints:
    """`w` has shape (features + 1,) and `u` has shape (rows,). Both may have a leading batch axis."""

    def __init__(self, points: Points, scaler: RobustScaler) -> None:
        points = split_points(points)
        can_scale_implicitly = (
            (np.abs(scaler.center) <= MAX_IMPLICIT_OFFSET * scaler.scale)
            & (scaler.scale > MIN_IMPLICIT_SCALE)
            & (scaler.scale < MAX_IMPLICIT_SCALE)
        )
        if can_scale_implicitly.all():
            self._points = points
            self._center = scaler.center
            self._scale = scaler.scale
        else:
            self._points = points.rescale_columns(scaler.scale, scaler.center)
            self._center = np.zeros(points.feature_count)
            self._scale = np.ones(points.feature_count)

    def compute_scores(self, w: Vector) -> Vector:
        """Return (z_i, 1).w for every row."""
        a = w[..., :-1] / self._scale
        scores = (self._points @ a.T).T
        scores += (w[..., -1] - a @ self._center)[..., None]
        return scores

    def combine_rows(self, u: Vector) -> Vector:
        """Return sum_i u_i (z_i, 1)."""
        total = u.sum(axis=-1, keepdims=True)
        return np.concatenate([(u @ self._points - total * self._center) / self._scale, total], axis=-1)

    @property
    def stored_count(self) -> int:
        return self._points.stored_count

    @cached_property
    def row_norms(self) -> Vector:
        """The norm of each row, with each feature divided by its standard deviation in a sample of the rows.

        `hinge/slack_errors.py` uses it to sample outliers and rare categories more often.
        """
        squares = self._points.compute_squared_distances(self._center, self._sample_deviations)
        # The intercept's coordinate is 1.
        squares += 1
        return np.sqrt(np.fmin(squares, MAX_ROW_NORM**2, out=squares), out=squares)

    def bound_scaled_norms(self) -> float:
        """Return an upper bound on every |(z_i, 1)|, from `row_norms`."""
        max_norm = float(self.row_norms.max())
        return (
            max_norm * float((self._sample_deviations / self._scale).max(initial=1))
            if max_norm < MAX_ROW_NORM
            else np.inf
        )

    @cached_property
    def _sample_deviations(self) -> Vector:
        """A feature that is constant in the sample is treated as if it occurred once in twice as many rows."""
        row_count, feature_count = self._points.shape
        size = max(MIN_SAMPLE_SIZE, SAMPLE_ROWS_PER_FEATURE * feature_count)
        sample = (
            self._points.take_rows(np.arange(0, row_count, row_count // size))
            if row_count >= MIN_SAMPLE_STRIDE * size
            else self._points
        )
        deviations: Vector = np.maximum(sample.standard_deviations, self._scale / np.sqrt(2 * len(sample)))
        return deviations

    def gather_rows(
        self,
        rows: Indices,
        signs: Vector,
        axes: Indices = _NO_INDICES,
        axis_norm: float = 0.0,
        last_row: Vector = _NO_VALUES,
    ) -> SplitMatrix:
        """Return G with G_j = signs_j (z_i, 1) for i = rows_j, then `axis_norm` along each axis, then `last_row`."""
        return gather_rows(*self._block_arrays, rows, signs, self._center, self._scale, axes, axis_norm, last_row)

    @cached_property
    def _block_arrays(self) -> tuple[Matrix, Indices, NDArray[np.int32], NDArray[np.int32], Vector]:
        """The blocks of the points as plain arrays. A centered column is in the dense block."""
        return self._points.blocks.densify_columns(self._center != 0).to_arrays()

    def write_signed_rows(self, signs: Vector, out: Matrix) -> None:
        """Write signs_i (z_i, 1) to row i of `out`."""
        np.subtract(self._points.to_array(), self._center, out=out[:, :-1])
        out[:, -1] = 1
        out *= np.append(1 / self._scale, 1)
        out *= signs[:, None]

    def build_sparse_rows(self, rows: Indices) -> sparse.csc_array:
        """Return the columns (z_i, 1) for i in `rows`. A feature that is mostly 0 has center 0, so it stays sparse."""
        scaled = self._points.take_rows(rows).rescale_columns(self._scale, self._center)
        return scaled.append_columns(np.ones((len(rows), 1))).to_sparse().T
