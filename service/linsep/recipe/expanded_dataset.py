"""A data set for `degree` 2 or more. Training and the proofs treat each product as one more numeric column."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value
from linsep.numerics.arrays import Mask
from linsep.points import make_points
from linsep.recipe.dataset import Dataset
from linsep.recipe.monomials import Monomials


@dataclass(frozen=True, kw_only=True)
class ExpandedDataset(Dataset):
    """Its `points` and its `recipe` have the features of the source data set, followed by the products."""

    monomials: Monomials
    degree: int
    intercept: bool

    def drop_products(self) -> Dataset:
        return self._source

    @cached_property
    def _source(self) -> Dataset:
        recipe = self.monomials.recipe
        points = make_points(np.array(self.points.to_array()[:, : len(recipe.features)]))
        return Dataset(**_get_fields(self, points=points, recipe=recipe))

    def resolve_column(self, option: str, reference: str | int) -> str:
        return self.drop_products().resolve_column(option, reference)

    def split_fold(self, held_out: Mask) -> tuple[Dataset, Dataset]:
        """The products and their centers are learned from the training rows, like the recipe."""
        training, test = self.drop_products().split_fold(held_out)
        monomials = Monomials.learn(training.points, training.recipe, self.degree, self.intercept)
        return (
            append_products(training, monomials, self.degree, self.intercept),
            append_products(test, monomials, self.degree, self.intercept),
        )


def expand_dataset(data: Dataset, degree: int, intercept: bool) -> Dataset:
    """Return `data` with the products of a polynomial of `degree`, or `data` itself if there are none."""
    if degree == 1:
        return data
    monomials = Monomials.learn(data.points, data.recipe, degree, intercept)
    monomials.check_magnitudes(data.points)
    return append_products(data, monomials, degree, intercept)


def append_products(data: Dataset, monomials: Monomials, degree: int, intercept: bool) -> Dataset:
    if not monomials.products:
        return data
    features = [*data.features, *monomials.names]
    used_names = {*data.features, *data.recipe.columns}
    for name in monomials.names:
        if name in used_names:
            raise InvalidData(
                f"degree={degree} gives the name {format_value(name)} twice. Rename the column that has ':' in it."
            )
        used_names.add(name)
    recipe = replace(data.recipe, features=features, means=None)
    expanded = _get_fields(data, points=monomials.expand_points(data.points), recipe=recipe)
    return ExpandedDataset(**expanded, monomials=monomials, degree=degree, intercept=intercept)


def _get_fields(data: Dataset, **changes: Any) -> dict[str, Any]:
    return {field.name: getattr(data, field.name) for field in fields(Dataset)} | changes
