"""The encoding of a table's columns, as learned from the training rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from linsep.errors import InvalidData
from linsep.errors.messages import format_value
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.points import Points, count_stored_cells, make_points, should_store_sparse
from linsep.recipe.columns import RawColumns, is_column_major
from linsep.recipe.encoders import (
    CategoricalEncoder,
    ColumnEncoder,
    NumericEncoder,
    TextEncoder,
    create_numeric_encoder,
)
from linsep.recipe.matrix_builders import DenseMatrixBuilder, SparseMatrixBuilder
from linsep.recipe.missing_values import MISSING, ImputedValues
from linsep.recipe.names import NameIndex, take_names
from linsep.schemas.reading import Spelling


@dataclass(frozen=True)
class EncodedRows:
    points: Points
    unknown: Mapping[str, Mask]
    """By column, the rows with an unseen category, or with a missing value where training had none."""
    imputed: ImputedValues | None = None
    """The unknown values that `points` has training means for. None if there are none."""


@dataclass(frozen=True)
class Recipe:
    features: Sequence[str]
    encoders: Mapping[str, ColumnEncoder] = field(default_factory=dict)
    """By column. A plain numeric column has no entry, so that a wide table needs no object for each column."""
    spelling: Spelling = "loose"
    means: Vector | None = None
    """The training mean of each feature. An unknown value is encoded as these, or as 0 if they are None."""

    @classmethod
    def learn(cls, columns: RawColumns, spelling: Spelling, weights: Vector | None = None) -> Self:
        """Learn the encoding of `columns`. A row with a weight of k counts as k copies of that row."""
        encoders: dict[str, ColumnEncoder] = {}
        for name in dict.fromkeys((*columns.with_missing_values, *columns.notations)):
            encoder = create_numeric_encoder(name, columns.notations.get(name)).learn(columns, weights)
            if encoder != NumericEncoder(name):
                encoders[name] = encoder
        for name in columns.categorical:
            encoders[name] = CategoricalEncoder.learn(name, columns, weights, spelling)
        for name in columns.texts:
            encoders[name] = TextEncoder.learn(name, columns, weights)
        if not encoders:
            return cls(columns.names, encoders, spelling)

        encoders = {name: encoders[name] for name in columns.names if name in encoders}
        features = []
        for name in columns.names:
            features += encoders[name].features if name in encoders else [name]
        name_counts = Counter([*features, *columns.categorical, *columns.texts])
        if len(name_counts) < name_counts.total():
            [(duplicate, _)] = name_counts.most_common(1)
            raise InvalidData(
                f"Encoding gives the name {format_value(duplicate)} twice. Rename the column that has '=' in it."
            )
        return cls(features, encoders, spelling)

    @cached_property
    def columns(self) -> Sequence[str]:
        """The names of the source columns, in the order of their features."""
        return list(self.feature_indices) if self.encoders else self.features

    @cached_property
    def feature_indices(self) -> Mapping[str, Sequence[int]]:
        """By column, the indices of its features in a point."""
        if not self.encoders:
            return _SingleFeatureIndices(NameIndex(self.features))
        sources = {feature: name for name, encoder in self.encoders.items() for feature in encoder.features}
        indices = {feature: index for index, feature in enumerate(self.features)}
        columns = dict.fromkeys(sources.get(feature, feature) for feature in self.features)
        return {name: [indices[feature] for feature in self.get_encoder(name).features] for name in columns}

    @cached_property
    def categories(self) -> Mapping[str, CategoricalEncoder]:
        """The encoders of the categorical columns."""
        return {name: encoder for name, encoder in self.encoders.items() if isinstance(encoder, CategoricalEncoder)}

    @cached_property
    def texts(self) -> Mapping[str, TextEncoder]:
        """The encoders of the columns of free text."""
        return {name: encoder for name, encoder in self.encoders.items() if isinstance(encoder, TextEncoder)}

    @cached_property
    def text_features(self) -> Indices:
        """The indices of the features of `texts`."""
        return np.array([index for name in self.texts for index in self.feature_indices[name]], np.intp)

    @cached_property
    def missing_indicators(self) -> Mapping[int, int]:
        """Maps the index of each numeric feature that has a fill to the index of its missing-value indicator."""
        indicators = {}
        for name, encoder in self.encoders.items():
            if encoder.numeric_offset is not None and encoder.fill is not None:
                indices = self.feature_indices[name]
                indicators[indices[encoder.numeric_offset]] = indices[encoder.indicators[MISSING]]
        return indicators

    @cached_property
    def numeric_fills(self) -> Mapping[int, float]:
        """Maps the index of each numeric feature that has a fill to that fill."""
        return {
            self.feature_indices[name][encoder.numeric_offset]: float(encoder.fill)
            for name, encoder in self.encoders.items()
            if encoder.numeric_offset is not None and encoder.fill is not None
        }

    @cached_property
    def is_identity(self) -> bool:
        """Whether the features are exactly the parsed columns."""
        return not self.texts and not any(encoder.indicators for encoder in self.encoders.values())

    @property
    def requires_text(self) -> bool:
        """Whether a tensor of numbers cannot carry the values of some column."""
        return any(encoder.requires_text for encoder in self.encoders.values())

    def get_encoder(self, column: str) -> ColumnEncoder:
        return self.encoders.get(column) or NumericEncoder(column)

    def get_indicator_features(self, column: str) -> Mapping[str, int]:
        """Return the index of the 0/1 feature of each category of `column`. A numeric column has at most `missing`."""
        indices = self.feature_indices[column]
        return {category: indices[offset] for category, offset in self.get_encoder(column).indicators.items()}

    def find_numeric_features(self) -> Indices:
        """Return the indices of the features that are neither indicators nor words."""
        indicators = [index for name in self.encoders for index in self.get_indicator_features(name).values()]
        return np.delete(np.arange(len(self.features)), [*indicators, *self.text_features.tolist()])

    def find_source_columns(self, is_selected: Mask) -> Sequence[str]:
        """Return the columns that have a feature for which `is_selected` is true."""
        if is_selected.all():
            return self.columns
        if not self.encoders:
            return take_names(self.features, np.flatnonzero(is_selected))
        flags = is_selected.tolist()
        return [name for name, indices in self.feature_indices.items() if any(flags[index] for index in indices)]

    def count_encoded_cells(self, columns: RawColumns) -> int:
        """Return how many numbers `encode(columns)` stores."""
        return count_stored_cells((columns.row_count, len(self.features)), columns.count_values())

    def encode(self, columns: RawColumns) -> EncodedRows:
        """Encode `columns`, which are in the recipe's order. The features of an absent column are 0."""
        if self.is_identity and not columns.with_missing_values and len(columns.names) == len(self.features):
            return EncodedRows(make_points(_take_columns(columns.numbers, columns.matrix_indices)), {})

        shape = (columns.row_count, len(self.features))
        is_sparse = should_store_sparse(shape, columns.count_values())
        builder = SparseMatrixBuilder(shape) if is_sparse else DenseMatrixBuilder(shape)
        needs_encoder = {*self.encoders, *columns.with_missing_values}
        copied = {
            index: self.feature_indices[name][0]
            for index, name in enumerate(columns.names)
            if name not in needs_encoder
        }
        builder.copy_columns(
            columns.numbers, columns.matrix_indices[list(copied)], np.array(list(copied.values()), np.intp)
        )

        unknown = {}
        imputed = {}
        for name in filter(needs_encoder.__contains__, columns.names):
            indices = self.feature_indices[name]
            is_unknown = self.get_encoder(name).encode(columns, builder, indices)
            if is_unknown is None or not is_unknown.any():
                continue
            unknown[name] = is_unknown
            if self.means is not None:
                builder.fill_rows(np.flatnonzero(is_unknown), indices, self.means[list(indices)])
                imputed[indices[0]] = is_unknown
        return EncodedRows(builder.build_points(), unknown, ImputedValues(imputed) if imputed else None)


@dataclass(frozen=True)
class _SingleFeatureIndices(Mapping[str, Sequence[int]]):
    """`Recipe.feature_indices` when each column is one feature."""

    name_index: NameIndex

    def __len__(self) -> int:
        return len(self.name_index)

    def __iter__(self) -> Iterator[str]:
        return iter(self.name_index)

    def __getitem__(self, name: str) -> Sequence[int]:
        return [self.name_index[name]]


def _take_columns(numbers: Matrix | sparse.sparray, indices: Indices) -> Matrix | sparse.sparray:
    """Return `numbers[:, indices]`, without a copy if that is all of `numbers` or is contiguous in memory."""
    is_consecutive = (np.diff(indices) == 1).all()
    if not isinstance(numbers, np.ndarray):
        return numbers if is_consecutive and len(indices) == numbers.shape[1] else numbers[:, indices]
    if not is_consecutive:
        return numbers.T[indices].T if is_column_major(numbers) else numbers.take(indices, axis=1)
    view = numbers[:, indices[0] : indices[-1] + 1]
    return view if view.flags.forc else view.copy()
