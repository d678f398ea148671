"""The encoding of a model's columns, and the model's provenance."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from linsep.schemas.base import Document, make_optional_field
from linsep.schemas.compact import ForEachFeature
from linsep.schemas.reading import DecimalMark, Delimiter, MissingValues, Spelling

FORMAT_VERSION = 3
REMOVED_OPTIONS = frozenset({"label_guess", "standardize_by_weights"})
"""Options that documents of earlier releases list, and that no route accepts any more."""
DateFormat = Annotated[str, Field(pattern=r"^(d[-/.]m[-/.]y|m[-/.]d[-/.]y|yyyymmdd|excel|seconds|milliseconds)$")]
"""The order and the separator of a date such as 11/12/2024, or the meaning of a date that is one number."""
TextScheme = Literal["words", "subwords", "rates"]


class AmountFormat(Document):
    """How the numbers of a column are written as text. `8.8%` is 8.8, and `(367.64)` and `367.64-` are negative."""

    unit: str = Field(max_length=32)
    """A currency, `%` or a unit of measure. Empty if the column has only accounting signs."""
    decimal: DecimalMark


class TextVocabulary(Document):
    """The features of a column of free text: `COLUMN=TERM` for each of `terms`, and `COLUMN=(no words)`."""

    scheme: TextScheme
    """`words` is TF-IDF of words and pairs of words, and `subwords` adds character n-grams. `rates` is the count of
    each frequent word in 1,000 words."""
    terms: list[str]
    """In a subword, `*` stands for the rest of the word."""
    idf: list[Annotated[float, Field(ge=1, le=1000)]] | None = make_optional_field()
    """The inverse document frequency of each term. Absent with `rates`."""

    @model_validator(mode="after")
    def _validate_idf(self) -> Self:
        expected_count = None if self.scheme == "rates" else len(self.terms)
        if (None if self.idf is None else len(self.idf)) != expected_count:
            raise ValueError("idf must have one number for each of terms, and be absent with the scheme rates")
        return self


class Positions(Document):
    """The 1-based positions of the columns in a training table that had no header."""

    width: int
    columns: list[int]
    """One for each of the model's columns."""


class RecipeDocument(Document):
    """With `features` and `categories`, all that is needed to encode a raw row as a point."""

    spelling: Spelling
    missing_values: MissingValues | None = make_optional_field()
    """The markers of a missing value, if they are not the defaults."""
    fills: dict[str, float | str] = Field(default_factory=dict)
    """For each column that had missing values, the imputed value: a category, or a number with `COLUMN=missing` = 1."""
    variants: dict[str, list[str]] | None = make_optional_field()
    """By categorical column, the other spellings of its categories in the training rows, for the SQL export."""
    booleans: list[str] = Field(default_factory=list)
    """The boolean columns, encoded as 1 and 0."""
    dates: list[str] = Field(default_factory=list)
    """The date columns, encoded as days since 1970-01-01."""
    date_formats: dict[str, DateFormat] | None = make_optional_field()
    """For the date columns that need one: `d/m/y` or `m/d/y` with its separator, `yyyymmdd`, `excel` for a
    spreadsheet's serial number, or the unit of a time since 1970. ISO 8601 is always accepted."""
    calendars: dict[str, list[str]] | None = make_optional_field()
    """By date column, the months and weekdays that are 0/1 features, such as `COLUMN=May` and `COLUMN=Monday`."""
    amounts: dict[str, AmountFormat] | None = make_optional_field()
    """The numeric columns that were written with a unit or with accounting signs."""
    texts: dict[str, TextVocabulary] | None = make_optional_field()
    """The columns of free text."""
    means: ForEachFeature | None = make_optional_field()
    """Each feature's weighted mean over the training rows, for `unknown=average` and `explain`.

    With more than 100,000 features, it is 0 for those that no score uses.
    """
    positions: Positions | None = make_optional_field()
    index_base: Annotated[int, Field(ge=0, le=1)] | None = make_optional_field()
    """The index of the first feature, if the training rows were LIBSVM."""
    decimal: DecimalMark | None = make_optional_field()
    """The decimal mark of the training file, given or inferred. It resolves ambiguous input such as `3.100`."""
    delimiter: Delimiter | None = make_optional_field()
    """The delimiter of the training file, if that was a CSV."""


class Provenance(Document):
    """How a model, or a response of /separability, was made from its table."""

    format_version: int = 1
    """A document with none is version 1, which has none of `label`, `options`, `data_sha256` and `recipe`."""
    recipe: RecipeDocument | None = make_optional_field()
    options: dict[str, JsonValue] | None = None
    """The options that affect the result, with defaults filled in. With the same data they reproduce it."""
    data_sha256: str | None = None
    """The SHA-256 digest of the body as it was sent, or of the file in a form."""

    @field_validator("options")
    @classmethod
    def _drop_removed_options(cls, options: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        return options and {name: value for name, value in options.items() if name not in REMOVED_OPTIONS}
