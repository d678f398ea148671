"""The exact values of computed features, such as products of columns, whose doubles are rounded."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Matrix, ObjectArray, Vector

type IntegerColumn = tuple[ObjectArray, int]
"""The exact values of a column times a common denominator, and that denominator, as `scale_to_integers` returns."""


class ExactSource(Protocol):
    """Computes any submatrix of a matrix of exact values."""

    def scale_to_integers(self, rows: Indices, columns: Indices) -> list[IntegerColumn]: ...

    def compute_error_bounds(self, rows: Indices, columns: Indices) -> Matrix:
        """Return a bound on |double - exact value|, or 0 where the exact value is the double's shortest decimal."""
        ...


@dataclass(frozen=True)
class ExactValues:
    """The lazy matrix  signs_i source[rows_i, columns_k]."""

    source: ExactSource
    rows: Indices
    columns: Indices
    signs: Vector
    """+1 or -1 for each row, or 0 for a row of zeros."""

    @classmethod
    def from_source(cls, source: ExactSource, shape: tuple[int, int]) -> Self:
        return cls(source, np.arange(shape[0]), np.arange(shape[1]), np.ones(shape[0]))

    def take_rows(self, rows: Indices | slice) -> Self:
        return replace(self, rows=self.rows[rows], signs=self.signs[rows])

    def take_columns(self, columns: Indices) -> Self:
        return replace(self, columns=self.columns[columns])

    def to_signed_with_origin(self, signs: Vector) -> Self:
        return replace(self, rows=np.append(self.rows, 0), signs=np.append(self.signs * signs, 0))

    def scale_to_integers(self) -> list[IntegerColumn]:
        signs = rationals.to_integers(self.signs)
        columns = self.source.scale_to_integers(self.rows, self.columns)
        return [(rationals.to_integers(integers) * signs, denominator) for integers, denominator in columns]

    def compute_error_bounds(self) -> Matrix:
        return self.source.compute_error_bounds(self.rows, self.columns) * np.abs(self.signs)[:, None]
