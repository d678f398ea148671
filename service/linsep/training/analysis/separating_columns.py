"""Finds the columns that separate classes by themselves. One that determines most of a class may leak the label.

This runs outside the solver, for a fit's diagnostics and for the analysis of separation. A *column* is one of the
input table, which the recipe encodes as *features*: its numeric value, or a 0/1 indicator for each category. It
separates classes in one of two ways:

- A category occurs in some classes and never in the others.
- A *cut*, a threshold on its value, has no class with rows on both sides. Rows may lie on the cut itself.

With two classes, that *determines* the label of each row that has the category, or is not on the cut.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.recipe.dataset import Dataset
from linsep.separability import ClassRanges, Cuts, find_separating_cuts

# A leaking column determines the label of at least this fraction of a class.
MIN_LEAKED_FRACTION = 0.5
# In a class of fewer rows than this, a column can do that by chance.
MIN_CLASS_SIZE = 15


@dataclass(frozen=True)
class ColumnSeparation:
    """One separating category or cut of `column`. Exactly one of `category` and `cut` is set."""

    column: str
    category: str | None
    cut: float | None
    classes: Mask
    """Shape (classes,): the classes that have the category, or are above the cut."""
    row_counts: Indices
    """Shape (classes,): the number of rows that have the category, or whose value differs from the cut."""
    is_complete: bool
    """Whether the column determines every label: each of its categories occurs in one class, or it has a cut with no
    row on it between each two consecutive classes."""


def find_leaking_columns(data: Dataset, intercept: bool) -> list[str]:
    """Return the columns whose separations together determine the label of at least MIN_LEAKED_FRACTION of a class.

    With three or more classes only complete separation counts, since isolating one class is common.
    """
    class_sizes = data.class_sizes
    if len(data.recipe.columns) < 2 or class_sizes.min() < MIN_CLASS_SIZE:
        return []
    class_fractions: dict[str, Vector] = defaultdict(lambda: np.zeros(len(class_sizes)))
    for separation in find_separating_columns(data, intercept, MIN_LEAKED_FRACTION):
        if len(class_sizes) == 2 or separation.is_complete:
            class_fractions[separation.column] += separation.row_counts / class_sizes
    return [column for column, fractions in class_fractions.items() if fractions.max() >= MIN_LEAKED_FRACTION]


def find_separating_columns(data: Dataset, intercept: bool, min_fraction: float = 0) -> Iterator[ColumnSeparation]:
    """Yield the separating categories, then the cuts of numeric columns with no missing values, then the other cuts.

    Without an `intercept`, a cut must be at 0. A cut of the first kind is omitted unless it determines `min_fraction`
    of some class, which saves describing each rare word.
    """
    recipe = data.recipe
    # Maps the index of each indicator feature to its column and category.
    indicators = {
        feature: (column, category)
        for column in recipe.encoders
        for category, feature in recipe.get_indicator_features(column).items()
    }
    # Maps the index of each numeric feature with imputed values to the index of its missing-value indicator.
    missing_indicators = recipe.missing_indicators
    # A word is not a column, and a rare one is often in a single class.
    text_features = set(recipe.text_features.tolist())
    cuts = find_separating_cuts(data.points, data.codes, len(data.classes), intercept)
    if indicator_features := sorted(indicators.keys() & cuts.features.tolist()):
        yield from _describe_categories(data, cuts.ranges, np.array(indicator_features), indicators)
    for feature, separation in _describe_cuts(cuts, min_fraction):
        if feature not in indicators and feature not in missing_indicators and feature not in text_features:
            yield replace(separation, column=data.features[feature])
    for feature, indicator in missing_indicators.items():
        # The indicator's coefficient can put the missing values on the cut, whatever is imputed for them.
        # The product converts the one column, dense or sparse, to a vector.
        indicator_values = data.points.take_columns(np.array([indicator])) @ np.ones(1)
        rows = np.flatnonzero(indicator_values == 0)
        values = data.points.take_columns(np.array([feature])).take_rows(rows)
        observed_cuts = find_separating_cuts(values, data.codes[rows], len(data.classes), intercept)
        for _, separation in _describe_cuts(observed_cuts):
            yield replace(separation, column=data.features[feature], is_complete=False)


def _describe_categories(
    data: Dataset, ranges: ClassRanges, features: Indices, indicators: Mapping[int, tuple[str, str]]
) -> Iterator[ColumnSeparation]:
    """Yield a separation for each of the indicator `features` whose category occurs in some classes but not in all.

    `indicators` maps a feature index to its column and category.
    """
    counts = ranges.count_unequal_rows(features, np.zeros(len(features)))
    single_class_features = features[np.count_nonzero(counts, axis=1) == 1]
    # For each column, the number of its categories that occur in exactly one class.
    single_class_counts = Counter(indicators[feature][0] for feature in single_class_features.tolist())
    # A category that a file only declares is in no row.
    is_present = ranges.maxima.max(axis=1) > 0
    category_counts = Counter(
        {column: is_present[data.recipe.feature_indices[column]].sum() for column in single_class_counts}
    )
    for feature, row_counts in zip(features.tolist(), counts, strict=True):
        column, category = indicators[feature]
        if row_counts.any() and not row_counts.all():
            is_complete = (
                column in data.recipe.categories and 0 < single_class_counts[column] == category_counts[column]
            )
            yield ColumnSeparation(column, category, None, row_counts > 0, row_counts, is_complete)


def _describe_cuts(cuts: Cuts, min_fraction: float = 0) -> Iterator[tuple[int, ColumnSeparation]]:
    """Yield the feature index of each cut that determines `min_fraction` of a class, and a description without name."""
    if not len(cuts.features):
        return
    class_sizes = cuts.ranges.class_sizes
    counts = cuts.ranges.count_unequal_rows(cuts.features, cuts.values)
    # A cut is strict if no row lies on it.
    is_strict = (counts == class_sizes).all(axis=1)
    strict_cut_counts = Counter(cuts.features[is_strict].tolist())
    for index in (counts >= min_fraction * class_sizes).any(axis=1).nonzero()[0].tolist():
        feature = cuts.features.item(index)
        is_complete = strict_cut_counts[feature] == len(class_sizes) - 1
        cut = cuts.values.item(index)
        yield feature, ColumnSeparation("", None, cut, cuts.above[index], counts[index], is_complete)
