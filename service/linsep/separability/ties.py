"""The hyperplanes that pass through some rows up to the rounding of a double, and the other rows' scores under them.

Standardizing or rotating a table leaves coplanar rows only nearly coplanar. This is the floating-point counterpart of
`Quotient`, in which a score below the rounding error of its terms is a tie.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep import proof
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import round_up_to_power_of_two
from linsep.numerics.spans import is_well_conditioned
from linsep.points import Points
from linsep.solver import Problem, RobustScaler

# A smaller component of a unit normal vector is rounding error.
MIN_COMPONENT = 1e-6
# A singular value decomposition, as in PCA, leaves errors of dozens of roundings. A difference of 1e-12 is no tie.
TIE_TOLERANCE = 128 * proof.UNIT_ROUNDOFF
# That error is relative to a column's spread. Its offset adds only the rounding of the value itself.
OFFSET_WEIGHT = 1 / 32


@dataclass(frozen=True)
class TiedQuotient:
    basis: Matrix
    """Vectors (-b, a), as columns, that span those hyperplanes."""
    rows: Indices
    """The rows that are not tied under all of them."""
    margins: Matrix
    """Those rows' g under each basis vector, of shape (len(rows), basis vectors)."""
    tolerances: Vector
    """The greatest g of each of those rows that is a tie, under a combination of basis vectors with unit 2-norm."""

    @classmethod
    def from_rows(cls, problem: Problem, scaler: RobustScaler, boundary: Indices) -> Self:
        coordinates, scales = _compute_coordinates(problem.points, scaler)
        normals, inverse = _split_row_space(coordinates[boundary])
        # The error of a normal vector grows with the distance from the rows that define it.
        leverages = np.linalg.norm(coordinates @ inverse, axis=1)
        row_sizes = np.abs(coordinates).max(axis=1)
        tolerances = TIE_TOLERANCE * np.sqrt(len(normals)) * (row_sizes + leverages)
        margins = problem.signs[:, None] * (coordinates @ normals)
        is_off = np.abs(margins).max(axis=1, initial=0) > tolerances
        is_off[boundary] = False
        margins = margins[is_off]
        tolerances = tolerances[is_off]
        if len(margins):
            # This rotation isolates the hyperplanes that pass through all rows, whose scores are then set to 0.
            rotation = np.linalg.svd(np.linalg.qr(margins, mode="r"))[2].T
            normals = normals @ rotation
            margins = margins @ rotation
            is_tied = (np.abs(margins) <= tolerances[:, None]).all(axis=0)
            is_tied[0] = False
            margins[:, is_tied] = 0
        a = normals[1:] / scales[:, None]
        return cls(np.vstack([normals[0] - scaler.center @ a, a]), np.flatnonzero(is_off), margins, tolerances)


def has_rounded_ties(points: Points, scaler: RobustScaler, boundary: Indices) -> bool:
    """Return whether the rows in `boundary` are coplanar up to rounding, in a relation with a rounded column."""
    coordinates = _compute_coordinates(points.take_rows(boundary), scaler)[0]
    if is_well_conditioned(coordinates.T @ coordinates / len(boundary)):
        return False
    is_rounded = np.array([proof.is_rounded(column) for column in points.to_array().T], dtype=bool)
    if not is_rounded.any():
        return False
    normals = _split_row_space(coordinates)[0]
    return bool((np.abs(normals[1:][is_rounded]) > MIN_COMPONENT).any())


def _compute_coordinates(points: Points, scaler: RobustScaler) -> tuple[Matrix, Vector]:
    """Return (1, (x - center) / scales), and the scales, in which a typical value's error is below TIE_TOLERANCE."""
    scales = round_up_to_power_of_two(np.maximum(OFFSET_WEIGHT * np.abs(scaler.center), 2 * scaler.scale))
    return np.column_stack([np.ones(len(points)), points.rescale_columns(scales, scaler.center).to_array()]), scales


def _split_row_space(coordinates: Matrix) -> tuple[Matrix, Matrix]:
    """Return an orthonormal basis of the numerical null space, and the other singular vectors over their values."""
    rows = coordinates / np.abs(coordinates).max(axis=1, keepdims=True)
    axes = np.linalg.svd(np.linalg.qr(rows, mode="r"))[2].T
    scores = rows @ axes
    is_normal = np.abs(scores).max(axis=0) <= TIE_TOLERANCE * np.sqrt(len(axes))
    return axes[:, is_normal], axes[:, ~is_normal] / np.linalg.norm(scores[:, ~is_normal], axis=0)
