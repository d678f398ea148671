"""A model's scores on its training rows, with bounds on their rounding errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from linsep import proof
from linsep.model import AdditiveModel, Scorer
from linsep.numerics.arrays import Indices, Matrix
from linsep.recipe.dataset import Dataset
from linsep.schemas.model import Model
from linsep.verification.claims import has_intercept

# Bounds the rounding error of a curve, relative to the sum of its absolute heights.
_CURVE_ROUNDING = 1e-12


@dataclass(frozen=True)
class TrainingScores:
    data: Dataset
    additive_model: AdditiveModel
    has_intercept: bool
    values: Matrix
    """Shape (rows, hyperplanes)."""
    error_bounds: Matrix
    """Shape (rows, hyperplanes). Two evaluations of a score in double precision differ by less."""

    @classmethod
    def compute(cls, model: Model, data: Dataset) -> Self:
        additive_model = Scorer.from_document(model).additive_model
        error_bounds = np.column_stack(
            [
                proof.compute_rounding_bound(data.points, a, b)
                for a, b in zip(additive_model.a, additive_model.b, strict=True)
            ]
        )
        for curve in additive_model.curves:
            error_bounds += _CURVE_ROUNDING * np.abs(curve.heights).sum(axis=1)
        for term in additive_model.joint_terms:
            error_bounds += term.bound_rounding_errors(data.points)
        return cls(data, additive_model, has_intercept(model), additive_model.compute_scores(data.points), error_bounds)

    def find_pair_rows(self, index: int) -> tuple[Indices, Indices]:
        """Return the rows of the two classes of hyperplane `index`, and their signs: +1 for its positive class."""
        assert self.additive_model.negative is not None
        is_positive = self.data.codes == self.additive_model.positive[index]
        rows = np.flatnonzero(is_positive | (self.data.codes == self.additive_model.negative[index]))
        return rows, np.where(is_positive[rows], 1, -1)
