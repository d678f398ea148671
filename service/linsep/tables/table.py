"""`Table`, the interface between the file formats and type inference."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from linsep.errors.messages import format_value
from linsep.model.input_schema import InputSchema
from linsep.numerics.arrays import Matrix, to_indices
from linsep.recipe.dictionary_column import DictionaryColumn, to_numeric_array
from linsep.request.limits import Limits
from linsep.request.upload import Bytes as Bytes
from linsep.schemas.model import Note
from linsep.schemas.reading import LabelledOptions, ReadingOptions
from linsep.tables.number_format import NumberFormat


@dataclass(slots=True)
class ParseContext:
    """The inputs of a format's parser, other than the bytes."""

    options: ReadingOptions
    limits: Limits
    schema: InputSchema | None
    """The input schema of the model that the rows are read for. None in training."""
    charset: str | None
    missing_values: Collection[str] | None = None
    """The markers that a numeric column reads as NaN, besides an empty cell. None for the default markers."""
    index_base: int | None = None
    """The index of the first feature of a LIBSVM file. None to infer it."""

    @property
    def is_labelled(self) -> bool:
        return isinstance(self.options, LabelledOptions)


@dataclass(slots=True)
class Cells:
    """The result of `Table.load`."""

    numbers: Matrix | csr_array
    """(n, len(numeric)), with NaN for a missing value. The caller may modify a dense array unless it is read-only."""
    raw_columns: dict[int, DictionaryColumn]
    """The unconverted values of the `verbatim` columns, and of the `numeric` columns whose conversion failed."""
    decimal_mark: str | None = None
    """The decimal mark of numbers that are stored as text, or None if it is undetermined."""


type ColumnLoader = Callable[[Sequence[int], Sequence[int]], Cells]
"""`load(numeric, verbatim)` converts the columns `numeric` to float64, and returns `verbatim` unconverted."""
type RowLocator = Callable[[int], str]
"""Maps a row index to its location in the user's input, such as `Line 7`."""


@dataclass(slots=True)
class Table:
    """The structure of a parsed file, with a function that loads its cells. Column indices are zero-based."""

    width: int
    names: Sequence[str] | None
    load: ColumnLoader
    locate_row: RowLocator = "Row {}".format
    is_untyped: bool = False
    """Whether the format is untyped, so that a text cell may represent a number."""
    labels: DictionaryColumn | None = None
    """The labels, if the format stores them separately from the columns."""
    index_columns: Collection[int] = ()
    """The columns that hold row names."""
    padding: Collection[int] = ()
    """The unnamed columns that are presumed empty."""
    categorical: Collection[int] = ()
    """The columns that the file declares as categorical, regardless of their values."""
    declared_categories: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """For those of `categorical` whose values the file lists, these values."""
    quantities: Collection[int] = ()
    """The columns that the file declares as numeric, so that they hold neither codes nor dates."""
    strings: Collection[int] = ()
    """The columns that the file declares as strings, even if their values spell numbers."""
    booleans: Collection[int] = ()
    """The columns that the file declares as boolean. They load as 1 and 0."""
    list_columns: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Maps the name of each list column to the columns that it was expanded into."""
    is_from_file: bool = True
    """False for the `points`, or the `H` and `M`, of a JSON body."""
    index_base: int | None = None
    """For LIBSVM, the index of the first feature."""
    number_format: NumberFormat | None = None
    """For CSV and workbooks, in which the decimal mark varies."""
    has_optional_keys: bool = False
    """Whether the rows are JSON objects, in which an absent key is a missing value."""
    sample_rows: Sequence[Sequence[str]] = ()
    """The first rows of a CSV or a sheet as they are written, which shows the zeros that lead a code."""
    implied_options: Mapping[str, Any] = field(default_factory=dict)
    """The defaults of the options that a fit needs in order to keep the file's declared values apart."""
    notes: Sequence[Note] = ()
    """Notes on how the file was parsed. `load` may add to them."""

    def load_column(self, column: int) -> DictionaryColumn:
        """Return the unconverted values of `column`."""
        return self.load((), [column]).raw_columns[column]

    def resolve_column_number(self, number: int) -> Sequence[int]:
        """Return the columns for the file's one-based column `number`: several for a list, none if out of range."""
        column = number - 1
        for members in self.list_columns.values():
            if column == members[0]:
                return members
            if column > members[0]:
                column += len(members) - 1
        return [column] if 0 <= column < self.width else []

    def needs_labels(self, context: ParseContext) -> bool:
        """Whether labels are required but not identified. For formats where the last column is not the default."""
        has_label_column = getattr(context.options, "label", None) is not None or "label" in (self.names or ())
        return context.is_labelled and self.labels is None and not has_label_column

    def describe_column(self, column: int) -> str:
        if self.names and self.names[column]:
            return f"column {format_value(self.names[column])}"
        return f"column {column + 1}"

    def locate_cell(self, row: int, column: int) -> str:
        return f"{self.locate_row(row)}, {self.describe_column(column)}"


def select_columns(array: NDArray[Any], columns: Sequence[int]) -> NDArray[Any]:
    """Return `array[:, columns]`, as a view if `columns` are the leading columns in order."""
    indices = to_indices(columns)
    is_prefix = (indices == np.arange(len(indices))).all()
    return array[:, : len(indices)] if is_prefix else array[:, indices]


def load_lists(rows: Sequence[Sequence[Any]], numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
    """Implement `Table.load` for equally long `rows` of Python values."""
    if not verbatim and list(numeric) == list(range(len(rows[0]))):
        numbers = to_numeric_array(list(chain.from_iterable(rows)))
        if numbers is not None:
            return Cells(numbers.reshape(len(rows), -1), {})
    cells = Cells(np.zeros((len(rows), len(numeric)), order="F"), {})
    unconverted = []
    for index, column in enumerate(numeric):
        numbers = to_numeric_array(list(map(itemgetter(column), rows)))
        if numbers is None:
            unconverted.append(column)
        else:
            cells.numbers[:, index] = numbers
    for column in (*verbatim, *unconverted):
        cells.raw_columns[column] = DictionaryColumn.from_values(list(map(itemgetter(column), rows)))
    return cells
