import gzip
import io
import tracemalloc
import zipfile
from compression import zstd

import numpy as np
import pytest

from linsep.errors import InvalidData, TooLarge
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from tests.tables.files import (
    CSV,
    NPY,
    XLSX,
    make_libsvm_upload,
    make_npy_upload,
    make_parquet_upload,
    make_xlsx_upload,
    read_dataset,
)

ROWS = [[row + 0.5, 1, 2, row % 3] for row in range(9)]
TABLES = {
    "CSV": "".join(",".join(map(str, row)) + "\n" for row in ROWS),
    "JSON": {"points": [row[:3] for row in ROWS], "labels": [row[3] for row in ROWS]},
    "xlsx": make_xlsx_upload(*ROWS),
    "Parquet": make_parquet_upload(dict(zip("abcd", zip(*ROWS, strict=True), strict=True))),
    "npy": make_npy_upload(ROWS),
    "LIBSVM": make_libsvm_upload("".join(f"{d} 1:{a} 2:{b} 3:{c}\n" for a, b, c, d in ROWS)),
}


@pytest.mark.parametrize("body", TABLES.values(), ids=TABLES)
def test_each_limit_holds_in_each_format(body):
    assert read_dataset(body, limits=Limits(max_cells=36, max_features=3, max_classes=3)).points.shape == (9, 3)
    for name, value, error in (
        ("max_body_bytes", 50, TooLarge),
        ("max_cells", 26, TooLarge),
        ("max_features", 2, InvalidData),
        ("max_classes", 2, InvalidData),
    ):
        with pytest.raises(error, match=f"limit of {value}"):
            read_dataset(body, limits=Limits(**{name: value}))


def test_one_hot_columns_count():
    text = "c,label\n" + "".join(f"v{row},{row % 2}\n" for row in range(20))
    with pytest.raises(TooLarge, match="400 cells"):
        read_dataset(text, "categorical=c", limits=Limits(max_cells=100))
    with pytest.raises(InvalidData, match="20 features"):
        read_dataset(text, "categorical=c", limits=Limits(max_features=10))


def test_nesting_counts_brackets_outside_strings():
    assert read_dataset({"points": [[1], [2]], "labels": ['"' + "[" * 99, "\\"]}, limits=Limits(max_nesting=3))
    with pytest.raises(InvalidData, match="nested more than 16 deep"):
        read_dataset(Upload(b'{"H": ' + b"[" * 100_000))


def test_parquet_counts_as_large_as_it_decodes():
    body = make_parquet_upload({"x": np.zeros(2_000_000), "label": np.arange(2_000_000) % 2})
    assert len(body.body) < 10**6
    with pytest.raises(TooLarge, match="LINSEP_MAX_BODY_BYTES"):
        read_dataset(body, limits=Limits(max_body_bytes=10**6))


def _make_xlsx_with_distant_cell() -> Upload:
    with zipfile.ZipFile(io.BytesIO(make_xlsx_upload([1, 0], [2, 1]).body)) as source:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(b'r="B2"', b'r="XFD1048576"'))
        return Upload(buffer.getvalue(), XLSX)


def _make_npy_header() -> Upload:
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**11, 10)}
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, header)
    return Upload(buffer.getvalue(), NPY)


DECOMPRESSION_BOMBS = {
    "gzip": lambda: Upload(gzip.compress(b"1,0\n" * 1_000_000), CSV),
    "gzip that ends in a small member": lambda: Upload(gzip.compress(b"1,0\n" * 100_000) * 100, CSV),
    "zstd": lambda: Upload(zstd.compress(b"1,0\n" * 1_000_000), CSV),
    "zstd in small frames": lambda: Upload(zstd.compress(b"1,0\n" * 100_000) * 100, CSV),
    "Parquet": lambda: make_parquet_upload({"x": np.zeros(1_000_000), "label": np.zeros(1_000_000)}),
    "npy": _make_npy_header,
    "xlsx": _make_xlsx_with_distant_cell,
    "LIBSVM": lambda: make_libsvm_upload("1 99999999999:1\n0 1:1\n"),
}


@pytest.mark.parametrize("make_upload", DECOMPRESSION_BOMBS.values(), ids=DECOMPRESSION_BOMBS)
def test_a_small_file_cannot_ask_for_much_memory(make_upload):
    body = make_upload()

    def assert_too_large():
        with pytest.raises(TooLarge):
            read_dataset(body, limits=Limits(max_body_bytes=10**6, max_cells=10**6))

    assert _measure_peak_memory(assert_too_large) < 5_000_000


@pytest.mark.parametrize(
    "encode",
    [make_npy_upload, lambda matrix: make_parquet_upload(dict(zip("abcdefghijklmnopqrst", matrix.T, strict=True)))],
)
def test_a_binary_table_is_copied_once(encode):
    matrix = np.random.default_rng(0).integers(0, 2, (50_000, 20)).astype(float)
    body = encode(matrix)
    assert _measure_peak_memory(lambda: read_dataset(body)) < 1.5 * matrix.nbytes


def _measure_peak_memory(function) -> int:
    function()  # The first call imports modules.
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
