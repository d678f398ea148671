"""The proof that a linear program's objective is its minimum."""

from typing import Annotated, Literal

from pydantic import Field

from linsep.schemas.base import Document, make_optional_field
from linsep.schemas.compact import ForEachFeature


class OptimumCertificate(Document):
    """Proof that no hyperplane has a lower objective: a solution of the dual program, with a multiplier for each row.

    Only the rows on their margin are listed. Any other has its weight in the objective as its multiplier if its hinge
    loss exceeds `tolerance`, and otherwise 0. With `method=gap`, every other row has 0.
    """

    kind: Literal["dual-multipliers"] = "dual-multipliers"
    rows: list[int]
    """0-based indices in the input. Each also stands for its duplicates."""
    multipliers: list[Annotated[float, Field(gt=0)]]
    """Rounded. `linsep verify` finds exact ones near them."""
    tolerance: float = Field(ge=0)
    a: ForEachFeature | None = make_optional_field()
    """With `b`, the optimal hyperplane. Only /separability gives it here, since a model has its own score."""
    b: float | None = make_optional_field()
