"""The inner loops, compiled by Numba.

Importing a module of this package loads its machine code, or compiles it. Import one with `lazy from`, so that the
server process, the client and `verify` never load Numba.
"""

import importlib
import pkgutil


def load_kernels() -> None:
    """Import every kernel module."""
    for module in pkgutil.iter_modules(__path__, prefix=f"{__name__}."):
        importlib.import_module(module.name)
