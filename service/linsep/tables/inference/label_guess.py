"""Validates the last column as the label, when neither an option nor a column name identifies the label."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, format_values
from linsep.recipe.vocabulary import normalize_category, parse_number
from linsep.schemas.cell_text import clean_text
from linsep.schemas.model import Note
from linsep.schemas.reading import LabelledOptions
from linsep.tables import cell_syntax
from linsep.tables.inference.cell_reader import CellReader
from linsep.tables.inference.content_types import LOW_CARDINALITY
from linsep.tables.inference.faults import format_fix
from linsep.tables.inference.labels import LabelColumn
from linsep.tables.inference.roles import ColumnRoles
from linsep.tables.table import Table

_LABEL_NAME = re.compile(r"y|class|response|(?:.*[ _.-])?(?:labels?|target|outcome)(?:[ _.-].*)?", re.IGNORECASE)
_EDGE_COLUMN_COUNT = 50
"""In a wide table, only this many columns at each end are candidates for the label."""
_PROBE_ROW_COUNT = 1000
_MAX_SUGGESTIONS = 6
_MIN_UNIQUE_ROW_COUNT = 4
"""From this row count on, a label that is distinct in every row is suspect."""


def find_label_like_columns(table: Table, roles: ColumnRoles, options: LabelledOptions) -> list[int]:
    """Return the columns whose names suggest a label. Empty unless the label is guessed."""
    if not roles.is_label_guessed or table.names is None:
        return []
    matches = {column: name for column, name in enumerate(table.names) if _LABEL_NAME.fullmatch(name)}
    # If there is a column x, then y is a coordinate.
    coordinates = ("y", "Y") if "x" in table.names or "X" in table.names else ()
    # A column that an option names as a feature is not the label.
    excluded = {*roles.reserved, *roles.categorical, *(() if options.features is None else roles.columns)}
    return [column for column, name in matches.items() if name not in coordinates and column not in excluded]


class LabelGuess:
    def __init__(
        self, cells: CellReader, roles: ColumnRoles, labels: LabelColumn, label_like_columns: Sequence[int]
    ) -> None:
        """`cells` must have loaded `label_like_columns`."""
        assert roles.label is not None
        self._cells = cells
        self._table = cells.table
        self._feature_columns = roles.columns
        self._labels = labels
        self._values = [value for value, _ in labels.count_values()]
        self._label_column = roles.label
        self._label_like_columns = label_like_columns
        self._max_class_count = max(LOW_CARDINALITY, math.sqrt(cells.row_count))

    def validate_column(self) -> list[Note]:
        """Raise `InvalidData` if the guess is implausible or ambiguous. Otherwise return a note that reports it."""
        description = self._table.describe_column(self._label_column)
        if reason := self._explain_implausibility():
            raise self._make_error(f"{description} {reason}", self._rank_candidates())
        if not self._table.is_untyped and self._table.names is None:
            # A typed matrix without names comes from a program that follows the convention: the label is last.
            return []
        if reason := self._explain_ambiguity():
            candidates = self._rank_candidates()
            if candidates:
                raise self._make_error(reason, [*candidates, self._label_column])
        message = (
            f"The label is {description}. That is a guess, because it is the last: name it, or another, with label."
        )
        reference = self._cells.resolver.get_reference(self._label_column)
        return [Note(code="label-guessed", message=message, columns=[reference])]

    def _explain_implausibility(self) -> str | None:
        """Return the reason why the column cannot hold classes, if there is one."""
        values = self._values
        if not values:
            return "is empty"
        if len(values) > self._max_class_count and len(set(map(normalize_category, values))) > self._max_class_count:
            return f"has {len(values):,} different values, as with a measurement or an id"
        fraction = next(filter(_is_fractional, values), None)
        if fraction is not None and (len(values) > 2 or not isinstance(fraction, str)):
            return f"has {format_value(fraction)}, which looks like a measurement"
        return None

    def _explain_ambiguity(self) -> str | None:
        """Return a reason to reject the column that applies only if another column could be the label."""
        if self._label_column in self._label_like_columns:
            return None
        alternative = next(filter(self._count_classes, self._label_like_columns), None)
        if alternative is not None:
            return f"{self._table.describe_column(alternative)} is named like one"
        description = self._table.describe_column(self._label_column)
        values = self._values
        if self._labels.find_missing_rows() is not None:
            return f"{description} has missing values"
        if len(values) == 1:
            return f"{description} has only one value"
        is_unique = len(values) == self._cells.row_count >= _MIN_UNIQUE_ROW_COUNT
        if is_unique or all(map(cell_syntax.is_date, values)) or any(map(_is_fractional, values)):
            return f"{description} looks like an id, a date or a measurement"
        return None

    def _rank_candidates(self) -> list[int]:
        """Return other columns that could be the label, ordered by name, completeness and then class count."""
        columns = self._feature_columns
        candidates = {*self._label_like_columns, *columns[:_EDGE_COLUMN_COUNT], *columns[-_EDGE_COLUMN_COUNT:]}
        class_counts = {column: self._count_classes(column) for column in candidates - {self._label_column}}
        plausible = [column for column, count in class_counts.items() if count]
        incomplete = self._cells.find_missing_rows(plausible)

        def get_sort_key(column: int) -> tuple[bool, bool, int, int]:
            return column not in self._label_like_columns, column in incomplete, class_counts[column], column

        return sorted(plausible, key=get_sort_key)[:_MAX_SUGGESTIONS]

    def _count_classes(self, column: int) -> int:
        """Return the number of distinct values of `column`, or 0 if they are implausible as classes."""
        cells = self._cells
        max_count = min(self._max_class_count, max(2, cells.row_count / 2))
        values: list[Any]
        if column in cells.raw_columns:
            values = list(cells.raw_columns[column].values[: _PROBE_ROW_COUNT + int(max_count)])
        elif len(np.unique(cells.get_vector(column)[:_PROBE_ROW_COUNT])) > max_count + 1:
            return 0
        else:
            values = np.unique(cells.get_vector(column)).tolist()
        values = [value for value in values if not cells.markers.is_missing(value)]
        count = len(set(map(normalize_category, values)))
        return count if 2 <= count <= max_count and not any(map(_is_fractional, values)) else 0

    def _make_error(self, reason: str, candidates: Sequence[int]) -> InvalidData:
        detail = f"The last column would be the label, but {reason}."
        if not candidates:
            return InvalidData(f"{detail} Name the column of classes with label.")
        references = [self._cells.resolver.get_reference(column) for column in candidates]
        fixes = [{"label": reference} for reference in references]
        listed = format_values(references, _MAX_SUGGESTIONS + 1)
        return InvalidData(
            f"{detail} Name the column of classes, as in {format_fix(fixes[0])}. Likely ones: {listed}.", fixes
        )


def _is_fractional(value: object) -> bool:
    if isinstance(value, str):
        text = clean_text(value)
        value = cell_syntax.parse_number(text, ".") or cell_syntax.parse_number(text, ",")
    number = parse_number(value)
    return number is not None and number % 1 != 0
