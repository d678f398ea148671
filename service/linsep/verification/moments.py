"""Weighted standard deviations by the two-pass formula. `Points` has faster ones, which import Numba."""

import numpy as np

from linsep.numerics.arrays import Vector
from linsep.numerics.floats import round_up_to_power_of_two
from linsep.points import Points


def compute_standard_deviations(points: Points, weights: Vector | None) -> Vector:
    """Return each column's standard deviation with ddof=0, for row `weights` that sum to 1, or else equal ones."""
    if weights is None:
        weights = np.full(len(points), 1 / len(points))
    # Scaling keeps the squares in range, and centering removes a large offset exactly.
    scale = round_up_to_power_of_two(points.compute_column_max_abs())
    scaled = points.rescale_columns(scale, points.compute_center(int(weights.argmax())))
    means = weights @ scaled
    if not scaled.is_sparse:
        variances = weights @ np.square(scaled.to_array() - means)
    else:
        entries = scaled.to_sparse().tocoo()
        entry_weights = weights[entries.row]
        squares = np.bincount(entries.col, entry_weights * (entries.data - means[entries.col]) ** 2, len(means))
        zero_weights = np.maximum(1 - np.bincount(entries.col, entry_weights, len(means)), 0)
        variances = squares + zero_weights * means**2
    deviations: Vector = np.sqrt(variances) * scale
    return deviations
