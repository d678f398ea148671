"""An explicit vector instruction, for loops that are too short for the compiler to vectorize."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANE_COUNT = 4


def _define_add_scaled_lanes(
    _typing_context: Any, target: Any, _i: Any, source: Any, _j: Any, _column: Any, _factor: Any
) -> Any:
    """Define `add_scaled_lanes(target, i, source, j, column, factor)`, for two C-contiguous float64 matrices.

    It adds factor * source[j, column : column + LANE_COUNT] to the same columns of target[i].
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(ir.DoubleType(), LANE_COUNT)

        def get_pointer(matrix_position: int) -> Any:
            matrix_type = signature.args[matrix_position]
            matrix = context.make_array(matrix_type)(context, builder, arguments[matrix_position])
            indices = [arguments[matrix_position + 1], arguments[4]]
            check = context.enable_boundscheck
            pointer = cgutils.get_item_pointer(context, builder, matrix_type, matrix, indices, boundscheck=check)
            return builder.bitcast(pointer, vector_type.as_pointer())

        sums = get_pointer(0)
        factors = ir.Constant(vector_type, ir.Undefined)
        for lane in range(LANE_COUNT):
            factors = builder.insert_element(factors, arguments[5], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(get_pointer(2), align=8), flags=["contract"])
        builder.store(builder.fadd(builder.load(sums, align=8), product, flags=["contract"]), sums, align=8)
        return context.get_dummy_value()

    index = numba.types.intp
    return numba.types.void(target, index, source, index, index, numba.types.float64), generate_code


add_scaled_lanes: Any = intrinsic(_define_add_scaled_lanes)
