"""Aggregates values for each feature into values for each column."""

from collections.abc import Sequence

import numpy as np

from linsep.numerics.arrays import Matrix
from linsep.recipe import Recipe


class FeatureGroups:
    """The features of each of a recipe's columns. If each column is one feature, there is no object for each."""

    def __init__(self, recipe: Recipe) -> None:
        self.is_identity = recipe.is_identity
        self.column_indices = np.arange(len(recipe.features))
        """For each feature, the index of its column."""
        if self.is_identity:
            return
        self._groups = list(recipe.feature_indices.values())
        sizes = np.array(list(map(len, self._groups)))
        self._order = np.array([feature for group in self._groups for feature in group])
        self._starts = sizes.cumsum() - sizes
        self.column_indices[self._order] = np.repeat(np.arange(len(sizes)), sizes)

    def get_features(self, column_index: int) -> Sequence[int]:
        return [column_index] if self.is_identity else self._groups[column_index]

    def sum_by_column(self, values: Matrix) -> Matrix:
        """Reduce `values` (n, feature count) to (n, column count)."""
        if self.is_identity:
            return values
        return np.add.reduceat(values.take(self._order, axis=1), self._starts, axis=1)
