"""The coefficients that diverge with either sign, depending on the direction of separation.

The directions of separation form a cone: the coefficient vectors that put no row on its wrong side. The coefficients
are those that `ridge=0` would report, since a redundant one could take either sign for no reason in the data.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from linsep.errors import TimeLimit
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import SeparabilityOptions
from linsep.separability import SeparationAnalysis
from linsep.solver import NumericalFailure, Outcome, SolveContext, find_sign_changes
from linsep.training.features.design import DesignMatrix
from linsep.training.methods.logistic.reference_coding import ReferenceCoding
from linsep.training.methods.programs.pairs import ClassPair

# The search may solve a linear program for each coefficient. It runs up to this many features, and this many values.
MAX_INDETERMINATE_FEATURES = 200
MAX_INDETERMINATE_CELLS = 5_000_000
# In orthonormal coordinates, a singular value or a component below this fraction of the largest is rounding error.
NULL_TOLERANCE = 1e-9


class IndeterminateCoefficients(NamedTuple):
    features: Indices
    has_intercept: bool


def find_indeterminate_coefficients(
    data: Dataset, options: SeparabilityOptions, pair: ClassPair, analysis: SeparationAnalysis, context: SolveContext
) -> IndeterminateCoefficients | None:
    """Return None unless the classes of `pair` are separated, and the search ends within its limits.

    Of the many pairs of three or more classes, only those that report `diverging` coefficients are searched.
    """
    if len(data.classes) > 2 and analysis.quasi is None:
        return None
    problem = pair.problem
    direction = analysis.quasi.direction if analysis.quasi else analysis.verdict.hyperplane
    row_count, feature_count = problem.points.shape
    if direction is None or feature_count > MAX_INDETERMINATE_FEATURES:
        return None
    if row_count * feature_count > MAX_INDETERMINATE_CELLS:
        return None
    on_boundary = analysis.quasi.on_boundary if analysis.quasi else np.zeros(row_count, dtype=bool)

    with suppress(TimeLimit), context.try_step("indeterminate-coefficients"):
        pair_data = data if row_count == len(data.codes) else data.take_rows(pair.rows)
        design = DesignMatrix.without_curves(pair_data, options)
        basis = ReferenceCoding.from_design(design, problem, (), context).basis
        rows = basis.build_signed_rows(problem.signs).T
        # The cone spans the directions that are 0 on all boundary rows.
        span = np.eye(basis.dimension)
        if on_boundary.any():
            span = null_space(np.linalg.qr(rows[on_boundary], mode="r"), NULL_TOLERANCE)
        margins = problem.compute_margins(direction)[~on_boundary]
        constraints = rows[~on_boundary] @ span * (margins.min() / margins)[:, None]
        if not (margins.min() > 0 and np.isfinite(constraints).all() and 0 < span.shape[1] <= len(margins)):
            raise NumericalFailure(Outcome.ILL_CONDITIONED)

        contrasts = basis.contrasts @ span
        can_diverge = np.linalg.norm(contrasts, axis=1) > NULL_TOLERANCE
        changes_sign = np.zeros(basis.dimension, dtype=bool)
        changes_sign[can_diverge] = find_sign_changes(constraints, contrasts[can_diverge], context)
        features = np.sort(basis.columns[changes_sign[: len(basis.columns)]])
        return IndeterminateCoefficients(features, basis.intercept and bool(changes_sign[-1]))
    return None
