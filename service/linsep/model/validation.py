"""Checks that a document is self-consistent, to the extent that parsing and scoring rows depend on it."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import comb

from pydantic import ValidationError

from linsep.errors import InvalidData, require
from linsep.errors.messages import describe_validation_error, format_value
from linsep.model.distributions import TrainingDistributions
from linsep.model.score_validation import check_scores
from linsep.recipe.date_syntax import MONTH_NAMES, WEEKDAY_NAMES
from linsep.recipe.documents import read_recipe
from linsep.schemas.answers import Separability
from linsep.schemas.base import Label
from linsep.schemas.model import Model
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.schemas.recipe import FORMAT_VERSION, RecipeDocument


def validate_document(document: Model | Separability) -> None:
    _check_version(document)
    validate_classes(document.classes)
    _check_pairs(document)
    _check_features(document)
    if document.recipe is not None:
        _check_recipe(document, document.recipe)
    if isinstance(document, Model):
        check_scores(document)
        if document.distributions is not None:
            TrainingDistributions(document.distributions, read_recipe(document))
    means = document.recipe.means if document.recipe else None
    if means is not None:
        require(
            len(means) == len(document.features),
            f"recipe.means has {len(means)} numbers; expected {len(document.features)}, one for each feature.",
        )
    if document.options is not None:
        options_type = FitOptions if isinstance(document, Model) else SeparabilityOptions
        try:
            options_type.model_validate(document.options)
        except ValidationError as error:
            raise InvalidData(f"In options, {describe_validation_error(error)}") from None


def validate_classes(classes: Sequence[Label]) -> None:
    require(
        len({type(label) for label in classes}) == 1 and 2 <= len(set(classes)) == len(classes),
        "classes is not two or more different labels of one type.",
    )


def _check_version(document: Model | Separability) -> None:
    version = document.format_version
    require(
        1 <= version <= FORMAT_VERSION,
        f"format_version is {format_value(version)}, and this linsep reads 1 to {FORMAT_VERSION}. Upgrade it.",
    )
    require(
        (document.recipe is None) == (version == 1),
        f"format_version is {version}; a document has a recipe from format_version 2 on, and none before.",
    )


def _check_pairs(document: Model | Separability) -> None:
    """Labels are compared by `repr`, since 1 equals true."""
    classes = document.classes
    if len(classes) == 2:
        require(document.pairs is None, "There are pairs, but only two classes.")
        require(
            document.jointly_separable is None and document.joint_certificate is None,
            "jointly_separable and joint_certificate require three or more classes.",
        )
        require(
            repr(document.positive) in map(repr, classes),
            f"positive is not one of the classes: it is {format_value(document.positive)}.",
        )
        return
    has_hyperplane = isinstance(document, Model) and document.hyperplane is not None
    require(
        not (document.certificate or has_hyperplane),
        "With three or more classes, only pairs may have a hyperplane or a certificate.",
    )
    if document.pairs is None and isinstance(document, Model) and document.class_scores:
        return
    listed_pairs = {frozenset((repr(pair.positive), repr(pair.negative))) for pair in document.pairs or ()}
    for first, second in combinations(classes, 2):
        if {repr(first), repr(second)} not in listed_pairs:
            raise InvalidData(
                f"pairs has no entry for {format_value(first)} and {format_value(second)}, and each pair needs one."
            )
    pair_count = len(document.pairs or ())
    expected_count = comb(len(classes), 2)
    require(pair_count == expected_count, f"pairs has {pair_count} entries; expected {expected_count}.")


def _check_features(document: Model | Separability) -> None:
    features = set(document.features)
    categories = document.categories or {}
    require(0 < len(features) == len(document.features), "features is empty, or names one feature twice.")
    require(
        all(categories.values()) and features.isdisjoint(categories),
        "A column in categories must have values, and cannot be a feature itself.",
    )
    encoded_features = Counter(
        feature for encoder in read_recipe(document).encoders.values() for feature in encoder.features
    )
    require(
        len(encoded_features) == encoded_features.total() and features.issuperset(encoded_features),
        "features does not agree with categories and recipe. Each value v of a column c must be there once as 'c=v', "
        "and a numeric column that has a fill as 'c' and 'c=missing'.",
    )


def _check_recipe(document: Model | Separability, recipe: RecipeDocument) -> None:
    categories = document.categories or {}
    for column, fill in recipe.fills.items():
        is_valid = fill in categories[column] if column in categories else not isinstance(fill, str)
        require(
            is_valid,
            f"recipe.fills has {format_value(fill)} for {format_value(column)}, which is not one of its values.",
        )
    typed_columns = [*recipe.booleans, *recipe.dates, *(recipe.amounts or ()), *(recipe.texts or ())]
    require(
        len(set(typed_columns)) == len(typed_columns) and categories.keys().isdisjoint(typed_columns),
        "A column can be in only one of categories, recipe.booleans and recipe.dates, "
        "and not also in recipe.amounts or recipe.texts.",
    )
    require(
        {*recipe.fills, *document.features}.isdisjoint(recipe.texts or ()),
        "A column in recipe.texts cannot have a fill, or be a feature itself.",
    )
    calendars = recipe.calendars or {}
    require(
        {*calendars, *(recipe.date_formats or ())}.issubset(recipe.dates),
        "recipe.calendars and recipe.date_formats may have only columns of recipe.dates.",
    )
    require(
        all({*MONTH_NAMES, *WEEKDAY_NAMES}.issuperset(names) for names in calendars.values()),
        "recipe.calendars may list only the English names of months and weekdays.",
    )
    require(
        not isinstance(document.label, int) or document.label > 0,
        f"label is {document.label}; expected a column name or a position from 1.",
    )
    positions = recipe.positions
    if positions is not None:
        occupied = [*positions.columns, *([document.label] if isinstance(document.label, int) else [])]
        require(
            len(positions.columns) == len(read_recipe(document).columns)
            and len(set(occupied)) == len(occupied)
            and 1 <= min(occupied) <= max(occupied) <= positions.width,
            f"recipe.positions must give each column and the label a distinct position from 1 to {positions.width}.",
        )
