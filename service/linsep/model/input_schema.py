"""What a model expects of prediction input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from linsep.numerics.arrays import Mask
from linsep.recipe import Origin, Recipe
from linsep.recipe.documents import read_origin, read_recipe
from linsep.recipe.missing_values import MissingValueMarkers
from linsep.recipe.rows import RowEncoder
from linsep.schemas.answers import Separability
from linsep.schemas.base import Label
from linsep.schemas.model import Model
from linsep.schemas.reading import Unknown
from linsep.schemas.recipe import FORMAT_VERSION


@dataclass(frozen=True)
class InputSchema:
    recipe: Recipe
    classes: Sequence[Label] = ()
    used: Mask | None = None
    """The features that any score depends on, or None for all."""
    origin: Origin = field(default_factory=Origin)
    options: Mapping[str, Any] = field(default_factory=dict)
    """The options of the fit, except the per-row `weights` and `margins`."""
    data_sha256: str | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def from_document(cls, document: Model | Separability, used: Mask | None = None) -> Self:
        options = {
            name: value for name, value in (document.options or {}).items() if name not in ("weights", "margins")
        }
        return cls(
            read_recipe(document),
            document.classes,
            used,
            read_origin(document),
            options,
            document.data_sha256,
            document.format_version,
        )

    @property
    def columns(self) -> Sequence[str]:
        """The column names, in the order expected of positional rows."""
        return self.recipe.columns

    @cached_property
    def required_columns(self) -> Sequence[str]:
        """The columns that any score depends on. Rows with names may omit the others."""
        return self.columns if self.used is None else self.recipe.find_source_columns(self.used)

    @property
    def width(self) -> int:
        """The width of the training table if it had no header, and otherwise the number of `columns`."""
        return self.origin.positions.width if self.origin.positions else len(self.columns)

    @property
    def unknown(self) -> Unknown:
        default: Unknown = self.options.get("unknown", "error")
        return default

    @cached_property
    def row_encoder(self) -> RowEncoder:
        return RowEncoder(self.recipe, self.required_columns, MissingValueMarkers(self.origin.missing_values))
