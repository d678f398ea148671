"""Checks that a model document describes each of its scores, and in exactly one way."""

import math
from collections.abc import Sequence
from itertools import pairwise

from linsep.errors import require
from linsep.errors.messages import format_value
from linsep.model.documents import ScoreDocument, list_score_documents
from linsep.model.table_validation import check_tables
from linsep.recipe import Recipe
from linsep.recipe.documents import read_recipe
from linsep.recipe.encoders.base import format_feature_name
from linsep.recipe.names import format_joint_name
from linsep.schemas.effects import Effect
from linsep.schemas.model import ClassScore, Hyperplane, Model, Pair


def check_scores(model: Model) -> None:
    """Raise `InvalidData` for an inconsistent score. The classes, the features and the recipe must be valid."""
    recipe = read_recipe(model)
    scores = list_score_documents(model)
    _check_field_locations(model, scores)
    selected = set(model.selected or model.features)
    require(
        model.selected != [] and selected.issubset(model.features), "selected is not a nonempty subset of features."
    )
    if len(model.classes) > 2:
        _check_effect_columns(model.effects or (), recipe)
    _check_products(model, scores, recipe)
    knots_by_column: dict[str, list[float] | None] = {}
    for score in scores:
        if score.hyperplane is not None:
            _check_hyperplane(score.hyperplane, model.features, selected)
            _check_effects_match(score, score.hyperplane, recipe, is_complete=not model.effects_left_out)
            continue
        _check_score_without_hyperplane(score)
        _check_effect_columns(score.effects or (), recipe)
        for effect in score.effects or ():
            if effect.columns is not None:
                _check_joint_effect(effect)
                continue
            _check_effect(effect, recipe, selected)
            knots = effect.curve.knots if effect.curve else None
            require(
                knots_by_column.setdefault(effect.column, knots) == knots,
                f"{_describe_effect(effect)} must have the same knots in every score.",
            )
    check_tables(scores, recipe)


def _check_field_locations(model: Model, scores: Sequence[ScoreDocument]) -> None:
    """Reject a score's fields in a part of the document that scoring ignores."""
    if model.class_scores is not None:
        require(
            len(model.classes) > 2
            and [repr(score.label) for score in model.class_scores] == list(map(repr, model.classes)),
            "class_scores requires three or more classes, and must have one entry for each, in the order of classes.",
        )
        require(
            not any(
                pair.hyperplane or pair.effects or pair.margin or _has_baseline_or_calibration(pair)
                for pair in model.pairs or ()
            ),
            "With class_scores, pairs must have only verdicts: "
            "no hyperplane, baseline, effects, calibration or margin.",
        )
    if len(model.classes) > 2:
        require(
            not (_has_baseline_or_calibration(model) or any(map(_get_contribution_fields, model.effects or ()))),
            "With three or more classes, the top-level effects only rank the columns: expected just column and "
            "importance in each, and no top-level baseline or calibration.",
        )
    forms = {(score.hyperplane is None, score.calibration is None) for score in scores}
    require(len(forms) == 1, "hyperplane and calibration must each be set in every score or in none.")
    require(
        model.threshold is None or model.calibration,
        f"threshold is {model.threshold!r}, but a threshold needs two classes and a calibration.",
    )


def _has_baseline_or_calibration(score: Model | Pair) -> bool:
    return score.baseline is not None or score.calibration is not None


def _check_hyperplane(hyperplane: Hyperplane, features: Sequence[str], selected: set[str]) -> None:
    a = hyperplane.a
    require(len(a) == len(features), f"hyperplane.a has {len(a)} weights, and there are {len(features)} features.")
    require(
        not any(weight and feature not in selected for feature, weight in zip(features, a, strict=True)),
        "hyperplane.a must be 0 for each feature that is not in selected.",
    )


def _check_score_without_hyperplane(score: ScoreDocument) -> None:
    require(
        score.baseline is not None and score.effects is not None,
        "The hyperplane is missing; expected a hyperplane, or both baseline and effects.",
    )
    require(
        not isinstance(score, Model) or not score.effects_left_out,
        "effects_left_out is set, but with no hyperplane effects must be complete.",
    )
    require(isinstance(score, ClassScore) or score.margin is None, "margin is set, but there is no hyperplane.")


def _check_effect_columns(effects: Sequence[Effect], recipe: Recipe) -> None:
    listed = set()
    for effect in effects:
        columns = (effect.column,) if effect.columns is None else tuple(effect.columns)
        require(columns not in listed, f"effects names a column twice: {format_value(effect.column)}.")
        listed.add(columns)
        for column in columns:
            require(
                column in recipe.feature_indices,
                f"effects names the column {format_value(column)}, which the model does not have.",
            )
        require(
            effect.columns is None or (len(columns) > 1 and effect.column == format_joint_name(columns)),
            f"{_describe_effect(effect)} must have two or more columns, and their names joined by ':' as its column.",
        )


def _check_effects_match(score: ScoreDocument, hyperplane: Hyperplane, recipe: Recipe, is_complete: bool) -> None:
    """Check the baseline and the effects against `hyperplane`. If `is_complete`, no used column may be omitted."""
    require(
        score.baseline in (None, -hyperplane.b),
        f"baseline is not minus hyperplane.b: it is {score.baseline!r}; expected {-hyperplane.b!r}.",
    )
    if score.effects is None:
        return
    require(isinstance(score, Model), "An entry of pairs or class_scores may have a hyperplane or effects, not both.")
    require(score.baseline is not None, "effects is set, but baseline is missing.")
    _check_effect_columns(score.effects, recipe)
    unlisted_weights = list(hyperplane.a)
    for effect in score.effects:
        require(effect.columns is None, f"{_describe_effect(effect)} has columns, which a hyperplane cannot express.")
        features = recipe.feature_indices[effect.column]
        expected = recipe.get_encoder(effect.column).build_effect([hyperplane.a[feature] for feature in features])
        require(
            _get_contribution_fields(effect) == expected,
            f"{_describe_effect(effect)} does not agree with the hyperplane.",
        )
        for feature in features:
            unlisted_weights[feature] = 0.0
    require(not (is_complete and any(unlisted_weights)), "effects lacks a column that the hyperplane uses.")


def _check_effect(effect: Effect, recipe: Recipe, selected: set[str]) -> None:
    """Check that `effect` has exactly the fields that its column's encoder requires."""
    encoder = recipe.get_encoder(effect.column)
    subject = _describe_effect(effect)
    curve = effect.curve
    template = encoder.build_effect([0.0] * len(encoder.features))
    require(
        "categories" not in template or {*(effect.categories or ())} == template["categories"].keys(),
        f"{subject} must have a number for each of the column's categories, and for no other.",
    )
    expected_fields = ["curve" if curve and name == "weight" else name for name in template]
    require(
        _get_contribution_fields(effect).keys() == set(expected_fields),
        f"{subject} must have {' and '.join(expected_fields)}, and nothing else.",
    )
    require(
        not effect.words
        or set(encoder.features).issuperset(format_feature_name(effect.column, word) for word in effect.words),
        f"{subject} has a word that is not in the column's vocabulary.",
    )
    numbers = [effect.weight, effect.missing, *(effect.categories or effect.words or {}).values()]
    if curve:
        require(
            len(curve.values) == len(curve.knots),
            f"{subject} has {len(curve.values)} values and {len(curve.knots)} knots; expected a value for each knot.",
        )
        require(
            all(0 < high - low < math.inf for low, high in pairwise(curve.knots)),
            f"{subject} must have strictly increasing knots with finite differences.",
        )
        numbers += curve.values
    require(
        not (any(numbers) and selected.isdisjoint(encoder.features)),
        f"{subject} is nonzero, but none of the column's features is in selected.",
    )


def _check_joint_effect(effect: Effect) -> None:
    """Check that `effect` has exactly the fields of one kind of joint term."""
    require(
        list(_get_contribution_fields(effect)) in (["weight", "mean"], ["table", "mean"]),
        f"{_describe_effect(effect)} has columns, but is no known kind of joint effect.",
    )


def _check_products(model: Model, scores: Sequence[ScoreDocument], recipe: Recipe) -> None:
    """Check that the joint effects with a weight are the model's `products`, in every score."""
    names = sorted(model.products or ())
    require(len(set(names)) == len(names), "products names a product twice.")
    products: set[tuple[str, ...]] = set()
    for score in scores:
        effects = [effect for effect in score.effects or () if effect.columns and effect.weight is not None]
        require(
            sorted(effect.column for effect in effects) == names,
            "Each score must have an effect with a weight for each of products, and for no other product.",
        )
        products.update(tuple(effect.columns or ()) for effect in effects)
    require(len(products) == len(names), "A product must have the same columns in every score.")
    max_degree = max(map(len, products), default=1)
    require(max_degree <= model.degree, f"A product has {max_degree:,} columns, but degree is {model.degree}.")
    factors = {*product for product in products}
    require(
        all(recipe.get_encoder(column).numeric_offset == 0 for column in factors),
        "The columns of a product must be numeric.",
    )
    require(factors.issuperset(model.centers or ()), "centers has a column that is in none of products.")


def _get_contribution_fields(effect: Effect) -> dict[str, object]:
    """Return the fields of `effect` that are set and define a contribution to the score."""
    fields = {
        "weight": effect.weight,
        "categories": effect.categories,
        "words": effect.words,
        "curve": effect.curve,
        "missing": effect.missing,
        "table": effect.table,
        "mean": effect.mean,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _describe_effect(effect: Effect) -> str:
    return f"The effect of {format_value(effect.column)}"
