"""Parquet and Feather, which share the reader for Arrow types."""

import datetime
import io
import struct
import subprocess
import sys
import uuid
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linsep.errors import InvalidData, MalformedBody, TooLarge
from linsep.request.limits import Limits
from tests.tables.files import (
    build_schema,
    get_labels,
    make_form_upload,
    make_npy_upload,
    make_parquet_upload,
    read_batch,
    read_dataset,
    read_points,
)
from tests.tables.formats.raw_tables import load_numbers, load_values, open_raw_table


def write_parquet(columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO(), row_group_size=max(2, len(pa.table(columns)) // 2))
    return buffer.getvalue()


def write_feather(columns):
    table, options = pa.table(columns), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_file(buffer := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=max(2, len(table) // 2))
    return buffer.getvalue()


@pytest.fixture(params=[write_parquet, write_feather])
def write_file(request):
    return request.param


NOON = datetime.datetime(2024, 5, 1, 12)
ID = uuid.UUID(int=7)
NANOSECONDS = int(NOON.replace(tzinfo=datetime.UTC).timestamp()) * 10**9 + 1
UNCOMMON_TYPES = {
    "timestamp": (pa.array([NANOSECONDS, None], pa.timestamp("ns")), NOON),
    "zoned": (pa.array([NANOSECONDS, None], pa.timestamp("ns", "UTC")), NOON.replace(tzinfo=datetime.UTC)),
    "time": (pa.array([10**9 + 1, None], pa.time64("ns")), datetime.time(0, 0, 1)),
    "duration": (pa.array([10**9 + 1, None], pa.duration("ns")), datetime.timedelta(seconds=1)),
    "decimal32": (pa.array([Decimal("1.5"), None], pa.decimal32(4, 1)), Decimal("1.5")),
    "decimal64": (pa.array([Decimal("1.5"), None], pa.decimal64(12, 1)), Decimal("1.5")),
    "half": (pa.array(np.float16([1.5, 0]), mask=np.array([False, True])), 1.5),
    "bool8": (pa.ExtensionArray.from_storage(pa.bool8(), pa.array([2, None], pa.int8())), True),
    "uuid": (pa.array([ID.bytes, None], pa.uuid()), str(ID)),
    "json": (pa.array(["{}", None], pa.json_()), "{}"),
    "view": (pa.array(["a", None], pa.string_view()), "a"),
    "null": (pa.nulls(2), None),
}
UNCOMMON_COLUMNS = {name: column for name, (column, _) in UNCOMMON_TYPES.items()}


def test_uncommon_types_are_converted(write_file):
    table = open_raw_table(write_file(UNCOMMON_COLUMNS))
    for column, (_, first) in enumerate(UNCOMMON_TYPES.values()):
        assert load_values(table, column) == [first, None]
        assert type(load_values(table, column)[0]) is type(first)
    flag, half = table.names.index("bool8"), table.names.index("half")
    assert (list(table.booleans), load_numbers(table, flag, half)) == ([flag], [[1, 1.5], [None, None]])
    assert len(table.load(range(table.width), ()).numbers) == 2


def test_uncommon_types_do_not_require_pandas():
    script = """
import sys

class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ImportError(name)

sys.meta_path.insert(0, NoPandas())
from tests.tables.formats.raw_tables import load_rows, open_raw_table
print(load_rows(open_raw_table(sys.stdin.buffer.read()))[0][0])
"""
    process = subprocess.run([sys.executable, "-c", script], input=write_parquet(UNCOMMON_COLUMNS), capture_output=True)
    assert process.stdout == b"2024-05-01 12:00:00\n", process.stderr.decode()


def test_declared_categories(write_file):
    frame = pd.DataFrame({"x": [1, 2], "text": ["1", "2"], "grade": pd.Categorical(["1", "2"])})
    table = open_raw_table(write_file(pa.Table.from_pandas(frame.assign(doors=pd.Categorical([3, 5])))))
    assert (list(table.categorical), load_values(table, 3)) == ([2, 3], [3, 5])


@pytest.mark.parametrize("name", ["label", "Target"])
def test_a_pandas_index_can_be_the_label(write_file, name):
    frame = pd.DataFrame({name: ["a", "b", "a"], "x": [1.5, 2, 3], "flag": [0, 1, 1]}).set_index(name)
    data = read_dataset(make_form_upload(write_file(pa.Table.from_pandas(frame)), "data"))
    assert (list(data.features), get_labels(data)) == (["x", "flag"], ["a", "b", "a"])


@pytest.mark.parametrize("data_type", [pa.list_(pa.float32()), pa.large_list(pa.int64()), pa.list_(pa.float64(), 2)])
def test_a_list_column_is_expanded(write_file, data_type):
    lists = pa.array([[1, 2], [3, None], [5, 6], [7, 8], [9, 0]], data_type)
    table = open_raw_table(write_file({"x": range(5), "v": lists, "y": [1.5] * 5}))
    assert (table.names, table.list_columns) == (["x", "v[0]", "v[1]", "y"], {"v": range(1, 3)})
    assert [list(table.resolve_column_number(number)) for number in range(5)] == [[], [0], [1, 2], [3], []]
    assert load_numbers(table, 2, 0, 1) == [[2, 0, 1], [None, 1, 3], [6, 2, 5], [8, 3, 7], [0, 4, 9]]
    assert load_values(table, 1) == [1, 3, 5, 7, 9]


def test_a_null_list_gives_missing_values(write_file):
    table = open_raw_table(write_file({"v": [None, None, None, [1.0, 2.0], None]}))
    assert load_numbers(table, 0, 1) == [[None, None]] * 3 + [[1, 2], [None, None]]


def test_prediction_lists_must_have_the_training_length(write_file):
    model = build_schema(["v[0]", "v[1]"])
    for make_body in (lambda v: make_form_upload(write_file({"v": [v]}), "data"), lambda v: {"points": [{"v": v}]}):
        assert read_points(make_body([1.0, 2.0]), model).tolist() == [[1, 2]]
        for other in ([1.0], [1.0, 2.0, 3.0]):
            with pytest.raises(InvalidData, match="'v' should hold lists of 2 numbers, but row 0"):
                read_points(make_body(other), model)
        assert read_points(make_body([1.0, 2.0, 3.0]), replace(model, options={"ignore": ["v[2]"]})).tolist() == [
            [1, 2]
        ]
    assert read_batch({"points": [{"v": None}]}, model, "unknown=skip").notes[0].rows == [0]


def test_a_column_of_tensors(write_file):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8.0).reshape(2, 2, 2))
    assert load_numbers(open_raw_table(write_file({"v": tensors})), *range(4)) == [[0, 1, 2, 3], [4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1], [2], [3], [4, 5]], "'v' should hold lists of 1 number, but row 3"),
        ([["a"]] * 4, "'v' holds list"),
        ([{"a": 1}] * 4, "'v' holds struct"),
        (pa.array([[]] * 4, pa.list_(pa.int8())), "'v' holds list"),
    ],
)
def test_other_nested_columns_are_rejected_only_if_used(write_file, column, message):
    table = open_raw_table(write_file({"v": column, "x": range(4)}), ignore=["id"])
    assert load_numbers(table, 1) == [[0], [1], [2], [3]]
    with pytest.raises(InvalidData, match=message) as raised:
        table.load([0], ())
    assert raised.value.fixes == [{"ignore": ["id", "v"]}]


def test_a_compressed_file_is_subject_to_the_cell_limit(write_file):
    zeros = np.zeros(10**6)
    with pytest.raises(TooLarge, match="cells"):
        open_raw_table(
            write_file({"v": pa.ListArray.from_arrays([0, 1, 10**6], zeros)}), limits=Limits(max_cells=10**5)
        )
    with pytest.raises(TooLarge, match="cells"):
        open_raw_table(write_file({"v": pa.nulls(10**6)}), limits=Limits(max_cells=10**5))


@pytest.mark.parametrize("column", [np.zeros(10**6), pa.array(["a" * 10**6]).dictionary_encode()])
def test_the_decompressed_size_of_feather_is_limited(column):
    compressed = write_feather({"v": column})
    assert len(compressed) < 10**5
    with pytest.raises(TooLarge, match="Unpacked"):
        open_raw_table(compressed, limits=Limits(max_body_bytes=10**5))


@pytest.mark.parametrize("declared_size", [2**36, 2**60])
def test_a_small_feather_file_that_declares_a_huge_buffer_gets_a_client_error(http, declared_size):
    """In a compressed IPC buffer, the decompressed size precedes the zstd frame."""
    row_count = 2000
    valid = write_feather({"x": np.zeros(row_count), "label": np.arange(row_count) % 2})
    zstd_magic = b"\x28\xb5\x2f\xfd"
    size_prefix = struct.pack("<q", 8 * row_count // 2) + zstd_magic
    assert size_prefix in valid
    content = valid.replace(size_prefix, struct.pack("<q", declared_size) + zstd_magic, 1)
    response = http.post("/fit", files={"file": ("data.feather", content)})
    # Whether the allocation or the decompression fails first depends on the kernel's overcommit policy.
    expected_messages = {400: "cannot be read as Feather", 413: "does not fit in memory"}
    assert expected_messages[response.status_code] in response.json()["detail"]
    assert http.post("/fit", json={"H": [[0]], "M": [[1]]}).status_code == 201


def test_a_chunk_that_contradicts_the_schema_is_rejected():
    """The schema is patched to declare `w` non-nullable. Reading that chunk's metadata would abort the process."""
    valid = make_parquet_upload({"w": [1.5, 3], "label": [0, 1]}, compression=None, store_schema=False)
    with pytest.raises(MalformedBody, match="cannot be read as Parquet"):
        read_dataset(replace(valid, body=valid.body.replace(b"\x25\x02\x18\x01w", b"\x25\x00\x18\x01w")))


def test_markers_in_an_array_with_no_column_of_numbers():
    data = read_dataset(make_npy_upload([[1.0, 0], [3, 1], [2, 1]]), "categorical=1&missing_values=3")
    assert list(data.features) == ["x1=1", "x1=2", "x1=missing"]
