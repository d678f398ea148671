"""Explains a score: each effect's contribution, minus its mean contribution over the training rows."""

from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from linsep.model.additive import AdditiveModel, Predictions
from linsep.model.feature_groups import FeatureGroups
from linsep.model.terms import ExplainedRows
from linsep.numerics.arrays import Indices, Matrix, Vector
from linsep.points import Points, SparsePoints
from linsep.recipe import Recipe
from linsep.recipe.missing_values import ImputedValues

MAX_REASON_WORDS = 5


@dataclass(frozen=True)
class Reasons:
    effect_indices: Indices
    """(n, reason count): the effects with the largest absolute contributions, in descending order. They index the
    recipe's columns followed by the model's joint effects."""
    contributions: Matrix
    """(n, reason count)."""
    rivals: Indices | None
    """(n,), with pairwise scores: the runner-up class. Votes are not additive, so that pair's score is explained."""
    score_indices: Indices
    """(n,): the score that is explained."""
    signs: Vector
    """(n,): -1 where the contributions are to the negated score, which favors the predicted class."""


def find_reasons(
    model: AdditiveModel,
    groups: FeatureGroups,
    means: Vector | None,
    points: Points,
    imputed: ImputedValues | None,
    predictions: Predictions,
    reason_count: int,
) -> Reasons:
    """Return the top `reason_count` reasons for each of `predictions`. If `means` is None, the reference row is 0."""
    score_indices, rivals = _choose_explained_scores(model, predictions)
    features = None
    values = points
    if groups.is_identity and isinstance(points, SparsePoints) and reason_count < points.feature_count:
        features = _find_candidate_features(model, means, points, np.unique(score_indices), reason_count)
        values = points.take_columns(features)

    rows = ExplainedRows(values.to_array(), features, score_indices, means, imputed)
    contributions = np.empty(rows.values.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        for term in model.terms:
            term.write_contributions(contributions, rows)
        contributions = groups.sum_by_column(contributions)
        if model.joint_terms:
            joint = [term.compute_deviations(points, imputed, score_indices) for term in model.joint_terms]
            contributions = np.hstack([contributions, *joint])
    signs = np.ones(len(points))
    if model.one_vs_one is not None:
        signs = model.one_vs_one.signs[predictions.class_indices, rivals]
        contributions *= signs[:, None]

    top_effects = np.argsort(-np.abs(contributions), axis=1, kind="stable")[:, :reason_count]
    # Adding 0 normalizes -0.
    top_contributions = np.nan_to_num(np.take_along_axis(contributions, top_effects, axis=1)) + 0.0
    if features is not None:
        top_effects = np.append(features, points.feature_count + np.arange(len(model.joint_effects)))[top_effects]
    return Reasons(top_effects, top_contributions, rivals, score_indices, signs)


def find_reason_words(
    model: AdditiveModel, recipe: Recipe, column: str, points: Points, reasons: Reasons
) -> list[dict[str, float]]:
    """Return for each row the words of the text `column` that contribute most to the score that `reasons` explains."""
    features = np.array(recipe.feature_indices[column])
    matrix = points.take_columns(features).to_sparse()
    words_by_row = []
    for row, (start, stop) in enumerate(pairwise(matrix.indptr.tolist())):
        offsets = matrix.indices[start:stop]
        weights = reasons.signs[row] * model.a[reasons.score_indices[row], features[offsets]]
        words = recipe.texts[column].sum_word_contributions(offsets, weights * matrix.data[start:stop])
        words_by_row.append({word: value for word, value in islice(words.items(), MAX_REASON_WORDS) if value})
    return words_by_row


def _choose_explained_scores(model: AdditiveModel, predictions: Predictions) -> tuple[Indices, Indices | None]:
    """Return the index of the score to explain in each row and, with pairwise scores, the runner-up class."""
    predicted = predictions.class_indices
    if model.negative is None:
        return predicted, None
    if model.one_vs_one is None:
        return np.zeros(len(predicted), np.intp), None
    other_votes = predictions.scores.copy()
    other_votes[np.arange(len(predicted)), predicted] = -np.inf
    rivals = other_votes.argmax(axis=1)
    return model.one_vs_one.score_indices[predicted, rivals], rivals


def _find_candidate_features(
    model: AdditiveModel, means: Vector | None, points: Points, score_indices: Indices, reason_count: int
) -> Indices:
    """Return the features that can be reasons for sparse `points`, so that only those are densified."""
    is_candidate = points.compute_column_max_abs() > 0
    # The linear term goes last, because it ranks the features that are still unmarked.
    for term in reversed(model.terms):
        term.mark_reason_candidates(is_candidate, means, score_indices, reason_count)
    return np.flatnonzero(is_candidate)
