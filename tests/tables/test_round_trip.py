"""A table written in any format and dialect is read back bit for bit."""

import csv
import gzip
import io
import itertools
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from linsep.request.upload import Upload
from tests.tables.files import (
    XLSX,
    get_labels,
    make_form_upload,
    make_libsvm_upload,
    make_npy_upload,
    make_parquet_upload,
    make_upload,
    make_xlsx_upload,
    read_dataset,
)

EDGE_VALUES = [0.0, -0.0, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 0.1, 2.0**53, -(2.0**63), 1e22, 1e23]
DIALECTS = list(itertools.product([",", ";", "\t", "|", " "], ".,", ["\n", "\r\n", "\r"], [False, True]))


def generate_table(rng):
    shape = rng.integers(2, 70), rng.integers(1, 6)
    random_bits = np.frombuffer(rng.bytes(8 * shape[0] * shape[1])).reshape(shape)
    distributions = [
        np.where(np.isfinite(random_bits), random_bits, 1),
        rng.normal(size=shape),
        rng.choice(EDGE_VALUES, shape),
    ]
    matrix = np.choose(
        rng.integers(0, rng.integers(1, 4), shape), distributions[::-1] if rng.random() < 0.3 else distributions
    )
    return matrix, [row % 2 for row in range(shape[0])]


def write_csv(rng, names, rows, delimiter, decimal, line_end, quoted):
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator=line_end, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    )
    cells = [[repr(value).replace(".", decimal) for value in row] for row in rows]
    if rng.random() < 0.3:
        cells.insert(1, [""] * len(names) if delimiter != " " else [])
    if rng.random() < 0.7:
        cells.insert(0, names)
        if rng.random() < 0.3:
            cells = [[str(row or ""), *line] if any(line) else line and ["", *line] for row, line in enumerate(cells)]
        if rng.random() < 0.3:
            cells[:0] = [["Measurements"], []]
    writer.writerows(cells)
    return make_upload(rng.choice(["", "\ufeff"]) + text.getvalue())


def write_xlsx(names, rows):
    """openpyxl rounds to 16 digits, so write each number's index, and then substitute the number in the XML."""
    values = [value for row in rows for value in row]
    body = make_xlsx_upload(names, *np.arange(len(values)).reshape(len(rows), -1).tolist()).body
    with zipfile.ZipFile(io.BytesIO(body)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name in source.namelist():
            xml = re.sub(rb'(?<=t="n"><v>)\d+', lambda match: repr(values[int(match[0])]).encode(), source.read(name))
            target.writestr(name, xml)
    return Upload(buffer.getvalue(), XLSX)


def iterate_uploads(rng, matrix, classes):
    names = [f"f{column}" for column in range(matrix.shape[1])]
    rows = [[*point, label] for point, label in zip(matrix.tolist(), classes, strict=True)]
    for dialect in DIALECTS:
        yield write_csv(rng, [*names, "label"], rows, *dialect)
    yield make_upload({"points": matrix.tolist(), "labels": classes})
    yield make_upload(
        {"points": [dict(zip(names, point, strict=True)) for point in matrix.tolist()], "labels": classes}
    )
    yield write_xlsx([*names, "label"], rows)
    yield make_parquet_upload(dict(zip(names, matrix.T, strict=True)) | {"label": classes})
    yield make_npy_upload(np.array(rows, order=rng.choice(["C", "F"])))
    yield make_libsvm_upload(
        "".join(f"{row[-1]} {' '.join(f'{i}:{x!r}' for i, x in enumerate(row[:-1], 1))}\n" for row in rows)
    )


@pytest.mark.parametrize("seed", range(8))
def test_every_format_and_dialect_round_trips(seed):
    rng = np.random.default_rng(seed)
    matrix, classes = generate_table(rng)
    for body in iterate_uploads(rng, matrix, classes):
        compressed = replace(body, body=gzip.compress(body.body, 1), content_encoding="gzip")
        data = read_dataset([body, compressed, make_form_upload(body.body, "data")][rng.integers(3)])
        assert data.points.to_array().tobytes() == matrix.tobytes(), body
        assert get_labels(data) == classes
