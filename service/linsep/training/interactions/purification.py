"""Moves from each table to the effects of its two columns what those can carry (Lengerich and others 2020).

That is the table's least-squares projection, over the training rows, onto the functions of one axis alone. What remains
has a mean of 0 at each level of either axis. No score of a training row changes.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from linsep.model import AdditiveModel, Axis, AxisLocator, Curve, CurveTerm, LinearTerm, Table, TableTerm
from linsep.numerics.arrays import Indices, Mask, Matrix, Vector
from linsep.recipe import Recipe
from linsep.recipe.dataset import Dataset
from linsep.schemas.options import ProgramOptions
from linsep.training.features.design import DesignMatrix, resolve_directions
from linsep.training.features.tables import build_steps

# Singular values of the normal equations below this fraction of the largest are taken for 0.
RANK_TOLERANCE = 1e-11
# A constrained curve's rise over each segment grows by this fraction of the magnitude of the column's tables. Where the
# two cancel, rounding would otherwise decide the direction of their sum.
MONOTONICITY_MARGIN = 1e-11


def purify_tables(model: AdditiveModel, data: Dataset, options: ProgramOptions) -> AdditiveModel:
    """The curve of a column in `increasing` or `decreasing` takes only as much as keeps it monotone."""
    if not model.tables:
        return model
    design = replace(DesignMatrix.without_curves(data, options), directions=resolve_directions(data, options))
    weights = data.normalize_weights()
    axes = list(dict.fromkeys(axis for table in model.tables for axis in table.axes))
    segments, fractions = AxisLocator(data.recipe, axes).locate_points(data.points)
    marginals = {axis: np.zeros((axis.level_count, model.score_count)) for axis in axes}
    tables = []
    for table in model.tables:
        indices = [axes.index(axis) for axis in table.axes]
        gram = _compute_cell_gram(table, segments[:, indices], fractions[:, indices], weights)
        directions = [design.get_direction(column) for column in table.columns]
        first, second = _project_table(table, gram, directions)
        tables.append(replace(table, values=table.values - first[:, None] - second[None, :]))
        margin = MONOTONICITY_MARGIN * np.abs(table.values).max()
        for axis, marginal, direction in zip(table.axes, (first, second), directions, strict=True):
            marginals[axis] += marginal + margin * direction * np.arange(len(marginal))[:, None]
    purified = _add_marginals(model, data.recipe, marginals)
    return replace(purified, joint_terms=[TableTerm(data.recipe, tables)])


def _compute_cell_gram(table: Table, segments: Indices, fractions: Matrix, weights: Vector) -> sparse.csr_array:
    """Return W' diag(weights) W, where W (rows, cells) interpolates `table` at `segments` and `fractions` (rows, 2)."""
    first_count, second_count, _ = table.values.shape
    corners = (segments @ [second_count, 1])[:, None] + [0, 1, second_count, second_count + 1]
    s, t = fractions.T
    values = np.column_stack([(1 - s) * (1 - t), (1 - s) * t, s * (1 - t), s * t]) * np.sqrt(weights)[:, None]
    shape = (len(weights), first_count * second_count)
    interpolation = sparse.csr_array((values.ravel(), corners.ravel(), np.arange(0, values.size + 1, 4)), shape)
    return sparse.csr_array(interpolation.T @ interpolation)


def _project_table(table: Table, gram: sparse.csr_array, directions: list[float]) -> tuple[Matrix, Matrix]:
    """Return the functions of each axis, of shape (levels, k), whose sum is nearest to `table`."""
    first_count, second_count, score_count = table.values.shape
    bases = []
    is_nonnegative: list[bool] = []
    for axis, direction in zip(table.axes, directions, strict=True):
        basis = np.column_stack([build_steps(axis, direction), np.ones(axis.level_count)])
        bases.append(basis)
        is_nonnegative += (bool(direction) and index < len(axis.knots) - 1 for index in range(basis.shape[1]))
    functions = np.hstack([np.repeat(bases[0], second_count, axis=0), np.tile(bases[1], (first_count, 1))])
    weighted = (gram @ functions).T
    right_hand_sides = weighted @ table.values.reshape(-1, score_count)
    coefficients = _solve_normal_equations(weighted @ functions, right_hand_sides, np.array(is_nonnegative))
    first, second = np.split(coefficients, [bases[0].shape[1]])
    return bases[0] @ first, bases[1] @ second


def _solve_normal_equations(matrix: Matrix, right_hand_sides: Matrix, is_nonnegative: Mask) -> Matrix:
    """Return the solution of least norm. A negative coefficient among `is_nonnegative` is fixed at 0, repeatedly."""
    is_free = np.ones(len(matrix), bool)
    while True:
        solution = np.zeros(right_hand_sides.shape)
        free_matrix = matrix[np.ix_(is_free, is_free)]
        solution[is_free] = np.linalg.lstsq(free_matrix, right_hand_sides[is_free], RANK_TOLERANCE)[0]
        minima = np.where(is_nonnegative, solution.min(axis=1), 0)
        if minima.min() >= 0:
            return solution
        is_free[minima.argmin()] = False


def _add_marginals(model: AdditiveModel, recipe: Recipe, marginals: Mapping[Axis, Matrix]) -> AdditiveModel:
    """Add each function (levels, k) of `marginals` to the effect of its column. A numeric column then has a curve."""
    weights = model.a.copy()
    curves = {curve.feature: curve for curve in model.curves}
    for axis, marginal in marginals.items():
        features = recipe.feature_indices[axis.column]
        if not axis.knots:
            weights[:, features] += marginal[axis.list_category_levels(recipe.categories[axis.column].values)].T
            continue
        feature = features[0]
        addend = Curve(feature, np.array(axis.knots), marginal[: len(axis.knots)].T)
        if axis.has_extra_level:
            at_fill = addend.evaluate(np.array([recipe.numeric_fills[feature]]))[0]
            weights[:, recipe.missing_indicators[feature]] += marginal[-1] - at_fill
        # The axis of a column without a curve spans all of its training values.
        curve = curves.get(feature) or Curve(feature, addend.knots, np.outer(weights[:, feature], addend.knots))
        weights[:, feature] = 0.0
        knots = np.union1d(curve.knots, addend.knots)
        curves[feature] = Curve(feature, knots, (curve.evaluate(knots) + addend.evaluate(knots)).T)
    curve_terms = [CurveTerm([curves[feature] for feature in sorted(curves)], len(recipe.features))] if curves else []
    return replace(model, terms=[LinearTerm(weights), *curve_terms])
