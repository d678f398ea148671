"""A sparse matrix as `scipy.sparse.save_npz` writes it, with the optional arrays `labels` and `columns`."""

import zipfile
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from linsep.errors import InvalidData
from linsep.errors.messages import format_count, format_values, make_no_rows_error, wrap_parser_errors
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.tables.formats import npy
from linsep.tables.formats.sparse import SparseRows
from linsep.tables.table import Bytes, ParseContext, Table

_COMPRESSED_TYPES = frozendict(csr=sparse.csr_array, csc=sparse.csc_array, bsr=sparse.bsr_array)


def open_table(data: Bytes, context: ParseContext) -> Table:
    with wrap_parser_errors("npz"), zipfile.ZipFile(pa.BufferReader(data)) as archive:
        context.limits.check_bytes(sum(member.file_size for member in archive.infolist()))
        arrays = {name.removesuffix(".npy"): npy.read_array(archive.read(name)) for name in archive.namelist()}
        matrix = _build_matrix(arrays, context)
    row_count, width = matrix.shape
    table = build_table(matrix, context)
    labels = _get_optional_vector(arrays, "labels", row_count)
    names = _get_optional_vector(arrays, "columns", width)
    table.labels = None if labels is None else npy.encode_labels(labels)
    table.names = None if names is None else names.astype(str).tolist()
    table.is_from_file = False
    if table.needs_labels(context):
        raise InvalidData("The npz archive has no array 'labels'. Add it, or name their column with the option label.")
    return table


def build_table(matrix: sparse.csr_array, context: ParseContext) -> Table:
    values = matrix.data.astype(np.float64, copy=False)
    rows = SparseRows(matrix.indptr, matrix.indices, values, partial(_load_raw_column, matrix))
    return rows.to_table(context, matrix.shape[1])


def _build_matrix(arrays: dict[str, NDArray[Any]], context: ParseContext) -> sparse.csr_array:
    matrix_format = arrays["format"].astype(str).item() if "format" in arrays else None
    if matrix_format not in (*_COMPRESSED_TYPES, "coo", "dia"):
        raise InvalidData(
            f"The npz archive has {format_values(arrays)}, which is no sparse matrix. "
            "Save one with scipy.sparse.save_npz, or send a dense array as npy."
        )
    values = arrays["data"]
    shape = tuple(arrays["shape"].tolist())
    npy.check_numeric_dtype(values.dtype)
    if len(shape) != 2:
        raise npy.make_shape_error(shape)
    context.limits.check_shape(shape[0], shape[1], values.size)
    if not all(shape):
        raise make_no_rows_error()
    if matrix_format == "coo":
        coordinates = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        return sparse.coo_array((values, tuple(coordinates)), shape=shape).tocsr()
    if matrix_format == "dia":
        return sparse.dia_array((values, arrays["offsets"]), shape=shape).tocsr()
    matrix = _COMPRESSED_TYPES[matrix_format]((values, arrays["indices"], arrays["indptr"]), shape=shape, copy=True)
    # SciPy's routines do no bounds checks, and `check_format` skips `indptr` if the matrix has no entries.
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr.astype(float)) < 0).any():
        raise ValueError("indptr must be non-decreasing")
    rows = matrix.tocsr()
    rows.sum_duplicates()
    return rows


def _get_optional_vector(arrays: dict[str, NDArray[Any]], name: str, expected_length: int) -> NDArray[Any] | None:
    vector = arrays.get(name)
    if vector is not None and (vector.shape != (expected_length,) or vector.dtype.kind not in "biufU"):
        raise InvalidData(
            f"The array '{name}' must be a flat list of {format_count(expected_length, 'number')} or strings."
        )
    return vector


def _load_raw_column(matrix: sparse.csr_array, column: int) -> DictionaryColumn:
    return npy.encode_dictionary(matrix[:, [column]].toarray()[:, 0])
