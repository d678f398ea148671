"""The term of a polynomial's products. Its part of degree 1 is in the linear term."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linsep.model.terms.base import find_imputed_cells
from linsep.model.terms.joint import JointTerm
from linsep.numerics.arrays import Matrix
from linsep.numerics.floats import EPSILON
from linsep.points import Points
from linsep.recipe import NumericEncoder, sql
from linsep.recipe.missing_values import ImputedValues
from linsep.recipe.monomials import Monomials

# Products are evaluated in blocks of rows with about this many values, which fit in the CPU cache.
_BLOCK_SIZE = 1 << 16


class PolynomialTerm(JointTerm):
    """One joint effect for each product: a weight times that product. One with an imputed factor gives its mean."""

    def __init__(self, monomials: Monomials, weights: Matrix, means: Matrix | None = None) -> None:
        """`weights` and `means` have shape (k, product count)."""
        super().__init__(monomials.recipe, monomials.products, np.zeros(weights.shape) if means is None else means)
        self.monomials = monomials
        self._weights = weights

    @property
    def coefficients(self) -> Matrix:
        return self._weights

    @property
    def derived_feature_count(self) -> int:
        """Each factor of each product."""
        return self.monomials.factor_indices.size

    def evaluate_effects(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        contributions: Matrix = self.monomials.evaluate(self._take_values(points)).T[:, :, None] * self._weights.T
        is_imputed = find_imputed_cells(imputed, self.monomials.features, len(points))
        if is_imputed is None:
            return contributions
        # The padding of `factor_indices` is never imputed.
        has_imputed_factor = np.pad(is_imputed, ((0, 0), (0, 1)))[:, self.monomials.factor_indices].any(axis=1)
        return np.where(has_imputed_factor[:, :, None], self.means.T, contributions)

    def compute_scores(self, points: Points, imputed: ImputedValues | None) -> Matrix:
        if imputed is not None:
            return super().compute_scores(points, imputed)
        values = self._take_values(points)
        block_rows = max(_BLOCK_SIZE // self._weights.shape[1], len(self._weights))
        scores = np.empty((len(values), len(self._weights)))
        for start in range(0, len(values), block_rows):
            rows = slice(start, start + block_rows)
            scores[rows] = (self._weights @ self.monomials.evaluate(values[rows])).T
        return scores

    def build_effect(self, effect_index: int, score_index: int) -> dict[str, Any]:
        return {"weight": self._weights.item(score_index, effect_index)}

    def bound_rounding_errors(self, points: Points) -> Matrix:
        values = self._take_values(points)
        term_count = points.feature_count + self._weights.shape[1] + 2
        summation_errors = term_count * EPSILON * np.abs(self.monomials.evaluate(values))
        errors = summation_errors + self.monomials.compute_error_bounds(values)
        bounds: Matrix = 2 * (np.abs(self._weights) @ errors).T
        return bounds

    def render_sql(self, context: sql.Context, averages_unknown: bool) -> Iterator[sql.Expression]:
        """The factors are multiplied in the order of `Monomials.evaluate`, so each product is the same double."""
        factors = {column: self._render_factor(column, context) for column in self.monomials.columns}
        for columns, weight, mean in zip(self.effect_columns, self._weights[0], self.means[0], strict=True):
            product = factors[columns[0]]
            for column in columns[1:]:
                product = sql.fill_template(":product * :factor", product=product, factor=factors[column])
            effect = sql.fill_template(":weight * :product", weight=weight, product=product)
            yield (
                sql.fill_template("COALESCE(:effect, :mean)", effect=effect, mean=mean) if averages_unknown else effect
            )

    def _render_factor(self, column: str, context: sql.Context) -> sql.Expression:
        """Return the value minus its center. A missing value is the fill, or NULL if there is none."""
        encoder = self.recipe.get_encoder(column)
        assert isinstance(encoder, NumericEncoder)
        branches = encoder.render_missing_branches(context, encoder.fill)
        value = sql.cast_to_double(sql.render_case(branches, encoder.render_value(context)))
        center = self.monomials.centers.get(column)
        return sql.fill_template(":value - :center", value=value, center=center) if center else value

    def _take_values(self, points: Points) -> Matrix:
        return points.take_columns(self.monomials.features).to_array()
