"""The same table gives the same data set in xlsx, Parquet, npy and LIBSVM."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from linsep.errors import LinsepError
from linsep.request.upload import Upload
from tests.tables.files import (
    NPY,
    PARQUET,
    XLSX,
    build_schema,
    get_labels,
    make_libsvm_upload,
    make_npy_upload,
    make_parquet_upload,
    make_xlsx_upload,
    read_dataset,
    read_points,
)

ROWS = [["w", "h", "label"], [1.5, 2, 0], [3, 4, 1]]
COLUMNS = {"w": [1.5, 3], "h": [2, 4], "label": [0.0, 1.0]}
ARRAY = np.array(ROWS[1:])
DAY = datetime.date(2024, 5, 1)

SAME_TABLE = {
    "xlsx": (make_xlsx_upload(*ROWS), ""),
    "xlsx with a title, off the corner": (
        make_xlsx_upload([], [None, "Sizes"], [], *([None, *row] for row in ROWS)),
        "",
    ),
    "xlsx with no header, off the corner": (make_xlsx_upload(*([None, *row] for row in ROWS[1:])), ""),
    "xlsx with an index and an empty row": (make_xlsx_upload([None, *ROWS[0]], [0, *ROWS[1]], [], [1, *ROWS[2]]), ""),
    "xlsx with numbers as text": (make_xlsx_upload(ROWS[0], ["1,5", "2", "0"], ROWS[2]), ""),
    "xlsx with notes": (make_xlsx_upload(*ROWS, Notes=[["About"], ["Sizes in cm"]]), ""),
    "xlsx with two tables": (make_xlsx_upload(*ROWS, Old=[[1, 2], [3, 4]]), "sheet=data"),
    "Parquet": (make_parquet_upload(COLUMNS, row_group_size=1), ""),
    "Parquet with pandas' index": (
        make_parquet_upload(pa.Table.from_pandas(pd.DataFrame(COLUMNS, index=["p", "q"]))),
        "",
    ),
    "Parquet with decimals": (make_parquet_upload(COLUMNS | {"w": [Decimal("1.5"), Decimal(3)]}), ""),
    "Parquet with a list to skip": (make_parquet_upload({"v": [[1], [2]]} | COLUMNS), "ignore=v"),
    "npy": (make_npy_upload(ARRAY), ""),
    "npy by columns, big-endian singles": (make_npy_upload(np.asfortranarray(ARRAY, ">f4")), ""),
    "npy with the label first": (make_npy_upload(ARRAY[:, [2, 0, 1]]), "label=1"),
    "LIBSVM from 0": (make_libsvm_upload("0 0:1.5 1:2\n1 0:3 1:4\n"), ""),
    "LIBSVM": (make_libsvm_upload("# sizes\n0 1:1.5 2:2 \r\n\n+1 2:4 1:3 # late\n"), ""),
}


@pytest.mark.parametrize(("body", "query"), SAME_TABLE.values(), ids=SAME_TABLE)
def test_each_format_gives_the_same_dataset(body, query):
    data = read_dataset(body, query)
    assert (data.points.to_array().tolist(), repr(get_labels(data))) == ([[1.5, 2], [3, 4]], "[0, 1]")
    assert data.points.to_array().flags.forc


INVALID_FILES = [
    (make_xlsx_upload(*ROWS, Old=[[1, 2], [3, 4]]), "'Old', 'Data' hold data.*sheet="),
    (make_xlsx_upload([], *ROWS, [DAY, 1, 1]), "Line 5, column 'w' is 2024-05-01, a date"),
    (make_xlsx_upload(*ROWS, ["#DIV/0!", 1, 1]), "Line 4, column 'w' is '#DIV/0!'"),
    (make_xlsx_upload(*ROWS, [None, 1, 1]), "Line 4, column 'w' is missing"),
    (make_xlsx_upload(*ROWS, ["1.234", 1, 1]), "decimal=point"),
    (make_xlsx_upload(), "no rows"),
    (Upload(b"\xd0\xcf\x11\xe0 and so on", XLSX), "old .xls"),
    (Upload(b"w,label\n1,a\n", XLSX), "cannot be read as xlsx"),
    (make_parquet_upload(COLUMNS | {"w": [1.5, None]}), "Row 1, column 'w' is missing"),
    (make_parquet_upload(COLUMNS | {"w": [1, 2**60 + 1]}), "Row 1, column 'w'.*offset"),
    (make_parquet_upload(COLUMNS | {"w": [["1"], ["2"]]}), "'w' holds list"),
    (make_parquet_upload(COLUMNS | {"label": [0, 0.5]}), "Row 1 has 0.5"),
    (Upload(make_parquet_upload(COLUMNS).body[:-20], PARQUET), "cannot be read as Parquet"),
    (make_npy_upload(np.array([[1, 0], [2**60 + 1, 1]])), "Row 1, column 1.*offset"),
    (make_npy_upload([[1, 0], [np.inf, 1]]), "Row 1, column 1 is inf"),
    (make_npy_upload([[1, 0], [2, np.nan]]), "Row 1, column 2 is missing"),
    (make_npy_upload([1, 2]), r"shape \(2,\)"),
    (make_npy_upload(np.array([[{}, 1]])), "holds object"),
    (Upload(make_npy_upload(ARRAY).body[:-1], NPY), "declares 48 bytes"),
    (make_libsvm_upload("1 1:1\n-1 2:2 2:3\n"), "Line 2 has the index 2 twice"),
    (make_libsvm_upload("1 1:1\n-1 id:3 1:2\n"), "Line 2 has 'id:3'"),
    (make_libsvm_upload("1 1:1\n-1 2:9007199254740993\n"), "Line 2, column 2.*offset"),
    (make_libsvm_upload("1 1:1\n1:2\n"), "label of line 2 is missing"),
]


@pytest.mark.parametrize(("body", "message"), INVALID_FILES, ids=[message for _, message in INVALID_FILES])
def test_invalid_input_is_rejected(body, message):
    with pytest.raises(LinsepError, match=message):
        read_dataset(body, "missing=error")


def test_parquet_keeps_the_types_of_its_columns():
    kinds = pd.Categorical(["x", None, "y"], categories=["unused", "y", "x"])
    table = {"zip": ["007", "1", "7"], "kind": kinds, "flag": [True, True, False], "label": [True, True, False]}
    data = read_dataset(make_parquet_upload(table), "categorical=zip,auto&missing=drop")
    assert data.features == ["zip=007", "zip=7", "kind=x", "kind=y", "flag"]
    assert (data.points.to_array().tolist(), repr(data.classes)) == (
        [[1, 0, 1, 0, 1], [0, 1, 0, 1, 0]],
        "[False, True]",
    )


def test_prediction_points_are_matched_to_the_model():
    schema = build_schema(["h", "w"])
    for body in (make_xlsx_upload(*ROWS), make_parquet_upload(COLUMNS), make_npy_upload(ARRAY[:, 1::-1])):
        assert read_points(body, schema).tolist() == [[2, 1.5], [4, 3]]
    assert read_points(make_libsvm_upload("1 1:5\n1:6\n"), schema, "index_base=1").tolist() == [[5, 0], [6, 0]]
    with pytest.raises(LinsepError, match="Line 2, column 'w' is missing"):
        read_points(make_xlsx_upload(ROWS[0], [], ROWS[1]), schema)
    with pytest.raises(LinsepError, match="index 3 but the model has 2 features"):
        read_points(make_libsvm_upload("1 3:5\n"), schema)
    with pytest.raises(LinsepError, match="3 features, but the model expects 2"):
        read_points(make_npy_upload(ARRAY), schema)
