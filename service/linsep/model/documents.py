"""Reads a model document into an intercept and a list of terms. `reporting.effects` is the inverse."""

from collections.abc import Sequence

import numpy as np

from linsep.model.additive import AdditiveModel
from linsep.model.terms import Axis, Curve, CurveTerm, JointTerm, LinearTerm, PolynomialTerm, Table, TableTerm, Term
from linsep.numerics.arrays import Matrix, Vector
from linsep.recipe import Recipe
from linsep.recipe.monomials import Monomials
from linsep.schemas.effects import EffectCurve
from linsep.schemas.model import ClassScore, Model, Pair

type ScoreDocument = Model | Pair | ClassScore
"""A part of a document that describes one score: by a hyperplane, or else by a baseline and effects."""


def list_score_documents(model: Model) -> Sequence[ScoreDocument]:
    return model.class_scores or model.pairs or [model]


def read_additive_model(model: Model, recipe: Recipe) -> AdditiveModel:
    """`model` must have passed `validate_document`."""
    scores = list_score_documents(model)
    intercepts = [(score.baseline or 0.0) if score.hyperplane is None else -score.hyperplane.b for score in scores]
    terms: list[Term] = [LinearTerm(_read_linear_weights(scores, recipe))]
    curves = _read_curves(scores, recipe)
    if curves:
        terms.append(CurveTerm(curves, len(recipe.features)))
    joint_terms: list[JointTerm] = [_read_polynomial(model, scores, recipe)] if model.products else []
    table_term = _read_tables(scores, recipe)
    if table_term is not None:
        joint_terms.append(table_term)
    positive, negative = _read_class_indices(model)
    calibration = [(score.calibration.slope, score.calibration.offset) for score in scores if score.calibration]
    return AdditiveModel(
        np.array(intercepts, np.float64),
        terms,
        positive,
        negative,
        np.array(calibration) if calibration else None,
        model.threshold,
        joint_terms,
    )


def _read_linear_weights(scores: Sequence[ScoreDocument], recipe: Recipe) -> Matrix:
    weights = np.zeros((len(scores), len(recipe.features)))
    for score_weights, score in zip(weights, scores, strict=True):
        if score.hyperplane is not None:
            score_weights[:] = score.hyperplane.a
            continue
        for effect in score.effects or ():
            if effect.columns is not None:
                continue
            features = recipe.feature_indices[effect.column]
            score_weights[features] = recipe.get_encoder(effect.column).extract_weights(effect)
            if effect.curve is not None and features[0] in recipe.numeric_fills:
                # `effect.missing` includes the curve's height at the fill, which the curve term adds itself.
                height = np.interp(recipe.numeric_fills[features[0]], effect.curve.knots, effect.curve.values)
                score_weights[recipe.missing_indicators[features[0]]] -= height
    return weights


def _read_curves(scores: Sequence[ScoreDocument], recipe: Recipe) -> list[Curve]:
    """Return the curves in the order of their features. A curve is 0 in a score that does not list it."""
    documents: dict[int, dict[int, EffectCurve]] = {}
    for score_index, score in enumerate(scores):
        if score.hyperplane is not None:
            continue
        for effect in score.effects or ():
            if effect.curve is not None:
                feature = recipe.feature_indices[effect.column][0]
                documents.setdefault(feature, {})[score_index] = effect.curve

    curves = []
    for feature, by_score in sorted(documents.items()):
        knots = np.array(next(iter(by_score.values())).knots)
        heights = np.zeros((len(scores), len(knots)))
        means = np.zeros(len(scores))
        for score_index, document in by_score.items():
            heights[score_index] = document.values
            means[score_index] = document.mean
        curves.append(Curve(feature, knots, heights, means))
    return curves


def _read_polynomial(model: Model, scores: Sequence[ScoreDocument], recipe: Recipe) -> PolynomialTerm:
    """Every score has an effect for each of the model's `products`."""
    effects = []
    for score in scores:
        by_name = {effect.column: effect for effect in score.effects or () if effect.columns}
        effects.append([by_name[name] for name in model.products or ()])
    monomials = Monomials(recipe, [tuple(effect.columns or ()) for effect in effects[0]], model.centers or {})
    weights = np.array([[effect.weight for effect in row] for row in effects])
    return PolynomialTerm(monomials, weights, np.array([[effect.mean for effect in row] for row in effects]))


def _read_tables(scores: Sequence[ScoreDocument], recipe: Recipe) -> TableTerm | None:
    """A table is 0 in a score that does not list it."""
    tables: dict[tuple[str, ...], Table] = {}
    means: dict[tuple[str, ...], Vector] = {}
    for score_index, score in enumerate(scores):
        for effect in score.effects or ():
            if effect.table is None:
                continue
            columns = tuple(effect.columns or ())
            if columns not in tables:
                first, second = map(Axis.from_document, columns, effect.table.axes, strict=True)
                tables[columns] = Table((first, second), np.zeros((first.level_count, second.level_count, len(scores))))
                means[columns] = np.zeros(len(scores))
            tables[columns].values[:, :, score_index] = effect.table.values
            means[columns][score_index] = effect.mean
    return TableTerm(recipe, list(tables.values()), np.column_stack(list(means.values()))) if tables else None


def _read_class_indices(model: Model) -> tuple[list[int], list[int] | None]:
    """Return the positive and the negative class of each score."""
    indices = {label: index for index, label in enumerate(model.classes)}
    if model.class_scores:
        return list(indices.values()), None
    if model.pairs:
        return [indices[pair.positive] for pair in model.pairs], [indices[pair.negative] for pair in model.pairs]
    assert model.positive is not None
    return [indices[model.positive]], [1 - indices[model.positive]]
