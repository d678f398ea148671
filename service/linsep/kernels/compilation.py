"""The decorators that compile a function with Numba.

Compiled code releases the GIL, does not check indices, and divides by zero as NumPy does. `fastmath` reorders sums and
assumes that every value is finite, so it is only for estimates: never for a proof, a served score or a tie.
"""

import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Self, cast, get_type_hints

import numba
from numba.core import event

from linsep.runtime import kernel_cache
from linsep.runtime.logs import log

_SCALAR_TYPES = {bool: numba.types.boolean, int: numba.types.int64, float: numba.types.float64}


def compile_kernel[F: Callable[..., object]](*, fastmath: bool = False) -> Callable[[F], F]:
    """Compile a function that Python calls, now and for one signature, or load it from the cache.

    The signature comes from the parameters' annotations: `bool`, `int`, `float`, a type from `kernels.arrays`, or a
    `NamedTuple` of those. Other arguments raise `TypeError`, so no call waits for the compiler. Numba converts no field
    of a `NamedTuple`, so annotate its writable arrays as `Output` arrays.
    """

    def decorate(function: F) -> F:
        dispatcher = _create_dispatcher(function, fastmath)
        if kernel_cache.is_writable():
            _enable_caching(dispatcher)
        with event.install_listener("numba:compile", _CompilationListener()):
            dispatcher.compile(_get_member_types(function))
        dispatcher.disable_compile()
        return cast(F, dispatcher)

    return decorate


def compile_subroutine[F: Callable[..., object]](*, fastmath: bool = False, allocates: bool = True) -> Callable[[F], F]:
    """Compile a function that only kernels call, as part of each caller. It adds nothing to the loading time.

    Unless it `allocates` or returns an array, it can skip reference counting, which costs 5 ns for each array and call.
    """

    def decorate(function: F) -> F:
        return cast(F, _create_dispatcher(function, fastmath, no_cpython_wrapper=True, _nrt=allocates))

    return decorate


def _create_dispatcher(function: Callable[..., object], fastmath: bool, **options: Any) -> Any:
    options["no_cfunc_wrapper"] = True
    return numba.njit(fastmath=fastmath, nogil=True, error_model="numpy", **options)(function)


def _get_member_types(owner: object) -> tuple[object, ...]:
    """Return the Numba types of a function's parameters, or of a `NamedTuple`'s fields."""
    annotations = get_type_hints(owner, include_extras=True)
    return tuple(_get_numba_type(annotation) for name, annotation in annotations.items() if name != "return")


def _get_numba_type(annotation: Any) -> object:
    if annotation in _SCALAR_TYPES:
        return _SCALAR_TYPES[annotation]
    if isinstance(annotation, type) and issubclass(annotation, tuple):
        return numba.types.BaseTuple.from_types(_get_member_types(annotation), annotation)
    return annotation.__metadata__[0]


def _enable_caching(dispatcher: Any) -> None:
    """Use `CacheLocator` for this function only, since the estimator shares Numba with its user's code."""
    previous_locators = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{CacheLocator.__name__}"
    try:
        dispatcher.enable_caching()
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = previous_locators


class CacheLocator:
    """Implements Numba's locator protocol. Its own locators miss a change to a subroutine in another file."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._directory = kernel_cache.get_module_directory(Path(inspect.getfile(function)))

    @classmethod
    def from_function(cls, function: Callable[..., object], _source_path: str) -> Self:
        return cls(function)

    def ensure_cache_path(self) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._directory)

    def get_source_stamp(self) -> str:
        return self._directory.name

    def get_disambiguator(self) -> str:
        return "kernel"


class _CompilationListener(event.Listener):  # type: ignore[misc]
    def on_start(self, _event: object) -> None:
        _log_compilation()

    def on_end(self, _event: object) -> None:
        pass


@cache
def _log_compilation() -> None:
    log.warning("Compiling the solver for this machine. This happens once, and takes about a minute.")
