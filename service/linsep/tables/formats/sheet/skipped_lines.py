"""Detects lines among the data rows that are not data: comments, and repeated headers in concatenated files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from linsep.errors.messages import format_count, format_values
from linsep.schemas.cell_text import MISSING_MARKERS, clean_text
from linsep.schemas.model import Note
from linsep.tables.cell_syntax import is_word
from linsep.tables.formats.sheet.formula_errors import FORMULA_ERRORS


@dataclass(frozen=True)
class LineFilter:
    header: Sequence[str] | None
    """The normalized header. None if there is none, or if a data row could plausibly equal it."""
    valid_widths: Collection[int]
    """The cell counts that a data row may have."""
    numeric_columns: Collection[int]
    """A sample of the numeric columns."""
    has_hash_values: bool
    """Whether data rows start with values such as `#1` or `#ff0000`."""

    def should_skip(self, row: Sequence[str]) -> bool:
        return self.is_comment(row) or self._is_repeated_header(row)

    def is_comment(self, row: Sequence[str]) -> bool:
        """A value may also start with `#`, so a line is a comment only if it is implausible as a data row."""
        first_cell = row[0].strip()
        if not first_cell.startswith("#") or first_cell in FORMULA_ERRORS or first_cell in MISSING_MARKERS:
            return False
        if self.has_hash_values and not has_comment_prefix(row):
            return False
        if len(row) not in self.valid_widths:
            return True
        if len(row) > 1 and not "".join(row[1:]).strip():
            return has_comment_prefix(row) or 0 in self.numeric_columns
        cells = (clean_text(row[column]) for column in self.numeric_columns if column < len(row))
        return has_comment_prefix(row) and any(map(is_word, cells))

    def _is_repeated_header(self, row: Sequence[str]) -> bool:
        # Comparing the last cell rejects almost every row.
        if self.header is None or (row[-1].strip() and normalize_header(row[-1:]) != self.header[-1:]):
            return False
        return normalize_header(row) == self.header


def has_comment_prefix(row: Sequence[str]) -> bool:
    """Whether `row` starts with `# `, `##` or a lone `#`, as opposed to a value such as `#1` or `#ff0000`."""
    return row[0].lstrip()[:2] in ("#", "# ", "##")


def normalize_header(row: Sequence[str]) -> list[str]:
    """Return the nonempty cells, case-folded and without the byte-order mark that each concatenated file may have."""
    names = (clean_text(cell.lstrip("\N{BYTE ORDER MARK}")) for cell in row)
    return [name.casefold() for name in names if name]


def describe_skipped_lines(line_numbers: Sequence[int]) -> list[Note]:
    if not line_numbers:
        return []
    line_count = format_count(len(line_numbers), "line")
    message = f"Skipped {line_count} with a comment or the header again: {format_values(line_numbers)}."
    return [Note(code="lines-skipped", message=message)]
