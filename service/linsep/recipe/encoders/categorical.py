"""The one-hot encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from linsep.numerics.arrays import Mask, Vector
from linsep.recipe import sql
from linsep.recipe.columns import RawColumns
from linsep.recipe.encoders.base import ColumnEncoder, Point, format_feature_name
from linsep.recipe.encoders.categorical_sql import is_irregular_spelling, render_category_lookup
from linsep.recipe.matrix_builders import MatrixBuilder
from linsep.recipe.missing_values import choose_categorical_fill
from linsep.recipe.vocabulary import MatchRule, Vocabulary, format_category, merge_spellings
from linsep.schemas.effects import Effect
from linsep.schemas.reading import Spelling


@dataclass(frozen=True)
class CategoricalEncoder(ColumnEncoder):
    """One 0/1 feature for each of `values`. Any other value is unknown."""

    name: str
    values: Sequence[str]
    spelling: MatchRule
    fill: str | None = None
    """The element of `values` that represents a missing value, if training had any."""
    variants: Sequence[str] = ()
    """The training texts that match one of `values` by rules that SQL cannot express."""
    notation = None
    requires_text: ClassVar[bool] = True

    @classmethod
    def learn(cls, name: str, columns: RawColumns, weights: Vector | None, spelling: Spelling) -> Self:
        totals = columns.categorical[name].sum_weights(weights)
        present = [(format_category(value), total) for value, total in totals if value is not None]
        declared = [(format_category(value), 0.0) for value in columns.declared_categories.get(name, ())]
        values = sorted(set(merge_spellings([*present, *declared], spelling).values()))
        texts = {value.strip(" ") for value, _ in totals if isinstance(value, str)}.difference(values)
        variants = tuple(sorted(filter(is_irregular_spelling, texts)))
        if len(present) == len(totals):
            return cls(name, values, spelling, None, variants)
        fill = choose_categorical_fill(values)
        return cls(name, [*values, fill], spelling, fill, variants)

    @property
    def features(self) -> list[str]:
        return [format_feature_name(self.name, value) for value in self.values]

    @property
    def indicators(self) -> Mapping[str, int]:
        return self._vocabulary.exact_indices

    @property
    def numeric_offset(self) -> None:
        return None

    @property
    def one_hot_groups(self) -> list[Sequence[int]]:
        return [range(len(self.values))]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values, self.spelling)

    def accepts_text(self, text: str) -> bool:
        return True

    def find_category_index(self, value: object) -> int | None:
        """Return the index in `values` of the category that `value` matches. A `value` of None is missing."""
        category = self.fill if value is None else value
        return None if category is None else self._vocabulary.find_index(category)

    def encode(self, columns: RawColumns, builder: MatrixBuilder, indices: Sequence[int]) -> Mask:
        column = columns.categorical[self.name]
        value_features = [
            -1 if offset is None else indices[offset] for offset in map(self.find_category_index, column.values)
        ]
        row_features = np.array(value_features)[column.codes]
        is_unknown: Mask = row_features < 0
        known_rows = np.flatnonzero(~is_unknown)
        builder.set_ones(known_rows, row_features[known_rows])
        return is_unknown

    def encode_one(self, value: Any, point: Point, indices: Sequence[int]) -> bool:
        if type(value) is str:
            # Only an exact match: any other text may be a missing-value marker.
            offset = self._vocabulary.exact_indices.get(value)
        elif value is None or type(value) in (int, float, bool):
            offset = self.find_category_index(value)
        else:
            return False
        if offset is None:
            return False
        point[indices[offset]] = 1.0
        return True

    def build_effect(self, weights: Sequence[float]) -> dict[str, Any]:
        categories = dict(zip(self.values, weights, strict=True))
        if self.fill is None:
            return {"categories": categories}
        missing = categories.pop(self.fill)
        return {"categories": categories, "missing": missing}

    def extract_weights(self, effect: Effect) -> list[float]:
        categories = effect.categories or {}
        return [categories.get(value, effect.missing or 0.0) for value in self.values]

    def render_sql(
        self, weights: Sequence[float], context: sql.Context, missing_score: float | None, unknown_score: float | None
    ) -> sql.Expression:
        scores = dict(zip(self.values, weights, strict=True))
        return render_category_lookup(
            self.name, scores, self._vocabulary, self.variants, context.markers, missing_score, unknown_score
        )
