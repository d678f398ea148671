"""The result of a verification."""

from dataclasses import dataclass, field
from typing import Literal


class Rejected(Exception):
    """The document makes a claim that is false for the data."""


@dataclass
class Report:
    outcome: Literal["proved", "rejected", "nothing-to-check"] = "nothing-to-check"
    conclusion: str = ""
    separable: bool | None = None
    """The verdict, once it is proved."""
    checked: list[str] = field(default_factory=list)
    """One sentence for each check that passed."""
    not_checked: list[str] = field(default_factory=list)
    """The paths of the document's fields that no check covers, such as `name` or `pairs[*].objective`."""
    caveats: list[str] = field(default_factory=list)
    """One sentence for each property that the checks do not prove, such as optimality."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise Rejected(message)
