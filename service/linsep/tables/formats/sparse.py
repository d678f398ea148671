"""Validates the rows of a sparse format (LIBSVM, npz or sparse JSON), and converts them to a `Table`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from linsep.errors import Fix, InvalidData
from linsep.errors.messages import format_count
from linsep.numerics.arrays import Indices, Vector, to_indices
from linsep.points import should_store_sparse
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.schemas.compact import MAX_UNABRIDGED_LENGTH
from linsep.schemas.reading import LabelledOptions
from linsep.tables.table import Cells, ParseContext, RowLocator, Table

# A fit has about two dozen vectors with an entry for each feature, which take the memory of this many cells.
_CELLS_PER_FEATURE = 8


@dataclass(frozen=True)
class SparseRows:
    """Unvalidated CSR arrays: row i has the entries from `row_starts[i]` to `row_starts[i + 1]`."""

    row_starts: Indices
    columns: Indices
    values: Vector
    load_raw_column: Callable[[int], DictionaryColumn]
    """Returns one column's values, without conversion to float64."""
    locate_row: RowLocator = "Row {}".format
    index_base: int = 0
    """The index of column 0 in the file."""

    def to_table(self, context: ParseContext, width: int | None = None) -> Table:
        """`width` is the column count that the data declares, if any."""
        # The last features may be 0 in every row, so the model supplies the width, unless options select columns.
        if width is None and context.schema and not (context.options.features or context.options.ignore):
            width = context.schema.width
            width_source = "the model has"
        else:
            width = width or int(self.columns.max(initial=0)) + 1
            width_source = "the rows have"
        shape = (len(self.row_starts) - 1, width)
        context.limits.check_shape(*shape, len(self.values))
        self._check_bounds(width, width_source)
        dtype = sparse.get_index_dtype(maxval=max(width, len(self.values)))
        matrix = sparse.csr_array((self.values, self.columns.astype(dtype), self.row_starts.astype(dtype)), shape=shape)
        if not matrix.has_canonical_format:
            matrix = matrix.sorted_indices()
            self._check_duplicates(matrix)
        load = partial(_load_columns, matrix, self.load_raw_column, context)
        return Table(width, None, load, self.locate_row, implied_options=_select_stored_columns(matrix, context))

    def _check_bounds(self, width: int, width_source: str) -> None:
        too_small = np.flatnonzero(self.columns < 0)
        if len(too_small):
            reason = f"but the features count from {self.index_base}"
            fixes: list[Fix] = []
            if self.index_base:
                reason += ". If from 0, say index_base=0"
                fixes = [{"index_base": 0}]
            raise self._make_error(self.columns, int(too_small[0]), reason, fixes)
        too_large = np.flatnonzero(self.columns >= width)
        if len(too_large):
            reason = f"but {width_source} {format_count(width, 'feature')}, from {self.index_base}. Leave it out"
            raise self._make_error(self.columns, int(too_large[0]), reason)

    def _check_duplicates(self, matrix: sparse.csr_array) -> None:
        """`matrix` must have sorted indices."""
        if not matrix.has_canonical_format:
            repeats = np.flatnonzero(np.diff(matrix.indices) == 0) + 1
            entry = int(repeats[~np.isin(repeats, self.row_starts)][0])
            raise self._make_error(matrix.indices, entry, "twice. Give each index once in a row")

    def _make_error(self, columns: Indices, entry: int, reason: str, fixes: Sequence[Fix] = ()) -> InvalidData:
        row = int(self.row_starts.searchsorted(entry, "right")) - 1
        index = int(columns[entry]) + self.index_base
        return InvalidData(f"{self.locate_row(row)} has the index {index} {reason}.", fixes)


def _select_stored_columns(matrix: sparse.csr_array, context: ParseContext) -> dict[str, Any]:
    """Return `features` without the columns that are 0 in every row, if a fit could not afford them all."""
    options = context.options
    if matrix.shape[1] <= max(context.limits.max_cells // _CELLS_PER_FEATURE, MAX_UNABRIDGED_LENGTH):
        return {}
    if context.schema is not None or not isinstance(options, LabelledOptions) or options.ignore or not matrix.nnz:
        return {}
    if any(isinstance(name, str | int) for name in (options.label, options.weights, options.margins, options.groups)):
        return {}
    return {"features": (np.unique(matrix.indices) + 1).tolist()}


def _load_columns(
    matrix: sparse.csr_array,
    load_raw_column: Callable[[int], DictionaryColumn],
    context: ParseContext,
    numeric: Sequence[int],
    verbatim: Sequence[int],
) -> Cells:
    context.limits.check_cells(matrix.shape[0] * len(verbatim))
    numbers = matrix if numeric == range(matrix.shape[1]) else matrix[:, to_indices(numeric)]
    if not should_store_sparse(numbers.shape, numbers.nnz):
        # `toarray` adds the values to zeros, which would lose the sign of -0.0.
        entries = numbers.tocoo()
        numbers = np.zeros(entries.shape)
        numbers[entries.coords] = entries.data
    return Cells(numbers, {column: load_raw_column(column) for column in verbatim}, ".")
