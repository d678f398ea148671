"""Encodes a SciPy sparse matrix as an npz archive or as JSON rows, without making it dense."""

import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from linsep.client.arrays import Column, check_is_matrix
from linsep.errors import InvalidData


def to_canonical_csr(matrix: Any) -> Any:
    """Return `matrix` as canonical CSR, with sorted and unique indices. `matrix` is not modified."""
    check_is_matrix(matrix)
    matrix = sparse.csr_array(matrix, dtype=np.uint8 if matrix.dtype == bool else None)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def stack_classes(first: Any, second: Any) -> Any:
    parts = [to_canonical_csr(part if sparse.issparse(part) else np.asarray(part)) for part in (first, second)]
    if parts[0].shape[1] != parts[1].shape[1]:
        raise InvalidData(
            f"H has {parts[0].shape[1]:,} columns and M has {parts[1].shape[1]:,}. Expected the same number in both."
        )
    return sparse.vstack(parts)


def to_json_rows(matrix: Any) -> list[dict[str, Any]]:
    indices = matrix.indices.tolist()
    values = matrix.data.tolist()
    size = int(matrix.shape[1])
    row_slices = (slice(*bounds) for bounds in pairwise(matrix.indptr.tolist()))
    return [{"indices": indices[row_slice], "values": values[row_slice], "size": size} for row_slice in row_slices]


def encode_npz(matrix: Any, labels: Column | None, columns: Sequence[str] | None) -> bytes | None:
    """Return None if `labels` have no numpy dtype, so that only JSON preserves them."""
    arrays = {"format": b"csr", "shape": matrix.shape, "indptr": matrix.indptr, "indices": matrix.indices}
    if columns is not None:
        arrays["columns"] = np.array(list(columns), str)
    if labels is not None:
        if labels.dtype == object and set(map(type, labels)) in ({str}, {int}, {bool}):
            with suppress(OverflowError):
                labels = labels.astype(type(labels[0]))
        if labels.dtype == object:
            return None
        arrays["labels"] = labels
    file = io.BytesIO()
    np.savez(file, data=matrix.data, **arrays)
    return file.getvalue()
