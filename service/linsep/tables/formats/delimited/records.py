"""Detects the delimiter, and splits text into records with Python's csv module, which is slow but tracks lines."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

import pyarrow as pa

from linsep.errors import MalformedBody, TooLarge
from linsep.model.input_schema import InputSchema
from linsep.schemas.cell_text import clean_text
from linsep.schemas.reading import Delimiter
from linsep.tables.cell_syntax import find_decimal_marks, is_number, normalize_name
from linsep.tables.formats.sheet.header_detection import estimate_width
from linsep.tables.formats.sheet.layout import SAMPLE_ROW_COUNT
from linsep.tables.formats.sheet.skipped_lines import has_comment_prefix
from linsep.tables.table import Bytes, ParseContext

type Record = tuple[int, list[str]]
"""The one-based number of the record's first line, and its cells."""

LINE_ENDS_ADVICE = "curl -d @FILE strips the line ends: use --data-binary @FILE, or -F file=@FILE."
# In order of preference: a cell often contains a comma or a space, and rarely a tab.
_DELIMITERS: frozendict[Delimiter, str] = frozendict(
    {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
)
_SEP_DIRECTIVE = re.compile(r'"?sep=([\t -~])"?[,;\t]*\s*', re.IGNORECASE)
"""Excel's declaration of the delimiter, on the first line."""
_WIDE_SEPARATOR = re.compile(r"[ \t]{2,}|\t")
_MAX_LINE_LENGTH = 1 << 25
_MAX_SAMPLE_CHARACTERS = 1 << 16
_MAX_SAMPLE_COLUMNS = 50
_MIN_SAMPLE_ROWS = 4
_MAX_SAMPLE_COMMENTS = 5
_SCORED_ROW_COUNT = 3


class RecordReader:
    def __init__(self, data: Bytes, context: ParseContext) -> None:
        self._data = data
        self._skipped_line_count = context.options.skip_lines
        first_line = next(self.iterate_lines(self._skipped_line_count), "")
        directive = _SEP_DIRECTIVE.fullmatch(first_line)
        if directive:
            self._skipped_line_count += 1
        self._skipped_line_count += self._count_excess_comments()
        self._uses_wide_separators = False
        """Whether a single space is part of a cell, although the delimiter is a space."""
        if context.options.delimiter:
            self.delimiter = _DELIMITERS[context.options.delimiter]
        elif directive and directive[1] != '"':
            self.delimiter = directive[1]
        elif context.schema and self._is_single_column(first_line, context.schema):
            self.delimiter = "\t"  # The commas and spaces of a single column are not delimiters.
        else:
            self.delimiter = self._detect_delimiter()
        self._uses_wide_separators = self.delimiter == " " and self._needs_wide_separators()

    def get_delimiter_name(self) -> Delimiter | None:
        return next((name for name, character in _DELIMITERS.items() if character == self.delimiter), None)

    def iterate_lines(self, skip_count: int = 0) -> Iterator[str]:
        text = io.TextIOWrapper(pa.BufferReader(self._data), "utf-8", newline="")
        for line in islice(iter(lambda: text.readline(_MAX_LINE_LENGTH), ""), skip_count, None):
            if len(line) == _MAX_LINE_LENGTH:
                raise TooLarge(f"A line is over {_MAX_LINE_LENGTH:,} characters long. {LINE_ENDS_ADVICE}")
            yield line

    def find_byte_offset(self, line_number: int) -> int:
        return sum(len(line.encode()) for line in islice(self.iterate_lines(), line_number - 1))

    def iterate_records(self, first_line_number: int, delimiter: str | None = None) -> Iterator[Record]:
        delimiter = delimiter or self.delimiter
        lines = self.iterate_lines(first_line_number - 1)
        if self._uses_wide_separators:
            lines = (_WIDE_SEPARATOR.sub("\t", line.strip()) + "\n" for line in lines)
            delimiter = "\t"
        elif delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line_number = first_line_number
        try:
            for cells in reader:
                yield line_number, cells or [""]
                line_number = first_line_number + reader.line_num
        except csv.Error:
            raise MalformedBody(
                f"Line {line_number} has a cell of over {csv.field_size_limit():,} characters. "
                "Look for a quote that is never closed, or set delimiter."
            ) from None

    def sample_records(self, delimiter: str | None = None) -> list[Record]:
        """Return the first nonempty records."""
        records = self.iterate_records(self._skipped_line_count + 1, delimiter)
        return _take_sample(records, lambda record: "".join(record[1]))

    def _sample_lines(self) -> list[str]:
        return _take_sample(self.iterate_lines(self._skipped_line_count), str)

    def _sample_rows(self, delimiter: str) -> list[list[str]]:
        """Return the cells of the first nonempty records, or no rows if `delimiter` cannot split them."""
        try:
            return [cells for _, cells in self.sample_records(delimiter)]
        except MalformedBody:
            return []

    def _count_excess_comments(self) -> int:
        """Count the leading comments to omit from the sample. The last few remain, since one may be the header."""
        lines = map(str.strip, self.iterate_lines(self._skipped_line_count))
        comment_count = next((index for index, line in enumerate(lines) if not has_comment_prefix([line])), 0)
        return max(0, comment_count - _MAX_SAMPLE_COMMENTS)

    def _is_single_column(self, first_line: str, schema: InputSchema) -> bool:
        """Whether the file has only the model's one column: below its name, or as numbers with a decimal comma."""
        required = schema.required_columns
        if len(required) == 1 and normalize_name(first_line) == normalize_name(required[0]):
            return True
        if len(schema.columns) > 1 or schema.origin.decimal != "comma" or schema.origin.delimiter == "comma":
            return False
        return all("," in find_decimal_marks(line) for line in self._sample_lines())

    def _needs_wide_separators(self) -> bool:
        """Whether the rows have equal lengths only if a single space does not separate cells."""
        widths = {len(_WIDE_SEPARATOR.split(line.strip())) for line in self._sample_lines()}
        return len(widths) == 1 and widths != {1} and len({len(cells) for _, cells in self.sample_records()}) > 1

    def _detect_delimiter(self) -> str:
        text = "".join(self._sample_lines())
        candidates = [delimiter for delimiter in _DELIMITERS.values() if delimiter != " " and delimiter in text]
        if (" " in text or "\t" in text) and not any(map(self._is_preferred_to_space, candidates)):
            candidates.append(" ")
        if len(candidates) > 1:
            return max(candidates, key=self._score_delimiter)
        return candidates[0] if candidates else ","

    def _is_preferred_to_space(self, delimiter: str) -> bool:
        """Whether `delimiter` gives equal row lengths, splits no number or quoted cell, and leaves no adjacent numbers.

        A space would otherwise score higher on `36 months` or `12 High Street`, by splitting off numbers.
        """
        rows = self._sample_rows(delimiter)
        if len({len(row) for row in rows}) != 1 or len(rows[0]) == 1:
            return False
        cells = rows[-1][:_MAX_SAMPLE_COLUMNS]
        if any(' "' in cell for cell in cells):
            return False
        # The header counts too, since a date such as `5 May 2024` and the next cell can look like one number.
        lines = (delimiter.join(row[:_MAX_SAMPLE_COLUMNS]) for row in (rows[0], cells))
        split_tokens = [token for line in lines for token in line.split(" ") if delimiter in token]
        if all(map(is_number, split_tokens)):
            return False
        adjacent_tokens = (pair for cell in cells for pair in pairwise(cell.split()))
        return not any(is_number(left) and is_number(right) for left, right in adjacent_tokens)

    def _score_delimiter(self, delimiter: str) -> float:
        """Return the fraction of rows that have the most common length, plus the fraction of numeric cells."""
        rows = self._sample_rows(delimiter)
        if not rows:
            return -1
        width = estimate_width(rows)
        if width == 1:
            return 0
        regular_rows = [row for row in rows if len(row) == width]
        scored_rows = regular_rows[-_SCORED_ROW_COUNT:]
        cells = [cell for row in scored_rows for cell in map(clean_text, row[:_MAX_SAMPLE_COLUMNS]) if cell]
        return len(regular_rows) / len(rows) + sum(map(is_number, cells)) / max(len(cells), 1)


def _take_sample[Item](items: Iterator[Item], get_text: Callable[[Item], str]) -> list[Item]:
    """Return the first `items` whose text is not blank, up to a limit on their count and total length."""
    sample = []
    character_count = 0
    for item in items:
        if text := get_text(item).strip():
            sample.append(item)
            character_count += len(text)
            is_large = character_count > _MAX_SAMPLE_CHARACTERS and len(sample) >= _MIN_SAMPLE_ROWS
            if is_large or len(sample) == SAMPLE_ROW_COUNT:
                break
    return sample
