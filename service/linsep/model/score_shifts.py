"""How far each effect moves the mean score of some rows from that of the training rows."""

import numpy as np

from linsep.model.additive import AdditiveModel
from linsep.model.feature_groups import FeatureGroups
from linsep.model.terms import ExplainedRows
from linsep.numerics.arrays import Matrix, Vector
from linsep.numerics.floats import replace_non_finite
from linsep.points import Points
from linsep.recipe import Recipe
from linsep.recipe.missing_values import ImputedValues

# The nonlinear terms are evaluated in blocks of rows with about this many values.
_BLOCK_SIZE = 1 << 18


def compute_score_shifts(model: AdditiveModel, recipe: Recipe, points: Points, imputed: ImputedValues | None) -> Vector:
    """Return the mean of each effect's reason: for the recipe's columns, and then for the model's joint effects.

    With several scores, return the root mean square over them, as for an importance.
    """
    row_weights = np.full(len(points), 1 / len(points))
    with np.errstate(all="ignore"):
        shifts = model.a * (row_weights @ points - recipe.means)
        _write_nonlinear_shifts(shifts, model, recipe, points, imputed)
        blocks = [FeatureGroups(recipe).sum_by_column(shifts)]
        for term in model.joint_terms:
            totals = sum(values.sum(axis=0) for _, values in term.iter_contributions(points, imputed))
            blocks.append(np.transpose(totals) / len(points) - term.means)
        shifts = replace_non_finite(np.hstack(blocks))
        if len(shifts) == 1:
            return shifts.ravel()
        if model.negative is None:
            shifts -= shifts.mean(axis=0)
        return replace_non_finite(np.hypot.reduce(shifts / np.sqrt(len(shifts)), axis=0))


def _write_nonlinear_shifts(
    shifts: Matrix, model: AdditiveModel, recipe: Recipe, points: Points, imputed: ImputedValues | None
) -> None:
    """Add to `shifts` (scores, features) those of the terms after the linear one."""
    terms = model.terms[1:]
    if not terms:
        return
    features = np.flatnonzero(np.any([term.find_used_features().any(axis=0) for term in terms], axis=0))
    selected = points.take_columns(features)
    block_rows = 1 + _BLOCK_SIZE // sum(term.derived_feature_count for term in terms)
    for start in range(0, len(points), block_rows):
        block = slice(start, start + block_rows)
        values = selected.slice_rows(block).to_array()
        block_imputed = None if imputed is None else imputed.take_rows(block)
        for score_index in range(model.score_count):
            rows = ExplainedRows(values, features, np.full(len(values), score_index), recipe.means, block_imputed)
            contributions = np.zeros(values.shape)
            for term in terms:
                term.write_contributions(contributions, rows)
            shifts[score_index, features] += contributions.sum(axis=0) / len(points)
