"""Type aliases for NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Matrix = NDArray[np.float64]
type Vector = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type ObjectArray = NDArray[Any]
"""An array of any dtype: floats, or exact integers and fractions stored as objects."""


def to_indices(indices: Sequence[int]) -> Indices:
    """Return `indices` as an array. A range is converted without creating a Python integer for each item."""
    if type(indices) is range:
        return np.arange(indices.start, indices.stop, indices.step)
    return np.array(indices, np.intp)
