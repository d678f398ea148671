"""The coefficients that the data determine: each category is measured against a reference, and none is aliased."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value, format_values, suggest_name
from linsep.numerics.arrays import Indices
from linsep.points import Points
from linsep.recipe.dataset import Dataset
from linsep.solver import EstimableBasis, Problem, SolveContext
from linsep.training.features.design import DesignMatrix

# The information matrix is dense, and its factorizations are cubic in the number of features.
MAX_CODED_FEATURES = 1000


@dataclass(frozen=True)
class ReferenceCoding:
    """All indices are those of columns of the design matrix."""

    basis: EstimableBasis
    references: Indices
    aliased: Indices

    @classmethod
    def from_design(
        cls, design: DesignMatrix, problem: Problem, requested: Sequence[str], context: SolveContext
    ) -> Self:
        """`problem` is on the points of `design`. `requested` has items of the option `reference`."""
        chosen = _resolve_references(design.data, requested)
        by_column = _find_most_frequent_categories(design.data) | chosen
        # Without an intercept, the first of these keeps its coefficient. So the chosen ones come last.
        features = [by_column[key] for key in sorted(by_column, key=chosen.__contains__)]
        references = np.searchsorted(design.ramps.linear_features, features)
        others = np.delete(np.arange(problem.points.feature_count), references)
        candidates = others if design.intercept else np.append(others, references)
        basis = EstimableBasis.from_problem(problem, candidates, context)

        is_estimated = np.zeros(problem.points.feature_count, dtype=bool)
        is_estimated[basis.columns] = True
        for column, feature in chosen.items():
            if is_estimated[references[features.index(feature)]]:
                raise InvalidOption(
                    f"With intercept=false, every category of {format_value(column)} needs a coefficient, so none can "
                    "be its reference. Leave that column out of reference."
                )
        return cls(basis, np.sort(references[~is_estimated[references]]), others[~is_estimated[others]])


def can_code_features(points: Points) -> bool:
    return points.feature_count <= MAX_CODED_FEATURES


def _find_most_frequent_categories(data: Dataset) -> dict[str, int]:
    """Return the feature of greatest total weight in each set of categories. The first one wins a tie.

    The key is the column's name. A date has two sets, whose keys are the names of their first features.
    """
    recipe = data.recipe
    groups = {}
    for column, encoder in recipe.encoders.items():
        for offsets in encoder.one_hot_groups:
            key = column if column in recipe.categories else encoder.features[offsets[0]]
            groups[key] = [recipe.feature_indices[column][offset] for offset in offsets]
    if not groups:
        return {}
    # Sums of counts are exact, unlike those of normalized weights.
    totals = (np.ones(len(data.codes)) if data.weights is None else data.weights) @ data.points
    return {key: max(features, key=totals.__getitem__) for key, features in groups.items()}


def _resolve_references(data: Dataset, requested: Sequence[str]) -> dict[str, int]:
    """Return the feature of each item of `requested`, by column."""
    features: dict[str, int] = {}
    for item in requested:
        column, category = _split_reference(data, item)
        encoder = data.recipe.categories.get(column)
        if encoder is None:
            raise InvalidOption(
                f"reference={item}: the column {format_value(column)} is not categorical. List it in categorical, or "
                "leave it out of reference."
            )
        offset = encoder.find_category_index(category)
        if offset is None:
            raise InvalidOption(
                f"reference={item}: the column {format_value(column)} has no category {format_value(category)}. "
                f"It has {format_values(encoder.values)}.{suggest_name(category, encoder.values)}"
            )
        feature = data.recipe.feature_indices[column][offset]
        if features.setdefault(column, feature) != feature:
            raise InvalidOption(f"reference has two categories of the column {format_value(column)}. Give one.")
    return features


def _split_reference(data: Dataset, item: str) -> tuple[str, str]:
    """Return the column and the category of COLUMN=VALUE. Either may contain an equals sign."""
    columns = [column for column in data.recipe.categories if item.startswith(f"{column}=")]
    if columns:
        column = max(columns, key=len)
        return column, item[len(column) + 1 :]
    name, separator, category = item.partition("=")
    if not separator:
        raise InvalidOption(f"reference has {format_value(item)}; expected COLUMN=VALUE.")
    return data.resolve_column("reference", name), category
