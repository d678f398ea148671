"""The polynomial that a verdict is about."""

from typing import Annotated

from pydantic import Field

from linsep.schemas.base import Document, make_optional_field

Degree = Annotated[int, Field(ge=1, le=100)]


class Surface(Document):
    products: list[str] | None = make_optional_field()
    """With `degree` above 1, the products of numeric columns, such as `x:x` and `x:y`. In a certificate or a direction,
    their entries follow those of `features`. A power that adds nothing on the training rows is omitted."""
    centers: dict[str, float] | None = make_optional_field()
    """What is subtracted from a column before it is multiplied. It is 0 for a column that is not listed."""
