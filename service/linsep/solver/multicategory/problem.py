"""The input and the output of the search for a linear machine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points


class ClassScores(NamedTuple):
    """The score of class k is a[k].x - b[k]."""

    a: Matrix
    b: Vector


@dataclass(frozen=True)
class MulticlassProblem:
    points: Points
    codes: Indices
    """Each row's class. Every code below `class_count` has rows."""
    class_count: int
    intercept: bool

    @property
    def dimension(self) -> int:
        """The number of coefficients, with the score of one class fixed at 0."""
        block_width = self.points.feature_count + 1 if self.intercept else self.points.feature_count
        return (self.class_count - 1) * block_width

    def compute_margins(self, scores: ClassScores) -> Matrix:
        """Return each row's own score minus that of each class, shape (rows, classes), with infinity for its own."""
        values = self.points @ scores.a.T - scores.b
        own_entries = (np.arange(len(self.codes)), self.codes)
        margins: Matrix = values[own_entries][:, None] - values
        margins[own_entries] = np.inf
        return margins
