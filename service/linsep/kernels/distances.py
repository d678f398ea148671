"""The weighted squared distance of each row from a center, for `Points.compute_squared_distances`."""

from linsep.kernels.arrays import Matrix, OutputVector, Vector
from linsep.kernels.compilation import compile_kernel

# A column-major matrix is read in chunks of this many rows, so that their sums stay in the CPU cache.
CHUNK_ROWS = 1024


@compile_kernel(fastmath=True)
def compute_squared_distances(
    matrix: Matrix, is_transposed: bool, first_row: int, center: Vector, weights: Vector, distances: OutputVector
) -> None:
    """Set distances_i = sum_k weights_k (x_ik - center_k)^2, for the rows x_i of `matrix` from `first_row` on."""
    if not is_transposed:
        for row in range(len(distances)):
            point = matrix[first_row + row]
            total = 0.0
            for column in range(len(center)):
                total += weights[column] * (point[column] - center[column]) ** 2
            distances[row] = total
        return
    for start in range(0, len(distances), CHUNK_ROWS):
        totals = distances[start : start + CHUNK_ROWS]
        totals.fill(0)
        for column in range(len(center)):
            values = matrix[column, first_row + start :]
            offset = center[column]
            weight = weights[column]
            for row in range(len(totals)):
                totals[row] += weight * (values[row] - offset) ** 2
