"""Imports a model that was fitted elsewhere."""

from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from linsep.errors import InvalidData
from linsep.model.documents import list_score_documents, read_additive_model
from linsep.model.validation import validate_classes, validate_document
from linsep.recipe.dataset import find_positive_index
from linsep.recipe.documents import FORMAT_1_RECIPE, read_recipe
from linsep.reporting.effects import write_unmeasured_score_fields
from linsep.schemas.error_bound import ERROR_COUNT_FIELDS
from linsep.schemas.model import JOINT_FIELDS, Model, Note, TypedPlane
from linsep.schemas.numbered import NumberedNames
from linsep.schemas.recipe import FORMAT_VERSION, RecipeDocument

_IMPORTED_NOTE = Note(
    code="imported",
    message="This model was imported. The service has not seen its training rows, so it gives no verdict on them. "
    "Check the original with 'linsep verify', or test the model with POST /evaluate.",
)
_EFFECTS_REPLACED_NOTE = Note(
    code="effects-replaced",
    message="The baseline and effects that were sent did not agree with the hyperplane and the features, "
    "and were ignored. The hyperplane gives the scores.",
)
# Each of these is, or implies, a claim about training rows that the service has not seen.
_UNVERIFIED_FIELDS: dict[str, Any] = dict.fromkeys(
    ("separable", "objective", "margin", "certificate", "optimum_certificate", "redundant", *ERROR_COUNT_FIELDS)
)


def import_model(document: Model | TypedPlane) -> Model:
    """Validate `document` and clear its unverified claims. The result has no id yet.

    It keeps its `format_version`, which selects how prediction input is read.
    """
    model = _build_document(document) if isinstance(document, TypedPlane) else document
    model, notes = _validate_or_drop_effects(model)
    identity = {"model_id": None, "created_at": datetime.now(UTC), "notes": [_IMPORTED_NOTE, *notes]}
    format_upgrade = {} if model.recipe else {"format_version": 2, "recipe": FORMAT_1_RECIPE}
    pairs = model.pairs and [pair.model_copy(update=_UNVERIFIED_FIELDS) for pair in model.pairs]
    training_fields = dict.fromkeys((*JOINT_FIELDS, "training", "cross_validation", "search", "solver", "coefficients"))
    return model.model_copy(
        update=_UNVERIFIED_FIELDS
        | training_fields
        | identity
        | format_upgrade
        | {"pairs": pairs}
        | _write_missing_effects(model)
    )


def _validate_or_drop_effects(model: Model) -> tuple[Model, list[Note]]:
    """Validate `model`. Hyperplanes define the scores, so effects that disagree with them are dropped, with a note."""
    try:
        validate_document(model)
    except InvalidData:
        if any(score.hyperplane is None for score in list_score_documents(model)):
            raise
        model = model.model_copy(update=dict.fromkeys(("baseline", "effects", "effects_left_out")))
        validate_document(model)
        return model, [_EFFECTS_REPLACED_NOTE]
    return model, []


def _write_missing_effects(model: Model) -> dict[str, Any]:
    """Return the score fields for a two-class hyperplane that has no effects, and otherwise nothing."""
    if model.effects is not None or model.hyperplane is None:
        return {}
    recipe = read_recipe(model)
    try:
        return write_unmeasured_score_fields(read_additive_model(model, recipe), recipe, model.classes).model
    except ValidationError:
        raise InvalidData("A weight times its column's fill in recipe.fills overflows.") from None


def _build_document(typed: TypedPlane) -> Model:
    validate_classes(typed.classes)
    classes = sorted(typed.classes)
    return Model(
        model_id=None,
        name=typed.name,
        created_at=datetime.now(UTC),
        method=None,
        format_version=FORMAT_VERSION,
        features=NumberedNames(range(len(typed.hyperplane.a))) if typed.features is None else typed.features,
        recipe=RecipeDocument(spelling="loose"),
        classes=classes,
        positive=classes[find_positive_index(classes, typed.positive)],
        hyperplane=typed.hyperplane,
        training=None,
        notes=[],
        **_UNVERIFIED_FIELDS,
    )
