"""Compares whole rows, to sort them or to find duplicates.

A matrix is given as the five arrays of `points.Blocks.to_arrays`. Without a sparse block, `indptr` is empty.
"""

import numpy as np

from linsep.kernels.arrays import Indices, Indices32, OutputIndices, OutputVector, StridedMatrix, Vector
from linsep.kernels.compilation import compile_kernel, compile_subroutine

# Multiplication by 2^64 / golden ratio mixes every bit into the high bits (Fibonacci hashing).
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# This many rows are hashed at a time, and stay in the CPU cache.
_TILE_ROWS = 64

type _BlockArrays = tuple[StridedMatrix, Indices, Indices32, Indices32, Vector]


@compile_subroutine(allocates=False)
def _compare_rows(blocks: _BlockArrays, first: int, second: int) -> float:
    """Return a negative number if row `first` precedes row `second`, 0 if they are equal, and else a positive one."""
    dense, dense_columns, indptr, indices, values = blocks
    no_column = 1 << 62
    column = no_column
    difference = 0.0
    if len(indptr):
        p = indptr[first]
        q = indptr[second]
        while difference == 0 and (p < indptr[first + 1] or q < indptr[second + 1]):
            first_column = indices[p] if p < indptr[first + 1] else no_column
            second_column = indices[q] if q < indptr[second + 1] else no_column
            column = min(first_column, second_column)
            difference = (values[p] if first_column == column else 0) - (values[q] if second_column == column else 0)
            p += 1
            q += 1
        if difference == 0:
            column = no_column
    for index in range(len(dense_columns)):
        if dense_columns[index] > column:
            break
        if dense[first, index] != dense[second, index]:
            return float(dense[first, index] - dense[second, index])
    return difference


@compile_subroutine(allocates=False)
def _merge_sort(blocks: _BlockArrays, rows: OutputIndices, buffer: OutputIndices) -> None:
    width = 1
    while width < len(rows):
        for start in range(0, len(rows) - width, 2 * width):
            end = min(start + 2 * width, len(rows))
            for index in range(width):
                buffer[index] = rows[start + index]
            left = 0
            right = start + width
            while left < width:
                target = left + right - width
                if right < end and _compare_rows(blocks, rows[right], buffer[left]) < 0:
                    rows[target] = rows[right]
                    right += 1
                else:
                    rows[target] = buffer[left]
                    left += 1
        width *= 2


@compile_kernel()
def rank_rows(
    dense: StridedMatrix,
    dense_columns: Indices,
    indptr: Indices32,
    indices: Indices32,
    values: Vector,
    prefixes: Vector,
    order: OutputIndices,
    buffer: OutputIndices,
    ranks: OutputIndices,
) -> None:
    """Set `ranks[i]` to the index of row i among the distinct rows in lexicographic order. `dense_columns` ascends.

    `order` already sorts the rows by their first values, which are `prefixes`, so only its runs of equal prefixes are
    sorted here. `buffer` is scratch space. Those three have one entry for each row.
    """
    blocks = (dense, dense_columns, indptr, indices, values)
    rank = -1
    start = 0
    while start < len(order):
        end = start + 1
        while end < len(order) and prefixes[end] == prefixes[start]:
            end += 1
        if end > start + 1:
            _merge_sort(blocks, order[start:end], buffer)
        for index in range(start, end):
            if index == start or _compare_rows(blocks, order[index - 1], order[index]) != 0:
                rank += 1
            ranks[order[index]] = rank
        start = end


@compile_subroutine(allocates=False)
def _mix_bits(bits: np.uint64) -> np.uint64:
    # The shift moves the high bits, the only ones of a small integer as a double, to the low ones.
    return (bits ^ (bits >> np.uint64(32))) * _HASH_MULTIPLIER


@compile_subroutine(allocates=False)
def _hash_rows(blocks: _BlockArrays, hashed_count: int, start: int, hashes: OutputIndices) -> None:
    """Hash len(hashes) rows from `start`. The inner loop is over the rows, so that its steps are independent."""
    dense, _, indptr, indices, values = blocks
    for offset in range(len(hashes)):
        state = np.uint64(0)
        if len(indptr):
            for entry in range(indptr[start + offset], indptr[start + offset + 1]):
                bits = np.float64(values[entry]).view(np.uint64)
                state = _mix_bits(state + np.uint64(indices[entry]) + _mix_bits(bits))
        hashes[offset] = state
    for index in range(hashed_count):
        column = dense[start:, index]
        for offset in range(len(hashes)):
            # Adding 0.0 converts -0.0 to 0.0.
            hashes[offset] = _mix_bits(np.uint64(hashes[offset]) + np.float64(column[offset] + 0.0).view(np.uint64))


@compile_kernel()
def find_first_occurrences(
    dense: StridedMatrix,
    dense_columns: Indices,
    indptr: Indices32,
    indices: Indices32,
    values: Vector,
    hashed_count: int,
    max_collision_fraction: float,
    table: OutputIndices,
    first_rows: OutputIndices,
) -> int:
    """Set `first_rows[i]` to the first row that equals row i, and return the number of duplicate rows.

    The hash covers the sparse block and the first `hashed_count` dense columns. Return -1 once unequal rows with equal
    hashes exceed `max_collision_fraction` of the rows so far. `table` is a zeroed hash table, whose length is a power
    of two above the row count. A slot holds 1 + a row in the bits below that length, and its hash in those above.
    """
    blocks = (dense, dense_columns, indptr, indices, values)
    mask = len(table) - 1
    hashes = np.empty(_TILE_ROWS, np.intp)
    duplicate_count = 0
    collision_count = 0
    for start in range(0, len(first_rows), _TILE_ROWS):
        stop = min(start + _TILE_ROWS, len(first_rows))
        _hash_rows(blocks, hashed_count, start, hashes[: stop - start])
        # This loop only loads the slots into the CPU cache. It has no branch, so its cache misses overlap.
        for row in range(start, stop):
            first_rows[row] = table[(hashes[row - start] >> 32) & mask]
        for row in range(start, stop):
            tag = hashes[row - start] & ~mask
            slot = (tag >> 32) & mask
            while table[slot]:
                if table[slot] & ~mask == tag:
                    if _compare_rows(blocks, (table[slot] & mask) - 1, row) == 0:
                        duplicate_count += 1
                        break
                    collision_count += 1
                slot = (slot + 1) & mask
            if not table[slot]:
                table[slot] = tag | (row + 1)
            first_rows[row] = (table[slot] & mask) - 1
        if collision_count > max_collision_fraction * stop:
            return -1
    return duplicate_count


@compile_kernel()
def merge_duplicate_rows(
    first_rows: Indices,
    codes: Indices,
    class_count: int,
    costs: Vector,
    group_indices: OutputIndices,
    kept_rows: OutputIndices,
    group_costs: OutputVector,
) -> int:
    """Group the rows by point and class. Write each group's first row and total cost, and return the group count.

    Rows of cost 0 are omitted. `first_rows` is the result of `find_first_occurrences`. `group_indices` is zeroed
    scratch space, with one entry for each row and class.
    """
    group_count = 0
    for row in range(len(first_rows)):
        if costs[row] == 0:
            continue
        key = first_rows[row] * class_count + codes[row]
        if not group_indices[key]:
            kept_rows[group_count] = row
            group_costs[group_count] = 0
            group_count += 1
            group_indices[key] = group_count
        group_costs[group_indices[key] - 1] += costs[row]
    return group_count
