"""Opens a file that has an Arrow schema as a `Table`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from linsep.errors import InvalidData
from linsep.errors.messages import format_value, make_no_rows_error, truncate_text, wrap_parser_errors
from linsep.tables.cell_syntax import LABEL_NAMES, normalize_name
from linsep.tables.formats import list_columns
from linsep.tables.formats.arrow.cells import FLOAT64, build_matrix, check_row_count, to_dictionary_column
from linsep.tables.formats.arrow.intervals import find_interval_brackets, format_intervals
from linsep.tables.table import Cells, ParseContext, Table

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


@dataclass(frozen=True)
class TypedFile:
    format_title: str
    schema: pa.Schema
    row_count: int
    read_batches: Callable[[list[str]], Iterable[pa.RecordBatch]]
    """Reads the named fields in batches of rows, so that the table is never in memory twice."""


def open_typed_file(file: TypedFile, context: ParseContext) -> Table:
    with wrap_parser_errors(file.format_title):
        return _TypedFileReader(file, context).build_table()


class _TypedFileReader:
    """A field is a column of the file. It is one column of the table, or several if it holds lists of numbers."""

    def __init__(self, file: TypedFile, context: ParseContext) -> None:
        self._file = file
        self._context = context
        self._types = dict(zip(file.schema.names, file.schema.types, strict=True))
        context.limits.check_shape(file.row_count, len(file.schema))
        if file.row_count <= 0 or not self._types:
            raise make_no_rows_error()
        if len(self._types) < len(file.schema):
            duplicate, _ = Counter(file.schema.names).most_common(1)[0]
            raise InvalidData(f"Two columns are named {format_value(duplicate)}. Rename one.")

        self._interval_brackets = find_interval_brackets(file.schema)
        list_fields = [field for field, data_type in self._types.items() if _is_numeric_list(data_type)]
        lengths = {field: self._find_list_length(field) for field in list_fields}
        lengths = {field: length for field, length in lengths.items() if length}
        context.limits.check_shape(file.row_count, len(self._types) - len(lengths) + sum(lengths.values()))
        self._names, self._list_columns = list_columns.expand_names(list(self._types), lengths)
        self._field_by_column = [field for field in self._types for _ in range(lengths.get(field, 1))]

    def build_table(self) -> Table:
        metadata = self._file.schema.pandas_metadata or {}
        index_fields = {
            field
            for field in metadata.get("index_columns", ())
            if isinstance(field, str) and normalize_name(field) not in LABEL_NAMES
        }
        categorical_fields = {
            column["name"] for column in metadata.get("columns", ()) if column["pandas_type"] == "categorical"
        }
        return Table(
            len(self._names),
            None if self._context.options.header is False else self._names,
            self._load_columns,
            index_columns=self._find_columns(lambda field: field in index_fields),
            categorical=self._find_columns(
                lambda field: field in categorical_fields or pa.types.is_dictionary(self._types[field])
            ),
            booleans=self._find_columns(lambda field: _is_boolean(self._types[field])),
            list_columns=self._list_columns,
        )

    def _find_columns(self, predicate: Callable[[str], bool]) -> list[int]:
        return [column for column, field in enumerate(self._field_by_column) if predicate(field)]

    def _find_list_length(self, field: str) -> int:
        """Return the length in training, or else that of the first list that is not null, or else 0."""
        if length := list_columns.get_training_length(field, self._context):
            return length
        for batch in self._file.read_batches([field]):
            lengths = pc.list_value_length(_get_storage(batch.column(0))).drop_null()
            if len(lengths):
                return int(lengths[0].as_py())
        return 0

    def _load_columns(self, numeric: Sequence[int], verbatim: Sequence[int]) -> Cells:
        for column in (*numeric, *verbatim):
            field = self._field_by_column[column]
            is_nested = _get_storage_type(self._types[field]).num_fields
            if is_nested and field not in self._list_columns and field not in self._interval_brackets:
                reason = f"holds {truncate_text(str(self._types[field]))}"
                raise list_columns.make_column_error(field, reason, self._context)
        with wrap_parser_errors(self._file.format_title):
            is_numeric = [
                field in self._list_columns or _is_numeric(self._types[field]) for field in self._field_by_column
            ]
            indices = [index for index, column in enumerate(numeric) if is_numeric[column]]
            batches = map(_cast_to_float64, self._iterate_batches([numeric[index] for index in indices]))
            cells = Cells(build_matrix(batches, self._file.row_count, len(numeric), indices), {})
            unconverted = [*verbatim, *(column for column in numeric if not is_numeric[column])]
            if unconverted:
                table = pa.Table.from_batches(self._iterate_batches(unconverted))
                table.validate(full=True)
                check_row_count(table.num_rows, self._file.row_count)
                cells.raw_columns = dict(zip(unconverted, map(to_dictionary_column, table.columns), strict=True))
            return cells

    def _iterate_batches(self, columns: list[int]) -> Iterator[pa.RecordBatch]:
        """Yield batches that have the table's `columns`, in that order."""
        if not columns:
            return
        fields = [self._field_by_column[column] for column in columns]
        distinct_fields = list(dict.fromkeys(fields))
        list_fields = self._list_columns.keys() & distinct_fields
        first_row = 0
        for batch in self._file.read_batches(distinct_fields):
            for field in self._interval_brackets.keys() & distinct_fields:
                texts = format_intervals(batch.column(field), self._interval_brackets[field])
                batch = batch.set_column(batch.schema.get_field_index(field), field, texts)
            if list_fields:
                items = {field: self._split_lists(batch.column(field), field, first_row) for field in list_fields}
                arrays = [
                    items[field][column - self._list_columns[field].start] if field in items else batch.column(field)
                    for column, field in zip(columns, fields, strict=True)
                ]
                yield pa.record_batch(arrays, fields)
            else:
                yield batch if batch.schema.names == fields else batch.select(fields)
            first_row += batch.num_rows

    def _split_lists(self, lists: pa.Array, field: str, first_row: int) -> list[pa.Array]:
        """Return one array for each index within `lists`. A null list gives a null in each array."""
        lists.validate(full=True)
        lists = _get_storage(lists)
        length = len(self._list_columns[field])
        is_mismatch = np.from_dlpack(pc.list_value_length(lists).fill_null(length)) != length
        if is_mismatch.any():
            raise list_columns.make_length_error(field, length, first_row + int(is_mismatch.argmax()), self._context)
        # `flatten` omits null lists, and `take` returns null for a masked index.
        items = lists.flatten()
        is_null = lists.is_null().to_numpy(zero_copy_only=False)
        row_starts = length * (np.cumsum(~is_null) - 1)
        mask = is_null if lists.null_count else None
        return [items.take(pa.array(row_starts + index, mask=mask)) for index in range(length)]


def _cast_to_float64(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The cast may round large integers, which `CellReader.check_representable` detects."""
    if all(data_type == FLOAT64 for data_type in batch.schema.types):
        return batch
    columns = (
        _get_storage(column).cast(pa.bool_()) if _is_boolean(column.type) else column for column in batch.columns
    )
    return pa.record_batch([column.cast(FLOAT64, safe=False) for column in columns], batch.schema.names)


def _get_storage(column: pa.Array) -> pa.Array:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _get_storage_type(data_type: pa.DataType) -> pa.DataType:
    return data_type.storage_type if isinstance(data_type, pa.BaseExtensionType) else data_type


def _is_boolean(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_boolean(data_type) or isinstance(data_type, pa.Bool8Type))


def _is_numeric(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_floating(data_type) or pa.types.is_integer(data_type) or _is_boolean(data_type))


def _is_numeric_list(data_type: pa.DataType) -> bool:
    storage_type = _get_storage_type(data_type)
    return isinstance(storage_type, LIST_TYPES) and _is_numeric(storage_type.value_type)
