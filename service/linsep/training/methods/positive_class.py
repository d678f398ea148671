"""Rejects options whose meaning depends on the positive class when nothing identifies that class."""

from collections.abc import Sequence

from linsep.errors import InvalidOption
from linsep.errors.messages import format_value
from linsep.recipe.dataset import find_positive_index
from linsep.schemas.base import Label
from linsep.schemas.options import ProgramOptions

# (negative, positive) label pairs that identify the positive class by convention. Text is in lower case.
CONVENTIONAL_LABELS = {
    (0, 1),
    (-1, 1),
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("neg", "pos"),
    # The labels H and M, which the manual uses for the positive class and the negative class.
    ("m", "h"),
}


def require_positive_class(classes: Sequence[Label], options: ProgramOptions) -> None:
    """Raise InvalidOption if `increasing`, `decreasing` or `threshold` would apply to a class chosen by sort order."""
    if options.positive is not None or len(classes) != 2:
        return
    dependent_options = [
        name for name in ("increasing", "decreasing", "threshold") if getattr(options, name, None) not in (None, [])
    ]
    default_index = find_positive_index(classes, None)
    positive = classes[default_index]
    negative = classes[1 - default_index]
    if dependent_options and (_normalize_label(negative), _normalize_label(positive)) not in CONVENTIONAL_LABELS:
        raise InvalidOption(
            f"The meaning of {' and '.join(dependent_options)} depends on which class is positive, and the labels "
            f"{format_value(negative)} and {format_value(positive)} do not determine that. Set positive to one of "
            "them.",
            fixes=[{"positive": label} for label in classes],
        )


def _normalize_label(label: Label) -> Label:
    return label.casefold() if isinstance(label, str) else label
