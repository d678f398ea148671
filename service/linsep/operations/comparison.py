"""POST /evaluate for a stored model, by itself or `against` another."""

from dataclasses import replace

import numpy as np

from linsep.errors import InvalidData, InvalidOption
from linsep.errors.messages import format_count, format_value, format_values
from linsep.numerics.arrays import Indices
from linsep.operations.evaluation import evaluate_predictions, predict_dataset
from linsep.recipe.dataset import Dataset
from linsep.schemas.answers import Difference, Evaluation
from linsep.schemas.model import Note
from linsep.schemas.options import EvaluateOptions
from linsep.store.records import ServedModel
from linsep.tables.reading import UploadReader
from linsep.training.model_selection.comparison import compare_models


def evaluate_stored_model(
    reader: UploadReader[EvaluateOptions], model: ServedModel, other: ServedModel | None
) -> Evaluation:
    """`other` is the model of the option `against`. Each model reads the rows with its own recipe."""
    options = reader.options
    data = _read_rows(reader, model)
    fields: dict[str, object] = {"model_id": model.model_id}
    if other is None:
        rows = predict_dataset(data, model.scorer.additive_model, options.threshold)
        return evaluate_predictions(rows, options.scores).model_copy(update=fields)

    _check_classes(model, other, options)
    try:
        other_data = _read_rows(reader, other)
    except (InvalidData, InvalidOption) as error:
        raise type(error)(f"For against={options.against}: {error.detail}", error.fixes, error.problems) from None
    data, other_data = _select_common_rows(data, other_data)
    rows = predict_dataset(data, model.scorer.additive_model, options.threshold)
    differences = compare_models(rows, predict_dataset(other_data, other.scorer.additive_model, options.threshold))
    fields["against"] = other.model_id
    fields["difference"] = Difference.model_validate({name: value._asdict() for name, value in differences.items()})
    return evaluate_predictions(rows, options.scores).model_copy(update=fields)


def _read_rows(reader: UploadReader[EvaluateOptions], model: ServedModel) -> Dataset:
    if reader.options.threshold is not None:
        model.scorer.check_threshold()
    schema = model.scorer.input_schema
    return reader.read_labelled_rows(schema, reader.options.unknown or schema.unknown)


def _check_classes(model: ServedModel, other: ServedModel, options: EvaluateOptions) -> None:
    classes = model.scorer.input_schema.classes
    other_classes = other.scorer.input_schema.classes
    # Labels are compared as JSON would show them, since 1 equals true.
    if set(map(repr, classes)) != set(map(repr, other_classes)):
        raise InvalidOption(
            f"against={options.against} has the classes {format_values(other_classes)}; expected those of model_id, "
            f"{format_values(classes)}."
        )
    positive = classes[model.scorer.additive_model.positive[0]]
    other_positive = other_classes[other.scorer.additive_model.positive[0]]
    if options.threshold is not None and positive != other_positive:
        raise InvalidOption(
            f"threshold applies to both models, but their positive classes are {format_value(positive)} and "
            f"{format_value(other_positive)}. Leave it out."
        )


def _select_common_rows(data: Dataset, other_data: Dataset) -> tuple[Dataset, Dataset]:
    """Return the rows that neither model drops or skips."""
    _, rows, other_rows = np.intersect1d(
        _list_input_rows(data), _list_input_rows(other_data), assume_unique=True, return_indices=True
    )
    if not len(rows):
        raise InvalidData("No row can be scored by both models. Try unknown=average.", [{"unknown": "average"}])
    if len(rows) < len(data.codes):
        excluded = np.delete(_list_input_rows(data), rows).tolist()
        message = f"The other model cannot score {format_count(len(excluded), 'row')}, so every metric excludes them."
        notes = [*data.notes, Note(code="rows-not-compared", message=message, rows=excluded)]
        data = replace(data.take_rows(rows), notes=notes)
    if len(other_rows) < len(other_data.codes):
        other_data = other_data.take_rows(other_rows)
    codes = np.array([data.classes.index(label) for label in other_data.classes])
    if not np.array_equal(codes[other_data.codes], data.codes):
        raise InvalidData("The two models read their labels from different columns. Name one with the option label.")
    return data, other_data


def _list_input_rows(data: Dataset) -> Indices:
    return data.get_input_rows(np.arange(len(data.codes)))
