"""Finds very small classes that are probably mistyped labels."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from linsep.errors.messages import format_count, format_value
from linsep.numerics.arrays import Indices, Vector
from linsep.schemas.base import Label
from linsep.schemas.model import Note

_MIN_LARGE_CLASS_SIZE = 5
_MIN_SIZE_RATIO = 10
"""A class of several rows is suspect only beside one with a similar name that is this many times as large."""
_MIN_SIMILARITY = 0.65
_MAX_COMPARED_LENGTH = 100
_MAX_LISTED_CLASSES = 5
_MAX_LISTED_ROWS = 20


def describe_suspicious_classes(
    classes: Sequence[Label], codes: Indices, weights: Vector | None, row_numbers: Indices | None
) -> list[Note]:
    """Return a note on the classes that are very small compared with two or more large ones.

    `codes` (n,) index `classes`. `row_numbers` (n,) are the numbers of the rows as sent, if some were dropped.
    """
    if len(classes) < 3:
        return []
    sizes = np.bincount(codes, None if weights is None else np.maximum(weights, 1), len(classes))
    if np.count_nonzero(sizes >= _MIN_LARGE_CLASS_SIZE) < 2:
        return []
    descriptions = {}
    for code in np.flatnonzero(sizes < _MIN_LARGE_CLASS_SIZE).tolist():
        min_size = _MIN_LARGE_CLASS_SIZE if sizes[code] == 1 else _MIN_SIZE_RATIO * sizes[code]
        similar = _find_similar_label(
            classes[code], [classes[other] for other in np.flatnonzero(sizes >= min_size).tolist()]
        )
        if sizes[code] == 1 or similar is not None:
            resemblance = "" if similar is None else f" and resembles {format_value(similar)}"
            row_count = format_count(int(np.count_nonzero(codes == code)), "row")
            descriptions[code] = f"{format_value(classes[code])} has only {row_count}{resemblance}"
    if not descriptions:
        return []
    rows = np.flatnonzero(np.isin(codes, list(descriptions)))[:_MAX_LISTED_ROWS]
    listed = "; ".join(list(descriptions.values())[:_MAX_LISTED_CLASSES])
    message = (
        f"The class {listed}. If that is a typing error, correct the label. "
        "If it marks a missing label, list it in missing_values."
    )
    return [
        Note(code="stray-class", message=message, rows=(rows if row_numbers is None else row_numbers[rows]).tolist())
    ]


def _find_similar_label(label: Label, candidates: Sequence[Label]) -> Label | None:
    by_text = {str(candidate)[:_MAX_COMPARED_LENGTH]: candidate for candidate in candidates}
    matches = get_close_matches(str(label)[:_MAX_COMPARED_LENGTH], by_text, 1, _MIN_SIMILARITY)
    return by_text[matches[0]] if matches else None
