"""The proved result about two classes."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from linsep.numerics.arrays import Indices, Vector
from linsep.solver import Hyperplane


@dataclass(frozen=True)
class Witness:
    """Rows whose convex hulls are proved to intersect, and the convex weights of a common point.

    With no intercept, the hull of their signs_i x_i contains the origin.
    """

    rows: Indices
    weights: Vector


@dataclass(frozen=True)
class Verdict:
    """Exactly one of `hyperplane`, `witness` and `undecided` is set."""

    hyperplane: Hyperplane | None = None
    """Proved to separate, with every row at or beyond its target margin."""
    is_max_margin: bool = False
    witness: Witness | None = None
    undecided: Literal["thin-gap", "time-limit"] | None = None
    nearest: Hyperplane | None = None
    """With `thin-gap`: a hyperplane that separated before it was rounded to doubles."""
    redundant: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The features that the solver excluded. The verdict is about all features."""
    redundant_here: Indices = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The features on which the witness holds only within a rounding. It is exact on all others."""

    @property
    def separable(self) -> bool | None:
        return None if self.undecided else self.hyperplane is not None

    def expand_columns(self, columns: Indices, feature_count: int) -> Self:
        """Return the verdict in a space of `feature_count` features, in which its own have the indices `columns`."""
        return replace(
            self,
            hyperplane=self.hyperplane and self.hyperplane.expand_columns(columns, feature_count),
            nearest=self.nearest and self.nearest.expand_columns(columns, feature_count),
            redundant=columns[self.redundant],
            redundant_here=columns[self.redundant_here],
        )
