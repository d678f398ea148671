"""The importance of each effect. That of most columns follows from their features' statistics alone."""

from dataclasses import replace

import numpy as np

from linsep.model import AdditiveModel
from linsep.model.feature_groups import FeatureGroups
from linsep.model.terms import ContributionStatistics
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.numerics.floats import replace_non_finite
from linsep.recipe.dataset import Dataset


def measure_importances(model: AdditiveModel, data: Dataset, groups: FeatureGroups) -> tuple[AdditiveModel, Matrix]:
    """Return `model` with its terms' training statistics, and the importances (score count, effect count).

    An importance is the standard deviation over `data` of an effect's contribution to a score. The effects are the
    recipe's columns, followed by the model's joint effects.
    """
    statistics = ContributionStatistics(data, is_relative=model.negative is None, variances=np.empty(model.a.shape))
    terms = [term.measure(statistics) for term in model.terms]
    if not groups.is_identity:
        _add_indicator_covariances(statistics, statistics.center_scores(model.a), groups)
    variances = groups.sum_by_column(statistics.variances)
    for name, encoder in data.recipe.encoders.items():
        if not encoder.has_closed_form_variance:
            features = np.array(data.recipe.feature_indices[name])
            variances[:, groups.column_indices[features[0]]] = _measure_variances(model, statistics, features)
    joint_terms = []
    for joint_term in model.joint_terms:
        measured, joint_variances = joint_term.measure(statistics)
        joint_terms.append(measured)
        variances = np.hstack([variances, joint_variances])
    importances = np.sqrt(np.maximum(variances, 0))
    column_importances = importances[:, : len(data.recipe.columns)]
    if not np.isfinite(column_importances).all():
        # A variance has overflowed. For a column with one feature and no curve, this is its square root.
        deviations = np.abs(statistics.center_scores(model.a)) * data.compute_standard_deviations(data.points)
        np.copyto(column_importances, groups.sum_by_column(deviations), where=~np.isfinite(column_importances))
    return replace(model, terms=terms, joint_terms=joint_terms), replace_non_finite(importances)


def _measure_variances(model: AdditiveModel, statistics: ContributionStatistics, features: Indices) -> Vector:
    """Return, for each score, the variance over the training rows of the contribution of one column's `features`."""
    data = statistics.data
    points = data.points.take_columns(features)
    contributions = points @ model.a[:, features].T
    for curve in model.curves:
        if curve.feature == features[0]:
            contributions += curve.evaluate(points.take_columns(np.array([0])).to_array()[:, 0])
    centered = statistics.center_scores(contributions.T)
    weights = data.normalize_weights()
    variances: Vector = (centered - (centered @ weights)[:, None]) ** 2 @ weights
    return variances


def _add_indicator_covariances(statistics: ContributionStatistics, weights: Matrix, groups: FeatureGroups) -> None:
    """Adjust `statistics.variances` so that their sum over a column's features is the variance of that column."""
    recipe = statistics.data.recipe
    means = statistics.means

    # Exactly one category j is set in a row, so the variance is sum_j p_j (w_j - sum_i p_i w_i)^2.
    one_hot = [feature for name in recipe.categories for feature in recipe.feature_indices[name]]
    column_means = groups.sum_by_column(weights * means)[:, groups.column_indices[one_hot]]
    statistics.variances[:, one_hot] = means[one_hot] * (weights[:, one_hot] - column_means) ** 2

    # Where the indicator m is 1 the value is the fill, so Cov(w m, f(x)) = w E[m] (f(fill) - E[f(x)]).
    for feature, indicator in recipe.missing_indicators.items():
        deviations = statistics.fill_deviations[feature]
        statistics.variances[:, indicator] += 2 * weights[:, indicator] * means[indicator] * deviations
