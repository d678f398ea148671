"""Chooses the decimal mark of a CSV or a sheet."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from linsep.model.input_schema import InputSchema
from linsep.schemas.model import Note
from linsep.schemas.reading import DECIMAL_MARKS, DecimalMark, Delimiter
from linsep.tables.cell_syntax import find_decimal_marks


def get_mark_name(mark: str | None) -> DecimalMark | None:
    return next((name for name, character in DECIMAL_MARKS.items() if character == mark), None)


@dataclass(frozen=True)
class NumberFormat:
    """The option `decimal` decides, else the first unambiguous number of the file, else `default`."""

    declared: DecimalMark | None
    delimiter: Delimiter | None
    """None for a sheet."""
    default: DecimalMark | None
    """The mark for a file whose numbers are all ambiguous, as `1.234` and `1,234` are. With None they are refused."""
    is_from_model: bool = False
    """Otherwise `default` is only a convention, which does not decide `1,234`."""

    @classmethod
    def create(
        cls, declared: DecimalMark | None, schema: InputSchema | None, delimiter: Delimiter | None, width: int
    ) -> Self:
        conventional: DecimalMark | None = None if delimiter in ("semicolon", None) else "point"
        if schema is None or schema.origin.decimal is None:
            return cls(declared, delimiter, conventional)
        origin = schema.origin
        is_single_column = width == 1 and delimiter is not None
        if "decimal" in schema.options or delimiter == origin.delimiter or is_single_column:
            return cls(declared, delimiter, origin.decimal, is_from_model=True)
        # The file is in another dialect than the training file, from which the mark was only inferred.
        if origin.decimal == "point":
            return cls(declared, delimiter, conventional)
        return cls(declared, delimiter, None if delimiter == "comma" else "comma", is_from_model=True)

    def infer_mark(self, texts: Iterable[str]) -> str | None:
        """Return the decimal mark for the cells `texts`, or None if it is undetermined."""
        if self.declared:
            return DECIMAL_MARKS[self.declared]
        has_ambiguous_comma = False
        for text in texts:
            if "." in text or "," in text:
                # An accounting sign is part of a number. A column with a unit has its own mark.
                marks = find_decimal_marks(text.strip().strip("()").removesuffix("-"))
                if len(marks) == 1:
                    return marks[0]
                if marks and "," in text:
                    has_ambiguous_comma = True
        if self.default is None or (has_ambiguous_comma and not self.is_from_model):
            return None
        return DECIMAL_MARKS[self.default]

    def describe_override(self, mark: str | None) -> list[Note]:
        """Return a note if the file's own numbers chose `mark` over the default, which changes ambiguous ones."""
        name = get_mark_name(mark)
        if self.declared or self.default is None or name in (None, self.default):
            return []
        message = (
            f"The file was read with decimal={name}, since it has numbers with no other reading. Without those it "
            f"would have been read with decimal={self.default}, which changes a number such as 3.100. "
            "Set decimal to read every file alike."
        )
        return [Note(code="decimal-differs", message=message)]
