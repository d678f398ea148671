"""Converts scikit-learn's X to a `Table`, which is then read like the body of a request."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from linsep.client.arrays import is_frame, to_label_column, to_table
from linsep.client.sparse import to_canonical_csr
from linsep.errors import BadRequest
from linsep.request.limits import Limits
from linsep.schemas.reading import ReadingOptions
from linsep.tables.formats import npz
from linsep.tables.formats.arrow.typed import TypedFile, open_typed_file
from linsep.tables.formats.npy import load_array
from linsep.tables.table import ParseContext, Table, load_lists

NO_LIMITS = Limits(**{field.name: sys.maxsize for field in fields(Limits)})
"""The limits protect a server from its clients, and in process there is neither."""


def validate_features(X: Any) -> Any:
    """Return a data frame, a sparse matrix or a 2-D array. Raise scikit-learn's errors for anything else."""
    # `check_array` would return such an array as it is, and take a tenth of a small fit's time.
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X
    # pandas has `sparse` only if every column is sparse.
    if is_frame(X) and getattr(X, "ndim", 2) == 2 and not hasattr(getattr(X, "sparse", None), "to_coo"):
        return X
    matrix = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    if np.ma.is_masked(X):
        return np.where(X.mask, np.nan, matrix)
    # If a list mixes strings and numbers, numpy converts the numbers to strings too.
    return np.array(X, object) if matrix.dtype.kind == "U" else matrix


def build_table(X: Any, options: ReadingOptions) -> Table:
    """`X` is a result of `validate_features`."""
    context = ParseContext(options, NO_LIMITS, None, None)
    if is_frame(X):
        frame = to_table(X)
        file = TypedFile("a data frame", frame.schema, len(frame), lambda names: frame.select(names).to_batches())
        return open_typed_file(file, context)
    if sparse.issparse(X):
        return replace(npz.build_table(to_canonical_csr(X), context), is_from_file=False)
    load = partial(load_array, X) if X.dtype.kind in "biuf" else partial(load_lists, _convert_to_lists(X))
    return Table(X.shape[1], None, load, is_from_file=False)


def _convert_to_lists(X: NDArray[Any]) -> list[list[Any]]:
    containers = {dict, list, set, tuple, np.ndarray}.intersection(map(type, X.flat))
    if containers:
        raise TypeError(f"The X argument must be made of strings and numbers, but has a {containers.pop().__name__}.")
    return list(to_label_column(X.ravel()).reshape(X.shape).tolist())


def has_nan(X: Any) -> bool:
    """Whether `X` is an array or a sparse matrix with a NaN."""
    values = X.data if sparse.issparse(X) else X
    return bool(isinstance(values, np.ndarray) and values.dtype.kind == "f" and np.isnan(values).any())


@contextmanager
def convert_request_errors(X: Any) -> Iterator[None]:
    """Raise a BadRequest as the ValueError that scikit-learn expects, which must say NaN for a missing value."""
    try:
        yield
    except BadRequest as error:
        raise ValueError(error.detail + (" (NaN in X is a missing value.)" if has_nan(X) else "")) from error
