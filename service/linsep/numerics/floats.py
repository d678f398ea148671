"""Small vector operations. Some replace NumPy functions whose call overhead is measurable in a 1 ms fit."""

from typing import overload

import numpy as np

from linsep.numerics.arrays import Indices, Vector

EPSILON = float(np.finfo(float).eps)
MAX_FLOAT = float(np.finfo(float).max)
# For |exponent| up to this, both 2^exponent and its reciprocal are normal floats.
_MAX_EXPONENT = 1022
_CACHED_UNIFORM_SAMPLE = np.random.default_rng(0).random(4096)
_CACHED_UNIFORM_SAMPLE.flags.writeable = False


@overload
def round_up_to_power_of_two(values: Vector) -> Vector: ...
@overload
def round_up_to_power_of_two(values: float) -> float: ...
def round_up_to_power_of_two(values: Vector | float) -> Vector | float:
    """Return the smallest power of two strictly above each |value|, or 1 for 0. Division by it is exact.

    The result is clipped to [2^-1022, 2^1022].
    """
    exponents = np.minimum(np.maximum(np.frexp(values)[1], -_MAX_EXPONENT), _MAX_EXPONENT)
    powers: Vector | float = np.ldexp(1.0, exponents)
    return powers


def compute_median(values: Vector) -> float:
    """Return the median, or the upper median for an even count."""
    middle = len(values) // 2
    return float(np.partition(values, middle)[middle])


def draw_uniform(size: int) -> Vector:
    """Return `size` uniform samples from [0, 1), with a fixed seed. The result must not be modified."""
    if size <= len(_CACHED_UNIFORM_SAMPLE):
        return _CACHED_UNIFORM_SAMPLE[:size]
    return np.random.default_rng(0).random(size)


def sample_row_indices(row_count: int, sample_size: int) -> Indices:
    """Return `sample_size` indices below `row_count`, drawn with replacement and a fixed seed."""
    return (draw_uniform(sample_size) * row_count).astype(np.intp)


def merge_indices(*arrays: Indices) -> Indices:
    """Return the sorted union of `arrays`."""
    indices = np.concatenate(arrays, axis=None)
    indices.sort()
    is_first = np.empty(len(indices), dtype=bool)
    is_first[:1] = True
    is_first[1:] = indices[1:] != indices[:-1]
    return indices[is_first]


def find_smallest(values: Vector, count: int) -> Indices:
    """Return the indices of the `count` smallest values, in arbitrary order."""
    if count >= len(values):
        return np.arange(len(values))
    return values.argpartition(count)[:count]


def find_first_indices(codes: Indices, code_count: int) -> Indices:
    """Return the first index in `codes` of each code below `code_count`. Each must occur."""
    first_indices = np.empty(code_count, dtype=np.intp)
    # The last assignment to an index wins.
    first_indices[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return first_indices


def count_codes(codes: Indices, code_count: int) -> Indices:
    """Return how often each code below `code_count` occurs. Two codes take a tenth of the time of `np.bincount`."""
    if code_count != 2:
        return np.bincount(codes, minlength=code_count)
    second_count = np.count_nonzero(codes)
    return np.array([len(codes) - second_count, second_count])


def replace_non_finite(values: Vector) -> Vector:
    """Return `np.nan_to_num(values)`, or `values` itself if all are finite."""
    return values if np.isfinite(values).all() else np.nan_to_num(values)
