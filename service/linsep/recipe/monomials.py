"""The products of numeric columns that a polynomial of degree 2 or more adds to the features.

Shapes use n rows, c columns that are factors, and p products. A factor is a column's value minus its center. With an
intercept the centers do not change the set of polynomials, but they keep the products small and far from collinear.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from flint import fmpz_poly

from linsep.errors import InvalidData, TooLarge
from linsep.errors.messages import format_count, format_value
from linsep.numerics import rationals
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import DensePoints, ExactValues, IntegerColumn, Points
from linsep.recipe.names import format_joint_name
from linsep.recipe.recipe import Recipe

MAX_TERMS = 10_000
"""The limit on the numeric columns plus their products."""
MAX_CELLS = 100_000_000
"""The expanded rows are dense, and this many values take 800 MB."""
# The largest magnitude of each product must be within this factor of 1, so that its variance is a normal double.
_MAX_MAGNITUDE = 1e150
# The relative error of one rounding, with room for the rounding of the error bound itself.
_ROUNDING = 2.0**-53 * (1 + 2.0**-20)
_UNDERFLOW = 2.0**-1074


@dataclass(frozen=True)
class Monomials:
    """Products of the numeric columns of `recipe`."""

    recipe: Recipe
    products: Sequence[tuple[str, ...]]
    """The columns of each product, each repeated as often as its exponent."""
    centers: Mapping[str, float]
    """The center of each column for which it is not 0."""

    @classmethod
    def learn(cls, points: Points, recipe: Recipe, degree: int, intercept: bool) -> Self:
        """Return products that, with the features, span the polynomials of `degree` on `points`.

        On a column with v distinct values, each power from v on is a combination of the lower ones, and is omitted.
        Without an intercept, 0 counts as one of the values, and there are no centers.
        """
        features = recipe.find_numeric_features()
        if not points.can_densify and len(features) ** 2 > 2 * MAX_TERMS:
            _check_size(points, degree, [degree] * len(features))
        sorted_columns = np.sort(points.take_columns(features).to_array().T, axis=1)
        is_first = np.ones(sorted_columns.shape, bool)
        np.not_equal(sorted_columns[:, 1:], sorted_columns[:, :-1], out=is_first[:, 1:])
        if intercept:
            max_exponents = (is_first.sum(axis=1) - 1).tolist()
        else:
            max_exponents = (is_first & (sorted_columns != 0)).sum(axis=1).tolist()
        _check_size(points, degree, max_exponents)

        names = [recipe.features[feature] for feature in features.tolist()]
        products = list(_generate_products(dict(zip(names, max_exponents, strict=True)), degree))
        factors = {*product for product in products} if intercept else set()
        columns = zip(names, sorted_columns, is_first, strict=True)
        centers = {name: _choose_center(values[mask]) for name, values, mask in columns if name in factors}
        return cls(recipe, products, {name: center for name, center in centers.items() if center})

    @cached_property
    def names(self) -> list[str]:
        return list(map(format_joint_name, self.products))

    @cached_property
    def columns(self) -> list[str]:
        """The columns that are factors."""
        return list(dict.fromkeys([*product for product in self.products]))

    @cached_property
    def features(self) -> Indices:
        """(c,): the feature that holds the value of each of `columns`."""
        return np.array([self.recipe.feature_indices[column][0] for column in self.columns], np.intp)

    @cached_property
    def center_values(self) -> Vector:
        """(c,)."""
        return np.array([self.centers.get(column, 0.0) for column in self.columns])

    @cached_property
    def factor_indices(self) -> Indices:
        """(degree, p): each product's indices in `columns`, padded with c, which stands for a factor of 1."""
        positions = {column: index for index, column in enumerate(self.columns)}
        indices = np.full((max(map(len, self.products)), len(self.products)), len(positions), np.intp)
        for index, product in enumerate(self.products):
            indices[: len(product), index] = [positions[column] for column in product]
        return indices

    def evaluate(self, values: Matrix) -> Matrix:
        """Return the products (p, n) of `values` (n, c), multiplied from left to right."""
        factors = self._compute_factors(values)
        products: Matrix = factors[self.factor_indices[0]]
        for indices in self.factor_indices[1:]:
            products *= factors[indices]
        return products

    def compute_error_bounds(self, values: Matrix) -> Matrix:
        """Return (p, n): a bound on the distance of `evaluate` from the exact products of the shortest decimals."""
        factors = np.abs(self._compute_factors(values))
        centers = np.abs(self.center_values)[:, None]
        # The value and the center each differ from their decimals, and their difference is rounded.
        factor_errors = np.zeros(factors.shape)
        factor_errors[:-1] = _ROUNDING * (np.abs(values.T) + np.where(centers > 0, centers + factors[:-1], 0))
        factor_errors[:-1] += 2 * _UNDERFLOW
        first, *others = self.factor_indices
        products = factors[first]
        errors: Matrix = factor_errors[first]
        for indices in others:
            errors *= factors[indices] + factor_errors[indices]
            errors += products * factor_errors[indices]
            products *= factors[indices]
            errors += _ROUNDING * products + 4 * _UNDERFLOW
        # A factor is 0 only if the value equals the center, so that the exact product is 0 too.
        errors[(factors == 0)[self.factor_indices].any(axis=0)] = 0
        return errors

    def expand_points(self, points: Points) -> Points:
        """Return `points` with the products appended, and with access to their exact values."""
        source = points.to_array()
        array = np.vstack([source.T, self.evaluate(source[:, self.features])]).T
        return DensePoints(array, ExactValues.from_source(_ExactProducts(self, source), array.shape))

    def check_magnitudes(self, points: Points) -> None:
        """Raise InvalidData if some product can overflow on `points`, or underflows on all of them."""
        if not self.products:
            return
        values = points.take_columns(self.features).to_array()
        with np.errstate(all="ignore"):
            exponents = np.log10(np.abs(self._compute_factors(values)).max(axis=1))[self.factor_indices].sum(axis=0)
        index = int(np.abs(exponents).argmax())
        if not abs(exponents[index]) <= math.log10(_MAX_MAGNITUDE):
            raise InvalidData(
                f"The product {format_value(self.names[index])} reaches about 1e{exponents[index]:.0f}; expected a "
                f"magnitude from {1 / _MAX_MAGNITUDE:g} to {_MAX_MAGNITUDE:g}. Rescale its columns, or lower degree."
            )

    def _compute_factors(self, values: Matrix) -> Matrix:
        """Return (c + 1, n). The last row is 1."""
        factors = np.ones((len(self.columns) + 1, len(values)))
        np.subtract(values.T, self.center_values[:, None], out=factors[:-1])
        return factors


@dataclass(frozen=True)
class _ExactProducts:
    """The `ExactSource` of expanded points, whose columns are those of `source` and then the products."""

    monomials: Monomials
    source: Matrix

    def scale_to_integers(self, rows: Indices, columns: Indices) -> list[IntegerColumn]:
        source = self.source[rows]
        monomials = self.monomials
        cache: dict[tuple[str, ...], IntegerColumn] = {}

        def compute_product(product: tuple[str, ...]) -> IntegerColumn:
            if product in cache:
                return cache[product]
            if len(product) == 1:
                values = source[:, monomials.recipe.feature_indices[product[0]][0]]
                cache[product] = rationals.scale_differences(values, monomials.centers.get(product[0], 0.0))
            else:
                left, left_denominator = compute_product(product[:-1])
                right, right_denominator = compute_product(product[-1:])
                cache[product] = (left * right, left_denominator * right_denominator)
            return cache[product]

        feature_count = source.shape[1]
        return [
            rationals.scale_to_integers(source[:, column])
            if column < feature_count
            else compute_product(monomials.products[column - feature_count])
            for column in columns.tolist()
        ]

    def compute_error_bounds(self, rows: Indices, columns: Indices) -> Matrix:
        product_errors = self.monomials.compute_error_bounds(self.source[np.ix_(rows, self.monomials.features)])
        errors: Matrix = np.vstack([np.zeros((self.source.shape[1], len(rows))), product_errors])[columns].T
        return errors


def _check_size(points: Points, degree: int, max_exponents: Sequence[int]) -> None:
    """Raise TooLarge before any product is listed. The counts are the coefficients of a generating function."""
    counts = fmpz_poly([1])
    for max_exponent, column_count in Counter(min(exponent, degree) for exponent in max_exponents).items():
        counts = counts.mul_low(fmpz_poly([1] * (max_exponent + 1)).pow_trunc(column_count, degree + 1), degree + 1)
    product_count = int(sum(counts.coeffs()[2:]))
    term_count = len(max_exponents) + product_count
    subject = f"degree={degree} on {format_count(len(max_exponents), 'numeric column')} gives {term_count:,} terms"
    remedy = "Lower degree, or name fewer columns in features."
    if product_count and term_count > MAX_TERMS:
        raise TooLarge(f"{subject}, over the limit of {MAX_TERMS:,}. {remedy}")
    cell_count = len(points) * (points.feature_count + product_count)
    if product_count and cell_count > MAX_CELLS:
        raise TooLarge(
            f"{subject}. With {len(points):,} rows that is {cell_count:,} cells, over the limit of {MAX_CELLS:,}. "
            f"{remedy}"
        )


def _generate_products(max_exponents: Mapping[str, int], degree: int) -> Iterator[tuple[str, ...]]:
    """Yield the products of 2 to `degree` factors, by degree and then in the lexicographic order of the columns."""
    columns = [column for column, max_exponent in max_exponents.items() if max_exponent]
    suffixes = {column: columns[index:] for index, column in enumerate(columns)}
    products: list[tuple[str, ...]] = [(column,) for column in columns]
    for _ in range(degree - 1):
        products = [
            (*product, column)
            for product in products
            for column in suffixes[product[-1]]
            if product.count(column) < max_exponents[column]
        ]
        yield from products


def _choose_center(values: Vector) -> float:
    """Return the rounded median of the sorted distinct `values`, or 0 if that is near it.

    So neither the order of the rows nor their weights affect it, and a sentinel does not.
    """
    last = len(values) - 1
    median = values.item(last // 2) / 2 + values.item((last + 1) // 2) / 2
    spread = values.item(last - last // 4) - values.item(last // 4)
    if abs(median) <= spread / 2:
        return 0.0
    return round(median, -math.floor(math.log10(spread)))
