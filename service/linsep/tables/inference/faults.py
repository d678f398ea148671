"""Collects the faults of a table, so that one error can report all of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from linsep.errors import Fault, Fix, InvalidData
from linsep.errors.messages import format_count, format_values, truncate_text
from linsep.schemas.text import format_option

_MAX_DETAILED_FAULTS = 5
"""Further faults are summarized by their columns. The error's fixes still cover them."""
_MAX_FAULTS = 500
"""Collection stops at this count, which bounds the size of the error's fixes."""
_MAX_VALUE_LENGTH = 100
_MAX_LISTED_COLUMNS = 20


class FaultCollector:
    def __init__(self) -> None:
        self._faults: list[Fault] = []

    def __bool__(self) -> bool:
        return bool(self._faults)

    def add_fault(self, fault: Fault) -> None:
        self._faults.append(fault)
        if len(self._faults) >= _MAX_FAULTS:
            self.raise_if_any()

    @contextmanager
    def collect_errors(self, *, prepend: bool = False) -> Iterator[None]:
        """Catch an `InvalidData` from the block and record its faults, before the others if `prepend` is set."""
        try:
            yield
        except InvalidData as error:
            index = 0 if prepend else len(self._faults)
            self._faults[index:index] = error.problems or [Fault(error.detail, error.fixes)]

    def raise_if_any(self) -> None:
        faults = self._faults
        if len(faults) > _MAX_DETAILED_FAULTS + 1:
            faults = [*faults[:_MAX_DETAILED_FAULTS], _summarize_faults(faults[_MAX_DETAILED_FAULTS:])]
        if faults:
            raise InvalidData.from_faults(faults)


def format_fix(fix: Fix) -> str:
    """Format `fix` as `option=value`, in the syntax of a query string or a form field."""
    return " and ".join(
        f"{option}={truncate_text(format_option(value), _MAX_VALUE_LENGTH)}" for option, value in fix.items()
    )


def _summarize_faults(faults: Sequence[Fault]) -> Fault:
    columns = list(dict.fromkeys(column for fault in faults for column in fault.columns))
    location = f", in the columns {format_values(columns, _MAX_LISTED_COLUMNS)}" if columns else ""
    detail = f"There are {format_count(len(faults), 'more problem')}{location}."
    return Fault(detail, InvalidData.from_faults(faults).fixes, columns)
