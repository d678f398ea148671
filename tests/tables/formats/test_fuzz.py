"""Corrupt input gives a valid result or a short `BadRequest`, and never another exception."""

import gzip
import io
import random
import zipfile
from compression import zstd
from dataclasses import replace

import numpy as np
import pytest

from linsep.errors import BadRequest, LinsepError
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.schemas.options import PredictOptions
from linsep.tables.reading import open_upload
from tests.tables.files import (
    CSV,
    build_schema,
    make_form_upload,
    make_libsvm_upload,
    make_npy_upload,
    make_parquet_upload,
    make_upload,
    make_xlsx_upload,
    read_dataset,
)
from tests.tables.formats.test_typed import write_feather

TEXT = 'w,c,label\n1.5,red,a\n3,"dark, blue",b\n-5e3,red,a\n'
SEEDS = {
    "CSV": make_upload(TEXT),
    "semicolons": make_upload("sep=;\r\nTitle;;;\r\n;w;c;label\r\n0;1,5;1.000;0\r\n1;3;2;1\r\n"),
    "aligned": make_upload("  1.5  2  0\n 3     4  1\n"),
    "sets": make_upload({"H": [[1.5, 2]], "M": [[3, 4], [5, 6]], "weights": [1, 2, 3]}),
    "objects": make_upload({"points": [{"w": 1.5, "c": "red"}, {"w": 3, "c": "blue"}], "labels": ["a", "b"]}),
    "points": make_upload({"points": [[1.5, 2], [3, 4]]}),
    "LIBSVM": make_libsvm_upload("+1 1:1.5 2:2\n-1 2:4e1 # note\n"),
    "npy": make_npy_upload([[1.5, 2, 0], [3, 4, 1]]),
    "Parquet": make_parquet_upload(
        {"w": [1.5, 3], "c": ["red", "blue"], "label": [0, 1]}, compression=None, store_schema=False
    ),
    "Feather": Upload(write_feather({"w": [[1.5], [3]], "c": ["red", "blue"], "label": [0, 1]}), filename="a.feather"),
    "ARFF": Upload(
        b"@relation r\n@attribute w real\n@attribute c {red,'a b'}\n@attribute label {a,b}\n@data\n1,'a b',a\n{2 b}",
        filename="a.arff",
    ),
    "JSON Lines": Upload(b'{"w": [1.5], "c": "red", "label": 0}\n{"w": [3], "label": 1}\n', filename="a.json"),
    "split": make_upload({"columns": ["w", "c", "label"], "index": [0, 1], "data": [[1.5, "red", 0], [3, "blue", 1]]}),
    "xlsx": make_xlsx_upload(["w", "c", "label"], [1.5, "red", 0], [3, "blue", 1]),
    "form": make_form_upload(TEXT.encode(), "a.csv", "text/csv; charset=utf-8", label="label"),
    "zstd": Upload(zstd.compress(TEXT.encode()), CSV),
    "gzip": Upload(gzip.compress(TEXT.encode(), mtime=0), CSV),
}
TOKENS = [
    *(bytes([byte]) for byte in b"\n\r\t ,;|\"'#:.-0179e[]{}\\\0\xff*="),
    *b'NA nan inf 1e999 null true [] {} "" 9007199254740993 1,234 label \xef\xbb\xbf \xc2\xa0 \xc2\xb2 \\ud800'.split(),
    b"9" * 5000,
]
OPTIONS = [
    *("header=true", "header=false", "index=true", "index=false", "decimal=comma", "delimiter=space", "skip_lines=1"),
    *("delimiter=semicolon", "sheet=Data", "", "", "", ""),
]
LABELLED_OPTIONS = [
    *("categorical=auto", "categorical=auto", "categorical=2", "missing=drop", "label=1", "ignore=2", "features=1"),
    *(
        "weights=1",
        "weights=1,2",
        "features=",
        "label=w",
        "categorical=none",
        "missing=error",
        "missing_values=3,red",
        "",
    ),
]
SCHEMAS = [
    build_schema(["w", "c=blue", "c=red"], {"c": ["blue", "red"]}, classes=["a", "b"]),
    build_schema(["w", "c"], selected=["w"], classes=[0, 1]),
    build_schema(["w", "c"], selected=[], classes=["H", "M"]),
    build_schema(["w"], classes=[False, True]),
]
LIMITS = Limits(max_body_bytes=10**6, max_cells=10**5)


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 4])):
        offset = rng.randrange(len(data) + 1)
        source_offset = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [rng.choice(TOKENS), rng.choice(TOKENS), b"", rng.randbytes(1), data[source_offset : source_offset + 12]]
        )
        data[offset : offset + rng.choice([0, 1, len(replacement), 4, len(data) * (rng.random() < 0.1)])] = replacement
    return bytes(data)


def mutate_sheet(rng, data):
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, mutate_bytes(rng, source.read(name)) if "sheet1" in name else source.read(name))
    return buffer.getvalue()


def check_mutated_input(rng, seed_name):
    seed = SEEDS[seed_name]
    body = replace(
        seed, body=(mutate_sheet if seed_name == "xlsx" and rng.random() < 0.8 else mutate_bytes)(rng, seed.body)
    )
    if seed.content_type and rng.random() < 0.05:
        body = replace(body, content_type=mutate_bytes(rng, seed.content_type.encode()).decode("latin-1"))
    schema = rng.choice([*SCHEMAS, *[None] * 4])
    is_prediction = schema and rng.random() < 0.5
    query = "&".join([rng.choice(OPTIONS), *(["model_id=m"] if is_prediction else rng.sample(LABELLED_OPTIONS, 2))])
    try:
        if is_prediction:
            points = open_upload(make_upload(body, query), PredictOptions, LIMITS).read_batch(schema).points.to_array()
            features = schema.recipe.features
        else:
            data = read_dataset(body, query, schema, LIMITS)
            points = data.points.to_array()
            features = data.features
            assert len(data.codes) == len(points)
        assert len(points) and points.shape[1] == len(set(features))
        assert points.flags.forc and np.isfinite(points).all()
    except LinsepError as error:
        assert isinstance(error, BadRequest) and len(error.detail.encode()) < 2000
    except BaseException as error:
        error.add_note(f"{body!r:.2000} {query} {schema}")
        raise


@pytest.mark.parametrize("seed_name", SEEDS)
@pytest.mark.parametrize("round_count", [300, pytest.param(10_000, marks=pytest.mark.slow)])
def test_corrupt_input_raises_only_bad_request(seed_name, round_count):
    rng = random.Random(0)
    for _ in range(round_count):
        check_mutated_input(rng, seed_name)
