"""The options that control how a table is parsed."""

from typing import Annotated, Literal

from pydantic import Field

from linsep.schemas.base import Document

Weights = Annotated[list[Annotated[float, Field(ge=0)]], Field(fail_fast=True)] | str | int | None
Margins = Annotated[list[Annotated[float, Field(gt=0)]], Field(fail_fast=True)] | str | int | None
Groups = Annotated[list[str | int], Field(fail_fast=True)] | str | int | None
Columns = Annotated[list[str | int], Field(fail_fast=True)]
MissingValues = Annotated[list[str | int | float], Field(max_length=100, fail_fast=True)]
Missing = Literal["keep", "drop", "error"]
Delimiter = Literal["comma", "semicolon", "tab", "pipe", "space"]
DecimalMark = Literal["point", "comma"]
DECIMAL_MARKS: frozendict[DecimalMark, str] = frozendict({"point": ".", "comma": ","})
Spelling = Literal["loose", "exact"]
Unknown = Literal["error", "average", "skip"]
SqlDialect = Literal["sqlite", "postgres", "duckdb"]


class ReadingOptions(Document):
    header: bool | None = None
    """Whether a table has a header. By default it is inferred from the file."""
    index: bool | None = None
    """Whether the first column only names or counts the rows. By default it does if its header is empty."""
    delimiter: Delimiter | None = None
    """The field delimiter of a CSV. By default it is inferred from the file."""
    decimal: DecimalMark | None = None
    """The decimal mark of numbers that are written as text. By default the file's, else the model's."""
    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month is first in dates such as 11/12/2024, where a column's values do not settle it."""
    skip_lines: int = Field(default=0, ge=0, le=1_000_000)
    """How many lines to skip at the top of a CSV or a sheet. A plain title is skipped without this."""
    sheet: str | None = None
    """The name of the sheet of a workbook. By default the only one that holds a table."""
    index_base: int | None = Field(default=None, ge=0, le=1)
    """The index of the first feature in LIBSVM. By default the model's. In training, 0 if it occurs, and else 1."""
    missing_values: MissingValues | None = None
    """The markers of a missing value, such as -999, instead of the defaults or the model's. An empty cell is always
    missing."""
    features: Columns | None = None
    """The columns to use."""
    ignore: Columns | None = None
    """The columns to skip."""


class LabelledOptions(ReadingOptions):
    label: str | int | None = None
    """The label column. By default the one named `label`, else the last."""
    categorical: Literal["auto", "none"] | Columns | None = "auto"
    """The columns to one-hot encode. `auto`, which a list may hold too, selects text and declared categories."""
    dates: Literal["auto", "none"] | Columns | None = None
    """The columns of dates that give a trend, a month and a weekday. By default none, unless `method=auto`."""
    text: Literal["auto", "none"] | Columns | None = None
    """The columns of free text, which become word features. By default `auto` with `method=auto` and where nothing
    else is left to be a feature, and otherwise none."""
    identifiers: Literal["skip", "keep"] = "skip"
    """Whether columns of identifiers are skipped, or are features like any other."""
    missing: Missing | None = None
    """How to handle a row with a missing value. By default `keep`, but `error` for a JSON matrix with no names."""
    spelling: Spelling = "loose"
    """Whether labels or categories that differ only in case, Unicode form, spaces or a final period are equal."""
    weights: Weights = None
    """A weight for each row: a list, or a column. A weight of 0 excludes the row."""
    groups: Groups = None
    """A group for each row, such as a patient: a list, or a column. Rows of one group stay in one fold. By default
    a column of repeated identifiers, if there is one."""
    margins: Margins = None
    """A margin above 0 for each row, for `perceptron` and `artificial`: a list, or a column."""

    @property
    def column_default(self) -> Literal["auto", "none"]:
        """The value of `dates` and of `text` if they are omitted."""
        return "none"
