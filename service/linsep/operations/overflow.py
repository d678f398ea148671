"""Converts floating-point overflow in a result into an error for the user."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from pydantic import ValidationError

from linsep.errors import IllConditioned
from linsep.runtime.logs import log


@contextmanager
def convert_overflow_errors() -> Iterator[None]:
    """Raise IllConditioned for a failure that overflow caused. Any other failure is a bug, and propagates.

    Overflow in an intermediate value is ignored, since every result is validated.
    """
    has_overflowed = False

    def record_overflow(_kind: str, _flag: int) -> None:
        nonlocal has_overflowed
        has_overflowed = True

    try:
        with np.errstate(all="ignore", over="call", call=record_overflow):
            yield
    except (OverflowError, np.linalg.LinAlgError, ValidationError) as error:
        if not _is_caused_by_overflow(error, has_overflowed):
            raise
        log.info("A result overflowed", exc_info=error)
        raise IllConditioned(
            "The result overflows double precision. Rescale the columns, weights and margins to be nearer to 1."
        ) from error


def _is_caused_by_overflow(error: Exception, has_overflowed: bool) -> bool:
    if isinstance(error, ValidationError):
        return all(
            cause["type"] == "finite_number" and (has_overflowed or math.isinf(cause["input"]))
            for cause in error.errors()
        )
    return has_overflowed or isinstance(error, OverflowError)
