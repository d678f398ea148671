"""Groups equal rows by their bytes. `Points.first_occurrences` is faster, but is the solver's and imports Numba."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from linsep.numerics.arrays import Indices
from linsep.points import Points


def find_first_occurrences(points: Points) -> Indices:
    """Return the index of the first equal row for each row."""
    first_row_by_content: dict[bytes, int] = {}
    first_rows = map(first_row_by_content.setdefault, _iter_row_contents(points), range(len(points)), strict=True)
    return np.fromiter(first_rows, np.intp, len(points))


def _iter_row_contents(points: Points) -> Iterator[bytes]:
    if points.stored_count == len(points) * points.feature_count:
        # Adding 0.0 converts -0.0 to 0.0.
        return (row.tobytes() for row in points.to_array() + 0.0)
    matrix = points.to_sparse()
    row_ranges = pairwise(matrix.indptr.tolist())
    return (matrix.indices[start:end].tobytes() + matrix.data[start:end].tobytes() for start, end in row_ranges)
