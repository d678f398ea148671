"""A hyperplane's training errors, and a certified lower bound on the errors of any hyperplane."""

from typing import Literal

from linsep.schemas.base import Document, make_optional_field


class Packing(Document):
    """A leaf of the tree: a fractional packing of witnesses. A hyperplane in this leaf misclassifies a row of every
    witness, so its errors among those rows are at least the sum of `shares`."""

    witnesses: list[list[int | str]]
    """Sets of 0-based rows that no hyperplane classifies correctly. A feature's name denotes its sign constraint."""
    shares: list[float]
    """The packing weight of each witness, in units of row weight."""


class WitnessTree(Document):
    """Proof of `lower_bound`."""

    kind: Literal["witness-tree"] = "witness-tree"
    tree: list[int | Packing]
    """In preorder. A row is followed by the subtree in which it is classified correctly, and then by the other."""


class ErrorCount(Document):
    """What `method=fewest-errors` adds to a model of two classes, or to each pair."""

    lower_bound: float | None = make_optional_field()
    """A proved lower bound on any hyperplane's errors, by row weight. `objective` is the errors of this model."""
    optimal: bool | None = make_optional_field()
    """Whether `lower_bound` equals `objective`."""
    given_up: list[int] | None = make_optional_field()
    """The rows that the hyperplane misclassifies. Without them the classes are separable."""
    bound_certificate: WitnessTree | None = make_optional_field()


ERROR_COUNT_FIELDS = tuple(ErrorCount.model_fields)
