"""The time by which an operation must end."""

import math
import time

from linsep.errors import TimeLimit


class Deadline:
    def __init__(self, seconds: float = math.inf, spent: float = 0, advice: str = "Raise time_limit.") -> None:
        """Start a time limit of `seconds`, of which `spent` have elapsed. `advice` ends the error message."""
        self.seconds = seconds
        self._end = time.monotonic() + seconds - spent
        self._advice = advice

    @property
    def remaining(self) -> float:
        return self._end - time.monotonic()

    def extend_by(self, seconds: float) -> Deadline:
        """Return a deadline `seconds` extended, whose error names the original time limit."""
        extended = Deadline(self.seconds)
        extended._end = self._end + seconds
        return extended

    def check_expired(self) -> None:
        if self.remaining <= 0:
            raise self.make_error()

    def make_error(self) -> TimeLimit:
        return TimeLimit(f"No optimum was found within time_limit={self.seconds:g} seconds. {self._advice}")
