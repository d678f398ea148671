import io
import json
import sys
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from linsep.errors import InvalidData, LinsepError, MalformedBody, TooLarge
from linsep.points import SparsePoints
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from tests.tables.files import (
    LIBSVM,
    get_labels,
    get_schema,
    make_libsvm_upload,
    make_npy_upload,
    read_batch,
    read_dataset,
)


def write_libsvm(matrix, classes):
    dump_svmlight_file(matrix, classes, file := io.BytesIO(), zero_based=False)
    return Upload(file.getvalue(), LIBSVM)


def write_npz(matrix, classes, matrix_format="csr", **extra_arrays):
    sparse.save_npz(file := io.BytesIO(), matrix.asformat(matrix_format))
    file.seek(0)
    return write_archive(**{**np.load(file), "labels": classes, **extra_arrays})


def write_archive(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return Upload(file.getvalue())


def to_json_rows(matrix):
    rows = matrix.tolil()
    return [{"indices": i[::-1], "values": v[::-1]} for i, v in zip(rows.rows, rows.data, strict=True)]


def write_json(matrix, classes):
    return {"points": to_json_rows(matrix), "labels": classes.tolist()}


def write_json_lines(matrix, classes):
    lines = (
        json.dumps(row | {"label": label}) for row, label in zip(to_json_rows(matrix), classes.tolist(), strict=True)
    )
    return Upload("\n".join(lines).encode(), "application/x-ndjson")


WRITERS = [write_libsvm, write_npz, write_json, write_json_lines]


def generate_word_counts(rows=300, features=1000, density=0.01):
    matrix = sparse.random_array((rows, features), density=density, rng=0, format="lil")
    matrix[0, -1] = 1
    matrix = matrix.tocsr()
    matrix.data = np.ceil(matrix.data * 4) / 2
    return matrix, np.arange(rows) % 3


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    "query",
    ["", "ignore=3,7", "categorical=5,1000", "missing_values=1.5&missing=keep", "missing_values=1.5&missing=drop"],
)
def test_sparse_input_matches_the_dense_table(write, query):
    matrix, classes = generate_word_counts(700)
    body = write(matrix, classes)
    actual = read_dataset(body, query)
    expected = read_dataset(make_npy_upload(np.column_stack([matrix.toarray(), classes])), query)
    assert isinstance(actual.points, SparsePoints) or "drop" in query
    assert (list(actual.features), get_labels(actual)) == (list(expected.features), get_labels(expected))
    assert np.array_equal(actual.points.to_array(), expected.points.to_array())
    if "drop" not in query:
        assert np.array_equal(read_batch(body, get_schema(actual)).points.to_array(), expected.points.to_array())


@pytest.mark.parametrize("matrix_format", ["csc", "coo"])
def test_csc_and_coo_matrices_are_accepted(matrix_format):
    matrix, classes = generate_word_counts()
    data = read_dataset(
        write_npz(matrix, classes.astype(float), matrix_format, columns=[f"w{index}" for index in range(1000)])
    )
    assert np.array_equal(data.points.to_array(), matrix.toarray())
    assert (data.features[-1], data.classes) == ("w999", [0, 1, 2])


@pytest.mark.parametrize("write", WRITERS)
def test_a_million_features_fit_the_limits_without_an_object_per_feature(write):
    matrix, classes = generate_word_counts(1000, 1_000_000, 1e-5)
    body = write(matrix, classes)
    tracemalloc.start()
    data = read_dataset(body)
    rows = read_batch(body, get_schema(data)).points
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows.shape == data.points.shape == matrix.shape
    assert data.features[-1] == "x1000000"
    assert peak < sys.getsizeof(data.features[-1]) * 1_000_000


def test_the_cell_limit_counts_only_stored_values():
    matrix, classes = generate_word_counts()
    assert (
        read_dataset(write_libsvm(matrix, classes), limits=Limits(max_cells=matrix.nnz)).points.stored_count
        == matrix.nnz
    )
    with pytest.raises(TooLarge, match=f"{matrix.nnz:,} cells"):
        read_dataset(write_libsvm(matrix, classes), limits=Limits(max_cells=matrix.nnz - 1))


def test_an_error_in_a_later_libsvm_chunk_names_its_line():
    text = "# words\n" + "1 1:0.5\t2:.25 3:+1e-3\r\n" * 60_000 + "0 1:1 2:0x10\n"
    with pytest.raises(InvalidData, match="Line 60002 has '2:0x10' where"):
        read_dataset(make_libsvm_upload(text))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1, 2], "Row 1 is .* Like the first"),
        ({"indices": [0, 1], "values": [1]}, "Row 1 has 1 value, but indices lists 2"),
        ({"indices": [True], "values": [1]}, "Row 1 has true in indices"),
        ({"indices": [10**30], "values": [1]}, "Row 1 has 1.* in indices"),
        ({"indices": [0], "values": ["1"]}, "Row 1 has '1' in values"),
        ({"indices": [-1], "values": [1]}, "Row 1 has the index -1 but the features count from 0"),
        ({"indices": [2, 0, 2], "values": [1, 1, 1]}, "Row 1 has the index 2 twice"),
        ({"indices": [3], "values": [1]}, "Row 1 has the index 3 but the rows have 3 features"),
        ({"indices": [], "values": [], "size": 4}, "Row 1 has the size 4, which must be 3"),
        ({"indices": [1], "values": [2**53 + 1]}, "Row 1, column 2 .* a double cannot hold"),
        ({"indices": [1], "values": [float("nan")]}, "Row 1, column 2 is missing"),
    ],
)
def test_an_invalid_json_row_is_located(row, message):
    with pytest.raises(InvalidData, match=message):
        read_dataset({"points": [{"indices": [2], "values": [1], "size": 3}, row], "labels": [0, 1]})


VALID_ARRAYS = {
    "format": "csr",
    "shape": [2, 3],
    "indptr": [0, 1, 2],
    "indices": [0, 2],
    "data": [1, 2],
    "labels": [0, 1],
}


@pytest.mark.parametrize(
    ("change", "error_type", "message"),
    [
        ({"format": "lil"}, InvalidData, "no sparse matrix"),
        ({"indices": [0, 3]}, MalformedBody, "cannot be read as npz"),
        ({"indptr": [0, 9, 0]}, MalformedBody, "cannot be read as npz"),
        ({"shape": [10**12, 3]}, TooLarge, "over the limit"),
        ({"data": [1j, 2]}, InvalidData, "not plain numbers"),
        ({"labels": [0]}, InvalidData, "'labels' must be a flat list of 2"),
        ({"labels": [0, None]}, InvalidData, "Python objects"),
        ({"labels": None}, InvalidData, "no array 'labels'"),
    ],
)
def test_an_invalid_archive_is_rejected(change, error_type, message):
    with pytest.raises(LinsepError, match=message) as raised:
        read_dataset(
            write_archive(**{name: value for name, value in (VALID_ARRAYS | change).items() if value is not None})
        )
    assert raised.type is error_type
