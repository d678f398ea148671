"""Scaled rows as single-precision CSR arrays, for the kernels that update one row at a time."""

import numpy as np
from numpy.typing import NDArray

from linsep.numerics.arrays import Matrix, Vector
from linsep.points import Points

# The intercept is the weight of a constant feature with this value.
INTERCEPT_FEATURE = 0.3


class NormalizedRows:
    """The rows (x - centers) / units with a mean squared norm of 1, and then the constant feature."""

    def __init__(self, points: Points, scales: Vector, row_fractions: Vector, intercept: bool) -> None:
        """The units are proportional to `scales`. The means are weighted by `row_fractions`, which sum to 1."""
        self._centers = np.zeros(points.feature_count)
        if intercept:
            # A mean exceeds the standard deviation only in a column that is mostly nonzero, so the rows stay sparse.
            means = row_fractions @ points
            self._centers = np.where(np.abs(means) > points.standard_deviations, means, 0.0)
        scaled = points.rescale_columns(scales, self._centers)
        row_norm = float(np.sqrt(row_fractions @ scaled.compute_squared_norms())) or 1.0
        self._units = scales * row_norm

        matrix = scaled.to_sparse()
        row_ends = matrix.indptr[1:]
        self.csr_arrays = (
            matrix.indptr + np.arange(len(points) + 1),
            np.insert(matrix.indices.astype(np.int32), row_ends, points.feature_count),
            np.insert((matrix.data / row_norm).astype(np.float32), row_ends, INTERCEPT_FEATURE if intercept else 0),
        )
        """indptr, indices and values."""

    def unscale_weights(self, weights: NDArray[np.float32]) -> tuple[Matrix, Vector]:
        """Convert `weights` (features + 1, k) to the a (k, features) and b (k,) of scores a x - b."""
        a = (weights[:-1] / self._units[:, None]).T
        return a, a @ self._centers - INTERCEPT_FEATURE * weights[-1]
