"""Runs a long numpy operation in blocks, on idle cores.

The blocks depend only on the input's size, so no result depends on the machine or its load. The calling thread runs
every block that the pool has not started, so the overhead on a busy machine is negligible.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import pairwise

from linsep.runtime import machine

# The minimum for one block. Reading this many values takes several times as long as waking a thread.
VALUES_PER_BLOCK = 1 << 19
# More threads than this saturate the memory bandwidth.
MAX_BLOCKS = 4


def map_blocks[T](function: Callable[[slice], T], length: int, value_count: int) -> list[T]:
    """Apply `function` to consecutive slices of range(length), which together read `value_count` array elements."""
    block_count = 1
    while 2 * block_count <= min(value_count // VALUES_PER_BLOCK, length, MAX_BLOCKS):
        block_count *= 2
    if block_count == 1:
        return [function(slice(0, length))]
    blocks = [slice(*ends) for ends in pairwise(length * index // block_count for index in range(block_count + 1))]
    pool = _get_thread_pool(os.getpid())
    if pool is None:
        return list(map(function, blocks))
    # The context holds numpy's error state.
    futures = [pool.submit(copy_context().run, function, block) for block in blocks[:-1]]
    # The pool starts at the first block, and this thread at the last.
    local_results = [function(blocks.pop())]
    while futures and futures[-1].cancel():
        futures.pop()
        local_results.append(function(blocks.pop()))
    return [future.result() for future in futures] + local_results[::-1]


@cache
def _get_thread_pool(_process_id: int) -> ThreadPoolExecutor | None:
    """Return one pool for each process id, since threads do not survive a fork."""
    count = min(machine.count_cores(), MAX_BLOCKS) - 1
    return ThreadPoolExecutor(count, "linsep-block") if count else None
