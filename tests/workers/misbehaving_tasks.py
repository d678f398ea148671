"""Tasks that fail or exceed their limits. Workers import this module by name."""

import os
import resource
import time

import numpy as np
import psutil
from threadpoolctl import threadpool_info


def get_process_id(_context, _upload):
    return os.getpid()


def ignore_deadline(context, _upload):
    context.start_deadline(0.01, "Raise it.")
    while True:
        pass


def exceed_address_space_limit(_context, _upload):
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, resource.RLIM_INFINITY))
    return np.ones(2**30).sum()


def raise_unexpected_error(_context, upload):
    raise KeyError(upload.body.data)


def allocate_memory(context, _upload, *, mebibytes, release_path):
    """Keep `mebibytes` MiB resident until `release_path` exists."""
    context.set_activity("Allocating blocks")
    blocks = []
    while len(blocks) < mebibytes:
        blocks.append(bytes([len(blocks) % 256]) * 2**20)
    while not release_path.exists():
        time.sleep(0.01)
    return len(blocks)


def count_blas_threads(_context, _upload):
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
