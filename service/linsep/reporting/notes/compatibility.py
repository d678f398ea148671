"""Notes on what changes for callers when one model replaces another."""

from collections.abc import Iterator

from linsep.errors.messages import format_count, format_values
from linsep.model import Scorer
from linsep.model.input_schema import InputSchema
from linsep.schemas.model import Note

_MAX_LISTED_COLUMNS = 100


def describe_replacement(previous: Scorer, current: Scorer) -> list[Note]:
    """Takes time in proportion to the number of columns."""
    return [*_describe_columns(previous.input_schema, current.input_schema), *_describe_classes(previous, current)]


def _describe_columns(previous: InputSchema, current: InputSchema) -> Iterator[Note]:
    previously_required = set(previous.required_columns)
    added = [column for column in current.required_columns if column not in previously_required]
    retyped = [
        column
        for column in current.required_columns
        if column in previously_required
        and type(previous.recipe.get_encoder(column)) is not type(current.recipe.get_encoder(column))
    ]
    sentences = []
    if added:
        count = format_count(len(added), "column")
        sentences.append(f"This model needs {count} that the previous one did not: {format_values(added)}.")
    if retyped:
        sentences.append(f"This model expects another type of value in {format_values(retyped)}.")
    if list(previous.columns) != list(current.columns):
        sentences.append(
            f"A row without names must now have {format_count(len(current.columns), 'value')}, in this order: "
            f"{format_values(current.columns)}."
        )
    if sentences:
        columns: list[str | int] = [*added, *retyped][:_MAX_LISTED_COLUMNS]  # type: ignore[assignment]
        yield Note(code="other-columns", message=" ".join(sentences), columns=columns or None)


def _describe_classes(previous: Scorer, current: Scorer) -> Iterator[Note]:
    # In Python, True equals 1.
    old_labels, new_labels = (
        [(type(label), label) for label in scorer.input_schema.classes] for scorer in (previous, current)
    )
    old_classes = format_values(previous.input_schema.classes)
    new_classes = format_values(current.input_schema.classes)
    if set(old_labels) != set(new_labels):
        message = f"This model has the classes {new_classes}, and the previous one had {old_classes}."
    elif len(new_labels) > 2 and old_labels != new_labels:
        message = f"This model lists its scores in the order {new_classes}, and the previous one in {old_classes}."
    elif len(new_labels) == 2 and _get_positive_label(previous) != _get_positive_label(current):
        message = (
            f"This model's positive class is {_get_positive_label(current)}, and the previous one's was "
            f"{_get_positive_label(previous)}. So its scores and probabilities are for the other class."
        )
    else:
        return
    yield Note(code="other-classes", message=message)


def _get_positive_label(scorer: Scorer) -> str:
    return format_values([scorer.input_schema.classes[scorer.additive_model.positive[0]]])
