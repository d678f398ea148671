"""Converts a recipe to the fields of a document, and back."""

from dataclasses import replace
from typing import Any

import numpy as np

from linsep.recipe.encoders import (
    AmountEncoder,
    BooleanEncoder,
    CategoricalEncoder,
    ColumnEncoder,
    DateEncoder,
    NumericEncoder,
    TextEncoder,
)
from linsep.recipe.notations import DateNotation, NumberNotation
from linsep.recipe.origin import Origin
from linsep.recipe.recipe import Recipe
from linsep.recipe.vocabulary import MatchRule
from linsep.schemas.answers import Separability
from linsep.schemas.model import Model
from linsep.schemas.numbered import NumberedNames
from linsep.schemas.reading import DECIMAL_MARKS
from linsep.schemas.recipe import AmountFormat, RecipeDocument, TextVocabulary

FORMAT_1_RECIPE = RecipeDocument(spelling="exact", index_base=1)
"""The implicit recipe of a document with `format_version` 1."""


def read_recipe(document: Model | Separability) -> Recipe:
    stored = document.recipe or FORMAT_1_RECIPE
    numeric_fills = {name: fill for name, fill in stored.fills.items() if not isinstance(fill, str)}
    categorical_fills = {name: fill for name, fill in stored.fills.items() if isinstance(fill, str)}

    typed_encoders = _read_typed_encoders(stored)
    encoders: dict[str, ColumnEncoder] = {
        name: replace(typed_encoders.get(name) or NumericEncoder(name), fill=numeric_fills.get(name))
        for name in (*typed_encoders, *numeric_fills)
    }

    is_legacy_exact = stored.spelling == "exact" and document.format_version < 3
    rule: MatchRule = "numeric" if is_legacy_exact else stored.spelling
    for name, values in (document.categories or {}).items():
        variants = tuple((stored.variants or {}).get(name, ()))
        encoders[name] = CategoricalEncoder(name, values, rule, categorical_fills.get(name), variants)

    for name, text in (stored.texts or {}).items():
        encoders[name] = TextEncoder(name, text.scheme, text.terms, text.idf)

    means = None if stored.means is None else np.array(stored.means)
    return Recipe(document.features, encoders, stored.spelling, means)


def _read_typed_encoders(stored: RecipeDocument) -> dict[str, NumericEncoder]:
    """Return the encoders of the amounts, booleans and dates, without their fills."""
    encoders: dict[str, NumericEncoder] = {name: BooleanEncoder(name) for name in stored.booleans}
    for name, amount in (stored.amounts or {}).items():
        encoders[name] = AmountEncoder(name, notation=NumberNotation(DECIMAL_MARKS[amount.decimal], amount.unit))
    for name in stored.dates:
        calendar = tuple((stored.calendars or {}).get(name, ()))
        notation = DateNotation((stored.date_formats or {}).get(name), has_calendar=bool(calendar))
        encoders[name] = DateEncoder(name, notation=notation, calendar=calendar)
    return encoders


def read_origin(document: Model | Separability) -> Origin:
    stored = document.recipe or FORMAT_1_RECIPE
    missing: Any = (document.options or {}).get("missing")
    return Origin(
        document.label,
        missing,
        stored.missing_values,
        stored.positions,
        stored.index_base,
        stored.decimal,
        stored.delimiter,
    )


def _write_amount_format(encoder: AmountEncoder) -> AmountFormat:
    return AmountFormat(
        unit=encoder.notation.unit, decimal="comma" if encoder.notation.decimal_mark == "," else "point"
    )


def _write_vocabulary(encoder: TextEncoder) -> TextVocabulary:
    idf = None if encoder.idf is None else list(encoder.idf)
    return TextVocabulary(scheme=encoder.scheme, terms=list(encoder.terms), idf=idf)


def write_recipe_fields(recipe: Recipe, origin: Origin) -> dict[str, Any]:
    encoders = recipe.encoders.values()
    dates = [encoder for encoder in encoders if isinstance(encoder, DateEncoder)]
    amounts = {
        encoder.name: _write_amount_format(encoder) for encoder in encoders if isinstance(encoder, AmountEncoder)
    }
    variants = {name: list(encoder.variants) for name, encoder in recipe.categories.items() if encoder.variants}
    return {
        "label": origin.label,
        "features": recipe.features if isinstance(recipe.features, NumberedNames) else list(recipe.features),
        "categories": {name: list(encoder.values) for name, encoder in recipe.categories.items()} or None,
        "recipe": RecipeDocument(
            spelling=recipe.spelling,
            fills={encoder.name: encoder.fill for encoder in encoders if encoder.fill is not None},
            variants=variants or None,
            booleans=[encoder.name for encoder in encoders if isinstance(encoder, BooleanEncoder)],
            dates=[encoder.name for encoder in dates],
            date_formats={encoder.name: encoder.notation.format for encoder in dates if encoder.notation.format}
            or None,
            calendars={encoder.name: list(encoder.calendar) for encoder in dates if encoder.calendar} or None,
            amounts=amounts or None,
            texts={name: _write_vocabulary(encoder) for name, encoder in recipe.texts.items()} or None,
            means=None if recipe.means is None else recipe.means.tolist(),
            missing_values=origin.missing_values,
            positions=origin.positions,
            index_base=origin.index_base,
            decimal=origin.decimal,
            delimiter=origin.delimiter,
        ),
    }
