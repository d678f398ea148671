"""Parsed columns, before encoding."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.names import NameIndex
from linsep.recipe.notations import Notation
from linsep.recipe.text_column import TextColumn
from linsep.schemas.recipe import TextScheme


@dataclass(frozen=True)
class RawColumns:
    """The numeric columns stay in the matrix that was parsed, so that one with no missing values is never copied."""

    names: Sequence[str]
    numbers: Matrix | sparse.sparray
    """Finite, or NaN for a missing value. It may have more columns than `names`."""
    matrix_indices: Indices
    """For each of `names`, its column index in `numbers`. Undefined for categories and text."""
    categorical: Mapping[str, DictionaryColumn] = field(default_factory=dict)
    """The unparsed values, with None for a missing value."""
    with_missing_values: Collection[str] = ()
    """The numeric columns that contain NaN."""
    notations: Mapping[str, Notation] = field(default_factory=dict)
    """The numeric columns whose cells were amounts, booleans or dates."""
    declared_categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The values that a file declares for a categorical column. They are categories even if no row has them."""
    texts: Mapping[str, TextColumn] = field(default_factory=dict)
    """The columns of free text."""

    @property
    def row_count(self) -> int:
        return int(self.numbers.shape[0])

    @cached_property
    def _name_index(self) -> NameIndex:
        return NameIndex(self.names)

    def get_vector(self, name: str) -> Vector:
        return get_column(self.numbers, self.matrix_indices[self._name_index[name]])

    def count_values(self) -> int:
        """Estimate the number of nonzero cells after encoding. Every cell of a dense matrix counts as nonzero."""
        term_count = sum(column.count_values() for column in self.texts.values())
        if isinstance(self.numbers, np.ndarray):
            return self.row_count * len(self.names) + term_count
        return int(self.numbers.nnz) + self.row_count * len(self.categorical) + term_count

    def with_text_scheme(self, scheme: TextScheme) -> Self:
        return replace(self, texts={name: replace(column, scheme=scheme) for name, column in self.texts.items()})

    def take_rows(self, rows: Indices) -> Self:
        # Indexing in memory order is several times faster.
        numbers = self.numbers.T.take(rows, axis=1).T if is_column_major(self.numbers) else self.numbers[rows]
        categorical = {name: column.take_rows(rows) for name, column in self.categorical.items()}
        texts = {name: column.take_rows(rows) for name, column in self.texts.items()}
        subset = replace(self, numbers=numbers, categorical=categorical, texts=texts)
        return replace(
            subset,
            with_missing_values=[name for name in self.with_missing_values if np.isnan(subset.get_vector(name)).any()],
        )


def is_column_major(numbers: Matrix | sparse.sparray) -> bool:
    return isinstance(numbers, np.ndarray) and numbers.flags.f_contiguous


def get_column(numbers: Matrix | sparse.sparray, index: int) -> Vector:
    """Return column `index` as a dense vector: a view if `numbers` is an ndarray."""
    column: Vector = numbers[:, index] if isinstance(numbers, np.ndarray) else numbers[:, [index]].toarray()[:, 0]
    return column
