"""The array types of kernel parameters. Each is C-contiguous, and carries its Numba type.

An `Output` array must be writable. The others are read-only in the kernel, and accept writable arrays too.
"""

from typing import Annotated

import numba
import numpy as np
from numpy.typing import NDArray


def _make_array_type(scalar_type: type[np.generic], ndim: int, *, is_writable: bool = False) -> object:
    return numba.types.Array(numba.from_dtype(np.dtype(scalar_type)), ndim, "C", readonly=not is_writable)


Vector = Annotated[NDArray[np.float64], _make_array_type(np.float64, 1)]
Matrix = Annotated[NDArray[np.float64], _make_array_type(np.float64, 2)]
Indices = Annotated[NDArray[np.intp], _make_array_type(np.intp, 1)]
Indices32 = Annotated[NDArray[np.int32], _make_array_type(np.int32, 1)]
Mask = Annotated[NDArray[np.bool_], _make_array_type(np.bool_, 1)]
Vector32 = Annotated[NDArray[np.float32], _make_array_type(np.float32, 1)]
Matrix32 = Annotated[NDArray[np.float32], _make_array_type(np.float32, 2)]

OutputVector = Annotated[NDArray[np.float64], _make_array_type(np.float64, 1, is_writable=True)]
OutputMatrix = Annotated[NDArray[np.float64], _make_array_type(np.float64, 2, is_writable=True)]
OutputTensor = Annotated[NDArray[np.float64], _make_array_type(np.float64, 3, is_writable=True)]
OutputIndices = Annotated[NDArray[np.intp], _make_array_type(np.intp, 1, is_writable=True)]
OutputIndices32 = Annotated[NDArray[np.int32], _make_array_type(np.int32, 1, is_writable=True)]
OutputMask = Annotated[NDArray[np.bool_], _make_array_type(np.bool_, 1, is_writable=True)]
OutputVector32 = Annotated[NDArray[np.float32], _make_array_type(np.float32, 1, is_writable=True)]
OutputMatrix32 = Annotated[NDArray[np.float32], _make_array_type(np.float32, 2, is_writable=True)]
# Numba tests a signed index for wraparound at each access, so an inner loop is faster with unsigned ones.
OutputUnsigned32 = Annotated[NDArray[np.uint32], _make_array_type(np.uint32, 1, is_writable=True)]

StridedMatrix = Annotated[NDArray[np.float64], numba.types.Array(numba.types.float64, 2, "A", readonly=True)]
"""The exception to C order: it has any strides, so the caller's array needs no copy. Loops over it do not vectorize."""
OutputBatch = Annotated[NDArray[np.float64], _make_array_type(np.float64, 3, is_writable=True)]
"""A stack of matrices."""
