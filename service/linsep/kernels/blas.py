"""SciPy's BLAS and LAPACK routines, for kernels. They are bound by name, so their callers can be cached.

A symmetric matrix is stored as the upper triangle of a C-contiguous array, which is the lower one to Fortran.
"""

from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from linsep.kernels.arrays import Matrix, OutputMatrix, OutputVector
from linsep.kernels.compilation import compile_kernel, compile_subroutine

_LOWER = np.uint8(ord("L"))
_TRANSPOSE = np.uint8(ord("T"))
_NO_TRANSPOSE = np.uint8(ord("N"))
_NON_UNIT_DIAGONAL = np.uint8(ord("N"))


def _bind_routine(library: str, name: str, parameter_count: int) -> Any:
    """Return a routine whose parameters are all pointers."""
    symbol = f"linsep_{name}"
    llvmlite.binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return numba.types.ExternalFunction(symbol, numba.types.void(*[numba.types.voidptr] * parameter_count))


_ssyrk = _bind_routine("blas", "ssyrk", 10)
_dsyrk = _bind_routine("blas", "dsyrk", 10)
_dgemv = _bind_routine("blas", "dgemv", 11)
_dtrsv = _bind_routine("blas", "dtrsv", 8)
_dpotrf = _bind_routine("lapack", "dpotrf", 5)


def _define_get_address(_typing_context: Any, value_type: Any) -> Any:
    """Define `_get_address(scalar)`, which copies it to the stack. Fortran takes each argument by address."""

    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once_value(builder, arguments[0])
        return builder.bitcast(pointer, context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(value_type), generate_code


_get_address: Any = intrinsic(_define_get_address)


@compile_subroutine()
def add_outer_products(vectors: Any, count: int, are_columns: bool, total: Any) -> None:
    """Add v v' to `total` for the first `count` columns or rows v of `vectors`. Both are float32, or both float64."""
    lower = _get_address(_LOWER)
    operation = _get_address(_TRANSPOSE if are_columns else _NO_TRANSPOSE)
    n = _get_address(np.int32(len(total)))
    k = _get_address(np.int32(count))
    stride = _get_address(np.int32(vectors.shape[1]))
    one = _get_address(total.dtype.type(1))
    if total.itemsize == 4:
        _ssyrk(lower, operation, n, k, one, vectors.ctypes, stride, one, total.ctypes, n)
    else:
        _dsyrk(lower, operation, n, k, one, vectors.ctypes, stride, one, total.ctypes, n)


@compile_subroutine()
def multiply_dense(matrix: Any, vector: Any, is_transposed: bool, product: Any) -> None:
    """Set `product` to matrix @ vector, or to vector @ matrix if `is_transposed`. `matrix` must not be empty."""
    operation = _get_address(_NO_TRANSPOSE if is_transposed else _TRANSPOSE)
    m = _get_address(np.int32(matrix.shape[1]))
    n = _get_address(np.int32(matrix.shape[0]))
    one = _get_address(1.0)
    stride = _get_address(np.int32(1))
    _dgemv(operation, m, n, one, matrix.ctypes, m, vector.ctypes, stride, _get_address(0.0), product.ctypes, stride)


@compile_kernel()
def factorize_cholesky(matrix: OutputMatrix) -> bool:
    """Overwrite the upper triangle with R, where R'R = `matrix`. Return False if it is not positive definite."""
    n = _get_address(np.int32(len(matrix)))
    status = np.empty(1, np.int32)
    _dpotrf(_get_address(_LOWER), n, matrix.ctypes, n, status.ctypes)
    return bool(status[0] == 0)


@compile_kernel()
def solve_cholesky(factor: Matrix, vector: OutputVector) -> None:
    """Overwrite `vector` with (R'R)^-1 vector, for the `factor` R of `factorize_cholesky`."""
    lower = _get_address(_LOWER)
    non_unit = _get_address(_NON_UNIT_DIAGONAL)
    n = _get_address(np.int32(len(factor)))
    stride = _get_address(np.int32(1))
    _dtrsv(lower, _get_address(_NO_TRANSPOSE), non_unit, n, factor.ctypes, n, vector.ctypes, stride)
    _dtrsv(lower, _get_address(_TRANSPOSE), non_unit, n, factor.ctypes, n, vector.ctypes, stride)
