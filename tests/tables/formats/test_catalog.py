"""Format detection: the output of common tools is accepted, and an unsupported format is identified."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pytest
import scipy.io

from linsep.errors import MalformedBody, UnsupportedFormat
from linsep.request.upload import Upload
from tests.tables.files import get_labels, make_form_upload, read_dataset

FRAME = pd.DataFrame({"w": [5, 4, 1, 2], "h": [1.5, 2, 5, 4], "label": ["a", "a", "b", "b"]})
TABLE = pa.Table.from_pandas(FRAME)
CSV = FRAME.to_csv(index=False).encode()


def capture_bytes(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def write_stream(file):
    with pa.ipc.new_stream(file, TABLE.schema) as writer:
        writer.write_table(TABLE, max_chunksize=3)


SUPPORTED_FILES = {
    "records.json": FRAME.to_json(orient="records").encode(),
    "split.json": FRAME.to_json(orient="split").encode(),
    "split-without-index.json": FRAME.to_json(orient="split", index=False).encode(),
    "columns.json": FRAME.to_json().encode(),
    "lines.json": FRAME.to_json(orient="records", lines=True).encode(),
    "rows.jsonl": FRAME.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "rows.feather": capture_bytes(FRAME.to_feather),
    "zstd.feather": capture_bytes(lambda file: FRAME.to_feather(file, compression="zstd", chunksize=1)),
    "plain.arrow": capture_bytes(lambda file: FRAME.to_feather(file, compression="uncompressed")),
    "stream.arrows": capture_bytes(write_stream),
    "small.arff": b"% Sizes\n@relation r\n@attribute w numeric\n@attribute h real\n@attribute label {a,b}\n@data\n"
    + CSV.partition(b"\n")[2],
    "parquet-by-mistake.csv": capture_bytes(FRAME.to_parquet),
}


@pytest.mark.parametrize("name", SUPPORTED_FILES)
def test_output_of_common_tools_is_accepted(name):
    for body in (
        make_form_upload(SUPPORTED_FILES[name], name),
        make_form_upload(SUPPORTED_FILES[name], "data"),
        make_form_upload(gzip.compress(SUPPORTED_FILES[name]), name + ".gz"),
    ):
        data = read_dataset(body)
        assert data.points.to_array().tolist() == FRAME[["w", "h"]].values.tolist()
        assert (list(data.features), get_labels(data)) == (["w", "h"], ["a", "a", "b", "b"])


@pytest.mark.parametrize("name", ["records.json", "rows.jsonl", "rows.feather"])
def test_curl_needs_no_type_for_json_or_a_binary_file(name):
    assert len(read_dataset(Upload(SUPPORTED_FILES[name], "application/x-www-form-urlencoded")).codes) == 4


def write_zip(file, name="rows.csv"):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, CSV)


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("rows.csv"))


def serialize_database():
    with closing(sqlite3.connect(":memory:")) as connection:
        FRAME.to_sql("rows", connection)
        return connection.serialize()


UNSUPPORTED_FILES = [
    ("Stata", capture_bytes(FRAME.to_stata)),
    ("Stata", capture_bytes(lambda file: FRAME.to_stata(file, version=118))),
    ("pickle", pickle.dumps(FRAME)),
    ("a zip archive", capture_bytes(write_zip)),
    ("OpenDocument", capture_bytes(lambda file: write_zip(file, "mimetype"))),
    ("tar", capture_bytes(write_tar)),
    ("xz", lzma.compress(CSV)),
    ("bzip2", bz2.compress(CSV)),
    ("R data", gzip.compress(b"X\n\0\0\0\x03\0\x04\x03\x01")),
    ("R data", gzip.compress(b"RDX3\nX\n\0\0\0\x03")),
    ("SPSS", b"$FL2@(#) IBM SPSS STATISTICS"),
    ("SAS", bytes(12) + b"\xc2\xea\x81\x60\xb3\x14"),
    ("web page", b"\n<!DOCTYPE html>\n<title>Not found</title>"),
]


@pytest.mark.parametrize(("name", "content"), UNSUPPORTED_FILES, ids=[name for name, _ in UNSUPPORTED_FILES])
def test_an_unsupported_format_is_named_in_the_error(name, content):
    for body in (make_form_upload(content, "data"), make_form_upload(content, "data.csv", "text/csv"), Upload(content)):
        with pytest.raises(UnsupportedFormat, match=f"{name}.*Send CSV, JSON, .*Feather.*LIBSVM"):
            read_dataset(body)


def test_an_unknown_binary_file_is_not_reported_as_invalid_text():
    with pytest.raises(UnsupportedFormat, match=r"binary, of an unknown kind.*Send CSV"):
        read_dataset(make_form_upload(np.arange(9.0).tobytes(), "data.bin"))


OTHER_BINARY_FILES = {
    "ORC": capture_bytes(lambda file: pyarrow.orc.write_table(TABLE, file)),
    "SQLite": serialize_database(),
    "MATLAB": capture_bytes(lambda file: scipy.io.savemat(file, {"X": np.eye(2)})),
    "HDF5": b"\x89HDF\r\n\x1a\n\0",
    "PDF": b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n",
}


@pytest.mark.parametrize("name", OTHER_BINARY_FILES)
def test_other_binary_files_are_rejected_as_binary(name):
    content = OTHER_BINARY_FILES[name]
    for body in (make_form_upload(content, "data"), make_form_upload(content, "data.csv", "text/csv"), Upload(content)):
        with pytest.raises((UnsupportedFormat, MalformedBody), match="binary"):
            read_dataset(body)


@pytest.mark.parametrize("name", ["ORCID", "PAR1", "BZh9", "Obj", "ARROW1", "FEA1", "CDF", "PK", "MATLAB"])
def test_a_column_name_may_resemble_a_signature(name):
    assert list(read_dataset(make_form_upload(f"{name}\tlabel\n1.5\ta\n2\tb\n".encode(), "data")).features) == [name]
