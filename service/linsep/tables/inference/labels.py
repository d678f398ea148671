"""Converts a column of labels to classes and class indices."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, format_values
from linsep.numerics.arrays import Indices, Mask, Vector
from linsep.numerics.floats import count_codes
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.notations import parse_boolean
from linsep.recipe.vocabulary import Vocabulary, merge_spellings, parse_number
from linsep.schemas.base import Label
from linsep.schemas.cell_text import MISSING_MARKERS, clean_text
from linsep.schemas.reading import Spelling
from linsep.tables import cell_syntax
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.content_types import LOW_CARDINALITY

_ABBREVIATION = re.compile(r"(?!YES$|NO$|TRUE$|FALSE$)[A-Z]{2,5}")
_PLACEHOLDER = re.compile(r"[\W_]*+(?:n[./]?a|nan|nat|null|none|nil|missing)?[\W_]*+|\\N", re.IGNORECASE)
"""Matches informal missing-value markers such as `-`, `n.a.` or `<NA>`."""
_STATA_MARKER = re.compile(r"\.[a-z]?")


class LabelColumn:
    """The labels of a table. In every method, `rows=None` selects all rows."""

    def __init__(self, cells: CellReader, column: int | None) -> None:
        """`column` is None if the format stores the labels separately from the columns."""
        self._table = cells.table
        self._markers = cells.markers
        self.column = column
        raw_column = self._table.labels if column is None else cells.raw_columns[column]
        assert raw_column is not None
        self.raw_column = raw_column
        # The default markers do not apply to a separate list of labels, where "NA" is a class.
        has_markers = column is not None or cells.markers.given is not None
        self._labels = self._replace_markers(raw_column) if has_markers else raw_column
        self.description = "the labels" if column is None else f"the label {self._table.describe_column(column)}"
        self.advice = "" if column is None else " If another column holds the classes, name it with label."

    def find_missing_rows(self) -> Mask | None:
        """Return the mask of the rows whose label is missing, or None if there are none."""
        if all(value is not None for value in self._labels.values):
            return None
        return self._labels.match_rows(lambda value: value is None)

    def count_values(self, rows: Indices | None = None) -> list[tuple[Any, int]]:
        """Return each distinct label that is not missing, with its row count."""
        return [pair for pair in self._take_rows(rows).count_values() if pair[0] is not None]

    def list_markers(self) -> list[str]:
        """Return the raw labels that were read as missing, other than None, NaN and blank text."""
        pairs = zip(self.raw_column.values, self._labels.values, strict=True)
        texts = (clean_text(str(raw)) for raw, label in pairs if label is None and raw is not None and raw == raw)
        return list(filter(None, texts))

    def reject_ambiguous_na(self) -> None:
        """Raise if `NA` occurs among abbreviations such as `EU` and `AS`, where it may be a class."""
        if self.column is None or self._markers.given is not None:
            return
        texts = [clean_text(value) for value in self.raw_column.values if isinstance(value, str)]
        others = [text for text in texts if text not in MISSING_MARKERS]
        if "NA" in texts and others and all(map(_ABBREVIATION.fullmatch, others)):
            defaults = sorted(MISSING_MARKERS - {""})
            row, _ = self.raw_column.find_first(lambda value: isinstance(value, str) and clean_text(value) == "NA")
            raise InvalidData(
                f"{self._table.locate_row(row)} has 'NA' in {self.description}, which could be a class or a missing "
                "label. For a class use missing_values=?, and to leave those rows out missing_values=NA.",
                [{"missing_values": [marker for marker in defaults if marker != "NA"]}, {"missing_values": defaults}],
            )

    def learn_classes(
        self, rows: Indices | None, spelling: Spelling, weights: Vector | None
    ) -> tuple[Sequence[Label], Indices, list[tuple[str, str]]]:
        """Return the sorted classes of `rows`, each row's class index, and the merged (variant, class) spellings."""
        # An invalid weight has already been reported, and must not remove its class.
        valid_weights = None if weights is None else np.where(weights > 0, weights, 1)
        selected = self._take_rows(rows)
        value_weights = [pair for pair in selected.sum_weights(valid_weights) if pair[0] is not None]
        values = [value for value, _ in value_weights]
        if spelling == "loose" or not self._table.is_untyped:
            self._reject_continuous_values(values, len(selected.codes), is_weighted=weights is not None)
        labels = self._convert_values(values, spelling)
        merged = []
        if isinstance(labels[0], str):
            label_weights = ((str(label), weight) for label, (_, weight) in zip(labels, value_weights, strict=True))
            canonical_names = merge_spellings(label_weights, spelling)
            merged = [(text, name) for text, name in canonical_names.items() if text != name]
            labels = [canonical_names[str(label)] for label in labels]
        classes = sorted(set(labels))
        index_by_class = {label: index for index, label in enumerate(classes)}
        return classes, self._expand_to_rows(rows, [index_by_class[label] for label in labels]), merged

    def match_classes(self, rows: Indices | None, classes: Sequence[Label], spelling: Spelling) -> Indices:
        """Return each row's index in a model's `classes`."""
        vocabulary = Vocabulary(classes, spelling)
        class_indices = []
        for value, _ in self.count_values(rows):
            index = vocabulary.find_index(value)
            if index is None:
                raise self._make_error(value, f"but the model's classes are {format_values(classes)}.{self.advice}")
            class_indices.append(index)
        return self._expand_to_rows(rows, class_indices)

    def _reject_continuous_values(self, values: Sequence[Any], row_count: int, *, is_weighted: bool) -> None:
        """Reject distinct `values` that are proportions or measurements. Repeated ratings such as 0.5 are classes."""
        parsed = [_parse_quantity(value) for value in values if self._table.is_untyped or not isinstance(value, str)]
        numbers = [number for number in parsed if number is not None]
        if len(numbers) < len(values):
            return
        fractions = [value for value, number in zip(values, numbers, strict=True) if number % 1]
        if not fractions:
            return
        is_mostly_unique = len(values) > 2 and 2 * len(values) > row_count
        is_unit_interval = min(numbers) >= 0 and max(numbers) <= 1
        override = " If these values are classes, set spelling=exact." if self._table.is_untyped else ""
        if is_unit_interval and (is_weighted or is_mostly_unique or len(values) > LOW_CARDINALITY):
            raise self._make_error(
                fractions[0],
                "which is a proportion, not a class. Write each group as two rows: label 1 with the number of "
                f"successes, and label 0 with the number of failures. Name the column of counts in weights.{override}",
            )
        if is_mostly_unique:
            raise self._make_error(fractions[0], f"which is a measurement, not a class.{self.advice}{override}")

    def _replace_markers(self, column: DictionaryColumn) -> DictionaryColumn:
        """Replace the missing-value markers with None.

        `NULL` or `-` may be a class among words, but not among numbers or booleans. `.` may be one among symbols.
        """
        is_missing: Callable[[object], bool] = self._markers.is_missing
        others = [value for value in column.values if not self._is_placeholder(value)]
        if len(others) > 1 and all(map(_is_number_or_boolean, others)):
            is_missing = self._is_placeholder
        elif len(others) > 1 and all(any(map(str.isalnum, str(value))) for value in others):
            is_missing = self._is_missing_among_words
        return DictionaryColumn([None if is_missing(value) else value for value in column.values], column.codes)

    def _is_placeholder(self, value: object) -> bool:
        if self._markers.is_missing_number(value):
            return True
        return self._markers.given is None and isinstance(value, str) and bool(_PLACEHOLDER.fullmatch(value))

    def _is_missing_among_words(self, value: object) -> bool:
        is_stata_marker = isinstance(value, str) and bool(_STATA_MARKER.fullmatch(clean_text(value)))
        return self._markers.is_missing(value) or (self._markers.given is None and is_stata_marker)

    def _take_rows(self, rows: Indices | None) -> DictionaryColumn:
        return self._labels if rows is None else self._labels.take_rows(rows)

    def _expand_to_rows(self, rows: Indices | None, class_indices: list[int]) -> Indices:
        """Return a class index for each of `rows`. `class_indices` has one for each distinct value in those rows."""
        codes = self._take_rows(rows).codes
        value_count = len(self._labels.values)
        if class_indices == list(range(value_count)):
            return codes.astype(np.intp, copy=False)
        class_by_code = np.zeros(value_count, np.intp)
        class_by_code[count_codes(codes, value_count).nonzero()] = class_indices
        return class_by_code[codes]

    def _convert_values(self, values: list[Any], spelling: Spelling) -> list[Label]:
        """Convert `values` to labels of a single type."""
        labels = [self._convert_value(value) for value in values]
        if self._table.is_untyped and any(isinstance(label, str) for label in labels):
            return _parse_text_labels([clean_text(str(label)) for label in labels], spelling)
        for value, label in zip(values, labels, strict=True):
            if type(label) is not type(labels[0]):
                raise self._make_error(value, f"but another is {format_value(labels[0])}. Use labels of one type.")
        return labels

    def _convert_value(self, value: Any) -> Label:
        if isinstance(value, str | int):
            return value
        if self.column is not None and isinstance(value, float) and value.is_integer():
            return int(value)
        raise self._make_error(value, f"but a label is a string, an integer or a boolean.{self.advice}")

    def _make_error(self, value: object, reason: str) -> InvalidData:
        row, _ = self._labels.find_first(lambda other: other is value)
        return InvalidData(f"{self._table.locate_row(row)} has {format_value(value)} in {self.description}, {reason}")


def _is_number_or_boolean(value: object) -> bool:
    return parse_number(value) is not None or parse_boolean(value) is not None


def _parse_quantity(value: object) -> float | None:
    """Return the numeric value of `value`, which may be text with either decimal mark. `45%` is 0.45."""
    if not isinstance(value, str):
        return parse_number(value)
    text = clean_text(value)
    digits = text.removesuffix("%").rstrip()
    marks = cell_syntax.find_decimal_marks(digits)
    number = cell_syntax.parse_number(digits, marks[0]) if marks else None
    if number is None or abs(number) > sys.float_info.max:
        return None
    return number / 100 if text.endswith("%") else number


def _parse_text_labels(texts: list[str], spelling: Spelling) -> list[Label]:
    """Return integers if all `texts` are integers, or else `texts`. Loose spelling also accepts `2.0` and `2e+00`."""
    integers: list[Label] = []
    for text in texts:
        number = parse_number(text) if spelling == "loose" or cell_syntax.PLAIN_INTEGER.fullmatch(text) else None
        if number is None or number % 1 != 0:
            return list(texts)
        integers.append(int(number))
    return integers
