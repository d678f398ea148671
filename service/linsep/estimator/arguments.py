"""Converts scikit-learn's y, sample_weight, cv and parameters to the arguments of `linsep.operations`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_jsonable_python
from sklearn.model_selection import check_cv
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from linsep.client.arrays import to_label_column
from linsep.errors import InvalidData
from linsep.estimator.tables import NO_LIMITS, build_table, has_nan
from linsep.numerics.arrays import Indices
from linsep.recipe.dataset import Dataset
from linsep.recipe.dictionary_column import DictionaryColumn
from linsep.recipe.vocabulary import normalize_category
from linsep.request.options import merge_options
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import TwoClassOptions
from linsep.tables.formats import npy
from linsep.tables.inference.training import read_training_set
from linsep.tables.table import Table


def parse_options[Options: TwoClassOptions](schema: type[Options], parameters: Mapping[str, Any]) -> Options:
    """`parameters` may hold tuples, arrays and numpy scalars, as in a grid search. None means the default."""
    values = {name: value for name, value in parameters.items() if value is not None}
    return merge_options(schema, to_jsonable_python(values, fallback=lambda array: array.tolist()), ())


def start_deadline(options: TwoClassOptions) -> Deadline:
    return Deadline(options.time_limit or math.inf)


def read_training_data(X: Any, y: NDArray[Any], options: TwoClassOptions) -> tuple[Table, Dataset]:
    """`X` is a result of `validate_features`. By default NaN is a missing value in an array too, as in a data frame."""
    try:
        return _read_labelled_table(X, y, options)
    except InvalidData:
        if options.missing is not None or not has_nan(X):
            raise
    return _read_labelled_table(X, y, options.model_copy(update={"missing": "keep"}))


def _read_labelled_table(X: Any, y: NDArray[Any], options: TwoClassOptions) -> tuple[Table, Dataset]:
    table = build_table(X, options)
    labels = to_label_column(y)
    column = DictionaryColumn.from_values(labels.tolist()) if labels.dtype == object else npy.encode_dictionary(labels)
    texts = sorted({value for value in column.values if isinstance(value, str)})
    if len(set(map(normalize_category, texts))) == len(texts):
        table.labels = column
        return table, read_training_set(table, options, NO_LIMITS)
    # A file's labels would be merged as spellings of one class, but in scikit-learn different values are different.
    table.labels = DictionaryColumn([texts.index(value) for value in column.values], column.codes)
    data = read_training_set(table, options, NO_LIMITS)
    return table, replace(data, classes=[texts[int(index)] for index in data.classes])


def validate_labels(X: Any, y: Any) -> NDArray[Any]:
    if _is_binary_vector(y) and isinstance(X, np.ndarray) and len(X) == len(y):
        return np.asarray(y)
    labels: NDArray[Any] = column_or_1d(y, warn=True)
    check_consistent_length(X, labels)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _is_binary_vector(y: Any) -> bool:
    """Whether `y` is an array of booleans, or of two consecutive integers. It then passes scikit-learn's checks."""
    if type(y) is not np.ndarray or y.ndim != 1 or not len(y) or y.dtype.kind not in "biu":
        return False
    return int(y.max()) - int(y.min()) == 1


def validate_sample_weight(sample_weight: Any, y: NDArray[Any]) -> NDArray[Any]:
    if isinstance(sample_weight, int | float):
        sample_weight = np.full(len(y), sample_weight)
    weights: NDArray[Any] = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; expected at least one positive weight.")
    return weights


def assign_folds(cv: Any, X: Any, y: NDArray[Any]) -> Indices:
    """Return each row's fold index, shape (rows,). `cv` is a splitter or an iterable of splits."""
    splits = list(check_cv(cv, y, classifier=True).split(X, y))
    held_out = np.concatenate([test for _, test in splits])
    is_partition = np.array_equal(np.sort(held_out), np.arange(len(y)))
    if not is_partition or any(len(train) + len(test) != len(y) for train, test in splits):
        raise ValueError(
            f"cv, with {len(splits)} splits, must hold out every row once, and train on all the other rows. "
            "For other splits, use sklearn.model_selection.cross_validate."
        )
    fold_indices = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    folds: Indices = fold_indices[np.argsort(held_out)]
    return folds
