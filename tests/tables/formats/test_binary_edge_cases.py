"""Valid binary files with unusual contents are read, and corrupt ones are refused."""

import io
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from linsep.errors import MalformedBody
from linsep.request.upload import Upload
from tests.tables.files import read_dataset
from tests.tables.formats.raw_tables import load_numbers, load_values, open_raw_table


def write_tables(file_format, *tables, **options):
    """Write each of `tables` as a row group or a record batch."""
    buffer = io.BytesIO()
    open_writer = pq.ParquetWriter if file_format == "parquet" else pa.ipc.new_stream
    with open_writer(buffer, tables[0].schema, **options) as writer:
        for table in tables:
            writer.write_table(table)
    return buffer.getvalue()


def test_a_page_that_fails_its_checksum_is_refused():
    table = pa.table({"x": [1.25, 2.5, 3.75], "label": [0, 1, 0]})
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    content = bytearray(write_tables("parquet", table, **options))
    assert len(read_dataset(Upload(bytes(content))).codes) == 3
    content[content.index(np.float64(2.5).tobytes())] ^= 1
    with pytest.raises(MalformedBody, match="checksum"):
        read_dataset(Upload(bytes(content)))


@pytest.mark.parametrize("file_format", ["parquet", "feather"])
@pytest.mark.parametrize("ordered", [False, True])
def test_batches_may_have_more_categories_together_than_their_index_type_holds(file_format, ordered):
    values = [f"v{index}" for index in range(200)]
    frames = [pd.DataFrame({"c": pd.Categorical(part, ordered=ordered)}) for part in (values[:100], values[100:])]
    content = write_tables(file_format, *map(pa.Table.from_pandas, frames))
    assert load_values(open_raw_table(content), 0) == values


@pytest.mark.parametrize("file_format", ["parquet", "feather"])
@pytest.mark.parametrize(
    ("zone", "extreme"),
    [("Europe/Paris", datetime(9999, 12, 31, 23, 59, tzinfo=UTC)), ("America/Lima", datetime(1, 1, 1, tzinfo=UTC))],
)
def test_an_instant_may_have_no_local_date(file_format, zone, extreme):
    instants = [datetime(2024, 5, 1, tzinfo=UTC), extreme, datetime(2024, 5, 3, tzinfo=UTC)]
    table = pa.table({"until": pa.array(instants, pa.timestamp("us", zone)), "x": [1, 2, 3], "label": [0, 1, 0]})
    content = write_tables(file_format, table)
    assert load_values(open_raw_table(content), 0) == instants
    assert "x" in read_dataset(Upload(content)).features


def test_a_panic_of_the_workbook_parser_is_a_malformed_body():
    workbook = openpyxl.Workbook()
    for row in (["day", "label"], [-1e300, 0], [45000, 1]):
        workbook.active.append(row)
    workbook.active["A2"].number_format = "yyyy-mm-dd"
    buffer = io.BytesIO()
    workbook.save(buffer)
    with pytest.raises(MalformedBody, match="xlsx"):
        open_raw_table(buffer.getvalue())


@pytest.mark.parametrize("file_format", ["parquet", "feather"])
@pytest.mark.parametrize("view_type", [pa.ListViewArray, pa.LargeListViewArray])
def test_a_list_view_is_an_embedding(file_format, view_type):
    views = view_type.from_arrays(
        [2, 0, 0, 1], [2, 2, 0, 2], [1.0, 2, 3, 4], mask=pa.array([False, False, True, False])
    )
    table = open_raw_table(write_tables(file_format, pa.table({"v": views})))
    assert load_numbers(table, 0, 1) == [[3, 4], [1, 2], [None, None], [2, 3]]


@pytest.mark.parametrize("matrix_format", ["csr", "csc", "coo", "bsr", "dia"])
def test_every_format_of_save_npz_is_read(matrix_format):
    dense = np.array([[1.0, 0, 2, 0], [0, 3, 0, 0], [0, 0, 4, 5], [6, 0, 0, 7]])
    matrix = sparse.bsr_array(dense, blocksize=(2, 2)).asformat(matrix_format)
    buffer = io.BytesIO()
    sparse.save_npz(buffer, matrix)
    assert load_numbers(open_raw_table(buffer.getvalue(), labelled=False), 0, 1, 2, 3) == dense.tolist()


@pytest.mark.parametrize(
    "arrays",
    [
        {"format": "bsr", "data": np.ones((1, 2, 2)), "indices": [5], "indptr": [0, 1, 1]},
        {"format": "bsr", "data": np.ones((1, 3, 3)), "indices": [0], "indptr": [0, 1]},
        {"format": "dia", "data": np.ones((2, 4)), "offsets": [0]},
    ],
)
def test_inconsistent_blocks_and_diagonals_are_refused(arrays):
    buffer = io.BytesIO()
    np.savez(buffer, shape=[4, 4], **arrays)
    with pytest.raises(MalformedBody):
        open_raw_table(buffer.getvalue(), labelled=False)


@pytest.mark.parametrize("file_format", ["parquet", "feather"])
def test_the_intervals_of_pandas_cut_are_categories(http, file_format):
    bins = pd.cut([1, 15, 30, 99], [0, 10, 20.5, 40], right=False)
    # Parquet has no dictionary of structs.
    column = bins if file_format == "feather" else pd.arrays.IntervalArray(bins)
    content = write_tables(file_format, pa.Table.from_pandas(pd.DataFrame({"age": column, "label": [0, 1, 0, 1]})))
    model = http.post("/fit?store=false", content=content, headers={"Content-Type": "application/octet-stream"}).json()
    assert model["categories"]["age"] == [*map(str, bins[:3]), "missing"]
    assert model["recipe"]["fills"] == {"age": "missing"}
