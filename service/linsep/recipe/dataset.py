"""Labelled points in memory: the output of `tables` and the input of `training`."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value, format_values, suggest_name
from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import count_codes, replace_non_finite
from linsep.points import Points
from linsep.recipe import Origin, RawColumns, Recipe
from linsep.recipe.missing_values import ImputedValues
from linsep.recipe.vocabulary import Vocabulary
from linsep.schemas.base import Label
from linsep.schemas.model import Note


@dataclass(frozen=True)
class Dataset:
    points: Points
    recipe: Recipe
    """The encoding that produced `points`."""
    classes: Sequence[Label]
    """Sorted, and all of one type."""
    codes: Indices
    """Each row's index in `classes`."""
    weights: Vector | None = None
    """All positive."""
    margins: Vector | None = None
    row_numbers: Indices | None = None
    """Each row's 0-based index in the input. None if no row was dropped."""
    notes: Sequence[Note] = ()
    columns: RawColumns | None = None
    """The parsed columns of all input rows, from which a fold learns its recipe. None if they equal `points`."""
    origin: Origin = field(default_factory=Origin)
    filename: str | None = None
    groups: Indices | None = None
    """Each row's group index. The rows of a group stay in one fold."""
    folds: Indices | None = None
    """Each row's fold of `cv`, if the caller has assigned them."""
    column_indices: Sequence[int] = ()
    """The 0-based index in the table of each of the recipe's columns. Empty if those are the table's columns."""
    sha256: Future[str] | None = None
    """The digest of the uploaded bytes. For a large table it is computed while the solver runs."""
    implied_options: Mapping[str, Any] = field(default_factory=dict)
    """The options that the request omits, and that the table itself determined."""
    imputed: ImputedValues | None = None
    """For rows that an existing model evaluates, the unknown values that `points` has training means for."""

    @property
    def features(self) -> Sequence[str]:
        return self.recipe.features

    @cached_property
    def class_sizes(self) -> Indices:
        return count_codes(self.codes, len(self.classes))

    def get_input_rows(self, rows: Indices) -> Indices:
        """Return the indices that `rows` had in the input."""
        return rows if self.row_numbers is None else self.row_numbers[rows]

    def resolve_column(self, option: str, reference: str | int) -> str:
        """Return the column that `reference` denotes: an exact or case-insensitive name, or a 1-based position."""
        names = self.recipe.columns
        if reference in self.recipe.feature_indices:
            return str(reference)
        matches = [name for name in names if name.casefold() == str(reference).strip().casefold()]
        indices = self.column_indices or range(len(names))
        matches = matches or [
            name for name, index in zip(names, indices, strict=True) if str(index + 1) == str(reference)
        ]
        if len(matches) != 1:
            raise InvalidOption(
                f"{option}: {format_value(reference)} is not a column that the model uses. "
                f"Those are {format_values(names)}.{suggest_name(str(reference), names)}"
            )
        return matches[0]

    def normalize_weights(self) -> Vector:
        """Return the row weights, scaled to sum to 1."""
        if self.weights is None:
            return np.full(len(self.codes), 1 / len(self.codes))
        scaled: Vector = self.weights / self.weights.max()
        return scaled / float(scaled.sum())

    def compute_means(self) -> Vector:
        """Return the weighted mean of each feature."""
        with np.errstate(all="ignore"):
            means = self.points.statistics.means if self.weights is None else self.normalize_weights() @ self.points
            return replace_non_finite(means)

    def compute_standard_deviations(self, points: Points) -> Vector:
        """Return the weighted standard deviation of each column of `points`, which has this dataset's rows."""
        if self.weights is None:
            return points.standard_deviations
        return points.compute_standard_deviations(self.normalize_weights())

    def drop_products(self) -> Dataset:
        """Return the data set without the products of `degree`. Only an `ExpandedDataset` has any."""
        return self

    def take_rows(self, rows: Indices) -> Self:
        """Return the subset `rows`, with the same recipe."""
        return self._build_subset(rows, self.points.take_rows(rows), self.recipe)

    def reencode_columns(self, columns: RawColumns) -> Self:
        """Return the same rows with the recipe that is learned from `columns`, which has all the input rows."""
        selected = columns if self.row_numbers is None else columns.take_rows(self.row_numbers)
        recipe = Recipe.learn(selected, self.recipe.spelling, self.weights)
        return replace(self, points=recipe.encode(selected).points, recipe=recipe, columns=columns)

    def split_fold(self, held_out: Mask) -> tuple[Dataset, Dataset]:
        """Return the training rows and the held-out rows of a fold, with no leakage from the second to the first.

        The recipe is learned from the training rows alone, so its features may differ from this dataset's. A value
        that is unknown to it is encoded as the training mean.
        """
        training_rows = np.flatnonzero(~held_out)
        held_out_rows = np.flatnonzero(held_out)
        if self.columns is None:
            return self.take_rows(training_rows), self.take_rows(held_out_rows)
        training_columns = self.columns.take_rows(self.get_input_rows(training_rows))
        held_out_columns = self.columns.take_rows(self.get_input_rows(held_out_rows))
        weights = None if self.weights is None else self.weights[training_rows]
        recipe = Recipe.learn(training_columns, self.recipe.spelling, weights)
        training = self._build_subset(training_rows, recipe.encode(training_columns).points, recipe)
        recipe = replace(recipe, means=training.compute_means())
        encoded = recipe.encode(held_out_columns)
        return training, replace(self._build_subset(held_out_rows, encoded.points, recipe), imputed=encoded.imputed)

    def _build_subset(self, rows: Indices, points: Points, recipe: Recipe) -> Self:
        return replace(
            self,
            points=points,
            recipe=recipe,
            codes=self.codes[rows],
            weights=None if self.weights is None else self.weights[rows],
            margins=None if self.margins is None else self.margins[rows],
            groups=None if self.groups is None else self.groups[rows],
            folds=None,
            imputed=None if self.imputed is None else self.imputed.take_rows(rows),
            row_numbers=self.get_input_rows(rows),
        )


def find_positive_index(classes: Sequence[Label], positive: Label | None) -> int:
    """Return the index of `positive` in `classes`. It is matched like a table cell, or else case-insensitively."""
    if positive is None:
        return classes.index("H" if set(classes) == {"H", "M"} else max(classes))
    index = Vocabulary(classes, "loose").find_index(positive)
    if index is None:
        index = Vocabulary([str(label).lower() for label in classes], "exact").find_index(str(positive).lower())
    if index is None:
        raise InvalidOption(
            f"positive={format_value(positive)} is not one of the labels. They are {format_values(classes, 10)}."
        )
    return index
