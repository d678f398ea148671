"""The JSON bodies, for the OpenAPI document: data in one of its forms, beside the route's options.

Requests are not validated against these. `linsep.tables` reads them faster, and names the row and column of an error.
"""

from typing import Annotated

from pydantic import ConfigDict, Field, JsonValue, RootModel

from linsep.schemas.base import Document, Label
from linsep.schemas.options import (
    ColumnsOptions,
    DriftOptions,
    EvaluateOptions,
    FitOptions,
    LpOptions,
    PredictOptions,
    SeparabilityOptions,
)

Cell = float | str | bool | None
"""A number, a category, true or false, or null for a missing value."""


class NamedRow(RootModel[dict[str, Cell]]):
    """A row as an object, whose keys name the columns."""


class SparseRow(Document):
    """A point that lists only its nonzero values."""

    indices: list[Annotated[int, Field(ge=0)]]
    """0-based and distinct."""
    values: list[float]
    size: Annotated[int, Field(ge=1)] | None = None
    """The number of features. By default the model's, or in training the last index plus 1."""


# A union of rows, since a generated client cannot tell one list of rows from another.
Points = Annotated[list[list[Cell] | NamedRow | SparseRow], Field(min_length=1)]

TRAINING_EXAMPLES: dict[str, dict[str, JsonValue]] = {
    "Two sets": {"H": [[0, 0], [1, 0]], "M": [[0, 2], [1, 2]]},
    "Points and labels": {"points": [[5, 1], [1, 5]], "labels": ["wide", "tall"], "columns": ["width", "height"]},
    "Points as objects": {"points": [{"width": 5, "height": 1}, {"height": 5, "width": 1}], "labels": [True, False]},
}


def _build_example_config(*examples: JsonValue) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": list(examples)})


class Named(Document):
    columns: list[str] | None = None
    """The names of the features, for points that are lists. By default `x1`, `x2`, ..."""


class LabelledData(Named):
    """Either `H` and `M`, the points of two classes, or `points` and `labels`."""

    H: Points | None = None
    """The points of the class named H, which by default is the positive one."""
    M: Points | None = None
    """The points of the other class, named M."""
    points: Points | None = None
    """Lists of one length, objects whose keys name the features, or sparse rows."""
    labels: list[Label | None] | None = None
    """One for each point, all of one type. Without it, `label` names the column that holds them."""


class FitBody(FitOptions, LabelledData):
    """Training data, as `H` and `M` or as `points` and `labels`, and any options."""

    model_config = _build_example_config(*TRAINING_EXAMPLES.values())


class SeparabilityBody(SeparabilityOptions, LabelledData):
    """Labelled data, as `H` and `M` or as `points` and `labels`, and any options."""

    model_config = _build_example_config({"H": [[0, 0], [1, 1]], "M": [[0, 1], [1, 0]]})


class ColumnsBody(ColumnsOptions, LabelledData):
    """Any body that /fit accepts."""

    model_config = _build_example_config(TRAINING_EXAMPLES["Points and labels"])


class LpBody(LpOptions, LabelledData):
    """Training data, as `H` and `M` or as `points` and `labels`, and any options."""

    model_config = _build_example_config({**TRAINING_EXAMPLES["Two sets"], "format": "mps"})


class EvaluateBody(EvaluateOptions, LabelledData):
    """Labelled data, and a `model_id` or a `hyperplane`."""

    model_config = _build_example_config({**TRAINING_EXAMPLES["Two sets"], "hyperplane": {"a": [0, -1], "b": -1}})


class DriftBody(DriftOptions, LabelledData):
    """A model, and the points to compare with its training rows. Any labels are ignored."""

    model_config = _build_example_config({"model_id": "my-alias", "points": [[0.5, 0.2], [3, 4]]})


class PredictBody(PredictOptions, Named):
    """A model, and the points to classify."""

    model_config = _build_example_config(
        {"model_id": "my-alias", "points": [[0.5, 0.2], [3, 4]]},
        {"model_id": "my-alias", "points": [{"x2": 0.2, "x1": 0.5}]},
    )

    points: Points
    """Lists with the model's columns in its order, or objects, which need only the columns that it uses."""
